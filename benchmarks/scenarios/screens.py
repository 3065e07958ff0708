"""Threads, muted words and the lists around a post, each beside a warm home page."""

import random
import string

from msgspec.structs import replace

from benchmarks.harness import api, home_of, new_post, now, seconds_to_apply, wait_for_compactions, worker
from benchmarks.http_load import Request, alternating_medians, answers
from benchmarks.scenarios.uniform import Workload
from feedloom.schemas.events import LikeAdded, UserUpdated

REPLIES, MUTED_WORDS, READERS = 10_000, 200, 500
WORDS_A_POST, VOCABULARY = 35, 5_000


async def measure(site, report, options):
    workload, rng = Workload(), random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(2 * VOCABULARY)]
    written, unwritten = words[:VOCABULARY], sorted({*words[VOCABULARY:]} - {*words[:VOCABULARY]})
    plain, muting = workload.readers[:READERS], workload.readers[READERS : 2 * READERS]
    with worker(site.settings), api(site.settings, processes=1) as server:
        await workload.load(site)
        posts = [replace(post, text=" ".join(rng.choices(written, k=WORDS_A_POST))) for post in workload.posts()]
        mutes = [
            UserUpdated(v=1, at=now(), user=user, muted_words=rng.sample(unwritten, MUTED_WORDS)) for user in muting
        ]
        await seconds_to_apply(site, [*posts, *mutes])
        pages = await _threads(site, workload) | await _lists(site, workload, posts[0])
        await wait_for_compactions(site)

        homes = [Request(home_of(reader)) for reader in plain]
        timed = {"Home with 200 muted words": [Request(home_of(reader)) for reader in muting]}
        for name, path in pages.items():
            [page] = await answers(server.port, [path])
            assert len(page["items"]) >= 20 or len(page["ancestors"]) == 100, name
            timed[name] = [Request(path)] * READERS
        for name, requests in timed.items():
            times, home_times = await alternating_medians(server.port, requests, homes, options.rounds, warm_up=1)
            report.compare(name, "ms", times, "a warm home page", home_times)


async def _threads(site, workload):
    def reply_to(parent):
        return replace(new_post(workload.rng.choice(workload.readers)), reply_to=parent.id)

    wide, deep, branching = ([new_post("starter")] for _ in range(3))
    for _ in range(REPLIES):
        wide.append(reply_to(wide[0]))
        deep.append(reply_to(deep[-1]))
        branching.append(reply_to(workload.rng.choice(branching)))
    await seconds_to_apply(site, [*wide, *deep, *branching])
    starts = {"A wide thread": wide[0], "A deep thread": deep[0], "A branching thread": branching[0]}
    starts["The last reply of a deep thread"] = deep[-1]
    return {name: f"/v1/posts/{post.id}/thread?viewer={workload.readers[0]}" for name, post in starts.items()}


async def _lists(site, workload, post):
    await seconds_to_apply(site, (LikeAdded(v=1, at=now(), user=user, post=post.id) for user in workload.readers))
    viewer, users = workload.readers[0], "&".join(f"id={user}" for user in workload.readers[:100])
    return {
        "Who liked a post": f"/v1/posts/{post.id}/reactions?viewer={viewer}",
        "100 profiles with relations": f"/v1/users?viewer={viewer}&{users}",
    }
