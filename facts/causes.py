"""Lists the notifications that some events cause. Like an inbox row, each is a hint that a page checks again."""

from collections.abc import AsyncGenerator, Collection, Iterator, Mapping, Sequence

from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas import events
from feedloom.schemas.events import Event
from feedloom.schemas.ids import created_micros, key_digest
from feedloom.storage.notifications.cause import OF_FOLLOWS, UNTIMED, Cause, CauseKind
from feedloom.storage.notifications.times import is_first
from feedloom.storage.notifications.waiting import NewCause
from feedloom.storage.repositories import Repositories
from feedloom_client.names import BOOKMARK

_WAITING_AT_ONCE = 1_000


class CauseWriter:
    """It is safe to repeat, in any order, in several processes at once."""

    def __init__(self, data: Repositories) -> None:
        self._data = data

    async def note(self, applied: Sequence[tuple[Event, bool]]) -> AsyncGenerator[list[Cause], None]:
        """Call it once the events' facts are written. It yields the causes of those that are marked as news."""
        caused = [NewCause(*cause, is_news) for event, is_news in applied for cause in _causes_of(event)]
        changed = [cause for event, _ in applied for cause in _acts_changed_by(event)]
        deleted = {event.post_id for event, _ in applied if isinstance(event, events.PostDeleted)}
        for post in (await self._data.posts.load(deleted)).values() if deleted else ():
            changed += [Cause("repost", "", post.author, 0, post.repost_of)] if post.repost_of else []
        if caused or changed:
            yield await self._list(await self._firsts_among(caused, changed))
        if created := {event.post_id for event, _ in applied if isinstance(event, events.PostCreated)}:
            async for waiting in async_chunks(self._data.waiting_causes.of(created), _WAITING_AT_ONCE):
                yield await self._list(waiting)

    async def _firsts_among(self, caused: Sequence[NewCause], changed: Sequence[Cause]) -> list[NewCause]:
        """Puts those in their groups that are the first time of their act, and are recent enough to be shown."""
        data, timed = self._data, [each.cause for each in caused if each.cause.kind not in UNTIMED]
        times, oldest = (
            await data.cause_times.note(timed, {cause.act for cause in changed}),
            data.notifications.oldest_micros,
        )
        firsts = [each for each in caused if each.cause.kind in UNTIMED or is_first(each.cause, times)]
        firsts = [each for each in firsts if each.cause.micros >= oldest]
        await data.cause_groups.add([each.cause for each in firsts], data.notifications.row_seconds)
        groups = {c._replace(micros=at).group for c in changed for at in times.get((c.act, c.kind), ()) if at >= oldest}
        await data.cause_groups.newest.invalidate(groups)
        return firsts

    async def _list(self, causes: Sequence[NewCause]) -> list[Cause]:
        data = self._data
        authors = await self._authors(causes)
        addressed = [
            (cause._replace(user=cause.user or authors[author_of]), is_news)
            for cause, author_of, is_news in causes
            if cause.user or author_of in authors
        ]
        addressed = [(cause, is_news) for cause, is_news in addressed if cause.user != cause.actor]
        await data.notifications.add([cause for cause, _ in addressed])
        return [cause for cause, is_news in addressed if is_news]

    async def _authors(self, causes: Collection[NewCause]) -> Mapping[int, str]:
        data, ids = self._data, {each.author_of for each in causes if each.author_of}
        authors = {post.id: post.author for post in (await data.posts.load(ids)).values()} if ids else {}
        if unknown := ids - authors.keys():
            waiting = [each for each in causes if each.author_of in unknown]
            await data.waiting_causes.add(waiting, data.notifications.row_seconds)
            authors |= {post.id: post.author for post in (await data.posts.load_uncached(unknown)).values()}
        return authors


def _causes_of(event: Event) -> Iterator[tuple[Cause, int]]:
    """Each with the post whose author is its recipient, or with 0 if it names one."""
    if isinstance(event, events.NotificationSent):  # which an import brings too
        yield Cause("custom", event.user, event.actor or "", event.stamp, detail=key_digest(event.key)), 0
    if event.backfill:
        return
    match event:
        case events.LikeAdded() | events.ReactionAdded():
            yield from ((cause, cause.post) for cause in _acts_changed_by(event))
        case events.FollowAdded(approved=approved):
            yield _of_follow("follow_accepted" if approved else "follow", event), 0
        case events.FollowRequested():
            yield _of_follow("follow_request", event), 0
        case events.PostCreated() if event.repost_of:
            yield from ((cause, cause.post) for cause in _acts_changed_by(event))
        case events.PostCreated() if event.reply_to or event.quote_of or event.mentions:
            cause = Cause("post", "", event.author, created_micros(event.post_id), event.post_id)
            yield from ((cause, int(linked)) for linked in (event.reply_to, event.quote_of) if linked)
            yield from ((cause._replace(user=user), 0) for user in event.mentions)


def _acts_changed_by(event: Event) -> list[Cause]:
    """The causes that may hold, or cease to, because of it."""
    if isinstance(event, events.AnyReactionEvent) and event.kind != BOOKMARK:
        return [Cause("reaction", "", event.user, event.stamp, int(event.post), event.kind)]
    if isinstance(event, events.FollowAdded | events.FollowRequested | events.FollowRemoved):
        return [_of_follow(kind, event) for kind in OF_FOLLOWS]
    if isinstance(event, events.PostCreated) and event.repost_of:
        return [Cause("repost", "", event.author, created_micros(event.post_id), int(event.repost_of))]
    return []


def _of_follow(kind: CauseKind, event: events.RelationEvent) -> Cause:
    user, actor = (event.user, event.target) if kind == "follow_accepted" else (event.target, event.user)
    return Cause(kind, user, actor, event.stamp)
