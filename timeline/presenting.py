"""Stored posts as the API returns them."""

import msgspec
from msgspec import UNSET

from feedloom.schemas.ids import created_at
from feedloom.schemas.times import from_micros
from feedloom.schemas.views import Author, Post, PostReference
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.reactions import Reaction, reaction_id
from feedloom.timeline.post_context import PostContext
from feedloom.timeline.rules import why_hidden

_encode = msgspec.json.encode


def present_if_served(context: PostContext, post_id: int, *, on_home: bool = False) -> Post | None:
    post = context.posts.get(post_id)
    return present(context, post) if post and not why_hidden(context, post, on_home=on_home) else None


def present(context: PostContext, post: StoredPost, *, embedded: bool = False) -> Post:
    author = context.users[post.author]
    shown = Post(
        id=str(post.id),
        key=post.key,
        author=Author(post.author, author.name, author.avatar_url),
        text=post.text,
        visibility=post.visibility,
        tags=list(post.tags),
        extra=post.extra,  # type: ignore[arg-type]  # still JSON, which the answer takes as it is
        created_at=created_at(post.id),
        edited_at=None if post.edited_micros is None else from_micros(post.edited_micros),
        counts=context.counts[post.id],
    )
    if post.reply_to:
        parent = context.posts.get(post.reply_to)
        shown.reply_to, shown.reply_to_author = str(post.reply_to), parent.author if parent else None
    if post.quote_of:
        shown.quote_of = _linked(context, post.quote_of, embedded)
    if post.repost_of:
        shown.repost_of = _linked(context, post.repost_of, embedded)
    if reaction := _reaction_to(context, post):
        shown.liked, shown.reposted = reaction.liked, str(reaction.repost) if reaction.repost else None
    return shown


def as_json(context: PostContext, post: StoredPost) -> bytes:
    """What `present` gives. Most posts look the same to everyone, and are joined from parts that are ready."""
    if post.reply_to or post.quote_of or post.repost_of or _reaction_to(context, post):
        return _encode(present(context, post))
    author = context.users[post.author]
    if not (post.json and author.json):
        shown = present(context, post)
        post.json = _encode(msgspec.structs.replace(shown, author=UNSET, counts=UNSET))[:-1]
        author.json = _encode(shown.author)
    return b'%b,"author":%b,"counts":%b}' % (post.json, author.json, _encode(context.counts[post.id]))


def _reaction_to(context: PostContext, post: StoredPost) -> Reaction | None:
    reaction = context.reactions.get(reaction_id(context.viewer, post.id)) if context.reactions else None
    return reaction if reaction and (reaction.liked or reaction.repost) else None


def _linked(context: PostContext, post_id: int, from_embedded: bool) -> PostReference:
    if from_embedded or why_hidden(context, context.posts.get(post_id)):
        return PostReference(str(post_id))
    return present(context, context.posts[post_id], embedded=True)
