"""Which causes one user is shown."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from feedloom.runtime.concurrency import chunks
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.users import StoredUser
from feedloom.storage.notifications.cause import UNTIMED, Cause
from feedloom.storage.notifications.custom import Custom, custom_name
from feedloom.storage.notifications.groups import Causes, Standing
from feedloom.storage.repositories import Repositories
from feedloom.timeline.post_context import NO_RELATIONSHIPS, PostContext, PostLoader, Viewer
from feedloom.timeline.rules import is_muted, why_hidden
from feedloom_client.views import NotificationKind


@dataclass(slots=True)
class Group:
    """One whose post the user is served. Its causes are judged only as far as they are needed."""

    name: str
    kind: NotificationKind
    post: int | None
    unjudged: Causes
    reaction: str | None = None
    custom: Custom | None = None
    shown: list[Standing] = field(default_factory=list)
    judged: int = 0


class Judge:
    """For one user and one request."""

    def __init__(self, data: Repositories, viewer: Viewer) -> None:
        self._data, self._viewer, self._oldest = data, viewer, data.notifications.oldest_micros
        self.users: dict[str, StoredUser] = {}
        """At least the actor of every shown cause."""

    async def open(self, names: Collection[str], causes: Mapping[str, Causes] | None = None) -> list[Group]:
        """Those with a cause to show, each with its latest. `causes` stand in for all that the groups have."""
        data, common = self._data, {name: Cause.of_group(name) for name in names}
        newest, customs = dict(causes or {}), dict[str, Custom]()
        timed = [name for name, cause in common.items() if cause.kind not in UNTIMED and causes is None]
        custom_names = {name: custom_name(c.user, c.detail) for name, c in common.items() if c.kind == "custom"}
        await data.tiers.fetch_after_sync(
            data.cause_groups.newest.want(timed, newest),
            data.custom_notifications.records.want(custom_names.values(), customs),
        )
        ids = {cause.post for cause in common.values()} | {custom.post or 0 for custom in customs.values()}
        context = await PostLoader(data, self._viewer, shown=False).load(dict.fromkeys(ids - {0}))
        opened = [
            self._group(context, name, cause, newest.get(name), customs.get(custom_names.get(name, "")))
            for name, cause in common.items()
        ]
        await self.find(groups := [group for group in opened if group], 1)
        return [group for group in groups if group.shown]

    async def find(self, groups: Iterable[Group], count: int) -> None:
        """Judges on until each has so many shown causes, or has no more."""
        bounds = self._data.bounds
        while groups := [
            g for g in groups if len(g.shown) < count and any(g.unjudged) and g.judged < bounds.judged_notifications
        ]:
            taken = []
            for group in groups:
                standing, rest = group.unjudged
                if not standing:
                    standing, rest = (await self._data.cause_groups.load([group.name], rest))[group.name]
                    group.judged += bounds.cached_notifications - len(standing)
                size = max(count - len(group.shown), group.judged - len(group.shown))  # grows while many are hidden
                group.unjudged, group.judged = Causes(standing[size:], rest), group.judged + min(size, len(standing))
                taken.append((group, standing[:size]))
            actors, reposts = await self._shown_among([cause for _, some in taken for cause in some])
            for group, some in taken:
                group.shown += [
                    cause
                    for cause in some
                    if cause.actor in actors
                    and cause.micros >= self._oldest
                    and (not cause.reposts or not reposts.isdisjoint(cause.reposts))
                ]

    def _group(
        self, context: PostContext, name: str, common: Cause, causes: Causes | None, custom: Custom | None
    ) -> Group | None:
        post_id = custom.post if custom else common.post or None
        post = context.posts.get(post_id or 0)
        if post_id and (post is None or why_hidden(context, post) or is_muted(context, post)):
            return None
        if common.kind == "custom":
            if custom is None or custom.micros != common.micros:  # an earlier one of its key stands
                return None
            return Group(name, "custom", post_id, Causes([Standing(custom.actor or "", custom.micros)]), custom=custom)
        if common.kind == "post":
            kind = _how_addressed(context, post) if post else None
            return Group(name, kind, post_id, Causes([Standing(post.author, common.micros)])) if post and kind else None
        if causes is None or (post and post.author != context.viewer):
            return None
        return Group(name, common.kind, post_id, causes, common.detail or None)

    async def _shown_among(self, causes: Collection[Standing]) -> tuple[set[str], set[int]]:
        """The actors who may be shown, with the empty one of a custom notification, and the reposts that are served."""
        data, user, ties = self._data, self._viewer.id or "", self._viewer.relationships or NO_RELATIONSHIPS
        actors, users = {cause.actor for cause in causes} - {"", user}, self.users
        await data.tiers.fetch_after_sync(data.users.records.want(actors - users.keys(), users))
        actors = {
            each for each in actors - ties.muted - ties.blocked if not (users[each].deleted or users[each].suspended)
        }
        for some in chunks(actors if ties.lacks_blockers else (), data.bounds.entries_per_round):
            actors = actors - (await data.relations.relationships_with(user, some)).blocked
        reposts = {
            each: cause.actor for cause in causes if cause.reposts and cause.actor in actors for each in cause.reposts
        }
        served: set[int] = set()
        for ids in chunks(reposts, data.bounds.entries_per_round):
            context = await PostLoader(data, self._viewer, shown=False).load({each: reposts[each] for each in ids})
            served.update(each for each in ids if not why_hidden(context, context.posts.get(each)))
        return actors | {""}, served


def _how_addressed(context: PostContext, post: ReadyPost) -> NotificationKind | None:
    """One post gives one person only the first of these."""
    parent, quoted = (context.posts.get(linked or 0) for linked in (post.reply_to, post.quote_of))
    if parent and parent.author == context.viewer:
        return "reply"
    if quoted and quoted.author == context.viewer:
        return "quote"
    return "mention" if context.viewer in post.content.mentions else None
