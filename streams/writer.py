"""Users' own writes: published first, then applied with the workers' code so that the writer sees them at once."""

import logging
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from feedloom.schemas.errors import NotFound, Unavailable
from feedloom.schemas.events import FollowAdded, FollowRemoved, PostCreated, PostDeleted, PostEdited, RelationEvent
from feedloom.schemas.times import from_micros
from feedloom.storage.concurrency import chunks
from feedloom.storage.posts import StoredPost
from feedloom.storage.repositories import Repositories
from feedloom.streams.admission import admit_lines, refuse_unsupported
from feedloom.streams.log import Log, message_for

logger = logging.getLogger(__name__)

_EVENTS_PER_PUBLISH = 5_000


class Writer:
    def __init__(self, log: Log, repositories: Repositories) -> None:
        self._log, self._data = log, repositories

    async def create_post(self, author: str, fields: Mapping[str, Any]) -> StoredPost:
        post_id = await self._data.minter.mint()
        event = PostCreated(v=1, at=self._after(None), id=str(post_id), author=author, **fields)
        refuse_unsupported(event)
        await self._commit_post(event)
        return StoredPost(post_id, author, False, event.text, event.visibility, event.tags, event.extra)

    async def edit_post(self, author: str, post_id: int, changes: Mapping[str, Any]) -> StoredPost:
        post = await self._own_post(author, post_id)
        if post.deleted:
            raise NotFound(f"id: post {post_id} is deleted")
        if changes:
            event = PostEdited(v=1, at=self._after(post.edited_micros), id=str(post_id), author=author, **changes)
            await self._commit_post(event)
            for field, value in {**changes, "edited_micros": event.stamp}.items():
                setattr(post, field, value)
        return post

    async def delete_post(self, author: str, post_id: int) -> None:
        await self._own_post(author, post_id)
        await self._commit_post(PostDeleted(v=1, at=self._after(None), id=str(post_id), author=author))

    async def follow(self, user: str, target: str, *, close_friend: bool = False, reposts: bool = True) -> None:
        at = await self._after_last_follow(user, target)
        await self._commit_follow(
            FollowAdded(v=1, at=at, user=user, target=target, close_friend=close_friend, reposts=reposts)
        )

    async def unfollow(self, user: str, target: str) -> None:
        at = await self._after_last_follow(user, target)
        await self._commit_follow(FollowRemoved(v=1, at=at, user=user, target=target))

    async def publish_lines(self, body: bytes) -> int:
        messages = admit_lines(body, self._data.clock())
        for chunk in chunks(messages, _EVENTS_PER_PUBLISH):
            await self._log.publish(chunk)
        return len(messages)

    async def _own_post(self, author: str, post_id: int) -> StoredPost:
        post = (await self._data.posts.load_uncached([post_id])).get(post_id)
        if post is None or post.author != author:
            raise NotFound(f"id: this user has no post {post_id}")
        return post

    async def _commit_post(self, event: PostCreated | PostEdited | PostDeleted) -> None:
        await self._log.publish([message_for(event)])
        await _apply_early(self._data.posts.apply([event]))

    async def _commit_follow(self, event: RelationEvent) -> None:
        await self._log.publish([message_for(event)])
        await _apply_early(self._data.follows.apply([event]))

    async def _after_last_follow(self, user: str, target: str) -> datetime:
        stored = None
        with suppress(Unavailable):  # the log alone is enough to accept a follow
            stored = await self._data.follows.stamp(user, target)
        return self._after(stored)

    def _after(self, stored_micros: int | None) -> datetime:
        """Now, unless the stored value came from a faster clock."""
        now = self._data.clock()
        return from_micros(now if stored_micros is None else max(now, stored_micros + 1))


async def _apply_early(applying: Awaitable[object]) -> None:
    try:
        await applying
    except Unavailable as error:
        logger.warning("A write is in the log, and will show once a worker applies it: %s", error)
