"""The topics. `Settings.topic_name` gives their names in Kafka."""

from enum import StrEnum


class Topic(StrEnum):
    POSTS = "posts"
    RELATIONS = "relations"
    REACTIONS = "reactions"
    USERS = "users"
    ACTIVITY = "activity"
    WORK = "work"
    """What the workers of one keyspace leave for each other."""
    WEBHOOKS = "webhooks"
    """What waits to be sent. Its place is kept apart from `lag`, so that a dead endpoint holds up nothing else."""
    DEAD_LETTERS = "dead-letters"
    UPGRADES = "upgrades"
    """What `migrate` must tell every store that is ever built from these topics."""


KEYSPACE_TOPICS = (Topic.WORK, Topic.WEBHOOKS)
UNCONSUMED_TOPICS = (Topic.WEBHOOKS, Topic.DEAD_LETTERS, Topic.UPGRADES)
CONSUMED_TOPICS: tuple[Topic, ...] = tuple(topic for topic in Topic if topic not in UNCONSUMED_TOPICS)
FACT_TOPICS = (Topic.USERS, Topic.RELATIONS, Topic.POSTS, Topic.REACTIONS)
"""In the order for loading: deletions, suspensions and blocks come before the posts that they hide."""

STAGING = "publish"
"""Stands for a topic where an event is refused on its way from PostgreSQL's `publish` to the log."""

Partition = tuple[Topic, int]
Offsets = dict[Partition, int]
"""For each partition, the offset just after some record."""
