"""`feedloom demo`."""

import asyncio
import random
import socket
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer
from rich.table import Column, Table
from rich.text import Text

from feedloom.api.server.serving import listen, serve_until, url_of
from feedloom.api.services import Services
from feedloom.cli.commands.import_ import import_file
from feedloom.cli.commands.processes import Port
from feedloom.cli.commands.stack import Folder
from feedloom.cli.demo_data import (
    COMMUNITY_THRESHOLD,
    LARGE_GROUP,
    LARGE_TAG,
    LIST,
    GraphSample,
    community,
    fresh_activity,
    past_activity,
    profiles,
    subscriptions,
    trickle,
)
from feedloom.cli.demo_site import throwaway_settings, throwaway_site
from feedloom.cli.loading import load_messages, progress_bars
from feedloom.cli.running import out, run_job
from feedloom.runtime.concurrency import background
from feedloom.runtime.retrying import until_available
from feedloom.schemas.events import Event
from feedloom.schemas.settings import Mode, Settings
from feedloom.site import Site
from feedloom.streams.log import message_for
from feedloom.transfer.importing.file_kinds import FileKind
from feedloom.transfer.tabular.options import FileOptions
from feedloom_client.errors import InvalidInput
from feedloom_client.views import Post

_SHOWN_POSTS = 10
_FRESH_POSTS = 6
_POLL_SECONDS = 0.05
_TRICKLE_SECONDS = (1.5, 4.5)


def demo(
    cluster: Annotated[bool, typer.Option("--cluster", help="Run on local Kafka, Cassandra and Redis.")] = False,
    postgres: Annotated[bool, typer.Option("--postgres", help="Run on local PostgreSQL and Redis.")] = False,
    follows: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, allow_dash=True, help="A graph to load.")
    ] = None,
    port: Port = 8000,
    stack_folder: Folder = None,
) -> None:
    """Start on throwaway data, load a graph and posts, show a timeline, and keep serving."""
    if cluster and postgres:
        raise InvalidInput("pass --cluster or --postgres, not both")
    mode: Mode = "cluster" if cluster else "postgres" if postgres else "embedded"
    defaults = {} if follows else {"FEEDLOOM_CELEBRITY_THRESHOLD": str(COMMUNITY_THRESHOLD)}
    with (
        listen("127.0.0.1", port) as listener,
        throwaway_settings(mode, stack_folder, defaults) as settings,
    ):
        try:
            run_job(_demo(settings, follows, listener))
        except KeyboardInterrupt:
            out.print("Stopped")


async def _demo(settings: Settings, follows: Path | None, listener: socket.socket) -> None:
    sample = GraphSample(rng := random.Random(1))
    async with throwaway_site(settings) as site:
        services = Services(settings, site.log, site.data)
        await _populate(site, follows, sample, rng)
        reader = sample.busiest_reader
        await _post_to_active_reader(site, services, reader, rng)
        await _show_home(site, services, reader)
        url, user = url_of(listener), quote(reader, safe="")
        home = f"{url}/v1/users/{user}/home"
        out.print(f"\nServing until Ctrl-C, with a new post every few seconds. Try:\n  curl '{home}?limit=3'")
        for route in await _more_to_try(services, reader):
            out.print(f"  curl '{url}{route}'")
        out.print(f"\nConsole:        {url}/#user={user}\nAPI reference:  {url}/docs")
        async with background(_keep_posting(site, reader, sample, rng)):
            await serve_until(asyncio.Event(), services, listener)


