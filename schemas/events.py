"""Every event, typed. Decoding one checks all its limits; building one checks its ids and `extra`."""

from typing import Annotated, Any, ClassVar, Literal, get_args

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from feedloom.schemas.fields import (
    PROFILE_EXTRA_BYTES,
    Id,
    Interests,
    Mentions,
    MutedWords,
    Name,
    Tags,
    Text,
    Time,
    Url,
    Word,
    check_extra,
    decode_json,
)
from feedloom.schemas.ids import created_micros, group_source, parse_tag, spell_post_id, tag_source
from feedloom.schemas.times import NO_TIME, SECOND, to_micros
from feedloom.schemas.topics import Topic
from feedloom_client.errors import InvalidValue
from feedloom_client.names import LIKE, MAX_POST_ID, parse_user_id, parse_word
from feedloom_client.views import Extra, GroupAccess, Visibility

LINK_FIELDS = ("reply_to", "quote_of", "repost_of")
POST_ID_FIELDS = ("id", "post", *LINK_FIELDS)
PROFILE_FIELDS = ("name", "avatar_url", "interests", "locked", "extra", "private", "muted_words")
GROUP_FIELDS = ("name", "extra", "access")
MAX_AHEAD_MICROS = 300 * SECOND


class Event(Struct, kw_only=True, tag_field="type", omit_defaults=True):
    topic: ClassVar[Topic]

    v: Literal[1]
    at: Time
    backfill: bool = False
    """Marks what happened some time ago, and so is no news."""

    @property
    def record_key(self) -> str:
        raise NotImplementedError

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def stamp(self) -> int:
        return to_micros(self.at)


class PostEvent(Event, kw_only=True):
    topic = Topic.POSTS

    id: Id
    author: Id

    def __post_init__(self) -> None:
        self.id = spell_post_id(self.id, "id")
        self.author = parse_user_id(self.author, "author")

    @property
    def record_key(self) -> str:
        return self.author

    @property
    def post_id(self) -> int:
        return int(self.id)


class PostCreated(PostEvent, kw_only=True, tag="post.created"):
    text: Text = ""
    visibility: Visibility = "public"
    tags: Tags = []
    extra: Extra = {}
    kind: Word | None = None
    mentions: Mentions = []
    group: Id | None = None
    reply_to: Id | None = None
    quote_of: Id | None = None
    repost_of: Id | None = None
    key: Id | None = None
    edited_at: Time | None = None
    key_digest: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$")] | None = None
    """In an export, it keeps a deleted post's key taken without telling it."""

    def __post_init__(self) -> None:
        PostEvent.__post_init__(self)
        if self.extra:
            check_extra(self.extra)
        if not (self.reply_to is self.quote_of is self.repost_of is None):
            for link in LINK_FIELDS:
                if (linked := getattr(self, link)) is not None:
                    setattr(self, link, spell_post_id(linked, link))
        if self.key is not None:
            self.key = parse_user_id(self.key, "key")
        if self.kind is not None:
            parse_word(self.kind, "kind")
        if self.mentions:
            if isinstance(self.mentions, str):
                raise InvalidValue("mentions: expected a list of ids, not one string")
            self.mentions = list(dict.fromkeys(parse_user_id(user, "mentions") for user in self.mentions))
        if self.group is not None:
            self.group = parse_user_id(self.group, "group")
        if self.repost_of and (self.text or self.kind or self.mentions or self.group or self.reply_to or self.quote_of):
            raise InvalidValue("repost_of: a repost has no text, kind, mentions or group, and is no reply or quote")


class PostEdited(PostEvent, kw_only=True, tag="post.edited"):
    text: Text | UnsetType = UNSET
    visibility: Visibility | UnsetType = UNSET
    tags: Tags | UnsetType = UNSET
    extra: Extra | UnsetType = UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extra is not UNSET:
            check_extra(self.extra)


class PostDeleted(PostEvent, tag="post.deleted"): ...


class PostHidden(PostEvent, tag="post.hidden"): ...


class PostUnhidden(PostEvent, tag="post.unhidden"): ...


class RelationEvent(Event, kw_only=True):
    topic = Topic.RELATIONS

    user: Id
    target: Id

    def __post_init__(self) -> None:
        self.user = parse_user_id(self.user, "user")
        self.target = parse_user_id(self.target, "target")
        if self.user == self.target:
            raise InvalidValue(f"target: users cannot {self.type.partition('.')[0]} themselves")

    @property
    def record_key(self) -> str:
        return self.target


