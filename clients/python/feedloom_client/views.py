"""What the API returns. The server builds its answers from these types too."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, TypeVar, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, convert, field

T = TypeVar("T")

if TYPE_CHECKING:
    OrNewer = Annotated[T, "or a value that a newer server has"]
else:

    class OrNewer:
        """Reads any string, since a newer server may have more values, and lists today's in the schema."""

        def __class_getitem__(cls, known):
            return Annotated[str, Meta(extra_json_schema={"enum": list(get_args(known))})]


THREAD_DEPTH = 50

Extra = dict[str, Any]
Visibility = Literal["public", "followers", "private"]
GroupAccess = Literal["open", "closed", "hidden"]
HiddenReason = Literal[
    "unknown_post",
    "deleted",
    "moderated",
    "not_following",
    "outside_group",
    "private",
    "blocked",
    "muted",
    "reply_to_stranger",
    "reposts_off",
    "original_hidden",
    "muted_word",
    "filtered",
]
ShownReason = Literal["own", "following", "group", "tag"]
Reason = Literal[ShownReason, HiddenReason]


class Author(Struct, gc=False):
    id: str
    name: str | None = None
    avatar_url: str | None = None
    extra: Extra = {}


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
    visibility: OrNewer[Visibility]
    tags: list[str]
    extra: Extra
    kind: str | None = None
    mentions: list[str] = []
    group: str | None = None
    created_at: datetime
    edited_at: datetime | None
    reply_to: str | None = None
    reply_to_author: str | None = None
    quote_of: PostReference | None = None
    repost_of: PostReference | None = None
    """Like `quote_of`, a whole Post if it is served to the viewer and this post is not itself embedded."""
    counts: PostCounts = field(default_factory=PostCounts)
    reactions: dict[str, int] = {}
    """The count of each kind that has any, other than likes and bookmarks."""
    liked: bool = False
    own_reactions: list[str] = []
    reposted: str | None = None
    muted: bool = False


P = TypeVar("P", bound=Post)


def post_from(fields: dict[str, Any]) -> Post:
    return embed_posts(convert(fields, Post), fields)


def embed_posts(post: P, fields: dict[str, Any]) -> P:
    """msgspec has no union of untagged structs, so it read each of these as a bare reference."""
    for link in ("quote_of", "repost_of"):
        if "author" in (fields.get(link) or ()):
            setattr(post, link, convert(fields[link], Post))
    return post


class ModeratedPost(Post, kw_only=True):
    hidden: bool


class Reply(Post, kw_only=True):
    depth: int


class MissingReply(PostReference):
    """Stands for a reply that is not served, and has one below it that is."""

    reply_to: str
    depth: int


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


class Thread(Page[PostReference]):
    """Each of its `items` is a Reply or a MissingReply, and each ancestor that is served is a whole Post."""

    ancestors: list[PostReference]
    post: Post


def thread_from(fields: dict[str, Any]) -> Thread:
    thread = convert(fields, Thread)
    embed_posts(thread.post, fields["post"])
    thread.ancestors = [_whole(each, Post) or convert(each, PostReference) for each in fields["ancestors"]]
    thread.items = [_whole(each, Reply) or convert(each, MissingReply) for each in fields["items"]]
    return thread


def _whole(fields: dict[str, Any], kind: type[P]) -> P | None:
    return embed_posts(convert(fields, kind), fields) if "author" in fields else None


class UserReaction(Struct):
    user: Author
    at: datetime


NotificationKind = Literal[
    "reaction", "repost", "reply", "quote", "mention", "follow", "follow_request", "follow_accepted", "custom"
]


class Notification(Struct, kw_only=True):
    id: str
    """It stays the same as the group grows."""
    kind: OrNewer[NotificationKind]
    reaction: str | None = None
    at: datetime
    seen: bool
    count: int
    """At most 100."""
    actors: list[Author]
    """The latest three."""
    post: Post | None = None
    extra: Extra = {}


class NotificationPage(Page[Notification]):
    unread: int


class Unread(Struct):
    unread: int


class HomePage(Page[Post], omit_defaults=True):
    poll: str | None = None
    """On a first page, the token for `home/new` and `home/stream`."""


class NewPosts(Struct):
    items: list[Post]
    poll: str
    more: bool


class StreamEvent(Struct):
    kind: Literal["post", "edit", "delete", "notifications"]
    id: str
    """The post's."""
    poll: str
    """The token that resumes after this event."""
    post: Post | None = None
    """Only for a `post` or an `edit`."""
    unread: int | None = None
    """Only for `notifications`, whose `id` is empty."""


class ListedUser(Struct):
    id: str


class Followee(ListedUser):
    """Another user's token gets the id alone."""

    close_friend: bool | UnsetType = UNSET
    reposts: bool | UnsetType = UNSET


class FollowState(Struct):
    state: OrNewer[Literal["requested"]]


class Relation(Struct):
    """How the viewer stands with a user: `following` says that the viewer follows them."""

    following: bool = False
    followed_by: bool = False
    requested: bool = False
    requested_by: bool = False
    blocking: bool = False
    blocked_by: bool = False
    muting: bool = False


class ProfileCounts(Struct):
    followers: int
    following: int


class Profile(Struct, kw_only=True):
    id: str
    name: str | None = None
    avatar_url: str | None = None
    interests: list[str] | UnsetType = UNSET
    """Another user's token does not get them."""
    extra: Extra = {}
    locked: bool = False
    private: bool = False
    muted_words: list[str] | UnsetType = UNSET
    suspended: bool | UnsetType = UNSET
    """Like `muted_words`, only for the user, and for a server key with no other viewer."""
    counts: ProfileCounts
    relation: Relation | UnsetType = UNSET
    """Only with a viewer."""


class Profiles(Struct):
    items: list[Profile]


class Listed(Struct):
    """A tag, a group or a list."""

    id: str


class GroupCounts(Struct):
    members: int


class Group(Struct, kw_only=True):
    id: str
    name: str | None = None
    extra: Extra = {}
    access: OrNewer[GroupAccess]
    counts: GroupCounts
    member: bool | UnsetType = UNSET
    """Only with a viewer."""


class Explanation(Struct, omit_defaults=True):
    shown: bool
    reason: OrNewer[Reason]
    via: OrNewer[Literal["inbox", "outbox"]]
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
    mode: OrNewer[Literal["embedded", "postgres", "cluster"]]
    lag: int
    lag_seconds: float
    expired_unread: int
    dead_letters: int
    celebrity_threshold: int
    cache: OrNewer[Literal["none", "up", "down"]]
    ranker_failures: int
    version: str
    deliveries: int = 0
    streams: int = 0
    replaced_topics: list[str] = []
    webhooks_waiting: int = 0


class Health(Struct):
    status: OrNewer[Literal["ok"]] = "ok"


class Problem(Struct):
    title: str
    status: int
    detail: str
    type: str = "about:blank"
