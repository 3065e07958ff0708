"""What one request holds at a time, and how much of a process one reader gets. benchmarks/ has the cost."""

import asyncio
import random
from unittest.mock import patch

import msgspec
import pytest

from feedloom.schemas.tables import OUTBOX, POSTS
from feedloom.storage.facts.relations import Relation
from tests.support.events import created, followed, unique
from tests.support.holding import holding_calls
from tests.support.sites import path, served, skip_the_second
from tests.support.waiting import eventually


async def follow_many(api, reader, count, posts_each=1):
    """Straight to the store. Gives the authors, and the ids of the pull query."""
    authors = [unique("author") for _ in range(count)]
    posts = [created(author) for author in random.Random(1).sample(authors * posts_each, count * posts_each)]
    await api.site.data.relations.apply(Relation.of(followed(reader, author)) for author in authors)
    await api.site.data.posts.apply(posts)
    return authors, sorted((post.id for post in posts), key=int, reverse=True)


def watching(store, name):
    return patch.object(store, name, side_effect=getattr(store, name))


def calls_on(table, watched):
    return [call.args[1:] for call in watched.call_args_list if call.args[0] is table]


@pytest.mark.parametrize("celebrities", [False, True])
async def test_many_outboxes_are_read_a_few_at_a_time(own_api, ann, celebrities):
    data = own_api.site.data
    authors, pulled = await follow_many(own_api, ann, 900, posts_each=2)
    if celebrities:
        await data.coverage.add_pulled_authors(authors, 600)
    await skip_the_second(data)
    await eventually(lambda: data.cache.state != "down")
    with watching(data.store, "slice") as watched, patch.object(own_api.services.post_reads, "_request_activation"):
        assert await own_api.home(ann, limit=100) == pulled
    slices = calls_on(OUTBOX, watched)
    assert max(len(keys) for keys, *_ in slices) <= 400
    assert max(len(keys) * depth for keys, depth, *_ in slices) <= 200 * 64


@pytest.mark.parametrize("route", ["home", "home/ranked", "posts"])
async def test_hidden_posts_are_loaded_a_few_at_a_time(own_api, ann, bob, route):
    data, shown = own_api.site.data, created(bob)
    await data.relations.apply([Relation.of(followed(ann, bob))])
    await data.posts.apply([shown, *(created(bob, visibility="private") for _ in range(1_200))])
    with watching(data.store, "get") as watched:
        url = path(bob, "posts") if route == "posts" else f"{path(ann)}/{route}"
        assert await own_api.all_ids(url) == [shown.id]
    assert max(len(keys) for keys, *_ in calls_on(POSTS, watched)) <= 128


async def test_extra_is_not_decoded_to_be_served(api, ann):
    extra = {"parts": [[]] * 5_000, "é": 1.5, "large": 2**63}
    post = await api.create(ann, extra=extra)
    for _ in range(2):  # from the store, then from any cache
        assert (await api.view(post))["extra"] == extra
        assert isinstance((await api.site.data.posts.load([int(post)]))[int(post)].content.extra, msgspec.Raw)


async def test_one_reader_cannot_fill_a_process(own_embedded_api, ann, bob):
    site = own_embedded_api.site
    async with served(site, process_requests=4) as api:
        async with holding_calls(site.data.relations, "relationships", lambda user: user == ann) as held:
            spellings = [path(ann, "home"), path(ann, "home", "ranked"), f"/v1/users/%61{ann[1:]}/home/"]
            pages = [asyncio.create_task(api.get(spellings[number % 3])) for number in range(7)]
            (refused,), _ = await asyncio.wait(pages, return_when=asyncio.FIRST_COMPLETED)
            assert (refused.result().status_code, refused.result().headers["retry-after"]) == (503, "1")
            assert (await api.get(path(bob, "home"))).status_code == 200
            assert len(held) == 2
        assert sorted(page.status_code for page in await asyncio.gather(*pages)) == [200] * 6 + [503]
        assert (await api.get(path(ann, "home"))).status_code == 200


async def test_long_reads_take_turns_and_short_ones_pass_them(own_embedded_api, ann):
    api, readers = own_embedded_api, [unique("reader") for _ in range(4)]
    homes = [(await follow_many(api, reader, 450))[1][:20] for reader in readers]
    own = await api.create(ann)

    def is_second_step(table, keys, *_):
        return table is OUTBOX and len(keys) == 51

    async with holding_calls(api.site.data.store, "slice", is_second_step) as held:
        pages = asyncio.gather(*(api.json(path(reader, "home")) for reader in readers))
        await eventually(lambda: len(held) >= 2, seconds=20)
        assert await api.home(ann) == [own]
        assert len(held) == 2
    assert [[post["id"] for post in page["items"]] for page in await pages] == homes
