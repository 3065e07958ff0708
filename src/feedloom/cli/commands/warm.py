"""`feedloom warm`."""

import time
from pathlib import Path

import typer

from feedloom.cli import file_flags as flags
from feedloom.cli.commands.import_ import site_line
from feedloom.cli.loading import awaiting_workers, open_input, progress_bars
from feedloom.cli.running import note, out, run_job, settings_from_env
from feedloom.runtime.concurrency import chunks_from_thread
from feedloom.schemas.settings import Settings
from feedloom.site import open_site
from feedloom.storage.sqlite.disk_set import disk_set
from feedloom.transfer import warming
from feedloom.transfer.importing.plain_tables import READERS, readers
from feedloom.transfer.importing.spool import ROWS_AT_ONCE
from feedloom.transfer.tabular.options import FileOptions
from feedloom.transfer.tabular.report import ImportReport
from feedloom.transfer.tabular.table import Table
from feedloom_client.errors import SetupError


def warm(
    file: flags.File,
    columns: flags.ColumnChoice = None,
    encoding: flags.Encoding = "utf-8",
    no_header: flags.NoHeader = False,
) -> None:
    """Fill the inboxes of the readers listed, one a line or in a `user` column, before they come."""
    if run_job(_warm(settings_from_env(), file, FileOptions(encoding, no_header, columns=flags.joined(columns)))):
        raise typer.Exit(1)


async def _warm(settings: Settings, path: Path, options: FileOptions) -> int:
    started, report, count = time.monotonic(), ImportReport(note), 0
    async with open_site(settings, create=False) as site, site.consuming_if_embedded():
        with progress_bars() as bars, open_input(path, bars) as file, disk_set() as listed:
            async for chunk in chunks_from_thread(Table(file, options, report).read(READERS, readers), ROWS_AT_ONCE):
                count += sum(map(listed.add, chunk))
            async with awaiting_workers(bars, "Warming", count) as on_warm:
                await warming.warm(listed, site.log, site.data, on_warm)
        if count and (await site.data.versions.refresh()).inbox_version is None:
            raise SetupError("no inbox was filled: the derived keyspace is not durable, and its node has peers")
    out.print(f"Warmed {count:,} readers in {time.monotonic() - started:.1f} s")
    if report.bad_rows:
        out.print(f"Bad rows left out: {report.bad_rows:,}")
    out.print(site_line(settings))
    return report.bad_rows
