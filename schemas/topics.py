"""The topics. In Kafka each name is prefixed with the namespace."""

from enum import StrEnum


class Topic(StrEnum):
    POSTS = "posts"
    RELATIONS = "relations"
    REACTIONS = "reactions"
    USERS = "users"
    ACTIVITY = "activity"
    DEAD_LETTERS = "dead-letters"

    def within(self, namespace: str) -> str:
        return f"{namespace}.{self}"


CONSUMED_TOPICS: tuple[Topic, ...] = tuple(topic for topic in Topic if topic is not Topic.DEAD_LETTERS)

Partition = tuple[Topic, int]
Offsets = dict[Partition, int]
"""For each partition, the offset just after some record."""
