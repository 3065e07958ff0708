"""What has come to a reader's home since a poll token was issued.

A token is a place in the log, not a post id, so a post that is delivered late or has a low id still comes after it.
"""

from collections.abc import Collection, Iterable, Mapping, Set
from itertools import takewhile, zip_longest
from typing import NamedTuple, get_args

import msgspec

from feedloom.schemas.ids import group_source, snowflake
from feedloom.storage.facts.groups import StoredGroup
from feedloom.storage.repositories import Repositories
from feedloom.streams.tail import Position
from feedloom.timeline.cursors import PollToken, decode_cursor, encode_cursor
from feedloom.timeline.filters import PostFilter
from feedloom.timeline.live.recent_changes import Change, RecentChange, RecentChanges
from feedloom.timeline.post_context import PostContext, PostLoader, Viewer
from feedloom.timeline.presenting import present_if_served
from feedloom.timeline.rules import HOME, why_hidden
from feedloom_client.views import HiddenReason, NewPosts, StreamEvent

_SHOWN_FOR_MS = 10 * 60_000
_EVENTS_PER_BATCH = 20


class Batch(NamedTuple):
    events: list[StreamEvent]
    token: PollToken
    more: bool = False
    sources: Set[str] | None = None
    """Those whose changes the reader cares about, if that was looked up."""


class LiveUpdates:
    def __init__(self, data: Repositories, recent_changes: RecentChanges) -> None:
        self._data, self._recent = data, recent_changes

    def token_for(self, position: Position, ids: Iterable[int]) -> str:
        """`position` is from before the page was read."""
        oldest = self._oldest_shown_id()
        recent = takewhile(oldest.__le__, ids)
        shown = tuple(each for each in recent if not self._recent.created_below(each, position))
        return encode_cursor(PollToken(position, shown, self._recent.generation))

    async def resume(self, poll: str | None) -> PollToken:
        """With no token, updates start now."""
        token = decode_cursor(poll, PollToken, "poll")
        await self._recent.prepare_for(token.position if token else ())
        token = token or PollToken(self._recent.position, (), self._recent.generation)
        self._recent.refuse_other_generation(token.generation)
        return token

    async def new_posts(self, reader: str, poll: str, limit: int, only: PostFilter | None = None) -> NewPosts:
        batch = await self._since(reader, await self.resume(poll), limit, ["created"], only, hot=False)
        posts = {int(event.post.id): event.post for event in batch.events if event.post}
        return NewPosts([posts[i] for i in sorted(posts, reverse=True)], encode_cursor(batch.token), batch.more)

    async def events(self, reader: str, token: PollToken, only: PostFilter | None = None) -> Batch:
        """All the streams of a process share each post's one load."""
        return await self._since(reader, token, _EVENTS_PER_BATCH, get_args(Change), only, hot=True)

    async def _since(
        self, reader: str, token: PollToken, limit: int, changes: Collection[Change], only: PostFilter | None, hot: bool
    ) -> Batch:
        self._recent.refuse_other_generation(token.generation)
        if not self._recent.has_changes_after(token.position):
            return Batch([], token)
        # The end is fixed first: a follow that was made before any of these posts is then among the relationships.
        end = self._recent.position
        viewer = await Viewer.load(self._data, reader, with_relationships=True)
        if not viewer.relationships:  # the reader is deleted
            return Batch([], PollToken(_later(token.position, end), (), token.generation), sources=set())
        sources = viewer.relationships.shown_sources | {reader}
        events: list[StreamEvent] = []
        count, judged = limit + 1, 0
        while True:
            self._recent.refuse_other_generation(token.generation)  # again, since it may change during any wait
            if not (recent_changes := self._recent.between(token.position, end, reader, sources, changes, count)):
                break
            context = await PostLoader(self._data, viewer, hot=hot).load(
                {each.post_id: each.author for each in recent_changes}
            )
            groups = await self._groups_of(recent_changes)
            for recent in recent_changes:
                if len(events) == limit or judged == self._data.bounds.hidden_entries:
                    return Batch(events, token, more=True, sources=sources)
                was_shown = recent.change == "created" and recent.post_id in token.shown
                token, judged = _past(token, recent), judged + 1
                if (
                    not was_shown
                    and _may_reach(context, recent, groups)
                    and (event := _judge(context, recent, token, only))
                ):
                    events.append(event)
            if len(recent_changes) < count:
                break
            count = min(2 * count, self._data.bounds.entries_per_round)
        oldest = self._oldest_shown_id()
        token = PollToken(
            _later(token.position, end), tuple(each for each in token.shown if each >= oldest), token.generation
        )
        if events:
            events[-1].poll = encode_cursor(token)
        return Batch(events, token, sources=sources)

    async def _groups_of(self, recent_changes: list[RecentChange]) -> Mapping[str, StoredGroup]:
        names = {group for each in recent_changes if (group := each.group)}
        return await self._data.groups.records.load(names) if names else {}

    def _oldest_shown_id(self) -> int:
        return snowflake(self._data.clock() // 1000 - _SHOWN_FOR_MS, 0, 0)


def _later(one: Position, other: Position) -> Position:
    return tuple(map(max, zip_longest(one, other, fillvalue=0)))


def _past(token: PollToken, recent: RecentChange) -> PollToken:
    position = _later(token.position, (*[0] * recent.partition, recent.offset + 1))
    return PollToken(position, tuple(each for each in token.shown if each != recent.post_id), token.generation)


def _may_reach(context: PostContext, recent: RecentChange, groups: Mapping[str, StoredGroup]) -> bool:
    """Else even a `delete` would tell too much, such as when a closed group wrote about a tag."""
    author, relationships = recent.author, context.relationships
    if author == context.viewer:
        return True
    if author in relationships.blocked:
        return False
    if not recent.is_in_group:
        return author in relationships.follows or not (author in context.users and context.users[author].private)
    if not (group := recent.group) or (access := groups[group].access) == "hidden":
        return False
    return access == "open" or group_source(group) in relationships.subscriptions


def _judge(context: PostContext, recent: RecentChange, token: PollToken, only: PostFilter | None) -> StreamEvent | None:
    stored = context.posts.get(recent.post_id)
    if stored is None or stored.author != recent.author:  # the event was refused, or is a stranger's
        return None
    if only and not stored.deleted and not only.passes(stored):  # a deleted post no longer has its kind
        return None
    if post := present_if_served(context, stored.id, HOME):
        if recent.change == "removed":  # it has been unhidden since, which a later change tells
            return None
        return StreamEvent("post" if recent.change == "created" else "edit", post.id, encode_cursor(token), post)
    reason = why_hidden(context, msgspec.structs.replace(stored, hidden=False), HOME)
    if _takes_away(recent.change, reason):
        return StreamEvent("delete", str(stored.id), encode_cursor(token))
    return None


def _takes_away(change: Change, reason: HiddenReason | None) -> bool:
    """Whether the change may be why the post is not on home. `reason` is why not, were it not hidden by a moderator."""
    match reason:
        case "private":
            return change == "restricted"
        case "not_following":  # a tag brought it
            return change in ("restricted", "retagged")
        case "muted_word":
            return change != "created"
        case "outside_group":
            return False
    return change == "removed"
