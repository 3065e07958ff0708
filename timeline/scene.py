"""Everything needed to judge and show some posts to one viewer, loaded in bulk."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from feedloom.schemas.views import PostCounts
from feedloom.storage.post_cells import StoredPost
from feedloom.storage.reactions import Reacted, Reaction, reaction_id
from feedloom.storage.relations import Ties
from feedloom.storage.repositories import Repositories
from feedloom.storage.tiers import Want
from feedloom.storage.users import StoredUser

Listed = Mapping[int, str | None]
"""Post ids, each with its author if that is known. Authors only save round trips: a wrong one does no harm."""


@dataclass(slots=True)
class Viewer:
    id: str | None = None
    profile: StoredUser = field(default_factory=StoredUser)
    ties: Ties | None = None
    """None if each scene must ask about its own authors."""
    reacted: Reacted = None

    @classmethod
    async def load(cls, data: Repositories, user: str | None, *also: Want, with_ties: bool = False) -> Self:
        """A deleted user sees what anyone does. `also` shares the round trip."""
        profiles: dict[str, StoredUser] = {}
        ties: dict[str, Ties] = {}
        reacted: dict[str, Reacted] = {}
        users, shared = () if user is None else (user,), data.tiers.shared
        await data.tiers.fetch(
            data.users.records.want(users, profiles),
            data.relations.records.want(users if shared or with_ties else (), ties),
            data.reactions.reacted.want(users if shared else (), reacted),
            *also,
        )
        if user is None or profiles[user].deleted:
            return cls()
        return cls(user, profiles[user], ties.get(user), reacted.get(user))

    def possible_reactions(self, ids: Collection[int]) -> list[str]:
        if self.id is None:
            return []
        return [
            reaction_id(self.id, each) for each in (ids if self.reacted is None else self.reacted.intersection(ids))
        ]


@dataclass(slots=True)
class Scene:
    viewer: str | None
    ties: Ties
    """The viewer's, with at least every author here."""
    posts: dict[int, StoredPost] = field(default_factory=dict)
    users: dict[str, StoredUser] = field(default_factory=dict)
    """The author of every post here."""
    counts: dict[int, PostCounts] = field(default_factory=dict)
    reactions: dict[str, Reaction] = field(default_factory=dict)
    """The viewer's. Those that are missing are none."""


class Staging:
    """Loads one scene. With a warm cache that is one round trip, or two if a post links to another.

    A `hot` scene may take others' records from this process's memory. One that is not `shown` lacks counts and
    reactions, which only showing needs.
    """

    def __init__(self, data: Repositories, viewer: Viewer, *, hot: bool = False, shown: bool = True) -> None:
        self._data, self._viewer, self._hot, self._shown = data, viewer, hot, shown
        self._scene = Scene(viewer.id, viewer.ties or Ties())
        self._asked: set[int] = set()
        if viewer.id is not None:
            self._scene.users[viewer.id] = viewer.profile

    async def load(self, listed: Listed) -> Scene:
        await self._fetch(listed, listed)
        return await self._surround(self._scene.posts.values(), ())

    async def around(self, post: StoredPost, users: Mapping[str, StoredUser] | None = None) -> Scene:
        """For a post, and any users, that are at hand already."""
        self._scene.users |= users or {}
        self._scene.posts[post.id] = post
        self._asked.add(post.id)
        return await self._surround([post], [post.id])

    async def _surround(self, subjects: Iterable[StoredPost], uncounted: Collection[int]) -> Scene:
        scene = self._scene
        if linking := [post for post in subjects if post.reply_to or post.quote_of or post.repost_of]:
            self._distrust_memory(
                {post.repost_of for post in linking if post.repost_of and post.author == scene.viewer}
            )
            embedded = {linked for post in linking for linked in (post.quote_of, post.repost_of) if linked}
            near: dict[int, str | None] = dict.fromkeys(embedded | {p.reply_to for p in linking if p.reply_to})
            near.update(entry for post in linking for entry in post.nearby)
            await self._fetch(near, {*embedded, *uncounted} - scene.counts.keys())
            inner = [scene.posts[post_id] for post_id in embedded & scene.posts.keys()]
            await self._fetch(dict.fromkeys(linked for post in inner for linked in post.needed_when_embedded), ())
            uncounted = ()
        await self._fetch({}, uncounted)
        if scene.viewer is not None and (self._viewer.ties is None or scene.ties.lacks_blockers):
            scene.ties = await self._data.relations.ties_with(scene.viewer, {p.author for p in scene.posts.values()})
        return scene

    def _distrust_memory(self, own_originals: set[int]) -> None:
        """The viewer's repost shows at once, even if its original was made public only a moment before."""
        if self._hot and own_originals:
            self._hot, self._asked = False, self._asked - own_originals
            self._scene.users = {user: each for user, each in self._scene.users.items() if user == self._viewer.id}

    async def _fetch(self, listed: Listed, counted: Collection[int]) -> None:
        """Also loads the authors of all posts so far."""
        data, scene, hot, viewer = self._data, self._scene, self._hot, self._viewer.id
        new = listed.keys() - self._asked
        authors = {post.author for post in scene.posts.values()}.union(
            filter(None, listed.values())
        ) - scene.users.keys()
        counted = counted if self._shown else ()
        if not (new or authors or counted):
            return
        self._asked |= new
        maybe_own = {post_id for post_id, author in listed.items() if author is None or author == viewer} & new
        await data.tiers.fetch(
            data.posts.records.want(new - maybe_own, scene.posts, hot=hot),
            data.posts.records.want(maybe_own, scene.posts),
            data.users.records.want(authors, scene.users, hot=hot),
            data.post_counts.records.want(counted, scene.counts, hot=hot),
            data.reactions.records.want(self._viewer.possible_reactions(counted), scene.reactions),
        )
