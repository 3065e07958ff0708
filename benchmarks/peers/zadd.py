"""The usual hand-built fan-out: for each post, one pipeline that adds to and trims each follower's sorted set."""

import asyncio
import sys
import time

from benchmarks.harness import delete_keys, redis_client

TIMELINE_ENTRIES = 1_000
SCRIPT = f"""
for _, key in ipairs(KEYS) do
  redis.call('ZADD', key, ARGV[1], ARGV[2])
  redis.call('ZREMRANGEBYRANK', key, 0, -{TIMELINE_ENTRIES + 1})
end
"""


class ZaddPeer:
    """It stores no post, and is handed the follower lists."""

    def __init__(self, settings, followers):
        self._settings, self._followers = settings, followers
        self._client, self._prefix = redis_client(), f"{settings.namespace}_zadd"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        delete_keys(self._prefix)
        self._client.close()

    async def seconds_to_deliver(self, posts):
        return await asyncio.to_thread(self._deliver, posts)

    async def seconds_by_script(self, posts):
        """The same work tuned further, as one Lua call for each post."""
        return await asyncio.to_thread(self._deliver_by_script, posts)

    async def check_agrees(self, site, readers, since_id):
        """A rate counts only if the rows are there."""
        for reader in readers:
            timeline = sorted(map(int, self._client.zrange(f"{self._prefix}:{reader}", 0, -1)), reverse=True)
            inbox = await site.data.inboxes.newest(reader, TIMELINE_ENTRIES, None, since_id)
            if [entry.post_id for entry in inbox] != timeline:
                sys.exit(f"the inbox of {reader} differs from the sorted set")

    def bytes_of(self, reader):
        key = f"{self._prefix}:{reader}"
        assert self._client.zcard(key) == TIMELINE_ENTRIES
        return self._client.memory_usage(key, samples=0)

    def _deliver(self, posts):
        started = time.perf_counter()
        for post in posts:
            pipeline = self._client.pipeline(transaction=False)
            for reader in self._followers[post.author]:
                pipeline.zadd(f"{self._prefix}:{reader}", {post.id: post.stamp})
                pipeline.zremrangebyrank(f"{self._prefix}:{reader}", 0, -TIMELINE_ENTRIES - 1)
            pipeline.execute()
        return time.perf_counter() - started

    def _deliver_by_script(self, posts):
        started, script = time.perf_counter(), self._client.register_script(SCRIPT)
        for post in posts:
            script([f"{self._prefix}:{reader}" for reader in self._followers[post.author]], [post.stamp, post.id])
        return time.perf_counter() - started
