"""Home as the plain pull query. It states the rules anew, so that a fault in the reader is not repeated here."""

from collections.abc import AsyncGenerator, Container
from contextlib import aclosing
from typing import Any, Self

import msgspec

from feedloom.consumers.verify.stored_facts import BLOCK, FOLLOW, MUTE, SUBSCRIPTION, StoredFacts, holds
from feedloom.runtime.concurrency import chunks
from feedloom.schemas.ids import group_source, tag_source
from feedloom.schemas.tables import RELATIONS
from feedloom.schemas.words import FoldedText, fold, fold_tag
from feedloom.storage.damage import Decoding
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.registers import payload

_POSTS_PER_READ = 500
_MOST_LOST = 100


class Pull:
    def __init__(
        self, facts: StoredFacts, reader: str, follows: dict[str, Any], muted: set[str], blocked: set[str]
    ) -> None:
        self._facts, self._reader = facts, reader
        self.follows, self._muted, self._blocked = follows, muted, blocked
        self.lost: list[int] = []
        """Ids that were met in an outbox, but have no post."""
        self._muted_words: list[str] = []
        self._subscriptions: set[str] = set()
        self._access: dict[str, str] = {}
        self._posts: dict[int, StoredPost] = {}
        self._users: dict[str, dict[str, Any]] = {}

    @classmethod
    async def open(cls, facts: StoredFacts, reader: str) -> Self:
        follows, muted, blocked = [
            {target: cell.value async for target, cell in facts.own(kind, reader) if holds(cell)}
            for kind in (FOLLOW, MUTE, BLOCK)
        ]
        with Decoding(RELATIONS, reader):
            options = {target: msgspec.json.decode(payload(value)) for target, value in follows.items()}
        return cls(facts, reader, options, set(muted), set(blocked))

    async def home(
        self, floor: int, page_ends: Container[int], remembered: int
    ) -> AsyncGenerator[tuple[StoredPost, dict[str, Any]], None]:
        """Each post from `floor` up, with its author's profile. Over a page's end, only so many reposts count."""
        if (profile := (await self._facts.users([self._reader]))[self._reader]).get("deleted"):
            return
        self._muted_words = profile.get("muted_words", [])
        self._subscriptions = {
            source async for source, cell in self._facts.own(SUBSCRIPTION, self._reader) if holds(cell)
        }
        reposted: list[int] = []
        sources = [self._reader, *self.follows, *self._subscriptions]
        async with aclosing(self._facts.listed_by(sources, floor)) as stretches:
            async for stretch in stretches:
                for ids in chunks(stretch, _POSTS_PER_READ):
                    await self._load(ids)
                    # An edit lists its post under its tags even if that was never created.
                    self.lost += [i for i in ids if stretch[i] and i not in self._posts][: _MOST_LOST - len(self.lost)]
                    for post_id in ids:
                        post = self._posts.get(post_id)
                        if post and self._belongs(post) and (post.repost_of or post.id) not in reposted:
                            reposted += [post.repost_of] if post.repost_of else []
                            yield post, self._users[post.author]
                        if post_id in page_ends:
                            reposted = reposted[-remembered:]

    async def _load(self, ids: list[int]) -> None:
        self._posts = await self._facts.posts(ids)
        linked = {link for post in self._posts.values() for link in (post.reply_to, post.repost_of) if link}
        self._posts |= await self._facts.posts(linked - self._posts.keys())
        authors = {post.author for post in self._posts.values()}
        self._users = await self._facts.users(authors)
        self._access = await self._facts.access({post.group for post in self._posts.values() if post.group})
        blocks = await self._facts.aimed_at(BLOCK, self._reader, authors)
        self._blocked |= {author for author, cell in blocks.items() if holds(cell)}

    def _belongs(self, post: StoredPost) -> bool:
        own = post.author == self._reader
        if not self._may_see(post) or not (own or self._is_brought(post)) or self._has_muted_word(post):
            return False
        if post.reply_to and not own:
            parent = self._posts.get(post.reply_to)
            if not parent or not (parent.author in (post.author, self._reader) or self._listens_to(parent.author)):
                return False
        if post.repost_of:
            original = self._posts.get(post.repost_of)
            if not original or original.repost_of or not self._is_open(original):
                return False
            if not self._may_see(original) or original.author in self._muted or self._has_muted_word(original):
                return False
            return bool(own or self.follows[post.author].get("reposts", True))
        return True

    def _may_see(self, post: StoredPost) -> bool:
        author = self._users[post.author]
        if post.deleted or post.hidden or author.get("deleted") or author.get("standing"):
            return False
        if post.group:
            is_inside = post.author == self._reader or group_source(post.group) in self._subscriptions
            if not {"open": True, "closed": is_inside, "hidden": False}[self._access[post.group]]:
                return False
        allowed = {"public": True, "followers": post.author in self.follows, "private": False}[self._audience(post)]
        return post.author == self._reader or (allowed and post.author not in self._blocked)

    def _is_brought(self, post: StoredPost) -> bool:
        if post.author in self._muted:
            return False
        sources = {tag_source(tag) for tag in post.tags if self._is_open(post)}
        sources |= {group_source(post.group)} if post.group else set()
        is_subscribed = not (post.reply_to or post.repost_of) and bool(sources & self._subscriptions)
        return is_subscribed or (not post.group and self._listens_to(post.author))

    def _is_open(self, post: StoredPost) -> bool:
        return self._audience(post) == "public" and (not post.group or self._access[post.group] == "open")

    def _audience(self, post: StoredPost) -> str:
        is_limited = post.visibility == "public" and not post.group and self._users[post.author].get("private")
        return "followers" if is_limited else post.visibility

    def _has_muted_word(self, post: StoredPost) -> bool:
        if post.author == self._reader or not self._muted_words:
            return False
        text, tags = FoldedText(post.text), {fold_tag(tag) for tag in post.tags} - {""}
        return any(fold_tag(word) in tags or text.has(fold(word).strip()) for word in self._muted_words)

    def _listens_to(self, user: str) -> bool:
        barred = user in self._muted or user in self._blocked or self._users[user].get("deleted")
        return user in self.follows and not barred
