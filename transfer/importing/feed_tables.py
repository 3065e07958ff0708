"""The tables of groups, their members, followed tags and lists."""

from collections.abc import Iterator
from typing import cast

from msgspec import UNSET

from feedloom.schemas import events
from feedloom.schemas.events import Event
from feedloom.schemas.times import NO_TIME
from feedloom.transfer.importing.plain_tables import AT, DELETION, FOLLOW_STATUS, LEFT_OUT
from feedloom.transfer.tabular.columns import Shape
from feedloom.transfer.tabular.risky_columns import RISKY_FOR_GROUPS, RISKY_FOR_MEMBERS, risky_for_relations
from feedloom.transfer.tabular.row import Row, Vocabulary
from feedloom_client.views import GroupAccess

_USER = "user_id account_id"
_ACCESS = Vocabulary(("open", "closed", "hidden"), {"public": "open", "private": "closed"}, null="closed")

GROUPS = Shape(
    "group.updated",
    {"group": "id group_id", "name": "title", "extra": "", "access": "", "at": "updated_at", **LEFT_OUT},
    (("group",),),
    risky_columns=RISKY_FOR_GROUPS,
)
MEMBERS = Shape(
    "member.added",
    {
        "user": f"{_USER} member member_id",
        "group": "group_id",
        "at": f"{AT} joined_at",
        "status": "",
        "pending": "is_pending not:accepted not:is_accepted",
        **LEFT_OUT,
    },
    (("user",), ("group",)),
    risky_columns=RISKY_FOR_MEMBERS,
)
TAGS = Shape(
    "tag.followed",
    {"user": _USER, "tag": "hashtag tag_name", "at": f"{AT} followed_at", **LEFT_OUT},
    (("user",), ("tag",)),
    risky_columns=risky_for_relations("tag|hashtag|follow"),
)
LISTS = Shape(
    "list.added",
    {"user": "user_id owner owner_id", "list": "list_id", "target": "target_id member member_id", "at": AT, **LEFT_OUT},
    (("user",), ("list",), ("target",)),
    risky_columns=risky_for_relations("list"),
)


def group_events(row: Row) -> Iterator[Event]:
    """A group cannot be deleted, so one that was is hidden."""
    access = cast(GroupAccess, row.keyword("access", _ACCESS)) if "access" in row.sources else UNSET
    yield events.GroupUpdated(
        v=1,
        at=row.time("at") or NO_TIME,
        group=row.id("group"),
        name=row.text("name") or UNSET,
        extra=row.json_object("extra") if row.optional("extra") else UNSET,
        access="hidden" if row.is_flagged(*DELETION) else access,
    )


def member_events(row: Row) -> Iterator[Event]:
    status = row.keyword("status", FOLLOW_STATUS) if "status" in row.sources else None
    if status == "pending" or row.is_flagged("pending"):
        row.report.counts["Pending members skipped"] += 1
    elif _stands(row, status):
        yield events.MemberAdded(v=1, at=row.time("at") or NO_TIME, user=row.id("user"), group=row.id("group"))


def tag_events(row: Row) -> Iterator[Event]:
    if _stands(row):
        yield events.TagFollowed(v=1, at=row.time("at") or NO_TIME, user=row.id("user"), tag=row.word("tag") or "")


def list_events(row: Row) -> Iterator[Event]:
    if _stands(row):
        at = row.time("at") or NO_TIME
        yield events.ListAdded(v=1, at=at, user=row.id("user"), list=row.id("list"), target=row.id("target"))


def _stands(row: Row, status: str | None = None) -> bool:
    if is_deleted := status == "deleted" or row.is_flagged(*DELETION):
        row.report.counts["Deleted rows skipped"] += 1
    return not is_deleted
