"""User ids, which are the application's own strings; post ids, which are snowflakes; and the names of sources.

A source is what a reader can follow: a user, a group or a tag. No user id has a slash, so their names never collide.
"""

import hashlib
import re
from datetime import UTC, datetime
from functools import lru_cache

from feedloom.schemas.words import fold_tag
from feedloom_client.errors import InvalidValue
from feedloom_client.names import parse_post_id

EPOCH_MS = 946_684_800_000  # 2000-01-01T00:00:00Z
NODE_BITS = 10
SEQUENCE_BITS = 12
LEASED_NODES = 512  # the upper half belongs to outside producers
OUTSIDE_BITS = NODE_BITS - 1 + SEQUENCE_BITS
GROUP_PREFIX, TAG_PREFIX = "group/", "tag/"
FOLLOWED_TAG_CHARACTERS = 200  # folding can lengthen a post's tag of 100

_PLAINLY_A_POST_ID = re.compile("[1-8][0-9]{0,18}")


def spell_post_id(value: str | int, field: str) -> str:
    if type(value) is str and _PLAINLY_A_POST_ID.fullmatch(value):
        return value
    return str(parse_post_id(value, field))


def snowflake(unix_ms: int, node: int, sequence: int) -> int:
    return ((unix_ms - EPOCH_MS) << NODE_BITS | node) << SEQUENCE_BITS | sequence


def outside_id(unix_ms: int, number: int) -> int:
    """One of that millisecond's ids that no lease covers, chosen by the low bits of `number`."""
    return snowflake(unix_ms, LEASED_NODES, 0) | number % (1 << OUTSIDE_BITS)


def created_micros(post_id: int) -> int:
    return ((post_id >> (NODE_BITS + SEQUENCE_BITS)) + EPOCH_MS) * 1000


def created_at(post_id: int) -> datetime:
    """A float of seconds is exact to the microsecond in all the years that an id can name."""
    return datetime.fromtimestamp(((post_id >> (NODE_BITS + SEQUENCE_BITS)) + EPOCH_MS) / 1000, UTC)


def is_serial(post_id: int) -> bool:
    """As a snowflake it would date from the year 2000, so it is taken for an application's own number."""
    return post_id >> (NODE_BITS + SEQUENCE_BITS) < 366 * 86_400_000


def key_digest(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=16).hexdigest()


def parse_tag(tag: str, field: str) -> str:
    if (
        not isinstance(tag, str)
        or len(tag) > FOLLOWED_TAG_CHARACTERS
        or not 0 < len(fold_tag(tag)) <= FOLLOWED_TAG_CHARACTERS
    ):
        raise InvalidValue(f"{field}: a tag has 1 to {FOLLOWED_TAG_CHARACTERS} characters, and more than # and spaces")
    return tag


def group_source(group: str) -> str:
    return GROUP_PREFIX + group


@lru_cache(4_096)
def tag_source(tag: str) -> str:
    """The same for every spelling. It is a digest, so that no key holds what a user wrote."""
    return TAG_PREFIX + key_digest(fold_tag(tag))


def is_shared(source: str) -> bool:
    """Whether many authors post to it, as to a group or a tag."""
    return "/" in source
