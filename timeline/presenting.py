"""Stored posts as the API returns them."""

import msgspec

from feedloom.schemas.views import Author, Post, PostReference
from feedloom.storage.facts.reactions import Reaction, reaction_id
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.timeline.post_context import PostContext
from feedloom.timeline.rules import why_hidden

_encode = msgspec.json.encode
_PLAIN_ENDING = (
    b',"reply_to":null,"reply_to_author":null,"quote_of":null,"repost_of":null,"liked":false,"reposted":null}'
)


def present_if_served(context: PostContext, post_id: int, *, on_home: bool = False) -> Post | None:
    post = context.posts.get(post_id)
    return present(context, post) if post and not why_hidden(context, post, on_home=on_home) else None


def present(context: PostContext, post: ReadyPost, *, embedded: bool = False) -> Post:
    author, content = context.users[post.author], post.content
    shown = Post(
        id=content.id,
        key=content.key,
        author=Author(post.author, author.name, author.avatar_url),
        text=content.text,
        visibility=content.visibility,
        tags=content.tags,
        extra=content.extra,  # type: ignore[arg-type]  # still JSON, which the answer takes as it is
        created_at=content.created_at,
        edited_at=content.edited_at,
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


def as_json(context: PostContext, post: ReadyPost) -> bytes:
    """What `present` gives. Most posts look the same to everyone, and are joined from parts that are ready."""
    if post.reply_to or post.quote_of or post.repost_of or (context.reactions and _reaction_to(context, post)):
        return _encode(present(context, post))
    if not (author := context.users[post.author]).json:
        author.json = _encode(Author(post.author, author.name, author.avatar_url))
    counts = _encode(context.counts[post.id])
    return b"".join((post.open_json, b',"author":', author.json, b',"counts":', counts, _PLAIN_ENDING))


def _reaction_to(context: PostContext, post: ReadyPost) -> Reaction | None:
    reaction = context.reactions.get(reaction_id(context.viewer, post.id)) if context.reactions else None
    return reaction if reaction and (reaction.liked or reaction.repost) else None


def _linked(context: PostContext, post_id: int, from_embedded: bool) -> PostReference:
    if from_embedded or why_hidden(context, context.posts.get(post_id)):
        return PostReference(str(post_id))
    return present(context, context.posts[post_id], embedded=True)
