"""A file is read rightly or refused, and the flags that a refusal advises then read it rightly."""

import json
import re
import shlex

import pytest
from msgspec import UNSET

from feedloom.cli import file_flags as flags
from feedloom.transfer.importing.file_kinds import FileKind
from feedloom.transfer.tabular.options import FileOptions, IdOptions
from feedloom_client.errors import InvalidInput
from tests.support.events import created
from tests.support.imports import read_file

AT = "2024-02-01T09:30:00Z"
KEYS = IdOptions(as_keys=True)
ADVICE = re.compile(r"[Pp]ass ((?:--[a-z]+ (?:'[^']*'|\S*,(?= --| instead)|\S*[^\s.,]) ?)+)")


def options_of(words):
    given = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        given.setdefault(flag, []).append(value)
    if not given:
        return FileOptions(ids=KEYS)
    return FileOptions(
        ids=KEYS,
        columns=flags.joined(given.get("--columns")),
        values=flags.parse_values(given.get("--values")),
        ignore=flags.parse_names(given.get("--ignore")),
        constants=flags.parse_constants(given.get("--set")),
        undirected=given.get("--undirected", [None])[0],
    )


def filled_in(advice, answers):
    """With the placeholders replaced, as the file's owner would."""
    advice = re.sub(r"\.([^.,=]*)=WORD", lambda found: f".{found[1]}={answers[found[1]]}", advice)
    return re.sub(r"(\w+)=(NAME|ID)\b", lambda found: f"{found[1]}={answers[found[1]]}", advice)


@pytest.fixture
def read(data):
    async def read(kind, content, given="", **options):
        options = FileOptions(**options) if options else options_of(shlex.split(given))
        return await read_file(data, FileKind(kind), content, options)

    return read


@pytest.fixture
def advised(read):
    async def advised(kind, content, answers=None, which=0):
        """Expects a refusal, and follows the first or the last advice of each line until the file loads."""
        given = ""
        for _ in range(4):
            try:
                loaded = await read(kind, content, given)
            except InvalidInput as error:
                lines = [found for line in str(error).splitlines() if (found := ADVICE.findall(line))]
                assert lines, error  # noqa: PT017
                given += "".join(f" {filled_in(found[which], answers)}" for found in lines)
            else:
                assert given, "it was not refused"
                assert not loaded.report.bad_rows, loaded.reports
                return loaded.events
        pytest.fail(f"still refused with{given}")

    return advised


def pairs(events):
    return sorted(f"{event.user}>{event.target}" for event in events if event.type != "follow.requested")


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def two_rows(columns, kept, other):
    return f"user,target,{columns}\na,b,{kept}\nc,d,{other}\n"


@pytest.mark.parametrize(
    "content",
    [
        two_rows("accepted", "t", "f"),
        two_rows("Is Accepted", "1", ""),
        two_rows("pending", "false", "true"),
        two_rows("status", "Accepted", "pending"),
        two_rows("status", "active", "requested"),
        two_rows("status,accepted", "active,yes", "active,no"),
        json_lines({"user": "a", "target": "b", "accepted": True}, {"user": "c", "target": "d", "accepted": None}),
    ],
)
async def test_a_pending_follow_becomes_a_request(read, content):
    loaded = await read("follows", content)
    assert (pairs(loaded.events), loaded.report.counts) == (["a>b"], {"Pending follows, loaded as requests": 1})
    assert [(event.type, event.backfill) for event in loaded.events] == [
        ("follow.added", True),
        ("follow.requested", True),
    ]


async def test_a_follow_of_an_unknown_status_is_a_bad_row(read):
    loaded = await read("follows", two_rows("status", "accepted", "snoozed"))
    assert (pairs(loaded.events), "--values status.snoozed=WORD" in loaded.reports[0]) == (["a>b"], True)


