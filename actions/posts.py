"""Creating, reposting, editing, deleting and hiding posts."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from feedloom.actions.committer import Committer
from feedloom.facts.new_post import NewPostWriter
from feedloom.runtime.concurrency import bounded_map, first
from feedloom.schemas.events import (
    LINK_FIELDS,
    PostCreated,
    PostDeleted,
    PostEdited,
    PostHidden,
    PostUnhidden,
)
from feedloom.schemas.ids import created_micros, group_source
from feedloom.schemas.times import SECOND, from_micros
from feedloom.storage.entries import Entry
from feedloom.storage.facts.post_cells import StoredPost, as_stored
from feedloom.storage.facts.post_keys import key_name, repost_name, request_name
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.repositories import Repositories
from feedloom.timeline.feeds.groups import GroupReads
from feedloom.timeline.post_reads import PostReads
from feedloom_client.errors import Conflict, Forbidden, InvalidValue, NotFound
from feedloom_client.names import PostName, parse_post_name
from feedloom_client.views import Post

_REQUEST = "Idempotency-Key"
_PUBLISHING_MICROS = 5 * SECOND
_POLL_SECONDS = 0.02
_DELETIONS_AT_ONCE = 8


class PostActions:
    def __init__(self, committer: Committer, data: Repositories, reads: PostReads) -> None:
        self._committer, self._data, self._reads = committer, data, reads

    async def create(
        self, author: str, fields: Mapping[str, Any], idempotency_key: str | None = None, *, by_token: bool = False
    ) -> Post:
        links = {field: parse_post_name(fields[field], field) for field in LINK_FIELDS if fields.get(field) is not None}
        # Stand-in ids let every value be checked before anything is looked up or reserved.
        draft = PostCreated(
            v=1, at=self._committer.time_after(), id="1", author=author, **{**fields, **dict.fromkeys(links, "1")}
        )
        names = {"key": key_name(draft.key)} if draft.key else {}
        if idempotency_key:
            names[_REQUEST] = request_name(author, idempotency_key)
        profile = (await self._committer.refuse_deleted(user=author)).get(author)

        # A retry gets its post even if what that links to has gone since.
        post, is_new = await self._named_post(author, names), False
        if post is None:
            targets = await self._targets(author, links)
            draft.group = await self._group_of(draft, targets.get("reply_to"), by_token)
            post, is_new = await self._publish(draft, targets, names)
        if draft.key and idempotency_key:
            await self._data.post_keys.reserve({names[_REQUEST]: Entry(post.id, author)})  # if it was found by its key
        return await self._reads.just_written(post, profile if is_new else None)

    async def repost(self, user: str, post_id: int) -> None:
        """Requests that find the same last repost reserve the same name for the next, so only one of them makes it."""
        await self._committer.refuse_deleted(user=user)
        targets = await self._targets(user, {"repost_of": post_id}, "id")
        original, reposts = targets["repost_of"].id, self._data.reactions.reposts
        # In this order: a repost that is made between the two reads is then found, or shares the name.
        previous = next((repost for repost, _ in await first(1, reposts.walk(user, original))), 0)
        if await reposts.newest(user, [original]):
            return
        draft = PostCreated(v=1, at=self._committer.time_after(), id="1", author=user)
        while True:
            name = repost_name(user, original, previous)
            with suppress(Conflict):  # the name's repost is deleted
                await self._publish(draft, targets, {"id": name})
                return
            previous = (await self._data.post_keys.holders([name]))[name].post_id

    async def undo_reposts(self, user: str, post_id: int) -> None:
        """It works for a post that the user may no longer see."""
        await self._committer.refuse_deleted(user=user)
        post = (await self._data.posts.load([post_id])).get(post_id)
        rows = self._data.reactions.reposts.walk(user, (post and post.repost_of) or post_id)
        reposts = [repost async for repost, stands in rows if stands]
        if post is None and not reposts:
            raise NotFound(f"id: there is no post {post_id}")
        await bounded_map(partial(self._commit_deletion, user), reposts, _DELETIONS_AT_ONCE)

    async def edit(self, author: str, post_id: int, changes: Mapping[str, Any], *, by_token: bool = False) -> Post:
        post = await self._own_post(author, post_id)
        if not await self._reads.served(author, post_id):
            raise NotFound(f"id: post {post_id} is not served, even to its author. Ask `explain` why")
        if post.repost_of and changes.get("text"):
            raise InvalidValue("text: a repost has none")
        if by_token and post.group:  # else one who was removed could still write to its members
            await self._refuse_outsider(author, post.group)
        if changes:
            at = self._committer.time_after(post.edited_micros)
            event = PostEdited(v=1, at=at, id=str(post_id), author=author, **changes)
            await self._committer.commit(event)
            post = msgspec.structs.replace(post, **changes, edited_micros=event.stamp)
        return await self._reads.just_written(post)

    async def delete(self, author: str, post_id: int) -> None:
        await self._own_post(author, post_id)
        await self._commit_deletion(author, post_id)

    async def set_hidden(self, post_id: int, *, hidden: bool) -> None:
        post = (await self._data.posts.load([post_id])).get(post_id)
        if post is None or post.deleted:
            raise NotFound(f"id: there is no post {post_id}")
        kind = PostHidden if hidden else PostUnhidden
        at = self._committer.time_after()
        await self._committer.commit_change(kind(v=1, at=at, id=str(post_id), author=post.author))

    async def _commit_deletion(self, author: str, post_id: int) -> None:
        await self._committer.commit(PostDeleted(v=1, at=self._committer.time_after(), id=str(post_id), author=author))

    async def _named_post(self, author: str, names: Mapping[str, str]) -> StoredPost | None:
        holders = await self._data.post_keys.holders(names.values())
        for field, name in reversed(list(names.items())):
            if name in holders and (post := await self._held_post(holders[name], author, field)):
                return post
        return None

    async def _targets(self, author: str, links: Mapping[str, PostName], named: str = "") -> dict[str, ReadyPost]:
        """`named` is what an error calls the link, if not by its field."""
        targets = {}
        for field, linked in zip(links, await self._data.post_keys.resolve([*links.values()]), strict=True):
            target = await acted_on(self._reads, author, linked, named or field)
            if field == "repost_of" and not await self._reads.is_open(target):
                raise InvalidValue(f"{named or field}: only a public post that anyone may see can be reposted")
            targets[field] = target
        return targets

    async def _group_of(self, draft: PostCreated, parent: ReadyPost | None, by_token: bool) -> str | None:
        """Checks that its author may post there."""
        if parent and draft.group not in (None, parent.group):
            raise InvalidValue("group: a reply is in its parent's group")
        if group := parent.group if parent else draft.group:
            if (await GroupReads(self._data).stored(group, for_token=by_token)).access == "hidden":
                raise Forbidden("group: it is hidden, so nobody can post in it")
            await self._refuse_outsider(draft.author, group)
        return group

    async def _refuse_outsider(self, author: str, group: str) -> None:
        if not await self._data.relations.subscriptions.among(author, [group_source(group)]):
            raise Forbidden("group: only its members can write in it")

    async def _publish(
        self, draft: PostCreated, targets: Mapping[str, ReadyPost], names: Mapping[str, str]
    ) -> tuple[StoredPost, bool]:
        """Of the requests under one name, the first to reserve it publishes, and the others wait for its post.

        It also says whether the post is this request's own.
        """
        entry = own = Entry(await self._data.minter.mint(), draft.author)
        writer = await NewPostWriter.begin(self._data, own.post_id)
        for field, name in names.items():
            holder = (await self._data.post_keys.reserve({name: entry}, probably_free=True))[name]
            if holder != entry:
                if post := await self._awaited_post(holder, draft.author, field):
                    return post, False
                if field == _REQUEST and draft.key:
                    raise Conflict(f"{field}: an unfinished request with another key has it")
                entry = holder
        # If the holder never published, we do, a microsecond earlier: should its event turn up after all, that wins.
        at = from_micros(created_micros(entry.post_id) - (entry != own))
        links = {field: str(target.id) for field, target in targets.items()}
        event = msgspec.structs.replace(draft, at=at, id=str(entry.post_id), **links)
        await self._committer.commit(event, writer.write if entry == own else None)
        return as_stored(event), entry == own

    async def _awaited_post(self, holder: Entry, author: str, field: str) -> StoredPost | None:
        give_up_micros = min(created_micros(holder.post_id), self._data.clock()) + _PUBLISHING_MICROS
        while not (post := await self._held_post(holder, author, field)) and self._data.clock() < give_up_micros:
            await asyncio.sleep(_POLL_SECONDS)
        return post

    async def _held_post(self, holder: Entry, author: str, field: str) -> StoredPost | None:
        if holder.author != author:
            raise Conflict(f"{field}: it belongs to another user's post")
        post = (await self._data.posts.load_uncached([holder.post_id])).get(holder.post_id)
        if post and post.deleted:
            raise Conflict(f"{field}: its post is deleted")
        return post

    async def _own_post(self, author: str, post_id: int) -> StoredPost:
        await self._committer.refuse_deleted(user=author)
        post = (await self._data.posts.load_uncached([post_id])).get(post_id)
        if post is None or post.author != author:
            raise NotFound(f"id: this user has no post {post_id}")
        return post


async def acted_on(reads: PostReads, user: str, post_id: int | None, field: str) -> ReadyPost:
    """A user can act only on a post that is served to them, and acting on a repost acts on its original."""
    post = await reads.served(user, post_id) if post_id else None
    if post and post.repost_of:
        post = await reads.served(user, post.repost_of)
    if post is None:
        raise NotFound(f"{field}: no such post is served to this user")
    return post
