"""Fills a page from candidates, some of which turn out to be hidden."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import TypeVar

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.views import Page
from feedloom.storage.entries import Entry
from feedloom.timeline.cursors import Cursor, encode_cursor

T = TypeVar("T")

Candidates = AsyncGenerator[tuple[Cursor, T | None], None]
"""Each item, or None for a hidden one, with the cursor that resumes after it."""

NewestEntries = Callable[[int, int | None], Awaitable[list[Entry]]]
"""Gives so many entries below an id, and fewer only at the end."""


def first_round(limit: int) -> int:
    return limit + 1  # one more shows whether this is the end


async def entries_in_rounds(
    newest: NewestEntries, limit: int, before: int | None, bounds: Bounds
) -> AsyncIterator[list[Entry]]:
    """Rounds grow, since each one after the first means that many entries are hidden."""
    count = first_round(limit)
    while True:
        entries = await newest(count, before)
        yield entries
        if len(entries) < count:
            return
        count, before = min(2 * count, bounds.entries_per_round), entries[-1].post_id


async def fill_page(candidates: Candidates[T], limit: int, most_hidden: int) -> Page[T]:
    items: list[T] = []
    hidden = 0
    resume = None
    async with aclosing(candidates):
        async for cursor, item in candidates:
            if resume:
                return Page(items, encode_cursor(resume))
            if item is None:
                hidden += 1
            else:
                items.append(item)
            if len(items) == limit or hidden == most_hidden:
                resume = cursor
    return Page(items, None)
