"""Two workers and two API processes on a stack, to be harmed, and the endpoint of their webhooks."""

import asyncio
import itertools
import os
import subprocess
import sys
from contextlib import AsyncExitStack, suppress

import httpx
import psutil
from msgspec.structs import replace

from tests.faults import wrong_clock
from tests.faults.isolation import GROUPS
from tests.support.commands import quiet_port
from tests.support.receiver import Receiver
from tests.support.waiting import eventually


class Process:
    def __init__(self, cluster, name, command):
        self._cluster, self.name, self._command, self._running = cluster, name, command, None
        self.group, self.clock_file = next(cluster.groups), cluster.folder / f"{name}.clock"
        wrong_clock.set_clock(self.clock_file, 0)
        self.url = f"http://127.0.0.1:{quiet_port()}"

    @property
    def pid(self):
        return self._running.pid if self._running and self._running.poll() is None else None

    def launch(self):
        cluster = self._cluster
        program = ["tests.faults.plants", cluster.plant or "none"]
        command = [sys.executable, "-m", *program, self._command, "--port", self.url.rpartition(":")[2]]
        with (cluster.folder / f"{self.name}.log").open("ab") as log:
            environment = os.environ | cluster.settings.to_env() | {wrong_clock.VARIABLE: str(self.clock_file)}
            self._running = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, group=self.group
            )

    def stop(self):
        """Returns the exit status."""
        if self.pid:
            with suppress(psutil.NoSuchProcess):
                self._running.terminate()
                psutil.Process(self._running.pid).resume()
            try:
                return self._running.wait(60)
            finally:
                self._running.kill()
        return None

    async def passes(self, check):
        with suppress(httpx.TransportError):
            async with httpx.AsyncClient(timeout=10, trust_env=False, verify=False) as http:  # no TLS to prepare
                return (await http.get(f"{self.url}/{check}")).is_success
        await asyncio.sleep(0.1)
        return False

    async def start(self, check="healthz"):
        self.launch()
        await eventually(lambda: self.passes(check), seconds=120)


class Cluster:
    def __init__(self, stack, settings, folder, plant=None, pair=None, redis=None, is_isolated=False):
        self.stack, self.folder, self.plant, self.pair, self.redis = stack, folder, plant, pair, redis
        self.is_isolated, self.groups = is_isolated, iter(GROUPS) if is_isolated else itertools.repeat(None)
        self.receiver, self._opened = Receiver(), AsyncExitStack()
        self.settings = replace(settings, **self.receiver.settings, webhook_events="*")
        self.workers = [Process(self, f"worker-{number}", "worker") for number in (1, 2)]
        self.apis = [Process(self, f"api-{number}", "serve") for number in (1, 2)]
        self.processes = [*self.workers, *self.apis]
        self.spare_worker = Process(self, "worker-spare", "worker")

    def servers(self, kind):
        if kind == "postgres":
            return [self.pair.primary]
        if kind == "redis" and self.redis:
            return self.redis.nodes
        return [instance for instance in self.stack.instances.values() if instance.server.kind == kind]

    def ports_of(self, kind):
        servers = [self.pair.primary, self.pair.other] if kind == "postgres" else self.servers(kind)
        return [server.ports[0] for server in servers]

    def change(self, **settings):
        """For each process from its next start."""
        self.settings = replace(self.settings, **settings)

    async def __aenter__(self):
        try:
            await self._opened.enter_async_context(self.receiver.listening())
            await asyncio.gather(*(process.start("readyz") for process in self.processes))
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_):
        await asyncio.gather(*(asyncio.to_thread(each.stop) for each in (*self.processes, self.spare_worker)))
        await self._opened.aclose()
