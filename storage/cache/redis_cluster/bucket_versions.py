"""A cache version for each bucket, so that a shard which fails or changes voids only what it holds."""

import secrets
from collections.abc import Mapping

from feedloom.runtime.batching import Batcher
from feedloom.schemas.times import Clock
from feedloom.storage.cache.redis_cluster.buckets import BUCKETS
from feedloom.storage.cache_version_history import CacheVersionHistory, server_of
from feedloom.storage.versions import CurrentVersions, Versions

CLUSTER = "cluster"
"""What the site's own cache version names while the buckets' are in force."""

Renewals = Batcher[None, tuple[str, str], None]


class BucketVersions:
    """It joins the bucket's own to the site's, which a process with no Redis or a single one renews."""

    def __init__(self, site: Versions, number: int, renewals: Renewals) -> None:
        self._site, self._name, self._renewals = site, f"bucket {number}", renewals
        self._last = CurrentVersions(0, None, "", 0)
        self._site_names = ""
        self.cache_history = CacheVersionHistory()

    @property
    def fresh(self) -> CurrentVersions | None:
        return self._last if self._site.fresh else None

    def note(self, reading: CurrentVersions, stored: Mapping[str, str], answered_micros: int) -> None:
        random_part, _, self._site_names = reading.cache_version.partition("/")
        own = stored.get(self._name, "/") if self._site_names == CLUSTER else "/"
        self._last = reading._replace(cache_version=f"{random_part}.{own}")
        self.cache_history.note(self._last.cache_version, reading.asked_micros, answered_micros)

    async def current(self) -> CurrentVersions:
        await self._site.current()
        return self._last

    async def renew_cache_version(self, server: str) -> None:
        if self._site_names == CLUSTER:
            await self._renewals.add(None, [(self._name, server)])

    async def void_cache(self) -> None:
        """Call it after `current`. A version that names no server is in use nowhere, so it needs no successor."""
        if self._site_names not in ("", CLUSTER):
            await self._site.void_cache()
        elif server_of(self._last.cache_version):
            await self.renew_cache_version("")
        await self.wait_out_earlier_cache_versions()

    async def wait_out_earlier_cache_versions(self) -> None:
        await self._site.wait_out(self.cache_history)
        await self._site.wait_out_earlier_cache_versions()


def versions_of_buckets(site: Versions, clock: Clock) -> list[BucketVersions]:
    """They are read with the site's, and a shard's many are renewed in one write."""

    async def renew(_: None, servers: list[tuple[str, str]]) -> None:
        await site.replace({name: f"{secrets.token_hex(8)}/{server}" for name, server in servers})
        await site.refresh()

    def note(reading: CurrentVersions, stored: Mapping[str, str]) -> None:
        for bucket in buckets:
            bucket.note(reading, stored, clock())

    renewals = Renewals(renew)
    buckets = [BucketVersions(site, number, renewals) for number in range(BUCKETS)]
    site.on_reading = note
    return buckets
