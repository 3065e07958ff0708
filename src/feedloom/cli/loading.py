"""Progress bars for reading a file and for waiting on the workers."""

import asyncio
import io
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import BinaryIO

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from feedloom.cli.running import notes
from feedloom.runtime.concurrency import background
from feedloom.site import Site
from feedloom.streams.backlog import wait_for_earlier_events
from feedloom.streams.log import Message
from feedloom.streams.pacing import publish_paced
from feedloom_client.errors import InvalidInput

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


@asynccontextmanager
async def awaiting_workers(bars: Progress, title: str, total: int | None) -> AsyncIterator[Callable[[int], None]]:
    """Gives a function to call with each further number of events applied."""
    bar, advanced = bars.add_task(title, total=total), asyncio.Event()

    def on_applied(more: int) -> None:
        bars.advance(bar, more)
        advanced.set()

    async with background(_say_when_stalled(advanced)):
        yield on_applied
    bars.remove_task(bar)


async def load_messages(site: Site, messages: Iterable[Message], count: int, bars: Progress, title: str) -> None:
    """Returns once all are applied."""
    async with awaiting_workers(bars, title, count) as on_applied:
        await publish_paced(messages, site.log, site.data.progress, on_applied)


async def catch_up(site: Site, bars: Progress) -> None:
    async with awaiting_workers(bars, "Waiting for the workers", None):
        await wait_for_earlier_events(site.data.progress, site.log)


async def _say_when_stalled(advanced: asyncio.Event) -> None:
    while True:
        advanced.clear()
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                await advanced.wait()
        except TimeoutError:
            notes.print(
                f"Still waiting after {_STALL_SECONDS} s. Is `feedloom worker` running, and no transaction left open?"
            )
            await advanced.wait()
