"""Stored posts as the API returns them."""

from feedloom.schemas.ids import created_micros
from feedloom.schemas.times import from_micros
from feedloom.schemas.views import Author, Post
from feedloom.storage.posts import StoredPost


def present(post: StoredPost) -> Post:
    return Post(
        id=str(post.id),
        author=Author(post.author),
        text=post.text,
        visibility=post.visibility,
        tags=post.tags,
        extra=post.extra,
        created_at=from_micros(created_micros(post.id)),
        edited_at=None if post.edited_micros is None else from_micros(post.edited_micros),
    )
