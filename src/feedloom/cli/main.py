"""The `feedloom` command."""

import sys
from typing import Annotated

import typer

from feedloom import __version__
from feedloom.cli import demo, importing, processes, stack
from feedloom.cli.running import notes, out, start_logging, stop_cleanly_on_signals
from feedloom.schemas.errors import FeedloomError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command()(processes.serve)
app.command()(processes.worker)
app.command()(processes.migrate)
app.add_typer(stack.app, name="stack")
app.add_typer(importing.app, name="import")


def _show_version(asked: bool) -> None:
    if asked:
        out.print(__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A self-hosted home-timeline service. Its settings are FEEDLOOM_* environment variables."""


def run() -> None:
    start_logging()
    stop_cleanly_on_signals()
    try:
        app(prog_name="feedloom")
    except FeedloomError as error:
        notes.print(f"feedloom: {error}")
        sys.exit(1)
