"""Tables of posts, likes and users as databases and spreadsheets save them."""

import csv
import io
import json
import random
import re
from datetime import UTC, datetime

import pytest
from msgspec import UNSET

from feedloom.schemas.ids import created_micros, snowflake
from feedloom.schemas.times import to_micros
from feedloom.storage.facts.relations import Relation
from feedloom.transfer.importing.file_kinds import FileKind
from feedloom.transfer.tabular.cells import TimeReader
from feedloom.transfer.tabular.options import Escapes, FileOptions, IdOptions
from feedloom_client.errors import InvalidInput
from tests.support.events import created, edited
from tests.support.imports import read_file

AT = "2024-02-01T09:30:00Z"
MILLISECONDS = to_micros(datetime.fromisoformat(AT)) // 1000
ID = snowflake(MILLISECONDS, 600, 1)
TWITTER_EPOCH_MS = 1_288_834_974_657
TWEET = (MILLISECONDS - TWITTER_EPOCH_MS) << 22 | 600 << 12 | 1
KEYS = IdOptions(as_keys=True)


@pytest.fixture
def read(data):
    async def read(content, kind=FileKind.POSTS, **options):
        loaded = await read_file(data, kind, content, FileOptions(**options))
        return loaded.events, loaded.reports

    return read


HEADER = "author,text,created_at,tags,extra,visibility,deleted,reply_to"
BODY = 'say "hi",\n\\ ok'


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            f'{HEADER}\nann,"say ""hi"",\n\\ ok",2024-02-01 10:30:00+01,"{{a,""b c""}}","{{""k"": 1}}",followers,f,\n',
            {},
        ),
        (
            f'\ufeff{HEADER.upper().replace(",", " ; ")}\r\n;;\r\n ann ;"say ""hi"",\n\\ ok";1 Feb 2024 9:30 AM;a, b c;'
            '"{""k"":1}";Followers ;FALSE;null\r\n',
            {"times": TimeReader(UTC)},
        ),
        (
            HEADER.replace(",", "\t")
            + '\nann\tsay "hi",\\n\\\\ ok\t1706779800\t["a", "b c"]\t{"k": 1}\tFOLLOWERS\t0\tNULL',
            {"escapes": Escapes.BACKSLASH},
        ),
        (
            f'"ann","say \\"hi\\",\\\n\\\\ ok","{AT}","a,b c","{{\\"k\\": 1}}","followers",\\N,0\n',
            {"escapes": Escapes.BACKSLASH, "columns": HEADER},
        ),
        (
            f'{HEADER}\nann,"say ""hi"",\n\\ ok",1706779800000,"[\'a\', \'b c\']","{{""k"":1}}",7,False,\n',
            {"values": {("visibility", "7"): "followers"}},
        ),
        (
            json.dumps(
                {
                    "writer": "ann",
                    "content": BODY,
                    "createdAt": 1706779800,
                    "tags": ["a", "b c"],
                    "extra": {"k": 1},
                    "visibility": "followers",
                    "deleted": False,
                }
            ),
            {"columns": "author=writer"},
        ),
    ],
    ids=["PostgreSQL", "spreadsheet", "mysql --batch", "MySQL outfile", "pandas", "JSON Lines"],
)
async def test_each_form_gives_the_same_post(read, content, options):
    [post], reports = await read(content, **options)
    assert (post.author, post.text, post.tags, post.extra) == ("ann", BODY, ["a", "b c"], {"k": 1})
    assert (post.visibility, post.reply_to, post.backfill, reports) == ("followers", None, True, [])
    assert created_micros(post.post_id) == MILLISECONDS * 1000


@pytest.mark.parametrize(
    ("cell", "options", "text"),
    [
        ('"  indented\n"', {}, "  indented\n"),
        ("  stray ", {}, "stray"),
        ("NULL", {}, ""),
        ('"NULL"', {}, "NULL"),
        ("NULL", {"null": ""}, "NULL"),
        ("null", {}, "null"),
        ('"a\n# b\n\nc"', {}, "a\n# b\n\nc"),
        ("C:\\new", {}, "C:\\new"),
    ],
)
async def test_text_is_kept(read, cell, options, text):
    [post], _ = await read(f"author,created_at,text\nann,{AT},{cell}\n", **options)
    assert post.text == text