@pytest.mark.parametrize(
    ("kind", "content", "answers"),
    [
        ("follows", two_rows("status", "1", "0"), {"1": "accepted", "0": "pending"}),
        ("follows", two_rows("status", "", "pending"), {"": "accepted"}),
        ("follows", two_rows("aasm_state", "accepted", "pending"), {}),
        ("follows", two_rows("state", "2", "1"), {"2": "accepted", "1": "pending"}),
        ("follows", two_rows("accepted_at", "2024-02-01 09:30", "NULL"), {}),
        ("follows", two_rows("approved", "t", "f"), {}),
        ("follows", two_rows("accepted,isPending", "t,f", "t,t"), {}),
        ("follows", two_rows("accepted,rejected_at", "t,", f"t,{AT}"), {}),
        ("follows", two_rows("blocked", "0", "1"), {}),
        ("follows", two_rows("is_private", "0", "1"), {}),
        ("follows", two_rows("unfollowed_at", "", AT), {}),
        ("follows", two_rows("is_deleted,trashed", "f,f", "f,t"), {}),
        ("follows", two_rows("followable_type", "User", "Hash Tag"), {"user": "false", "hash tag": "true"}),
        ("follows", two_rows("sign,active", "1,1", "-1,1"), {"1": "false", "-1": "true"}),
        ("follows", "a b 1\nc d -1\n", {"1": "false", "-1": "true"}),
        ("follows", "a\tb\t7\tt\nc\td\t8\tf\n", {"t": "false", "f": "true"}),
        ("follows", json_lines({"user": "c", "target": "d"}, {"user": "a", "target": "b", "accepted": True}), {}),
        ("follows", json_lines({"user": "c", "target": "d"}, {"user": "a", "target": "b", "approved": True}), {}),
        ("follows", "# followee follower\nb a\n", {}),
        ("follows", "node_1,node_2\na,b\n", {"user": "node_1", "target": "node_2"}),
        ("follows", "user_id,follower_id\nb,a\n", {"target": "user_id"}),
        ("blocks", two_rows("is_active", "True", "False"), {}),
        ("blocks", two_rows("status", "1", "2"), {"1": "false", "2": "true"}),
        ("mutes", two_rows("expires_at", "", AT), {}),
    ],
)
async def test_the_advice_leaves_only_the_relation_that_holds(advised, kind, content, answers):
    assert pairs(await advised(kind, content, answers)) == ["a>b"]


@pytest.mark.parametrize(
    "content", [two_rows("type", "x", "y"), two_rows("Valid Until", "", AT), "a b 1\nc d -1\n", "a b 0 5\nc d 1 6\n"]
)
async def test_the_advice_to_ignore_a_column_keeps_every_row(advised, content):
    assert pairs(await advised("follows", content, which=-1)) == ["a>b", "c>d"]


@pytest.mark.parametrize("column", ["approved", "state", "confirmed_at"])
async def test_no_advice_makes_a_follow_of_a_pending_one(advised, column):
    content = two_rows(column, "1", "0")
    assert pairs(await advised("follows", content, {"1": "accepted", "0": "pending"}, which=-1)) == ["a>b"]


async def test_one_users_list_takes_the_user_from_a_flag(read, advised):
    content = "Account address,Show boosts,Languages\nbo@a.example,false,\ncy@b.example,true,de\n"
    follows = await advised("follows", content, {"user": "ann"}, which=-1)
    assert [(each.user, each.target, each.reposts) for each in follows] == [
        ("ann", "bo@a.example", False),
        ("ann", "cy@b.example", True),
    ]
    assert pairs((await read("blocks", "bo\ncy\n", "--set user=ann")).events) == ["ann>bo", "ann>cy"]
    assert pairs((await read("follows", '{"user": "bo"}', "--set target=ann")).events) == ["bo>ann"]
    for options in ({"no_header": True}, {"columns": "user,target,"}):
        with pytest.raises(InvalidInput, match="this is a header"):
            await read("follows", content, **options)


