"""A site that holds a real follow graph."""

import asyncio
import random
from collections import defaultdict

from benchmarks.check_homes import read_graph
from benchmarks.harness import TEXT, activate, once, timed_command, worker
from feedloom.runtime.concurrency import bounded_map, chunks
from feedloom.schemas.events import PostCreated
from feedloom.schemas.ids import snowflake
from feedloom.schemas.sql import qualified
from feedloom.schemas.tables import OUTBOX, POSTS, PULLED_AUTHORS
from feedloom.schemas.times import NO_TIME
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import writes_of
from feedloom.storage.store import Write

HISTORY_ENDS_MS = 1_735_689_600_000  # the start of 2025
MILLISECONDS_BETWEEN_POSTS = 1_000
FIRST_LIVE_ID = snowflake(HISTORY_ENDS_MS, 0, 0)


class GraphSite:
    def __init__(self, site, path):
        self.site, self._path, self.rng = site, path, random.Random(1)
        self.followees = {reader: authors - {reader} for reader, authors in read_graph(path).items()}
        self.followers = defaultdict(list)
        for reader, authors in self.followees.items():
            for author in authors:
                self.followers[author].append(reader)
        self.authors = sorted(self.followers)

    def readers_following(self, fewest, most, count):
        readers = sorted(reader for reader, authors in self.followees.items() if fewest <= len(authors) <= most)
        return random.Random(1).sample(readers, min(count, len(readers)))

    async def load_follows(self):
        async def load():
            with worker(self.site.settings):
                await timed_command(self.site.settings, "import", "follows", self._path)

        await once(self.site, "follows", load)

    async def activate_everyone(self):
        await once(self.site, "everyone active", lambda: activate(self.site, sorted(self.followees)))

    async def start_afresh(self):
        """Voids every claim and cached value, and forgets who was pulled. Leases stay."""
        data = self.site.data
        if self.site.settings.postgres:
            await data.store.schema.define(f"TRUNCATE {qualified(data.store.schema.name, PULLED_AUTHORS.name)}")
        else:
            await data.store._session.define(f"TRUNCATE {data.store.schema.name_of(PULLED_AUTHORS)}")
        await data.versions.renew_inbox_version(self.site.settings.lease_seconds)
        await data.versions.renew_cache_version()
        await asyncio.sleep(1)  # until every process has noticed

    def history(self, tenth, total):
        """One of ten equal parts of the stored posts, each spread over the same weeks and evenly over the authors."""
        rng, numbers = random.Random(tenth), range(tenth, total, 10)
        ids = (snowflake(HISTORY_ENDS_MS - (number + 1) * MILLISECONDS_BETWEEN_POSTS, 1_023, 0) for number in numbers)
        return [Entry(post_id, rng.choice(self.authors)) for post_id in ids]

    async def store_history(self, tenth, total):
        """Straight to the store, with no fan-out. Returns whether it was missing."""
        store = self.site.data.store

        async def write(entries):
            posts = (PostCreated(v=1, at=NO_TIME, id=post_id, author=author, text=TEXT) for post_id, author in entries)
            await store.write(POSTS, [write for post in posts for write in writes_of(post)])
            await store.write(OUTBOX, [Write([author], post_id, b"", 0) for post_id, author in entries])

        def load():
            by_author = sorted(self.history(tenth, total), key=lambda entry: entry.author)
            return bounded_map(write, chunks(by_author, 1_000), 3)

        return await once(self.site, f"posts {tenth} of {total}", load)

    async def all_posts(self, total):
        """The history, and what has been posted since."""
        live = await self.site.data.store.slice(OUTBOX, {*self.authors, *self.followees}, 1_000, None, FIRST_LIVE_ID)
        entries = [Entry(cell.position, author) for author, cells in live.items() for cell in cells]
        return sorted(entries + [entry for tenth in range(10) for entry in self.history(tenth, total)])
