import asyncio
import os
import re
import secrets
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.support.waiting import eventually

FEEDLOOM = [sys.executable, "-m", "feedloom"]


def quiet_port():
    """Below those that clients are given, so that it stays free until it is used, and after a kill."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", secrets.randbelow(10_000) + 10_000)) as probe:
            return probe.getsockname()[1]


def run(*arguments, env=None, stdin=b""):
    done = subprocess.run(
        [*FEEDLOOM, *map(str, arguments)], env=os.environ | (env or {}), input=stdin, capture_output=True, timeout=200
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


class Running(subprocess.Popen):
    def __init__(self, arguments, env, log_path):
        self._log_path = log_path
        with log_path.open("wb") as log:
            super().__init__([*FEEDLOOM, *map(str, arguments)], env=os.environ | env, stdout=log, stderr=log)

    def output(self):
        return self._log_path.read_text()

    async def prints(self, pattern):
        output = await eventually(self.output, lambda text: re.search(pattern, text) or self.poll() is not None)
        found = re.search(pattern, output)
        assert found, output
        return found.group()

    async def url(self):
        return await self.prints(r"http://127\.0\.0\.1:\d+")

    async def exit_status(self):
        return await eventually(self.poll, lambda status: status is not None)


@contextmanager
def running(*arguments, env, log_path):
    process = Running(arguments, env, log_path)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(45)
        finally:
            process.kill()


async def command(settings, *arguments, stdin=b"", status=0):
    """Off the event loop, which the test's own embedded consumer needs."""
    done = await asyncio.to_thread(run, *arguments, env=settings.to_env(), stdin=stdin)
    assert done.returncode == status, done.stdout + done.stderr
    return done
