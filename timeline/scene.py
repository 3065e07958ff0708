"""Everything that the rules need to know about some posts and one viewer, loaded in bulk."""

import asyncio
from collections.abc import Collection, Iterable
from typing import NamedTuple

from feedloom.storage.post_cells import StoredPost
from feedloom.storage.relations import Ties
from feedloom.storage.repositories import Repositories
from feedloom.storage.users import StoredUser


class Scene(NamedTuple):
    viewer: str | None
    ties: Ties
    """The viewer's, with at least every author here."""
    posts: dict[int, StoredPost]
    users: dict[str, StoredUser]
    """The author of every post here."""


async def load_scene(data: Repositories, viewer: str | None, ids: Collection[int], ties: Ties | None = None) -> Scene:
    return await scene_around(data, viewer, (await data.posts.load(ids)).values(), ties)


async def scene_around(
    data: Repositories, viewer: str | None, subjects: Iterable[StoredPost], ties: Ties | None = None
) -> Scene:
    posts = {post.id: post for post in subjects}
    embedded = {linked for post in posts.values() for linked in (post.quote_of, post.repost_of) if linked}
    parents = {post.reply_to for post in posts.values() if post.reply_to}
    posts |= await data.posts.load((embedded | parents) - posts.keys())
    # An embedded post is judged by its own original, and names its parent's author.
    inner = [posts[post_id] for post_id in embedded & posts.keys()]
    posts |= await data.posts.load(
        {linked for p in inner for linked in (p.reply_to, p.repost_of) if linked} - posts.keys()
    )

    authors = {post.author for post in posts.values()}
    if viewer is None or (ties and not ties.lacks_blockers):
        return Scene(viewer, ties or Ties(), posts, await data.users.load(authors))
    ties, users = await asyncio.gather(data.relations.ties_with(viewer, authors), data.users.load(authors))
    return Scene(viewer, ties, posts, users)
