"""Loading a file or a stream of events, with progress bars."""

import asyncio
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from feedloom.cli.running import notes
from feedloom.schemas.errors import InvalidInput
from feedloom.schemas.events import Event
from feedloom.site import Site
from feedloom.storage.concurrency import background
from feedloom.streams.imports.loading import publish_paced, sorted_by_key

_STALL_SECONDS = 15


def progress_bars() -> Progress:
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(*columns, console=notes, transient=True, redirect_stdout=False, disable=not notes.is_terminal)


@contextmanager
def open_input(path: Path, bars: Progress) -> Iterator[BinaryIO]:
    """Unbuffered, because a buffer's lock would be held by a read that waits on a pipe, and block the exit."""
    try:
        file = io.FileIO(sys.stdin.fileno(), closefd=False) if str(path) == "-" else io.FileIO(path)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    with file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        yield bars.wrap_file(file, size, description="Reading") if size else file


async def load_events(site: Site, events: Iterable[Event], bars: Progress, title: str) -> int:
    """Returns how many, once all are applied."""
    async with sorted_by_key(events) as (count, messages):
        bar = bars.add_task(title, total=count)
        advanced = asyncio.Event()

        def on_applied(more: int) -> None:
            bars.advance(bar, more)
            advanced.set()

        async with background(_say_when_stalled(advanced)):
            await publish_paced(messages, site.log, site.data.progress, on_applied)
    return count


async def _say_when_stalled(advanced: asyncio.Event) -> None:
    while True:
        advanced.clear()
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                await advanced.wait()
        except TimeoutError:
            notes.print(f"Nothing was applied in {_STALL_SECONDS} s. Still waiting: is `feedloom worker` running?")
            await advanced.wait()
