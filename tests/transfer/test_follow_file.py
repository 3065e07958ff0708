"""Follow files as people save them."""

import gzip
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from feedloom.schemas.times import NO_TIME
from feedloom.transfer.importing.plain_tables import FOLLOWS, follow_events
from feedloom.transfer.tabular.cells import DateOrder, TimeReader
from feedloom.transfer.tabular.options import FileOptions
from feedloom.transfer.tabular.report import ImportReport
from feedloom.transfer.tabular.table import Table
from feedloom_client.errors import InvalidInput

MOMENT = datetime(2024, 2, 1, 9, 30, tzinfo=UTC)


def read(content, **options):
    reports = []
    raw = content if isinstance(content, bytes) else content.encode()
    return list(
        Table(io.BytesIO(raw), FileOptions(**options), ImportReport(reports.append)).read(FOLLOWS, follow_events)
    ), reports


def pairs(follows):
    return [(follow.user, follow.target) for follow in follows]


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n3 4",
        "# a comment\r\n1\t2\r\n\r\n3\t4\r\n",
        "  1   2\n3 4\n(2 rows)\n",
        "1 2\r3 4\r",
        "1,2\n3,4\n",
        "follower followee\n1 2\n3 4\n",
        "user,target\n1,2\n3,4\n",
        "\ufeffFollower ID; Followee ID\r\n1; 2\r\n;\r\n3 ;4\r\n",
        '"TARGET"\t"USER"\n"2"\t"1"\n"4"\t"3"\n',
        "follower_id;followed_id;\n1;2;\n3;4;\n",
        "src\tdst\n1\t2\n3\t4\n",
        "user,target\n1,2\nUser,Target\n3,4\n",
        '{"user": 1, "target": "2"}\n\n{"followee_id": 4, "Follower": 3, "created_at": null}',
        "user,target,deleted_at\n1,2,\n5,6,2024-01-31 09:00\n3,4,0000-00-00 00:00:00\n",
        gzip.compress(b"1 2\n3 4\n", mtime=0),
    ],
)
def test_each_form_gives_the_same_follows(content):
    follows, reports = read(content)
    assert (pairs(follows), reports) == ([("1", "2"), ("3", "4")], [])
    assert {follow.at for follow in follows} == {NO_TIME}


@pytest.mark.parametrize("title", ["Export of follows, 2024", "sep=;", "Exported;2024-01-31"])
def test_a_title_is_skipped_and_named(title):
    follows, reports = read(f"{title}\n\nuser;target\n1;2\n")
    assert (pairs(follows), reports) == ([("1", "2")], ["Taking what is above the header, up to line 1, for a title"])


def test_further_columns_of_an_edge_list_are_ignored_and_said_to_be():
    follows, [report] = read("1 2 0.5\n3 4 7\n")
    assert (pairs(follows), "Further columns are ignored" in report) == ([("1", "2"), ("3", "4")], True)


def test_a_date_that_defies_the_given_order_is_refused():
    follows, [report] = read("user,target,at\na,b,13/02/2024\n", times=TimeReader(UTC, DateOrder.MONTH_FIRST))
    assert (follows, "does not fit --date-order mdy" in report) == ([], True)


def test_a_short_row_does_not_change_the_separator():
    follows, reports = read("1,2\n5\n3,4\n")
    assert (pairs(follows), reports) == ([("1", "2"), ("3", "4")], ["line 2: target: is empty"])


def test_a_spreadsheets_error_in_a_list_is_no_comment():
    follows, reports = read("1\t2\n#N/A\t4\n")
    assert (pairs(follows), reports) == ([("1", "2")], ["line 2: user: #N/A is a spreadsheet's error, not an id"])


def test_ids_are_kept_exactly():
    follows, _ = read('user,target\n007,"a, b"\n#tag,민준\nAnn,ann\n')
    assert pairs(follows) == [("007", "a, b"), ("#tag", "민준"), ("Ann", "ann")]


def test_options_are_read_and_other_columns_named():
    [follow], reports = read('user,target,Close Friend,reposts,note\na,b,TRUE,f,"two\nlines"\n')
    assert (follow.close_friend, follow.reposts, reports) == (True, False, ["Ignoring the columns 'note'"])


