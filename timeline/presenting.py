"""Stored posts as the API returns them."""

import msgspec

from feedloom.storage.facts.reactions.repository import OwnReactions, reaction_id
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.users import StoredUser
from feedloom.timeline.post_context import PostContext
from feedloom.timeline.rules import Feed, is_muted, why_hidden
from feedloom_client.names import LIKE
from feedloom_client.views import Author, Post, PostReference

_encode = msgspec.json.encode
_PLAIN_ENDING = (
    b',"reply_to":null,"reply_to_author":null,"quote_of":null,"repost_of":null,'
    b'"liked":false,"own_reactions":[],"reposted":null,"muted":false}'
)


def present_if_served(context: PostContext, post_id: int, feed: Feed | None = None) -> Post | None:
    post = context.posts.get(post_id)
    return present(context, post) if post and not why_hidden(context, post, feed) else None


def present(context: PostContext, post: ReadyPost, *, embedded: bool = False) -> Post:
    content, counts = post.content, context.counts[post.id]
    shown = Post(
        id=content.id,
        key=content.key,
        author=present_author(post.author, context.users[post.author]),
        text=content.text,
        visibility=content.visibility,
        tags=content.tags,
        extra=content.extra,  # type: ignore[arg-type]  # still JSON, which the answer takes as it is
        kind=content.kind,
        mentions=content.mentions,
        group=content.group,
        created_at=content.created_at,
        edited_at=content.edited_at,
        counts=counts.counts,
        reactions=counts.reactions,
        muted=is_muted(context, post),
    )
    if post.reply_to:
        parent = context.posts.get(post.reply_to)
        shown.reply_to, shown.reply_to_author = str(post.reply_to), parent.author if parent else None
    if post.quote_of:
        shown.quote_of = _linked(context, post.quote_of, embedded)
    if post.repost_of:
        shown.repost_of = _linked(context, post.repost_of, embedded)
    if own := _own_reactions(context, post):
        shown.liked, shown.own_reactions = LIKE in own.kinds, own.kinds
        shown.reposted = str(own.repost) if own.repost else None
    return shown


def present_author(user: str, stored: StoredUser) -> Author:
    return Author(user, stored.name, stored.avatar_url, stored.extra)  # type: ignore[arg-type]  # still JSON


def as_json(context: PostContext, post: ReadyPost) -> bytes:
    """What `present` gives."""
    return _encode(present(context, post)) if is_muted(context, post) else unmuted_as_json(context, post)


def unmuted_as_json(context: PostContext, post: ReadyPost) -> bytes:
    """Most posts look the same to everyone, and are joined from parts that are ready."""
    if post.reply_to or post.quote_of or post.repost_of or (context.reactions and _own_reactions(context, post)):
        return _encode(present(context, post))
    if not (author := context.users[post.author]).json:
        author.json = _encode(present_author(post.author, author))
    return b"".join((post.open_json, b',"author":', author.json, context.counts[post.id].json, _PLAIN_ENDING))


def _own_reactions(context: PostContext, post: ReadyPost) -> OwnReactions | None:
    own = context.reactions.get(reaction_id(context.viewer, post.id)) if context.reactions else None
    return own if own and (own.kinds or own.repost) else None


def _linked(context: PostContext, post_id: int, from_embedded: bool) -> PostReference:
    if from_embedded or why_hidden(context, context.posts.get(post_id)):
        return PostReference(str(post_id))
    return present(context, context.posts[post_id], embedded=True)
