"""With no header to go by, any line could be taken for a row. These checks find those that would invent a user."""

import re
from collections.abc import Sequence

from feedloom.transfer.tabular.columns import Columns, flag_name, squeezed
from feedloom.transfer.tabular.graphs import other_format, refuse_other_formats
from feedloom_client.errors import Malformed

_NAME = (
    "from|to|source|target|src|dst|dest|destination|head|tail|start|end|node|vertex|user|account|person|friend|ego|"
    "alter|follower|followee|followed|following|leader|screen|name|handle|login|acct|address|id"
)
_LIKE_A_NAME = re.compile(f"({_NAME})+[012ab]?|[uvijxy]|[nuv][012]")
_NO_ID = re.compile(r"[-=<>\[\]{}*#%/:;]+|```.*|\{\s*\".*")
_MOST_STRAYS = 10


def refuse_header(number: int, first: list[str], others: list[list[str]], columns: Columns, *, no_header: bool) -> None:
    """Of the first lines' cells. A line that names several columns is a header, whatever the flags say."""
    known = [cell for cell in first if columns.is_known(cell)]
    if len(known) > 1 and (no_header or columns.positions):
        raise Malformed(
            f"line {number}: this is a header, since it names {known[0]!a} and {known[1]!a}. Leave out "
            + ("the list of fields in --columns" if columns.positions else "--no-header")
        )
    if no_header or columns.positions:
        return
    width = len(columns.bare)
    named = all(_LIKE_A_NAME.fullmatch(squeezed(cell)) for cell in first[:width])
    if named and others:
        named = not any(_LIKE_A_NAME.fullmatch(squeezed(cell)) for cells in others for cell in cells[:width])
    if any(map(columns.is_known, first[:width])) or len(known) > 1 or (named and others):
        raise Malformed(f"line {number}: this may be a header, but {lacking(first, columns)}")


def lacking(names: list[str], columns: Columns) -> str:
    """What a header lacks, and the flags that supply it."""
    fields = set(map(columns.field_of, names))
    missing = [group[0] for group in columns.missing(fields)]
    unread = [name for name in names if not columns.field_of(name)]
    likely = {
        field: next((flag_name(name) for name in unread if re.fullmatch(pattern, squeezed(name))), None)
        for field, pattern in columns.shape.likely.items()
    }
    advice = "Pass --columns " + ",".join(f"{field}={likely.get(field) or 'NAME'}" for field in missing)
    advice += " to say which column holds " + ("it" if len(missing) == 1 else "each")
    if len(missing) == 1 and missing[0] in ("user", "target", "author") and not likely.get(missing[0]):
        advice += f". If none does, and every row has the same, pass --set {missing[0]}=ID"
    return f"it has no column for {' or '.join(f'`{field}`' for field in missing)}. {advice}"


class StrayLines:
    """Sees the id cells of every row. What it finds only by comparing rows, `trusting` lets pass."""

    def __init__(self, *, trusting: bool) -> None:
        self._trusting = trusting
        self._rows = self._numeric = 0
        self._worded: list[tuple[int, str]] = []
        self._size: tuple[int, str, list[int]] | None = None
        """The first line, while no id has been too high for it to be a count of nodes and edges."""
        self._labelled = True
        """Whether all rows so far are a serial number and a word, as a list of nodes is."""

    def see(self, number: int, ids: Sequence[str], cells: Sequence[str], line: str) -> None:
        self._rows += 1
        if "".join(ids).isdecimal() and all(ids):
            self._numeric += 1
            if self._labelled and self._rows > 2 and not self._trusting:
                raise other_format(number, "the end of a numbered list of nodes, as in TGF")
            self._labelled = False
            if self._rows == 1 and len(ids) == 2 and all(cell.isdecimal() and len(cell) < 12 for cell in cells):
                self._size = (number, line, [int(cell) for cell in cells])
            elif self._size and any(len(cell) > 11 or int(cell) > max(self._size[2][:-1]) for cell in ids):
                self._size = None
            return
        self._labelled = self._labelled and len(ids) == 2 and ids[0] == str(self._rows)
        if not "".join(ids).isalnum():
            refuse_other_formats(number, line)
        if any(map(_NO_ID.fullmatch, ids)) or (self._rows <= 2 and ids[-1].casefold() in ("true", "false")):
            raise _stray(number, line, "has a sign, JSON or a boolean where an id should be")
        is_prose = all(ids) and len(ids) == 2 and (not ids[1].isdecimal() or ids[0][-1] in ":=" or _is_count(ids[0]))
        if is_prose and not ids[0].isdecimal() and len(self._worded) <= _MOST_STRAYS:
            self._worded.append((number, line))

    def finish(self) -> None:
        if self._trusting:
            return
        strays = len(self._worded)
        if 0 < strays <= min(_MOST_STRAYS, self._numeric) and strays + self._numeric == self._rows:
            raise _stray(*self._worded[0], "has words where the other lines have numbers")
        if self._size and self._rows > 2 and self._rows - 1 in self._size[2][1:]:
            raise _stray(*self._size[:2], "may be the number of nodes and of edges")


def refuse_ragged(sample: list[tuple[int, str]], rows: list[list[str]]) -> None:
    """Of a list of numbers. Its lines should all be as wide."""
    if not all(cell.isdecimal() for cells in rows for cell in cells):
        return
    first, *others = map(len, rows)
    if len(set(others) - {1}) > 2 or (len(set(others)) > 1 and first == 2 and others.count(2) * 2 < len(others)):
        raise other_format(sample[0][0], "a list of each node's neighbours")
    if first > 1 and len(others) > 1 and len(set(others)) == 1 and others[0] not in (first, 1):
        raise _stray(*sample[0], "may be a size line, since the other lines have another number of cells")


def refuse_labelled_edges(sample: list[tuple[int, str]], rows: list[list[str]]) -> None:
    """In `a pp b`, the target is the third cell."""
    if len(rows) > 1 and all(len(cells) > 2 and cells[1].isalpha() for cells in rows):
        labels, thirds = ({cells[place] for cells in rows} for place in (1, 2))
        if len(labels) < len(thirds) and not labels & {cells[0] for cells in rows} and any(map(_is_name, thirds)):
            raise Malformed(
                f"line {sample[0][0]}: {rows[0][1][:40]!a} may be a label between two ids, as in SIF. Pass --columns "
                "user,,target if it is, or --columns user,target, if it is the target. Nothing was loaded"
            )


def _is_name(cell: str) -> bool:
    return cell[:1].isalpha()


def _is_count(word: str) -> bool:
    return word.casefold() in ("n", "m", "nodes", "vertices", "edges", "arcs", "links", "total")


def _stray(number: int, line: str, why: str) -> Malformed:
    return Malformed(
        f"line {number}: {line.strip()[:60]!a} {why}. If it is not a row, delete it or start it with `# `. "
        "If it is, give the file a header. Nothing was loaded"
    )