@pytest.mark.parametrize(
    ("cell", "times"),
    [
        ("2024-02-01T09:30:00Z", TimeReader()),
        ("2024-02-01 10:30:00+01", TimeReader()),
        ("2024-02-01 11:30 GMT+2", TimeReader()),
        ("1 Feb 2024 04:30 UTC-05:00", TimeReader()),
        ("1706779800", TimeReader()),
        ("1706779800000", TimeReader()),
        ("1 Feb 2024 09:30 UTC", TimeReader()),
        ("2024/02/01 10:30", TimeReader(ZoneInfo("Europe/Paris"), DateOrder.DAY_FIRST)),
        ("01.02.2024 09:30", TimeReader(UTC, DateOrder.DAY_FIRST)),
        ("2/1/24 9:30 AM", TimeReader(UTC, DateOrder.MONTH_FIRST)),
    ],
)
def test_each_spelling_gives_the_same_time(cell, times):
    [follow], _ = read(f"user,target,created_at\na,b,{cell}\n", times=times)
    assert follow.at == MOMENT


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"a,b,2024-02-01 09:30", "--timezone"),
        (b"a,b,01/02/2024 09:30Z", "--date-order"),
        (b"a,b,March 2024", "lacks"),
        (b"a,b,24-02-01 09:30Z", "year first or last"),
        (b"a,b,1:" + b"1" * 43, "not a time"),
        (b"a,b,45323.4", "not a Unix time"),
        (b"a,b,2024-02-01 09:30 XYZ", "not a time"),
        (b"a,b", "2 cells where 3"),
        (b"1.2E+18,b,", "rounded"),
        (b"1.0,2.0,", "saved as a decimal"),
        (b"#REF!,b,", "spreadsheet's error"),
        (b"a,NULL,", "target: is empty"),
        (b"a/x,b,", "user: an id cannot contain '/'"),
        (b"a,\x1b[2J,", r"'\x1b'"),
        (b"a,b,,d", "4 cells"),
        (b"Zo\xeb,b,", "--encoding"),
    ],
)
def test_a_bad_row_is_reported_and_the_rest_are_kept(row, cause):
    follows, [report] = read(b"user,target,at\n\n" + row + b"\nc,d,\n")
    assert pairs(follows) == [("c", "d")]
    assert report.startswith("line 3: ")
    assert cause in report


def test_an_open_quote_says_which_lines_it_swallowed():
    follows, [_, report] = read('user,target,note\na,b,"open\nc,d,\ne,f,\n')
    assert follows == []
    assert "line 2: " in report
    assert "up to 4" in report


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("left right\n1 2\n", "line 1: 'left right' may be a header"),
        ("Our follow graph\nann bob\n", "may be a header or a title"),
        ("who,whom\nann,bob\n", "--no-header"),
        ("user_id,follower_id,target\n1,2,3\n", "mean the same"),
        ("1 2\n".encode("utf-16"), "--encoding utf-16"),
        (gzip.compress(b"1 2\n" * 9_999)[:-9], "cut or damaged"),
        ("1 " + "2" * 2**20, "line 1: over the limit"),
        ('[{"user": "ann", "target": "bob"}]\n', "this is JSON"),
        ("ann bob\ncy bob\nsource to\ned bob\n", "line 3: .* look like rows"),
        ("follower\tleader\nann\tbob\n", "may be a header"),
    ],
    ids=range(10),
)
def test_a_doubtful_file_is_refused(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content)


def test_the_options_settle_a_doubtful_file():
    assert pairs(read("ann,bob\n", no_header=True)[0]) == [("ann", "bob")]
    assert pairs(read("Zoë bob\n".encode("utf-16"), encoding="utf-16")[0]) == [("Zoë", "bob")]
    assert pairs(read("who,whom,to\nann,bob,x\n", columns="user=Who,target=whom")[0]) == [("ann", "bob")]
    assert pairs(read("7;#bob;ann\n", columns=",target,user")[0]) == [("ann", "#bob")]