@pytest.mark.parametrize(
    ("columns", "cells", "cause"),
    [
        ("id", "17", "dates from 2000-01-01.*--ids-as-keys"),
        ("id", "3f2c-11", "decimal number.*--ids-as-keys"),
        ("id", str(TWEET), "dates from 2013.*no created_at confirms.*--id-epoch"),
        ("id,created_at", f"{TWEET},{AT}", "but created_at is 2024-02-01"),
        ("id", str(MILLISECONDS << 22), "dates from 2054"),
        ("id", "1.2E+18", "rounded"),
        ("created_at,reply_to", f"{AT},17", "reply_to: .* dates from 2000"),
        ("created_at,reply_to", f"{AT},{TWEET}", "reply_to: .* no such post is known"),
        ("created_at,quote_of", f"{AT},key:absent", "quote_of: no post 'absent'"),
        ("created_at,repost_of,text", f"{AT},{ID},RT", "a repost has no text"),
        ("created_at", "", "created_at: is empty"),
        ("created_at", "1999-12-31T00:00:00Z", "before the year 2000"),
        ("created_at", "2999-01-01T00:00:00Z", "created_at: dated more than 5 minutes ahead"),
        ("created_at,status", f"{AT},draft", "status: .* --values"),
        ("created_at,visibility", f"{AT},unlisted", "visibility: .* --values"),
        ("created_at,deleted_at", f"{AT},9999-12-31", "may stand for never"),
        ("created_at,tags", f'{AT},"{{{{a}},{{b}}}}"', "tags: .* not a list"),
        ("created_at,extra", f"{AT},[1]", "extra: Expected `object`"),
        ("created_at,text", f"{AT},{'x' * 10_001}", "text: .*10000"),
        ("created_at,text", f'{AT},"hi" she said', "--escapes backslash"),
        ("created_at,text,status", f"{AT},cut sho", "3 cells where 4"),
        ("created_at,text,edited_at", f'{AT},"a\\\nb",\\N', "--escapes backslash"),
    ],
    ids=range(22),
)
async def test_a_doubtful_row_is_reported_and_not_loaded(read, columns, cells, cause):
    events, [report] = await read(f"author,{columns}\nann,{cells}\n")
    assert events == []
    assert re.match(f"line 2: .*{cause}", report), report


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("who,when\nann,1\n", {}, "names the columns `author` and `id` or `created_at`.*--columns"),
        (f"author,created_at\nann,{AT}\n", {"columns": "deleted=gone"}, "no column 'gone'"),
        (f'{{"author": "ann", "at": "{AT}"}}\n', {"columns": "deleted=gone"}, "no column 'gone'"),
        (f"author,created_at\nann,{AT}\n", {"columns": "writer=author"}, "'writer' is not one of the fields"),
        (f'author,created_at,text\nann,{AT},"open\n' + "ann,x,y\n" * 140_000, {}, "line 2: .* quote left open"),
        (f"author,created_at,deleted_on\nann,{AT},{AT}\n", {}, "'deleted_on' .* may say .* --ignore deleted_on"),
        (f'{{"author": "ann", "at": "{AT}", "isPrivate": true}}\n', {}, "'isPrivate' .* may say"),
        (f"author,created_at,status\nann,{AT},1\n", {}, "--values status.1=WORD"),
    ],
    ids=range(8),
)
async def test_a_doubtful_file_is_refused(read, content, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        await read(content, **options)


async def test_a_backslash_between_tabs_needs_settling(read):
    content = f"author\tcreated_at\ttext\nann\t{AT}\ta\\nb\n"
    assert "--escapes none" in (await read(content))[1][0]
    assert [(await read(content, escapes=each))[0][0].text for each in Escapes] == ["a\nb", "a\\nb"]


async def test_a_stray_quote_between_tabs_swallows_no_row_unseen(read):
    content = f'author\tcreated_at\ttext\nann\t{AT}\t"To be\nbob\t{AT}\t27"\n'
    posts, [report] = await read(content)
    assert (posts, "--escapes backslash" in report) == ([], True)
    assert [post.text for post in (await read(content, escapes=Escapes.BACKSLASH))[0]] == ['"To be', '27"']


async def test_a_changed_row_beats_its_earlier_import_and_no_live_edit(read, data):
    async def load(text, visibility, hidden):
        content = f"id,author,created_at,text,visibility,hidden\n1,ann,{AT},{text},{visibility},{hidden}\n"
        events, _ = await read(content, ids=KEYS)
        await data.posts.apply(events)
        return (await data.posts.load_uncached([events[0].post_id]))[events[0].post_id]

    for row in [("z", "public", True), ("a", "private", False), ("m", "followers", True), ("a", "public", False)]:
        post = await load(*row)
        assert (post.text, post.visibility, post.hidden) == row
    await data.posts.apply([edited("ann", post.id, text="live")])
    assert (await load("later", "public", False)).text == "live"


async def test_changed_users_and_follows_beat_their_earlier_import(read, data):
    for name, flag in [("Zed", True), ("Ann", False), ("Bea", True)]:
        await data.users.apply((await read(f"id,name,suspended\na,{name},{flag}\n", FileKind.USERS))[0])
        [follow], _ = await read(f"user,target,close_friend\na,b,{flag}\n", FileKind.FOLLOWS)
        await data.relations.apply([Relation.of(follow)])
        user, relationships = await data.users.get("a"), await data.relations.relationships("a")
        assert (user.name, user.suspended, "b" in relationships.close_friends) == (name, flag, flag)


async def test_a_reply_with_no_id_is_known_again_once_deleted(read):
    content = f"author,created_at,reply_to,deleted\nann,{AT},{ID},"
    assert (await read(content + "f\n"))[0][0].id == (await read(content + "t\n"))[0][0].id


async def test_another_tables_ids_do_not_overwrite_posts(read, data):
    await data.posts.apply([created("ann", key="1")])
    posts, [report] = await read(f"id,author,created_at\n1,ann,{AT}\n", ids=KEYS)
    assert (posts, "already names a post of" in report) == ([], True)


async def test_a_follow_dated_ahead_is_reported_and_the_rest_are_kept(read):
    [follow], [report] = await read("user,target,at\n\na,b,2999-01-01T00:00:00Z\nc,d,\n", FileKind.FOLLOWS)
    assert (follow.user, follow.target, report) == ("c", "d", "line 3: at: dated more than 5 minutes ahead")


async def test_other_events_are_not_taken_for_rows(read):
    events, [report] = await read(f'{{"v":1,"type":"like.removed","user":"a","post":"{ID}"}}', FileKind.LIKES)
    assert (events, "import events" in report) == ([], True)


async def test_ids_of_feedloom_and_of_another_epoch_keep_their_instant(read):
    [ours], _ = await read(f"id,author,reply_to\n{ID},ann,{ID - 1}\n")
    [theirs], _ = await read(f"id,author,reply_to\n{TWEET},ann,{TWEET - 1}\n", ids=IdOptions(epoch_ms=TWITTER_EPOCH_MS))
    assert ours == theirs
    assert (ours.id, ours.reply_to) == (str(ID), str(ID - 1))
    assert "serial number" in (await read("id,author\n17,ann\n", ids=IdOptions(epoch_ms=TWITTER_EPOCH_MS)))[1][0]


async def test_ids_and_links_do_not_depend_on_the_order_of_rows(read):
    """So many posts of one date collide in their 21 hashed bits."""
    rows = [f"{number},ann,{AT},{number - 1}\n" for number in range(1, 6_001)]
    runs = []
    for seed in range(2):
        random.Random(seed).shuffle(rows)
        posts, reports = await read("id,author,created_at,reply_to\n" + "".join(rows), ids=KEYS)
        runs.append({post.key: (post.id, post.reply_to) for post in posts})
    assert (runs[0], reports) == (runs[1], [])
    assert len({post_id for post_id, _ in runs[0].values()}) == len(rows)
    assert all(parent == runs[0].get(str(int(key) - 1), [None])[0] for key, (_, parent) in runs[0].items())


async def test_a_rerun_finds_its_posts_and_steps_around_others(read, data):
    content = f"author,created_at,text\nann,{AT},gm\nann,{AT},gm\nann,{AT},other\n"
    first, _ = await read(content)
    await data.posts.apply([first[0], first[1], created("ann", first[2].id, text="from another file")])
    second, _ = await read(content)
    assert len({post.id for post in first}) == 3
    assert (second[:2], second[2].id == first[2].id) == (first[:2], False)


async def test_a_key_leads_to_the_post_that_has_it(read, data):
    await data.posts.apply([live := created("ann", ID, key="1"), created("bob", ID + 1, key="2")])
    posts, reports = await read(f"id,author,created_at,reply_to\n1,ann,{AT},\n2,ann,{AT},\n3,ann,{AT},1\n", ids=KEYS)
    assert (posts[0].id, posts[1].reply_to, reports) == (live.id, live.id, ["line 3: key: it belongs to another post"])


async def test_a_repeated_id_is_skipped_or_reported(read):
    posts, reports = await read(f"id,author,text\n{ID},ann,a\n{ID},ann,a\n{ID},ann,b\n")
    assert ([post.text for post in posts], reports) == (
        ["a"],
        ["line 4: id: line 2 has the same id or key, and differs"],
    )


async def test_a_map_links_later_files_and_runs_no_formula(read, tmp_path):
    ids = IdOptions(map_path=tmp_path / "map.csv")
    [first], _ = await read(f"id,author,created_at\n=1+1,ann,{AT}\n", ids=ids)
    [second], _ = await read(f"id,author,created_at,repost_of\n7,ann,{AT},=1+1\n", ids=ids)
    [like], [report] = await read("user,post\nbob,7\nbob,8\n", FileKind.LIKES, ids=ids)
    assert (first.key, second.repost_of, like.post) == (None, first.id, second.id)
    assert report.startswith("line 3: post: no post '8'")
    assert dict(csv.reader(io.StringIO(ids.map_path.read_text()))) == {
        "id": "post_id",
        "'=1+1": first.id,
        "7": second.id,
    }

    ids.map_path.write_text("precious,data\n")
    with pytest.raises(InvalidInput, match="is not a map"):
        await read(f"id,author,created_at\n1,ann,{AT}\n", ids=ids)


async def test_a_deleted_row_puts_no_text_in_the_log(read):
    events, _ = await read(f"id,author,text,deleted_at\n{ID},ann,secret,2/16/2024 10:00\n")
    assert [(event.type, getattr(event, "text", "")) for event in events] == [
        ("post.deleted", ""),
        ("post.created", ""),
    ]


async def test_users_blocks_and_mutes(read):
    content = "ID,Display Name,interests,locked,suspended_at,deleted_at\n"
    content += "a,Ann,{owls},t,,\nb,,,,1706779800,\nc,Cy,,,,1706779800\n"
    (ann, suspension, bob, deletion), _ = await read(content, FileKind.USERS)
    assert (ann.name, ann.interests, ann.locked, bob.name) == ("Ann", ["owls"], True, UNSET)
    assert [(each.type, each.user) for each in (suspension, deletion)] == [
        ("user.suspended", "b"),
        ("user.deleted", "c"),
    ]
    [block], _ = await read("blocker_id,blocked_id\na,b\n", FileKind.BLOCKS)
    [mute], _ = await read('{"user": "a", "target": "b"}', FileKind.MUTES)
    assert [(each.type, each.user, each.target) for each in (block, mute)] == [
        ("block.added", "a", "b"),
        ("mute.added", "a", "b"),
    ]