@pytest.mark.parametrize(
    ("content", "given", "cause"),
    [
        ("user,target\na,b\n", "--set user=ann", "already holds `user`"),
        ("1 2\n3 4\n", "--set user=ann", "one id a line"),
        ("username\nbo\ncy\n", "--set user=ann", "may be a header"),
        ("bo\n", "--set owner=ann", "--set: 'owner' is not one of the fields"),
        ("bo\n", "--set user=ann,reposts=no", "once for each"),
        ("bo\n", "--set user=ann --set target=bo", "nothing to be read"),
        ("user,x\na,b\n", "--columns target=not:x", "true or false"),
        ("user,x\na,b\n", "--columns target=x --ignore x", "Leave it out of one"),
        ("user,target,target\na,b,c\n", "", "two columns are named"),
    ],
)
async def test_flags_that_do_not_fit_the_file_are_refused(read, content, given, cause):
    with pytest.raises(InvalidInput, match=cause):
        await read("follows", content, given)


def posts_with(columns, *rows):
    return f"id,author,created_at,{columns}\n" + "".join(f"{n},ann,{AT},{row}\n" for n, row in enumerate(rows, 1))


def shown(events):
    gone = {event.id for event in events if event.type in ("post.hidden", "post.deleted")}
    return {event.key: event.visibility for event in events if event.type == "post.created" and event.id not in gone}


@pytest.mark.parametrize(
    ("content", "answers", "second"),
    [
        (posts_with("visibility", 1, 0), {"1": "public", "0": "private"}, "private"),
        (posts_with("visibility", "public", 0), {"0": "followers"}, "followers"),
        (posts_with("is_private", 0, 1), {"0": "public", "1": "private"}, "private"),
        (posts_with("is_public", "t", ""), {"t": "public", "": "private"}, "private"),
        (posts_with("privacy", 0, 20), {"0": "public", "20": "followers"}, "followers"),
        (posts_with("user_protected", False, True), {"false": "public", "true": "followers"}, "followers"),
        (posts_with("visibility,is_private", "public,f", "public,t"), {"f": "public", "t": "private"}, "private"),
        (posts_with("status", 1, 0), {"1": "live", "0": "skip"}, None),
        (posts_with("status,moderation_state", "live,5", "live,6"), {"5": "live", "6": "hidden"}, None),
        (posts_with("status,is_draft", "live,f", "live,t"), {}, None),
        (posts_with("published_at", AT, ""), {}, None),
        (posts_with("is_spam", 0, 1), {}, None),
        (posts_with("deleted_at,removed_by_moderator", ",f", ",t"), {}, None),
        (posts_with("type", "photo", "direct"), {"photo": "false", "direct": "true"}, None),
    ],
)
async def test_the_advice_shows_no_post_too_widely(advised, content, answers, second):
    assert shown(await advised("posts", content, answers)) == {"1": "public"} | ({"2": second} if second else {})


async def test_a_fields_codes_are_not_taken_for_a_second_columns(read):
    given = "--columns visibility=visibility,visibility=is_private --values visibility.0=public,visibility.1=public"
    with pytest.raises(InvalidInput, match=r"is_private\.1=WORD"):
        await read("posts", posts_with("visibility,is_private", "0,1"), given)


