"""Long runs of old entries in the shared cache, so that a reader who pages far down reads the store once in a while.

A run is never changed. Its key has the edition of the old entries, which ends when a post comes that is old already.
"""

import secrets
from collections.abc import Awaitable, Callable, Collection

import msgspec

from feedloom.schemas.ids import created_micros
from feedloom.schemas.times import SECOND, Clock
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.clocks.clock_check import TOLERANCE_MICROS
from feedloom.storage.entries import Entry
from feedloom.storage.versions import Versions

_LATE_MICROS = 15 * SECOND
_OLD_MICROS = _LATE_MICROS + 3 * TOLERANCE_MICROS  # the writer's clock and the reader's may each be that far out
_EDITION = "edition"
_RUN = msgspec.msgpack.Decoder(list[Entry])


class OldEntries:
    def __init__(self, tiers: Tiers, versions: Versions, clock: Clock) -> None:
        self._tiers, self._clock_check, self._clock = tiers, versions.clock_check, clock
        self._editions = Records[str, str](tiers, "old", str, json_codec(str), _new_edition)

    def can_keep_below(self, post_id: int) -> bool:
        is_old = created_micros(post_id) < self._clock() - _OLD_MICROS
        return is_old and self._clock_check.is_right and self._tiers.shared

    async def run(self, name: str, read: Callable[[], Awaitable[list[Entry]]]) -> list[Entry]:
        """`name` must stand for all else that the run depends on. `read` may use nothing that was read before it."""

        async def load(keys: list[str]) -> dict[str, bytes]:
            return dict.fromkeys(keys, msgspec.msgpack.encode(await read()))

        editions: dict[str, str] = {}
        await self._tiers.fetch_after_sync(self._editions.want([_EDITION], editions))
        [run] = await self._tiers.cache.read_through([f"run:{editions[_EDITION]}/{name}"], load)
        return _RUN.decode(run) if run else await read()

    async def note_listed(self, ids: Collection[int]) -> None:
        """Call it after each write by which a page can find these posts."""
        if ids and (created_micros(min(ids)) < self._clock() - _LATE_MICROS or not self._clock_check.is_right):
            await self._editions.invalidate([_EDITION])


async def _new_edition(_: Collection[str]) -> dict[str, str]:
    return {_EDITION: secrets.token_hex(8)}
