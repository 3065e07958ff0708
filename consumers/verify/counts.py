"""Recounts followers, reactions, replies and reposts.

The facts are kept under whoever acted, so a count is checked from both ends without reading a whole table: each
member of a sampled subject must have its fact, and each fact of a sampled user or post must have its member.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import Any

from feedloom.consumers.verify.finding import Finding, Subject
from feedloom.consumers.verify.stored_facts import FOLLOW, LIKE, OTHER_REACTION, SUBSCRIPTION, StoredFacts, holds
from feedloom.runtime.concurrency import async_chunks, bounded_map, chunks
from feedloom.storage.cache.tiers import Records
from feedloom.storage.counts.members import Change, Members
from feedloom.storage.counts.shards import Membership
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.repositories import Repositories
from feedloom.storage.store import Cell
from feedloom_client.names import BOOKMARK

_Truths = Callable[[str, list[str]], Awaitable[dict[str, Membership]]]
"""What the facts say of these members of one subject."""

_ROWS_AT_ONCE = 1_000
_READS_AT_ONCE = 8
_MOST_FINDINGS = 10_000  # of one look; another run finds the rest
_BEFORE_ANY_EVENT = -(2**62)
_NO_FACT = Membership(_BEFORE_ANY_EVENT, removed=True)


class CountCheck:
    def __init__(self, data: Repositories) -> None:
        self._data, self._facts, self._counts = data, StoredFacts(data.store), data.post_counts

    async def check_user(self, user: str) -> list[Finding]:
        followers = self._data.followers
        return [
            *await self._check_sizes(followers, "followers", {user: user}, partial(self._acts, FOLLOW)),
            *await self._check_acts(followers, FOLLOW, user, "the follow of"),
            *await self._check_acts(followers, SUBSCRIPTION, user, "the subscription to"),
            *await self._check_acts(self._counts.likes, LIKE, user, "the like of post"),
            *await self._check_acts(self._counts.reactions, OTHER_REACTION, user, "the reaction"),
            *await self._check_counted_kinds(user),
            *await _check_cached(self._data.follower_counts, [user]),
            *await _check_cached(self._data.relations.following_counts, [user]),
        ]

    async def check_shared_source(self, source: str) -> list[Finding]:
        return [
            *await self._check_sizes(
                self._data.followers, "members", {source: source}, partial(self._acts, SUBSCRIPTION)
            ),
            *await _check_cached(self._data.follower_counts, [source]),
        ]

    async def check_posts(self, ids: Collection[int], posts: Collection[StoredPost]) -> list[Finding]:
        named = {str(post_id): post_id for post_id in ids}
        findings = await self._check_sizes(self._counts.likes, "likes", named, partial(self._acts, LIKE))
        counted = await self._counts.load_uncached(ids)
        for kind in sorted({kind for each in counted.values() for kind in each.reactions}):
            some = {f"{post_id}/{kind}": post_id for post_id in ids if kind in counted[post_id].reactions}
            truths = partial(self._acts, OTHER_REACTION)
            findings += await self._check_sizes(self._counts.reactions, f"{kind} reactions", some, truths)
        for members, name, field in (
            (self._counts.replies, "replies", "reply_to"),
            (self._counts.reposts, "reposts", "repost_of"),
        ):
            findings += await self._check_sizes(members, name, named, partial(self._links, field))
            linking = [post for post in posts if getattr(post, field) and not post.deleted]
            found = await bounded_map(partial(self._check_link, members, name, field), linking, _READS_AT_ONCE)
            findings += filter(None, found)
        return findings + await _check_cached(self._counts.records, ids)

    async def _check_counted_kinds(self, user: str) -> list[Finding]:
        """A post names its kinds only through their counts, so a count that is lost shows only from this side."""
        findings: list[Finding] = []
        reactions = self._counts.reactions
        given = (subject async for subject, cell in self._counted_acts(OTHER_REACTION, user) if holds(cell))
        async for subjects in async_chunks(given, _ROWS_AT_ONCE):
            for subject in [subject for subject, size in (await reactions.sizes(subjects)).items() if not size]:
                mend = partial(reactions.recounts.recount, [subject])
                findings.append(Finding(user, f"the reaction {subject} has no count", mend))
            del findings[_MOST_FINDINGS:]
        return findings

    def _counted_acts(self, kind: str, user: str) -> AsyncGenerator[tuple[str, Cell[str]], None]:
        acts = self._facts.own(kind, user)
        return (act async for act in acts if not (kind == OTHER_REACTION and act[0].endswith(f"/{BOOKMARK}")))

    async def _check_sizes(
        self, members: Members, name: str, by_name: Mapping[str, Subject], truths: _Truths
    ) -> list[Finding]:
        recounted: Counter[str] = Counter()
        findings: list[Finding] = []
        async for rows in async_chunks(members.recounts.rows(by_name), _ROWS_AT_ONCE):
            stored: dict[str, dict[str, Membership]] = defaultdict(dict)
            for subject, member, membership in rows:
                stored[subject][member] = membership
            for subject, memberships in stored.items():
                facts = await truths(subject, list(memberships))
                for member, membership in memberships.items():
                    truth = facts.get(member, _NO_FACT)
                    recounted[subject] += not truth.removed
                    if truth.removed != membership.removed and len(findings) < _MOST_FINDINGS:
                        problem = f"its {name} {'include' if truth.removed else 'leave out'} {member}"
                        mend = partial(_correct, members, subject, member, truth, membership)
                        findings.append(Finding(by_name[subject], problem, mend))
        for subject, size in (await members.sizes(by_name)).items():
            if excess := size - recounted[subject]:
                problem = f"its count of {name} is {abs(excess):,} too {'high' if excess > 0 else 'low'}"
                findings.append(Finding(by_name[subject], problem, partial(members.recounts.recount, [subject])))
        return findings

    async def _check_acts(self, members: Members, kind: str, user: str, words: str) -> list[Finding]:
        findings: list[Finding] = []
        async for acts in async_chunks(self._counted_acts(kind, user), _ROWS_AT_ONCE):
            stored = await members.recounts.memberships(user, [subject for subject, _ in acts])
            for subject, cell in acts:
                truth, membership = Membership(cell.stamp, not holds(cell)), stored.get(subject, _NO_FACT)
                if truth.removed != membership.removed and len(findings) < _MOST_FINDINGS:
                    problem = f"{words} {subject} is {'still' if truth.removed else 'not'} counted"
                    findings.append(
                        Finding(user, problem, partial(_correct, members, subject, user, truth, membership))
                    )
        return findings

    async def _check_link(self, members: Members, name: str, field: str, post: StoredPost) -> Finding | None:
        subject, member = str(getattr(post, field)), f"{post.id}/{post.author}"
        membership = (await members.recounts.memberships(member, [subject])).get(subject, _NO_FACT)
        if not membership.removed:
            return None
        mend = partial(_correct, members, subject, member, Membership(_BEFORE_ANY_EVENT, removed=False), membership)
        return Finding(post.id, f"it is not counted among the {name} of post {subject}", mend)

    async def _acts(self, kind: str, subject: str, users: list[str]) -> dict[str, Membership]:
        cells = await self._facts.aimed_at(kind, subject, users)
        return {user: Membership(cell.stamp, not holds(cell)) for user, cell in cells.items()}

    async def _links(self, field: str, subject: str, members: list[str]) -> dict[str, Membership]:
        linking = {}
        for chunk in chunks(members, _ROWS_AT_ONCE // 10):
            for post in (await self._facts.posts([int(member.partition("/")[0]) for member in chunk])).values():
                if not post.deleted and str(getattr(post, field)) == subject:
                    linking[f"{post.id}/{post.author}"] = Membership(_BEFORE_ANY_EVENT, removed=False)
        return linking


async def _check_cached(counts: Records[Any, Any], subjects: Collection[Subject]) -> list[Finding]:
    cached, stored = await counts.load(subjects), await counts.load_stored(subjects)
    return [
        Finding(each, f"the cache has an outdated count: {cached[each]}", partial(counts.invalidate, [each]))
        for each in subjects
        if cached[each] != stored[each]
    ]


async def _correct(members: Members, subject: str, member: str, truth: Membership, seen: Membership) -> None:
    """An event that has changed the member since it was seen is left standing."""
    await members.apply([Change(subject, member, *truth)], wrong={member: seen})
    await members.recounts.recount([subject])
