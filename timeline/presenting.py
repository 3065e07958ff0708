"""Stored posts as the API returns them."""

import asyncio
from collections.abc import Iterable

from feedloom.schemas.ids import created_micros
from feedloom.schemas.times import from_micros
from feedloom.schemas.views import Author, Post, PostReference
from feedloom.storage.post_cells import StoredPost
from feedloom.storage.repositories import Repositories
from feedloom.timeline.rules import hindrance
from feedloom.timeline.scene import Scene


def present_if_served(scene: Scene, post_id: int, *, on_home: bool = False) -> Post | None:
    post = scene.posts.get(post_id)
    return present(scene, post) if post and not hindrance(scene, post, on_home=on_home) else None


def present(scene: Scene, post: StoredPost, *, embedded: bool = False) -> Post:
    """Without its counts and the viewer's reactions, which `add_reactions` loads for a whole page."""

    def linked(post_id: int | None) -> PostReference | None:
        if post_id is None:
            return None
        if embedded or hindrance(scene, scene.posts.get(post_id)):
            return PostReference(str(post_id))
        return present(scene, scene.posts[post_id], embedded=True)

    author, parent = scene.users[post.author], scene.posts.get(post.reply_to or 0)
    return Post(
        id=str(post.id),
        key=post.key,
        author=Author(post.author, author.name, author.avatar_url),
        text=post.text,
        visibility=post.visibility,
        tags=post.tags,
        extra=post.extra,
        created_at=from_micros(created_micros(post.id)),
        edited_at=None if post.edited_micros is None else from_micros(post.edited_micros),
        reply_to=str(post.reply_to) if post.reply_to else None,
        reply_to_author=parent.author if parent else None,
        quote_of=linked(post.quote_of),
        repost_of=linked(post.repost_of),
    )


async def add_reactions(data: Repositories, viewer: str | None, page: Iterable[Post]) -> None:
    posts = [each for post in page for each in (post, post.quote_of, post.repost_of) if isinstance(each, Post)]
    ids = {int(post.id) for post in posts}
    if viewer is None:
        counts, liked, reposts = await data.post_counts.counts(ids), dict[int, int](), dict[int, int]()
    else:
        counts, liked, reposts = await asyncio.gather(
            data.post_counts.counts(ids),
            data.reactions.likes_among(viewer, ids),
            data.reactions.newest_reposts(viewer, ids),
        )
    for post in posts:
        post_id = int(post.id)
        post.counts, post.liked = counts[post_id], post_id in liked
        post.reposted = str(reposts[post_id]) if post_id in reposts else None
