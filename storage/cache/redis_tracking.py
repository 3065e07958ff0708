"""Has Redis say when a key that this connection has read changes. It says so before it answers any later call."""

import secrets
from collections.abc import Callable
from typing import Literal

from feedloom.storage.cache.interface import OnChanged
from feedloom.storage.cache.redis_connection import RedisConnection

_PROBE_SECONDS = 10


class Tracking:
    def __init__(
        self, connection: RedisConnection, prefix: str, on_changed: OnChanged, unprefixed: Callable[[str], str] = str
    ) -> None:
        """A key that begins with `prefix` is set to try it. `unprefixed` gives a key as `on_changed` knows it."""
        self._connection, self._on_changed, self._unprefixed = connection, on_changed, unprefixed
        self._probe = f"{prefix}probe:{secrets.token_hex(8)}".encode()
        self.state: Literal["untried", "refused", "on"] = "untried"
        connection.on_changed, connection.on_lost = self._tell, self._end

    async def start(self) -> None:
        """It is on only once a change has been heard of, since a proxy may take the command and pass on no news."""
        if self.state == "untried":
            self.state, call = "refused", self._connection.call
            if await call("CLIENT", "TRACKING", "ON", may_fail=True) and await call("PING", may_fail=True):
                call("GET", self._probe)
                call("SET", self._probe, "", "EX", _PROBE_SECONDS)
                await call("DEL", self._probe)

    def _tell(self, keys: list[bytes] | None) -> None:
        if keys == [self._probe]:
            self.state = "on"
        self._on_changed(None if keys is None else [self._unprefixed(key.decode()) for key in keys])

    def _end(self) -> None:
        """Each failure to connect ends here too, and must not cost a cluster what it knows of the other shards."""
        was_on, self.state = self.state == "on", "untried"
        if was_on:
            self._on_changed(None)
