"""Checks that posts, reactions and requests to follow are in each list that should have them."""

from collections.abc import Collection
from functools import partial

from feedloom.consumers.verify.finding import Finding
from feedloom.consumers.verify.stored_facts import FOLLOW, LIKE, OTHER_REACTION, StoredFacts, is_requested
from feedloom.runtime.concurrency import async_chunks, bounded_map
from feedloom.schemas.tables import (
    FOLLOW_REQUESTS,
    OUTBOX,
    OUTBOX_PERIODS,
    OWN_REACTIONS,
    OWN_REPOSTS,
    REPLIES,
    REPOSTS,
    SHARED_OUTBOX,
)
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.post_keys import key_name
from feedloom.storage.facts.reactions.cells import Reaction, stored_reaction
from feedloom.storage.facts.reactions.lists import rows_of
from feedloom.storage.facts.registers import is_removed
from feedloom.storage.facts.relations import Relation, RelationKind
from feedloom.storage.facts.shared_outboxes import PERIOD_BITS, period_key, shared_entries
from feedloom.storage.repositories import Repositories

_READS_AT_ONCE = 8
_ROWS_AT_ONCE = 1_000
_MOST_FINDINGS = 10_000  # of one look; another run finds the rest


async def check_listings(data: Repositories, posts: Collection[StoredPost]) -> list[Finding]:
    living = [post for post in posts if not post.deleted]
    ids = [post.id for post in living]
    outboxes = await data.store.get(OUTBOX, {post.author for post in living}, ids)
    listed = {(author, cell.position) for author, cells in outboxes.items() for cell in cells}
    holders = await data.post_keys.holders([key_name(post.key) for post in living if post.key])

    async def problems(post: StoredPost) -> list[Finding]:
        found = []
        if (post.author, post.id) not in listed:
            found.append("its author's outbox lacks it")
        if post.reply_to and not await data.store.get(REPLIES, [post.reply_to], [post.id]):
            found.append("its parent's replies lack it")
        if post.repost_of and not await data.store.get(OWN_REPOSTS, [f"{post.author}/{post.repost_of}"], [post.id]):
            found.append("its author's reposts lack it")
        if post.repost_of and not await data.store.get(REPOSTS, [post.repost_of], [post.id]):
            found.append("its original's reposts lack it")
        for _, source in shared_entries(post.id, post):
            period = post.id >> PERIOD_BITS
            is_listed = await data.store.get(SHARED_OUTBOX, [period_key(source, period)], [post.id])
            if not (is_listed and await data.store.get(OUTBOX_PERIODS, [source], [period])):
                found.append(f"the outbox of {source} lacks it")
        if post.key and holders.get(key_name(post.key)) != (post.id, post.author):
            found.append("its key does not lead to it")
        return [Finding(post.id, problem, partial(_relist, data, post)) for problem in found]

    return [finding for each in await bounded_map(problems, living, _READS_AT_ONCE) for finding in each]


async def check_user_listings(data: Repositories, user: str) -> list[Finding]:
    facts = StoredFacts(data.store)
    findings: list[Finding] = []
    for kind in (LIKE, OTHER_REACTION):
        reactions = (reaction async for _, cell in facts.own(kind, user) if (reaction := stored_reaction(user, cell)))
        async for some in async_chunks(reactions, _ROWS_AT_ONCE):
            findings += filter(None, await bounded_map(partial(_check_reaction, data), some, _READS_AT_ONCE))
            del findings[_MOST_FINDINGS:]
    async for target, cell in facts.own(FOLLOW, user):
        if is_requested(cell):
            rows = (await data.store.get(FOLLOW_REQUESTS, [target], [user])).get(target)
            if not rows or is_removed(rows[0].value):
                mend = partial(data.follow_requests.note, [Relation(RelationKind.FOLLOW, user, target, *cell[1:])])
                findings.append(Finding(user, f"the request to follow {target} is not listed", mend))
    return findings


async def _check_reaction(data: Repositories, reaction: Reaction) -> Finding | None:
    user, post_id, kind, removed, _ = reaction
    own = (await data.store.get(OWN_REACTIONS, [key := f"{user}/{post_id}"], [kind])).get(key)
    is_listed = [await data.store.get(table, row.keys, [row.position]) for table, row in rows_of(reaction).items()]
    if all(is_listed) and removed == (not own or is_removed(own[0].value)):
        return None
    problem = f"the {kind} of post {post_id} is {'still' if removed else 'not everywhere'} listed"
    return Finding(user, problem, partial(data.reactions.apply, [reaction]))


async def _relist(data: Repositories, post: StoredPost) -> None:
    await data.posts.relist([post])
    await data.reactions.apply_links(await data.posts.links([post.id]))
