"""So many requests a minute for each user, counted in this process."""

import math
import time
from dataclasses import dataclass

from cachetools import TTLCache

from feedloom.schemas.times import SECOND, Clock
from feedloom_client.errors import RateLimited

_MINUTE = 60 * SECOND
_REMEMBERED_USERS = 100_000


@dataclass(slots=True)
class _Minute:
    ends_micros: int
    requests: int = 0


def _monotonic_micros() -> int:
    return time.monotonic_ns() // 1_000


class RateLimit:
    """A user's minute begins with their first request after the last one ended."""

    def __init__(self, per_minute: int, clock: Clock = _monotonic_micros) -> None:
        self._per_minute, self._clock = per_minute, clock
        self._minutes: TTLCache[str, _Minute, int] = TTLCache(_REMEMBERED_USERS, _MINUTE, clock)

    def count(self, user: str) -> None:
        if (minute := self._minutes.get(user)) is None:
            minute = self._minutes[user] = _Minute(self._clock() + _MINUTE)
        minute.requests += 1
        if minute.requests > self._per_minute:
            seconds = max(1, math.ceil((minute.ends_micros - self._clock()) / SECOND))
            raise RateLimited(f"a user may make {self._per_minute} requests a minute", seconds)