@pytest.mark.parametrize(
    ("content", "field"),
    [
        (f"author,tweet_id,in_reply_to_status_id,timestamp\nann,1,,{AT}\nann,2,1,{AT}\nann,3,2,{AT}\n", "reply_to"),
        (posts_with("replyOfPost,replyOfComment", ",", "1,", ",2"), "reply_to"),
        (posts_with("parent_id,parent_comment_id", "0,0", "1,0", "0,2"), "reply_to"),
        (posts_with("parent_id,in_reply_to_id", ",", "1,", ",2"), "reply_to"),
        (posts_with("parent", "", 1, 2), "reply_to"),
        (posts_with("quoted_status_id", "", 1, 2), "quote_of"),
        (posts_with("retweeted_status_id", "", 1, 2), "repost_of"),
        (f"id|created_at|creator|replyId\n1|{AT}|ann|\n2|{AT}|bo|1\n3|{AT}|cy|2\n", "reply_to"),
        (
            json_lines(*({"uuid": n, "user": "ann", "at": AT, "parentUuid": n - 1 or None} for n in (1, 2, 3))),
            "reply_to",
        ),
    ],
)
async def test_the_advice_keeps_ids_and_links(advised, content, field):
    posts = await advised("posts", content)
    keys = {post.id: post.key for post in posts}
    assert {post.key: keys.get(getattr(post, field)) for post in posts} == {"1": None, "2": "1", "3": "2"}


async def test_a_second_parent_column_is_not_dropped_with_the_first_mapped(read):
    with pytest.raises(InvalidInput, match="--columns reply_to=replyOfPost,reply_to=replyOfComment"):
        await read("posts", posts_with("replyOfPost,replyOfComment", ",", ",1"), "--columns reply_to=replyOfPost")


async def test_a_parent_inside_an_object_is_named(read):
    with pytest.raises(InvalidInput, match=r"'referenced_tweets' .* export that as a column `reply_to`"):
        await read("posts", json_lines({"id": 2, "user": "ann", "at": AT, "referenced_tweets": [{"id": 1}]}))


async def test_the_advice_leaves_out_what_is_no_like(data, advised):
    await data.posts.apply([created("ann", key="7")])
    likes = await advised("likes", "user,post,vote\na,7,1\nb,7,-1\n", {"1": "false", "-1": "true"})
    assert [like.user for like in likes] == ["a"]


@pytest.mark.parametrize("content", ["id,protected\na,f\nb,t\n", "id,locked,is_private\na,f,f\nb,f,t\n"])
async def test_a_protected_user_is_private(read, content):
    assert [(user.user, user.private) for user in (await read("users", content)).events] == [("a", False), ("b", True)]


@pytest.mark.parametrize(
    ("content", "answers"),
    [("id,followers_only\na,f\nb,t\n", {}), ("id,privacy\na,open\nb,closed\n", {"open": "false", "closed": "true"})],
)
async def test_the_advice_makes_private_who_was(advised, content, answers):
    assert [user.private for user in await advised("users", content, answers)] == [False, True]


async def test_a_profile_brings_its_extra_and_muted_words(read):
    [ann, bob] = (await read("users", 'id,extra,muted_words\nann,"{""bio"": 1}","rain, big game"\nbob,,\n')).events
    assert (ann.extra, ann.muted_words, bob.extra, bob.muted_words) == ({"bio": 1}, ["rain", "big game"], UNSET, UNSET)


async def test_a_kind_that_may_mean_a_draft_is_asked_about(read, advised):
    content = f'id,author,created_at,kind,mentions\n1,ann,{AT},Photo,"{{bob,7}}"\n2,ann,{AT},draft,\n'
    [photo] = await advised("posts", content, {"photo": "false", "draft": "true"})
    assert (photo.kind, photo.mentions) == ("photo", ["bob", "7"])
    assert [post.kind for post in await advised("posts", content, which=-1)] == ["photo", "draft"]


@pytest.mark.parametrize("kind", ["direct_message", "DirectMessage", "followers_only", "draft_post", "unlisted"])
async def test_a_kind_that_may_not_be_public_stops_the_import(read, kind):
    with pytest.raises(InvalidInput, match="not public posts"):
        await read("posts", f"id,author,created_at,kind\n1,ann,{AT},{kind}\n")


