"""The fault suite's short form on PostgreSQL, and a failover that loses writes."""

import pytest
from msgspec.structs import replace

from feedloom.deploy.migrate import migrate
from feedloom.deploy.stack.local_stack import Stack
from feedloom.schemas.settings import Settings
from feedloom.site import connect
from tests.faults.checker import check
from tests.faults.cluster import Cluster
from tests.faults.nemesis import kill
from tests.faults.run import SETTINGS, run_seed
from tests.faults.standby import Pair
from tests.support.missing import start
from tests.support.postgres import administer
from tests.support.sites import Api, path
from tests.support.waiting import eventually

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("postgres")]

SHORT_FORM = [*(f"{harm}-postgres" for harm in ("kill", "cut", "freeze", "failover", "restart")), "kill-worker"]


@pytest.fixture(scope="module")
async def cluster(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("pair"), postgres=True)
    try:
        pair = Pair(start(stack))
        settings = replace(Settings.from_env(stack.environment()), postgres=pair.url, **SETTINGS)
        async with connect(settings) as (store, log):
            await migrate(settings, store, log)
        async with Cluster(stack, settings, tmp_path_factory.mktemp("faults"), pair=pair) as cluster:
            yield cluster
    finally:
        stack.down(wipe=True)


async def test_faults_lose_nothing(cluster):
    record = await run_seed(cluster, 1, SHORT_FORM)
    assert check(record) == []
    assert sorted(fault.name for fault in record.faults) == sorted(SHORT_FORM)


async def test_after_a_failover_to_a_standby_that_was_behind_the_site_goes_on_from_what_that_has(cluster, ann, bob):
    async with Api(base_url=cluster.apis[0].url, timeout=30) as api:
        await api.follow(ann, bob)
        kept = await api.create(bob)
        await eventually(lambda: api.home(ann))
        await api.settle()
        await cluster.pair.add_standby(synchronous=False)
        standby = cluster.pair.other
        await administer(standby, "ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()")
        await eventually(lambda: administer(standby, "SELECT count(*) = 0 FROM pg_stat_wal_receiver"))
        lost = [await api.create(bob) for _ in range(5)]
        await api.settle()
        assert await api.home(ann) == [*reversed(lost), kept]
        old = {"poll": (await api.json(path(ann, "home")))["poll"]}

        await kill(cluster.pair.primary)
        await cluster.pair.promote()
        await eventually(lambda: api.get(f"/v1/posts/{lost[0]}"), lambda answer: answer.status_code == 404)
        await eventually(
            lambda: api.get(path(ann, "home", "new"), params=old), lambda answer: answer.status_code == 410
        )
        await api.settle()
        poll = (await api.json(path(ann, "home")))["poll"]
        new = await api.create(bob)
        await api.settle()
        await eventually(lambda: api.home(ann), [new, kept].__eq__)
        news = await eventually(lambda: api.json(path(ann, "home", "new"), poll=poll), lambda news: news["items"])
        assert [post["id"] for post in news["items"]] == [new]
    assert all(process.pid for process in cluster.processes)
