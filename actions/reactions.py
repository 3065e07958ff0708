"""Reacting to a post, and taking the reaction back."""

from feedloom.actions.committer import Committer
from feedloom.actions.posts import acted_on
from feedloom.schemas.events import reaction_event
from feedloom.schemas.settings import Settings, split_list
from feedloom.storage.repositories import Repositories
from feedloom.timeline.post_reads import PostReads
from feedloom_client.errors import Forbidden, NotFound
from feedloom_client.names import BOOKMARK, LIKE


class ReactionActions:
    def __init__(self, committer: Committer, data: Repositories, reads: PostReads, settings: Settings) -> None:
        self._committer, self._data, self._reads = committer, data, reads
        self._kinds_for_tokens = [*dict.fromkeys((LIKE, BOOKMARK, *split_list(settings.reaction_kinds)))]

    async def add(self, user: str, post_id: int, kind: str, *, by_token: bool = False) -> None:
        if by_token:
            self._refuse_unlisted(kind)
        await self._committer.refuse_deleted(user=user)
        await self._commit(user, (await acted_on(self._reads, user, post_id, "id")).id, kind, removed=False)

    async def remove(self, user: str, post_id: int, kind: str, *, by_token: bool = False) -> None:
        """It can be taken back from a post that its user may no longer see, and in a kind that is no longer offered."""
        await self._committer.refuse_deleted(user=user)
        post = (await self._data.posts.load([post_id])).get(post_id)
        original = (post and post.repost_of) or post_id
        given = await self._data.reactions.standing(user, kind, {post_id, original})  # an event can react to any id
        if by_token and not given:
            self._refuse_unlisted(kind)
        if post is None and not given:
            raise NotFound(f"id: there is no post {post_id}")
        for target in given.keys() | {original}:
            await self._commit(user, target, kind, removed=True)

    def _refuse_unlisted(self, kind: str) -> None:
        if kind not in self._kinds_for_tokens:
            raise Forbidden(f"kind: a user's token may use only {', '.join(self._kinds_for_tokens)}")

    async def _commit(self, user: str, post_id: int, kind: str, *, removed: bool) -> None:
        at = self._committer.time_after()
        await self._committer.commit_change(reaction_event(kind, removed=removed, at=at, user=user, post=str(post_id)))