async def test_a_reaction_that_may_be_a_bookmark_needs_a_word(data, read):
    await data.posts.apply([created("ann", key="7")])
    for flag, kinds in [
        ("", []),
        ("--values kind.saved=bookmark", ["bookmark"]),
        ("--values kind.saved=saved", ["saved"]),
    ]:
        assert [each.kind for each in (await read("reactions", "user,post,kind\na,7,Saved\n", flag)).events] == kinds


async def test_reactions_take_their_kind_from_a_column_or_a_flag(data, read):
    await data.posts.apply([created("ann", key="7")])
    loaded = await read("reactions", "user_id,post_id,reaction\na,7,Love\na,7,like\nb,7,\N{OWL}\nc,7,\n")
    assert [(each.type, each.kind) for each in loaded.events] == [("reaction.added", "love"), ("like.added", "like")]
    assert (loaded.report.bad_rows, "--values" in loaded.reports[0]) == (2, True)
    assert [each.kind for each in (await read("reactions", "user,post\na,7\n", "--set kind=bookmark")).events] == [
        "bookmark"
    ]


@pytest.mark.parametrize(
    ("kind", "content", "fields"),
    [
        ("groups", "id,title,access\n7,Owls,Public\n", {"group": "7", "name": "Owls", "access": "open"}),
        ("groups", f"id,access,deleted_at\n7,open,{AT}\n", {"access": "hidden"}),
        ("members", "user_id,group_id,status\na,7,active\nb,7,pending\nc,7,rejected\n", {"user": "a", "group": "7"}),
        ("tags", "user_id,hashtag,deleted\na,#Owls,f\nb,x,t\n", {"type": "tag.followed", "tag": "#Owls"}),
        ("lists", "owner_id,list_id,member_id\na,news,b\n", {"user": "a", "list": "news", "target": "b"}),
        ("posts", f"id,author,created_at,group_id\n1,ann,{AT},7\n", {"group": "7"}),
    ],
)
async def test_the_tables_of_groups_tags_and_lists(read, kind, content, fields):
    [event] = (await read(kind, content)).events
    assert {name: getattr(event, name) for name in fields} == fields


async def test_the_advice_gives_a_group_its_access(advised):
    groups = await advised("groups", "id,is_private\na,f\nb,t\n", {"f": "open", "t": "closed"})
    assert [group.access for group in groups] == ["open", "closed"]


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        *(
            ("members", f"user_id,group_id,{column}\nann,g,{cell}\n", column)
            for column, cell in [("banned", "t"), ("left_at", AT), ("kicked_at", AT), ("role", "banned")]
        ),
        ("groups", "id,type\ng,secret\n", "type"),
        ("posts", f"author,created_at,community_id\nann,{AT},7\n", "group=community_id"),
    ],
)
async def test_what_may_open_a_closed_group_is_not_passed_over(read, kind, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        await read(kind, content)


@pytest.mark.parametrize(("meaning", "group"), [("", None), ("0", "0")])
async def test_the_user_says_what_group_zero_is(read, meaning, group):
    content = f"author,created_at,group_id\nann,{AT},0\n"
    assert "may stand for no group" in (await read("posts", content)).reports[0]
    [post] = (await read("posts", content, f"--values group.0={meaning}")).events
    assert post.group == group


async def test_a_reply_takes_the_group_of_its_thread(read):
    rows = [(4, "", 3, "f"), (3, "", 2, "f"), (2, "", 1, "t"), (1, "g", "", "t"), (5, "", "", "f"), (6, "", 5, "f")]
    lines = "".join(f"{number},ann,{AT},p{number},{group},{parent},{gone}\n" for number, group, parent, gone in rows)
    loaded = (await read("posts", f"id,author,created_at,text,group_id,reply_to,deleted\n{lines}")).events
    groups = {each.text: each.group for each in loaded if each.type == "post.created" and each.text}
    assert groups == {"p4": "g", "p3": "g", "p5": None, "p6": None}


async def test_a_deleted_reply_keeps_its_place_in_the_thread(read):
    content = f"id,author,created_at,reply_to,deleted\n1,ann,{AT},,f\n2,ann,{AT},1,t\n3,ann,{AT},9,t\n"
    root, *deleted = [event for event in (await read("posts", content)).events if event.type == "post.created"]
    assert [event.reply_to for event in deleted] == [root.id, None]


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        ("id,is_active\na,t\nb,f\n", {}),
        (f"id,banned_at\na,\nb,{AT}\n", {}),
        ("id,status\na,active\nb,banned\n", {"active": "false", "banned": "true"}),
    ],
)
async def test_the_advice_suspends_who_was_not_shown(advised, content, answers):
    events = await advised("users", content, answers)
    assert [event.user for event in events if event.type == "user.suspended"] == ["b"]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (
            "follows",
            "id,account_id,target_account_id,show_reblogs,uri,notify,languages\n1,2,3,t,https://a.example,f,\n",
        ),
        ("follows", "user,target,followable_type,blocked,state,weight\na,b,App\\Models\\User,f,active,3\n"),
        ("users", "id,private_key,protected,is_active,status,state\n1,secret,f,t,Gone fishing,CA\n"),
        (
            "posts",
            posts_with(
                "id_str,uri,reply,reply_count,in_reply_to_account_id,conversation_id,is_quote_status,retweets,type,parent",
                "1,https://a.example,t,4,9,8,false,3,photo,",
            ),
        ),
    ],
)
async def test_columns_that_change_nothing_need_no_flag(read, kind, content):
    loaded = await read(kind, content)
    assert (len(loaded.events), loaded.report.bad_rows) == (1, 0)


