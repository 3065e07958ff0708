"""The contract that every kind of fact keeps. A new kind passes it once its events are in `EXAMPLES`."""

import random
from contextlib import asynccontextmanager
from typing import get_args

import pytest

from feedloom.facts.kinds import KINDS
from feedloom.schemas.events import AnyEvent, UserActive, encode_event
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import CAUSE_TIMES
from feedloom.schemas.times import NO_TIME, from_micros
from feedloom.site import open_site
from feedloom.streams.log import message_for
from feedloom.transfer.export import export_events
from tests.support.damage import contents
from tests.support.events import event
from tests.support.sites import SiteApi

ONE, TWO, THREE, FOUR, FIVE, SIX = (str(3_500_000_000_000_000_000 + number) for number in range(6))
PAIRS = [("ann", "bob"), ("bob", "ann")]
EXAMPLES = [
    event(kind, 1_780_000_000_000_000 + number, **fields)
    for number, (kind, fields) in enumerate(
        [
            ("post.created", {"id": ONE, "author": "bob"}),
            ("post.created", {"id": TWO, "author": "ann", "text": "secret", "reply_to": ONE, "key": "secret"}),
            ("post.created", {"id": SIX, "author": "ann", "kind": "secret", "mentions": ["secret"], "group": "club"}),
            ("post.created", {"id": THREE, "author": "ann", "repost_of": ONE}),
            ("post.edited", {"id": TWO, "author": "ann", "tags": ["secret"]}),
            ("post.edited", {"id": FIVE, "author": "ann", "text": "secret"}),
            ("post.deleted", {"id": FOUR, "author": "ann"}),
            ("post.hidden", {"id": TWO, "author": "ann"}),
            ("post.unhidden", {"id": THREE, "author": "ann"}),
            *((f"{kind}.added", {"user": "ann", "target": "bob"}) for kind in ("follow", "block", "mute")),
            *((f"{kind}.added", {"user": "bob", "target": "ann"}) for kind in ("follow", "block", "mute")),
            *((f"{kind}.removed", {"user": "ann", "target": "cy"}) for kind in ("follow", "block", "mute")),
            ("follow.requested", {"user": "ann", "target": "eve", "reposts": False}),
            ("follow.requested", {"user": "eve", "target": "ann"}),
            *(("reaction.added", {"user": "ann", "post": ONE, "kind": kind}) for kind in ("love", "bookmark")),
            ("reaction.removed", {"user": "ann", "post": TWO, "kind": "love"}),
            ("like.added", {"user": "ann", "post": ONE}),
            ("like.removed", {"user": "ann", "post": TWO}),
            (
                "user.updated",
                {
                    "user": "ann",
                    "name": "secret",
                    "extra": {"bio": "secret"},
                    "muted_words": ["secret"],
                    "private": True,
                },
            ),
            ("group.updated", {"group": "club", "name": "Club", "extra": {"a": 1}, "access": "open"}),
            *((f"member.{verb}", {"user": "ann", "group": verb}) for verb in ("added", "removed")),
            *((f"tag.{verb}", {"user": "ann", "tag": f"#Secret {verb} secret"}) for verb in ("followed", "unfollowed")),
            *(("list.added", {"user": user, "list": "news", "target": target}) for user, target in PAIRS),
            ("list.removed", {"user": "ann", "list": "news", "target": "cy"}),
            ("notification.sent", {"user": "ann", "key": "secret", "actor": "bob", "extra": {"a": "secret"}}),
            ("notifications.seen", {"user": "ann", "until": from_micros(1_700_000_000_000_000)}),
            ("user.suspended", {"user": "ann"}),
            ("user.unsuspended", {"user": "bob"}),
            ("user.deleted", {"user": "dee"}),
        ]
    )
]

each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


def examples_of(kind):
    return [each for each in EXAMPLES if isinstance(each, kind.events)]


class Sample:
    def __init__(self, site, api):
        self.data, self._site, self._api = site.data, site, api
        self.facts = site.facts

    async def apply(self, events):
        async with self._site.consuming_if_embedded():
            await self._site.log.publish(list(map(message_for, events)))
            await self._api.settle()

    async def exported(self):
        return sorted([each async for each in export_events(self.facts)], key=encode_event)

    async def rows(self):
        found = await contents(self.data.store)
        found.pop(CAUSE_TIMES)  # an import notifies nobody
        return {(table.name, *row[:2]) for table, rows in found.items() for row in rows}


@pytest.fixture
def new_sample(tmp_path_factory):
    @asynccontextmanager
    async def opened(*events):
        async with open_site(Settings(data_dir=str(tmp_path_factory.mktemp("site")))) as site, SiteApi(site) as api:
            await (sample := Sample(site, api)).apply(events)
            yield sample

    return opened


def test_every_event_has_one_kind_and_an_example():
    types = set(get_args(AnyEvent)) - {UserActive}
    assert sorted(map(str, types)) == sorted(str(each) for kind in KINDS for each in kind.event_types())
    assert set(map(type, EXAMPLES)) == types


@each_kind
async def test_order_and_repeats_do_not_matter(new_sample, kind):
    events = examples_of(kind)
    async with new_sample(*events) as once, new_sample() as shuffled:
        for each in random.Random(1).sample(events * 2, 2 * len(events)):
            await shuffled.facts.kind_of(each).apply([each])
        assert await shuffled.exported() == await once.exported() != []


@each_kind
async def test_the_api_writes_the_same_facts_as_a_worker(new_sample, kind):
    async with new_sample(*examples_of(kind)) as applied, new_sample() as written:
        for each in examples_of(kind):
            await written.facts.kind_of(each).write(each)
            assert await written.facts.kind_of(each).stamp(each) in (each.stamp, None)
        assert await written.exported() == await applied.exported()


@each_kind
async def test_it_survives_export_and_import(new_sample, kind):
    async with new_sample(*examples_of(kind)) as first, new_sample(*await first.exported()) as second:
        assert await second.exported() == await first.exported()
        assert await second.rows() == await first.rows()


@each_kind
@pytest.mark.parametrize("late", [False, True], ids=["before the deletion", "after it"])
async def test_erasure_leaves_none_of_it(new_sample, kind, late):
    turns = [examples_of(kind), [event("user.deleted", user="ann")]]
    async with new_sample(*turns[late]) as sample:
        await sample.apply(turns[not late])
        assert "secret" not in repr(await contents(sample.data.store))
        # Told of no deleted user, an export shows what the rows still hold.
        left = [each async for each in sample.facts.kinds[KINDS.index(kind)].export(deleted_users=())]
        assert [each for each in left if b'"ann"' in encode_event(each) and each.at != NO_TIME] == []
        for members in sample.facts.kinds[KINDS.index(kind)].counts():
            assert not any((await members.sizes(["ann", "bob", ONE, f"{ONE}/love"])).values())
