"""One difference between what is served and what the facts say."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from feedloom.schemas.ids import is_shared

Subject = str | int
"""A user, a group or a tag, or a post's id."""


class Finding(NamedTuple):
    subject: Subject
    problem: str
    """The same words on every look for as long as it lasts, even while the subject changes."""
    mend: Callable[[], Awaitable[object]]

    def __str__(self) -> str:
        kind = "post" if isinstance(self.subject, int) else "source" if is_shared(self.subject) else "user"
        return f"{kind} {self.subject}: {self.problem}"
