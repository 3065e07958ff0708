"""Finds a viewer's muted words in posts.

Searching each post for 200 words would cost more than the rest of a page. So each word is filed under one token that
any text with the word must have, a post's tokens are worked out once for all viewers, and only a post that shares a
token with the viewer is searched.
"""

from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from cachetools import FIFOCache

from feedloom.schemas.words import RUN, FoldedText, fold, fold_tag
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.users import StoredUser

_TOKEN_BYTES = 24 * 2**20
_ENTRY_BYTES = 320

_tokens_by_content: FIFOCache[int, Sequence[int]] = FIFOCache(_TOKEN_BYTES, lambda each: _ENTRY_BYTES + 8 * len(each))
"""Both are hashes. An edit changes the content, so nothing here is ever outdated."""


class MutedWords:
    def __init__(self, words: Sequence[str]) -> None:
        self._by_token: dict[int, tuple[str, ...]] = {}
        for word in words:
            if folded := fold_tag(word) or fold(word).strip():
                token = hash(max(_tokens(folded), key=len))
                self._by_token[token] = (*self._by_token.get(token, ()), word)
        self._tokens = self._by_token.keys()

    def are_in(self, post: ReadyPost) -> bool:
        try:
            tokens = _tokens_by_content[hash(post.open_json)]
        except KeyError:
            tokens = _tokens_by_content[hash(post.open_json)] = _tokens_of(post)
        if self._tokens.isdisjoint(tokens):
            return False
        content = post.content
        text, tags = FoldedText(content.text), set(filter(None, map(fold_tag, content.tags)))
        words = (word for token in self._tokens & tokens for word in self._by_token[token])
        return any(fold_tag(word) in tags or text.has(fold(word).strip()) for word in words)


def muted_words_of(user: StoredUser) -> MutedWords | None:
    if user.muted_words and user.matcher is None:
        user.matcher = _lately_used(tuple(user.muted_words))
    matcher: MutedWords | None = user.matcher
    return matcher


_lately_used = lru_cache(64)(MutedWords)  # without Redis, each request loads its viewer anew


def _tokens_of(post: ReadyPost) -> Sequence[int]:
    content = post.content
    return array("q", map(hash, set(_tokens(fold(" ".join([content.text, *content.tags]))))))


def _tokens(folded: str) -> Iterator[str]:
    """Each run, and each of the other characters alone and with its neighbour, since a word may begin at any."""
    parts = RUN.split(folded)
    yield from parts[1::2]
    for rest in " ".join(parts[::2]).split():
        yield from rest
        yield from map("".join, pairwise(rest))
