"""Serves a page of a thread."""

from contextlib import nullcontext
from typing import Any

from msgspec import Raw

from feedloom.runtime.concurrency import chunks
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import ThreadCursor, decode_cursor
from feedloom.timeline.paging import Candidates, fill_page
from feedloom.timeline.post_context import PostContext, PostLoader, Viewer
from feedloom.timeline.post_paging import first_round
from feedloom.timeline.presenting import as_json, present, present_if_served
from feedloom.timeline.rules import why_hidden
from feedloom.timeline.threads.tree import Node, Path, ReplyTree
from feedloom_client.errors import NotFound
from feedloom_client.views import THREAD_DEPTH, MissingReply, PostReference, Thread

MOST_ANCESTORS = 100


class Threads:
    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def page(
        self, post_id: int, viewer: str | None, limit: int, cursor: str | None, depth: int = THREAD_DEPTH
    ) -> Thread:
        """Its replies are ready JSON, which an answer takes as it is."""
        start, looking = decode_cursor(cursor, ThreadCursor), await Viewer.load(self._data, viewer)
        context = await PostLoader(self._data, looking).load({post_id: None})
        if why_hidden(context, context.posts.get(post_id)):
            raise NotFound(f"id: no post {post_id} is served to this viewer")
        post = context.posts[post_id]
        ancestors = [] if start else await self._ancestors(post, looking)
        replies = self._replies(post_id, looking, depth, start or ThreadCursor((), 0), first_round(limit))
        page = await fill_page(replies, limit, self._data.bounds.hidden_entries)
        return Thread(page.items, page.next_cursor, ancestors, present(context, post))

    async def _ancestors(self, post: ReadyPost, viewer: Viewer) -> list[PostReference]:
        ids: list[int] = []
        found: dict[int, ReadyPost] = {}
        parent = post.reply_to
        while parent and parent not in found and len(ids) < MOST_ANCESTORS:
            if parent == post.id:
                return []  # the rest of this ring is among the replies
            ids.append(parent)
            await self._data.tiers.fetch_after_sync(self._data.posts.records.want([parent], found))
            parent = found[parent].reply_to if parent in found else None
        if not ids:
            return []
        context = await PostLoader(self._data, viewer).load({each.id: each.author for each in found.values()})
        return [present_if_served(context, each) or PostReference(str(each)) for each in reversed(ids)]

    async def _replies(
        self, root: int, viewer: Viewer, deepest: int, start: ThreadCursor, count: int
    ) -> Candidates[Any]:
        """The cursor's own replies are judged again, since the ones below depend on them."""
        data, path = self._data, start.path[:deepest]
        tree, outline = ReplyTree(data, root, deepest), _Outline(root, path, min(start.shown, len(path)))
        nodes, judged = [Node(path[: depth + 1], None) for depth in range(len(path))], 0
        while True:
            async with data.tiers.long_reads if judged >= 2 * data.bounds.entries_per_round else nullcontext():
                following = await tree.after(path, count)
            for some in chunks([*nodes, *following], data.bounds.entries_per_round):
                context = await PostLoader(data, viewer).load({node.path[-1]: node.author for node in some})
                judged += len(some)
                for node in some:
                    for candidate in outline.take(context, node.path):
                        yield candidate
            if len(following) < count:
                return
            nodes, path, count = [], following[-1].path, min(2 * count, data.bounds.entries_per_read)


class _Outline:
    """Takes the replies in order. One that is not served gets its placeholder only when one below it is."""

    def __init__(self, root: int, resumed: Path, shown: int) -> None:
        self._root, self._resumed, self._shown = root, resumed, shown
        self._stray: Path | None = None
        """The last that is listed under another post than its parent, as a create that lost can be."""

    def take(self, context: PostContext, path: Path) -> list[tuple[ThreadCursor, Any]]:
        depth, post, parents = len(path), context.posts.get(path[-1]), (self._root, *path)
        if not (self._stray and path[: len(self._stray)] == self._stray):
            self._stray = None if post and post.reply_to == parents[-2] else path
        if not (is_resumed := path == self._resumed[:depth]):
            self._shown = min(self._shown, depth - 1)
        if post is None or self._stray or depth <= self._shown or why_hidden(context, post):
            return [] if is_resumed else [(ThreadCursor(path, self._shown), None)]
        items: list[tuple[ThreadCursor, Any]] = [
            (ThreadCursor(path, level), MissingReply(str(parents[level]), str(parents[level - 1]), level))
            for level in range(self._shown + 1, depth)
        ]
        self._shown = depth
        return [*items, (ThreadCursor(path, depth), Raw(b'%b,"depth":%d}' % (as_json(context, post)[:-1], depth)))]
