"""Each user's reposts of each post, newest first. A deleted one stays, as a removal."""

from collections.abc import AsyncGenerator, Collection, Iterable

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.tables import OWN_REPOSTS
from feedloom.storage.facts.post_cells import Link
from feedloom.storage.facts.registers import is_removed, presence
from feedloom.storage.store import Store, Write, walk

_READ_AT_FIRST = 4


class OwnReposts:
    def __init__(self, store: Store, bounds: Bounds) -> None:
        self._store, self._bounds = store, bounds

    async def apply(self, links: Iterable[Link]) -> None:
        writes = [
            Write([f"{author}/{target}"], post_id, presence(removed), stamp)
            for (post_id, author), target, is_repost, stamp, removed in links
            if is_repost
        ]
        await self._store.write(OWN_REPOSTS, writes)

    async def newest(self, user: str, ids: Collection[int]) -> dict[int, int]:
        """By original, the user's newest repost that is not deleted."""
        originals = {f"{user}/{post_id}": post_id for post_id in ids}
        newest = {}
        for key, cells in (await self._store.slice(OWN_REPOSTS, originals, _READ_AT_FIRST)).items():
            if live := [cell for cell in cells if not is_removed(cell.value)]:
                newest[originals[key]] = live[0].position
            elif len(cells) == _READ_AT_FIRST:
                async for repost, is_live in self.walk(user, originals[key], cells[-1].position):
                    if is_live:
                        newest[originals[key]] = repost
                        break
        return newest

    async def walk(self, user: str, original: int, before: int | None = None) -> AsyncGenerator[tuple[int, bool], None]:
        """Each repost, and whether it still stands."""
        async for cell in walk(self._store, OWN_REPOSTS, f"{user}/{original}", self._bounds.cells_per_page, before):
            yield cell.position, not is_removed(cell.value)