MATRIX = "%%MatrixMarket matrix coordinate pattern"


@pytest.mark.parametrize("given", [{"encoding": "utf-8"}, {"no_header": True}, {"columns": "user,target"}])
@pytest.mark.parametrize(
    "content",
    [
        "% asym unweighted\n% 2 3 3\n1 2\n2 3\n",
        "# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        f"{MATRIX} general\n%\n% made by hand\n\n3 3 2\n1 2\n2 3\n",
        "c a road map\nc\np sp 3 2\na 1 2\nc more\na 2 3\n",
        "// made today\n1 2\n% half way\n2 3\n",
    ],
    ids=["KONECT", "SNAP", "Matrix Market", "DIMACS", "comments"],
)
async def test_a_graph_file_gives_its_edges_and_nothing_else(read, content, given):
    loaded = await read("follows", content, **given)
    assert (pairs(loaded.events), loaded.reports) == (["1>2", "2>3"], [])


@pytest.mark.parametrize(
    "content",
    ["| user | target |\n|---|------|\n| 1 | 2 |\n", "user target\n% a note\n1 2\n", "user,target\n# a, b\n1,2\n"],
)
async def test_rules_and_comments_below_a_header_are_no_rows(read, content):
    assert pairs((await read("follows", content)).events) == ["1>2"]


@pytest.mark.parametrize(
    "content",
    [
        f"{MATRIX} symmetric\n2 2 1\n2 1\n",
        "% sym unweighted\n1 2\n",
        "# Undirected graph: friends\n1\t2\n",
        "p edge 2 1\ne 1 2\n",
    ],
)
async def test_the_advice_reads_an_undirected_graph_both_ways(read, advised, content):
    assert pairs(await advised("follows", content)) == ["1>2", "2>1"]
    assert len((await read("follows", content, "--undirected as-written")).events) == 1


