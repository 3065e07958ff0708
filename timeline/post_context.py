"""Everything needed to judge and show some posts to one viewer, loaded in bulk."""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Self

from feedloom.schemas.ids import group_source, is_shared
from feedloom.storage.cache.tiers import Want
from feedloom.storage.counts.post_counts import ReadyCounts
from feedloom.storage.entries import Entry
from feedloom.storage.facts.groups import StoredGroup
from feedloom.storage.facts.reactions.repository import OwnReactions, Reacted, reaction_id
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.relations import Relationships
from feedloom.storage.facts.users import StoredUser
from feedloom.storage.repositories import Repositories
from feedloom.timeline.muted_words import matcher_of

LikelyAuthors = Mapping[int, str | None]
"""Post ids, each with its author if that is known. Authors only save round trips: a wrong one does no harm."""
NO_RELATIONSHIPS = Relationships()


def listed_in(entries: Iterable[Entry]) -> LikelyAuthors:
    return {post_id: None if is_shared(source) else source for post_id, source in entries}


@dataclass(slots=True)
class Viewer:
    id: str | None = None
    profile: StoredUser = field(default_factory=StoredUser)
    relationships: Relationships | None = None
    """None if each context must ask about its own authors."""
    reacted: Reacted = None

    @classmethod
    async def load(cls, data: Repositories, user: str | None, *also: Want, with_relationships: bool = False) -> Self:
        """A deleted user sees what anyone does. `also` shares the round trip, which is made even for no user."""
        await data.versions.current()
        profiles: dict[str, StoredUser] = {}
        relationships: dict[str, Relationships] = {}
        reacted: dict[str, Reacted] = {}
        users, shared = () if user is None else (user,), data.tiers.shared
        await data.tiers.fetch(
            data.users.records.want(users, profiles),
            data.relations.records.want(users if shared or with_relationships else (), relationships),
            data.reactions.reacted.want(users if shared else (), reacted),
            *also,
        )
        if user is None or profiles[user].deleted:
            return cls()
        return cls(user, profiles[user], relationships.get(user), reacted.get(user))

    def possible_reactions(self, ids: Collection[int]) -> list[str]:
        if self.id is None:
            return []
        return [
            reaction_id(self.id, each) for each in (ids if self.reacted is None else self.reacted.intersection(ids))
        ]


@dataclass(slots=True)
class PostContext:
    viewer: str | None
    relationships: Relationships
    """The viewer's, with at least every author and group here."""
    posts: dict[int, ReadyPost] = field(default_factory=dict)
    users: dict[str, StoredUser] = field(default_factory=dict)
    """The author of every post here."""
    groups: dict[str, StoredGroup] = field(default_factory=dict)
    """The group of every post here that has one."""
    counts: dict[int, ReadyCounts] = field(default_factory=dict)
    reactions: dict[str, OwnReactions] = field(default_factory=dict)
    """The viewer's. Those that are missing are none."""
    with_muted_word: Set[int] = frozenset()
    """Other people's posts here that have a word which the viewer mutes."""


class PostLoader:
    """Loads one context. What the memory lacks takes one round trip, or two if a post links to another.

    A `hot` context may take others' records that are half a second old. One that is not `shown` lacks counts and
    reactions, which only showing needs.
    """

    def __init__(self, data: Repositories, viewer: Viewer, *, hot: bool = False, shown: bool = True) -> None:
        self._data, self._viewer, self._hot, self._shown = data, viewer, hot, shown
        self._context = PostContext(viewer.id, viewer.relationships or NO_RELATIONSHIPS)
        self._asked: set[int] = set()
        if viewer.id is not None:
            self._context.users[viewer.id] = viewer.profile

    async def load(self, listed: LikelyAuthors) -> PostContext:
        await self._fetch(listed, listed)
        return await self._surround(self._context.posts.values(), ())

    async def around(self, post: ReadyPost, users: Mapping[str, StoredUser] | None = None) -> PostContext:
        """For a post, and any users, that are at hand already."""
        self._context.users |= users or {}
        self._context.posts[post.id] = post
        self._asked.add(post.id)
        return await self._surround([post], [post.id])

    async def _surround(self, subjects: Iterable[ReadyPost], uncounted: Collection[int]) -> PostContext:
        context = self._context
        users = context.users
        needy = [p for p in subjects if p.reply_to or p.quote_of or p.repost_of or p.author not in users]
        if linking := [post for post in needy if post.reply_to or post.quote_of or post.repost_of]:
            self._distrust_memory(
                {post.repost_of for post in linking if post.repost_of and post.author == context.viewer}
            )
            embedded = {linked for post in linking for linked in (post.quote_of, post.repost_of) if linked}
            near: dict[int, str | None] = dict.fromkeys(embedded | {p.reply_to for p in linking if p.reply_to})
            near.update(entry for post in linking for entry in post.nearby)
            await self._fetch(near, {*embedded, *uncounted} - context.counts.keys())
            inner = [context.posts[post_id] for post_id in embedded & context.posts.keys()]
            await self._fetch(dict.fromkeys(linked for post in inner for linked in post.needed_when_embedded), ())
            uncounted = ()
        if needy or uncounted:
            await self._fetch({}, uncounted)
        if matcher := matcher_of(self._viewer.profile):
            others = [post for post in context.posts.values() if post.author != context.viewer and post.open_json]
            context.with_muted_word = await matcher.find_in(others)
        if groups := {post.group for post in context.posts.values() if post.group}:
            await self._data.tiers.fetch_after_sync(
                self._data.groups.records.want(groups, context.groups, hot=self._hot)
            )
        if context.viewer is not None and (self._viewer.relationships is None or context.relationships.lacks_blockers):
            context.relationships = await self._relationships_here(context.viewer)
        return context

    async def _relationships_here(self, viewer: str) -> Relationships:
        relations, context, known = self._data.relations, self._context, self._viewer.relationships
        found = await relations.relationships_with(viewer, {post.author for post in context.posts.values()})
        groups = list(map(group_source, context.groups))
        found.subscriptions = known.subscriptions if known else await relations.subscriptions.among(viewer, groups)
        return found

    def _distrust_memory(self, own_originals: set[int]) -> None:
        """The viewer's repost shows at once, even if its original was made public only a moment before."""
        if self._hot and own_originals:
            self._hot, self._asked = False, self._asked - own_originals
            self._context.users = {user: each for user, each in self._context.users.items() if user == self._viewer.id}

    async def _fetch(self, listed: LikelyAuthors, counted: Collection[int]) -> None:
        """Also loads the authors of all posts so far."""
        data, context, hot, viewer = self._data, self._context, self._hot, self._viewer.id
        new = listed.keys() - self._asked if self._asked else listed
        authors = {*filter(None, listed.values()), *[post.author for post in context.posts.values()]}
        authors.difference_update(context.users)
        counted = counted if self._shown else ()
        self._asked.update(new)
        maybe_own = [each for each in new if listed[each] in (None, viewer)] if hot else []
        await data.tiers.fetch_after_sync(
            data.posts.records.want({*new}.difference(maybe_own) if maybe_own else new, context.posts, hot=hot),
            data.posts.records.want(maybe_own, context.posts),
            data.users.records.want(authors, context.users, hot=hot),
            data.post_counts.records.want(counted, context.counts, hot=hot),
            data.reactions.records.want(self._viewer.possible_reactions(counted), context.reactions),
        )
