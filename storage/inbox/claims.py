"""What a reader knows about their inbox. Most of their followees share one claim, so claims are kept in groups."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Mapping
from functools import cached_property
from typing import NamedTuple, Self

import msgspec

from feedloom.schemas.times import SECOND
from feedloom_client.names import MAX_POST_ID

NEVER_PUSHED = MAX_POST_ID
"""The floor of a claim on a celebrity."""


class Claim(NamedTuple):
    """Until `until_micros`, and in this version, the inbox has each of the author's pushed posts from `floor` up."""

    floor: int
    until_micros: int
    inbox_version: str

    def holds(self, inbox_version: str | None, at_micros: int) -> bool:
        return self.inbox_version == inbox_version and at_micros < self.until_micros


_Group = tuple[Claim, frozenset[str]]
_GROUPS = msgspec.msgpack.Decoder(list[_Group])


class Claims(NamedTuple):
    groups: list[_Group]

    @classmethod
    def of(cls, by_author: Mapping[str, Claim]) -> Self:
        authors = defaultdict(list)
        for author, claim in by_author.items():
            authors[claim].append(author)
        return cls([(claim, frozenset(each)) for claim, each in authors.items()])

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        try:
            return cls(_GROUPS.decode(stored) if stored else [])
        except (msgspec.MsgspecError, ValueError):  # a damaged claim is a lost one
            return cls([])

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self.groups)

    def by_author(self) -> dict[str, Claim]:
        return {author: claim for claim, authors in self.groups for author in authors}

    def live(self, inbox_version: str | None, at_micros: int) -> "Claims":
        return Claims([group for group in self.groups if group[0].holds(inbox_version, at_micros)])

    @property
    def lowest_floor(self) -> int:
        return min([claim.floor for claim, _ in self.groups], default=NEVER_PUSHED)


_UNCLAIMED = Claim(NEVER_PUSHED, 0, "")


class FolloweeClaims:
    """A reader's followees, sorted by the claim on each. The largest group is not listed, since it is all the rest."""

    def __init__(self, followees: set[str], stored: bytes) -> None:
        self._followees, self.stored = followees, stored
        self._groups = {c: own for c, authors in Claims.decode(stored).groups if (own := followees & authors)}
        self.all = list(self._groups)
        self.celebrities = set[str]().union(*(own for c, own in self._groups.items() if c.floor == NEVER_PUSHED))
        self._groups[_UNCLAIMED] = followees.difference(*self._groups.values())
        self._largest = max(self._groups, key=lambda claim: len(self._groups[claim]))
        del self._groups[self._largest]

    @cached_property
    def digest(self) -> bytes:
        return hashlib.blake2b(msgspec.msgpack.encode((sorted(self._followees), self.stored))).digest()

    def not_covered_by(self, trusted: Container[Claim]) -> set[str]:
        if self._largest in trusted:
            return set[str]().union(*[own for claim, own in self._groups.items() if claim not in trusted])
        return self._followees.difference(*[own for claim, own in self._groups.items() if claim in trusted])

    def needed(self, inbox_version: str, lease_seconds: int, now_micros: int) -> set[str]:
        """The unclaimed followees; or all of them, once any claim has less than half a lease left."""
        live = [claim for claim in self.all if claim.holds(inbox_version, now_micros)]
        halfway = now_micros + lease_seconds * SECOND // 2
        return self.not_covered_by(live if all(claim.until_micros > halfway for claim in live) else ())
