"""Lets what is asked of many buckets or shards cost about as much as asking one."""

import asyncio

from feedloom.runtime.batching import Batcher
from feedloom.storage.cache.interface import Loader
from feedloom.storage.cache.redis_connection import RedisConnection, Reply


def joint_loader(load: Loader) -> Loader:
    """The buckets that miss at the same moment share one read of the store."""
    loads = Batcher[None, str, dict[str, bytes]](lambda _, keys: load(keys))

    async def load_jointly(keys: list[str]) -> dict[str, bytes]:
        loaded = await loads.add(None, keys)
        return {key: loaded[key] for key in keys if key in loaded}

    return load_jointly


class JointSyncs:
    """The requests of one turn of the event loop wait together for all the shards."""

    def __init__(self) -> None:
        self._waiting: list[Reply] = []
        self._trips: list[tuple[RedisConnection, int]] = []

    def add(self, connections: list[RedisConnection]) -> Reply:
        # A sync that has been sent proves nothing to a request that came after it.
        if (trips := [(each, each.round_trips) for each in connections]) != self._trips:
            self._trips, self._waiting = trips, []
            waiting = self._waiting
            syncs = asyncio.gather(*(connection.sync() for connection in connections))
            syncs.add_done_callback(lambda _: self._end(waiting))
        self._waiting.append(reply := asyncio.get_running_loop().create_future())
        return reply

    def _end(self, waiting: list[Reply]) -> None:
        if waiting is self._waiting:
            self._trips = []
        for reply in waiting:
            if not reply.done():
                reply.set_result(None)
