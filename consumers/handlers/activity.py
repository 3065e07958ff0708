"""The `activity` topic: makes a reader's inbox trustworthy, and records how far."""

from collections.abc import Sequence

from feedloom.facts.outcome import Outcome
from feedloom.runtime.concurrency import together
from feedloom.schemas.events import UserActive
from feedloom.schemas.times import SECOND
from feedloom.storage.inbox.claims import NEVER_PUSHED, Claim, Claims, FolloweeClaims
from feedloom.storage.inbox.coverage import row_seconds
from feedloom.storage.repositories import Repositories

_USEFUL_MICROS = 60 * SECOND  # after this, a reader who is still there has asked again


class ActivityHandler:
    batch_size = 8

    def __init__(self, data: Repositories, celebrity_threshold: int) -> None:
        self._data, self._threshold = data, celebrity_threshold

    async def handle(self, events: Sequence[UserActive]) -> Outcome:
        oldest = self._data.clock() - _USEFUL_MICROS
        await together(*map(self._activate, {event.user for event in events if event.stamp >= oldest}))
        return Outcome()

    async def _activate(self, reader: str) -> None:
        await self._claim(reader)
        # Also when nothing was claimed: an earlier attempt may have died just before this step.
        await self._data.cache.drop_head(reader)

    async def _claim(self, reader: str) -> None:
        """The order is what closes the race with a new post: it meets either our lease or our copy."""
        data = self._data
        # 1. Note the inbox version and the time, before any row that the claims will rest on.
        _, inbox_version, _, lease_seconds = await data.versions.current()
        if inbox_version is None:
            return
        now = data.clock()
        until = now + lease_seconds * SECOND
        stored = await data.coverage.stored_claims(reader)
        held = Claims.decode(stored).live(inbox_version, now)
        authors = FolloweeClaims(await data.relations.sources(reader), stored).needed(inbox_version, lease_seconds, now)
        if not authors:
            return
        pushed = [author for author, size in (await data.followers.sizes(authors)).items() if size < self._threshold]

        # 2. Write the leases. 3. Only then read the outboxes.
        await data.coverage.grant_leases(reader, pushed, lease_seconds)
        newest = await data.outboxes.newest(pushed, data.bounds.copied_entries + 1)

        # 4. Copy the newest entries.
        copied = newest[: data.bounds.copied_entries]
        await data.inboxes.copy(reader, copied, row_seconds(lease_seconds))

        # 5. Claim what is now true.
        floor = copied[-1].post_id if len(newest) > len(copied) else 0
        claims = held.by_author() | dict.fromkeys(authors, Claim(NEVER_PUSHED, until, inbox_version))
        claims |= dict.fromkeys(pushed, Claim(floor, until, inbox_version))
        await data.coverage.save_claims(reader, claims, lease_seconds)
