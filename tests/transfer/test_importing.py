"""`import`, `export` and `warm` as commands."""

import gzip
import json

from feedloom.schemas.settings import Settings
from feedloom.schemas.times import system_clock
from tests.simulation.comparison import compare_everything
from tests.simulation.history import history_of
from tests.support.commands import command
from tests.support.damage import contents
from tests.support.events import created, deleted, edited, event, followed, unique
from tests.support.sites import fresh_namespace, path, working_site

EPOCH = "2020-01-01T00:00:00Z"
EPOCH_MS = 1_577_836_800_000


async def load(api, kind, content, *flags, status=0):
    return await command(api.site.settings, "import", kind, "-", *flags, stdin=content.encode(), status=status)


async def texts(api, reader):
    return [post["text"] for post in (await api.json(path(reader, "home")))["items"]]


async def test_a_table_of_snowflakes_and_codes(own_api, ann, bob, cy):
    first = (system_clock() // 1000 - 86_400_000 - EPOCH_MS) << 22
    rows = [("public", 0, 0), ("followers", 1, 0), ("private", 2, 0), ("deleted", 0, 1)]
    posts = "id,author_id,content,visibility,status\n"
    posts += "".join(f"{first + n},{bob},{text},{seen},{status}\n" for n, (text, seen, status) in enumerate(rows))
    refusal = (await load(own_api, "posts", posts, "--id-epoch", EPOCH, status=1)).stderr
    assert "--values visibility.0=WORD,visibility.1=WORD,visibility.2=WORD" in refusal
    assert await texts(own_api, bob) == []
    codes = ["--values", "visibility.0=public,visibility.1=followers,visibility.2=private"]
    codes += ["--values", "status.0=live,status.1=deleted"]
    assert "--id-epoch" in (await load(own_api, "posts", posts, *codes, status=1)).stderr
    await load(own_api, "posts", posts, *codes, "--id-epoch", EPOCH)
    await load(
        own_api,
        "follows",
        f"follower_id,followee_id,created_at\n{ann},{bob},2024-02-01 09:30:00\n",
        "--timezone",
        "UTC",
    )
    assert await texts(own_api, ann) == ["followers", "public"]
    assert await texts(own_api, bob) == ["private", "followers", "public"]
    assert len(await own_api.all_ids(path(bob, "posts"), viewer=cy)) == 1


async def test_a_table_of_serial_ids_reruns_to_no_effect(own_api, ann, bob):
    one, two, three = (unique(number) for number in range(3))
    posts = (
        "id,user_id,content,created_at,deleted_at\n"
        f"{one},{bob},kept,2024-02-01 09:30:00+00,\n"
        f"{two},{bob},gone,2024-02-02 09:30:00+00,2024-02-03 09:30:00+00\n"
        f"{three},{bob},deleted later,2024-02-04 09:30:00+00,\n"
    )

    async def load_all():
        await load(own_api, "posts", posts, "--ids-as-keys")
        await load(own_api, "likes", f"user_id,post_id\n{ann},{one}\n", "--ids-as-keys")
        await load(own_api, "follows", f"follower_id,followed_id\n{ann},{bob}\n")

    await load_all()
    assert await texts(own_api, ann) == ["deleted later", "kept"]
    post = await own_api.view(f"key:{one}", ann)
    assert (post["created_at"], post["liked"], post["counts"]["likes"]) == ("2024-02-01T09:30:00Z", True, 1)

    await own_api.do("DELETE", path(bob, "posts", f"key:{three}"))
    await own_api.do("PATCH", path(bob, "posts", f"key:{one}"), text="edited")
    await own_api.settle()
    before = await contents(own_api.site.data.store)
    await load_all()
    assert await contents(own_api.site.data.store) == before
    assert await texts(own_api, ann) == ["edited"]


async def test_the_summary_names_the_site_and_counts_what_is_no_new_follow(own_api, ann, bob, cy):
    await own_api.create(cy, text="for followers", visibility="followers")
    rows = f"follower_id,followed_id,accepted\n{ann},{cy},t\n{bob},{cy},f\n{ann},{cy},t\n"
    loaded, *counts, site = (await load(own_api, "follows", rows)).stdout.splitlines()
    assert (loaded[:16], counts) == ("Loaded 2 follows", ["Pending follows, loaded as requests: 1", "Repeated rows: 1"])
    settings = own_api.site.settings
    places = [settings.data_dir] if settings.embedded else [settings.kafka, settings.cassandra, settings.keyspace_name]
    places.append(settings.postgres.rpartition("@")[2])
    assert all(each in site for each in [settings.keyspace_name, *places]), site
    assert [await texts(own_api, reader) for reader in (ann, bob)] == [["for followers"], []]
    assert await own_api.all_ids(path(cy, "follow-requests")) == [bob]
    await load(own_api, "follows", f"{bob} {cy}\n")
    await load(own_api, "follows", f"user,target,pending\n{bob},{cy},t\n")
    assert (await texts(own_api, bob), await own_api.all_ids(path(cy, "follow-requests"))) == (["for followers"], [])


async def test_flags_supply_a_column_and_join_two(own_api, ann, bob):
    root, first, second = (unique(number) for number in range(3))
    posts = (
        "id,text,created_at,parent_post,parent_comment,trashed\n"
        f"{root},root,1706779800,,,1\n{first},first,1706779801,{root},,1\n{second},second,1706779802,,{first},1\n"
    )
    assert "--set author=ID" in (await load(own_api, "posts", posts, status=1)).stderr
    flags = ["--ids-as-keys", "--set", f"author={bob}", "--set", "visibility=followers"]
    refusal = (await load(own_api, "posts", posts, *flags, status=1)).stderr
    advised = ["--columns reply_to=parent_post,reply_to=parent_comment", "--ignore trashed"]
    assert (all(each in refusal for each in advised), await texts(own_api, bob)) == (True, [])
    await load(own_api, "posts", posts, *flags, *" ".join(advised).split())
    await load(own_api, "follows", f"{bob}\n", "--set", f"user={ann}")
    home = (await own_api.json(path(ann, "home")))["items"]
    assert [(post["text"], post["visibility"]) for post in home] == [
        (t, "followers") for t in ("second", "first", "root")
    ]
    assert [post["reply_to"] for post in home] == [home[1]["id"], home[2]["id"], None]


async def test_a_row_that_a_worker_refuses_is_traced_to_its_line(own_api, ann, bob):
    taken = await own_api.create(ann)
    done = await load(own_api, "posts", f"id,author\n{int(taken) - 1},{bob}\n{taken},{bob}\n", status=1)
    assert f"line 3: id: post {taken} belongs to another author\n" in done.stderr
    assert "Loaded 1 posts" in done.stdout


async def test_a_dry_run_and_a_cut_file_leave_nothing(tmp_path):
    settings, content = Settings(data_dir=str(tmp_path / "data")), b"id,author,created_at\n1,ann,1706779800\n2,bob,\n"
    flags = ("--id-map", tmp_path / "map.csv")
    done = await command(settings, "import", "posts", "-", "--dry-run", *flags, stdin=content, status=1)
    assert (done.stdout, list(tmp_path.iterdir())) == ("Would load 1 posts\nBad rows left out: 1\n", [])
    assert "there is no site" in (await command(settings, "export", status=1)).stderr

    cut = await command(settings, "import", "posts", "-", *flags, stdin=gzip.compress(content)[:-6], status=1)
    assert "feedloom: the gzip file is cut" in cut.stderr
    assert (await command(settings, "export")).stdout == ""


async def test_warm_fills_inboxes(own_api, ann, bob, cy):
    await own_api.publish(followed(ann, bob), followed(cy, bob), post := created(bob))
    await own_api.settle()
    done = await command(own_api.site.settings, "warm", "-", stdin=f"{ann}\n\n{ann}\na/b\n".encode(), status=1)
    assert (done.stdout[:16], done.stderr) == ("Warmed 1 readers", "line 4: user: an id cannot contain '/'\n")
    assert [await own_api.via(reader, post.id) for reader in (ann, cy)] == ["inbox", "outbox"]


async def test_an_export_has_nothing_that_was_deleted(own_api, ann, bob):
    gone, leavers, changed = (
        created(ann, text="secret", key=unique("secret")),
        created(bob, text="secret"),
        created(ann, text="secret"),
    )
    await own_api.publish(
        *(gone, deleted(ann, gone.id), leavers, changed, edited(ann, changed.id, text="new \x9b")),
        *(followed(ann, bob), followed(bob, ann), event("like.added", user=bob, post=changed.id)),
        *(event("user.updated", user=bob, name="secret"), event("user.deleted", user=bob)),
    )
    exported = (await command(own_api.site.settings, "export")).stdout
    assert ("secret" in exported, "new \\u009b" in exported) == (False, True)
    assert [json.loads(line)["type"] for line in exported.splitlines() if bob in line] == ["user.deleted"]


async def test_a_deleted_posts_key_stays_taken_after_a_move(embedded_settings, tmp_path):
    async with working_site(embedded_settings, None) as api:
        await api.do("DELETE", path("ann", "posts", await api.create("ann", key="17")))
    moved = Settings(data_dir=str(tmp_path / "moved"))
    await command(moved, "import", "events", "-", stdin=(await command(embedded_settings, "export")).stdout.encode())
    async with working_site(moved, None) as api:
        assert (await api.post(path("ann", "posts"), json={"key": "17"})).status_code == 409


async def test_a_site_moves_between_the_modes_and_back(servers, tmp_path):
    """Half of the history moves. The other half, and then all of it again, must fit onto that."""
    history = history_of(400)
    first, last = (Settings(data_dir=str(tmp_path / name)) for name in ("first", "last"))

    async def move(source, target):
        exported = await command(source, "export")
        await command(target, "import", "events", "-", stdin=exported.stdout.encode())

    async with working_site(first, None) as api:
        await api.publish(*history.events[::2])
    async with fresh_namespace(servers) as cluster, working_site(cluster, tmp_path / "log") as api:
        await move(first, cluster)
        await api.publish(*history.events[1::2])
        await move(cluster, last)
        await compare_everything(api.site.data, history, imported=history.events[::2])
    async with working_site(last, None) as api:
        await compare_everything(api.site.data, history, imported=history.events)
        await api.publish(*history.events)
        await api.settle()
        await compare_everything(api.site.data, history)
