"""A few users who write and read over HTTP, and note every outcome. On PostgreSQL they also call `publish`."""

import asyncio
import itertools
import json
import random
from contextlib import suppress

import asyncpg
import httpx

from feedloom.schemas.times import SECOND, system_clock
from tests.faults.page_checker import MUTED_WORD
from tests.faults.record import NEVER, Ask, Page, Polling, Write
from tests.support.postgres import connection
from tests.support.sites import path
from tests.support.waiting import eventually

PATIENCE_SECONDS = 6
PAUSE_SECONDS = 0.25
POLLERS = 4
VISIBILITIES = ["public"] * 4 + ["followers", "private"]
RELATIONS = [("follow", "following", 0.7)] * 3 + [("block", "blocks", 0.2), ("mute", "mutes", 0.2)]
"""Each with its route, and the chance that it is added rather than removed."""


class Workload:
    def __init__(self, http, urls, record, settings):
        self._http, self._urls, self._record, self._settings = http, urls, record, settings
        self._posts, self._numbers = [], itertools.count()
        self._stop_writing, self._stop_reading = asyncio.Event(), asyncio.Event()

    async def run_beside(self, faults):
        """Reading outlasts writing, since a busy machine may reach a lag of 0 only then."""
        users = self._record.users
        writing = asyncio.gather(*map(self._write, users))
        reading = asyncio.gather(self._watch_lag(), *map(self._read, users), *map(self._poll, users[:POLLERS]))
        try:
            await faults
            self._stop_writing.set()
            await writing
            written = system_clock()
            await eventually(lambda: self._has_pages_sure_of(written), seconds=180)
        finally:
            self._stop_writing.set()
            self._stop_reading.set()
            await asyncio.gather(writing, reading)

    def _has_pages_sure_of(self, written):
        sure = min((came + SECOND for asked, came in self._record.lag_0 if asked > written), default=NEVER)
        return sum(page.start > sure for page in self._record.pages) >= len(self._record.users)

    async def _write(self, user):
        rng = random.Random(f"{self._record.seed} {self._record.users.index(user)}")
        acts = {
            self._post: 10,
            self._edit: 2,
            self._delete: 2,
            self._hide: 1,
            self._relate: 6,
            self._like: 3,
            self._react: 3,
            self._subscribe: 3,
            self._configure: 1,
        }
        await self._toggle(rng, "member", "groups", user, "group", self._record.group, True)
        for target in rng.sample(self._others(user), 4):
            await self._toggle(rng, "follow", "following", user, "target", target, True)
        leaves_at = rng.randrange(20, 50) if user == self._record.users[-1] else None
        for turn in itertools.takewhile(lambda _: not self._stop_writing.is_set(), itertools.count()):
            if turn == leaves_at:
                await self._send(rng, "DELETE", path(user), {"type": "user.deleted", "user": user})
            await rng.choices(list(acts), list(acts.values()))[0](rng, user)
            await asyncio.sleep(rng.uniform(0, 2 * PAUSE_SECONDS))

    async def _post(self, rng, user):
        mark = f"{user} {next(self._numbers)}"
        body = {
            "tags": [mark],
            "text": mark + rng.choice(["", "", "", f" {MUTED_WORD}"]),
            "visibility": rng.choice(VISIBILITIES),
        }
        if self._posts and (link := rng.choice([None] * 5 + ["reply_to", "quote_of", "repost_of"])):
            body |= {link: rng.choice(self._posts[-30:])[1]} | ({"text": ""} if link == "repost_of" else {})
        else:
            places = [
                {"tags": [mark, self._record.tag]},
                {"group": self._record.group},
                {"mentions": self._others(user)[:1]},
            ]
            body |= rng.choice([{}, {}, {}, *places])
        if rng.random() < 0.4:
            body["key"] = mark
        for _ in range(2 if "key" in body else 1):
            answer = await self._send(rng, "POST", path(user, "posts"), {"type": "post.created", "author": user}, body)
            if answer:
                if "repost_of" not in body:
                    self._posts.append((user, answer.json()["id"]))
                return

    async def _edit(self, rng, user):
        if post := self._own_post(rng, user):
            body = {"text": f"edit {next(self._numbers)}", "visibility": rng.choice(VISIBILITIES)}
            await self._send(
                rng, "PATCH", path(user, "posts", post), {"type": "post.edited", "id": post, "author": user}, body
            )

    async def _delete(self, rng, user):
        if post := self._own_post(rng, user):
            await self._send(
                rng, "DELETE", path(user, "posts", post), {"type": "post.deleted", "id": post, "author": user}
            )

    async def _hide(self, rng, user):
        if post := self._own_post(rng, user):
            method, kind = rng.choice([("PUT", "post.hidden"), ("DELETE", "post.unhidden")])
            await self._send(rng, method, f"/v1/posts/{post}/hidden", {"type": kind, "id": post, "author": user})

    async def _relate(self, rng, user):
        kind, route, chance = rng.choice(RELATIONS)
        await self._toggle(rng, kind, route, user, "target", rng.choice(self._others(user)), rng.random() < chance)

    async def _like(self, rng, user):
        if self._posts:
            await self._toggle(rng, "like", "likes", user, "post", rng.choice(self._posts[-10:])[1], rng.random() < 0.8)

    async def _react(self, rng, user):
        if self._posts:
            post, kind = rng.choice(self._posts[-10:])[1], rng.choice(["love", "bookmark"])
            method, verb = rng.choice([("PUT", "added")] * 4 + [("DELETE", "removed")])
            fields = {"type": f"reaction.{verb}", "user": user, "post": post, "kind": kind}
            await self._send(rng, method, path(user, "reactions", post, kind), fields)

    async def _subscribe(self, rng, user):
        record, on, target = self._record, rng.random() < 0.7, rng.choice(self._others(user))
        verb = "added" if on else "removed"
        parts, fields = rng.choice(
            [
                (["groups", record.group], {"type": f"member.{verb}", "group": record.group}),
                (["tags", record.tag], {"type": "tag.followed" if on else "tag.unfollowed", "tag": record.tag}),
                (["lists", "list", "members", target], {"type": f"list.{verb}", "list": "list", "target": target}),
            ]
        )
        await self._send(rng, "PUT" if on else "DELETE", path(user, *parts), fields | {"user": user})

    async def _configure(self, rng, user):
        """The first user's account is private at times, and the second runs the group."""
        first, second, *_ = self._record.users
        if user == second:
            fields, access = (
                {"type": "group.updated", "group": self._record.group},
                rng.choice(["open", "open", "closed", "hidden"]),
            )
            return await self._send(rng, "PATCH", f"/v1/groups/{self._record.group}", fields, {"access": access})
        body = {"private": rng.random() < 0.7} if user == first else {"muted_words": rng.choice([[], [MUTED_WORD]])}
        await self._send(rng, "PATCH", path(user), {"type": "user.updated", "user": user}, body)
        for follower in rng.sample(self._others(user), 2) if user == first else ():
            await self._ask_or_approve(rng, path(user, "followers", follower), follower, user, is_approval=True)
        return None

    async def _ask_or_approve(self, rng, url, user, target, *, is_approval=False):
        """It may publish a request, a follow or nothing, dated by what it answers. So only the log tells which."""
        for kind in ("follow.added", "follow.requested"):
            self._record.writes.append(Write({"type": kind, "user": user, "target": target}, 0, NEVER, "unknown"))
        start = system_clock()
        with suppress(httpx.TransportError):
            if (await self._ask(rng, "PUT", url)).is_success:
                self._record.asks.append(Ask(user, target, is_approval, start, system_clock()))

    async def _toggle(self, rng, kind, route, user, field, subject, on):
        if (kind, subject, on) == ("follow", self._record.users[0], True):
            return await self._ask_or_approve(rng, path(user, route, subject), user, subject)
        fields = {"type": f"{kind}.{'added' if on else 'removed'}", "user": user, field: subject}
        return await self._send(rng, "PUT" if on else "DELETE", path(user, route, subject), fields)

    def _own_post(self, rng, user):
        own = [post for author, post in self._posts if author == user][-4:]
        return own and rng.choice(own)

    def _others(self, user):
        return [each for each in self._record.users if each != user]

    async def _send(self, rng, method, url, fields, body=None):
        """Returns the answer if the write was acknowledged over HTTP."""
        write = Write(fields | (body or {}), system_clock(), NEVER, "unknown")
        self._record.writes.append(write)
        if self._settings.postgres and (method != "POST" or "key" in body) and rng.random() < 0.3:
            return await self._publish(write, commits=rng.random() < 0.8, open_seconds=rng.choice([0, 0, 0, 1]))
        try:
            answer = await self._ask(rng, method, url, json=body)
        except httpx.ConnectError:
            write.outcome = "refused"
        except httpx.TransportError:
            pass
        else:
            write.end = system_clock()
            write.outcome = {2: "acknowledged", 4: "refused"}.get(answer.status_code // 100, "unknown")
        return answer if write.outcome == "acknowledged" else None

    async def _publish(self, write, *, commits, open_seconds):
        write.outcome, schema = "refused", self._settings.keyspace_name
        with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError):
            async with asyncio.timeout(PATIENCE_SECONDS), connection(self._settings.postgres) as app:
                await app.execute("BEGIN")
                await app.execute(f'SELECT "{schema}".publish($1)', json.dumps(write.fields))
                await asyncio.sleep(open_seconds)
                if commits:
                    write.outcome = "unknown"
                    await app.execute("COMMIT")
                    write.end, write.outcome = system_clock(), "acknowledged"

    async def _read(self, user):
        rng = random.Random(f"{self._record.seed} reads {self._record.users.index(user)}")
        await asyncio.sleep(rng.choice([0, 0, 0, 10]))  # some begin dormant
        while not self._stop_reading.is_set():
            start = system_clock()
            if page := await self._get(rng, path(user, "home")):
                self._record.pages.append(_noted(user, start, page["items"], not page["next_cursor"]))
            await asyncio.sleep(rng.uniform(0, 2 * PAUSE_SECONDS))

    async def _poll(self, user):
        """Only a 410 makes it begin again. It polls once more when reading has stopped."""
        rng, token, is_done = random.Random(f"{self._record.seed} polls {self._record.users.index(user)}"), None, False
        while not is_done:
            await asyncio.sleep(rng.uniform(0, 4 * PAUSE_SECONDS))
            is_done, start = self._stop_reading.is_set(), system_clock()
            if not token:
                if token := (await self._get(rng, path(user, "home")) or {}).get("poll"):
                    self._record.pollings.append(polling := Polling(user, system_clock()))
                continue
            with suppress(httpx.TransportError):
                answer = await self._ask(rng, "GET", path(user, "home", "new"), params={"poll": token})
                if answer.status_code == 410:
                    token = None
                elif answer.is_success:
                    token = (news := answer.json())["poll"]
                    polling.answers.append(_noted(user, start, news["items"], not news["more"]))

    async def _watch_lag(self):
        rng = random.Random(self._record.seed)
        while not self._stop_reading.is_set():
            start = system_clock()
            if (status := await self._get(rng, "/v1/status")) and status["lag"] == 0:
                self._record.lag_0.append((start, system_clock()))
            await asyncio.sleep(0.1)

    async def _get(self, rng, url):
        try:
            answer = await self._ask(rng, "GET", url)
        except httpx.TransportError:
            return None
        return answer.json() if answer.is_success else None

    async def _ask(self, rng, method, url, **options):
        answer = await self._http.request(method, rng.choice(self._urls) + url, timeout=PATIENCE_SECONDS, **options)
        if answer.status_code == 500:
            self._record.mishaps.append(f"{method} {url} answered 500")
        return answer


def _noted(reader, start, items, is_last):
    inner = [post[link] for post in items for link in ("repost_of", "quote_of") if post[link]]
    posts, originals = (
        [(post["id"], post["text"]) for post in items],
        [post["id"] for post in inner if "author" in post],
    )
    return Page(reader, start, system_clock(), posts, originals, is_last)
