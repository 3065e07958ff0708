"""What each user has liked, replied to and reposted."""

from collections.abc import AsyncGenerator, Collection, Iterable
from typing import NamedTuple, Self

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.events import LikeEvent, LikeRemoved
from feedloom.schemas.ids import created_micros
from feedloom.schemas.tables import OWN_REPOSTS, REACTIONS
from feedloom.storage.concurrency import together
from feedloom.storage.post_cells import Link
from feedloom.storage.registers import FINAL, PRESENT, REMOVED, is_removed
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
    def of(cls, event: LikeEvent) -> Self:
        return cls(event.user, int(event.post), isinstance(event, LikeRemoved), event.stamp)


class Reactions:
    def __init__(self, store: Store, bounds: Bounds) -> None:
        self._store, self._bounds = store, bounds

    async def apply_likes(self, likes: Iterable[Like]) -> None:
        writes = []
        for user, post_id, removed, stamp in set(likes):
            writes.append(Write([user], f"{_LIKE}{post_id}", _register(removed), stamp))
            if not removed:
                writes.append(Write([user], f"{_journal_at(stamp)}/{post_id}/", PRESENT, stamp))
        await self._store.write(REACTIONS, writes)

    async def apply_links(self, links: Iterable[Link]) -> None:
        journal, reposts = [], []
        for (post_id, author), target, is_repost, stamp, removed in links:
            position = f"{_journal_at(created_micros(post_id))}/{target}/{post_id}"
            journal.append(Write([author], position, _register(removed), stamp))
            if is_repost:
                reposts.append(Write([f"{author}/{target}"], post_id, _register(removed), stamp))
        await together(self._store.write(REACTIONS, journal), self._store.write(OWN_REPOSTS, reposts))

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

    async def recent_targets(self, user: str, since_micros: int, most: int) -> list[int]:
        """The post that each of the user's newest standing reactions is aimed at."""
        targets: list[int] = []
        after, until, undone = _JOURNAL, f"{_journal_at(since_micros)}0", 0
        while len(targets) < most and undone < self._bounds.hidden_entries:
            cells = (await self._store.slice(REACTIONS, [user], most, after, until)).get(user, [])
            standing = await self._standing_targets(user, cells)
            targets += standing
            undone += len(cells) - len(standing)
            if len(cells) < most:
                break
            after = cells[-1].position
        return targets[:most]

    async def walk_liked(self, user: str, page: int, after: int | None) -> AsyncGenerator[int, None]:
        """Every post that the user has ever liked."""
        async for cell in walk(self._store, REACTIONS, user, page, f"{_LIKE}{after or ''}", _PAST_LIKES):
            yield _liked_id(cell)

    async def _standing_targets(self, user: str, cells: list[Cell[str]]) -> list[int]:
        """An unlike cannot find its like's journal row, so that row stands only while the register agrees."""
        rows = [(cell.position.split("/")[2:], cell.stamp) for cell in cells if not is_removed(cell.value)]
        likes = await self.likes_among(user, {int(target) for (target, own_post), _ in rows if not own_post})
        return [int(target) for (target, own_post), stamp in rows if own_post or likes.get(int(target)) == stamp]


def stored_like(user: str, cell: Cell[str]) -> Like | None:
    """None for a row of the journal."""
    return Like(user, _liked_id(cell), is_removed(cell.value), cell.stamp) if cell.position.startswith(_LIKE) else None


def _register(removed: bool) -> bytes:
    return REMOVED if removed else PRESENT


def _journal_at(micros: int) -> str:
    return f"{_JOURNAL}{FINAL - micros:016x}"


def _liked_id(cell: Cell[str]) -> int:
    return int(cell.position.removeprefix(_LIKE))
