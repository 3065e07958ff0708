"""The usual hand-built feed: one query a page, in which PostgreSQL builds the JSON, behind Feedloom's HTTP server.

It keeps counts on the post's row, and applies no rule: no visibility, block, mute, reply or repost.
"""

import os
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from itertools import count

import asyncpg
import msgspec
import psutil
from litestar import Litestar, MediaType, Request, Response, get, post

from benchmarks.cpu import server_processes
from benchmarks.harness import API_PROCESSES, TEXT, serving
from benchmarks.peers.postgres import running_postgres
from feedloom.api.server.serving import listen, serve_app_until, url_of
from feedloom.cli.forking import Family
from feedloom.cli.running import stop_cleanly_on_signals
from feedloom.schemas.ids import created_at, snowflake
from feedloom.schemas.times import system_clock
from feedloom_client.views import Author, Post

CONNECTIONS = 4  # of each process; more only queue for the cores
SERVER_SETTINGS = {"shared_buffers": "2GB", "max_wal_size": "4GB"}
SESSION_SETTINGS = {"search_path": "peer", "maintenance_work_mem": "512MB", "jit": "off", "random_page_cost": "1.1"}

TABLES = """
DROP SCHEMA IF EXISTS peer CASCADE;
CREATE SCHEMA peer;
CREATE TABLE users (id text PRIMARY KEY, name text, avatar_url text);
CREATE TABLE likes (liker text, post bigint, PRIMARY KEY (liker, post));
CREATE TABLE follows (follower text, followee text);
CREATE TABLE posts (
    id bigint, author text, body text, created_at timestamptz,
    likes int DEFAULT 0, replies int DEFAULT 0, reposts int DEFAULT 0
)
"""
INDEXES = (
    "ALTER TABLE follows ADD PRIMARY KEY (follower, followee)",
    "ALTER TABLE posts ADD PRIMARY KEY (id)",
    "CREATE INDEX ON posts (author, id DESC)",
    "VACUUM (FREEZE, ANALYZE) users, likes, follows, posts",
)

# Only a page's own 20 posts are joined to their authors and likes. LATERAL finds them in the indexes alone.
# Joining strings is quicker than json_build_object.
PAGE = """
SELECT convert_to(concat('{{"items":[', string_agg(concat(
    '{{"id":"', p.id, '","key":null,"author":{{"id":', to_json(author),
    ',"name":', coalesce(to_json(name), 'null'), ',"avatar_url":', coalesce(to_json(avatar_url), 'null'),
    ',"extra":{{}}}},"text":', to_json(body), ',"visibility":"public","tags":[],"extra":{{}},"kind":null,"mentions":[]',
    ',"group":null,"created_at":', to_json(created_at),
    ',"edited_at":null,"reply_to":null,"reply_to_author":null,"quote_of":null,"repost_of":null',
    ',"counts":{{"likes":', likes, ',"replies":', replies, ',"reposts":', reposts,
    '}},"reactions":{{}},"liked":', (liker IS NOT NULL)::text, ',"own_reactions":[],"reposted":null,"muted":false}}'
), ',' ORDER BY p.id DESC), '],"next_cursor":"', min(p.id), '"}}'), 'UTF8')
FROM ({} ORDER BY id DESC LIMIT 20) p
LEFT JOIN users u ON u.id = author LEFT JOIN likes l ON liker = $1 AND post = p.id
"""
JOIN = PAGE.format("SELECT posts.* FROM follows JOIN posts ON author = followee WHERE follower = $1")
LATERAL = PAGE.format(
    """SELECT posts.* FROM posts JOIN (
        SELECT id FROM follows, LATERAL (SELECT id FROM posts WHERE author = followee ORDER BY id DESC LIMIT 20) newest
        WHERE follower = $1 ORDER BY id DESC LIMIT 20
    ) page USING (id)"""
)
OWN = PAGE.format("SELECT * FROM posts WHERE author = $1")


def _build_app(pool):
    sequence = count()

    async def page(query, user):
        return Response(await pool.fetchval(query, user), media_type=MediaType.JSON)

    @get("/v1/users/{user:str}/home")
    async def lateral(user: str) -> Response:
        return await page(LATERAL, user)

    @get("/v1/users/{user:str}/joined")
    async def joined(user: str) -> Response:
        return await page(JOIN, user)

    @get("/v1/users/{user:str}/posts")
    async def own(user: str) -> Response:
        return await page(OWN, user)

    @post("/v1/users/{user:str}/posts")
    async def create(user: str, request: Request) -> Post:
        text = msgspec.json.decode(await request.body())["text"]
        post_id = snowflake(system_clock() // 1000, os.getpid() % 1_024, next(sequence) % 4_096)
        await pool.execute("INSERT INTO posts VALUES ($1, $2, $3, $4)", post_id, user, text, at := created_at(post_id))
        fields = {"text": text, "visibility": "public", "tags": [], "extra": {}, "created_at": at, "edited_at": None}
        return Post(id=str(post_id), author=Author(user), **fields)

    @get("/healthz")
    async def health() -> None: ...

    return Litestar([lateral, joined, own, create, health], logging_config=None, openapi_config=None)


async def _keep_as_it_is(_):
    """By default the pool resets a connection after each use, which is another round trip."""


async def _serve(listener, stop, on_ready):
    sizes = {"min_size": CONNECTIONS, "max_size": CONNECTIONS}
    url = os.environ["PEER_URL"]
    async with asyncpg.create_pool(url, **sizes, reset=_keep_as_it_is, server_settings=SESSION_SETTINGS) as pool:
        on_ready()
        await serve_app_until(stop, _build_app(pool), listener)


@asynccontextmanager
async def sql_feed(settings, followees, entries):
    """Yields the server, on the site's PostgreSQL if it has one. Readers follow themselves, for simpler queries."""
    shared = settings.postgres and nullcontext((settings.postgres, server_processes(settings)["PostgreSQL"].pid))
    with shared or running_postgres(**SERVER_SETTINGS) as (url, pid):
        db = await asyncpg.connect(url, server_settings=SESSION_SETTINGS)
        await db.execute(TABLES)
        follows = ((reader, author) for reader, authors in followees.items() for author in authors | {reader})
        await db.copy_records_to_table("follows", records=follows)
        posts = ((*entry, TEXT, created_at(entry.post_id)) for entry in entries)
        await db.copy_records_to_table("posts", records=posts, columns=["id", "author", "body", "created_at"])
        for statement in INDEXES:
            await db.execute(statement)
        with suppress(asyncpg.InsufficientPrivilegeError):
            await db.execute("CHECKPOINT")
        try:
            with serving([__name__], {"PEER_URL": url}) as server:
                server.database = psutil.Process(pid)
                yield server
        finally:
            await db.execute("DROP SCHEMA peer CASCADE")
            await db.close()


if __name__ == "__main__":
    stop_cleanly_on_signals()
    with listen("127.0.0.1", 0) as socket:
        Family(_serve, socket).run(API_PROCESSES, partial(print, url_of(socket), flush=True))
