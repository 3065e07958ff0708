"""Takes erased text out of the embedded log and its dead letters.

A record keeps its ids, links and time, so that a replay counts alike and a deleted post's key stays taken.
One that means nothing without its text is left blank.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from feedloom.schemas.events import (
    NOTIFICATION_CREATED,
    Event,
    PostCreated,
    PostDeleted,
    PostEdited,
    UserDeleted,
    UserUpdated,
    encode_event,
)
from feedloom.schemas.fields import decode_json
from feedloom.schemas.ids import key_digest, spell_post_id
from feedloom.schemas.topics import Topic
from feedloom.storage.sqlite.file import Connection
from feedloom.streams.admission import END_OF_TIME, admit, admit_despite_misspelling, judged_at
from feedloom.streams.log import Headers, Record
from feedloom.streams.webhooks import Webhook, decode_webhook
from feedloom_client.errors import InvalidInput
from feedloom_client.names import parse_user_id

TABLES = {
    "log_texts": "user TEXT, post INTEGER, topic TEXT, log_offset INTEGER, PRIMARY KEY (user, post, topic, log_offset)",
    "log_erased": "user TEXT, post INTEGER, PRIMARY KEY (user, post)",
    "log_rewrite": "erasure INTEGER PRIMARY KEY",
}
"""`log_rewrite` has a row for each erasure since the file was last rewritten."""
RECORDS_PER_STEP = 1_000

_WHOLE_USER = 0
_MAY_HOLD_TEXT = (Topic.POSTS, Topic.USERS, Topic.RELATIONS, Topic.WEBHOOKS, Topic.DEAD_LETTERS)
_TAG_TYPES = ("tag.followed", "tag.unfollowed")
_ALL_TEXT_TYPES = (*_TAG_TYPES, "notification.sent")
_TEXTLESS_TYPES = ("post.deleted", "post.hidden", "post.unhidden", "user.deleted", "user.suspended", "user.unsuspended")
_ERASED_LETTER = {"reason": b"it was refused, and its text has since been erased", "truncated": b"true"}


class Subject(NamedTuple):
    """Whose text a record holds. With no post, an erasure covers all that the user wrote."""

    user: str
    post: int = _WHOLE_USER


class _Names(msgspec.Struct):
    type: Any = None
    id: Any = None
    author: Any = None
    user: Any = None


_NAMES = msgspec.json.Decoder(_Names)
HEADERS = msgspec.msgpack.Decoder(Headers)


def note_record(db: Connection, record: Record) -> Record:
    """Lists the record under its subject. Returns it as it must be stored: without its text, if that is erased."""
    if subject := _subject_of(record):
        erased = "SELECT 1 FROM log_erased WHERE user = ? AND post IN (?, ?)"
        if db.execute(erased, (*subject, _WHOLE_USER)).fetchone():
            return _without_text(record)
        db.execute(
            "INSERT OR IGNORE INTO log_texts VALUES (?, ?, ?, ?)", (*subject, record.partition[0], record.offset)
        )
    return record


def forget_records(db: Connection, records: Iterable[Record]) -> None:
    listed = [(*subject, r.partition[0], r.offset) for r in records if (subject := _subject_of(r))]
    db.executemany("DELETE FROM log_texts WHERE (user, post, topic, log_offset) = (?, ?, ?, ?)", listed)


def erased_by(record: Record) -> Subject | None:
    """Only a deletion that a worker will apply counts."""
    if record.partition[0] in (Topic.POSTS, Topic.USERS) and _names_in(record).type in ("post.deleted", "user.deleted"):
        with suppress(InvalidInput):
            event = admit(record.value, judged_at(record))
            if isinstance(event, PostDeleted) and event.topic is record.partition[0]:
                return Subject(event.author, event.post_id)
            if isinstance(event, UserDeleted) and event.topic is record.partition[0]:
                return Subject(event.user)
    return None


def note_erased(db: Connection, subjects: Iterable[Subject]) -> None:
    if db.executemany("INSERT OR IGNORE INTO log_erased VALUES (?, ?)", subjects).rowcount > 0:
        db.execute("INSERT INTO log_rewrite SELECT COALESCE(MAX(erasure), 0) + 1 FROM log_rewrite")


def erase_some(db: Connection, subjects: list[Subject]) -> list[Subject]:
    """One bounded step. Returns the subjects that may have records left."""
    room = RECORDS_PER_STEP
    for done, (user, post) in enumerate(subjects):
        listed = db.execute(
            f"SELECT post, topic, log_offset FROM log_texts WHERE user = ? AND post {'=' if post else '>='} ? LIMIT ?",
            (user, post, room),
        ).fetchall()
        for its_post, topic, offset in listed:
            if record := stored_record(db, Topic(topic), offset):
                store_again(db, _without_text(record))
            forget = "DELETE FROM log_texts WHERE (user, post, topic, log_offset) = (?, ?, ?, ?)"
            db.execute(forget, (user, its_post, topic, offset))
        if not (room := room - max(1, len(listed))):
            return subjects[done if listed else done + 1 :]
    return []


def unfinished_erasures(db: Connection) -> list[Subject]:
    """Those that a crash interrupted."""
    left = "SELECT 1 FROM log_texts t WHERE t.user = e.user AND t.post"
    rows = db.execute(
        f"SELECT user, post FROM log_erased e WHERE EXISTS ({left} = e.post) OR (NOT post AND EXISTS ({left} > 0))"
    )
    return [Subject(*row) for row in rows]


def stored_record(db: Connection, topic: Topic, offset: int) -> Record | None:
    select = "SELECT appended, key, value, headers FROM log WHERE topic = ? AND log_offset = ?"
    row = db.execute(select, (topic, offset)).fetchone()
    return Record((topic, 0), offset, row[0], row[1], row[2], HEADERS.decode(row[3])) if row else None


def store_again(db: Connection, record: Record) -> None:
    db.execute(
        "UPDATE log SET key = ?, value = ?, headers = ? WHERE topic = ? AND log_offset = ?",
        (record.key, record.value, msgspec.msgpack.encode(record.headers), record.partition[0], record.offset),
    )


def _names_in(record: Record) -> _Names:
    try:
        return decode_json(_NAMES, record.value or b"")
    except InvalidInput:
        return _Names()


def _subject_of(record: Record) -> Subject | None:
    """A bad record may name its subject badly, or only in its key."""
    if record.partition[0] not in _MAY_HOLD_TEXT or (names := _names_in(record)).type in _TEXTLESS_TYPES:
        return None
    if record.partition[0] is Topic.RELATIONS and names.type not in _TAG_TYPES:
        return None
    for name in (names.author, names.user, (record.key or b"").decode(errors="replace")):
        if isinstance(name, str | int):
            with suppress(InvalidInput):
                return Subject(parse_user_id(name, "user"), _post_id(names.id))
    return None


def _post_id(name: object) -> int:
    with suppress(InvalidInput):
        return int(spell_post_id(name, "id")) if isinstance(name, str | int) else _WHOLE_USER
    return _WHOLE_USER


def _without_text(record: Record) -> Record:
    if record.partition[0] is Topic.DEAD_LETTERS:
        return record._replace(value=None, headers=tuple((dict(record.headers) | _ERASED_LETTER).items()))
    try:
        if record.partition[0] is Topic.WEBHOOKS:
            if (webhook := decode_webhook(record.value or b"")).type in _ALL_TEXT_TYPES:
                return record.blanked()
            return record._replace(value=_webhook_without_text(webhook).message.value)
        event = admit_despite_misspelling(record.value, judged_at(record))
    except InvalidInput:
        return record._replace(value=None)
    if event.type in _ALL_TEXT_TYPES:
        return record.blanked()
    return record._replace(value=encode_event(_event_without_text(event)))


def _webhook_without_text(webhook: Webhook) -> Webhook:
    """It may still have to be sent."""
    if webhook.type == NOTIFICATION_CREATED:
        data = msgspec.json.encode(msgspec.json.decode(webhook.data) | {"extra": {}})
    else:
        data = encode_event(_event_without_text(admit_despite_misspelling(bytes(webhook.data), END_OF_TIME)))
    return msgspec.structs.replace(webhook, data=msgspec.Raw(data))


def _event_without_text(event: Event) -> Event:
    match event:
        case PostCreated(key=key):
            digest = key_digest(key) if key else event.key_digest
            # Until the deletion is applied, nobody else should see the empty post.
            content: dict[str, Any] = {"text": "", "tags": [], "extra": {}, "kind": None, "mentions": []}
            event = msgspec.structs.replace(event, **content, key=None, key_digest=digest, visibility="private")
        case PostEdited():
            event = PostEdited(v=1, at=event.at, id=event.id, author=event.author)
        case UserUpdated():
            event = UserUpdated(v=1, at=event.at, user=event.user)
    return event
