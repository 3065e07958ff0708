"""What follows a batch's facts: its notifications are listed, and its webhooks put in the log.

Both happen before the batch's offsets move, so a crash only repeats them.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Raw

from feedloom.facts.causes import CauseWriter
from feedloom.runtime.concurrency import bounded_map, chunks
from feedloom.schemas.events import NOTIFICATION_CREATED, Event
from feedloom.storage.notifications.cause import UNTIMED, Cause
from feedloom.storage.notifications.groups import Causes, Standing
from feedloom.storage.repositories import Repositories
from feedloom.streams.log import Log
from feedloom.streams.webhooks import Switch, Webhook, webhook_id
from feedloom.timeline.notifications.judging import Judge
from feedloom.timeline.post_context import Viewer

_USERS_AT_ONCE = 16


class FollowUp:
    def __init__(self, data: Repositories, log: Log, webhooks: Switch | None = None) -> None:
        self._data, self._log = data, log
        self._types, self._since = webhooks or Switch()
        self._causes = CauseWriter(data)

    async def __call__(self, applied: Sequence[tuple[Event, int]]) -> None:
        """Each event comes with the time at which the log took it."""
        marked = [
            (event, bool(self._types) and micros >= self._since and not event.backfill) for event, micros in applied
        ]
        await self._publish([Webhook.of(event) for event, is_news in marked if is_news and event.type in self._types])
        async for causes in self._causes.note(marked):
            if NOTIFICATION_CREATED in self._types:
                await self._publish(await self._of_shown(causes))

    async def _publish(self, webhooks: Sequence[Webhook]) -> None:
        if webhooks:
            await self._log.publish([webhook.message for webhook in webhooks])

    async def _of_shown(self, causes: Sequence[Cause]) -> list[Webhook]:
        by_user: dict[str, list[Cause]] = defaultdict(list)
        for cause in dict.fromkeys(causes):
            by_user[cause.user].append(cause)
        standing = await self._data.cause_groups.standing([c for c in causes if c.kind not in UNTIMED])
        found = await bounded_map(partial(self._shown_to, standing), by_user.items(), _USERS_AT_ONCE)
        return [webhook for webhooks in found for webhook in webhooks]

    async def _shown_to(self, standing: dict[Cause, Standing], own: tuple[str, list[Cause]]) -> list[Webhook]:
        (user, causes), webhooks = own, list[Webhook]()
        viewer = await Viewer.load(self._data, user, with_relationships=True)
        for some in chunks(causes if viewer.id else (), self._data.bounds.entries_per_round):
            groups = {cause.group: Causes([]) for cause in some}
            for cause in filter(standing.__contains__, some):
                groups[cause.group].standing.append(standing[cause])
            judge = Judge(self._data, viewer)
            await judge.find(opened := await judge.open(groups, groups), len(some))
            for group in opened:
                post, custom = str(group.post) if group.post else None, group.custom
                for actor, micros, _ in group.shown:
                    about = {"user": user, "kind": group.kind, "actor": actor or None, "post": post}
                    data = about | {"reaction": group.reaction, "extra": custom.extra if custom else {}}
                    # Without the time, which an earlier event of the same act can still lower.
                    identity = repr((user, custom.key) if custom else (*about.values(), group.reaction))
                    webhooks.append(
                        Webhook(
                            webhook_id(identity), NOTIFICATION_CREATED, micros, Raw(msgspec.json.encode(data)), user
                        )
                    )
        return webhooks