class FollowAdded(RelationEvent, kw_only=True, tag="follow.added"):
    close_friend: bool = False
    reposts: bool = True
    approved: bool = False
    """Whether the target let the user follow."""


class FollowRequested(RelationEvent, kw_only=True, tag="follow.requested"):
    close_friend: bool = False
    reposts: bool = True


class FollowRemoved(RelationEvent, tag="follow.removed"): ...


class BlockAdded(RelationEvent, tag="block.added"): ...


class BlockRemoved(RelationEvent, tag="block.removed"): ...


class MuteAdded(RelationEvent, tag="mute.added"): ...


class MuteRemoved(RelationEvent, tag="mute.removed"): ...


class SubscriptionEvent(Event, kw_only=True):
    """Its record key is the source that the user joins or leaves."""

    topic = Topic.RELATIONS

    user: Id

    def __post_init__(self) -> None:
        self.user = parse_user_id(self.user, "user")


class MemberEvent(SubscriptionEvent, kw_only=True):
    group: Id

    def __post_init__(self) -> None:
        super().__post_init__()
        self.group = parse_user_id(self.group, "group")

    @property
    def record_key(self) -> str:
        return group_source(self.group)


class MemberAdded(MemberEvent, tag="member.added"): ...


class MemberRemoved(MemberEvent, tag="member.removed"): ...


class TagEvent(SubscriptionEvent, kw_only=True):
    tag: str

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_tag(self.tag, "tag")

    @property
    def record_key(self) -> str:
        return tag_source(self.tag)


class TagFollowed(TagEvent, tag="tag.followed"): ...


class TagUnfollowed(TagEvent, tag="tag.unfollowed"): ...


class GroupUpdated(Event, kw_only=True, tag="group.updated"):
    topic = Topic.USERS

    group: Id
    name: Name | UnsetType | None = UNSET
    extra: Extra | UnsetType = UNSET
    access: GroupAccess | UnsetType = UNSET

    def __post_init__(self) -> None:
        self.group = parse_user_id(self.group, "group")
        if self.extra is not UNSET:
            check_extra(self.extra, PROFILE_EXTRA_BYTES)

    @property
    def record_key(self) -> str:
        return group_source(self.group)


class ReactionEvent(Event, kw_only=True):
    topic = Topic.REACTIONS

    user: Id
    post: Id

    def __post_init__(self) -> None:
        self.user = parse_user_id(self.user, "user")
        self.post = spell_post_id(self.post, "post")

    @property
    def record_key(self) -> str:
        return self.post


class LikeAdded(ReactionEvent, tag="like.added"):
    kind: ClassVar[str] = LIKE


class LikeRemoved(ReactionEvent, tag="like.removed"):
    kind: ClassVar[str] = LIKE


class _KindReactionEvent(ReactionEvent, kw_only=True):
    kind: Word

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_word(self.kind, "kind")


class ReactionAdded(_KindReactionEvent, tag="reaction.added"): ...


class ReactionRemoved(_KindReactionEvent, tag="reaction.removed"): ...


class UserEvent(Event, kw_only=True):
    topic = Topic.USERS

    user: Id

    def __post_init__(self) -> None:
        self.user = parse_user_id(self.user, "user")

    @property
    def record_key(self) -> str:
        return self.user


class UserUpdated(UserEvent, kw_only=True, tag="user.updated"):
    name: Name | UnsetType | None = UNSET
    avatar_url: Url | UnsetType | None = UNSET
    interests: Interests | UnsetType = UNSET
    locked: bool | UnsetType = UNSET
    extra: Extra | UnsetType = UNSET
    private: bool | UnsetType = UNSET
    muted_words: MutedWords | UnsetType = UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extra is not UNSET:
            check_extra(self.extra, PROFILE_EXTRA_BYTES)


class UserDeleted(UserEvent, tag="user.deleted"): ...


class UserSuspended(UserEvent, tag="user.suspended"): ...


class UserUnsuspended(UserEvent, tag="user.unsuspended"): ...


class ListEvent(UserEvent, kw_only=True):
    list: Id
    target: Id

    def __post_init__(self) -> None:
        super().__post_init__()
        self.list = parse_user_id(self.list, "list")
        self.target = parse_user_id(self.target, "target")


class ListAdded(ListEvent, tag="list.added"): ...


class ListRemoved(ListEvent, tag="list.removed"): ...


class NotificationSent(UserEvent, kw_only=True, tag="notification.sent"):
    key: Id
    actor: Id | None = None
    post: Id | None = None
    extra: Extra = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.key = parse_user_id(self.key, "key")
        if self.actor is not None:
            self.actor = parse_user_id(self.actor, "actor")
        if self.post is not None:
            self.post = spell_post_id(self.post, "post")
        check_extra(self.extra, PROFILE_EXTRA_BYTES)


