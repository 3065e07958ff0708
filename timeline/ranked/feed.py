"""Home, a batch of candidates at a time, each batch ordered by score.

The cursor carries the batch's unserved ids in order, so new likes cannot make a pass repeat or lose a post.
"""

from feedloom.schemas.settings import Settings
from feedloom.storage.facts.reactions.repository import Recent
from feedloom.storage.repositories import Repositories
from feedloom.timeline.cursors import RankedCursor, decode_cursor, encode_cursor
from feedloom.timeline.filters import PostFilter
from feedloom.timeline.post_context import Viewer
from feedloom.timeline.post_reads import PostReads
from feedloom.timeline.presenting import present
from feedloom.timeline.ranked.custom_ranker import CustomRanker, import_scorer
from feedloom.timeline.ranked.formula import ReaderInterests, load_interests, rank
from feedloom_client.views import Page, Post, Rank, RankedPost


class RankedFeed:
    def __init__(self, data: Repositories, reader: PostReads, settings: Settings) -> None:
        self._data, self._reader, self._settings = data, reader, settings
        self._custom = (
            CustomRanker(import_scorer(settings.ranker), settings.ranker_seconds) if settings.ranker else None
        )

    @property
    def ranker_failures(self) -> int:
        return self._custom.failures if self._custom else 0

    async def page(
        self, reader: str, limit: int = 20, cursor: str | None = None, only: PostFilter | None = None
    ) -> Page[RankedPost]:
        start = decode_cursor(cursor, RankedCursor)
        rest = start.rest if start else None
        await self._data.versions.current()  # an idle process knows only then whether it has a cache
        recent: dict[str, list[Recent]] = {}
        want = self._data.reactions.recents.want([reader] if self._data.tiers.shared else (), recent)
        home = await self._reader.open_home(reader, self._settings.rank_candidates, rest, want)
        if home is None:
            return Page([], None)
        interests = await load_interests(self._data, self._settings, reader, home.viewer, recent.get(reader))

        waiting = await self._scored(interests, await home.still_shown(start.unserved, only)) if start else []
        more = not start or rest is not None
        while more and len(waiting) < limit:
            batch, rest = await home.page(present, self._settings.rank_candidates, rest, only)
            scored = await self._scored(interests, list(batch.values()))
            waiting += sorted(scored, key=lambda post: (post.rank.score, int(post.id)), reverse=True)
            more = rest is not None
            if len(batch) < self._settings.rank_candidates:
                break  # the end, or as many hidden entries as one request may step over
        unserved = tuple(int(post.id) for post in waiting[limit:])
        return Page(waiting[:limit], encode_cursor(RankedCursor(unserved, rest)) if unserved or more else None)

    async def rank_of(self, reader: str, post_id: int) -> Rank | None:
        viewer = await Viewer.load(self._data, reader, with_relationships=True)
        interests = await load_interests(self._data, self._settings, reader, viewer, None)
        scored = await self._scored(interests, await self._reader.posts([post_id], reader))
        return scored[0].rank if scored else None

    async def _scored(self, interests: ReaderInterests, posts: list[Post]) -> list[RankedPost]:
        now = self._data.clock()
        ranked = [rank(self._settings, interests, post, now) for post in posts]
        if self._custom and ranked:
            await self._custom.rescore(interests, ranked)
        return ranked
