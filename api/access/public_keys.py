"""A login's public keys, kept up to date. If they cannot be read again, the last ones stay in use."""

import asyncio
import logging
import math
import time

from feedloom.api.access.key_documents import NO_USABLE_KEY, SigningKey
from feedloom.api.access.key_sources import FETCH_SECONDS, VARIABLE, KeyFile, key_source
from feedloom.schemas.settings import Settings
from feedloom_client.errors import FeedloomError, SetupError, Unavailable

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 30.0
PAUSE_SECONDS = 10.0
"""The least time between the starts of two fetches, whatever tokens come."""
MOST_WAITING = 32
"""A waiting request keeps one of the process's places, and anyone can send a token that has to wait."""


class PublicKeys:
    def __init__(self, setting: str) -> None:
        """A file must be right at once. A URL is fetched later, so that a process can start while its login is down."""
        self._source = key_source(setting)
        self._keys = _some(self._source.read()) if isinstance(self._source, KeyFile) else None
        self._fetch: asyncio.Task[None] | None = None
        self._began = -math.inf
        self._waiting = 0
        self._trouble = ""

    @property
    def current(self) -> list[SigningKey]:
        return self._keys or []

    async def keep_fresh(self) -> None:
        try:
            while True:
                if fetch := self._fetch_if_due():
                    await asyncio.wait([fetch])
                await asyncio.sleep(REFRESH_SECONDS)
        finally:
            if self._fetch:
                self._fetch.cancel()

    async def look_again(self) -> None:
        """For a token that no current key has signed. With no keys to judge it by, it may be valid: hence a 503."""
        if fetch := self._fetch_if_due():
            if self._waiting >= MOST_WAITING:
                raise Unavailable(f"{VARIABLE}: the keys are being fetched")
            self._waiting += 1
            try:
                await asyncio.wait([fetch], timeout=FETCH_SECONDS)
            finally:
                self._waiting -= 1
        if self._keys is None:
            raise Unavailable(f"{VARIABLE}: the keys could not be fetched yet. The server's log says why")

    def _fetch_if_due(self) -> asyncio.Task[None] | None:
        """Returns the one fetch that is under way, if any."""
        if self._fetch is None or self._fetch.done():
            if time.monotonic() - self._began < PAUSE_SECONDS:
                return None
            self._began, self._fetch = time.monotonic(), asyncio.create_task(self._replace_keys())
        return self._fetch

    async def _replace_keys(self) -> None:
        try:
            self._keys = await self._source.fetch()
            trouble = "" if self._keys else f"{VARIABLE}: {NO_USABLE_KEY}, so every token is refused"
        except FeedloomError as error:
            trouble = f"{error}. {'The last keys stay in use' if self._keys else 'No token works meanwhile'}"
        if trouble != self._trouble:
            self._trouble = trouble
            logger.log(logging.WARNING if trouble else logging.INFO, trouble or f"{VARIABLE}: the keys are read again")


async def check_public_keys(settings: Settings) -> int:
    """Fetches the keys once and counts them, or raises with the cause. It is 0 only if the setting is empty."""
    return len(_some(await key_source(settings.jwt_public_key).fetch())) if settings.jwt_public_key else 0


def _some(keys: list[SigningKey]) -> list[SigningKey]:
    if not keys:
        raise SetupError(f"{VARIABLE}: {NO_USABLE_KEY}")
    return keys
