"""Every table, declared once for both stores. Each maps (key, position) to one stamped blob."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

K = TypeVar("K", str, int)
P = TypeVar("P", str, int)


@dataclass(frozen=True, eq=False)
class Table(Generic[K, P]):
    """Text positions ascend. Integer positions are post ids, and descend."""

    name: str
    key_name: str
    key_type: type[K]
    position_name: str
    position_type: type[P]
    derived: bool = False
    """Its cells expire and may be lost; the inbox version says when they were."""
    has_text: bool = False
    """It holds what users wrote, of which erasure must leave no copy."""
    expiring: bool = False
    """Some of its cells expire."""
    checked: bool = False
    """A read checks each cell against the facts, so one that comes back after it expired does no harm."""
    conditional: bool = False
    """It takes `compare_and_set` only, because Cassandra cannot order those against plain writes."""

    @property
    def descending(self) -> bool:
        return self.position_type is int


META = Table("meta", "scope", str, "name", str, expiring=True)
PROGRESS = Table("progress", "scope", str, "log_partition", str, expiring=True)
NODES = Table("nodes", "node", int, "field", str, conditional=True)
NAMES = Table("names", "name", str, "field", str, expiring=True, conditional=True)

POSTS = Table("posts", "post", int, "field", str, has_text=True)
USERS = Table("users", "user", str, "field", str, has_text=True)
OUTBOX = Table("outbox", "author", str, "post", int)
SHARED_OUTBOX = Table("shared_outbox", "source_and_period", str, "post", int)
OUTBOX_PERIODS = Table("outbox_periods", "source", str, "period", int)
POST_SOURCES = Table("post_sources", "post", int, "source", str)
"""Each group and tag under which a post was ever listed, so that their readers hear when it is taken away."""
REPLIES = Table("replies", "parent", int, "post", int)
REPOSTS = Table("reposts", "original", int, "post", int)
STRAY_EDITS = Table("stray_edits", "author", str, "post", int)
"""Edits that came with no create by their author, so that erasure finds their text too."""
RELATIONS = Table("relations", "user", str, "relation", str)
FOLLOW_REQUESTS = Table("follow_requests", "target", str, "user", str)
GROUPS = Table("groups", "group_id", str, "field", str)
SUBSCRIPTIONS = Table("subscriptions", "user", str, "source", str, has_text=True)
LISTS = Table("lists", "user", str, "list_and_target", str)
LISTED_IN = Table("listed_in", "target", str, "user_and_list", str)
REACTIONS = Table("reactions", "user", str, "reaction", str)
OWN_REACTIONS = Table("own_reactions", "user_and_post", str, "kind", str)
REACTIONS_BY_POST = Table("reactions_by_post", "post_and_kind", str, "time_and_user", str, expiring=True, checked=True)
REACTIONS_BY_USER = Table("reactions_by_user", "user_and_kind", str, "time_and_post", str, expiring=True, checked=True)
OWN_REPOSTS = Table("own_reposts", "user_and_original", str, "repost", int)
SENT_NOTIFICATIONS = Table("sent_notifications", "user", str, "key_digest", str, has_text=True)
SEEN = Table("seen", "user", str, "field", str)
CAUSE_TIMES = Table("cause_times", "act", str, "kind_and_time", str)
CAUSES = Table("causes", "group_name", str, "time_and_actor", str, expiring=True)
WAITING_CAUSES = Table("waiting_causes", "post", int, "cause", str, expiring=True)
NOTIFICATIONS = Table("notifications", "user", str, "time_and_group", str, expiring=True)
MEMBERS = Table("members", "shard", str, "member", str, conditional=True)
COUNTS = Table("counts", "subject", str, "shard", str)

ACTIVE_FOLLOWERS = Table("active_followers", "author", str, "reader", str, derived=True)
INBOX = Table("inbox", "reader", str, "post", int, derived=True)
COVERAGE = Table("coverage", "reader", str, "field", str, derived=True)
NOTIFIED_AT = Table("notified_at", "user", str, "field", str, derived=True)
PULLED_AUTHORS = Table("pulled_authors", "scope", str, "author", str, derived=True)

ALL_TABLES: tuple[Table[Any, Any], ...] = (
    *(META, PROGRESS, NODES, NAMES),
    *(POSTS, USERS, OUTBOX, REPLIES, REPOSTS, STRAY_EDITS, RELATIONS, FOLLOW_REQUESTS),
    *(REACTIONS, OWN_REACTIONS, REACTIONS_BY_POST, REACTIONS_BY_USER, OWN_REPOSTS, MEMBERS, COUNTS),
    *(SHARED_OUTBOX, OUTBOX_PERIODS, POST_SOURCES, GROUPS, SUBSCRIPTIONS, LISTS, LISTED_IN),
    *(SENT_NOTIFICATIONS, SEEN, CAUSE_TIMES, CAUSES, WAITING_CAUSES, NOTIFICATIONS),
    *(ACTIVE_FOLLOWERS, INBOX, COVERAGE, NOTIFIED_AT, PULLED_AUTHORS),
)
FORMAT_VERSION = 3
"""It rises with each release that stores something which the last one would misread."""
