"""The social rules. Every read path asks `why_hidden`, about the present state, so each rule is retroactive.

`consumers/verify/pull.py` states them again, to check them. Change both.
"""

from collections.abc import Callable, Container
from typing import NamedTuple

from feedloom.schemas.ids import group_source, tag_source
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.timeline.post_context import PostContext
from feedloom_client.views import HiddenReason, ShownReason


class Feed(NamedTuple):
    """What makes one kind of feed differ from another. Every feed leaves out what is muted."""

    brings: Callable[[PostContext, ReadyPost], object]
    """Whether the post comes from one of its sources."""
    has_any_reply: bool = False
    """Else it has only replies to those whom the viewer follows, and to its `members`."""
    members: Container[str] = ()


def why_hidden(context: PostContext, post: ReadyPost | None, feed: Feed | None = None) -> HiddenReason | None:
    """The first reason not to serve the post to the context's viewer, or None if there is none."""
    if post is None:
        return "unknown_post"
    author, relationships = context.users[post.author], context.relationships
    if post.deleted or author.deleted:
        return "deleted"
    if post.hidden or author.suspended:
        return "moderated"
    if feed and not feed.brings(context, post):
        return "not_following"
    if post.group and not _is_inside(context, post.group, post.author):
        return "outside_group"
    if post.author != context.viewer:
        is_for_anyone = post.visibility == "public" and (post.group or not author.private)
        if not is_for_anyone and (post.visibility == "private" or post.author not in relationships.follows):
            return "private"
        if post.author in relationships.blocked:
            return "blocked"
        if feed and post.author in relationships.muted:
            return "muted"
        if feed and post.reply_to and not (feed.has_any_reply or _knows_parent(context, post, feed.members)):
            return "reply_to_stranger"
        if feed and post.repost_of and post.author in relationships.reposts_off:
            return "reposts_off"
    if post.repost_of:
        original = context.posts.get(post.repost_of)
        if not original or original.repost_of or why_hidden(context, original) or not is_open(context, original):
            return "original_hidden"
        if feed and original.author in relationships.muted:
            return "original_hidden"
    if feed and context.with_muted_word and _has_muted_word(context, post):
        return "muted_word"
    return None


def is_open(context: PostContext, post: ReadyPost) -> bool:
    """Whether it is meant for anyone. In a group, the group's access decides that, and not the author's privacy."""
    if post.visibility != "public":
        return False
    return context.groups[post.group].access == "open" if post.group else not context.users[post.author].private


def why_on_home(context: PostContext, post: ReadyPost) -> ShownReason | None:
    """The first of the viewer's sources that brings it."""
    relationships = context.relationships
    if post.author == context.viewer:
        return "own"
    if post.author in relationships.follows and not post.group:
        return "following"
    if post.reply_to or post.repost_of or not (subscriptions := relationships.subscriptions):
        return None
    if post.group and group_source(post.group) in subscriptions:
        return "group"
    if is_open(context, post) and not subscriptions.isdisjoint(map(tag_source, post.content.tags)):
        return "tag"
    return None


HOME = Feed(why_on_home)


def tag_feed(source: str) -> Feed:
    def brings(context: PostContext, post: ReadyPost) -> bool:
        return not post.repost_of and is_open(context, post) and source in map(tag_source, post.content.tags)

    return Feed(brings, has_any_reply=True)


def group_feed(group: str) -> Feed:
    return Feed(lambda _, post: post.group == group and not post.reply_to)


def list_feed(members: Container[str]) -> Feed:
    return Feed(lambda _, post: post.author in members and not post.group, members=members)


def is_muted(context: PostContext, post: ReadyPost) -> bool:
    muted, original = context.relationships.muted, context.posts.get(post.repost_of) if post.repost_of else None
    if post.author in muted or (original and original.author in muted):
        return True
    return _has_muted_word(context, post)


def _has_muted_word(context: PostContext, post: ReadyPost) -> bool:
    return post.id in context.with_muted_word or post.repost_of in context.with_muted_word


def _is_inside(context: PostContext, group: str, author: str) -> bool:
    if (access := context.groups[group].access) != "closed":
        return access == "open"
    return author == context.viewer or group_source(group) in context.relationships.subscriptions


def _knows_parent(context: PostContext, reply: ReadyPost, members: Container[str]) -> bool:
    if (parent := context.posts.get(reply.reply_to or 0)) is None:
        return False
    if (other := parent.author) in (reply.author, context.viewer):
        return True
    relationships = context.relationships
    # Follows of a deleted user end with the deletion, though their rows take a while to erase.
    if other in relationships.muted or other in relationships.blocked or context.users[other].deleted:
        return False
    return other in relationships.follows or other in members
