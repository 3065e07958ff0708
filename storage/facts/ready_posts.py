"""A post as the caches keep it: the few fields that the rules need, and its content as JSON that is ready to serve."""

from datetime import datetime
from typing import Self

import msgspec
from msgspec import Raw, Struct

from feedloom.schemas.ids import created_at
from feedloom.schemas.times import from_micros
from feedloom.storage.cache.codecs import Codec
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import StoredPost
from feedloom_client.views import Visibility


class PostContent(Struct):
    """The fields of an answer that depend on no viewer, and on no other record."""

    id: str
    key: str | None
    text: str
    visibility: Visibility
    tags: list[str]
    extra: Raw
    kind: str | None
    mentions: list[str]
    group: str | None
    created_at: datetime
    edited_at: datetime | None


_CONTENT = msgspec.json.Decoder(PostContent)


class ReadyPost(Struct, array_like=True, gc=False):
    id: int
    author: str
    open_json: bytes = b""
    """Its content, without the closing brace."""
    visibility: Visibility = "public"
    deleted: bool = False
    hidden: bool = False
    reply_to: int | None = None
    quote_of: int | None = None
    repost_of: int | None = None
    kind: str | None = None
    group: str | None = None
    nearby: tuple[Entry, ...] = ()
    """The posts that showing it needed when it was cached, so that they and their authors are fetched at once."""

    @classmethod
    def of(cls, post: StoredPost) -> Self:
        edited_at = None if post.edited_micros is None else from_micros(post.edited_micros)
        written = (post.text, post.visibility, post.tags, post.extra, post.kind, post.mentions, post.group)
        content = PostContent(str(post.id), post.key, *written, created_at(post.id), edited_at)
        standing, links = (post.visibility, post.deleted, post.hidden), (post.reply_to, post.quote_of, post.repost_of)
        return cls(post.id, post.author, msgspec.json.encode(content)[:-1], *standing, *links, post.kind, post.group)

    @property
    def content(self) -> PostContent:
        return _CONTENT.decode(self.open_json + b"}")

    @property
    def needed_when_embedded(self) -> list[int]:
        """It is judged by its own original, and names its parent's author."""
        return [linked for linked in (self.reply_to, self.repost_of) if linked]


CODEC = Codec(msgspec.msgpack.encode, msgspec.msgpack.Decoder(ReadyPost).decode, lambda encoded: 220 + len(encoded))