async def _more_to_try(services: Services, reader: str) -> list[str]:
    user, posts = f"/v1/users/{quote(reader, safe='')}", (await services.post_reads.home(reader, 100)).items
    viewer = f"viewer={quote(reader, safe='')}"
    threads = [f"/v1/posts/{post.reply_to}/thread?{viewer}" for post in posts if post.reply_to]
    likers = [f"/v1/posts/{post.id}/reactions?{viewer}" for post in posts if post.counts.likes]
    authors = [f"/v1/users/{quote(post.author.id, safe='')}?{viewer}" for post in posts if post.author.id != reader]
    own = (
        "home/ranked?limit=3",
        "notifications?limit=3",
        "home?kind=photo&limit=3",
        "reactions?kind=bookmark",
        "export",
    )
    shared = [f"/v1/tags/{LARGE_TAG}/posts", f"/v1/groups/{LARGE_GROUP}/posts", f"{user}/lists/{LIST}/posts"]
    feeds = [f"{route}?limit=3" for route in shared if any(post.group for post in posts)]  # a given graph has none
    return [*(f"{user}/{route}" for route in own), *feeds, *threads[:1], *likers[:1], *authors[:1]]


async def _keep_posting(site: Site, reader: str, sample: GraphSample, rng: random.Random) -> None:
    for moment in trickle(sorted(await site.data.relations.followees(reader)), sample.authors, site.data.clock, rng):
        await asyncio.sleep(rng.uniform(*_TRICKLE_SECONDS))
        await until_available(partial(site.log.publish, list(map(message_for, moment))))


async def _populate(site: Site, follows: Path | None, sample: GraphSample, rng: random.Random) -> None:
    if follows:
        await import_file(site, FileKind.FOLLOWS, follows, FileOptions(), observe=sample.add)
        if not sample.authors:
            raise InvalidInput(f"{follows} has no follows")
    else:
        made_up = list(community(rng))
        for follow in made_up:
            sample.add(follow)
        out.print(f"Loaded a made-up community with {await _load(site, made_up, 'follows'):,} follows")
        await _load(site, [*profiles(made_up, rng), *subscriptions(made_up)], "profiles, groups, tags and lists")
    count = await _load(site, past_activity(sample, site.data.clock(), rng), "posts")
    out.print(f"Published {count:,} made-up posts, replies, reposts and reactions")


async def _post_to_active_reader(site: Site, services: Services, reader: str, rng: random.Random) -> None:
    await site.data.versions.refresh()
    await services.post_reads.home(reader)
    while (await services.status()).lag:
        await asyncio.sleep(_POLL_SECONDS)
    sizes = await site.data.followers.sizes(await site.data.relations.followees(reader))
    biggest, *others = sorted(sizes, key=lambda author: (-sizes[author], author))
    authors = [biggest, *rng.sample(others, min(len(others), _FRESH_POSTS - 1))]
    rng.shuffle(authors)
    await _load(site, fresh_activity(authors, site.data.clock(), rng), "posts")


async def _load(site: Site, events: Iterable[Event], name: str) -> int:
    messages = sorted(map(message_for, events))
    with progress_bars() as bars:
        await load_messages(site, messages, len(messages), bars, f"Applying {name}")
    return len(messages)


async def _show_home(site: Site, services: Services, reader: str) -> None:
    posts = (await services.post_reads.home(reader, _SHOWN_POSTS)).items
    sizes = await site.data.followers.sizes({post.author.id for post in posts})
    table = Table(
        "via", "author", Column("followers", justify="right"), Column("likes", justify="right"), "post", box=None
    )
    for post in posts:
        pushed = (await services.post_reads.explain(reader, int(post.id))).via == "inbox"
        via = Text("pushed", "green") if pushed else Text("pulled", "magenta")
        likes = (post.repost_of if isinstance(post.repost_of, Post) else post).counts.likes
        table.add_row(via, Text(post.author.id), f"{sizes[post.author.id]:,}", str(likes), Text(_summary(post)))
    threshold = site.settings.celebrity_threshold
    out.print(f"\nHome of {reader}. Authors with {threshold:,} followers or more are pulled, the others pushed.\n")
    out.print(table)


def _summary(post: Post) -> str:
    if isinstance(post.repost_of, Post):
        return f"reposted {post.repost_of.author.id}: {post.repost_of.text}"
    return f"to {post.reply_to_author}: {post.text}" if post.reply_to else post.text
