"""A post as registers, under the author that each event names: a stranger's edit or delete is never read."""

from collections.abc import Iterator
from typing import Any, NamedTuple, assert_never

import msgspec
from msgspec import Raw, Struct

from feedloom.schemas.events import (
    LINK_FIELDS,
    AnyPostEvent,
    PostCreated,
    PostDeleted,
    PostEdited,
    PostHidden,
    PostUnhidden,
)
from feedloom.schemas.tables import POSTS
from feedloom.schemas.times import to_micros
from feedloom.storage.damage import Decoding
from feedloom.storage.entries import Entry
from feedloom.storage.facts.registers import (
    FINAL,
    PRESENT,
    REMOVED,
    encode_register,
    given_registers,
    is_removed,
    payload,
)
from feedloom.storage.store import Cell, Write
from feedloom_client.views import Visibility

EDITABLE = ("text", "visibility", "tags", "extra")
FIXED = ("kind", "mentions", "group")
_LINKS = "links"
_NO_EXTRA = Raw(b"{}")

_Fields = dict[str, Cell[str]]


class StoredPost(Struct):
    id: int
    author: str
    deleted: bool = False
    text: str = ""
    visibility: Visibility = "public"
    tags: list[str] = []
    extra: Raw = _NO_EXTRA
    """Kept as JSON, since decoded it may take 25 times the memory."""
    kind: str | None = None
    mentions: list[str] = []
    group: str | None = None
    edited_micros: int | None = None
    hidden: bool = False
    key: str | None = None
    reply_to: int | None = None
    quote_of: int | None = None
    repost_of: int | None = None

    def __post_init__(self) -> None:
        if type(self.extra) is not Raw:
            self.extra = Raw(msgspec.json.encode(self.extra)) if self.extra else _NO_EXTRA


class Link(NamedTuple):
    """A reply or a repost, as its target counts it."""

    post: Entry
    target: int
    is_repost: bool
    stamp: int
    removed: bool


def writes_of(event: AnyPostEvent) -> Iterator[Write[int, str]]:
    post = Entry(event.post_id, event.author)
    match event:
        case PostCreated():
            registers = _created_registers(event)
        case PostEdited():
            registers = given_registers(event, EDITABLE)
        case PostHidden():
            registers = {"standing": REMOVED}
        case PostUnhidden():
            registers = {"standing": PRESENT}
        case PostDeleted():
            return erasure_of(post)
        case _:
            assert_never(event)
    return _writes(post, registers, event.stamp)


def _created_registers(event: PostCreated) -> dict[str, bytes]:
    body = {field: getattr(event, field) for field in EDITABLE}
    body |= {field: value for field in FIXED if (value := getattr(event, field))}
    if event.edited_at:
        body["edited_micros"] = to_micros(event.edited_at)
    # The links outlive a deletion, and prove that this author created the post. Each spelling of them has a
    # cell of its own, so that what a superseded create was counted under can still be found and undone.
    links = {field: int(linked) for field in LINK_FIELDS if (linked := getattr(event, field))}
    position = " ".join([_LINKS, *(f"{field} {linked}" for field, linked in links.items())])
    registers = {position: encode_register(links), "body": encode_register(body)}
    if event.key:
        registers["key"] = encode_register(event.key)
    return registers


def as_stored(event: PostCreated) -> StoredPost:
    """The post, if nothing else has happened to it."""
    links: dict[str, Any] = {field: int(linked) for field in LINK_FIELDS if (linked := getattr(event, field))}
    edited_micros = to_micros(event.edited_at) if event.edited_at else None
    body: dict[str, Any] = {field: getattr(event, field) for field in (*EDITABLE, *FIXED)}
    return StoredPost(event.post_id, event.author, edited_micros=edited_micros, key=event.key, **body, **links)


def erasure_of(post: Entry) -> Iterator[Write[int, str]]:
    return _writes(post, dict.fromkeys(("body", "key", *EDITABLE), REMOVED), FINAL)


def assemble(post_id: int, cells: list[Cell[str]]) -> StoredPost | None:
    with Decoding(POSTS, post_id):
        return _assemble(post_id, cells)


def _assemble(post_id: int, cells: list[Cell[str]]) -> StoredPost | None:
    if len(cells) == 2 and cells[0].stamp != FINAL:  # most are a plain post that nothing has changed
        author, _, field = cells[0].position.partition("/")
        if field == "body" and cells[1].position == f"{author}/{_LINKS}":
            return StoredPost(post_id, author, **_value(cells[0]))
    creators = _creators(cells)
    if not creators:
        return None
    author = min(creators)  # when two creates race for an id, every reader picks the same one
    fields = creators[author]
    links = _value(max(_link_cells(fields), key=lambda cell: (cell.stamp, cell.value)))
    if any(cell.stamp == FINAL for cell in fields.values()):
        return StoredPost(post_id, author, deleted=True, **links)

    values = _value(fields["body"])
    if edits := {field: fields[field] for field in EDITABLE if field in fields}:
        values |= {field: _value(cell) for field, cell in edits.items()}
        values["edited_micros"] = max(cell.stamp for cell in edits.values())
    if "repost_of" in links:
        values["text"] = ""
    key = _value(fields["key"]) if "key" in fields else None
    hidden = "standing" in fields and is_removed(fields["standing"].value)
    return StoredPost(post_id, author, hidden=hidden, key=key, **links, **values)


def links_of(post_id: int, cells: list[Cell[str]]) -> list[Link]:
    """What the post replies to or reposts, and as removals, what any losing create of its id did."""
    if not any(f"/{_LINKS} " in cell.position for cell in cells) or not (post := assemble(post_id, cells)):
        return []
    links: dict[tuple[str, int, bool], Link] = {}
    for author, fields in _creators(cells).items():
        for cell in sorted(_link_cells(fields), key=lambda cell: cell.stamp):
            with Decoding(POSTS, post_id):
                targets = dict(_value(cell))
            for field, target in targets.items():
                if field != "quote_of":
                    own, is_repost = author == post.author, field == "repost_of"
                    stamp = FINAL if post.deleted and own else cell.stamp
                    removed = post.deleted or not own or getattr(post, field) != target
                    links[author, target, is_repost] = Link(Entry(post_id, author), target, is_repost, stamp, removed)
    return list(links.values())


def _writes(post: Entry, registers: dict[str, bytes], stamp: int) -> Iterator[Write[int, str]]:
    return (Write([post.post_id], f"{post.author}/{field}", register, stamp) for field, register in registers.items())


def fields_by_author(cells: list[Cell[str]]) -> dict[str, _Fields]:
    by_author: dict[str, _Fields] = {}
    for cell in cells:
        author, _, field = cell.position.partition("/")
        by_author.setdefault(author, {})[field] = cell
    return by_author


def _creators(cells: list[Cell[str]]) -> dict[str, _Fields]:
    return {a: fields for a, fields in fields_by_author(cells).items() if "body" in fields and _link_cells(fields)}


def _link_cells(fields: _Fields) -> list[Cell[str]]:
    return [cell for field, cell in fields.items() if field.startswith(_LINKS)]


def _value(cell: Cell[str]) -> Any:
    return msgspec.json.decode(payload(cell.value))
