"""What inboxes and outboxes hold: post ids with their authors, newest first."""

from typing import NamedTuple


class Entry(NamedTuple):
    post_id: int
    author: str
    """In an inbox or an outbox it is the source that the post came by, which may be a group or a tag."""
