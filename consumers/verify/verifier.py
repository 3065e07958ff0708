"""Chooses whom to look at, and tells damage from work that was merely under way."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress

from feedloom.consumers.verify.counts import CountCheck
from feedloom.consumers.verify.finding import Finding, Subject
from feedloom.consumers.verify.homes import HomeCheck
from feedloom.consumers.verify.listings import check_listings, check_user_listings
from feedloom.consumers.verify.notifications import check_causes
from feedloom.consumers.verify.stored_facts import StoredFacts
from feedloom.runtime.callbacks import ignore
from feedloom.runtime.concurrency import bounded_map, chunks
from feedloom.schemas.errors import Unreadable
from feedloom.schemas.ids import is_shared
from feedloom.schemas.tables import COUNTS, COVERAGE, OUTBOX, POSTS, REACTIONS, RELATIONS
from feedloom.storage.counts.shards import counted_subject
from feedloom.storage.repositories import Repositories

_USERS_AT_ONCE = 4
_POSTS_AT_ONCE = 50
_POSTS_OF_EACH_HOME = 10
_SECOND_LOOKS = 2
_FRESHNESS_SECONDS = 1


class Verifier:
    """`catch_up` waits for the workers to apply what the log holds."""

    def __init__(self, data: Repositories, depth: int, catch_up: Callable[[], Awaitable[None]]) -> None:
        self._data, self._catch_up = data, catch_up
        self._homes, self._counts, self._facts = HomeCheck(data, depth), CountCheck(data), StoredFacts(data.store)
        self.posts_seen: set[int] = set()

    async def sample(self, size: int) -> tuple[list[str], list[int]]:
        """So many users and posts. Half the users are active readers, since only those have inboxes to lose."""
        store = self._data.store
        active: list[str] = []
        with suppress(Unreadable):
            active = await store.sample(COVERAGE, (size + 1) // 2)
        counted = [counted_subject(key) for key in await store.sample(COUNTS, 2 * size)]
        others = {subject for kind, subject in counted if kind == "u"}
        others.update(
            await store.sample(RELATIONS, size), await store.sample(OUTBOX, size), await store.sample(REACTIONS, size)
        )
        posts = {int(subject) for kind, subject in counted if kind == "p"} | set(await store.sample(POSTS, size))
        others -= set(active)
        users = active + random.sample(sorted(others), min(len(others), size - len(active)))
        return users, random.sample(sorted(posts), min(len(posts), size))

    async def differences(self, subjects: Collection[Subject], on_user: Callable[[], object] = bool) -> list[Finding]:
        """Those that are still there, unchanged, on two more looks with the workers caught up."""
        await self._catch_up()
        findings = await self._look(subjects, on_user, with_home_posts=True)
        for _ in range(_SECOND_LOOKS):
            if findings:
                await self._settle()
                earlier = {finding[:2] for finding in findings}
                again = await self._look({finding.subject for finding in findings}, ignore, with_home_posts=False)
                findings = [finding for finding in again if finding[:2] in earlier]
        return findings

    async def mend(self, findings: Iterable[Finding]) -> None:
        for mend in dict.fromkeys(finding.mend for finding in findings):
            await mend()
        await self._settle()

    async def _settle(self) -> None:
        await self._catch_up()
        await asyncio.sleep(_FRESHNESS_SECONDS)

    async def _look(
        self, subjects: Collection[Subject], on_user: Callable[[], object], *, with_home_posts: bool
    ) -> list[Finding]:
        ids = {subject for subject in subjects if isinstance(subject, int)}

        async def look_at_user(user: str) -> list[Finding]:
            if is_shared(user):
                on_user()
                return await self._counts.check_shared_source(user)
            findings, served = await self._homes.check(user)
            ids.update(served[:_POSTS_OF_EACH_HOME] if with_home_posts else ())
            findings += await self._counts.check_user(user)
            findings += await check_user_listings(self._data, user)
            findings += await check_causes(self._data, user)
            on_user()
            return findings

        found = await bounded_map(look_at_user, [each for each in subjects if isinstance(each, str)], _USERS_AT_ONCE)
        found += await bounded_map(self._look_at_posts, chunks(ids, _POSTS_AT_ONCE), _USERS_AT_ONCE)
        self.posts_seen |= ids
        return [finding for findings in found for finding in findings]

    async def _look_at_posts(self, ids: list[int]) -> list[Finding]:
        posts = (await self._facts.posts(ids)).values()
        return [*await check_listings(self._data, posts), *await self._counts.check_posts(ids, posts)]
