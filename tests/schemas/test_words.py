"""When a word stands in a text."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedloom.schemas.words import FoldedText
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.timeline import muted_words
from feedloom.timeline.muted_words import WordMatcher
from tests.support.pull_model import stands_in

LETTERS = "abAB1 +-#_\u0301é猫がー가แ่ß\uff41🦉\n"


def post(text, tags=(), post_id=1):
    return ReadyPost.of(StoredPost(post_id, "ann", text=text, tags=list(tags)))


def mutes(word, text="", tags=()):
    with pytest.raises(StopIteration) as done:  # a short post takes no turn of the loop
        WordMatcher(["unrelated", word]).find_in([post(text, tags)]).send(None)
    return bool(done.value.value)


@pytest.mark.parametrize(
    ("word", "has", "lacks"),
    [
        ("and", "Rain AND wind", "sand"),
        ("and", "x_and_y", "and2"),
        ("strasse", "die Straße", "Straßen"),
        ("cafe", "\uff43\uff41\uff46\uff45", "cafe\u0301"),
        ("big game", "the big game!", "big gamer"),
        (" padded ", "padded", "unpadded"),
        ("c++", "I like C++.", "c++x"),
        ("#rain", "so much #rain", "so much rain"),
        (":)", "nice :)", "nice:)"),
        ("🦉", "🦉🦉", "🦅"),
        ("bts", "BTS는", "btsx는"),
        ("猫", "黒猫です", "犬です"),
        ("コーヒー", "hotコーヒーx", "コーラ"),
        ("แมว", "ฉันรักแมวมาก", "ฉันรักหมา"),
        ("कम", "बहुत कम है", "कमाल"),
        ("мир", "МИР, труд", "мирный"),
    ],
)
def test_a_word_is_found_whole(word, has, lacks):
    assert (mutes(word, has), mutes(word, lacks)) == (True, False)


def test_a_tag_counts_only_whole_and_with_or_without_its_sign():
    assert [mutes(word, tags=["#Big Game"]) for word in ("big game", "#big game", "game")] == [True, True, False]


@pytest.mark.parametrize("word", ["", " "])
def test_an_empty_word_mutes_nothing(word):
    assert not mutes(word, "a  b", [""])


@settings(max_examples=1_000, derandomize=True, deadline=None)
@given(*(st.text(LETTERS, max_size=size) for size in (3, 4, 3)), st.booleans())
def test_the_tokens_lose_no_match(before, word, after, planted):
    text, word = before + word * planted + after, word.strip()
    assert mutes(word, text) == (bool(word) and stands_in(word, text))


async def test_long_posts_give_other_requests_a_turn_and_are_searched_once(monkeypatch):
    posts, searched = [post("game big " * 1_110 + "!", post_id=number) for number in range(1, 21)], []
    monkeypatch.setattr(muted_words, "FoldedText", lambda text: searched.append(text) or FoldedText(text))
    for _ in range(2):
        finding, turns = asyncio.create_task(WordMatcher(["big big", "big dog"]).find_in(posts)), 0
        while not finding.done():
            turns += 1
            await asyncio.sleep(0)
        assert (finding.result(), turns >= 20, len(searched)) == (set(), True, 20)
