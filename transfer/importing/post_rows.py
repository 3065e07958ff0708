"""Rows of posts, and of what names a post, read as far as they can be without knowing any other row."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, cast

import msgspec
from msgspec import Struct

from feedloom.schemas.events import (
    LINK_FIELDS,
    AnyReactionEvent,
    NotificationSent,
    PostCreated,
    check_time,
    encode_event,
    reaction_event,
)
from feedloom.schemas.fields import TEXT_CHARACTERS
from feedloom.schemas.ids import EPOCH_MS
from feedloom.schemas.times import NO_TIME, system_clock, to_micros
from feedloom.streams.admission import admit_despite_misspelling
from feedloom.transfer.importing.plain_tables import AT, DELETION, LEFT_OUT
from feedloom.transfer.importing.references import Reference, check_date, read_reference
from feedloom.transfer.tabular.cells import read_id
from feedloom.transfer.tabular.columns import Shape
from feedloom.transfer.tabular.open_questions import values_flag
from feedloom.transfer.tabular.risky_columns import (
    RISKY_FOR_LIKES,
    RISKY_FOR_POSTS,
    RISKY_FOR_REACTIONS,
    risky_for_relations,
)
from feedloom.transfer.tabular.row import Row, Vocabulary
from feedloom_client.errors import InvalidInput, InvalidValue
from feedloom_client.names import LIKE, parse_user_id, parse_word
from feedloom_client.views import Visibility

POSTS = Shape(
    "post.created",
    {
        "id": "post_id",
        "key": "",
        "author": "author_id user user_id account_id",
        "text": "content body message",
        "created_at": "created timestamp inserted_at create_time posted_at",
        "edited_at": "",
        "at": "",
        "visibility": "",
        "reply_to": "reply_to_id in_reply_to in_reply_to_id parent_id",
        "quote_of": "quote_of_id quote_id",
        "repost_of": "repost_of_id repost_id reblog_of_id retweet_of retweet_of_id",
        "tags": "hashtags",
        "extra": "",
        "kind": "",
        "mentions": "",
        "group": "group_id",
        "status": "",
        "hidden": "is_hidden",
        "hidden_at": "",
        **LEFT_OUT,
    },
    (("author",), ("id", "created_at", "at")),
    risky_columns=RISKY_FOR_POSTS,
    likely={"author": "(creator|writer|owner|poster|createdby|postedby|by|username|screenname)(person)?(id)?"},
    doubted=("kind",),
)
LIKES = Shape(
    "like.added",
    {"user": "user_id account_id liker liker_id", "post": "post_id status_id", "at": f"{AT} liked_at", **LEFT_OUT},
    (("user",), ("post",)),
    risky_columns=RISKY_FOR_LIKES,
)
REACTIONS = Shape(
    "reaction.added",
    {
        "user": "user_id account_id",
        "post": "post_id status_id",
        "kind": "reaction reaction_kind reaction_type",
        "at": f"{AT} reacted_at",
        **LEFT_OUT,
    },
    (("user",), ("post",), ("kind",)),
    risky_columns=RISKY_FOR_REACTIONS,
)
NOTIFICATIONS = Shape(
    "notification.sent",
    {
        "user": "user_id recipient recipient_id",
        "key": "id",
        "at": AT,
        "actor": "actor_id",
        "post": "post_id",
        "extra": "",
        **LEFT_OUT,
    },
    (("user",), ("key",), ("at",)),
    risky_columns=risky_for_relations("custom"),
)

_PLACEHOLDER = "1"
_LIKE_A_BOOKMARK = re.compile("bookmark.+|saved?|saves|(read|watch)_?later")
_VISIBILITY = Vocabulary(("public", "followers", "private"), {}, null="public")
_STATUS = Vocabulary(
    ("live", "hidden", "skip", "deleted"),
    {"active": "live", "published": "live", "normal": "live", "removed": "deleted"},
    null="live",
)


class Draft(Struct, array_like=True):
    """A post whose id and links are still to be settled."""

    name: Reference
    created_ms: int | None
    links: dict[str, Reference]
    status: str
    """Deleted, hidden or shown; or live, if the file cannot say that a post is hidden."""
    event: PostCreated

    @property
    def seed(self) -> bytes:
        """The same on every run, and whatever else is in the file."""
        identity = self.name.key or self.name.own or (self.event.author, self.event.text, self.links, self.created_ms)
        return hashlib.blake2b(msgspec.json.encode(identity), digest_size=16).digest()


class DraftAboutPost(NamedTuple):
    post: Reference | None
    event: AnyReactionEvent | NotificationSent


def post_drafts(row: Row) -> Iterator[tuple[int, Draft]]:
    if (status := _status(row)) == "skip":
        row.report.counts["Rows marked `skip`"] += 1
        return
    visibility = "public" if status == "deleted" else cast(Visibility, row.keyword("visibility", _VISIBILITY))
    created_at, edited_at, at = row.time("created_at"), row.time("edited_at"), row.time("at")
    name = _name(row)
    check_date(name, created_at or (at if name.doubtful else None))
    created_ms = None
    if name.post_id is None:
        if not (dated := created_at or at):
            advice = "" if "created_at" in row.sources else ". Pass --columns created_at=NAME"
            raise InvalidValue(f"created_at: is empty, and the row has no snowflake id to take the date from{advice}")
        check_time(to_micros(dated), "created_at", system_clock())
        if (created_ms := to_micros(dated) // 1000) < EPOCH_MS:
            raise InvalidValue("created_at: post ids cannot be dated before the year 2000")

    stamp = at or max(filter(None, (created_at, edited_at)), default=NO_TIME)
    event = PostCreated(v=1, at=stamp, id=_PLACEHOLDER, author=row.id("author"), backfill=True)
    event.group, links = _group(row), {}
    if status == "deleted":
        with suppress(InvalidInput):  # but for its parent, these serve only to know the post again
            event.text, links = (row.text("text") or "")[:TEXT_CHARACTERS], _links(row)
    else:
        links = _links(row)
        event.text, event.visibility, event.edited_at = row.text("text") or "", visibility, edited_at
        event.tags, event.extra = row.labels("tags") or [], row.json_object("extra")
        if "repost_of" not in links:  # which has neither, though tables often call its kind `repost`
            event.kind, event.mentions = (
                _kind(row),
                [read_id(each, "mentions") for each in row.labels("mentions") or ()],
            )
        if event.group and "repost_of" in links:
            raise InvalidValue("group: a repost is in no group")
    admit_despite_misspelling(encode_event(event), system_clock())
    yield row.line, Draft(name, created_ms, links, status, event)


def reaction_drafts(row: Row) -> Iterator[tuple[int, DraftAboutPost]]:
    """A table with no kinds is one of likes."""
    if row.is_flagged(*DELETION):
        row.report.counts["Deleted rows skipped"] += 1
        return
    if not (kind := _kind(row) if "kind" in row.sources else LIKE):
        raise InvalidValue("kind: is empty")
    if _LIKE_A_BOOKMARK.fullmatch(kind) and not any(kind in each.codes.values() for each in row.sources["kind"]):
        advice = f"Pass --values kind.{kind}=bookmark, or kind.{kind}={kind} to let everyone see them"
        raise InvalidValue(f"kind: only `bookmark` is secret. {advice}")
    event = reaction_event(kind, removed=False, at=row.time("at") or NO_TIME, user=row.id("user"), post=_PLACEHOLDER)
    yield row.line, DraftAboutPost(read_reference(row.id("post"), "post", row.options.ids), event)


def notification_drafts(row: Row) -> Iterator[tuple[int, DraftAboutPost]]:
    if row.is_flagged(*DELETION):
        row.report.counts["Deleted rows skipped"] += 1
        return
    if not (at := row.time("at")):
        raise InvalidValue("at: is empty, and a notification is shown only for a while after its time")
    actor = row.id("actor") if row.optional("actor") else None
    event = NotificationSent(
        v=1, at=at, user=row.id("user"), key=row.id("key"), actor=actor, extra=row.json_object("extra")
    )
    yield row.line, DraftAboutPost(_link(row, "post") if "post" in row.sources else None, event)


def _group(row: Row) -> str | None:
    if not (cell := row.optional("group")):
        return None
    if cell in ("0", "-1") and not any(cell in each.codes.values() for each in row.sources["group"]):
        advice = f"If so, pass --values group.{cell}=, and else --values group.{cell}={cell}"
        raise InvalidValue(f"group: {cell} may stand for no group. {advice}")
    return read_id(cell, "group")


def _kind(row: Row) -> str | None:
    if not (cell := row.optional("kind")):
        return None
    try:
        return parse_word(cell.lower(), "kind")
    except InvalidValue as error:
        raise InvalidValue(f"{error}. Map it with {values_flag([('kind', [cell[:40]])])}") from None


def _name(row: Row) -> Reference:
    name = _link(row, "id") or Reference()
    if key := row.word("key"):
        key = parse_user_id(read_id(key, "key"), "key")
        if name.key not in (None, key):
            raise InvalidValue("key: --ids-as-keys gives this post its id as a key. Use --id-map, or --columns key=")
        return name._replace(key=key)
    return name


def _links(row: Row) -> dict[str, Reference]:
    return {field: link for field in LINK_FIELDS if field in row.sources and (link := _link(row, field))}


def _link(row: Row, field: str) -> Reference | None:
    filled = row.each(field)
    cell = next((each for each in filled if each != "0"), filled[0] if filled else None)
    if cell is None or (cell == "0" and field != "id" and not _zero_can_be_an_id(row)):
        return None
    return read_reference(read_id(cell, field), field, row.options.ids)


def _zero_can_be_an_id(row: Row) -> bool:
    return row.options.ids.foreign and row.options.ids.epoch_ms is None


def _status(row: Row) -> str:
    if row.is_flagged(*DELETION):
        return "deleted"
    status = row.keyword("status", _STATUS)
    if status != "live" or not row.has("status", "hidden", "hidden_at"):
        return status
    return "hidden" if row.is_flagged("hidden", "hidden_at") else "shown"
