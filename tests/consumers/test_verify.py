"""`feedloom verify` finds and mends each kind of damage."""

from dataclasses import dataclass

import pytest

from feedloom.consumers.verify import verifier as audits
from feedloom.consumers.verify.verifier import Verifier
from feedloom.schemas import tables
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.ids import tag_source
from feedloom.storage.counts.members import Change, Members
from feedloom.storage.counts.shards import HEADER, Header
from feedloom.storage.facts.post_cells import writes_of
from feedloom.storage.facts.post_keys import key_name
from feedloom.storage.facts.reactions.cells import Reaction
from feedloom.storage.facts.relations import Relation
from feedloom.storage.store import Write
from tests.support.commands import command
from tests.support.damage import lose
from tests.support.events import created, edited, event, followed, unfollowed, unique
from tests.support.sites import path
from tests.support.waiting import do_nothing


@dataclass
class Sample:
    data: object
    reader: str
    author: str
    blocker: str
    post: int
    reply: int
    repost: int
    key: str

    def lose(self, table, key, position=None):
        return lose(self.data.store, table, key, position)


@pytest.fixture
async def sample(own_api, ann, bob, cy):
    post = created(bob, key=unique("key"), tags=[bob])
    reply, repost = created(bob, reply_to=post.id), created(cy, repost_of=post.id)
    await own_api.publish(
        *(followed(ann, bob), followed(ann, cy), event("block.added", user=cy, target=ann), unfollowed(cy, bob)),
        *(post, reply, repost, event("like.added", user=ann, post=post.id)),
        *(event("reaction.added", user=ann, post=post.id, kind=kind) for kind in ("love", "bookmark")),
        event("tag.followed", user=cy, tag=bob),
        event("follow.requested", user=bob, target=ann),
    )
    await own_api.settle()
    await own_api.activate(ann)
    return Sample(own_api.site.data, ann, bob, cy, post.post_id, reply.post_id, repost.post_id, post.key)


async def served(api, sample):
    urls = [
        path(sample.reader, "home"),
        path(sample.author),
        path(sample.author, "posts"),
        path(sample.author, "followers"),
        path(sample.reader, "follow-requests"),
        path(sample.reader, "reactions"),
        f"/v1/posts/{sample.post}/reactions",
        f"/v1/posts/{sample.post}/reposts",
        f"/v1/tags/{sample.author}/posts",
    ]
    return [await api.json(url) | {"poll": None} for url in (*urls, f"/v1/posts/key:{sample.key}/replies")]


async def wrong_header(sample):
    store, key = sample.data.store, f"u/{sample.author}/followers/0"
    [cell] = (await store.get(tables.MEMBERS, [key], [HEADER]))[key]
    await store.compare_and_set(
        tables.MEMBERS, key, HEADER, cell.value, {HEADER: Header.of("", cell.value)._replace(live=5).encode()}
    )
    await sample.data.followers.apply([Change(sample.author, sample.blocker, 2**61, True)])


async def lost_set(sample):
    await sample.lose(tables.MEMBERS, f"p/{sample.post}/likes/0")
    await sample.lose(tables.COUNTS, f"p/{sample.post}", "likes/0")


DAMAGE = {
    "inbox row": (lambda s: s.lose(tables.INBOX, s.reader, s.post), "home lacks post"),
    "lease": (lambda s: s.lose(tables.ACTIVE_FOLLOWERS, s.author), "the lease on"),
    "outbox row": (lambda s: s.lose(tables.OUTBOX, s.author, s.post), "outbox lacks it"),
    "replies row": (lambda s: s.lose(tables.REPLIES, s.post), "parent's replies lack it"),
    "own repost": (lambda s: s.lose(tables.OWN_REPOSTS, f"{s.blocker}/{s.post}"), "author's reposts lack it"),
    "reposts row": (lambda s: s.lose(tables.REPOSTS, s.post), "original's reposts lack it"),
    "request": (lambda s: s.lose(tables.FOLLOW_REQUESTS, s.reader), "the request to follow"),
    "own reactions": (lambda s: s.lose(tables.OWN_REACTIONS, f"{s.reader}/{s.post}"), "not everywhere listed"),
    "liker": (lambda s: s.lose(tables.REACTIONS_BY_POST, f"{s.post}/like"), "not everywhere listed"),
    "liked post": (lambda s: s.lose(tables.REACTIONS_BY_USER, f"{s.reader}/like"), "not everywhere listed"),
    "reaction count": (lambda s: s.lose(tables.COUNTS, f"p/{s.post}", "reactions:love/0"), "love has no count"),
    "counted reaction": (lambda s: s.lose(tables.MEMBERS, f"p/{s.post}/love/reactions/0"), "love is not counted"),
    "tag's period": (lambda s: s.lose(tables.OUTBOX_PERIODS, tag_source(s.author)), "the outbox of tag/"),
    "tag's follower": (
        lambda s: s.lose(tables.MEMBERS, f"u/{tag_source(s.author)}/followers/0"),
        "the subscription to",
    ),
    "key": (lambda s: s.lose(tables.NAMES, key_name(s.key)), "key does not lead"),
    "copy of a block": (lambda s: s.lose(tables.RELATIONS, s.reader, f"r/{s.blocker}"), "which the pull query lacks"),
    "count row": (lambda s: s.lose(tables.COUNTS, f"u/{s.author}"), "followers is 1 too low"),
    "wrong count": (
        lambda s: s.data.store.write(tables.COUNTS, [Write([f"p/{s.post}"], "likes/0", b"9", s.data.clock())]),
        "likes is 8 too high",
    ),
    "wrong header": (wrong_header, "followers is 4 too high"),
    "follower": (lambda s: s.lose(tables.MEMBERS, f"u/{s.author}/followers/0", s.reader), "is not counted"),
    "unfollow undone": (lambda s: s.data.followers.apply([Change(s.author, s.blocker, 2**61, False)]), "still counted"),
    "made-up follower": (lambda s: s.data.followers.apply([Change(s.author, "x", 1, False)]), "followers include x"),
    "all likes": (lost_set, "the like of post"),
    "counted reply": (lambda s: s.lose(tables.MEMBERS, f"p/{s.post}/replies/0"), "not counted among the replies"),
    "counted repost": (
        lambda s: s.data.post_counts.reposts.apply([Change(str(s.post), f"{s.repost}/{s.blocker}", 2**61, True)]),
        "reposts leave out",
    ),
}


