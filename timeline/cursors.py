"""Cursors are positions, not sessions: they never expire, and any process can read them."""

import base64
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from feedloom_client.errors import Malformed
from feedloom_client.names import MAX_POST_ID, USER_ID_CHARACTERS
from feedloom_client.views import THREAD_DEPTH

_PostId = Annotated[int, Meta(ge=1, le=MAX_POST_ID)]
_PostIds = Annotated[tuple[_PostId, ...], Meta(max_length=200)]
_UserId = Annotated[str, Meta(max_length=USER_ID_CHARACTERS)]


class Cursor(Struct, array_like=True): ...


class PostCursor(Cursor, tag="p"):
    before: _PostId


class FeedCursor(Cursor, tag="h", omit_defaults=True):
    before: _PostId
    originals: _PostIds
    """The latest whose repost this pass has shown."""
    run_top: _PostId | None = None
    """The id just above the run of old entries that the next page is probably in."""


class RankedCursor(Cursor, tag="k"):
    unserved: _PostIds
    rest: FeedCursor | None
    """Where the next candidates begin, if there are any."""


class TargetCursor(Cursor, tag="g"):
    after: _UserId


class FollowerCursor(Cursor, tag="r"):
    shard: Annotated[int, Meta(ge=0)]
    after: _UserId


class ReactionCursor(Cursor, tag="e"):
    after: Annotated[str, Meta(max_length=2 * USER_ID_CHARACTERS)]


class ListCursor(Cursor, tag="l"):
    after: Annotated[str, Meta(max_length=2 * USER_ID_CHARACTERS + 1)]


class NotificationCursor(Cursor, tag="o"):
    micros: Annotated[int, Meta(ge=-(2**60), le=2**60)]
    group: Annotated[str, Meta(max_length=400)]


class ThreadCursor(Cursor, tag="t"):
    path: Annotated[tuple[_PostId, ...], Meta(max_length=THREAD_DEPTH)]
    """From a reply to the thread's post down to the last reply that was reached."""
    shown: Annotated[int, Meta(ge=0, le=THREAD_DEPTH)]
    """How many of those, from the top, have been served or had a placeholder."""


class PollToken(Cursor, tag="n"):
    position: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=10_000)]
    """In each partition of the posts, where the updates begin."""
    shown: _PostIds = ()
    """Posts that the first page had although they lie after that, so that they do not come twice."""
    generation: int = 0


C = TypeVar("C", bound=Cursor)


def encode_cursor(cursor: Cursor) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(cursor)).decode().rstrip("=")


def decode_cursor(text: str | None, kind: type[C], field: str = "cursor") -> C | None:
    if not text:
        return None
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(text + "=="), type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise Malformed(f"{field}: not one that Feedloom gave for this route") from None
