"""What one reader who follows thousands of busy authors costs an API process, and its other readers.

    python -m benchmarks.heavy_reader
    eval "$(feedloom stack env)" && python -m benchmarks.heavy_reader --cluster

Each case goes to a new process and an empty cache, while another reader asks for a small home again and again.
"""

import argparse
import asyncio
import time
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

import httpx
import uvloop

from benchmarks.harness import api, delete_keys, home_of, new_post, now, throwaway_site
from feedloom.runtime.concurrency import chunks
from feedloom.schemas.events import PostCreated
from feedloom.schemas.ids import snowflake
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import OUTBOX
from feedloom.site import open_site
from feedloom.storage.facts.registers import encode_register
from feedloom.storage.facts.relations import Follow, Relation, RelationKind
from feedloom.storage.store import Write

POSTS_EACH, HIDDEN, LARGE, AT_ONCE = 64, 5_000, 1_200, 50
FIRST_ID = snowflake(1_735_689_600_000, 0, 0)
# The longest text, and an `extra` of the shape that takes the most memory once decoded.
LARGEST = {"text": "\N{OWL}".ljust(10_000, "o"), "extra": {"parts": [[]] * 5_400}}


@asynccontextmanager
async def embedded_site():
    with TemporaryDirectory() as folder:
        async with open_site(Settings(data_dir=folder)) as site:
            yield site


async def store(data, posts):
    """Straight to the store, with no fan-out."""
    for chunk in chunks(posts, 100):
        await data.posts.apply([PostCreated(v=1, at=now(), id=str(FIRST_ID + n), **fields) for n, fields in chunk])


async def load(data, authors):
    followed = {"busy": authors, "hidden": [*authors, "recluse"], "large": ["replier"], "other": ["friend"]}
    await data.relations.apply(
        Relation(RelationKind.FOLLOW, reader, author, encode_register(Follow()), 1)
        for reader, targets in followed.items()
        for author in targets
    )
    await data.posts.apply([new_post("friend") for _ in range(20)])
    end = POSTS_EACH * len(authors)
    # No page reaches the older posts, so they need only be listed.
    await data.store.write(OUTBOX, (Write([authors[n % len(authors)]], FIRST_ID + n, b"", 0) for n in range(end)))
    await store(data, ((n, {"author": authors[n % len(authors)], "text": "Hello"}) for n in range(end - 200, end)))
    await store(data, ((end + n, {"author": "recluse", "visibility": "private"}) for n in range(HIDDEN)))
    parents = range(end + HIDDEN, end + HIDDEN + LARGE)
    await store(data, ((n, {"author": "stranger", **LARGEST}) for n in parents))
    await store(data, ((n + LARGE, {"author": "replier", "reply_to": str(FIRST_ID + n), **LARGEST}) for n in parents))


async def measure(site, title, url, at_once=1):
    if site.settings.redis:
        delete_keys(site.settings.namespace)
    with api(site.settings, 1) as process:
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{process.port}", timeout=300) as client:

            async def seconds_for(url):
                started = time.perf_counter()
                (await client.get(url)).raise_for_status()
                process.note_memory()
                return time.perf_counter() - started

            while (await client.get("/v1/status")).json()["cache"] == "down":
                await asyncio.sleep(0.05)
            await seconds_for(home_of("other"))
            at_rest, waits = process.peak_megabytes, []
            heavy = asyncio.gather(*(seconds_for(url) for _ in range(at_once)))
            while not heavy.done():
                waits.append(await seconds_for(home_of("other")))
                await asyncio.sleep(0.01)
    took, grown = max(heavy.result()), process.peak_megabytes - at_rest
    print(f"{title}: {took:.2f} s and {grown:.0f} MB more; others waited up to {max(waits):.2f} s", flush=True)


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--authors", type=int, default=5_000)
    parser.add_argument("--cluster", action="store_true")
    options = parser.parse_args()
    authors = [f"author-{number}" for number in range(options.authors)]
    async with throwaway_site() if options.cluster else embedded_site() as site:
        await load(site.data, authors)
        await measure(site, "A first page", f"{home_of('busy')}?limit=100")
        await measure(site, f"{AT_ONCE} of those at once", f"{home_of('busy')}?limit=100", AT_ONCE)
        await measure(site, f"Past {HIDDEN:,} private posts", home_of("hidden"))
        await measure(site, f"Past {LARGE:,} of the largest replies to strangers", home_of("large"))
        await measure(site, "The same, ranked", f"{home_of('large')}/ranked")
        await site.data.coverage.add_pulled_authors(authors, site.settings.lease_seconds)
        await measure(site, "A first page, with every author a celebrity", f"{home_of('busy')}?limit=100")
        await measure(site, f"{AT_ONCE} of those at once", f"{home_of('busy')}?limit=100", AT_ONCE)


if __name__ == "__main__":
    uvloop.run(main())
