"""Finds a viewer's muted words in posts.

Searching each post for 200 words would cost more than the rest of a page. So a post's tokens are worked out once for
all viewers, and compared with the viewer's as sets. Only a post that has every token of a phrase is searched for it.
"""

import asyncio
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from cachetools import FIFOCache

from feedloom.schemas.words import FoldedText, fold, fold_tag, split_runs
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.users import StoredUser

_TOKEN_BYTES = 20 * 2**20
_ENTRY_BYTES = 320
_SEARCHES = 20_000
_BYTES_PER_TURN = 10_000  # of text, which take a few milliseconds

# Their keys are hashes of a post's content, which an edit changes, so nothing here is ever outdated.
_tokens_by_content: FIFOCache[int, Sequence[int]] = FIFOCache(_TOKEN_BYTES, lambda each: _ENTRY_BYTES + 8 * len(each))
_searches: FIFOCache[int, bool] = FIFOCache(_SEARCHES)


class WordMatcher:
    def __init__(self, words: Sequence[str]) -> None:
        self._phrases: dict[int, tuple[str, ...]] = {}
        """By the hash of a token, the phrases that need it. With none, the token is a match by itself."""
        folded = [phrase for word in words if (phrase := fold(word).strip())]
        single = {phrase for phrase in folded if split_runs(phrase) == ["", phrase, ""]}
        for phrase in set(folded) - single:
            token = hash(max(_tokens(phrase), key=len))
            self._phrases[token] = (*self._phrases.get(token, ()), phrase)
        self._phrases |= {hash(word): () for word in single}
        self._phrases |= {_tag_token(word): () for word in words if fold_tag(word)}

    async def find_in(self, posts: Iterable[ReadyPost]) -> set[int]:
        """The ids of those that have a word. Long texts that are new to this process give other requests a turn."""
        found, has_none, worked = set(), self._phrases.keys().isdisjoint, 0
        for post in posts:
            try:
                tokens = _tokens_by_content[hash(post.open_json)]
                if has_none(tokens):
                    continue
            except KeyError:
                tokens = _tokens_by_content[hash(post.open_json)] = _tokens_of(post)
            if self._is_in(post, tokens):
                found.add(post.id)
            if (worked := worked + len(post.open_json)) > _BYTES_PER_TURN:
                worked = 0
                await asyncio.sleep(0)
        return found

    def _is_in(self, post: ReadyPost, tokens: Sequence[int]) -> bool:
        shared = [self._phrases[token] for token in self._phrases.keys() & tokens]
        if not all(shared):
            return True
        own = set(tokens)
        if not (phrases := tuple(sorted(each for some in shared for each in some if own >= _hashes(each)))):
            return False
        if (found := _searches.get(search := hash((post.open_json, phrases)))) is None:
            found = _searches[search] = any(map(FoldedText(post.content.text).has, phrases))
        return found


def matcher_of(user: StoredUser) -> WordMatcher | None:
    if user.muted_words and user.matcher is None:
        user.matcher = _lately_used(tuple(user.muted_words))
    matcher: WordMatcher | None = user.matcher
    return matcher


_lately_used = lru_cache(64)(WordMatcher)  # without Redis, each request loads its viewer anew


def _tokens_of(post: ReadyPost) -> Sequence[int]:
    content = post.content
    return array("q", {*map(hash, _tokens(fold(content.text))), *map(_tag_token, content.tags)})


@lru_cache(1_024)
def _hashes(phrase: str) -> frozenset[int]:
    return frozenset(map(hash, _tokens(phrase)))


def _tag_token(tag: str) -> int:
    return hash(("tag", fold_tag(tag)))


def _tokens(folded: str) -> Iterator[str]:
    """Each run, and each of the other characters alone and with its neighbour, since a word may begin at any."""
    parts = split_runs(folded)
    yield from parts[1::2]
    for rest in set(" ".join(parts[::2]).split()):
        yield from rest
        yield from map("".join, pairwise(rest))
