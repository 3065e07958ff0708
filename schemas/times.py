"""Times are microseconds since 1970 inside Feedloom, and aware datetimes at its edges."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], int]

SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
NO_TIME = datetime(1, 1, 1, tzinfo=UTC)
"""The time of an imported row that has none, so that it loses to every live event."""

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def system_clock() -> int:
    return time.time_ns() // 1000


def to_micros(moment: datetime) -> int:
    return (moment - _UNIX_EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _UNIX_EPOCH + micros * _MICROSECOND
