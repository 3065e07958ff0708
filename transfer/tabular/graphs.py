"""The edges of a graph file, without its comments and size line. Formats that are more than a list are refused."""

import re
from itertools import chain, islice

from feedloom.transfer.tabular.cells import SPREADSHEET_ERROR
from feedloom.transfer.tabular.columns import Columns
from feedloom.transfer.tabular.options import FileOptions, Undirected
from feedloom.transfer.tabular.source import Lines
from feedloom_client.errors import Malformed

HASH_COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERROR.pattern})#")
COMMENT = re.compile(HASH_COMMENT.pattern + r"|\s*(%(?![C-F][0-9A-F]%|[2-7][0-9A-F][A-Za-z])|//|(--|/?\*+) )")
"""In a list with no header. A percent-encoded id is none."""
SPACED_COMMENT = re.compile(r"\s*(#+|%+|//|--)( |\s*$)|%%")
"""Where an id may start with such a sign."""

_HEAD_LINES = 1_000
_OTHER_FORMATS = {
    "Pajek": r"\*(network|vertices|arcs|edges|arcslist|edgeslist|matrix)(\s|$)",
    "GML": r"(graph|node|edge)\s*\[|graph\s*$|creator\s+\"",
    "GDF": r"(node|edge)def>",
    "XML, such as GraphML or GEXF": r"<(\?xml|graphml|gexf)",
    "DOT": r"(strict\s+)?(di)?graph(\s+\S+|\s+\".*\")?\s*\{",
    "UCINET DL": r"dl\s*$|dl[\s,]+n\s*=",
    "LEDA": r"leda\.graph",
    "Tulip": r"\(tlp\s",
    "VNA": r"\*(node|tie) (data|properties)",
    "a dense Matrix Market array": r"%+\s*matrixmarket\s+matrix\s+array",
    "a graph of two kinds of node, whose numbers overlap": r"%\s*bip\s",
}
_OTHER_FORMAT = re.compile(rf"\s*({'|'.join(_OTHER_FORMATS.values())})", re.IGNORECASE)
_MATRIX_MARKET = re.compile(r"%+\s*matrixmarket\s", re.IGNORECASE)
_UNDIRECTED = re.compile(r"%\s*sym\s|%+\s*matrixmarket\s.*(symmetric|hermitian)|#\s*undirected\s", re.IGNORECASE)
_DIMACS_PROBLEM = re.compile(r"p\s+[a-z]+\s+[0-9]+\s+[0-9]+\s*")
_DIMACS_COMMENT = re.compile(r"c(\s|$)")
_FIRST_TWO = re.compile(r"\s*([^\s,;|]+)([\s,;|]+)([^\s,;|]+)")


def graph_lines(lines: Lines, columns: Columns, options: FileOptions) -> Lines:
    """Any other file passes unchanged, but for the comments at its top."""
    head = list(islice(lines, _HEAD_LINES))
    comment = SPACED_COMMENT if columns.positions else COMMENT
    start = next((at for at, (_, line) in enumerate(head) if line.strip() and not _is_remark(line, comment)), len(head))
    for number, line in head[: start + 1]:
        refuse_other_formats(number, line)
    body: Lines = chain(head[start:], lines)
    problem = next((line for _, line in head[start:] if line.strip() and not _DIMACS_COMMENT.match(line)), "")
    if _DIMACS_PROBLEM.fullmatch(problem):
        return _dimacs_edges(body, options)
    if not columns.positions:
        _refuse_reversed(head[:start], columns)
    if any(_MATRIX_MARKET.match(line) for _, line in head[:start]):
        body = _without_size_line(body)
    if declared := next((number for number, line in head[:start] if _UNDIRECTED.match(line)), None):
        return _both_ways(body, columns) if _is_mutual(declared, options) else body
    return body


def refuse_other_formats(number: int, line: str) -> None:
    if _OTHER_FORMAT.match(line):
        names = (name for name, sign in _OTHER_FORMATS.items() if re.match(sign, line.lstrip(), re.IGNORECASE))
        raise other_format(number, next(names))


def other_format(number: int, name: str) -> Malformed:
    return Malformed(
        f"line {number}: this is {name}, which cannot be imported. Save it as an edge list, with a user and a target "
        "on each line. Nothing was loaded"
    )


def _is_remark(line: str, comment: re.Pattern[str]) -> bool:
    return bool(comment.match(line) or _MATRIX_MARKET.match(line) or _UNDIRECTED.match(line))


def _refuse_reversed(comments: list[tuple[int, str]], columns: Columns) -> None:
    for number, line in comments:
        fields = [columns.field_of(name) for name in re.findall(r"\w+", line)]
        if len(columns.bare) == 2 and fields[:2] == columns.bare[::-1] and all(fields):
            raise Malformed(
                f"line {number}: this comment puts the target first. Pass --columns {','.join(map(str, fields))}"
            )


def _without_size_line(lines: Lines) -> Lines:
    for number, line in islice((item for item in lines if item[1].strip() and not COMMENT.match(item[1])), 1):
        if not re.fullmatch(r"\s*([0-9]+)\s+\1\s+[0-9]+\s*", line):
            raise Malformed(f"line {number}: expected the size of a square matrix, not {line.strip()[:60]!a}")
    return lines


def _dimacs_edges(lines: Lines, options: FileOptions) -> Lines:
    for number, line in lines:
        kind, *cells = line.split() or ["c"]
        if kind.isdecimal():
            kind, cells = "e", [kind, *cells]
        if kind in ("a", "e"):
            yield number, " ".join(cells) + "\n"
            if kind == "e" and _is_mutual(number, options):
                yield number, " ".join([*reversed(cells[:2]), *cells[2:]]) + "\n"
        elif kind not in ("c", "p", "n"):
            raise Malformed(f"line {number}: {line.strip()[:60]!a} is not an edge of a DIMACS graph")


def _both_ways(lines: Lines, columns: Columns) -> Lines:
    for number, line in lines:
        yield number, line
        if not COMMENT.match(line) and (edge := _FIRST_TWO.match(line)) and not columns.is_header(edge.group(1, 3)):
            yield number, edge.expand(r"\3\2\1") + line[edge.end() :]


def _is_mutual(number: int, options: FileOptions) -> bool:
    if options.undirected is None:
        raise Malformed(
            f"line {number}: this graph is undirected, so it does not say who is the user and who the target. "
            "Pass --undirected mutual to load each edge in both directions. Nothing was loaded"
        )
    return options.undirected == Undirected.MUTUAL
