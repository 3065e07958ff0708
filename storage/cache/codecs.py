"""How a kind of record is kept in the caches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

_ITEM_BYTES = 90  # Python's own, for each string in a list or a set


class Codec(NamedTuple):
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]
    weigh: Callable[[bytes], int]
    """Estimates, from the encoded record, how much memory it takes once it is decoded."""


def json_codec(kind: Any, empty_bytes: int = 200, copies: int = 1) -> Codec:
    """`empty_bytes` is the memory that a record takes with nothing in it, and `copies` how often it holds the rest."""

    def weigh(encoded: bytes) -> int:
        # A string takes up to four bytes a character, and a profile is held as JSON too.
        content = len(encoded) * (2 if encoded.isascii() else 5) + _ITEM_BYTES * encoded.count(b",")
        return empty_bytes + copies * content

    return Codec(msgspec.json.encode, msgspec.json.Decoder(kind).decode, weigh)
