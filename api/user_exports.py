"""Streams a user's own export. A stream holds none of the process's places, so these are bounded here."""

from collections.abc import AsyncGenerator

from feedloom.facts.kinds import Facts
from feedloom.runtime.concurrency import async_chunks
from feedloom.storage.repositories import Repositories
from feedloom.transfer.export import export_line, export_user
from feedloom_client.errors import NotFound, RateLimited, Unavailable

_AT_ONCE = 4
_LINES_PER_PART = 100
_RETRY_SECONDS = 5


class UserExports:
    def __init__(self, data: Repositories, facts: Facts) -> None:
        self._data, self._facts = data, facts
        self._under_way: set[str] = set()

    async def parts(self, user: str) -> AsyncGenerator[bytes, None]:
        """Any refusal comes before the first part."""
        if (await self._data.users.get(user)).deleted:
            raise NotFound("user: this user is deleted")
        if user in self._under_way:
            raise RateLimited("user: an export of theirs is still under way", _RETRY_SECONDS)
        if len(self._under_way) >= _AT_ONCE:
            raise Unavailable(f"this process has its limit of {_AT_ONCE} exports")
        self._under_way.add(user)
        try:
            async for events in async_chunks(export_user(self._facts, user), _LINES_PER_PART):
                yield b"".join(export_line(event, self._data.clock()) for event in events)
        finally:
            self._under_way.remove(user)
