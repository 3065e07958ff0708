"""PostgreSQL's `publish`: what it adds to a transaction, and how soon a follower reads the post."""

import asyncio
import itertools
import statistics
import time

import asyncpg

from benchmarks.harness import TEXT, home_of, wait_for_lag_0
from benchmarks.http_load import connected, paced
from benchmarks.report import percentile

CALLS_A_ROUND, BULK_POSTS = 2_000, 10_000
TABLE = """
CREATE TABLE {schema}.own_posts (id bigserial PRIMARY KEY, author text, body text, at timestamptz DEFAULT now())
"""
INSERT = "INSERT INTO {schema}.own_posts (author, body) VALUES ($1, $2)"
PUBLISH = """
SELECT {schema}.publish(jsonb_build_object(
    'type', 'post.created', 'author', $1::text, 'text', $2::text, 'key', $3::text
))
"""
IN_BULK = """
SELECT count({schema}.publish(jsonb_build_object(
    'type', 'post.created', 'author', 'author-' || n % 500, 'text', $1::text, 'key', 'bulk-' || n
))) FROM generate_series(1, $2) AS n
"""


async def measure_publishing(site, server, workload, report, options):
    schema, keys = f'"{site.settings.keyspace_name}"', map(str, itertools.count())
    insert, publish = INSERT.format(schema=schema), PUBLISH.format(schema=schema)
    async with asyncpg.create_pool(site.settings.postgres, min_size=4, max_size=4) as pool, pool.acquire() as app:
        await app.execute(TABLE.format(schema=schema))

        async def microseconds(sql, values):
            """The median of calls in one transaction. It is rolled back, so no commit and no worker counts."""
            times = []
            await app.execute("BEGIN")
            for _ in range(CALLS_A_ROUND):
                started = time.perf_counter()
                await app.execute(sql, *values)
                times.append(1e6 * (time.perf_counter() - started))
            await app.execute("ROLLBACK")
            return statistics.median(times)

        rounds = [
            (await microseconds(publish, ["ann", TEXT, "1"]), await microseconds(insert, ["ann", TEXT]))
            for _ in range(1 + options.rounds)
        ]
        ours, theirs = zip(*rounds[1:], strict=True)
        report.compare("publish in a transaction", "microseconds", ours, "one INSERT", theirs)

        async def publish_and_read():
            author, key = workload.rng.choice(list(workload.followers)), next(keys)
            await pool.execute(publish, author, TEXT, key)
            async with connected(server.port) as [connection]:
                home = home_of(workload.followers[author][-1])
                while key not in [item["key"] for item in (await connection.json(home))["items"]]:
                    await asyncio.sleep(0.005)

        await paced(publish_and_read, rate := 1_000 / 60, 10)
        report.latencies("Commit until readable", rate, delays := await paced(publish_and_read, rate, 60))
        report.value("1,000 commits a minute until readable, p99", "ms", percentile(delays, 99))

        started = time.perf_counter()
        await app.execute(IN_BULK.format(schema=schema), TEXT, BULK_POSTS)
        await wait_for_lag_0(site, {})
        report.value(
            "Posts published in bulk, until delivered", "posts/s", BULK_POSTS / (time.perf_counter() - started)
        )
