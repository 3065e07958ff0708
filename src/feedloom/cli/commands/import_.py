"""`feedloom import`."""

import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from urllib.parse import urlsplit

import typer
from msgspec.structs import replace

from feedloom.cli import file_flags as flags
from feedloom.cli.loading import load_messages, open_input, progress_bars
from feedloom.cli.running import note, out, run_job, settings_from_env
from feedloom.schemas.settings import Settings
from feedloom.site import Site, open_site
from feedloom.storage.sqlite.file import scratch_database
from feedloom.streams.dead_letters import letter_ends, letters_between
from feedloom.transfer.importing.file_kinds import FileKind, Observer, fill_spool
from feedloom.transfer.importing.spool import Spool
from feedloom.transfer.tabular.cells import DateOrder, TimeReader
from feedloom.transfer.tabular.options import Escapes, FileOptions, IdOptions, Undirected
from feedloom.transfer.tabular.report import ImportReport
from feedloom.transfer.tabular.table import Table


def import_(
    kind: FileKind,
    file: flags.File,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file, and load nothing.")] = False,
    columns: flags.ColumnChoice = None,
    values: Annotated[list[str] | None, typer.Option(help="FIELD.CODE=WORD,... for the file's own codes.")] = None,
    constants: Annotated[
        list[str] | None, typer.Option("--set", help="FIELD=VALUE for a column that it lacks.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="NAME,... of columns that do not matter.")] = None,
    undirected: Annotated[Undirected | None, typer.Option(help="How to read a graph that says it is so.")] = None,
    ids_as_keys: Annotated[bool, typer.Option("--ids-as-keys", help="Keep the file's post ids as keys.")] = False,
    id_map: Annotated[Path | None, typer.Option(help="Keep the file's post ids, beside the new ones, here.")] = None,
    id_epoch: Annotated[str | None, typer.Option(help="The file's post ids are snowflakes from this time.")] = None,
    timezone: flags.Timezone = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 01/02/2024.")] = None,
    null: Annotated[str | None, typer.Option(help="The file's one spelling of null, instead of NULL and \\N.")] = None,
    escapes: Annotated[Escapes | None, typer.Option(help="Whether a backslash escapes, as MySQL's does.")] = None,
    encoding: flags.Encoding = "utf-8",
    no_header: flags.NoHeader = False,
) -> None:
    """Load CSV, JSON Lines or an edge list. Returns once it is applied; a rerun changes nothing."""
    times = TimeReader(flags.parse_zone(timezone), date_order)
    ids = IdOptions(ids_as_keys, flags.parse_epoch_ms(id_epoch), id_map)
    options = FileOptions(
        encoding=encoding,
        no_header=no_header,
        times=times,
        columns=flags.joined(columns),
        values=flags.parse_values(values),
        null=null,
        escapes=escapes,
        ids=ids,
        ignore=flags.parse_names(ignore),
        constants=flags.parse_constants(constants),
        undirected=undirected,
    )
    settings = settings_from_env()
    with ExitStack() as scratch:
        if dry_run and settings.embedded and not settings.embedded_file.exists():
            settings = replace(settings, data_dir=scratch.enter_context(TemporaryDirectory()))
        if run_job(_import(settings, kind, file, options, dry_run)):
            raise typer.Exit(1)


async def import_file(
    site: Site,
    kind: FileKind,
    path: Path,
    options: FileOptions,
    *,
    dry_run: bool = False,
    observe: Observer | None = None,
) -> int:
    """Prints what it did, and returns the number of bad rows."""
    started, report = time.monotonic(), ImportReport(note)
    with progress_bars() as bars, open_input(path, bars) as file, scratch_database() as db:
        spool, checking = Spool(db, report), bars.add_task("Checking", total=None)
        await fill_spool(
            kind, Table(file, options, report), spool, site.data, site.facts, dry_run=dry_run, observe=observe
        )
        bars.remove_task(checking)
        if not dry_run:
            site.data.clock_check.require()
            before = await letter_ends(site.log)
            await load_messages(site, spool.messages(), spool.events, bars, f"Applying {kind}")
            await spool.report_refused(letters_between(site.log, before, await letter_ends(site.log)))
        rows = spool.count_rows()
    seconds = time.monotonic() - started
    if dry_run:
        out.print(f"Would load {rows:,} {kind}")
    else:
        out.print(f"Loaded {rows:,} {kind} in {seconds:.1f} s ({rows / seconds:,.0f} a second)")
    for label, count in report.counts.items():
        out.print(f"{label}: {count:,}")
    if report.bad_rows:
        out.print(f"Bad rows left out: {report.bad_rows:,}")
    return report.bad_rows


def site_line(settings: Settings) -> str:
    """A shell that lacks the servers' settings writes to a local file, which should not go unseen."""
    if settings.embedded:
        return f"Site: the embedded file {settings.embedded_file.resolve()}"
    if settings.postgres:
        place = urlsplit(settings.postgres)
        return (
            f"Site: the schema {settings.keyspace_name} on PostgreSQL at {place.netloc.rpartition('@')[2]}{place.path}"
        )
    return (
        f"Site: the namespace {settings.namespace} on Kafka at {settings.kafka}, "
        f"and the keyspace {settings.keyspace_name} on Cassandra at {settings.cassandra}"
    )


async def _import(settings: Settings, kind: FileKind, path: Path, options: FileOptions, dry_run: bool) -> int:
    async with open_site(settings) as site, site.consuming_if_embedded():
        bad_rows = await import_file(site, kind, path, options, dry_run=dry_run)
    if not dry_run:
        out.print(site_line(settings))
    return bad_rows
