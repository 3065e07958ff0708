"""Freezes one small site as this release stores it. Run it once for each new format, and never for an old one:

eval "$(feedloom stack env)" && python -m tests.support.freezing
"""

import asyncio
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from feedloom.schemas.cql import table_definition
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import ALL_TABLES, FORMAT_VERSION
from feedloom.schemas.times import from_micros
from tests.support import events
from tests.support.sites import fresh_namespace, path, working_site

FROZEN = Path(__file__).parents[1] / "frozen"
USERS = ("ann", "민준", "c d", "leaver")
FIRST_ID, AT = 3_500_000_000_000_000_000, 1_780_000_000_000_000


def story():
    """Every type of event, so that every table has rows."""
    ann, min_jun, cd, leaver = USERS
    one, two, three, four, five, six, seven, eight = (str(FIRST_ID + (number << 22)) for number in range(8))
    pairs = [(ann, min_jun), (ann, cd), (ann, leaver), (cd, ann), (leaver, ann), (min_jun, ann)]
    told = [
        *(("follow.added", {"user": user, "target": target, "close_friend": target == cd}) for user, target in pairs),
        ("follow.removed", {"user": min_jun, "target": ann}),
        *((f"{kind}.added", {"user": min_jun, "target": cd}) for kind in ("block", "mute")),
        *((f"{kind}.removed", {"user": ann, "target": cd}) for kind in ("block", "mute")),
        ("user.updated", {"user": ann, "name": "Ann", "interests": ["tea"], "locked": True}),
        ("post.created", {"id": one, "author": min_jun, "text": "안녕", "key": "k1", "extra": {"a": [1]}}),
        ("post.created", {"id": two, "author": ann, "text": "a reply", "reply_to": one, "tags": ["tea"]}),
        ("post.created", {"id": three, "author": cd, "repost_of": two}),
        ("post.created", {"id": four, "author": cd, "text": "a quote", "quote_of": two, "visibility": "followers"}),
        *(("post.created", {"id": each, "author": ann, "text": "mine"}) for each in (five, six, seven)),
        ("post.created", {"id": eight, "author": leaver, "text": "soon erased"}),
        ("post.edited", {"id": five, "author": ann, "text": "edited"}),
        ("post.edited", {"id": one, "author": cd, "text": "a stranger's edit"}),
        ("post.deleted", {"id": six, "author": ann}),
        ("post.hidden", {"id": seven, "author": ann}),
        ("post.unhidden", {"id": five, "author": ann}),
        *(("like.added", {"user": user, "post": one}) for user in (ann, cd, leaver)),
        ("like.removed", {"user": cd, "post": one}),
        *(("reaction.added", {"user": ann, "post": one, "kind": kind}) for kind in ("love", "bookmark")),
        ("reaction.removed", {"user": cd, "post": one, "kind": "love"}),
        ("follow.requested", {"user": cd, "target": min_jun}),
        ("notification.sent", {"user": ann, "key": "welcome", "actor": cd}),
        ("notifications.seen", {"user": ann, "until": from_micros(1_700_000_000_000_000)}),
        ("group.updated", {"group": "club", "name": "Club", "access": "open"}),
        *((f"member.{verb}", {"user": user, "group": "club"}) for verb, user in (("added", ann), ("removed", cd))),
        *((f"tag.{verb}", {"user": user, "tag": "Tea"}) for verb, user in (("followed", cd), ("unfollowed", ann))),
        *((f"list.{verb}", {"user": ann, "list": verb, "target": cd}) for verb in ("added", "removed")),
        *((f"user.{verb}", {"user": cd}) for verb in ("suspended", "unsuspended")),
        ("user.deleted", {"user": leaver}),
    ]
    return [events.event(kind, AT + number, **fields) for number, (kind, fields) in enumerate(told)]


async def answers_of(api):
    cursor = (await api.json(path("ann", "home"), limit=1))["next_cursor"]
    urls = [path(user, *part) for user in USERS for part in ((), ["home"], ["posts"], ["following"], ["followers"])]
    urls += [path("민준", "blocks"), path("민준", "mutes"), "/v1/posts/key:k1", "/v1/posts/key:k1/replies"]
    answers = {url: (await api.get(url)).json() for url in (*urls, f"{path('ann', 'home')}?cursor={cursor}")}
    return {
        url: {field: value for field, value in answer.items() if field != "poll"} for url, answer in answers.items()
    }


def kept(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {field: kept(now[field], then[field]) for field in then if field in now}
    return list(map(kept, now, then)) if isinstance(now, list) and len(now) == len(then) else now


async def tell(api):
    await api.publish(*story())
    await api.settle()
    await api.activate("ann")
    await api.settle()
    return await answers_of(api)


def write_lines(file, rows):
    file.write_bytes(b"".join(msgspec.json.encode(row) + b"\n" for row in rows))


async def main(scratch):
    (folder := FROZEN / f"format-{FORMAT_VERSION}").mkdir()
    async with working_site(embedded := Settings(data_dir=scratch), None) as api:
        answers = await tell(api)
    with closing(sqlite3.connect(embedded.embedded_file)) as file:
        file.execute("VACUUM INTO ?", [str(folder / "feedloom.sqlite")])

    async with (
        fresh_namespace(Settings.from_env(os.environ), partitions=1) as settings,
        working_site(settings, Path(scratch, "log")) as api,
    ):
        assert await tell(api) == answers
        store, log = api.site.data.store, api.site.log
        rows = [(table.name, key, *cell) for table in ALL_TABLES async for key, cell in store.scan(table)]
        stretches = await log.read(dict.fromkeys(await log.extents(), 0), 1_000)
    write_lines(folder / "keyspace.jsonl", rows)
    keyspace = folder / "keyspace.jsonl"
    keyspace.write_text(keyspace.read_text().replace(settings.namespace, "SITE"))
    (folder / "keyspace.cql").write_text("".join(f"{table_definition('SITE', table)};\n" for table in ALL_TABLES))
    records = [record for stretch in stretches.values() for record in stretch.records]
    write_lines(folder / "topics.jsonl", [(r.partition[0], r.key.decode(), r.value.decode()) for r in records])
    write_lines(folder / "answers.jsonl", answers.items())


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
