"""One page of a feed: home, a tag, a group or a list."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from feedloom.storage.entries import Entry
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import FeedCursor
from feedloom.timeline.filters import PostFilter
from feedloom.timeline.post_context import PostContext
from feedloom.timeline.post_paging import NewestEntries, PostSource, Present, show_posts
from feedloom.timeline.rules import Feed, why_hidden

T = TypeVar("T")


class FeedSource(NamedTuple):
    newest: NewestEntries
    load: Callable[[list[Entry]], Awaitable[PostContext]]
    feed: Feed
    only: PostFilter | None


async def show_feed(
    data: Repositories, source: FeedSource, present: Present[T], limit: int, start: FeedCursor | None
) -> tuple[dict[int, T], FeedCursor | None]:
    """Once a repost is shown, the pass leaves out its original and the other reposts of that."""
    (newest, load, feed, only), originals = source, dict.fromkeys(start.originals if start else ())

    def shows(context: PostContext, post: ReadyPost) -> bool:
        if only and not only.passes(post):
            return False
        if why_hidden(context, post, feed) or (post.repost_of or post.id) in originals:
            return False
        if post.repost_of:
            originals[post.repost_of] = None
        return True

    before = start.before if start else None
    posts, last_id = await show_posts(data, PostSource(newest, load, shows), present, limit, before)
    return posts, FeedCursor(last_id, tuple(originals)[-data.bounds.remembered_originals :]) if last_id else None
