"""Checks of Redis."""

import re
from collections.abc import AsyncIterator
from typing import Any

from feedloom.deploy.doctor.finding import Finding, check_clock, ok, problem, warning
from feedloom.runtime.callbacks import ignore
from feedloom.schemas.times import system_clock
from feedloom.storage.cache.redis_cluster.buckets import BUCKETS, HASH_TAGS
from feedloom.storage.cache.redis_cluster.topology import ClusterUrl, ask_topology
from feedloom.storage.cache.redis_connection import Script, Word, open_connection
from feedloom.storage.cache.redis_tracking import Tracking
from feedloom_client.errors import Unavailable


async def check_redis_cluster(url: str, keyspace: str) -> AsyncIterator[Finding]:
    cluster, topology, failure = ClusterUrl(url), None, "it knows of no slot"
    for seed in cluster.seeds:
        async with open_connection(cluster.of_node(seed), system_clock) as connection:
            if topology := await ask_topology(connection, seed):
                coverage = await connection.call("CONFIG", "GET", "cluster-require-full-coverage", may_fail=True)
                break
            failure = connection.last_failure or failure
    else:
        raise Unavailable(f"Redis failed CLUSTER SLOTS: {failure}")
    if "yes" in repr(coverage):
        yield warning("a lost shard would stop all of them", "Set `cluster-require-full-coverage no`")
    if None in topology.owners:
        yield problem(
            "some slots have no shard with an address, so their keys are not cached",
            "Run `redis-cli --cluster fix`. If the nodes prefer host names, set `cluster-announce-hostname` on each",
        )
    for owner in sorted(set(filter(None, topology.owners))):
        name, prefix = "{}:{}".format(*owner), f"{keyspace}:{{{HASH_TAGS[topology.owners.index(owner)]}}}"
        yield ok(f"{name} has {topology.owners.count(owner)} of {BUCKETS} buckets")
        try:
            async for finding in check_redis(cluster.of_node(owner), prefix, in_cluster=True):
                if finding.level != "ok":
                    yield finding._replace(text=f"{name}: {finding.text}")
        except Unavailable as error:
            yield problem(f"{name}: {error}", "Start it, or let a replica take over. Meanwhile its keys are not cached")


async def check_redis(url: str, keyspace: str, *, in_cluster: bool = False) -> AsyncIterator[Finding]:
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
        if info.get("cluster_enabled") == "1" and not in_cluster:
            yield problem("it is part of a Redis Cluster", "Begin FEEDLOOM_REDIS with redis+cluster://")
        elif info.get("role") == "slave":
            yield problem("it is a replica", "Point FEEDLOOM_REDIS at the primary")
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
