"""The bell beside home, the bell of a post with very many likes, and webhooks to a slow endpoint."""

import asyncio
import base64
import statistics
import time

from aiohttp import web
from msgspec.structs import replace

from benchmarks.harness import api, home_of, new_post, now, publish, seconds_to_apply, wait_for_compactions, worker
from benchmarks.http_load import Request, alternating_medians, answers
from benchmarks.scenarios.uniform import Workload
from feedloom.schemas.events import FollowAdded, LikeAdded
from feedloom.streams.webhooks import stored_switch

USERS, LIKED_POSTS, LIKES_A_POST, REPLIES = 100, 15, 5, 10
MANY_LIKES, FEW_LIKES = 100_000, 100
WEBHOOKS, ENDPOINT_SECONDS = 10_000, 0.1


async def measure(site, report, options):
    async def compare(name, requests, against, others):
        times, other_times = await alternating_medians(server.port, requests, others, options.rounds, warm_up=3)
        report.compare(name, "ms", times, against, other_times)

    workload = Workload()
    with worker(site.settings), api(site.settings, processes=1) as server:
        await workload.load(site)
        await seconds_to_apply(site, workload.posts())
        users = workload.sample[:USERS]
        await seconds_to_apply(site, [event for user in users for event in _usual_causes(workload, user)])
        for author, likes in (("famous", MANY_LIKES), ("known", FEW_LIKES)):
            await seconds_to_apply(site, [post := new_post(author)])
            await seconds_to_apply(site, (LikeAdded(v=1, at=now(), user=f"{n}", post=post.id) for n in range(likes)))
        await wait_for_compactions(site)
        [page] = await answers(server.port, [f"/v1/users/{users[0]}/notifications"])
        assert (len(page["items"]), page["unread"] >= LIKED_POSTS + REPLIES) == (20, True)

        homes = [Request(home_of(user)) for user in users]
        for name, route in (("The first page of notifications", ""), ("The unread count", "/unread")):
            usual, famous, known = (
                [Request(f"/v1/users/{user}/notifications{route}") for user in some]
                for some in (users, ["famous"] * USERS, ["known"] * USERS)
            )
            await compare(name, usual, "a warm home page", homes)
            await compare(f"{name}, with {MANY_LIKES:,} likes", famous, f"with {FEW_LIKES}", known)
        report.value(
            "Likes applied", "a second", statistics.median([await _like_rate(site, workload) for _ in range(5)])
        )
    report.value("Webhooks to an endpoint that takes 100 ms", "a second", await _webhook_rate(site))


def _usual_causes(workload, user):
    """None of them is seen, which is the most work."""
    posts, rng = [new_post(user) for _ in range(LIKED_POSTS)], workload.rng
    yield from posts
    for post in posts:
        yield from (
            LikeAdded(v=1, at=now(), user=fan, post=post.id) for fan in rng.sample(workload.readers, LIKES_A_POST)
        )
    yield from (replace(new_post(fan), reply_to=posts[0].id) for fan in rng.sample(workload.readers, REPLIES))


async def _like_rate(site, workload):
    await seconds_to_apply(site, posts := [new_post(author) for author in workload.readers[:200]])
    fans = ((fan, post) for post in posts for fan in workload.rng.sample(workload.readers, 20))
    likes = [LikeAdded(v=1, at=now(), user=fan, post=post.id) for fan, post in fans]
    return len(likes) / await seconds_to_apply(site, likes)


async def _webhook_rate(site):
    """From publishing the follows until the endpoint has answered the last of their webhooks."""
    taken = set()

    async def take(request):
        await asyncio.sleep(ENDPOINT_SECONDS)
        taken.add(request.headers["webhook-id"])
        return web.Response(status=204)

    await (runner := web.ServerRunner(web.Server(take, access_log=None))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url, secret = f"http://127.0.0.1:{runner.addresses[0][1]}", f"whsec_{base64.b64encode(bytes(32)).decode()}"
    with worker(replace(site.settings, webhook_url=url, webhook_secrets=secret)):
        while not (await stored_switch(site.data.store)).types:
            await asyncio.sleep(0.1)
        await seconds_to_apply(site, [new_post("anyone")])
        started = time.perf_counter()
        await publish(site, (FollowAdded(v=1, at=now(), user=f"f{n}", target=f"t{n % 1_000}") for n in range(WEBHOOKS)))
        async with asyncio.timeout(600):
            while len(taken) < WEBHOOKS:
                await asyncio.sleep(0.02)
        rate = WEBHOOKS / (time.perf_counter() - started)
    await runner.cleanup()
    return rate
