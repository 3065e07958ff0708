"""The tables whose rows are events as they stand: follows, blocks, mutes, users, and a list of readers."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from feedloom.schemas import events
from feedloom.schemas.events import Event, RelationEvent
from feedloom.schemas.times import NO_TIME
from feedloom.transfer.tabular.columns import Shape
from feedloom.transfer.tabular.risky_columns import RISKY_FOR_FOLLOWS, RISKY_FOR_USERS, RiskyColumn, risky_for_relations
from feedloom.transfer.tabular.row import Row, Vocabulary
from feedloom_client.names import parse_user_id

DELETION = {"deleted": "is_deleted removed is_removed", "deleted_at": "removed_at discarded_at delete_time"}
LEFT_OUT = {**DELETION, "skip": ""}
AT = "created_at created timestamp inserted_at create_time"

_PAIR = ("user", "target")
_USER = "user_id account_id source source_id src from from_node_id"
_TARGET = "target_id target_user_id target_account_id dst to to_node_id account_address"
FOLLOW_STATUS = Vocabulary(
    ("accepted", "pending", "deleted"),
    dict.fromkeys(("active", "approved", "confirmed", "following", "live"), "accepted")
    | dict.fromkeys(("requested", "invited", "waiting"), "pending")
    | dict.fromkeys(("rejected", "declined", "denied", "removed", "unfollowed", "cancelled", "canceled"), "deleted"),
)


def _relation_shape(
    event_type: str, user: str, target: str, at: str, risky_columns: tuple[RiskyColumn, ...], **options: str
) -> Shape:
    spellings = {"user": f"{_USER} {user}", "target": f"{_TARGET} {target}", "at": f"{AT} {at}", **options, **LEFT_OUT}
    return Shape(event_type, spellings, (("user",), ("target",)), _PAIR, risky_columns)


FOLLOWS = _relation_shape(
    "follow.added",
    "follower follower_id",
    "followee followee_id followed followed_id following following_id",
    "followed_at",
    RISKY_FOR_FOLLOWS,
    close_friend="",
    reposts="show_reblogs show_boosts",
    status="",
    pending="is_pending not:accepted not:is_accepted",
)
BLOCKS = _relation_shape(
    "block.added",
    "blocker blocker_id",
    "blocked blocked_id blocked_user_id",
    "blocked_at",
    risky_for_relations("block"),
)
MUTES = _relation_shape(
    "mute.added", "muter muter_id", "muted muted_id muted_user_id", "muted_at", risky_for_relations("mute")
)
USERS = Shape(
    "user.updated",
    {
        "user": "id user_id",
        "name": "display_name full_name",
        "avatar_url": "avatar",
        "interests": "",
        "locked": "is_locked",
        "private": "is_private protected is_protected",
        "extra": "",
        "muted_words": "",
        "at": "updated_at",
        "suspended": "is_suspended",
        "suspended_at": "",
        **LEFT_OUT,
    },
    (("user",),),
    risky_columns=RISKY_FOR_USERS,
)
READERS = Shape("user.active", {"user": "id user_id reader reader_id"}, (("user",),), ("user",))


def follow_events(row: Row) -> Iterator[Event]:
    options = {"close_friend": row.boolean("close_friend"), "reposts": row.boolean("reposts", default=True)}
    return _relation_events(row, events.FollowAdded, "follows", options)


def block_events(row: Row) -> Iterator[Event]:
    return _relation_events(row, events.BlockAdded, "blocks", {})


def mute_events(row: Row) -> Iterator[Event]:
    return _relation_events(row, events.MuteAdded, "mutes", {})


def user_events(row: Row) -> Iterator[Event]:
    """A null leaves its field alone: it would win the tie with a value from a later file."""
    user, at = row.id("user"), row.time("at") or NO_TIME
    if row.is_flagged(*DELETION):
        yield events.UserDeleted(v=1, at=at, user=user)
        return
    if row.is_flagged("suspended", "suspended_at"):
        yield events.UserSuspended(v=1, at=at, user=user)
    elif row.has("suspended", "suspended_at"):
        yield events.UserUnsuspended(v=1, at=at, user=user)
    yield events.UserUpdated(
        v=1,
        at=at,
        user=user,
        name=row.text("name") or UNSET,
        avatar_url=row.optional("avatar_url") or UNSET,
        interests=row.labels("interests") or UNSET,
        locked=UNSET if (locked := row.flag("locked")) is None else locked,
        private=UNSET if (private := row.flag("private")) is None else private,
        extra=row.json_object("extra") if row.optional("extra") else UNSET,
        muted_words=UNSET if (words := row.labels("muted_words")) is None else words,
    )


def readers(row: Row) -> Iterator[str]:
    yield parse_user_id(row.id("user"), "user")


def _relation_events(row: Row, kind: type[RelationEvent], plural: str, options: dict[str, Any]) -> Iterator[Event]:
    user, target = row.id("user"), row.id("target")
    status = row.keyword("status", FOLLOW_STATUS) if "status" in row.sources else None
    if user == target:
        row.report.counts[f"Self-{plural} skipped"] += 1
    elif status == "deleted" or row.is_flagged(*DELETION):
        row.report.counts["Deleted rows skipped"] += 1
    else:
        if status == "pending" or row.is_flagged("pending"):
            row.report.counts["Pending follows, loaded as requests"] += 1
            kind = events.FollowRequested
        yield kind(v=1, at=row.time("at") or NO_TIME, user=user, target=target, **options)
