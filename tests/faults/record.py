"""What one run saw. Times are Unix microseconds, from the one machine's clock."""

from typing import Any, Literal

from msgspec import Struct, field

from feedloom.schemas.events import AnyEvent
from feedloom.schemas.times import SECOND

NEVER = 2**62


class Write(Struct):
    fields: dict[str, Any]
    """Those that its event must have, `type` among them."""
    start: int
    end: int
    """NEVER if the client gave up: a frozen process may act on it at any later time."""
    outcome: Literal["acknowledged", "refused", "unknown"]


class Page(Struct):
    reader: str
    start: int
    end: int
    posts: list[tuple[str, str]]
    """The id and the text."""
    originals: list[str]
    """The posts that were shown inside reposts and quotes."""
    is_last: bool


class Polling(Struct):
    """A reader's polls of `home/new`, each with the token of the one before."""

    reader: str
    since: int
    """When the page came that gave the first token."""
    answers: list[Page] = field(default_factory=list)


class Ask(Struct):
    """An acknowledged follow of an account that may be private, or an approval."""

    user: str
    target: str
    is_approval: bool
    start: int
    end: int


class Fault(Struct):
    name: str
    start: int
    end: int


class Record(Struct):
    seed: int
    users: list[str]
    skew_micros: int = 0
    """How far any clock was wrong while its process could write."""
    writes: list[Write] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    """First pages of home."""
    pollings: list[Polling] = field(default_factory=list)
    asks: list[Ask] = field(default_factory=list)
    lag_0: list[tuple[int, int]] = field(default_factory=list)
    """When each status that said so was asked for, and when it came."""
    faults: list[Fault] = field(default_factory=list)
    mishaps: list[str] = field(default_factory=list)
    """Answers of 500, processes that ended unasked, and a site that did not recover."""
    log: list[AnyEvent] = field(default_factory=list)
    served: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each living user, what the API served once all had healed."""
    webhooks: list[dict[str, Any]] = field(default_factory=list)
    """Those that the endpoint took."""

    def sure_before(self, moment):
        """Whatever was acknowledged before the time that this returns must show at that moment."""
        return max((asked for asked, came in self.lag_0 if came + SECOND <= moment), default=0)

    @property
    def tag(self):
        return f"tag-{self.users[0]}"

    @property
    def group(self):
        return f"group-{self.users[0]}"
