"""What each user has liked, replied to and reposted."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterable
from typing import NamedTuple, Self, assert_never

from feedloom.runtime.concurrency import together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import AnyLikeEvent, LikeAdded, LikeRemoved
from feedloom.schemas.ids import created_micros
from feedloom.schemas.tables import OWN_REPOSTS, REACTIONS
from feedloom.schemas.times import NO_TIME, to_micros
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.facts.post_cells import Link
from feedloom.storage.facts.posts import Posts
from feedloom.storage.facts.registers import FINAL, PRESENT, REMOVED, is_removed
from feedloom.storage.store import Cell, Store, Write, stamp_of, walk

# A user's partition has a register for each like, and a journal of all three reactions, newest first.
_LIKE, _PAST_LIKES = "l/", "l0"
_JOURNAL = "t/"
_REPOSTS_AT_FIRST = 4


class Like(NamedTuple):
    user: str
    post_id: int
    removed: bool = True
    stamp: int = FINAL
    """By default, the like's erasure."""

    @classmethod
    def of(cls, event: AnyLikeEvent) -> Self:
        match event:
            case LikeAdded():
                removed = False
            case LikeRemoved():
                removed = True
            case _:
                assert_never(event)
        return cls(event.user, int(event.post), removed, event.stamp)


class Reaction(NamedTuple):
    """One user's, to one post."""

    liked: bool
    repost: int | None


Reacted = frozenset[int] | None
"""At least every post that a user likes or reposts, which spares asking about the rest. None if there are too many."""


class Recent(NamedTuple):
    micros: int
    target: int
    author: str | None
    """The target's, unless that post was unknown."""


def reaction_id(user: str | None, post_id: int) -> str:
    return f"{user}/{post_id}"


