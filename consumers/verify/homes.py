"""Compares a reader's served home with the pull query."""

from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import msgspec

from feedloom.consumers.verify.finding import Finding
from feedloom.consumers.verify.pull import Pull
from feedloom.consumers.verify.stored_facts import BLOCK, StoredFacts
from feedloom.schemas.errors import Unreadable
from feedloom.schemas.tables import ACTIVE_FOLLOWERS
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.relations import Relation, RelationKind
from feedloom.storage.inbox.claims import NEVER_PUSHED
from feedloom.storage.repositories import Repositories
from feedloom.timeline.post_reads import PostReads
from feedloom_client.views import Post

_PAGE = 100


class HomeCheck:
    def __init__(self, data: Repositories, depth: int) -> None:
        self._data, self._depth, self._facts = data, depth, StoredFacts(data.store)
        self._reads = PostReads(data, request_activation=lambda reader: None)  # looking is not reading

    async def check(self, reader: str) -> tuple[list[Finding], list[int]]:
        """Also returns the ids that were served."""
        served, page_ends, floor = await self._served(reader)
        pull = await Pull.open(self._facts, reader)
        expected = {}
        async with aclosing(pull.home(floor, page_ends, self._data.bounds.remembered_originals)) as posts:
            async for post, author in posts:
                expected[post.id] = _stored_content(post, author)
                if len(expected) > len(served) + self._depth:  # there is no doubt by now
                    floor = post.id
                    break

        ids = [int(post.id) for post in served]
        content = {
            post_id: _served_content(post) for post_id, post in zip(ids, served, strict=True) if post_id >= floor
        }
        problems = [f"home lacks post {post_id}" for post_id in expected if post_id not in content]
        problems += [
            f"home has post {post_id}, which the pull query lacks" for post_id in content if post_id not in expected
        ]
        problems += [f"home has an outdated post {i}" for i in content if expected.get(i, content[i]) != content[i]]
        if ids != sorted(set(ids), reverse=True):
            problems.append("home is out of order, or repeats a post")
        problems += [f"post {post_id} is in an outbox, but lost. Run `feedloom replay`" for post_id in pull.lost]
        problems += [f"the lease on {author} is lost" for author in await self._lost_leases(reader)]
        mend = partial(self._mend, reader, [*pull.follows], content.keys() ^ expected.keys())
        return [Finding(reader, problem, mend) for problem in problems], ids

    async def _served(self, reader: str) -> tuple[list[Post], set[int], int]:
        """The posts, the last of each page, and the id from which they are complete."""
        posts: list[Post] = []
        page_ends, cursor = set(), None
        while True:
            page = await self._reads.home(reader, _PAGE, cursor)
            posts += page.items
            page_ends |= {int(post.id) for post in page.items[-1:]}
            if (cursor := page.next_cursor) is None:
                return posts, page_ends, 0
            if len(posts) >= self._depth:
                return posts, page_ends, int(posts[-1].id)

    async def _lost_leases(self, reader: str) -> list[str]:
        """A claim without its lease is right until that author's next post."""
        data = self._data
        with suppress(Unreadable):
            inbox_version, claims = (await data.versions.current()).inbox_version, await data.coverage.claims(reader)
            pushed = {author: claim for author, claim in claims.items() if claim.floor != NEVER_PUSHED}
            leased = await data.store.get(ACTIVE_FOLLOWERS, pushed, [reader])
            return [
                author
                for author, claim in pushed.items()
                if author not in leased and claim.holds(inbox_version, data.clock())
            ]
        return []

    async def _mend(self, reader: str, followees: list[str], disputed: set[int]) -> None:
        """Stops trusting all that stands between the facts and this home. The next read rebuilds it."""
        data = self._data
        posts = await self._facts.posts(disputed)
        await data.posts.relist(posts.values())
        linked = await self._facts.posts({link for p in posts.values() for link in (p.reply_to, p.repost_of) if link})
        blocks = await self._facts.aimed_at(
            BLOCK, reader, {*followees, *(post.author for post in (posts | linked).values())}
        )
        await data.relations.apply(
            Relation(RelationKind.BLOCK, user, reader, *cell[1:]) for user, cell in blocks.items()
        )
        await data.coverage.save_claims(reader, {}, (await data.versions.current()).lease_seconds)
        await data.versions.renew_cache_version()


def _stored_content(post: StoredPost, author: dict[str, Any]) -> tuple[object, ...]:
    written = (
        post.text,
        post.visibility,
        post.tags,
        msgspec.json.decode(post.extra),
        post.kind,
        post.mentions,
        post.group,
    )
    return *written, post.key, author.get("name"), author.get("avatar_url"), author.get("extra", {})


def _served_content(post: Post) -> tuple[object, ...]:
    written = (post.text, post.visibility, post.tags, post.extra, post.kind, post.mentions, post.group)
    return *written, post.key, post.author.name, post.author.avatar_url, post.author.extra
