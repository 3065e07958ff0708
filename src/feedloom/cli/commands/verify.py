"""`feedloom verify`."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from feedloom.cli.loading import catch_up, progress_bars
from feedloom.cli.running import inert, notes, out, run_job, settings_from_env
from feedloom.consumers.verify.finding import Finding, Subject
from feedloom.consumers.verify.verifier import Verifier
from feedloom.schemas.settings import Settings
from feedloom.site import open_site
from feedloom.storage.repositories import Repositories
from feedloom.storage.versions import POLL_SECONDS
from feedloom_client.errors import NotFound
from feedloom_client.names import PostName, parse_post_name, parse_user_id

_SHOWN_PER_SUBJECT = 5
_CACHE_WAIT_SECONDS = 5
_MENDING_ROUNDS = 3  # mending one thing can bring the next to light


def verify(
    sample: Annotated[int, typer.Option(min=1, max=200_000, help="How many users, and posts, at random.")] = 100,
    depth: Annotated[int, typer.Option(min=1, max=10_000, help="Entries of each home.")] = 300,
    user: Annotated[list[str] | None, typer.Option(help="This user instead of a sample. Repeatable.")] = None,
    post: Annotated[
        list[str] | None, typer.Option(help="This post id, or key:K, instead of a sample. Repeatable.")
    ] = None,
    repair: Annotated[bool, typer.Option("--repair", help="Mend what differs.")] = False,
) -> None:
    """Compare served timelines and counts with a recomputation. Exits 1 if a difference remains."""
    users = [parse_user_id(each, "--user") for each in user or ()]
    posts = [parse_post_name(each, "--post") for each in post or ()]
    if run_job(_verify(settings_from_env(), users, posts, sample, depth, repair)):
        raise typer.Exit(1)


async def _verify(
    settings: Settings, users: list[str], names: list[PostName], sample: int, depth: int, repair: bool
) -> int:
    async with open_site(settings, create=False) as site, site.consuming_if_embedded():
        posts = [post_id for post_id in await site.data.post_keys.resolve(names) if post_id]
        if len(posts) < len(names):
            raise NotFound("--post: no post has this key")
        with progress_bars() as bars:
            verifier = Verifier(site.data, depth, partial(catch_up, site, bars))
            await catch_up(site, bars)
            await _wait_for_cache(site.data)
            started = time.monotonic()
            if not (users or posts):
                users, posts = await verifier.sample(sample)
            subjects: list[Subject] = [*users, *posts]
            findings = await verifier.differences(
                subjects, partial(bars.advance, bars.add_task("Checking", total=len(users)))
            )
        seconds = time.monotonic() - started
        _show(findings)
        checked = f"{len(users):,} users and {len(verifier.posts_seen):,} posts"
        out.print(f"Checked {checked} in {seconds:.1f} s. Differences: {len(findings):,}")
        if repair and findings:
            for _ in range(_MENDING_ROUNDS):
                if findings:
                    await verifier.mend(findings)
                    findings = await verifier.differences({finding.subject for finding in findings})
            _show(findings)
            out.print(f"Differences after repairing: {len(findings):,}")
    return len(findings)


async def _wait_for_cache(data: Repositories) -> None:
    """A new process does without Redis for its first second, and so would not see what is stale there."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_CACHE_WAIT_SECONDS):
            while data.cache.state != "none" and not (data.cache.state == "up" and data.versions.cache_history.settled):
                await asyncio.sleep(POLL_SECONDS)
                await data.versions.current()
        return
    notes.print("Redis is not in use, so what it holds is not checked")


def _show(findings: list[Finding]) -> None:
    counts: Counter[Subject] = Counter()
    for finding in findings:
        counts[finding.subject] += 1
        if counts[finding.subject] <= _SHOWN_PER_SUBJECT:
            out.print(inert(str(finding)))
