"""Names that stand for one post: its key for ever, and a request's idempotency key for a day.

They are stored as hashes, so that a deleted post leaves no key behind.
"""

from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec

from feedloom.runtime.concurrency import bounded_map
from feedloom.schemas.ids import key_digest
from feedloom.schemas.tables import NAMES
from feedloom.schemas.times import DAY, SECOND, Clock
from feedloom.storage.damage import Decoding
from feedloom.storage.entries import Entry
from feedloom.storage.store import Store
from feedloom_client.names import PostName

_FIELD = "holder"
_KEY, _REQUEST = "key/", "request/"
_RESERVATIONS_AT_ONCE = 16
_RESERVATION = msgspec.json.Decoder(tuple[Entry, int])  # the holder, and since when


def key_name(key: str) -> str:
    return digest_name(key_digest(key))


def digest_name(digest: str) -> str:
    return _KEY + digest


def request_name(user: str, idempotency_key: str) -> str:
    return _REQUEST + key_digest(f"{user}/{idempotency_key}")


def repost_name(user: str, original: int, previous: int) -> str:
    """That of the user's next repost of a post. No header can hold a line break, so no request has the same."""
    return request_name(user, f"\nrepost {original} after {previous}")


def _reservation(name: str, stored: bytes) -> tuple[Entry, int]:
    with Decoding(NAMES, name):
        return _RESERVATION.decode(stored)


def _life_seconds(name: str) -> int:
    return DAY // SECOND if name.startswith(_REQUEST) else 0


class _Stored(NamedTuple):
    raw: bytes | None = None
    holder: Entry | None = None
    """None too once the name has expired."""


class PostKeys:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock

    async def holders(self, names: Collection[str]) -> dict[str, Entry]:
        return {name: stored.holder for name, stored in (await self._read(names)).items() if stored.holder}

    async def resolve(self, posts: Sequence[PostName]) -> list[int | None]:
        """None for a key that no post has."""
        holders = await self.holders({key_name(post) for post in posts if isinstance(post, str)})
        ids = {name: holder.post_id for name, holder in holders.items()}
        return [ids.get(key_name(post)) if isinstance(post, str) else post for post in posts]

    async def reserve(self, wanted: Mapping[str, Entry], *, probably_free: bool = False) -> dict[str, Entry]:
        """Gives each free name to the post that wants it. Returns who holds each afterwards."""
        found = {} if probably_free else await self._read(wanted)

        async def reserve_one(name: str) -> tuple[str, Entry]:
            stored = found.get(name, _Stored())
            while not stored.holder:
                cells = {_FIELD: msgspec.json.encode((wanted[name], self._clock()))}
                if await self._store.compare_and_set(NAMES, name, _FIELD, stored.raw, cells, _life_seconds(name)):
                    return name, wanted[name]
                stored = (await self._read([name])).get(name, _Stored())
            return name, stored.holder

        return dict(await bounded_map(reserve_one, wanted, _RESERVATIONS_AT_ONCE))

    async def all_keys(self) -> AsyncGenerator[tuple[str, Entry], None]:
        """The digest of each key, with its holder."""
        async for name, cell in self._store.scan(NAMES):
            if name.startswith(_KEY):
                yield name.removeprefix(_KEY), _reservation(name, cell.value)[0]

    async def expire_old_requests(self) -> None:
        """Format 2 kept the names of requests for ever."""
        async for name, cell in self._store.scan(NAMES):
            if name.startswith(_REQUEST):
                left = (_reservation(name, cell.value)[1] + DAY - self._clock()) // SECOND
                life = min(max(left, 0), DAY // SECOND) + 1
                await self._store.compare_and_set(NAMES, name, _FIELD, cell.value, {_FIELD: cell.value}, life)

    async def _read(self, names: Collection[str]) -> dict[str, _Stored]:
        found = {}
        for name, (cell,) in (await self._store.get(NAMES, names, [_FIELD])).items() if names else ():
            holder, since_micros = _reservation(name, cell.value)
            expired = name.startswith(_REQUEST) and since_micros + DAY <= self._clock()
            found[name] = _Stored(cell.value, None if expired else holder)
        return found
