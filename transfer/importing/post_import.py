"""Posts in three passes over a scratch table: read the rows, give each an id, and only then link them."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

import msgspec
from msgspec.structs import replace

from feedloom.facts.posts import deleted_post
from feedloom.runtime.concurrency import chunks, chunks_from_thread
from feedloom.schemas.events import Event, PostHidden, PostUnhidden
from feedloom.schemas.ids import created_micros, key_digest, outside_id
from feedloom.schemas.times import DAY, from_micros
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.post_keys import key_name
from feedloom.storage.repositories import Repositories
from feedloom.storage.sqlite.file import Connection
from feedloom.transfer.importing.post_index import PostIndex, unresolved
from feedloom.transfer.importing.post_rows import POSTS, Draft, DraftAboutPost, post_drafts
from feedloom.transfer.importing.references import Reference
from feedloom.transfer.importing.reply_groups import ReplyGroups
from feedloom.transfer.importing.revisions import revise
from feedloom.transfer.importing.spool import REPEATED, ROWS_AT_ONCE, Spool
from feedloom.transfer.tabular.report import ImportReport
from feedloom.transfer.tabular.table import Table
from feedloom_client.errors import InvalidInput

_DRAFT = msgspec.json.Decoder(Draft)
_MOST_PROBES = 100
_PLACED = "SELECT line, id, fresh, draft FROM placed JOIN drafts USING (line) ORDER BY line"


@dataclass
class _Unplaced:
    line: int
    draft: Draft
    seed: bytes

    @property
    def created_micros(self) -> int:
        return created_micros(self.draft.name.post_id or self.candidate(0))

    def candidate(self, attempt: int) -> int:
        """Its date, and 21 hashed bits in the nodes of outside producers."""
        bits = int.from_bytes(hashlib.blake2b(b"%b/%d" % (self.seed, attempt), digest_size=4).digest())
        return outside_id(self.draft.created_ms or 0, bits)

    def is_stored_as(self, post: StoredPost) -> bool:
        """Whether an earlier run made this post of this row."""
        name, event = self.draft.name, self.draft.event
        if post.author != event.author or not (post.deleted or post.key == name.key):
            return False
        return bool(name.key or name.own or post.deleted or post.edited_micros or post.text == event.text)


class PostImport:
    def __init__(self, table: Table, db: Connection, index: PostIndex, data: Repositories) -> None:
        self._table, self._report, self._db, self._index, self._data = table, table.report, db, index, data
        db.execute(
            "CREATE TABLE drafts (line INTEGER PRIMARY KEY, own TEXT UNIQUE, key TEXT UNIQUE, given INTEGER UNIQUE, "
            "seed BLOB, draft BLOB)"
        )
        db.execute("CREATE TABLE placed (line INTEGER PRIMARY KEY, id INTEGER, fresh INTEGER)")
        self._groups = ReplyGroups(db, data)
        self._has_groups = self._has_replies = False

    async def fill(self, spool: Spool) -> None:
        async for rows in chunks_from_thread(self._table.read(POSTS, post_drafts), ROWS_AT_ONCE):
            for line, draft in rows:
                self._keep(line, draft)
        has_posts = await self._data.posts.has_any()
        for unplaced in chunks(self._in_fixed_order(), ROWS_AT_ONCE):
            await self._probe(await self._place_named(unplaced), has_posts)
        if self._has_replies and (self._has_groups or has_posts):
            await self._find_groups(has_posts)
        for chunk in chunks(self._db.execute(_PLACED), ROWS_AT_ONCE):
            linked = await self._link([(line, post_id, _DRAFT.decode(draft)) for line, post_id, _, draft in chunk])
            fresh_ids = {post_id for _, post_id, fresh, _ in chunk if fresh or not has_posts}
            spool.add_rows(await revise(linked, self._data.store, fresh_ids), checked=True)

    def _keep(self, line: int, draft: Draft) -> None:
        names, encoded = (draft.name.own, draft.name.key, draft.name.post_id), msgspec.json.encode(draft)
        self._has_groups |= bool(draft.event.group)
        self._has_replies |= "reply_to" in draft.links
        insert = "INSERT OR IGNORE INTO drafts VALUES (?, ?, ?, ?, ?, ?)"
        if not self._db.execute(insert, (line, *names, draft.seed, encoded)).rowcount:
            earlier = "SELECT line, draft FROM drafts WHERE own = ? OR key = ? OR given = ?"
            other_line, other = self._db.execute(earlier, names).fetchone()
            if other == encoded:
                self._report.counts[REPEATED] += 1
            else:
                self._report.bad(line, f"id: line {other_line} has the same id or key, and differs")

    def _in_fixed_order(self) -> Iterator[_Unplaced]:
        """Who gets a contested id must not depend on the order of the rows. Identical ones are distinct posts."""
        order = "SELECT seed, line, draft FROM drafts ORDER BY given IS NULL, given, seed, line"
        for seed, rows in groupby(self._db.execute(order), lambda row: row[0]):
            for occurrence, (_, line, draft) in enumerate(rows):
                yield _Unplaced(line, _DRAFT.decode(draft), b"%b/%d" % (seed, occurrence))

    async def _place_named(self, rows: list[_Unplaced]) -> list[_Unplaced]:
        """Returns those for which nothing says what the id is."""
        holders = await self._data.post_keys.holders(
            {key_name(row.draft.name.key) for row in rows if row.draft.name.key}
        )
        rest = []
        for row in rows:
            name = row.draft.name
            holder = holders.get(key_name(name.key)) if name.key else None
            is_ours = name.post_id is not None and not name.own
            if holder and (holder.author != row.draft.event.author or (is_ours and holder.post_id != name.post_id)):
                self._report.bad(row.line, "key: it belongs to another post")
            elif not (post_id := (holder and holder.post_id) or self._index.find(name) or name.post_id):
                rest.append(row)
            elif abs(created_micros(post_id) - row.created_micros) > DAY:  # as when two tables share their ids
                dated = f"{from_micros(created_micros(post_id)):%Y-%m-%d}"
                self._report.bad(row.line, f"id: it already names a post of {dated}, which is not this row's date")
            elif not self._place(row, post_id):
                self._report.bad(row.line, f"id: this is post {post_id}, but another row or --id-map says otherwise")
        return rest

    async def _probe(self, rows: list[_Unplaced], has_posts: bool) -> None:
        for attempt in range(_MOST_PROBES):
            if not rows:
                return
            wanted = [(row, row.candidate(attempt)) for row in rows]
            stored = await self._data.posts.load_uncached([post_id for _, post_id in wanted]) if has_posts else {}
            rows = [
                row
                for row, post_id in wanted
                if (post_id in stored and not row.is_stored_as(stored[post_id]))
                or not self._place(row, post_id, fresh=post_id not in stored)
            ]
        for row in rows:
            self._report.bad(row.line, "created_at: too many posts have this very time, of about two million at most")

    def _place(self, row: _Unplaced, post_id: int, *, fresh: bool = False) -> bool:
        if placed := self._index.add(post_id, row.draft.name):
            self._db.execute("INSERT INTO placed VALUES (?, ?, ?)", (row.line, post_id, fresh))
        return placed

    async def _find_groups(self, has_posts: bool) -> None:
        for chunk in chunks(self._db.execute(_PLACED), ROWS_AT_ONCE):
            drafts = {post_id: _DRAFT.decode(draft) for _, post_id, _, draft in chunk}
            parents = {post_id: each.links["reply_to"] for post_id, each in drafts.items() if "reply_to" in each.links}
            targets = await self._index.resolve(set(parents.values()))
            for post_id, draft in drafts.items():
                self._groups.add(post_id, draft.event.group, targets.get(parents.get(post_id, Reference())))
        await self._groups.settle(has_stored_posts=has_posts)

    async def _link(self, rows: list[tuple[int, int, Draft]]) -> list[tuple[int, list[Event]]]:
        targets = await self._index.resolve({link for _, _, draft in rows for link in draft.links.values()})
        linked = []
        for line, post_id, draft in rows:
            if "reply_to" in draft.links and not draft.event.group:
                draft.event.group = self._groups.group_of(post_id)
            try:
                linked.append((line, _events(post_id, draft, targets)))
            except InvalidInput as error:
                self._report.bad(line, error)
        return linked


def _events(post_id: int, draft: Draft, targets: Mapping[Reference, int]) -> list[Event]:
    key, author = draft.name.key, draft.event.author
    if draft.status == "deleted":
        parent = targets.get(draft.links["reply_to"]) if "reply_to" in draft.links else None
        return deleted_post(post_id, author, parent, key and key_digest(key))
    for field, link in draft.links.items():
        if link not in targets and link.own != "0":  # which some tables have for no link
            raise unresolved(link, field)
    links = {field: str(targets[link]) for field, link in draft.links.items() if link in targets}
    event = replace(draft.event, id=str(post_id), key=key, **links)
    if draft.status == "live":
        return [event]
    return [
        (PostHidden if draft.status == "hidden" else PostUnhidden)(v=1, at=event.at, id=event.id, author=author),
        event,
    ]


async def fill_with_rows_about_posts(
    drafts: Iterator[tuple[int, DraftAboutPost]], report: ImportReport, index: PostIndex, spool: Spool
) -> None:
    async for rows in chunks_from_thread(drafts, ROWS_AT_ONCE):
        posts, linked = await index.resolve({draft.post for _, draft in rows if draft.post}), []
        for line, (post, event) in rows:
            if post and post not in posts:
                report.bad(line, unresolved(post, "post"))
            else:
                linked.append((line, [replace(event, post=str(posts[post])) if post else event]))
        spool.add_rows(linked)
