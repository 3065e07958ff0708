"""A post with its ancestors and replies."""

from itertools import pairwise

import pytest

from feedloom.timeline.cursors import ThreadCursor, encode_cursor
from feedloom.timeline.threads.page import Threads
from tests.support.events import created, deleted, event, new_post_id, unique
from tests.support.sites import repositories


async def thread(api, post, **query):
    return await api.json(f"/v1/posts/{post}/thread", **query)


def chain(author, length):
    """Its first post is never published."""
    ids = [str(new_post_id()) for _ in range(length)]
    return ids, [created(author, reply, reply_to=parent) for parent, reply in pairwise(ids)]


@pytest.mark.parametrize("limit", [1, 2, 20])
async def test_a_placeholder_stands_only_above_what_is_served(api, ann, bob, limit):
    foe, posts = unique("foe"), {"root": created(ann)}
    for name, author, parent in [
        ("deleted", bob, "root"),
        ("blocked", foe, "root"),
        ("dead end", foe, "root"),
        ("last", bob, "root"),
        ("another dead end", foe, "deleted"),
        ("hidden", bob, "deleted"),
        ("leaf", ann, "hidden"),
        ("answer", bob, "blocked"),
    ]:
        posts[name] = created(author, reply_to=posts[parent].id)
    await api.publish(*posts.values(), deleted(bob, posts["deleted"].id), event("block.added", user=ann, target=foe))
    await api.publish(event("post.hidden", id=posts["hidden"].id, author=bob))
    await api.settle()
    names = {post.id: name for name, post in posts.items()}

    async def outline(**query):
        page = await thread(api, posts["root"].id, viewer=ann, limit=limit, **query)
        lines = [f"{'-' * each['depth']}{names[each['id']]}{'?' * ('author' not in each)}" for each in page["items"]]
        return lines + (await outline(**query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else [])

    assert await outline() == ["-deleted?", "--hidden?", "---leaf", "-blocked?", "--answer", "-last"]
    assert await outline(depth=2) == ["-blocked?", "--answer", "-last"]
    ancestors = (await thread(api, posts["leaf"].id, viewer=ann))["ancestors"]
    assert [(names[each["id"]], len(each) > 1) for each in ancestors] == [
        ("root", True),
        ("deleted", False),
        ("hidden", False),
    ]


async def test_a_deep_thread_stops_at_its_limits(api, ann):
    ids, replies = chain(ann, 110)
    await api.publish(*replies)
    await api.settle()
    assert (await thread(api, ids[2]))["ancestors"][0] == {"id": ids[0]}
    assert await api.all_ids(f"/v1/posts/{ids[2]}/thread") == ids[3:53]
    assert [each["id"] for each in (await thread(api, ids[-1]))["ancestors"]] == ids[-101:-1]
    assert (await api.get(f"/v1/posts/{ids[2]}/thread?depth=51")).status_code == 422


async def test_a_wide_thread_pages_past_its_cached_replies_and_shows_a_new_one_at_once(api, ann, bob):
    root = created(ann)
    await api.publish(root, *(replies := [created(bob, reply_to=root.id) for _ in range(300)]))
    await api.settle()
    assert await api.all_ids(f"/v1/posts/{root.id}/thread", 70) == [reply.id for reply in replies]
    answer = await api.create(ann, reply_to=replies[0].id)
    assert [each["id"] for each in (await thread(api, root.id, viewer=ann, limit=2))["items"]] == [
        replies[0].id,
        answer,
    ]


async def test_a_ring_appears_once(api, ann):
    one, two, three = (str(new_post_id()) for _ in range(3))
    await api.publish(
        created(ann, one, reply_to=two), created(ann, two, reply_to=one), created(ann, three, reply_to=two)
    )
    await api.settle()
    for post, above, below in [(one, [], [two, three]), (three, [one, two], [])]:
        page = await thread(api, post)
        assert [[each["id"] for each in page[part]] for part in ("ancestors", "items")] == [above, below]


async def test_a_made_up_cursor_shows_nothing_of_another_thread(embedded_api, ann):
    root, secret = created(ann), created(ann, visibility="private")
    await embedded_api.publish(root, secret, created(ann, reply_to=secret.id))
    await embedded_api.settle()
    cursor = encode_cursor(ThreadCursor((secret.post_id,), 0))
    assert (await thread(embedded_api, root.id, cursor=cursor))["items"] == []


async def test_the_first_page_reads_no_more_of_a_larger_thread(embedded_api, ann):
    data, rows = embedded_api.site.data, []

    class Counting:
        def __getattr__(self, verb):
            async def read(*arguments):
                found = await getattr(data.store, verb)(*arguments)
                rows[-1] += sum(map(len, found.values()))
                return found

            return read

    for size in (150, 600):
        root, (ids, deep) = created(ann), chain(ann, size)
        await embedded_api.publish(root, *deep, *(created(ann, reply_to=root.id) for _ in range(size)))
        await embedded_api.settle()
        rows.append(0)
        threads = Threads(repositories(Counting(), data.bounds, data.clock, data.versions))
        for post in (root.id, ids[1]):
            assert len((await threads.page(int(post), None, 20, None)).items) == 20
    assert rows[0] == rows[1]
