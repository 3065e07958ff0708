"""Keys are spread over a few slots, not all 16,384, since one command can name the keys of only one."""

from binascii import crc32, crc_hqx
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import TypeVar

T = TypeVar("T")

BUCKETS = 32
_ALL_SLOTS = 16_384


def _slot_of(hash_tag: str) -> int:
    return crc_hqx(hash_tag.encode(), 0) % _ALL_SLOTS


def _hash_tags() -> list[str]:
    """For each bucket, the first number that falls in its own equal share of the slots, as shards divide them."""
    found: dict[int, str] = {}
    for hash_tag in map(str, count()):
        found.setdefault(_slot_of(hash_tag) * BUCKETS // _ALL_SLOTS, hash_tag)
        if len(found) == BUCKETS:
            break
    return [found[bucket] for bucket in range(BUCKETS)]


HASH_TAGS = _hash_tags()
SLOTS = list(map(_slot_of, HASH_TAGS))


def bucket_of_id(record_id: str) -> int:
    return crc32(record_id.encode()) % BUCKETS


def bucket_of_key(key: str) -> int:
    """The kind of record is left out, so that a reader's inbox, profile and relations share a slot."""
    return bucket_of_id(key.partition(":")[2])


def by_bucket(items: Iterable[T], bucket_of: Callable[[T], int]) -> dict[int, list[T]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[bucket_of(item)].append(item)
    return grouped
