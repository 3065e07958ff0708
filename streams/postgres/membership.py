"""Which workers are alive. Each holds a shared advisory lock, which ends with its connection."""

from typing import NamedTuple

from feedloom.schemas.sql import LOG, qualified
from feedloom.schemas.topics import Partition
from feedloom.storage.postgres.database import Database
from feedloom_client.errors import Unavailable

_LOCK_SPACE = 0x666C6F6D  # apart from the application's own advisory locks


class Share(NamedTuple):
    """For a moment after a change, two workers may have one partition. That only repeats some work."""

    place: int
    workers: int

    def has(self, partition: Partition) -> bool:
        return partition[1] % self.workers == self.place


class Membership:
    def __init__(self, session: Database, schema: str) -> None:
        self._session, self._site = session, f"'{qualified(schema, LOG)}'::regclass::oid"

    async def join(self) -> None:
        await self._session.fetch(f"SELECT pg_advisory_lock_shared({_LOCK_SPACE}, {self._site}::integer)")

    async def members(self) -> list[bool]:
        """For each worker, whether it is this one."""
        rows = await self._session.fetch(
            f"""SELECT pid = pg_backend_pid() FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND classid = {_LOCK_SPACE} AND objid = {self._site} ORDER BY pid"""
        )
        return [is_own for (is_own,) in rows]

    async def share(self) -> Share:
        if True not in (members := await self.members()):
            raise Unavailable("the worker has lost its lock. If PostgreSQL is behind a pooler, use its session mode")
        return Share(members.index(True), len(members))
