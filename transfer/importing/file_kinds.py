"""Reads a file of each kind into a spool."""

from collections.abc import Callable, Iterator
from enum import StrEnum

from feedloom.facts.kinds import Facts
from feedloom.facts.later_acts import dated_after_earlier_acts
from feedloom.runtime.concurrency import chunks_from_thread
from feedloom.schemas.events import Event
from feedloom.schemas.times import system_clock
from feedloom.storage.repositories import Repositories
from feedloom.storage.sqlite.file import scratch_database
from feedloom.streams.admission import END_OF_TIME, admit
from feedloom.transfer.export import AHEAD_ENDING
from feedloom.transfer.importing import feed_tables as feeds
from feedloom.transfer.importing import plain_tables as plain
from feedloom.transfer.importing.post_import import PostImport, fill_with_rows_about_posts
from feedloom.transfer.importing.post_index import PostIndex
from feedloom.transfer.importing.post_rows import LIKES, NOTIFICATIONS, REACTIONS, notification_drafts, reaction_drafts
from feedloom.transfer.importing.revisions import revise
from feedloom.transfer.importing.spool import ROWS_AT_ONCE, Spool
from feedloom.transfer.tabular.layout import has_content
from feedloom.transfer.tabular.source import check_decoded
from feedloom.transfer.tabular.table import Table
from feedloom_client.errors import InvalidInput

Observer = Callable[[Event], object]


class FileKind(StrEnum):
    FOLLOWS = "follows"
    POSTS = "posts"
    LIKES = "likes"
    REACTIONS = "reactions"
    BLOCKS = "blocks"
    MUTES = "mutes"
    USERS = "users"
    GROUPS = "groups"
    MEMBERS = "members"
    TAGS = "tags"
    LISTS = "lists"
    NOTIFICATIONS = "notifications"
    EVENTS = "events"


_PLAIN = {
    FileKind.FOLLOWS: (plain.FOLLOWS, plain.follow_events),
    FileKind.BLOCKS: (plain.BLOCKS, plain.block_events),
    FileKind.MUTES: (plain.MUTES, plain.mute_events),
    FileKind.USERS: (plain.USERS, plain.user_events),
    FileKind.GROUPS: (feeds.GROUPS, feeds.group_events),
    FileKind.MEMBERS: (feeds.MEMBERS, feeds.member_events),
    FileKind.TAGS: (feeds.TAGS, feeds.tag_events),
    FileKind.LISTS: (feeds.LISTS, feeds.list_events),
}
_CHANGING_FIELDS = {"close_friend", "reposts", "pending", "status"}
_ABOUT_POSTS = {
    FileKind.LIKES: (LIKES, reaction_drafts),
    FileKind.REACTIONS: (REACTIONS, reaction_drafts),
    FileKind.NOTIFICATIONS: (NOTIFICATIONS, notification_drafts),
}


async def fill_spool(
    kind: FileKind,
    table: Table,
    spool: Spool,
    data: Repositories,
    facts: Facts,
    *,
    dry_run: bool = False,
    observe: Observer | None = None,
) -> None:
    """It only reads the store. `observe` sees the events of the kinds that name no post."""
    if kind is FileKind.POSTS or kind in _ABOUT_POSTS:
        await _fill_with_references(kind, table, spool, data, dry_run)
        return
    if kind is FileKind.EVENTS:
        if (options := table.options).columns or options.values or options.constants or options.ignore:
            raise InvalidInput("events are loaded as they are: leave out --columns, --values, --set and --ignore")
        rows = _event_rows(table)
    else:
        shape, convert = _PLAIN[kind]
        rows = table.read(shape, lambda row: [(row.line, list(convert(row)))])
    may_approve = kind is FileKind.FOLLOWS and await data.follow_requests.has_any()
    async for chunk in chunks_from_thread(rows, ROWS_AT_ONCE):
        if kind in (FileKind.USERS, FileKind.GROUPS) or may_approve or table.fields & _CHANGING_FIELDS:
            chunk = await revise(chunk, data.store)
        if kind is FileKind.EVENTS and data.clock_history.set_back:
            chunk = [(line, [await dated_after_earlier_acts(event, facts, data)]) for line, [event] in chunk]
        spool.add_rows(chunk, whole=kind is FileKind.EVENTS)
        if observe:
            for _, events in chunk:
                for event in events:
                    observe(event)


async def _fill_with_references(kind: FileKind, table: Table, spool: Spool, data: Repositories, dry_run: bool) -> None:
    map_path = table.options.ids.map_path
    if map_path and not map_path.parent.is_dir():
        raise InvalidInput(f"--id-map: there is no folder {map_path.parent}")
    with scratch_database() as db:
        index = PostIndex(db, data)
        if map_path and (kind in _ABOUT_POSTS or map_path.exists()):
            index.read_map(map_path)
        if kind in _ABOUT_POSTS:
            await fill_with_rows_about_posts(table.read(*_ABOUT_POSTS[kind]), table.report, index, spool)
            return
        await PostImport(table, db, index, data).fill(spool)
        if map_path and not dry_run:
            index.write_map(map_path)


def _event_rows(table: Table) -> Iterator[tuple[int, list[Event]]]:
    for line, text in table.lines():
        if has_content(text):
            try:
                raw = check_decoded(text, "the line").encode()
                event = admit(raw, END_OF_TIME if raw.rstrip().endswith(AHEAD_ENDING) else system_clock())
            except InvalidInput as error:
                table.report.bad(line, error)
            else:
                yield line, [event]
