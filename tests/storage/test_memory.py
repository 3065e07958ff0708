"""The bound on a process's memory."""

import random
import tracemalloc

import pytest

from feedloom.schemas.bounds import Bounds
from feedloom.storage.cache.memory import Memory
from feedloom.storage.facts.outboxes import OutboxHead
from feedloom.storage.facts.post_cells import StoredPost
from feedloom.storage.facts.ready_posts import ReadyPost
from feedloom.storage.facts.relations import Relationships
from feedloom.storage.facts.users import StoredUser
from tests.support.sites import repositories
from tests.support.waiting import ManualClock


def held(memory, ids):
    memory.take("post", ids, found := {})
    return found


def test_a_record_that_is_used_outlasts_newer_ones():
    memory = Memory(10_000)
    for number in range(100):
        memory.keep("post", number, f"post {number}", 1_000)
        assert held(memory, [0]) == {0: "post 0"}
    assert list(held(memory, range(100))) == [0, *range(93, 100)]


def test_it_stays_within_its_bound_and_never_gives_an_outdated_record():
    rng, memory, latest = random.Random(1), Memory(20_000), {}
    for version in range(5_000):
        if rng.random() < 0.3:
            memory.drop("post", dropped := rng.randrange(40))
            latest.pop(dropped, None)
        else:
            memory.keep("post", kept := rng.randrange(40), version, rng.choice([0, 500, 3_000, 50_000]))
            latest[kept] = version
        assert held(memory, rng.sample(range(40), 5)).items() <= latest.items()
        assert memory.bytes == sum(150 + slot.size for slot in memory._by_age) <= 20_000


@pytest.mark.parametrize(
    ("kind", "record"),
    [
        ("post", ReadyPost.of(StoredPost(2**61, "ann", text="hello " * 40, tags=["tea", "cake"]))),
        ("post", ReadyPost.of(StoredPost(2**61, "ann", text="\N{OWL}" + "x" * 9_000))),
        ("user", StoredUser("Ann", "https://example.org/ann.png", ["tea"] * 20)),
        ("ties", Relationships()),
        ("ties", Relationships({str(number) for number in range(1_000, 1_300)})),
        ("outbox", OutboxHead(range(2**61, 2**61 + 64), False)),
        ("reacted", frozenset(range(2**61, 2**61 + 200))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_weighs_about_what_it_takes(kind, record):
    codec = repositories(None, Bounds(), ManualClock()).tiers.kinds[kind].codec
    encoded = codec.encode(record)
    tracemalloc.start()
    copies = [codec.decode(encoded) for _ in range(100)]
    taken = tracemalloc.get_traced_memory()[0] / len(copies)
    tracemalloc.stop()
    assert 0.8 * taken < codec.weigh(encoded) < 3 * taken
