"""Replays on a store from a backup, and on a log that has expired."""

import pytest

from feedloom.schemas.migrations import ALL_TABLES
from feedloom.schemas.times import from_micros, system_clock
from feedloom.schemas.topics import Topic
from feedloom.site import open_site
from tests.support.commands import command, running
from tests.support.comparison import compare_everything
from tests.support.damage import contents, put_back
from tests.support.events import active, created, event
from tests.support.history import history_of
from tests.support.retention import expire
from tests.support.sites import SiteApi, fresh_namespace


@pytest.fixture(scope="module")
async def api(servers):
    async with fresh_namespace(servers, partitions=1) as settings, open_site(settings) as site, SiteApi(site) as api:
        yield api


@pytest.fixture
def apply(api, tmp_path):
    async def apply(*events):
        await api.publish(*events)
        with running("worker", env=api.site.settings.to_env(), log_path=tmp_path / "log"):
            await api.settle()

    return apply


async def test_a_restored_backup_catches_up_before_workers_may_start(api, apply):
    history, data, settings = history_of(400), api.site.data, api.site.settings
    history.events.append(event("user.deleted", 0, user=history.users[4]))
    await apply(*history.events[:200])
    backup, before = await contents(data.store, ALL_TABLES), await data.generations.refresh()
    await apply(*history.events[200:], active(history.users[0]))
    await put_back(data.store, backup)

    assert "replay --restored" in (await command(settings, "worker", status=1)).stderr
    await command(settings, "replay", "--restored")
    after = await data.generations.refresh()
    assert (after.era != before.era, after.epoch != before.epoch) == (True, True)
    await apply()
    await compare_everything(data, history)


async def test_an_expired_range_is_reported_and_a_later_one_is_not(api, apply):
    settings, before = api.site.settings, from_micros(system_clock()).isoformat()
    await apply(created("ann"))
    expire(settings, [(Topic.POSTS, 0)])
    await apply()
    after = from_micros(system_clock()).isoformat()
    await api.publish(post := created("bob"))

    for flags in ((), ("--since", before)):
        assert "no longer reaches back" in (await command(settings, "replay", *flags, status=1)).stderr
    assert await api.home("bob") == [post.id]
    assert (await command(settings, "replay", "--since", after)).stdout.startswith("Replayed 1 events")
