"""An application's own scorer, held so that nothing it does can fail a page."""

import asyncio
import inspect
import logging
import math
import pkgutil
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from feedloom.timeline.ranked.formula import ReaderInterests
from feedloom_client.errors import SetupError
from feedloom_client.views import Post, RankedPost

logger = logging.getLogger(__name__)

P = TypeVar("P", bound=Post)

Scorer = Callable[[ReaderInterests, list[RankedPost]], Iterable[float] | Awaitable[Iterable[float]]]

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

    async def rescore(self, interests: ReaderInterests, posts: Sequence[RankedPost]) -> None:
        """If the scorer fails, the posts keep the formula's scores."""
        try:
            async with asyncio.timeout(self._limit_seconds):
                scores = await self._call(interests, posts)
        except (Exception, SystemExit):
            self.failures += 1
            logger.exception("FEEDLOOM_RANKER failed or took over %g s, so the formula is used", self._limit_seconds)
        else:
            for post, score in zip(posts, scores, strict=True):
                post.rank.score = score

    async def _call(self, interests: ReaderInterests, posts: Sequence[RankedPost]) -> list[float]:
        count = len(posts)

        def in_thread() -> list[float] | Awaitable[Iterable[float]]:
            try:
                answer = self._scorer(interests, list(map(_own_copy, posts)))
                return answer if inspect.isawaitable(answer) else _scores(answer, count)
            except BaseException as error:  # a future can carry neither StopIteration nor SystemExit
                raise RuntimeError("the scorer failed") from error

        # A thread cannot be cancelled. It keeps its place until it returns, so that no calls pile up behind it.
        await self._free_threads.acquire()
        call = asyncio.get_running_loop().run_in_executor(self._threads, in_thread)
        call.add_done_callback(lambda _: self._free_threads.release())
        answer = await asyncio.shield(call)
        return answer if isinstance(answer, list) else _scores(await answer, count)


def _own_copy(post: P) -> P:
    """The scorer may change what it is given, and a post shares its parts with other requests."""
    parts = {name: _copied(getattr(post, name)) for name in ("tags", "extra", "mentions", "reactions", "own_reactions")}
    parts["author"] = replace(post.author, extra=_copied(post.author.extra))
    parts |= {
        name: _own_copy(part) for name in ("quote_of", "repost_of") if isinstance(part := getattr(post, name), Post)
    }
    if isinstance(post, RankedPost):
        parts["rank"] = replace(post.rank)
    return replace(post, counts=replace(post.counts), **parts)


def _copied(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _scores(answer: Iterable[float], count: int) -> list[float]:
    scores = [] if isinstance(answer, Mapping | Set | str) else [float(score) for score in islice(answer, count + 1)]
    if len(scores) != count or not all(map(math.isfinite, scores)):
        raise ValueError(f"expected a list of {count} finite scores, one for each candidate, not {answer!r:.200}")
    return scores
