"""Fills a page from candidates, some of which turn out to be hidden."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar

from feedloom.timeline.cursors import Cursor, encode_cursor
from feedloom_client.views import Page

T = TypeVar("T")

SPARE_ROWS = 20
"""Read beyond a page, since some rows are removals."""

Candidates = AsyncGenerator[tuple[Cursor, T | None], None]
"""Each item, or None for a hidden one, with the cursor that resumes after it."""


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