# `verify` knows no driver, so the servers get only some of these.
ON_SERVERS = ("inbox row", "lease", "liker", "key", "wrong count", "wrong header", "made-up follower")


@pytest.mark.parametrize(
    ("own_api", "damage"),
    [
        (mode, name)
        for mode in ("embedded", "postgres", "cluster")
        for name in (DAMAGE if mode == "embedded" else ON_SERVERS)
    ],
    indirect=["own_api"],
)
async def test_damage_is_found_and_mended(own_api, sample, monkeypatch, damage):
    plant, problem = DAMAGE[damage]
    monkeypatch.setattr(audits, "_FRESHNESS_SECONDS", 0)
    verifier = Verifier(sample.data, 300, own_api.settle)
    subjects = [sample.reader, sample.author, sample.blocker, sample.post, sample.reply, sample.repost]
    before = await served(own_api, sample)
    await plant(sample)
    findings = await verifier.differences(subjects)
    assert problem in "\n".join(map(str, findings))
    await verifier.mend(findings)
    assert await verifier.differences(subjects) == []
    assert await served(own_api, sample) == before


async def test_a_lost_post_is_found_and_left_to_a_replay(own_embedded_api, ann):
    api, post = own_embedded_api, await own_embedded_api.create(ann)
    await api.settle()
    await lose(api.site.data.store, tables.POSTS, int(post))
    assert "but lost" in (await command(api.site.settings, "verify", "--user", ann, "--repair", status=1)).stdout
    await command(api.site.settings, "replay", "--topic", "posts")
    assert await api.home(ann) == [post]


async def test_a_stale_cache_is_found_and_mended(own_cluster_api, redis_url, ann, bob):
    api, post = own_cluster_api, await own_cluster_api.create(ann, text="old")
    await api.settle()
    await api.view(post)
    await api.json(path(ann))
    await Members(api.site.data.store, Bounds(), "u", "followers", do_nothing).apply([Change(ann, bob, 1, False)])
    await api.site.data.relations.apply([Relation.of(followed(bob, ann))])
    await api.site.data.store.write(tables.POSTS, writes_of(edited(ann, post, text="new")))
    done = await command(api.site.settings, "verify", "--user", ann, "--repair")
    assert f"home has an outdated post {post}" in done.stdout
    assert "the cache has an outdated count: 0" in done.stdout
    await api.settle()
    assert (await api.json(path(ann)))["counts"]["followers"] == 1
    assert (await api.view(post))["text"] == "new"


async def test_the_command_samples_and_exits_1_on_a_difference(own_api, sample):
    async def verify(*flags, status=0):
        return (await command(own_api.site.settings, "verify", "--sample", 1_000, *flags, status=status)).stdout

    assert "Differences: 0" in await verify()
    await sample.lose(tables.INBOX, sample.reader, sample.post)
    await sample.lose(tables.COUNTS, f"p/{sample.post}")
    found = await verify(status=1)
    assert f"user {sample.reader}: home lacks post {sample.post}\n" in found
    assert f"post {sample.post}: its count of likes is 1 too low\n" in found
    assert "after repairing: 0" in await verify("--repair")


async def test_work_under_way_is_no_difference(own_api, sample):
    """The fact is there and its count is not, as just after a write over HTTP. Then a worker catches up."""
    like, looks = event("like.added", user=sample.author, post=sample.post), []

    async def catch_up():
        if looks:
            await own_api.publish(like)
            await own_api.settle()
        looks.append(True)

    await sample.data.reactions.apply([Reaction.of(like)])
    assert (await Verifier(sample.data, 300, catch_up).differences([sample.author]), len(looks)) == ([], 2)
