"""A new broker names a group's coordinator before that is ready, which must not crash the process."""

import asyncio
import os
import subprocess
import sys

import pytest

from feedloom.deploy.stack.local_stack import Stack
from feedloom.runtime.retrying import until_available
from feedloom.schemas.settings import Settings
from feedloom.streams.kafka.admin import KafkaAdmin
from tests.support.missing import start


@pytest.mark.slow
@pytest.mark.servers
def test_processes_that_start_together_on_a_new_broker_survive(tmp_path):
    stack = Stack(tmp_path)
    stack._chosen = [stack.instances["kafka"]]
    try:
        settings = Settings(kafka=start(stack).instances["kafka"].address, cassandra="127.0.0.1:1", partitions=1)
        KafkaAdmin(settings).create_topics()
        command, pipes = [sys.executable, "-m", __name__], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes = [subprocess.Popen(command, env=settings.to_env(), **pipes) for _ in range(4)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.write(b"\n")
            process.stdin.flush()
        assert [(each.communicate(timeout=90)[0], each.returncode) for each in processes] == [(b"{}\n", 0)] * 4
    finally:
        stack.down(wipe=True)


async def _ask():
    admin = KafkaAdmin(Settings.from_env(os.environ))
    input("ready\n")
    print(await until_available(lambda: asyncio.to_thread(admin.committed)))


if __name__ == "__main__":
    asyncio.run(_ask())
