"""An application's own scorer, held so that nothing it does can fail a page."""

import asyncio
import inspect
import logging
import math
import pkgutil
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from feedloom.schemas.errors import SetupError
from feedloom.schemas.views import RankedPost
from feedloom.timeline.ranking import Taste

logger = logging.getLogger(__name__)

Scorer = Callable[[Taste, list[RankedPost]], Iterable[float] | Awaitable[Iterable[float]]]

_THREADS = 4


def import_scorer(name: str) -> Scorer:
    sys.path.append(str(Path.cwd()))
    try:
        scorer: Scorer = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the application's code
        raise SetupError(f"FEEDLOOM_RANKER={name}: {type(error).__name__}: {error}") from None
    if not callable(scorer):
        raise SetupError(f"FEEDLOOM_RANKER={name}: not callable. Expected module:callable")
    return scorer


class CustomRanker:
    def __init__(self, scorer: Scorer, limit_seconds: float) -> None:
        self.failures = 0
        self._scorer, self._limit_seconds = scorer, limit_seconds
        self._threads = ThreadPoolExecutor(_THREADS, "ranker")
        self._free_threads = asyncio.Semaphore(_THREADS)

    async def rescore(self, taste: Taste, posts: Sequence[RankedPost]) -> None:
        """If the scorer fails, the posts keep the formula's scores."""
        try:
            async with asyncio.timeout(self._limit_seconds):
                scores = [float(score) for score in await self._call(taste, list(posts))]
            if len(scores) != len(posts) or not all(map(math.isfinite, scores)):
                raise ValueError(f"expected a finite score for each of {len(posts)} candidates, not {scores!r:.200}")
        except Exception:
            self.failures += 1
            logger.exception("FEEDLOOM_RANKER failed or took over %g s, so the formula is used", self._limit_seconds)
        else:
            for post, score in zip(posts, scores, strict=True):
                post.rank.score = score

    async def _call(self, taste: Taste, posts: list[RankedPost]) -> Iterable[float]:
        # A thread cannot be cancelled. It keeps its place until it returns, so that no calls pile up behind it.
        await self._free_threads.acquire()
        call = asyncio.get_running_loop().run_in_executor(self._threads, self._scorer, taste, posts)
        call.add_done_callback(lambda _: self._free_threads.release())
        scores = await asyncio.shield(call)
        return await scores if inspect.isawaitable(scores) else scores
