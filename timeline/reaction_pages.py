"""Serves who reacted to a post, and the posts that a user reacted to."""

from contextlib import aclosing

from feedloom.schemas.times import from_micros
from feedloom.storage.facts.relations import Relationships
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import ReactionCursor, decode_cursor
from feedloom.timeline.paging import Candidates, fill_page
from feedloom.timeline.post_context import PostLoader, Viewer
from feedloom.timeline.post_paging import first_round
from feedloom.timeline.post_reads import PostReads
from feedloom.timeline.presenting import present_author, present_if_served
from feedloom_client.errors import InvalidValue
from feedloom_client.names import BOOKMARK
from feedloom_client.views import Page, Post, UserReaction


class ReactionPages:
    def __init__(self, data: Repositories, reads: PostReads) -> None:
        self._data, self._reads = data, reads

    async def to_post(
        self, post_id: int, kind: str, viewer: str | None, limit: int, cursor: str | None
    ) -> Page[UserReaction]:
        if kind == BOOKMARK:
            raise InvalidValue("kind: bookmarks are secret, so no post lists them")
        data, after, looking = self._data, _start(cursor), await self._reads.viewer_of(post_id, viewer)

        async def candidates() -> Candidates[UserReaction]:
            async with aclosing(data.reactions.lists.to_post(post_id, kind, first_round(limit), after)) as reads:
                async for rows in reads:
                    users = await data.users.load({reaction.user for _, reaction in rows if reaction})
                    ties = await data.relations.relationships_with(looking.id, users) if looking.id else Relationships()
                    shown = {u for u, each in users.items() if not (each.deleted or each.suspended)} - ties.blocked
                    for row, reaction in rows:
                        if reaction and reaction.user in shown:
                            author = present_author(reaction.user, users[reaction.user])
                            yield ReactionCursor(row), UserReaction(author, from_micros(reaction.stamp))
                        else:
                            yield ReactionCursor(row), None

        return await fill_page(candidates(), limit, data.bounds.hidden_entries)

    async def by_user(self, user: str, kind: str, limit: int, cursor: str | None) -> Page[Post]:
        data, after, looking = self._data, _start(cursor), await Viewer.load(self._data, user)
        if looking.id is None:  # the user is deleted
            return Page([], None)

        async def candidates() -> Candidates[Post]:
            async with aclosing(data.reactions.lists.by_user(user, kind, first_round(limit), after)) as reads:
                async for rows in reads:
                    context = await PostLoader(data, looking).load({each.post_id: None for _, each in rows if each})
                    for row, reaction in rows:
                        yield ReactionCursor(row), present_if_served(context, reaction.post_id) if reaction else None

        return await fill_page(candidates(), limit, data.bounds.hidden_entries)


def _start(cursor: str | None) -> str:
    return (decode_cursor(cursor, ReactionCursor) or ReactionCursor("")).after
