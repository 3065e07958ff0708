"""Serves posts: home, a user's own, replies, and by id."""

from collections.abc import Callable, Sequence
from functools import partial

from feedloom.schemas.errors import NotFound, Unavailable
from feedloom.schemas.views import Explanation, Page, Post, Reason
from feedloom.storage.post_cells import StoredPost
from feedloom.storage.relations import Ties
from feedloom.storage.repositories import Repositories
from feedloom.storage.users import StoredUser
from feedloom.timeline.cursors import HomeCursor, PostCursor, decode_cursor
from feedloom.timeline.home import Home
from feedloom.timeline.paging import Candidates, NewestEntries, entries_in_rounds, fill_page
from feedloom.timeline.presenting import add_reactions, present, present_if_served
from feedloom.timeline.rules import hindrance
from feedloom.timeline.scene import Scene, load_scene, scene_around


class Reader:
    def __init__(self, data: Repositories, request_activation: Callable[[str], None]) -> None:
        self._data, self._request_activation = data, request_activation

    async def open_home(self, reader: str) -> Home | None:
        return await Home.open(self._data, reader, self._request_activation)

    async def home(self, reader: str, limit: int = 20, cursor: str | None = None) -> Page[Post]:
        start = decode_cursor(cursor, HomeCursor)
        home = await self.open_home(reader)
        return await home.page(limit, start) if home else Page([], None)

    async def posts_by(self, author: str, viewer: str | None, limit: int, cursor: str | None) -> Page[Post]:
        start, viewer = decode_cursor(cursor, PostCursor), await self._unless_deleted(viewer)
        any_public_post = StoredPost(0, author)
        if hindrance(await scene_around(self._data, viewer, [any_public_post]), any_public_post):
            return Page([], None)  # else the viewer would page through all of them to learn that none is served
        newest = partial(self._data.outboxes.newest, [author])
        return await self._page(newest, lambda post: post.author.id == author, viewer, limit, start)

    async def replies(self, parent: int, viewer: str | None, limit: int, cursor: str | None) -> Page[Post]:
        start, viewer = decode_cursor(cursor, PostCursor), await self._unless_deleted(viewer)
        if not await self.served(viewer, parent):
            raise NotFound(f"id: no post {parent} is served to this viewer")
        newest = partial(self._data.posts.newest_replies, parent)
        return await self._page(newest, lambda post: post.reply_to == str(parent), viewer, limit, start)

    async def posts(self, ids: Sequence[int], viewer: str | None) -> list[Post]:
        """Those served to the viewer, in the order asked."""
        scene = await load_scene(self._data, await self._unless_deleted(viewer), ids)
        posts = [post for post_id in ids if (post := present_if_served(scene, post_id))]
        await add_reactions(self._data, scene.viewer, posts)
        return posts

    async def served(self, viewer: str | None, post_id: int) -> StoredPost | None:
        scene = await load_scene(self._data, viewer, [post_id])
        return None if hindrance(scene, scene.posts.get(post_id)) else scene.posts[post_id]

    async def just_written(self, stored: StoredPost) -> Post:
        """The write is already durable, so an outage of the store costs the answer only its details."""
        try:
            post = present(await scene_around(self._data, stored.author, [stored]), stored)
            await add_reactions(self._data, stored.author, [post])
        except Unavailable:
            return present(Scene(stored.author, Ties(), {}, {stored.author: StoredUser()}), stored)
        return post

    async def explain(self, reader: str, post_id: int | None) -> Explanation:
        if post_id is None:
            return Explanation(shown=False, reason="unknown_post", via="outbox")
        scene = await load_scene(self._data, await self._unless_deleted(reader), [post_id])
        post = scene.posts.get(post_id)
        hindered = hindrance(scene, post, on_home=True)
        reason: Reason = hindered or ("own" if post and post.author == reader else "following")
        pushed = await self._data.inboxes.holds(reader, post_id)
        return Explanation(shown=not hindered, reason=reason, via="inbox" if pushed else "outbox")

    async def _unless_deleted(self, viewer: str | None) -> str | None:
        return None if viewer is None or (await self._data.users.get(viewer)).deleted else viewer

    async def _page(
        self,
        newest: NewestEntries,
        belongs: Callable[[Post], bool],
        viewer: str | None,
        limit: int,
        start: PostCursor | None,
    ) -> Page[Post]:
        """`belongs` drops an entry that a losing create of its id left behind."""

        async def candidates() -> Candidates[Post]:
            async for entries in entries_in_rounds(newest, limit, start.before if start else None, self._data.bounds):
                scene = await load_scene(self._data, viewer, [entry.post_id for entry in entries])
                for post_id, _ in entries:
                    post = present_if_served(scene, post_id)
                    yield PostCursor(post_id), post if post and belongs(post) else None

        page = await fill_page(candidates(), limit, self._data.bounds.hidden_entries)
        await add_reactions(self._data, viewer, page.items)
        return page
