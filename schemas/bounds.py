"""Internal sizes. They are fields so that tests can shrink them until a few users cross every boundary."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bounds:
    followers_per_page: int = 1_000
    """Leases read at a time by a fan-out. A fan-out of that many rows is long, and takes turns."""
    copied_entries: int = 200
    """Outbox entries that an activation copies into an inbox."""
    cells_per_page: int = 5_000
    """Cells read at a time from a partition that is wanted whole."""
    entries_per_read: int = 1_000
    """The most entries that a page lists at a time while it skips hidden ones."""
    entries_per_round: int = 128
    """The most entries whose posts are loaded at a time."""
    entries_per_run: int = 500
    """Old entries that a deep page lists ahead, and caches for the pages after it."""
    outboxes_per_read: int = 400
    """Outboxes that a request reads at a time."""
    celebrity_heads: int = 200
    """Outbox heads that one request loads. It reads only what it needs of the other celebrities' outboxes."""
    hidden_entries: int = 5_000
    """Hidden entries after which a page may come back short."""
    stale_inbox_entries: int = 1_000
    """Inbox entries by unfollowed authors after which a read ignores the inbox."""
    remembered_originals: int = 50
    """Originals whose repost was shown, that a cursor keeps from showing again."""
    blockers: int = 500
    """Blocks aimed at a reader that home loads up front. With more, it asks about the authors of each round."""
    outbox_head: int = 64
    """An author's newest post ids that are cached."""
    oldest_replies: int = 128
    """A post's oldest replies that are cached for threads."""
    counted_follows: int = 1_000
    """Follows of each user that one read counts for many profiles. A user who has more takes further reads."""
    cached_notifications: int = 128
    """A user's newest groups of notifications that are cached, and the newest causes of each."""
    judged_notifications: int = 5_000
    """The unseen groups that the unread count looks at, and the causes of one group, to find those that are shown."""
    reaction_rows: int = 500
    """With more, the cache does not list the posts that a user has reacted to, and each post is asked about."""
    recent_reactions: int = 1_000
    """A user's newest reactions that are cached for ranking."""
    erased_per_step: int = 1_000
    members_per_write: int = 100
    first_shard_rows: int = 50_000
    """Part of the stored format, like `overflow_shards`: another value would count members twice."""
    overflow_shards: int = 64
