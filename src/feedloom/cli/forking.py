"""Runs one service in several processes, which share a listening socket."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from feedloom.cli.running import reporting_errors, run_service
from feedloom.runtime.metrics import forget_process, shared_by_forks
from feedloom_client.errors import SetupError

logger = logging.getLogger(__name__)

Service = Callable[[socket.socket, asyncio.Event, Callable[[], object]], Coroutine[Any, Any, None]]
"""Runs until the event is set. It calls the function once it is ready."""

_RESTART_PAUSE_SECONDS = 1
_STOP_SECONDS = 15
_FORK = multiprocessing.get_context("fork")  # safe, since the parent has no thread and no connection


class Family:
    """A child that dies is replaced. All end with the parent, even if that is killed."""

    def __init__(self, service: Service, listener: socket.socket) -> None:
        self._service, self._listener = service, listener
        self._children: list[BaseProcess] = []
        self._lifeline, self._parents_end = os.pipe()

    def run(self, count: int, on_ready: Callable[[], object]) -> None:
        with shared_by_forks():
            self._keep(count, on_ready)

    def _keep(self, count: int, on_ready: Callable[[], object]) -> None:
        try:
            # The first starts alone, so that it can create the embedded file, and a wrong setting is reported once.
            for batch in (1, count - 1):
                self._start_or_exit(batch)
            on_ready()
            while True:
                self._publish_letters(wait([child.sentinel for child in self._children]))
                time.sleep(_RESTART_PAUSE_SECONDS)
                while len(self._children) < count:
                    self._fork(bool)
        except KeyboardInterrupt:
            pass
        finally:
            self._stop()

    def _fork(self, tell: Callable[[bool], object]) -> None:
        child = _FORK.Process(target=self._in_child, args=[tell])
        child.start()
        self._children.append(child)

    def _start_or_exit(self, count: int) -> None:
        starting = []
        for _ in range(count):
            listening, telling = _FORK.Pipe(duplex=False)
            with telling:
                self._fork(telling.send)
            starting.append(listening)
        for listening in starting:
            with listening:
                try:
                    listening.recv()
                except EOFError:
                    raise SetupError("a process ended before it was ready") from None

    def _publish_letters(self, sentinels: Collection[object]) -> None:
        for child in [child for child in self._children if child.sentinel in sentinels]:
            child.join()
            self._children.remove(child)
            forget_process(child.pid or 0)
            logger.warning("Process %s ended with status %s. Starting another", child.pid, child.exitcode)

    def _stop(self) -> None:
        """Another signal cuts their grace short."""
        self._listener.close()
        os.close(self._parents_end)
        deadline = time.monotonic() + _STOP_SECONDS
        with suppress(KeyboardInterrupt):
            for child in self._children:
                child.join(max(0, deadline - time.monotonic()))
        for child in self._children:
            child.kill()

    def _in_child(self, tell: Callable[[bool], object]) -> None:
        os.close(self._parents_end)
        os.setpgid(0, 0)  # the terminal's signals are for the parent
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)

        async def until_let_go(stop: asyncio.Event) -> None:
            loop = asyncio.get_running_loop()

            def let_go() -> None:
                loop.remove_reader(self._lifeline)
                stop.set()

            loop.add_reader(self._lifeline, let_go)
            await self._service(self._listener, stop, lambda: tell(True))

        with reporting_errors(), suppress(KeyboardInterrupt):
            run_service(until_let_go)
