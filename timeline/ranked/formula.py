"""The ranking formula, and what it needs to know about a reader."""

from collections import Counter
from dataclasses import dataclass

import msgspec

from feedloom.runtime.concurrency import chunks
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import DAY, HOUR, to_micros
from feedloom.storage.facts.reactions.repository import Recent
from feedloom.storage.repositories import Repositories
from feedloom.timeline.post_context import Viewer
from feedloom_client.views import Post, Rank, RankedPost


@dataclass(frozen=True)
class ReaderInterests:
    """A reader, as a ranker sees them."""

    id: str
    interests: frozenset[str]
    """Case folded."""
    close_friends: frozenset[str]
    interactions: Counter[str]
    """By author, the reader's recent likes, replies and reposts."""


async def load_interests(
    data: Repositories, settings: Settings, reader: str, viewer: Viewer, cached: list[Recent] | None
) -> ReaderInterests:
    since, most = data.clock() - settings.rank_frequent_days * DAY, settings.rank_recent_reactions
    if cached is None or len(cached) == data.bounds.recent_reactions < most:
        cached = await data.reactions.recent(reader, since, most)
    recent = [reaction for reaction in cached[:most] if reaction.micros >= since]
    late: dict[int, str] = {}
    for some in chunks({target for _, target, author in recent if author is None}, data.bounds.entries_per_round):
        late |= {post.id: post.author for post in (await data.posts.load(some)).values()}
    authors = [author or late[target] for _, target, author in recent if author or target in late]
    return ReaderInterests(
        reader,
        frozenset(interest.casefold() for interest in viewer.profile.interests),
        frozenset(viewer.relationships.close_friends if viewer.relationships else ()),
        Counter(authors),
    )


def rank(settings: Settings, interests: ReaderInterests, post: Post, now_micros: int) -> RankedPost:
    """A repost has its original's counts and tags, and its own age and author."""
    content = post.repost_of if isinstance(post.repost_of, Post) else post
    counts, tags = content.counts, content.tags
    age_hours = (now_micros - to_micros(post.created_at)) / HOUR
    recency = 1 / (1 + max(age_hours, 0)) ** settings.rank_decay
    engagement = (
        settings.rank_like * counts.likes + settings.rank_reply * counts.replies + settings.rank_repost * counts.reposts
    )
    relationship = _relationship(settings, interests, post.author.id)
    interest = sum(tag.casefold() in interests.interests for tag in tags) / len(tags) if tags else 0.0
    score = recency * (
        settings.rank_engagement_weight * engagement
        + settings.rank_relationship_weight * relationship
        + settings.rank_interest_weight * interest
    )
    return RankedPost(**msgspec.structs.asdict(post), rank=Rank(score, recency, engagement, relationship, interest))


def _relationship(settings: Settings, interests: ReaderInterests, author: str) -> float:
    if author in interests.close_friends:
        return settings.rank_close_friend
    return (
        settings.rank_frequent
        if interests.interactions[author] >= settings.rank_frequent_times
        else settings.rank_other
    )
