"""What a check reports."""

import time
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

_SKEW_SECONDS = 1


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    text: str
    mend: str = ""


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, mend: str) -> Finding:
    return Finding("warning", text, mend)


def problem(text: str, mend: str) -> Finding:
    return Finding("problem", text, mend)


async def check_clock(server: str, read_unix_time: Callable[[], Awaitable[float]]) -> Finding:
    before, theirs, after = time.time(), await read_unix_time(), time.time()
    if (skew := max(before - theirs, theirs - after)) < _SKEW_SECONDS:
        return ok(f"its clock is within {_SKEW_SECONDS} s of this machine's")
    return problem(
        f"its clock is {skew:,.0f} s {'behind' if theirs < before else 'ahead of'} this machine's",
        f"Run NTP here and on {server}. Ids, leases and the order of events depend on the clocks",
    )
