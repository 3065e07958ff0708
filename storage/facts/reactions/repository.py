"""What each user has reacted to, replied to and reposted."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterable
from typing import NamedTuple, Self

from feedloom.runtime.concurrency import both, together
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.ids import created_micros
from feedloom.schemas.tables import OWN_REACTIONS, REACTIONS
from feedloom.schemas.times import NO_TIME, to_micros
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.facts.post_cells import Link
from feedloom.storage.facts.posts import Posts
from feedloom.storage.facts.reactions.cells import Reaction, latest_first, register_position, stored_reaction
from feedloom.storage.facts.reactions.lists import ReactionLists
from feedloom.storage.facts.reactions.own_reposts import OwnReposts
from feedloom.storage.facts.registers import FINAL, PRESENT, is_removed, presence
from feedloom.storage.store import Cell, Store, Write, stamp_of, walk
from feedloom_client.names import LIKE

# A user's partition has a register for each reaction, and for ranking a journal of likes, replies and reposts.
_JOURNAL = "t/"


class OwnReactions(NamedTuple):
    """One user's, to one post."""

    kinds: list[str]
    repost: int | None


Reacted = frozenset[int] | None
"""At least every post that a user reacts to or reposts, which spares asking about the rest. None if too many."""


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
        self.lists, self.reposts = ReactionLists(store, bounds), OwnReposts(store, bounds)
        self.records = Records[str, OwnReactions](tiers, "reaction", str, json_codec(OwnReactions), self._load_own)
        self.reacted = Records[str, Reacted](tiers, "reacted", str, json_codec(Reacted), self._load_reacted)
        self.recents = Records[str, list[Recent]](tiers, "recent", str, json_codec(list[Recent]), self._load_recents)

    async def apply(self, reactions: Iterable[Reaction]) -> None:
        writes, own, reactions = [], [], dict.fromkeys(reactions)
        for user, post_id, kind, removed, stamp in reactions:
            writes.append(Write([user], register_position(post_id, kind), presence(removed), stamp))
            own.append(Write([reaction_id(user, post_id)], kind, presence(removed), stamp))
            if kind == LIKE and not removed:
                writes.append(Write([user], f"{_journal_at(stamp)}/{post_id}/", PRESENT, stamp))
        replaced, latest = await self._replaced_and_latest(reactions)
        # Old rows go before their times are overwritten. New ones follow the registers, by which erasure finds them.
        await self.lists.expire(replaced)
        await self._store.write(REACTIONS, writes)
        await together(self._store.write(OWN_REACTIONS, own), self.lists.add(latest))
        await self._invalidate({(reaction.user, reaction.post_id) for reaction in reactions})

    async def apply_links(self, links: Collection[Link]) -> None:
        journal = [
            Write([author], f"{_journal_at(created_micros(post_id))}/{target}/{post_id}", presence(removed), stamp)
            for (post_id, author), target, _, stamp, removed in links
        ]
        await together(self._store.write(REACTIONS, journal), self.reposts.apply(links))
        await self._invalidate({(link.post.author, link.target) for link in links})

    async def standing(self, user: str, kind: str, ids: Collection[int]) -> dict[int, int]:
        """The posts among these that have the user's reaction now, with the time of each."""
        positions = {register_position(post_id, kind): post_id for post_id in ids}
        found = await self._store.get(REACTIONS, [user], positions) if ids else {}
        return {positions[cell.position]: cell.stamp for cell in found.get(user, []) if not is_removed(cell.value)}

    async def stamp(self, user: str, post_id: int, kind: str) -> int | None:
        return await stamp_of(self._store, REACTIONS, user, register_position(post_id, kind))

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

    async def walk(self, prefix: str, user: str, page: int, after: str = "") -> AsyncGenerator[Reaction, None]:
        """The user's `LIKES` or their `OTHER_KINDS`, removed ones included, after a register's position."""
        async for cell in walk(self._store, REACTIONS, user, page, after or prefix, f"{prefix[0]}0"):
            if reaction := stored_reaction(user, cell):
                yield reaction

    async def _replaced_and_latest(self, reactions: Collection[Reaction]) -> tuple[list[Reaction], list[Reaction]]:
        """The stored reactions that these replace, and those of these that nothing beats."""
        pairs = {reaction_id(each.user, each.post_id): (each.user, each.post_id) for each in reactions}
        found = await self._store.get(OWN_REACTIONS, pairs)
        stored = [Reaction(*pairs[key], c.position, is_removed(c.value), c.stamp) for key in found for c in found[key]]
        in_order = sorted([*stored, *reactions], key=lambda each: (each.stamp, each.removed))
        latest = set({each[:3]: each for each in in_order}.values())
        return [each for each in stored if each not in latest], [each for each in reactions if each in latest]

    async def _standing_targets(self, user: str, cells: list[Cell[str]]) -> list[tuple[int, int]]:
        """An unlike cannot find its like's journal row, so that row stands only while the register agrees."""
        rows = [(_JournalRow.of(cell), cell.stamp) for cell in cells if not is_removed(cell.value)]
        likes = await self.standing(user, LIKE, {row.post_id for row, _ in rows if row.is_like})
        return [(row.micros, row.post_id) for row, stamp in rows if not row.is_like or likes.get(row.post_id) == stamp]

    async def _invalidate(self, pairs: Collection[tuple[str, int]]) -> None:
        users = {user for user, _ in pairs}
        reactions = [reaction_id(*pair) for pair in pairs]
        await self._tiers.invalidate((self.records, reactions), (self.reacted, users), (self.recents, users))

    async def _load_own(self, reaction_ids: Collection[str]) -> dict[str, OwnReactions]:
        posts_by_user = defaultdict(list)
        for each in reaction_ids:
            user, _, post = each.partition("/")
            posts_by_user[user].append(int(post))
        found: dict[str, OwnReactions] = {}
        for user, ids in posts_by_user.items():
            kinds, reposts = await both(self._kinds_given(user, ids), self.reposts.newest(user, ids))
            found |= {reaction_id(user, i): OwnReactions(kinds[i], reposts.get(i)) for i in ids}
        return found

    async def _kinds_given(self, user: str, ids: Collection[int]) -> dict[int, list[str]]:
        keys = {post_id: reaction_id(user, post_id) for post_id in ids}
        found = await self._store.get(OWN_REACTIONS, keys.values())
        return {i: [c.position for c in found.get(key, ()) if not is_removed(c.value)] for i, key in keys.items()}

    async def _load_reacted(self, users: Collection[str]) -> dict[str, Reacted]:
        found = await self._store.slice(REACTIONS, users, self._bounds.reaction_rows)
        reacted: dict[str, Reacted] = dict.fromkeys(users, frozenset())
        for user, cells in found.items():
            targets = ((stored_reaction(user, cell) or _JournalRow.of(cell)).post_id for cell in cells)
            reacted[user] = frozenset(targets) if len(cells) < self._bounds.reaction_rows else None
        return reacted

    async def _load_recents(self, users: Collection[str]) -> dict[str, list[Recent]]:
        return {user: await self.recent(user, to_micros(NO_TIME), self._bounds.recent_reactions) for user in users}


class _JournalRow(NamedTuple):
    micros: int
    post_id: int
    is_like: bool

    @classmethod
    def of(cls, cell: Cell[str]) -> Self:
        _, countdown, target, own_post = cell.position.split("/")
        return cls(FINAL - int(countdown, 16), int(target), not own_post)


def _journal_at(micros: int) -> str:
    return _JOURNAL + latest_first(micros)