@pytest.mark.parametrize("given", [{"encoding": "utf-8"}, {"no_header": True}, {"columns": "user,target"}])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('*Vertices 2\n1 "ann"\n2 "bo"\n*Arcs\n1 2\n', "Pajek"),
        ("graph [\n  node [\n    id 1\n  ]\n  edge [\n    source 1\n    target 2\n  ]\n]\n", "GML"),
        ("nodedef>name VARCHAR\nann\nbo\nedgedef>node1 VARCHAR,node2 VARCHAR\nann,bo\n", "GDF"),
        ('<?xml version="1.0"?>\n<graphml>\n', "GraphML"),
        ("digraph follows {\nann -> bo\n}\n", "DOT"),
        ("DL n=2\nformat = edgelist1\ndata:\n1 2\n", "UCINET"),
        ("%%MatrixMarket matrix array real general\n2 2\n1\n0\n", "dense"),
        (f"{MATRIX} general\n2 9 1\n1 7\n", "square"),
        ("% bip unweighted\n1 1\n1 2\n", "two kinds of node"),
        ("1 2\n*Edges 1\n2 3\n", "Pajek"),
    ],
)
async def test_a_file_that_is_no_edge_list_is_refused_under_any_flag(read, content, cause, given):
    with pytest.raises(InvalidInput, match=cause):
        await read("follows", content, **given)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("3 3 2\n1 2\n2 3\n", "size line"),
        ("4 3\n1 2\n2 3\n3 4\n", "number of nodes and of edges"),
        ("4 5 2\n1 2 7\n2 5 7\n", "number of nodes and of edges"),
        ("1 2\n2 3\nEnd here\n", "words where the other lines have numbers"),
        ("1 2\nEdges: 2\n2 3\n", "words where"),
        ("left right\n1 2\n", "may be a header"),
        ("node1 node2\nann bo\n", "may be a header"),
        ("".join(f"{n} label\n" for n in range(1, 60)) + "#\n1 2\n", "TGF"),
        ("1 2 3 4\n2 3\n3 1 2\n4 1 2 3 5\n", "neighbours"),
        ('```json\n{"user":"a","target":"b"}\n{"user":"c","target":"d"}\n```\n', "JSON"),
        ("ann -> bo\nbo -> cy\n", "a sign"),
    ],
)
async def test_a_line_that_is_no_edge_is_refused_and_no_flag_advised_to_load_it(read, content, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        await read("follows", content)
    assert "--no-header" not in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    ["c d\np q\n", "user1 user2\nuser2 user3\n", "1 2\nadmin 2\n", "%C3%A9va bo\nbo cy\n", "3 1\n1 2\n2 3\n"],
)
async def test_rows_that_only_resemble_such_lines_are_kept(read, content):
    assert pairs((await read("follows", content)).events) == sorted(content.replace(" ", ">").split())


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("following_status", "accepted pending"),
        ("approval", "t f"),
        ("accepted_yn", "Y N"),
        ("follow_accepted_flag", "1 0"),
        ("zustand", "accepted pending"),
    ],
)
async def test_a_pending_follow_is_found_by_its_column_or_by_its_cell(read, column, cells):
    rows = "".join(f"{number},ann,{cell}\n" for number, cell in enumerate(cells.split()))
    with pytest.raises(InvalidInput, match=column):
        await read("follows", f"follower_id,followed_id,{column}\n{rows}")


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("only_followers", "t"),
        ("share_with", "private"),
        ("mod_status", "removed"),
        ("parent_pk", 7),
        ("replying_to", 7),
    ],
)
async def test_a_column_that_changes_a_post_is_not_passed_over(read, column, cell):
    with pytest.raises(InvalidInput, match=column):
        await read("posts", f"author,created_at,text,{column}\nann,2024-01-01T00:00:00Z,Hello,{cell}\n")


async def test_one_grave_word_among_many_values_is_no_code(read):
    rows = "".join(f"{number},ann,{note}\n" for number, note in enumerate([*"abcdefghijklm", "private"]))
    assert len((await read("follows", f"user,target,note\n{rows}")).events) == 14


@pytest.mark.parametrize(("content", "cause"), [("u v\na b\nb c\n", "may be a header"), ("a pp b\nc pp d\n", "SIF")])
async def test_letters_that_are_a_formats_own_become_no_users(read, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        await read("follows", content)