class NotificationsSeen(UserEvent, kw_only=True, tag="notifications.seen"):
    until: Time


class UserActive(UserEvent, tag="user.active"):
    topic = Topic.ACTIVITY


class ErasureStep(UserEvent, kw_only=True, tag="erasure.step"):
    """Only workers publish it, so it is not in `AnyEvent`."""

    topic = Topic.WORK

    stage: Name = "posts"
    after_number: Annotated[int, Meta(ge=0, le=MAX_POST_ID)] = 0
    after_text: Annotated[str, Meta(max_length=300)] = ""


AnyPostEvent = PostCreated | PostEdited | PostDeleted | PostHidden | PostUnhidden
AnyRelationEvent = FollowAdded | FollowRequested | FollowRemoved | BlockAdded | BlockRemoved | MuteAdded | MuteRemoved
AnyReactionEvent = LikeAdded | LikeRemoved | ReactionAdded | ReactionRemoved
AnyUserEvent = UserUpdated | UserDeleted | UserSuspended | UserUnsuspended
AnySubscriptionEvent = MemberAdded | MemberRemoved | TagFollowed | TagUnfollowed
AnyListEvent = ListAdded | ListRemoved
AnyNotificationEvent = NotificationSent | NotificationsSeen
AnyEvent = (
    AnyPostEvent
    | AnyRelationEvent
    | AnyReactionEvent
    | AnyUserEvent
    | AnySubscriptionEvent
    | AnyListEvent
    | GroupUpdated
    | AnyNotificationEvent
    | UserActive
)
FIELDS_BY_TYPE = {
    str(kind.__struct_config__.tag): frozenset({"type", *kind.__struct_fields__}) for kind in get_args(AnyEvent)
}
NOTIFICATION_CREATED = "notification.created"
WEBHOOK_TYPES = (*(name for name in FIELDS_BY_TYPE if name != "user.active"), NOTIFICATION_CREATED)


class _Typed(Struct):
    type: str = ""


_TYPE_DECODER = msgspec.json.Decoder(_Typed)
_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(AnyEvent)
_STEP_DECODER = msgspec.json.Decoder(ErasureStep)
_EARLIEST_MICROS = to_micros(NO_TIME)


def reaction_event(kind: str, *, removed: bool, **fields: Any) -> AnyReactionEvent:
    """A like has types of its own."""
    if kind == LIKE:
        return (LikeRemoved if removed else LikeAdded)(v=1, **fields)
    return (ReactionRemoved if removed else ReactionAdded)(v=1, kind=kind, **fields)


def encode_event(event: Event) -> bytes:
    return msgspec.json.encode(event)


def decode_event(raw: bytes, received_micros: int) -> Event:
    """`received_micros` is when the log took the record, so that a replay judges it alike."""
    check_dates(event := decode_json(_DECODER, raw), received_micros)
    return event


def check_dates(event: Event, now_micros: int) -> None:
    for field, micros in dates_of(event).items():
        check_time(micros, field, now_micros)


def dates_of(event: Event) -> dict[str, int]:
    dates = {"at": event.stamp}
    if isinstance(event, PostEvent):
        dates["id"] = created_micros(event.post_id)
    if isinstance(event, ReactionEvent):
        dates["post"] = created_micros(int(event.post))
    if isinstance(event, NotificationsSeen):
        dates["until"] = to_micros(event.until)
    if isinstance(event, PostCreated) and event.edited_at:
        dates["edited_at"] = to_micros(event.edited_at)
    return dates


def is_ahead(event: Event, now_micros: int) -> bool:
    return max(dates_of(event).values()) > now_micros + MAX_AHEAD_MICROS


def type_in(raw: bytes) -> str:
    return decode_json(_TYPE_DECODER, raw).type


def fields_of_type_in(raw: bytes) -> frozenset[str]:
    return FIELDS_BY_TYPE.get(type_in(raw), frozenset({"type"}))


def decode_step(raw: bytes) -> ErasureStep:
    return decode_json(_STEP_DECODER, raw)


def check_time(micros: int, field: str, now_micros: int) -> None:
    if micros > now_micros + MAX_AHEAD_MICROS:
        raise InvalidValue(f"{field}: dated more than 5 minutes ahead")
    if micros < _EARLIEST_MICROS:
        raise InvalidValue(f"{field}: dated before the year 1")
