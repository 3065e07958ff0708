"""Faults that the simulation must find, each with a seed that finds it.

A change to the store's calls changes what a seed does. To find another, run many seeds with `--plant`.
"""

from typing import NamedTuple

from feedloom.facts.fan_out import LongFanOut
from feedloom.facts.outcome import Outcome
from feedloom.facts.reactions import ReactionFacts
from feedloom.storage.cache.redis_cache import RedisCache
from feedloom.storage.cache.tiers import Tiers
from feedloom.storage.facts.reactions.cells import Reaction
from feedloom.storage.inbox.claims import Claim
from feedloom.storage.inbox.coverage import Coverage
from feedloom.storage.notifications.waiting import WaitingCauses
from feedloom.storage.old_entries import OldEntries
from tests.support.waiting import do_nothing


class Plant(NamedTuple):
    seed: int
    owner: type
    name: str
    fault: object = do_nothing
    needs_redis: bool = False


async def like_whoever_is_deleted(facts, events):
    await facts._write_and_count([Reaction.of(event) for event in events])
    return Outcome()


def keep_after_a_turn(read_through):
    async def planted(cache, keys, load, keep=None):
        values = await read_through(cache, keys, load, (kept := {}).__setitem__)
        for key, value in kept.items() if keep else ():
            keep(key, value)
        return values

    return planted


PLANTS = {
    "celebrities-not-pulled": Plant(30, Coverage, "add_pulled_authors"),
    "long-fan-outs-dropped": Plant(18, LongFanOut, "finish"),
    "inbox-version-ignored": Plant(4, Claim, "holds", lambda claim, _, at_micros: at_micros < claim.until_micros),
    "likes-outlive-erasure": Plant(34, ReactionFacts, "apply", like_whoever_is_deleted),
    "likes-before-their-post-lost": Plant(2, WaitingCauses, "add"),
    "heads-miss-deliveries": Plant(16, RedisCache, "add_to_heads", needs_redis=True),
    "cache-not-invalidated": Plant(0, Tiers, "invalidate", needs_redis=True),
    "memory-filled-late": Plant(1, RedisCache, "read_through", keep_after_a_turn(RedisCache.read_through), True),
    "outbox-heads-miss-posts": Plant(1, RedisCache, "add_to_outboxes", needs_redis=True),
    "runs-never-end": Plant(4, OldEntries, "note_listed", needs_redis=True),
}
