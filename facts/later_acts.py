"""After a fast clock is set back, a user's new act must win over those that the clock dated in the future."""

from contextlib import suppress

from msgspec.structs import replace

from feedloom.facts.kinds import Facts
from feedloom.schemas.events import MAX_AHEAD_MICROS, Event
from feedloom.schemas.times import from_micros
from feedloom.storage.repositories import Repositories
from feedloom_client.errors import Unavailable


async def dated_after_earlier_acts(event: Event, facts: Facts, data: Repositories) -> Event:
    set_back = data.clock_history.set_back
    if set_back and facts.records(event) and event.stamp >= set_back.to_micros - MAX_AHEAD_MICROS:
        with suppress(Unavailable):
            if (now := data.clock()) < (await facts.kind_of(event).stamp(event) or 0):
                return replace(event, at=from_micros(max(event.stamp, set_back.later_time(min(event.stamp, now)))))
    return event
