import asyncio
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from urllib.parse import quote

import httpx
import msgspec
import redis

from feedloom.api.app import build_app
from feedloom.api.server.serving import listen, serve_until, url_of
from feedloom.api.services import Services
from feedloom.deploy.migrate import migrate
from feedloom.schemas.settings import Settings
from feedloom.schemas.topics import Topic
from feedloom.site import connect, open_site
from feedloom.storage.cache.interface import NoCache
from feedloom.storage.repositories import Repositories
from feedloom.storage.versions import Versions
from feedloom.streams.log import message_for
from feedloom.streams.log_walk import LogWalk
from tests.support.commands import running
from tests.support.events import unique
from tests.support.waiting import eventually

THRESHOLD = 3


def repositories(store, bounds, clock, versions=None, cache=None):
    versions = versions or Versions(store, clock)
    return Repositories(store, cache or NoCache(versions), versions, "test", bounds, clock)


async def skip_the_second(data):
    """That for which others' writes may go unseen."""
    await data.versions.refresh()
    data.tiers.forget()


async def settle_cache_version(cache, versions, clock):
    """Moves a manual clock on until the cache may be used."""
    await versions.refresh()
    await cache.refresh()
    if not versions.cache_history.settled:
        clock.advance(1)
        await versions.refresh()
        await cache.refresh()


def redis_user_without(right, redis_url):
    """The URL of a user who may do all else."""
    name = unique("user")
    with redis.Redis.from_url(redis_url) as client:
        client.execute_command(f"ACL SETUSER {name} on >secret ~* +@all -{right}")
    return redis_url.replace("//", f"//{name}:secret@")


@asynccontextmanager
async def fresh_namespace(settings, **changes):
    settings = msgspec.structs.replace(settings, namespace=unique("test"), **changes)
    async with connect(settings) as (store, log):
        await migrate(settings, store, log)
    try:
        yield settings
    finally:
        async with connect(settings) as (store, log):
            await log.drop()
            await store.drop()


def path(user, *parts):
    return "/".join(["/v1/users", *(quote(str(part), safe="") for part in (user, *parts))])


class Api(httpx.AsyncClient):
    async def json(self, url, **query):
        return (await self.get(url, params=query)).raise_for_status().json()

    async def create(self, author, **fields):
        return (await self.post(path(author, "posts"), json=fields)).raise_for_status().json()["id"]

    async def follow(self, user, target, **options):
        (await self.put(path(user, "following", target), json=options)).raise_for_status()

    async def do(self, method, url, **body):
        return (await self.request(method, url, json=body or None)).raise_for_status()

    async def view(self, post, viewer=None):
        """None if the post is not served."""
        answer = await self.get(f"/v1/posts/{post}", params={"viewer": viewer} if viewer else {})
        return None if answer.status_code == 404 else answer.raise_for_status().json()

    async def reason(self, reader, post):
        return (await self.json(path(reader, "home", "explain", post)))["reason"]

    async def settle(self):
        await eventually(lambda: self.json("/v1/status"), lambda status: status["lag"] == 0, seconds=120)

    async def all_ids(self, url, limit=20, **query):
        ids = []
        while True:
            page = await self.json(url, limit=limit, **query)
            ids += [item["id"] for item in page["items"]]
            if page["next_cursor"] is None:
                return ids
            query["cursor"] = page["next_cursor"]

    async def home(self, reader, limit=20):
        return await self.all_ids(path(reader, "home"), limit)

    async def via(self, reader, post):
        return (await self.json(path(reader, "home", "explain", post)))["via"]


class SiteApi(Api):
    """The real application, called without a socket, with the site at hand."""

    def __init__(self, site):
        self.services = Services(site.settings, site.log, site.data)
        super().__init__(transport=httpx.ASGITransport(build_app(self.services)), base_url="http://localhost")
        self.site = site

    async def settle(self):
        await super().settle()
        await skip_the_second(self.site.data)

    async def publish(self, *events):
        return await self.site.log.publish([message_for(event) for event in events])

    async def activate(self, reader):
        """Once a worker has set the inbox version, a read is all that it takes."""

        async def claims():
            await self.home(reader)
            await self.settle()
            return await self.site.data.coverage.claims(reader)

        await eventually(claims)

    async def dead_letters(self):
        partition = (Topic.DEAD_LETTERS, 0)
        end = (await self.site.log.extents())[partition].end
        return [record async for record in LogWalk(self.site.log, partition, 0, end).records()]


@asynccontextmanager
async def configured(api, **changes):
    """Another API of the same site."""
    async with SiteApi(replace(api.site, settings=msgspec.structs.replace(api.site.settings, **changes))) as other:
        yield other


@asynccontextmanager
async def on_a_socket(serve, port=0):
    stop = asyncio.Event()
    with listen("127.0.0.1", port) as listener:
        async with Api(base_url=url_of(listener), timeout=30) as api:
            api.url, api.stop = url_of(listener), stop.set
            serving = asyncio.create_task(serve(stop, listener))
            try:
                yield api
            finally:
                stop.set()
                await serving


@asynccontextmanager
async def served(site, port=0, **changes):
    """An API process of the site, but in this one: on a socket, with its streams. `stop` ends it."""
    services = Services(msgspec.structs.replace(site.settings, **changes), site.log, site.data)
    async with on_a_socket(lambda stop, listener: serve_until(stop, services, listener), port) as api:
        api.services = services
        yield api


@asynccontextmanager
async def working_site(settings, log_path):
    async with open_site(settings) as site, site.consuming_if_embedded(is_server=True), SiteApi(site) as api:
        with nullcontext() if settings.embedded else running("worker", env=settings.to_env(), log_path=log_path):
            yield api


@asynccontextmanager
async def new_site(tmp_path_factory, servers=None, **changes):
    """An empty, working site: on the servers if they are given, else embedded."""
    folder = tmp_path_factory.mktemp("site")
    made = fresh_namespace(servers, **changes) if servers else nullcontext(Settings(data_dir=str(folder), **changes))
    async with made as settings, working_site(settings, folder / "worker.log") as api:
        yield api
