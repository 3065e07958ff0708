"""Runs one service in several processes, which share the sockets that are open already."""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from feedloom.cli.running import reporting_errors, run_service

logger = logging.getLogger(__name__)

Service = Callable[[asyncio.Event, Callable[[], object]], Coroutine[Any, Any, None]]
"""Runs until the event is set. It calls the function once it is ready."""

_FORK = multiprocessing.get_context("fork")  # safe, since the parent has no thread and no connection


class Family:
    """A child that dies is replaced. One that cannot start ends them all, as does the death of the parent."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._children: list[BaseProcess] = []
        self._lifeline, self._parents_end = os.pipe()

    def run(self, count: int, on_ready: Callable[[], object]) -> None:
        try:
            self._start(1)  # alone, so that it can create the embedded file, and a wrong setting is reported once
            self._start(count - 1)
            on_ready()
            while True:
                ended = wait([child.sentinel for child in self._children])
                for child in [child for child in self._children if child.sentinel in ended]:
                    child.join()
                    self._children.remove(child)
                    logger.warning("Process %s ended with status %s. Starting another", child.pid, child.exitcode)
                self._start(count - len(self._children))
        except KeyboardInterrupt:
            pass
        finally:
            self._stop()

    def _start(self, count: int) -> None:
        starting = []
        for _ in range(count):
            listening, telling = _FORK.Pipe(duplex=False)
            with telling:
                child = _FORK.Process(target=self._in_child, args=[telling.send])
                child.start()
            self._children.append(child)
            starting.append(listening)
        for listening in starting:
            with listening:
                try:
                    listening.recv()
                except EOFError:
                    sys.exit(1)  # the child has said why

    def _stop(self) -> None:
        """Another signal cuts their grace short."""
        os.close(self._parents_end)
        with suppress(KeyboardInterrupt):
            for child in self._children:
                child.join()
        for child in self._children:
            child.kill()

    def _in_child(self, tell: Callable[[bool], None]) -> None:
        os.close(self._parents_end)
        os.setpgid(0, 0)  # the terminal's signals are for the parent
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)

        async def until_let_go(stop: asyncio.Event) -> None:
            loop = asyncio.get_running_loop()

            def let_go() -> None:
                loop.remove_reader(self._lifeline)
                stop.set()

            loop.add_reader(self._lifeline, let_go)
            await self._service(stop, lambda: tell(True))

        with reporting_errors(), suppress(KeyboardInterrupt):
            run_service(until_let_go)
