"""Serves posts: home, a user's own, replies, reposts, and by id."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import asdict

from feedloom.schemas.tables import REPLIES, REPOSTS
from feedloom.storage.cache.tiers import Want
from feedloom.storage.counts.post_counts import NO_COUNTS
from feedloom.storage.entries import Entry
from feedloom.storage.facts.outboxes import OutboxHead
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.shared_outboxes import group_posts_of
from feedloom.storage.facts.users import StoredUser
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import FeedCursor, PostCursor, decode_cursor, encode_cursor
from feedloom.timeline.filters import PostFilter
from feedloom.timeline.home.page import Home
from feedloom.timeline.post_context import NO_RELATIONSHIPS, PostContext, PostLoader, Viewer, listed_in
from feedloom.timeline.post_paging import NewestEntries, PostPage, PostSource, show_posts
from feedloom.timeline.presenting import as_json, present, present_if_served, unmuted_as_json
from feedloom.timeline.rules import HOME, is_open, why_hidden, why_on_home
from feedloom_client.errors import NotFound, Unavailable
from feedloom_client.views import Explanation, ModeratedPost, Post, Reason


class PostReads:
    def __init__(self, data: Repositories, request_activation: Callable[[str], None]) -> None:
        self._data, self._request_activation = data, request_activation

    async def open_home(self, reader: str, limit: int, start: FeedCursor | None, *also: Want) -> Home | None:
        return await Home.open(self._data, reader, self._request_activation, limit, start, *also)

    async def home(
        self, reader: str, limit: int = 20, cursor: str | None = None, only: PostFilter | None = None
    ) -> PostPage:
        start = decode_cursor(cursor, FeedCursor)
        if (home := await self.open_home(reader, limit, start)) is None:
            return PostPage({}, None)
        posts, rest = await home.page(unmuted_as_json, limit, start, only)
        return PostPage(posts, encode_cursor(rest) if rest else None)

    async def posts_by(
        self, author: str, viewer: str | None, limit: int, cursor: str | None, only: PostFilter | None = None
    ) -> PostPage:
        start, data = decode_cursor(cursor, PostCursor), self._data
        await data.versions.current()  # an idle process knows only then whether it has a cache
        heads: dict[str, OutboxHead] = {}
        users: dict[str, StoredUser] = {}
        wants = (
            data.outboxes.heads.want([author] if data.tiers.shared else (), heads),
            data.users.records.want([author], users),
        )
        looking = await Viewer.load(data, viewer, *wants)
        any_public_post = ReadyPost(0, author)
        context = await PostLoader(data, looking, shown=False).around(any_public_post, users)
        # Else the viewer would page through all of the author's posts to learn that few or none are served.
        if (reason := why_hidden(context, any_public_post)) == "private":
            newest = partial(data.outboxes.newest_through_cache, [group_posts_of(author)])
        elif reason:
            return PostPage({}, None)
        else:
            newest = partial(data.outboxes.newest, [author], heads=heads)

        def belongs(post: ReadyPost) -> bool:
            return post.author == author and (not only or only.passes(post))

        return await self._page(newest, belongs, looking, limit, start)

    async def replies(self, parent: int, viewer: str | None, limit: int, cursor: str | None) -> PostPage:
        start, looking = decode_cursor(cursor, PostCursor), await self.viewer_of(parent, viewer)
        newest = partial(self._data.responses.newest, REPLIES, parent)
        return await self._page(newest, lambda post: post.reply_to == parent, looking, limit, start)

    async def reposts(self, original: int, viewer: str | None, limit: int, cursor: str | None) -> PostPage:
        start, looking = decode_cursor(cursor, PostCursor), await self.viewer_of(original, viewer)
        newest = partial(self._data.responses.newest, REPOSTS, original)
        return await self._page(newest, lambda post: post.repost_of == original, looking, limit, start)

    async def viewer_of(self, post_id: int, viewer: str | None) -> Viewer:
        """For a page about one post, which the viewer must be served."""
        if not await self._served(looking := await Viewer.load(self._data, viewer), post_id):
            raise NotFound(f"id: no post {post_id} is served to this viewer")
        return looking

    async def for_moderator(self, post_id: int, viewer: str | None) -> ModeratedPost:
        context = await PostLoader(self._data, await Viewer.load(self._data, viewer)).load({post_id: None})
        if why_hidden(context, context.posts.get(post_id)) in ("unknown_post", "deleted"):
            raise NotFound(f"id: there is no post {post_id}")
        post = context.posts[post_id]
        return ModeratedPost(**asdict(present(context, post)), hidden=post.hidden)

    async def posts(self, ids: Sequence[int], viewer: str | None) -> list[Post]:
        """Those served to the viewer, in the order asked."""
        context = await PostLoader(self._data, await Viewer.load(self._data, viewer)).load(dict.fromkeys(ids))
        return [post for post_id in ids if (post := present_if_served(context, post_id))]

    async def served(self, viewer: str | None, post_id: int) -> ReadyPost | None:
        return await self._served(await Viewer.load(self._data, viewer), post_id)

    async def is_open(self, post: ReadyPost) -> bool:
        return is_open(
            await PostLoader(self._data, await Viewer.load(self._data, None), shown=False).around(post), post
        )

    async def just_written(self, stored: StoredPost, new_by: StoredUser | None = None) -> Post:
        """The write is already durable, so an outage of the store costs the answer only its details.

        `new_by` is the author of a post that is new. Unless that links to another, there is nothing more to read.
        """
        post, author = ReadyPost.of(stored), stored.author
        context = PostContext(
            author, NO_RELATIONSHIPS, {}, {author: new_by or StoredUser()}, counts={post.id: NO_COUNTS}
        )
        if not new_by or post.reply_to or post.quote_of or post.repost_of:
            with suppress(Unavailable):
                context = await PostLoader(self._data, await Viewer.load(self._data, author)).around(post)
        return present(context, post)

    async def explain(self, reader: str, post_id: int | None, only: PostFilter | None = None) -> Explanation:
        if post_id is None:
            return Explanation(shown=False, reason="unknown_post", via="outbox")
        viewer = await Viewer.load(self._data, reader, with_relationships=True)
        context = await PostLoader(self._data, viewer, shown=False).load({post_id: None})
        post = context.posts.get(post_id)
        hidden_reason = why_hidden(context, post, HOME)
        if post and only and not (hidden_reason or only.passes(post)):
            hidden_reason = "filtered"
        reason: Reason = hidden_reason or why_on_home(context, context.posts[post_id]) or "not_following"
        pushed = await self._data.inboxes.holds(reader, post_id)
        return Explanation(shown=not hidden_reason, reason=reason, via="inbox" if pushed else "outbox")

    async def _served(self, viewer: Viewer, post_id: int) -> ReadyPost | None:
        context = await PostLoader(self._data, viewer, shown=False).load({post_id: None})
        return None if why_hidden(context, context.posts.get(post_id)) else context.posts[post_id]

    async def _page(
        self,
        newest: NewestEntries,
        belongs: Callable[[ReadyPost], bool],
        viewer: Viewer,
        limit: int,
        start: PostCursor | None,
    ) -> PostPage:
        """`belongs` drops an entry that a losing create of its id left behind."""

        def load(entries: list[Entry]) -> Awaitable[PostContext]:
            return PostLoader(self._data, viewer).load(listed_in(entries))

        source = PostSource(newest, load, lambda context, post: belongs(post) and not why_hidden(context, post))
        posts, last_id = await show_posts(self._data, source, as_json, limit, start.before if start else None)
        return PostPage(posts, encode_cursor(PostCursor(last_id)) if last_id else None)
