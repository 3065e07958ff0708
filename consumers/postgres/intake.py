"""Moves what applications have published into the log: it gives new posts their ids, and finds posts by their keys."""

import logging
import secrets
from collections.abc import Mapping

from msgspec.structs import replace

from feedloom.consumers.dead_letters import dead_letter
from feedloom.consumers.postgres.drafts import Draft, dated_json, read_draft
from feedloom.schemas.events import PostCreated
from feedloom.schemas.ids import OUTSIDE_BITS, created_micros, outside_id
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import from_micros, to_micros
from feedloom.schemas.topics import STAGING, Topic
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_keys import key_name
from feedloom.storage.repositories import Repositories
from feedloom.streams.admission import checked_message
from feedloom.streams.log import Message, Record
from feedloom.streams.postgres.log import PostgresLog
from feedloom.streams.postgres.staging import StagedEvent
from feedloom_client.errors import InvalidInput
from feedloom_client.names import KEY_PREFIX

logger = logging.getLogger(__name__)

_EVENTS_AT_ONCE = 500
_SHORTEST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 0.05, 5


class Intake:
    """Every step is safe to repeat, also by two workers at once: a key gives the same id each time."""

    def __init__(self, log: PostgresLog, data: Repositories, settings: Settings) -> None:
        self._log, self._data, self._settings = log, data, settings

    async def take_some(self) -> int:
        """Returns how many were due."""
        if not (batch := await self._log.staging.due(_EVENTS_AT_ONCE)):
            return 0
        drafts, refused = {}, {}
        for staged in batch:
            try:
                drafts[staged] = read_draft(staged)
            except InvalidInput as error:
                refused[staged] = str(error)
        refused |= await self._give_ids(drafts)
        drafts = {staged: draft for staged, draft in drafts.items() if staged not in refused}

        holders = await self._data.post_keys.holders({key_name(k) for d in drafts.values() for k in d.keys.values()})
        messages, delays, patience = {}, {}, self._settings.key_wait_seconds
        for staged, (event, keys, _) in drafts.items():
            ids = {field: str(holders[name].post_id) for field, k in keys.items() if (name := key_name(k)) in holders}
            if len(ids) == len(keys):
                messages[staged] = checked_message(replace(event, **ids) if ids else event)
            elif (waited := staged.waited_seconds) < patience:
                delays[staged] = min(max(waited, _SHORTEST_DELAY_SECONDS), _LONGEST_DELAY_SECONDS, patience)
            else:
                field = min(keys.keys() - ids.keys())
                refused[staged] = f"{field}: no post is {KEY_PREFIX}{keys[field]}, after {patience:g} s of waiting"

        messages |= {staged: self._letter(staged, reason) for staged, reason in refused.items()}
        if messages:
            await self._log.move_from_staging([*messages], [*messages.values()])
        if delays:
            await self._log.staging.put_off(delays)
        if refused:
            self._data.metrics.refused[STAGING].inc(len(refused))
            logger.warning("Sent %d to the dead letters; the first: %a", len(refused), next(iter(refused.values())))
        return len(batch)

    async def _give_ids(self, drafts: Mapping[StagedEvent, Draft]) -> dict[StagedEvent, str]:
        """Returns the refused ones. An id has its post's time, and below the millisecond the order of publishing."""
        posts = {s: d.event for s, d in drafts.items() if d.needs_id and isinstance(d.event, PostCreated)}
        ids = {staged: outside_id(post.stamp // 1000, staged.id) for staged, post in posts.items()}
        refused = {staged: "at: a post cannot date from before the year 2000" for staged, i in ids.items() if i <= 0}
        ids = {staged: post_id for staged, post_id in ids.items() if staged not in refused}
        while taken := await self._data.posts.load_uncached([*ids.values()]):  # as by an import
            for staged in [staged for staged, post_id in ids.items() if post_id in taken]:
                ids[staged] = outside_id(posts[staged].stamp // 1000, secrets.randbits(OUTSIDE_BITS))

        names = {staged: key_name(posts[staged].key or "") for staged in ids}
        wanted = {names[staged]: Entry(ids[staged], posts[staged].author) for staged in reversed(ids)}  # the first wins
        holders = await self._data.post_keys.reserve(wanted, probably_free=True) if wanted else {}
        for staged, name in names.items():
            post, (post_id, author) = posts[staged], holders[name]
            post.id = str(post_id)
            if author != post.author:
                refused[staged] = "key: it belongs to another user's post"
            elif post_id != ids[staged]:  # a repeat is dated before the first, so that it counts only if that is lost
                post.at = min(post.at, from_micros(created_micros(post_id) - 1))
        return refused

    def _letter(self, staged: StagedEvent, reason: str) -> Message:
        record = Record((Topic.DEAD_LETTERS, 0), staged.id, to_micros(staged.published), None, dated_json(staged))
        return dead_letter(record, f"{self._settings.keyspace_name}.{STAGING}", reason)
