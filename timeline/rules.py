"""The social rules. Every read path asks `why_hidden`, about the present state, so each rule is retroactive.

`consumers/verify/pull.py` states them again, to check them. Change both.
"""

from feedloom.schemas.views import HiddenReason
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.users import StoredUser
from feedloom.timeline.post_context import PostContext


def why_hidden(context: PostContext, post: ReadyPost | None, *, on_home: bool = False) -> HiddenReason | None:
    """The first reason not to serve the post to the context's viewer, or None if there is none."""
    if post is None:
        return "unknown_post"
    author, relationships = context.users[post.author], context.relationships
    if post.deleted or author.deleted:
        return "deleted"
    if post.hidden or author.suspended:
        return "moderated"
    if post.author != context.viewer:
        follow = post.author in relationships.follows
        if on_home and not follow:
            return "not_following"
        if post.visibility == "private" or not (follow or is_open(post, author)):
            return "private"
        if post.author in relationships.blocked:
            return "blocked"
        if on_home and post.author in relationships.muted:
            return "muted"
        if on_home and post.reply_to and not _knows_parent(context, post, context.posts.get(post.reply_to)):
            return "reply_to_stranger"
        if on_home and post.repost_of and post.author in relationships.reposts_off:
            return "reposts_off"
    if post.repost_of:
        original = context.posts.get(post.repost_of)
        if not original or original.repost_of or why_hidden(context, original):
            return "original_hidden"
        if not is_open(original, context.users[original.author]) or (
            on_home and original.author in relationships.muted
        ):
            return "original_hidden"
    if on_home and context.with_muted_word and _has_muted_word(context, post):
        return "muted_word"
    return None


def is_open(post: ReadyPost, author: StoredUser) -> bool:
    """Whether it is meant for anyone. A private account's `public` posts are for its followers."""
    return post.visibility == "public" and not author.private


def is_muted(context: PostContext, post: ReadyPost) -> bool:
    muted, original = context.relationships.muted, context.posts.get(post.repost_of) if post.repost_of else None
    if post.author in muted or (original and original.author in muted):
        return True
    return _has_muted_word(context, post)


def _has_muted_word(context: PostContext, post: ReadyPost) -> bool:
    return post.id in context.with_muted_word or post.repost_of in context.with_muted_word


def _knows_parent(context: PostContext, reply: ReadyPost, parent: ReadyPost | None) -> bool:
    if parent is None:
        return False
    if parent.author in (reply.author, context.viewer):
        return True
    # Follows of a deleted user end with the deletion, though their rows take a while to erase.
    return context.relationships.shows(parent.author) and not context.users[parent.author].deleted
