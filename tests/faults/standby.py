"""A second PostgreSQL, which takes turns with the stack's own at being the primary."""

import asyncio
import shutil

from feedloom.deploy.stack.instance import Instance
from feedloom.deploy.stack.postgres import data_path, postgres_server, run_on_data, superuser_password
from tests.support.postgres import administer, superuser_url
from tests.support.waiting import eventually


class Pair:
    def __init__(self, stack):
        self.primary, self.other = (
            stack.instances["postgres"],
            Instance(postgres_server({}, "postgres-2"), stack.folder),
        )
        stack.instances["postgres-2"] = self.other  # so that the stack stops it
        self.other.reserve_ports({port for instance in stack.instances.values() for port in instance.ports})
        (self.other.folder / "password").write_text(superuser_password(self.primary.folder))
        self.url = self.primary.address.replace("@", f"@127.0.0.1:{self.other.ports[0]},")

    async def add_standby(self, *, synchronous):
        data, source = self.other.folder / "data", superuser_url(self.primary)
        shutil.rmtree(data, ignore_errors=True)
        await _wait_for_standbys(self.primary, wanted=False)  # which the copy keeps, for when it is promoted
        await asyncio.to_thread(
            run_on_data, data, "pg_basebackup", "-R", "-c", "fast", "-d", source, "-D", data_path(data)
        )
        await asyncio.to_thread(self.other.launch, set())
        await asyncio.to_thread(self.other.wait_until_it_answers)
        await _wait_for_standbys(self.primary, synchronous)
        state = "SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming'"
        await eventually(lambda: administer(self.primary, state), ("sync" if synchronous else "async").__eq__)

    async def promote(self):
        assert await administer(self.other, "SELECT pg_promote()")
        self.primary, self.other = self.other, self.primary


async def _wait_for_standbys(instance, wanted):
    names = "*" if wanted else ""
    await administer(instance, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'", "SELECT pg_reload_conf()")
