"""What every command shares: the terminal, settings and signals."""

import asyncio
import faulthandler
import gc
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeVar

import uvloop
from rich.console import Console

from feedloom.cli.logs import logs_json
from feedloom.schemas.settings import Settings
from feedloom_client.errors import FeedloomError, SetupError

T = TypeVar("T")

# Users' text must stay text, so nothing printed is read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
notes = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

# With Python's own, collecting takes an eighth of a busy worker. With much larger ones, each pause is long.
_COLLECTION_THRESHOLDS = (3_000, 4, 100)
_FURTHER_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")
STOP_SECONDS = 40
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def stop_cleanly_on_signals() -> None:
    """SIGTERM and a closed terminal clean up as Ctrl-C does."""

    def on_hangup(*_: object) -> None:
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            if os.fstat(stream.fileno()).st_rdev:  # printing to a closed terminal would fail the clean-up
                os.dup2(nowhere, stream.fileno())
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the shell sends a second one
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, on_hangup)


def inert(text: str) -> str:
    """Users' text for a terminal, with its control codes spelt out."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def inert_json(encoded: bytes) -> bytes:
    """JSON escapes only the first 32 control codes by itself."""
    return _FURTHER_CONTROLS.sub(lambda found: b"\\u%04x" % ord(found.group().decode()), encoded)


def note(text: str) -> None:
    notes.print(inert(text))


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except FeedloomError as error:
        if logs_json():
            logging.getLogger("feedloom").critical("%s", error)
        else:
            notes.print("\n".join(map(inert, f"feedloom: {error}".expandtabs().split("\n"))))
        sys.exit(1)


@contextmanager
def piped_output() -> Iterator[BinaryIO]:
    """Standard output for data. A reader that has had enough, like `head`, is no fault to report."""
    try:
        with os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as output:
            yield output
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        raise SetupError(f"the output is incomplete: {error.strerror}") from None


def settings_from_env() -> Settings:
    return Settings.from_env(os.environ)


def run_job(job: Coroutine[Any, Any, T]) -> T:
    """A signal cancels the job, lets it clean up, and then raises KeyboardInterrupt."""

    async def cancellable() -> T:
        task = asyncio.ensure_future(job)
        _on_signal(task.cancel)
        return await task

    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    try:
        return uvloop.run(cancellable())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def run_service(service: Callable[[asyncio.Event], Coroutine[Any, Any, None]]) -> None:
    """The first signal asks the service to stop. A second cancels it."""

    async def stoppable() -> None:
        stop = asyncio.Event()
        task = asyncio.ensure_future(service(stop))

        def ask_to_stop() -> None:
            # A driver whose server is down can hang while it closes. This shows where, and ends the process.
            faulthandler.dump_traceback_later(STOP_SECONDS, exit=True)
            stop.set()

        _on_signal(lambda: task.cancel() if stop.is_set() else ask_to_stop())
        await task

    run_job(stoppable())


def _on_signal(react: Callable[[], object]) -> None:
    for number in _SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, react)
