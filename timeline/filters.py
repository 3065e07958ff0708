"""Which posts a page was asked for."""

from collections.abc import Collection
from typing import NamedTuple

from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom_client.errors import InvalidValue
from feedloom_client.names import parse_word

_MOST_KINDS = 50


class PostFilter(NamedTuple):
    kinds: frozenset[str]
    """With none, any post will do."""
    replies: bool
    reposts: bool

    def passes(self, post: ReadyPost) -> bool:
        if (post.reply_to and not self.replies) or (post.repost_of and not self.reposts):
            return False
        return not self.kinds or post.kind in self.kinds


def post_filter(kinds: Collection[str] | None = None, replies: bool = True, reposts: bool = True) -> PostFilter | None:
    """None if every post passes."""
    if not kinds and replies and reposts:
        return None
    if len(kinds or ()) > _MOST_KINDS:
        raise InvalidValue(f"kind: at most {_MOST_KINDS} at a time")
    return PostFilter(frozenset(parse_word(kind, "kind") for kind in kinds or ()), replies, reposts)
