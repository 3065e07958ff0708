"""Checks that each recent reaction and follow of a user is among its recipient's notifications."""

from collections.abc import AsyncGenerator
from functools import partial

from feedloom.consumers.verify.finding import Finding
from feedloom.consumers.verify.stored_facts import FOLLOW, LIKE, OTHER_REACTION, StoredFacts
from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas.tables import CAUSES, NOTIFICATIONS
from feedloom.storage.facts.reactions.cells import stored_reaction
from feedloom.storage.notifications.cause import GROUPED_BY_DAY, OF_FOLLOWS, Cause
from feedloom.storage.notifications.groups import position_of
from feedloom.storage.notifications.user_lists import row_of
from feedloom.storage.repositories import Repositories

_ACTS_AT_ONCE = 100
_MOST_FINDINGS = 10_000  # of one look; another run finds the rest


async def check_causes(data: Repositories, user: str) -> list[Finding]:
    facts, findings = StoredFacts(data.store), []
    async for acts in async_chunks(_acts_of(facts, user), _ACTS_AT_ONCE):
        times = await data.cause_times.read({cause.act for cause in acts})
        timed = [c._replace(micros=min(times[c.act, c.kind])) for c in acts if (c.act, c.kind) in times]
        recent = [cause for cause in timed if cause.micros >= data.notifications.oldest_micros]
        posts = await facts.posts({cause.post for cause in recent if cause.post})
        for cause in (c._replace(user=posts[c.post].author) if c.post in posts else c for c in recent):
            if cause.user not in ("", cause.actor) and not await _is_listed(data, cause):
                problem = f"the notifications of {cause.user} lack the {cause.kind} by {cause.actor} in {cause.group}"
                findings.append(Finding(user, problem, partial(_relist, data, cause)))
        del findings[_MOST_FINDINGS:]
    return findings


async def _acts_of(facts: StoredFacts, user: str) -> AsyncGenerator[Cause, None]:
    for prefix in (LIKE, OTHER_REACTION):
        async for _, cell in facts.own(prefix, user):
            if (reaction := stored_reaction(user, cell)) and not reaction.removed:
                yield Cause("reaction", "", user, 0, reaction.post_id, reaction.kind)
    async for target, _ in facts.own(FOLLOW, user):
        for kind in OF_FOLLOWS:
            yield Cause(kind, user, target, 0) if kind == "follow_accepted" else Cause(kind, target, user, 0)


async def _is_listed(data: Repositories, cause: Cause) -> bool:
    rows = (await data.store.get(NOTIFICATIONS, [cause.user], [row_of(cause).position])).get(cause.user)
    if not rows or rows[0].stamp < cause.micros:
        return False
    return cause.kind not in GROUPED_BY_DAY or bool(await data.store.get(CAUSES, [cause.group], [position_of(cause)]))


async def _relist(data: Repositories, cause: Cause) -> None:
    await data.cause_groups.add([cause], data.notifications.row_seconds)
    await data.cause_groups.newest.invalidate([cause.group])
    await data.notifications.add([cause])
