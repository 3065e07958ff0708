"""What the API returns."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from msgspec import UNSET, Struct, UnsetType, convert, field

from feedloom.schemas.fields import Extra, Visibility

T = TypeVar("T")

HiddenReason = Literal[
    "unknown_post",
    "deleted",
    "moderated",
    "not_following",
    "private",
    "blocked",
    "muted",
    "reply_to_stranger",
    "reposts_off",
    "original_hidden",
]
Reason = Literal["own", "following", HiddenReason]


class Author(Struct, gc=False):
    id: str
    name: str | None = None
    avatar_url: str | None = None


class PostCounts(Struct, gc=False):
    likes: int = 0
    replies: int = 0
    reposts: int = 0


class PostReference(Struct):
    id: str


class Post(PostReference, kw_only=True):
    key: str | None = None
    author: Author
    text: str
    visibility: Visibility
    tags: list[str]
    extra: Extra
    created_at: datetime
    edited_at: datetime | None
    reply_to: str | None = None
    reply_to_author: str | None = None
    quote_of: PostReference | None = None
    repost_of: PostReference | None = None
    """Like `quote_of`, a whole Post if it is served to the viewer and this post is not itself embedded."""
    counts: PostCounts = field(default_factory=PostCounts)
    liked: bool = False
    reposted: str | None = None


def post_from(fields: dict[str, Any]) -> Post:
    return embed_posts(convert(fields, Post), fields)


def embed_posts(post: Post, fields: dict[str, Any]) -> Post:
    """msgspec has no union of untagged structs, so it read each of these as a bare reference."""
    for link in ("quote_of", "repost_of"):
        if "author" in (fields.get(link) or ()):
            setattr(post, link, convert(fields[link], Post))
    return post


class Rank(Struct):
    score: float
    recency: float
    engagement: float
    relationship: float
    interest: float


class RankedPost(Post, kw_only=True):
    rank: Rank


class Posts(Struct):
    items: list[Post]


class Page(Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None


class HomePage(Page[Post], omit_defaults=True):
    poll: str | None = None
    """On a first page, the token for `home/new` and `home/stream`."""


class NewPosts(Struct):
    items: list[Post]
    poll: str
    more: bool


class StreamEvent(Struct):
    kind: Literal["post", "edit", "delete"]
    id: str
    """The post's."""
    poll: str
    """The token that resumes after this event."""
    post: Post | None = None
    """None for a `delete`."""


class ListedUser(Struct):
    id: str


class Followee(ListedUser):
    """Another user's token gets the id alone."""

    close_friend: bool | UnsetType = UNSET
    reposts: bool | UnsetType = UNSET


class ProfileCounts(Struct):
    followers: int
    following: int


class Profile(Struct, kw_only=True):
    id: str
    name: str | None = None
    avatar_url: str | None = None
    interests: list[str] | UnsetType = UNSET
    """Another user's token does not get them."""
    locked: bool = False
    counts: ProfileCounts


class Explanation(Struct, omit_defaults=True):
    shown: bool
    reason: Reason
    via: Literal["inbox", "outbox"]
    rank: Rank | None = None
    """Only on request, and for a post that is shown."""


class Accepted(Struct):
    accepted: int


class NodeLease(Struct):
    """The holder alone may mint post ids on this node, dated from `from_ms` to just before `until_ms` (Unix time)."""

    node: int
    from_ms: int
    until_ms: int


class Status(Struct):
    mode: Literal["embedded", "postgres", "cluster"]
    lag: int
    lag_seconds: float
    expired_unread: int
    dead_letters: int
    celebrity_threshold: int
    cache: Literal["none", "up", "down"]
    ranker_failures: int
    version: str
    deliveries: int = 0
    streams: int = 0
    replaced_topics: list[str] = []


class Health(Struct):
    status: Literal["ok"] = "ok"


class Problem(Struct):
    title: str
    status: int
    detail: str
    type: str = "about:blank"
