"""Checks of Redis."""

import re
from collections.abc import AsyncIterator
from typing import Any

from feedloom.deploy.doctor.finding import Finding, check_clock, ok, problem, warning
from feedloom.runtime.callbacks import ignore
from feedloom.schemas.times import system_clock
from feedloom.storage.cache.redis_connection import Script, Word, open_connection
from feedloom.storage.cache.redis_tracking import Tracking
from feedloom_client.errors import Unavailable


async def check_redis(url: str, keyspace: str) -> AsyncIterator[Finding]:
    async with open_connection(url, system_clock) as connection:

        async def call(*words: Word) -> Any:
            if (reply := await connection.call(*words)) is None:
                raise Unavailable(f"Redis failed {words[0]!s}: {connection.last_failure}")
            return reply

        async def unix_time() -> float:
            seconds, micros = await call("EVAL", "return redis.call('TIME')", 0)
            return int(seconds) + int(micros) / 1e6

        info = dict(re.findall(r"(?m)^(\w+):(\S*)", (await call("INFO")).decode()))
        yield ok("it answers")
        if info.get("cluster_enabled") == "1" or info.get("role") == "slave":
            yield problem("it is a replica, or part of a Redis Cluster", "Point FEEDLOOM_REDIS at a single primary")
        if info.get("maxmemory") == "0" or info.get("maxmemory_policy") == "noeviction":
            yield warning("it never evicts", "Give it a `maxmemory`, and `maxmemory-policy allkeys-lru`")
        yield await check_clock(unix_time)
        await (tracking := Tracking(connection, f"{keyspace}:", ignore)).start()
        if tracking.state != "on":
            yield warning(
                "it does not tell of changed keys, so pages are slower",
                "Allow `CLIENT TRACKING` and `PING`, and leave `protocol` out of the URL",
            )
        script = Script.of(b"return 1")
        await connection.evaluate(script, [])
        if not await connection.call("EVALSHA", script.digest, 0, may_fail=True):
            yield warning("it refuses `EVALSHA`, so pages are slower", "Allow it")
