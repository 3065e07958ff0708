"""Serves the entries of deep pages from cached runs."""

import hashlib
from bisect import bisect_right

import msgspec

from feedloom.storage.entries import Entry
from feedloom.storage.inbox.coverage import ALL_PULLED
from feedloom.storage.repositories import Repositories
from feedloom.timeline.home.merge import HomeEntries, HomeSources


class HomeRuns:
    def __init__(self, data: Repositories, sources: HomeSources, top: int) -> None:
        self._data, self._sources = data, sources
        self.top = top
        """The run in use has the newest entries below this id. Any id will do, so a cursor may name it."""

    async def newest(self, count: int, before: int | None) -> list[Entry]:
        """Short only at the end. A slice that runs off the end of one run starts the next."""
        size, below = self._data.bounds.entries_per_run, before or self.top
        self.top = max(self.top, below)
        run = await self._run()
        first = bisect_right(run, -below, key=lambda entry: -entry.post_id)
        if first + count <= len(run) or len(run) < size:
            return run[first : first + count]
        if self.top == below:  # the slice is longer than a run
            return run + await self.newest(count - size, run[-1].post_id)
        self.top = below
        return await self.newest(count, below)

    async def _run(self) -> list[Entry]:
        data, (reader, relationships, claims, inbox), top = self._data, self._sources, self.top

        async def read() -> list[Entry]:
            inbox.forget_first_slice()
            pulled = (await data.coverage.pulled.load([ALL_PULLED])).get(ALL_PULLED)
            return await HomeEntries(data, self._sources, pulled, None).newest(data.bounds.entries_per_run, top)

        left_out = sorted(relationships.follows & relationships.muted | relationships.follows & relationships.blocked)
        inputs = (reader, top, claims.digest, left_out, (await data.versions.current()).inbox_version)
        return await data.old_entries.run(
            hashlib.blake2b(msgspec.msgpack.encode(inputs), digest_size=16).hexdigest(), read
        )
