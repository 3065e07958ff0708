"""Whom a request comes from."""

import math
from typing import Literal, NamedTuple


class Caller(NamedTuple):
    kind: Literal["server", "monitor", "user", "nobody"]
    user: str | None = None
    may_write: bool = False
    expires: float = math.inf
    """Unix time."""


SERVER, MONITOR, NOBODY = Caller("server"), Caller("monitor"), Caller("nobody")
