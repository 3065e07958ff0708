"""The social rules. Every read path asks here, about the present state, so each rule is retroactive."""

from collections.abc import Set
from typing import NamedTuple

from feedloom.schemas.views import Reason
from feedloom.storage.posts import StoredPost

SHOWN: frozenset[Reason] = frozenset({"own", "following"})


class Viewer(NamedTuple):
    id: str | None
    followees: Set[str]
    """At least those who wrote the posts being judged."""


def may_see(viewer: Viewer, post: StoredPost) -> bool:
    if post.deleted:
        return False
    if post.author == viewer.id or post.visibility == "public":
        return True
    return post.visibility == "followers" and post.author in viewer.followees


def home_reason(reader: Viewer, post: StoredPost | None) -> Reason:
    if post is None:
        return "unknown_post"
    if post.deleted:
        return "deleted"
    if post.author == reader.id:
        return "own"
    if post.author not in reader.followees:
        return "not_following"
    return "following" if may_see(reader, post) else "private"