class Reactions:
    def __init__(self, store: Store, tiers: Tiers, bounds: Bounds, posts: Posts) -> None:
        self._store, self._tiers, self._bounds, self._posts = store, tiers, bounds, posts
        self.records = Records[str, Reaction](tiers, "reaction", str, json_codec(Reaction), self._load_reactions)
        self.reacted = Records[str, Reacted](tiers, "reacted", str, json_codec(Reacted), self._load_reacted)
        self.recents = Records[str, list[Recent]](tiers, "recent", str, json_codec(list[Recent]), self._load_recents)

    async def apply_likes(self, likes: Iterable[Like]) -> None:
        writes, likes = [], set(likes)
        for user, post_id, removed, stamp in likes:
            writes.append(Write([user], f"{_LIKE}{post_id}", _register(removed), stamp))
            if not removed:
                writes.append(Write([user], f"{_journal_at(stamp)}/{post_id}/", PRESENT, stamp))
        await self._store.write(REACTIONS, writes)
        await self._invalidate({(like.user, like.post_id) for like in likes})

    async def apply_links(self, links: Collection[Link]) -> None:
        journal, reposts = [], []
        for (post_id, author), target, is_repost, stamp, removed in links:
            position = f"{_journal_at(created_micros(post_id))}/{target}/{post_id}"
            journal.append(Write([author], position, _register(removed), stamp))
            if is_repost:
                reposts.append(Write([f"{author}/{target}"], post_id, _register(removed), stamp))
        await together(self._store.write(REACTIONS, journal), self._store.write(OWN_REPOSTS, reposts))
        await self._invalidate({(link.post.author, link.target) for link in links})

    async def likes_among(self, user: str, ids: Collection[int]) -> dict[int, int]:
        """The posts that the user likes now, with the time of each like."""
        found = await self._store.get(REACTIONS, [user], [f"{_LIKE}{post_id}" for post_id in ids]) if ids else {}
        return {_liked_id(cell): cell.stamp for cell in found.get(user, []) if not is_removed(cell.value)}

    async def like_stamp(self, user: str, post_id: int) -> int | None:
        return await stamp_of(self._store, REACTIONS, user, f"{_LIKE}{post_id}")

    async def newest_reposts(self, user: str, ids: Collection[int]) -> dict[int, int]:
        """By original, the user's newest repost that is not deleted."""
        originals = {f"{user}/{post_id}": post_id for post_id in ids}
        newest = {}
        for key, cells in (await self._store.slice(OWN_REPOSTS, originals, _REPOSTS_AT_FIRST)).items():
            if live := [cell for cell in cells if not is_removed(cell.value)]:
                newest[originals[key]] = live[0].position
            elif len(cells) == _REPOSTS_AT_FIRST:
                async for cell in walk(self._store, OWN_REPOSTS, key, self._bounds.cells_per_page, cells[-1].position):
                    if not is_removed(cell.value):
                        newest[originals[key]] = cell.position
                        break
        return newest

    async def recent(self, user: str, since_micros: int, most: int) -> list[Recent]:
        """The user's newest standing reactions."""
        targets: list[tuple[int, int]] = []
        after, until, undone = _JOURNAL, f"{_journal_at(since_micros)}0", 0
        while len(targets) < most and undone < self._bounds.hidden_entries:
            cells = (await self._store.slice(REACTIONS, [user], most, after, until)).get(user, [])
            standing = await self._standing_targets(user, cells)
            targets += standing
            undone += len(cells) - len(standing)
            if len(cells) < most:
                break
            after = cells[-1].position
        posts = await self._posts.load({target for _, target in targets[:most]})
        return [Recent(at, target, posts[target].author if target in posts else None) for at, target in targets[:most]]

    async def walk_liked(self, user: str, page: int, after: int | None) -> AsyncGenerator[int, None]:
        """Every post that the user has ever liked."""
        async for cell in walk(self._store, REACTIONS, user, page, f"{_LIKE}{after or ''}", _PAST_LIKES):
            yield _liked_id(cell)

    async def _standing_targets(self, user: str, cells: list[Cell[str]]) -> list[tuple[int, int]]:
        """An unlike cannot find its like's journal row, so that row stands only while the register agrees."""
        rows = [(_JournalRow.of(cell), cell.stamp) for cell in cells if not is_removed(cell.value)]
        likes = await self.likes_among(user, {row.target for row, _ in rows if row.is_like})
        return [(row.micros, row.target) for row, stamp in rows if not row.is_like or likes.get(row.target) == stamp]

    async def _invalidate(self, pairs: Collection[tuple[str, int]]) -> None:
        users = {user for user, _ in pairs}
        reactions = [reaction_id(*pair) for pair in pairs]
        await self._tiers.invalidate((self.records, reactions), (self.reacted, users), (self.recents, users))

    async def _load_reactions(self, reaction_ids: Collection[str]) -> dict[str, Reaction]:
        posts_by_user = defaultdict(list)
        for each in reaction_ids:
            user, _, post = each.partition("/")
            posts_by_user[user].append(int(post))
        found: dict[str, Reaction] = {}
        for user, ids in posts_by_user.items():
            liked, reposts = await together(self.likes_among(user, ids), self.newest_reposts(user, ids))
            found |= {reaction_id(user, i): Reaction(i in liked, reposts.get(i)) for i in ids}
        return found

    async def _load_reacted(self, users: Collection[str]) -> dict[str, Reacted]:
        found = await self._store.slice(REACTIONS, users, self._bounds.reaction_rows)
        reacted: dict[str, Reacted] = dict.fromkeys(users, frozenset())
        for user, cells in found.items():
            targets = (_liked_id(c) if c.position.startswith(_LIKE) else _JournalRow.of(c).target for c in cells)
            reacted[user] = frozenset(targets) if len(cells) < self._bounds.reaction_rows else None
        return reacted

    async def _load_recents(self, users: Collection[str]) -> dict[str, list[Recent]]:
        return {user: await self.recent(user, to_micros(NO_TIME), self._bounds.recent_reactions) for user in users}


class _JournalRow(NamedTuple):
    micros: int
    target: int
    is_like: bool

    @classmethod
    def of(cls, cell: Cell[str]) -> Self:
        _, countdown, target, own_post = cell.position.split("/")
        return cls(FINAL - int(countdown, 16), int(target), not own_post)


def stored_like(user: str, cell: Cell[str]) -> Like | None:
    """None for a row of the journal."""
    return Like(user, _liked_id(cell), is_removed(cell.value), cell.stamp) if cell.position.startswith(_LIKE) else None


def _register(removed: bool) -> bytes:
    return REMOVED if removed else PRESENT


def _journal_at(micros: int) -> str:
    return f"{_JOURNAL}{FINAL - micros:016x}"


def _liked_id(cell: Cell[str]) -> int:
    return int(cell.position.removeprefix(_LIKE))
