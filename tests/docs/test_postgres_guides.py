"""The SQL and the commands in the guides to PostgreSQL, as they are written."""

import asyncio
import random
from contextlib import suppress

import asyncpg
import pytest

from feedloom.schemas.settings import Settings
from tests.support.commands import quiet_port
from tests.support.events import unique
from tests.support.guides import guide
from tests.support.postgres import administer, connection, new_database, psql_environment, sql
from tests.support.sites import Api, path
from tests.support.waiting import eventually

USERS = 30
ROWS = f"""
GRANT ALL ON ALL TABLES IN SCHEMA public TO {{app}}; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {{app}};
INSERT INTO users SELECT n, 'User "' || n || '"' FROM generate_series(1, {USERS}) n;
INSERT INTO follows SELECT a.id, b.id FROM users a, users b WHERE a.id <> b.id AND (a.id * 7 + b.id) % 5 = 0;
INSERT INTO posts (user_id, content, created_at)
    SELECT 1 + n % {USERS}, 'Old ' || n, now() - (n * 37 % 601) * interval '1 day' FROM generate_series(1, 600) n;
INSERT INTO likes SELECT u.id, p.id FROM users u, posts p WHERE (u.id + p.id) % 29 = 0;
"""
CHANGES = [
    "INSERT INTO posts (user_id, content) VALUES ({user}, 'New {post}')",
    "UPDATE posts SET content = 'Edited by {user}' WHERE id = {post}",
    "DELETE FROM posts WHERE id = {post} AND id % 3 = 0",
    "INSERT INTO follows SELECT {user}, {other} WHERE {user} <> {other}",
    "DELETE FROM follows WHERE follower_id = {user} AND followed_id % 5 = {other} % 5",
    "UPDATE follows SET followed_id = {other} WHERE follower_id = {user} AND followed_id % 9 = 0 AND {user} <> {other}",
    "UPDATE follows SET followed_id = followed_id WHERE follower_id = {user}",
    "UPDATE likes SET user_id = {other} WHERE user_id = {user} AND post_id % 4 = 0",
    "INSERT INTO likes VALUES ({user}, {post})",
    "DELETE FROM likes WHERE post_id = {post}",
    "UPDATE users SET name = 'Name {post}' WHERE id = {user}",
    "DELETE FROM users WHERE id = {user} AND id < 4 AND {post} % 9 = 0",
]
HOME = """
SELECT p.id::text, content, name, (SELECT count(*) FROM likes WHERE post_id = p.id)
FROM posts p JOIN users u ON u.id = user_id
WHERE user_id = $1 OR user_id IN (SELECT followed_id FROM follows WHERE follower_id = $1)
ORDER BY created_at DESC LIMIT 100
"""


@pytest.fixture
async def api(postgres_stack, postgres_servers, tmp_path):
    """A new database, with Feedloom started on it as the page says."""
    server, role, port = postgres_stack.instances["postgres"], unique("app"), quiet_port()
    await administer(server, f"CREATE ROLE {role} LOGIN")
    admin = psql_environment(await new_database(server))
    url = f"{server.address.rpartition('/')[0]}/{admin['PGDATABASE']}"
    stand_ins = {
        "CREATE ROLE feedloom LOGIN PASSWORD 'choose one';": "",  # the stack has it
        "postgresql://feedloom:PASSWORD@db.example/app": url,
        "feedloom serve\n": f"feedloom serve --port {port} &\n",
        "TO app": f"TO {role}",
    }
    with guide("publishing.md", tmp_path, {}, stand_ins) as page:
        grants, example = page.blocks("sql", "In your own transaction")
    with guide("postgres.md", tmp_path, {"FEEDLOOM_REDIS": postgres_servers.redis}, stand_ins) as page:
        sql(admin, page.blocks("sql", "Start it")[0])
        await page.run("Start it")
        sql(admin, grants)
        await eventually((tmp_path / "postgres.md.log").read_text, lambda said: "on PostgreSQL" in said)
        async with Api(base_url=f"http://127.0.0.1:{port}", timeout=30) as api:
            api.admin, api.role, api.example = admin, role, example
            api.settings = Settings(postgres=url, redis=postgres_servers.redis)
            api.app_url = url.replace("feedloom@", f"{role}@")
            yield api


async def test_starting_and_publishing(api):
    sql(psql_environment(api.app_url), api.example)
    await api.settle()
    [post] = (await api.json(path("ben", "home")))["items"]
    assert (post["key"], post["text"], post["liked"]) == ("17", "First light", True)


async def test_adopting_with_triggers_while_the_application_keeps_writing(api, tmp_path):
    rng, changes, stop = random.Random(1), [], asyncio.Event()

    async def keep_writing(app):
        while not stop.is_set():
            names = {"user": rng.randint(1, USERS), "other": rng.randint(1, USERS), "post": rng.randint(1, 650)}
            with suppress(asyncpg.IntegrityConstraintViolationError):
                changes.append(await app.execute(rng.choice(CHANGES).format(**names)))
            await asyncio.sleep(0.002)  # paces the load, and keeps posts a millisecond apart

    address = {"localhost:8000": f"127.0.0.1:{api.base_url.port}"}
    with guide("adopting.md", tmp_path, api.settings.to_env() | api.admin, address) as page:
        tables, *steps = page.blocks("sql")
        sql(api.admin, tables + ROWS.format(app=api.role))
        async with connection(api.app_url) as app:
            writing = asyncio.create_task(keep_writing(app))
            for step in steps:
                await asyncio.to_thread(sql, api.admin, step)
                await eventually(changes.__len__, (len(changes) + 100).__le__)
            stop.set()
            await writing
            await api.settle()
            said = await page.run("4. Compare with your own query")
            assert ("Differences: 0" in said, "Retried 0." in said) == (True, True)
            for (reader,) in await app.fetch("SELECT id FROM users"):
                home = (await api.json(path(reader, "home"), limit=100))["items"]
                served = [(p["key"], p["text"], p["author"]["name"], p["counts"]["likes"]) for p in home]
                assert served == list(map(tuple, await app.fetch(HOME, reader)))
