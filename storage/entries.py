"""What inboxes and outboxes hold: post ids with their authors, newest first."""

from typing import NamedTuple


class Entry(NamedTuple):
    post_id: int
    author: str
