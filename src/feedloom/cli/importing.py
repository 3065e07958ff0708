"""`feedloom import`."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from feedloom.cli.loading import load_events, open_input, progress_bars
from feedloom.cli.running import notes, out, run_job, settings_from_env
from feedloom.schemas.errors import InvalidInput
from feedloom.schemas.events import FollowAdded
from feedloom.schemas.settings import Settings
from feedloom.site import Site, open_site
from feedloom.streams.imports.cells import DateOrder, TimeReader
from feedloom.streams.imports.follow_file import FileOptions, FollowFile

app = typer.Typer(no_args_is_help=True, help="Load data in bulk. Returns once it is applied; a rerun changes nothing.")


@app.command()
def follows(
    file: Annotated[Path, typer.Argument(help="An edge list or CSV, gzipped or not. - is standard input.")],
    timezone: Annotated[str | None, typer.Option(help="The zone of times that name none, such as UTC.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 01/02/2024.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's text encoding.")] = "utf-8",
    no_header: Annotated[bool, typer.Option("--no-header", help="The first row is already a follow.")] = False,
) -> None:
    """Load follows: `follower followee` on each line, or CSV with the columns `user` and `target`."""
    options = FileOptions(encoding, no_header, TimeReader(_zone(timezone), date_order))
    if run_job(_import_follows(settings_from_env(), file, options)):
        raise typer.Exit(1)


async def load_follows(
    site: Site,
    path: Path,
    options: FileOptions,
    watch: Callable[[Iterable[FollowAdded]], Iterable[FollowAdded]] = iter,
) -> int:
    """Prints what it did, and returns the number of bad rows."""
    started = time.monotonic()
    with progress_bars() as bars, open_input(path, bars) as file:
        rows = FollowFile(file, options, notes.print)
        count = await load_events(site, watch(rows), bars, "Applying follows")
    seconds = time.monotonic() - started
    out.print(f"Loaded {count:,} follows in {seconds:.1f} s ({count / seconds:,.0f} a second)")
    if rows.self_follows:
        out.print(f"Self-follows skipped: {rows.self_follows:,}")
    if rows.bad_rows:
        out.print(f"Bad rows left out: {rows.bad_rows:,}")
    return rows.bad_rows


async def _import_follows(settings: Settings, path: Path, options: FileOptions) -> int:
    async with open_site(settings) as site, site.consuming_if_embedded():
        return await load_follows(site, path, options)


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f"--timezone: {name!r} is not a zone. Use a name such as UTC or Europe/Paris") from None
