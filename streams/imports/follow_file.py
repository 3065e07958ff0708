"""A file of follows, as events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from feedloom.schemas.errors import InvalidInput, Malformed
from feedloom.schemas.events import FollowAdded, check_time
from feedloom.schemas.times import system_clock
from feedloom.streams.imports.cells import TimeReader, read_boolean, read_id
from feedloom.streams.imports.layout import Layout, find_layout
from feedloom.streams.imports.source import read_lines

_SPELLINGS = {
    "user": "user userid follower followerid source sourceid src from",
    "target": "target targetid followee followeeid followed followedid following followingid dst to",
    "at": "at createdat followedat timestamp",
    "close_friend": "closefriend",
    "reposts": "reposts",
}
_ALIASES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8"
    no_header: bool = False
    times: TimeReader = field(default_factory=TimeReader)


class FollowFile:
    """Iterate once. A bad row goes to `report` and the rest go on; a fault of the whole file raises."""

    def __init__(self, file: BinaryIO, options: FileOptions, report: Callable[[str], None]) -> None:
        self._file, self._options, self._report = file, options, report
        self.bad_rows = self.self_follows = 0

    def __iter__(self) -> Iterator[FollowAdded]:
        lines = read_lines(self._file, self._options.encoding)
        layout = find_layout(lines, _ALIASES, ("user", "target"), no_header=self._options.no_header)
        if layout.ignored:
            self._report(f"Ignoring the columns {', '.join(map(ascii, layout.ignored))}")
        if layout.title_lines:
            self._report(f"Taking what is above the header, up to line {layout.title_lines[-1]}, for a title")
        now = system_clock()
        for number, cells in layout.rows:
            try:
                if isinstance(cells, Malformed):
                    raise cells
                follow = self._follow(cells, layout, now)
            except InvalidInput as error:
                self.bad_rows += 1
                self._report(f"line {number}: {error}")
            else:
                if follow:
                    yield follow

    def _follow(self, cells: list[str], layout: Layout, now_micros: int) -> FollowAdded | None:
        if layout.width and any(cells[layout.width :]):
            raise Malformed(f"{len(cells)} cells under a header of {layout.width}. Is a separator left unquoted?")
        named = {name: cells[index] for name, index in layout.columns.items() if index < len(cells)}
        user, target = read_id(named.get("user", ""), "user"), read_id(named.get("target", ""), "target")
        if user == target:
            self.self_follows += 1
            return None
        follow = FollowAdded(
            v=1,
            at=self._options.times.read(named.get("at", ""), "at"),
            user=user,
            target=target,
            close_friend=read_boolean(named.get("close_friend", ""), "close_friend", default=False),
            reposts=read_boolean(named.get("reposts", ""), "reposts", default=True),
        )
        check_time(follow.stamp, "at", now_micros)
        return follow
