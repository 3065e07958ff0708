"""`feedloom replay`."""

import random
import re

from feedloom.schemas.tables import POSTS, RELATIONS
from feedloom.schemas.times import from_micros, system_clock
from feedloom.schemas.topics import Topic
from feedloom.streams.log import Message
from tests.simulation.comparison import compare_everything
from tests.simulation.history import history_of
from tests.support.commands import command, running
from tests.support.damage import contents, lose, put_back
from tests.support.events import created, followed
from tests.support.sites import path
from tests.support.waiting import eventually


async def moment():
    """A time with no record in its millisecond."""
    between = system_clock() + 2_000
    await eventually(system_clock, lambda now: now > between + 2_000)
    return from_micros(between).isoformat()


async def test_it_changes_nothing_in_a_whole_store_and_repairs_a_damaged_one(own_api):
    history, data, settings = history_of(300), own_api.site.data, own_api.site.settings
    # Users go last, so that the store always gets their events before the embedded log has erased them.
    await own_api.publish(*(event for event in history.events if event.type != "user.deleted"))
    await own_api.settle()
    await own_api.publish(*(event for event in history.events if event.type == "user.deleted"))
    await own_api.site.log.publish([Message(Topic.POSTS, b"k", b"broken")])
    await own_api.settle()
    whole, extents = await contents(data.store), await own_api.site.log.extents()
    assert "Dead letters passed over: 1" in (await command(settings, "replay")).stdout
    assert (await contents(data.store), await own_api.site.log.extents()) == (whole, extents)
    await compare_everything(data, history)

    rng = random.Random(1)
    await put_back(data.store, {table: [row for row in rows if rng.random() < 0.7] for table, rows in whole.items()})
    await command(settings, "replay")
    await own_api.settle()
    await compare_everything(data, history)


async def test_a_range_and_a_topic_bound_it(own_api, ann, bob):
    store, posts, times = own_api.site.data.store, [], []
    for _ in range(3):
        times.append(await moment())
        posts.append(created(bob))
        await own_api.publish(posts[-1], followed(ann, bob))
    await own_api.settle()
    for post in posts:
        await lose(store, POSTS, post.post_id)
    await lose(store, RELATIONS, ann)
    done = await command(own_api.site.settings, "replay", "--since", times[1], "--until", times[2], "--topic", "posts")
    assert done.stdout.startswith("Replayed 1 events")
    assert (await own_api.home(bob), await own_api.home(ann)) == ([posts[1].id], [])


async def test_it_keeps_to_its_rate_and_resumes(own_api, ann, tmp_path):
    settings, store, since = own_api.site.settings, own_api.site.data.store, await moment()
    posts = [created(ann) for _ in range(600)]
    await own_api.publish(*posts)
    await own_api.settle()
    await put_back(store, {POSTS: []})
    progress = await own_api.site.data.progress.read()

    with running("replay", "--since", since, "--rate", 20, env=settings.to_env(), log_path=tmp_path / "log") as slow:
        await eventually(lambda: store.get(POSTS, [posts[10].post_id]))
        slow.kill()
    done = await command(settings, "replay", "--since", since)
    assert "Going on with an interrupted replay" in done.stderr
    assert 300 < int(re.match(r"Replayed (\d+)", done.stdout)[1]) < 600
    assert len(await own_api.all_ids(path(ann, "posts"), 100)) == 600
    assert (await command(settings, "replay", "--since", since)).stdout.startswith("Replayed 600 events")
    assert await own_api.site.data.progress.read() == progress
