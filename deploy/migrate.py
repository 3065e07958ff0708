"""Brings a store and its topics to this release's format. Every step is safe to repeat."""

from typing import NamedTuple

from feedloom.deploy.from_format_2 import migrate_from_format_2
from feedloom.deploy.running_processes import refuse_running_processes
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import ALL_TABLES, FORMAT_VERSION
from feedloom.schemas.times import system_clock
from feedloom.schemas.topics import CONSUMED_TOPICS, Offsets, Topic
from feedloom.storage.cache.interface import NoCache
from feedloom.storage.format_version import note_format_is_current, version_to_migrate
from feedloom.storage.progress.log_checkpoints import LogCheckpoints
from feedloom.storage.progress.offsets import Progress
from feedloom.storage.repositories import Repositories
from feedloom.storage.store import Store
from feedloom.storage.versions import Versions
from feedloom.streams.embedded.log import EmbeddedLog
from feedloom.streams.log import Log, ends_of
from feedloom.streams.replaced_topics import create_and_know_topics
from feedloom.streams.restored_store import note_unless_restored
from feedloom.streams.upgrade_notes import note_upgrade


class Migrated(NamedTuple):
    from_version: int
    """0 for a new store."""
    accepted_topics: list[Topic]


async def migrate(settings: Settings, store: Store, log: Log, *, accept_new_topics: bool = False) -> Migrated:
    version, versions = await version_to_migrate(store), Versions(store, system_clock)
    is_new, is_current = version == 0, version == FORMAT_VERSION
    if not (is_new or is_current):
        await refuse_running_processes(settings)
        await versions.renew_inbox_version(settings.lease_seconds)
    progress = Progress(store, settings.namespace)
    applied = {} if is_new else await progress.read()
    if is_new or not (applied or set(CONSUMED_TOPICS) <= (await log.topic_ids()).keys()):
        await log.forget_consumers()  # `progress` starts from nothing, so the workers must too
    if not is_current:
        await store.create_tables(ALL_TABLES)
    accepted = await create_and_know_topics(progress, log, accept_new=accept_new_topics)
    ends = await ends_of(log)
    await note_upgrade(log, _served_before(ends) if is_new else {} if is_current else await progress.read())
    if version == 2:
        data = Repositories(store, NoCache(versions), versions, settings.namespace, Bounds(), system_clock)
        await migrate_from_format_2(data, log)
    if not is_current:
        await versions.renew_cache_version()
        await note_unless_restored(store, progress, log)
        await note_format_is_current(store)
    if isinstance(log, EmbeddedLog):
        await log.rewrite_after_erasures(applied)
    await LogCheckpoints(store, settings.namespace, system_clock).note(ends)
    return Migrated(version, accepted)


def _served_before(ends: Offsets) -> Offsets:
    """Under a new store, records are a released site's only if a home was ever read. Else a publisher began early."""
    return ends if any(end for (topic, _), end in ends.items() if topic is Topic.ACTIVITY) else {}
