"""Fills a page of posts from entries, some of which turn out to be hidden."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from feedloom.storage.entries import Entry
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.repositories import Repositories
from feedloom.timeline.post_context import PostContext
from feedloom_client.views import Post, post_from

T = TypeVar("T")

Present = Callable[[PostContext, ReadyPost], T]
NewestEntries = Callable[[int, int | None], Awaitable[list[Entry]]]
"""Gives so many entries below an id, and fewer only at the end."""


class PostSource(NamedTuple):
    """What makes one kind of page differ from another."""

    newest: NewestEntries
    load: Callable[[list[Entry]], Awaitable[PostContext]]
    shows: Callable[[PostContext, ReadyPost], bool]
    """Is asked about each post once, in order, and about none past the page's end."""


class Shown(NamedTuple, Generic[T]):
    posts: dict[int, T]
    last_id: int | None
    """Of the last entry that was judged, if any come after it."""


class PostPage(NamedTuple):
    json_by_id: dict[int, bytes]
    next_cursor: str | None

    @property
    def ids(self) -> list[int]:
        return list(self.json_by_id)

    @property
    def ready_items(self) -> Any:
        """For the `items` of an answer, which takes them as they are."""
        return msgspec.Raw(b"[%b]" % b",".join(self.json_by_id.values()))

    @property
    def items(self) -> list[Post]:
        return [post_from(fields) for fields in msgspec.json.decode(self.ready_items)]


def first_round(limit: int) -> int:
    return limit + 1  # one more shows whether this is the end


async def show_posts(
    data: Repositories, source: PostSource, present: Present[T], limit: int, before: int | None
) -> Shown[T]:
    """Reads grow, since a second means that many are hidden."""
    (newest, load, shows), per_round = source, data.bounds.entries_per_round
    posts: dict[int, T] = {}
    count, judged, last_id = first_round(limit), 0, None
    while True:
        entries = await newest(count, before)
        for start in range(0, len(entries), per_round):
            if last_id:
                return Shown(posts, last_id)
            some = entries[start : start + per_round]
            async with data.tiers.long_reads if judged >= 2 * per_round else nullcontext():
                context = await load(some)
            for post_id, _ in some:
                if last_id:
                    return Shown(posts, last_id)
                judged += 1
                if (post := context.posts.get(post_id)) and shows(context, post):
                    posts[post_id] = present(context, post)
                    last_id = post_id if len(posts) == limit else None
                elif judged - len(posts) == data.bounds.hidden_entries:
                    last_id = post_id
        if len(entries) < count:
            return Shown(posts, None)
        count, before = min(2 * count, data.bounds.entries_per_read), entries[-1].post_id
