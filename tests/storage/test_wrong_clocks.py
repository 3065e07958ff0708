"""A write under a wrong clock is applied or refused, and the next act wins over it."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from feedloom.schemas.errors import WrongClock
from feedloom.schemas.events import encode_event
from feedloom.schemas.ids import created_micros
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import DAY, HOUR, SECOND, from_micros, system_clock
from feedloom.site import open_site
from feedloom.storage.entries import Entry
from tests.support import commands
from tests.support.commands import command
from tests.support.events import unfollowed
from tests.support.sites import SiteApi, path

RUN_FAST = """
import runpy, time
true_ns = time.time_ns
time.time_ns, time.time = lambda: true_ns() + 600 * 10**9, lambda: time.time_ns() / 10**9
"""


class ShiftedClock:
    shift = 0

    def __call__(self):
        return system_clock() + self.shift


@asynccontextmanager
async def process(settings, clock):
    async with open_site(settings, clock=clock) as site, site.consuming_if_embedded(), SiteApi(site) as api:
        yield api


async def send(api, type_name, **fields):
    line = json.dumps({"type": type_name, "v": 1, "at": from_micros(system_clock()).isoformat(), **fields})
    (await api.post("/v1/events", content=line)).raise_for_status()
    await api.settle()


@pytest.mark.parametrize("shift", [600 * SECOND, -600 * SECOND], ids=["fast", "slow"])
async def test_an_api_with_a_wrong_clock_refuses_writes_until_it_is_right(cluster_api, ann, bob, shift):
    post, clock = await cluster_api.create(bob), ShiftedClock()
    like = path(ann, "likes", post)
    async with process(cluster_api.site.settings, clock) as api:
        await api.do("PUT", like)
        clock.shift = shift
        refusals = [await api.put(path(ann, "following", bob)), await api.post(path(ann, "posts"), json={})]
        refusals += [await api.delete(like), await api.post("/v1/events", content=b""), await api.get("/readyz")]
        for answer in refusals:
            assert (answer.status_code, "clock is 600 s" in answer.json()["detail"]) == (503, True), answer.url
        assert await api.home(bob) == [post]

        clock.shift = 0
        await api.do("GET", "/readyz")
        await api.do("DELETE", like)
    await cluster_api.settle()
    assert (await cluster_api.view(post))["counts"]["likes"] == 0


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("shift", [HOUR, 400 * DAY], ids=["hour", "year"])
async def test_later_acts_win_after_an_embedded_site_ran_fast(embedded_settings, restart, shift):
    clock = ShiftedClock()

    async def act_early(api):
        clock.shift = shift
        post = await api.create("bob", text="first")
        for user in ("ann", "cy"):
            await api.do("PUT", path(user, "likes", post))
            await api.follow(user, "bob")
            await api.do("PATCH", path(user), name="early")
        await api.do("PATCH", path("bob", "posts", post), text="early")
        await api.settle()
        clock.shift = 0
        return post

    if restart:
        async with process(embedded_settings, clock) as api:
            post = await act_early(api)
    async with process(embedded_settings, clock) as api:
        post = post if restart else await act_early(api)
        await api.do("DELETE", path("ann", "likes", post))
        await api.do("DELETE", path("ann", "following", "bob"))
        await api.do("PATCH", path("ann"), name="late")
        await api.do("PATCH", path("bob", "posts", post), text="late")
        await send(api, "like.removed", user="cy", post=post)
        await send(api, "follow.removed", user="cy", target="bob")
        await send(api, "user.updated", user="cy", name="late")
        view = await api.view(post)
        assert (view["text"], view["counts"]["likes"]) == ("late", 0)
        for user in ("ann", "cy"):
            assert (await api.home(user), (await api.json(path(user)))["name"]) == ([], "late")

        await send(api, "follow.added", user="ann", target="bob")
        await api.follow("cy", "bob")
        newer = await api.create("bob")
        await api.settle()
        assert set(await api.home("ann")) == set(await api.home("cy")) == {post, newer}
        assert await api.dead_letters() == []


async def test_after_a_fast_clock_posts_are_dated_rightly_and_files_still_load(embedded_settings, tmp_path):
    async with process(embedded_settings, clock := ShiftedClock()) as api:
        clock.shift = HOUR
        early = await api.create("bob")
        for user in ("ann", "cy"):
            await api.follow(user, "bob")
        await api.do("PUT", path("ann", "likes", early))
        await api.settle()
        clock.shift = 0
        later = await api.create("bob")
        assert created_micros(int(later)) <= system_clock()
    (file := tmp_path / "events").write_bytes(encode_event(unfollowed("cy", "bob")))
    await command(embedded_settings, "import", "events", file)
    file.write_text((await command(embedded_settings, "export")).stdout)
    await command(moved := Settings(data_dir=str(tmp_path / "moved")), "import", "events", file)
    async with process(moved, clock) as api:
        assert (await api.home("ann"), await api.home("cy")) == ([early, later], [])
        assert (await api.view(early))["counts"]["likes"] == 1


async def test_every_write_that_meets_a_set_back_clock_waits_until_that_is_known(embedded_settings):
    clock = ShiftedClock()
    clock.shift = HOUR
    async with open_site(embedded_settings, clock=clock) as site:

        async def before_a_write():
            await site.data.clock_history.note_jump()
            return site.data.clock_history.set_back

        assert await before_a_write() is None
        clock.shift = 0
        assert all(await asyncio.gather(before_a_write(), before_a_write()))


async def test_a_claim_that_expired_under_a_fast_clock_does_not_come_back(embedded_settings):
    async with process(embedded_settings, clock := ShiftedClock()) as api:
        for reader in ("ann", "cy"):
            await api.follow(reader, "bob")
        await api.activate("ann")
        clock.shift = 400 * DAY
        await api.activate("cy")  # which sweeps the expired leases away
        post = await api.create("bob")
        await api.settle()
        clock.shift = 0
        await api.do("PATCH", path("bob"), name="Bob")
        await api.settle()
        assert await api.home("ann") == [post]


async def test_doctor_compares_the_clocks_of_servers_and_processes(cluster_api, tmp_path, monkeypatch):
    settings = cluster_api.site.settings
    with monkeypatch.context() as patch:
        patch.setattr(
            commands, "FEEDLOOM", [sys.executable, "-c", f"{RUN_FAST}runpy.run_module('feedloom', run_name='__main__')"]
        )
        report = (await command(settings, "doctor", status=1)).stdout
    for server in (settings.kafka, settings.cassandra):
        assert re.search(rf"the clock of {server} is (59\d|600) s behind this machine's", report)


async def test_doctor_names_a_process_whose_clock_is_wrong(own_cluster_api):
    settings, clock = own_cluster_api.site.settings, ShiftedClock()
    clock.shift = 600 * SECOND
    async with open_site(settings, clock=clock) as site, site.reporting("serve"):
        report = (await command(settings, "doctor", status=1)).stdout
    assert "problem  Site: the clock of serve" in report
    assert "is 600 s ahead of the store's" in report


async def test_a_publisher_with_a_fast_clock_reports_its_events_as_failed(own_cluster_api):
    settings = own_cluster_api.site.settings
    script = "from feedloom import Publisher; Publisher().follow_added('ann', 'bob').wait()"
    words = [sys.executable, "-c", RUN_FAST + script]
    done = await asyncio.to_thread(subprocess.run, words, env=os.environ | settings.to_env(), capture_output=True)
    assert re.search(r"DeliveryError.*clock is (599|600) s ahead of Kafka's", done.stderr.decode())


async def test_a_worker_with_a_fast_clock_writes_no_row_that_would_hide_its_renewals(postgres_api, ann, bob):
    async with open_site(postgres_api.site.settings, clock=(clock := ShiftedClock())) as site:
        clock.shift, data = HOUR, site.data
        for write in (
            lambda: data.inboxes.deliver([(Entry(1, bob), [ann])], 60),
            lambda: data.coverage.grant_leases(ann, [bob], 60),
            lambda: data.coverage.add_pulled_authors([bob], 60),
        ):
            with pytest.raises(WrongClock):
                await write()
        assert not await data.inboxes.holds(ann, 1)
