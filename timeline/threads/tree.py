"""The replies below one post, depth first and oldest first, whoever may see them."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from feedloom.storage.entries import Entry
from feedloom.storage.repositories import Repositories

Path = tuple[int, ...]
"""The ids from a reply to the root down to some reply."""


class Node(NamedTuple):
    path: Path
    author: str | None


class ReplyTree:
    """It walks what it has read so far, reads all that it found lacking at once, and walks again.

    So a wide thread takes two reads, and a deep one a read for each level.
    """

    def __init__(self, data: Repositories, root: int, deepest: int) -> None:
        self._data, self._root, self._deepest = data, root, deepest
        self._read: dict[tuple[int, int], list[Entry]] = {}
        """By a parent and an id, the next replies after that id. Those after 0 are cached."""
        self._lacking: list[tuple[int, int]] = []

    async def after(self, path: Path, count: int) -> list[Node]:
        """Fewer only at the end."""
        while True:
            self._lacking = []
            nodes = list(islice(self._walk(path), count))
            if not self._lacking:
                return nodes
            await self._load(self._lacking[: self._data.bounds.entries_per_round])

    def _walk(self, start: Path) -> Iterator[Node]:
        ends = (*start, 0)[: self._deepest]
        levels = [(start[:depth], self._replies_to(start[:depth], after)) for depth, after in enumerate(ends)]
        while levels:
            above, replies = levels[-1]
            if (reply := next(replies, None)) is None:
                levels.pop()
            elif reply.post_id != self._root:  # a post has one parent, so any ring leads back to the root
                yield Node(path := (*above, reply.post_id), reply.author)
                if len(path) < self._deepest:
                    levels.append((path, self._replies_to(path, 0)))

    def _replies_to(self, path: Path, after: int) -> Iterator[Entry]:
        parent, start = path[-1] if path else self._root, 0
        while (replies := self._read.get((parent, start))) is not None:
            yield from (reply for reply in replies if reply.post_id > after)
            if len(replies) < self._data.bounds.oldest_replies:
                return
            start = max(after, replies[-1].post_id)
        self._lacking.append((parent, start))

    async def _load(self, lacking: list[tuple[int, int]]) -> None:
        responses = self._data.responses
        oldest: dict[int, list[Entry]] = {}
        await self._data.tiers.fetch_after_sync(responses.oldest.want({p for p, start in lacking if not start}, oldest))
        self._read |= {(parent, 0): replies for parent, replies in oldest.items()}
        for parent, start in lacking:
            if start:
                self._read[parent, start] = (await responses.oldest_replies([parent], start))[parent]
