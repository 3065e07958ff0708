"""What every store promises."""

import asyncio

import pytest

from feedloom.schemas.tables import ACTIVE_FOLLOWERS, INBOX, MEMBERS, OUTBOX, POSTS, USERS, Table
from feedloom.schemas.times import NO_TIME, system_clock, to_micros
from feedloom.storage.facts.registers import FINAL
from feedloom.storage.store import Cell, Write, walk
from tests.support.events import new_post_id, unique
from tests.support.waiting import eventually


def positions(found):
    return {key: [cell.position for cell in cells] for key, cells in found.items()}


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ((b"z", 1), (b"a", 2)),
        ((b"\x00zzz", 5), (b"\x01", 5)),
        ((b"\x7f", 5), (b"\x80", 5)),
        ((b"z", to_micros(NO_TIME)), (b"a", 0)),
        ((b"a", to_micros(NO_TIME)), (b"z", to_micros(NO_TIME))),
        ((b"z", 2**60), (b"", FINAL)),
    ],
)
async def test_the_greater_stamp_wins_and_then_the_greater_bytes(store, loser, winner):
    for order in ([loser, winner], [winner, loser]):
        apart, at_once = unique("apart"), unique("at-once")
        for cell in order:
            await store.write(USERS, [Write([apart], "f", *cell)])
        await store.write(USERS, [Write([at_once], "f", *cell) for cell in order])
        assert await store.get(USERS, [apart, at_once]) == {key: [Cell("f", *winner)] for key in (apart, at_once)}


async def test_one_write_reaches_many_keys(store):
    readers = [unique("reader") for _ in range(345)]
    await store.write(INBOX, [Write(readers, 7, b"ann", 1)], ttl_seconds=600)
    assert await store.get(INBOX, [*readers, "absent"]) == {reader: [Cell(7, b"ann", 1)] for reader in readers}


async def test_large_and_small_values_share_a_call(store):
    values = {new_post_id(): bytes([size % 251]) * size for size in [10, 60_000, 4_000, 0, 60_000] * 10}
    await store.write(POSTS, [Write([post], "body", value, 1) for post, value in values.items()])
    assert {post: cell.value for post, (cell,) in (await store.get(POSTS, values)).items()} == values


async def test_get_picks_positions(store):
    key = unique("key")
    await store.write(USERS, [Write([key], position, b"", 1) for position in "abc"])
    assert positions(await store.get(USERS, [key], ["c", "a", "x"])) == {key: ["a", "c"]}
    assert await store.get(USERS, []) == {}


async def test_a_reversed_slice_ascends_and_the_limit_is_for_each_key(store):
    ann, bob = unique("ann"), unique("bob")
    await store.write(OUTBOX, [Write([ann, bob], post, b"", 0) for post in (2, 5, 9)] + [Write([bob], 3, b"", 0)])
    assert positions(await store.slice_reversed(OUTBOX, [ann, bob], 2)) == {ann: [2, 5], bob: [2, 3]}
    assert positions(await store.slice_reversed(OUTBOX, [ann, bob], 2, 3)) == {ann: [5, 9], bob: [5, 9]}


async def test_post_ids_descend_and_the_limit_is_for_each_key(store):
    ann, bob = unique("ann"), unique("bob")
    await store.write(OUTBOX, [Write([ann, bob], post, b"", 0) for post in (1, 5, 9, 2**63 - 1)])
    assert positions(await store.slice(OUTBOX, [ann, bob], 2)) == {ann: [2**63 - 1, 9], bob: [2**63 - 1, 9]}
    assert positions(await store.slice(OUTBOX, [ann], 9, after=9)) == {ann: [5, 1]}
    assert positions(await store.slice(OUTBOX, [ann], 9, after=10, until=5)) == {ann: [9, 5]}
    assert await store.slice(OUTBOX, [ann], 9, after=5, until=5) == {}


async def test_text_stays_text_and_ascends_by_code_point(store):
    key = unique("'; DROP TABLE users; --")
    names = sorted(["", "\x00", "007", "7", "Ann", "ann", "é", "\uffee", "😀", "a'b", '"', "%s?"])
    await store.write(USERS, [Write([key], name, b"", 1) for name in names])
    assert [cell.position async for cell in walk(store, USERS, key, page=2)] == names


async def test_a_cell_expires_and_can_be_written_again(store):
    author = unique("author")
    await store.write(ACTIVE_FOLLOWERS, [Write([author], "brief", b"", system_clock())], ttl_seconds=1)
    await store.write(ACTIVE_FOLLOWERS, [Write([author], "lasting", b"", system_clock())], ttl_seconds=600)
    await eventually(lambda: store.get(ACTIVE_FOLLOWERS, [author]), lambda got: positions(got) == {author: ["lasting"]})
    await store.write(ACTIVE_FOLLOWERS, [Write([author], "brief", b"", system_clock())], ttl_seconds=600)
    assert positions(await store.slice(ACTIVE_FOLLOWERS, [author], 9)) == {author: ["brief", "lasting"]}


async def test_compare_and_set_writes_all_or_nothing(store):
    key = unique("key")
    assert not await store.compare_and_set(MEMBERS, key, "", b"0", {"": b"1", "early": b""})
    assert await store.compare_and_set(MEMBERS, key, "", None, {"": b"1", "ann": b""})
    assert not await store.compare_and_set(MEMBERS, key, "", None, {"": b"2", "bob": b""})
    assert await store.compare_and_set(MEMBERS, key, "", b"1", {"": b"2", "cat": b""})
    assert [cell[:2] for cell in (await store.get(MEMBERS, [key]))[key]] == [("", b"2"), ("ann", b""), ("cat", b"")]


async def test_one_of_several_racers_wins(store):
    key = unique("key")
    won = await asyncio.gather(*(store.compare_and_set(MEMBERS, key, "", None, {"": bytes([n])}) for n in range(5)))
    assert won.count(True) == 1
    assert (await store.get(MEMBERS, [key]))[key][0].value == bytes([won.index(True)])


async def test_a_new_table_is_scanned_whole(store):
    table = Table(unique("scanned"), "owner", str, "post", int)
    assert not await store.has_table(table)
    await store.create_tables([table])
    await store.create_tables([table])
    assert await store.has_table(table)
    cells = [("big", post) for post in range(1_200)] + [(f"small{n}", 1) for n in range(700)]
    await store.write(table, [Write([key], post, b"", 1) for key, post in cells])
    assert sorted([(key, cell.position) async for key, cell in store.scan(table)]) == sorted(cells)


async def test_the_incarnation_is_known_and_steady(store):
    assert await store.boot_id() == await store.boot_id() is not None


async def test_a_sample_is_distinct_keys_and_at_most_all(store):
    await store.write(USERS, [Write([unique("user") for _ in range(600)], name, b"", 1) for name in ("a", "b")])
    await store.write(USERS, [Write([key := unique("user")], name, b"", 1) for name in ("a", "b")])
    everyone = {key async for key, _ in store.scan(USERS)}
    assert sorted(await store.sample(USERS, 10**6)) == sorted(everyone | {key})
    samples = [frozenset(await store.sample(USERS, 700)) for _ in range(4)]
    assert ({len(sample) for sample in samples}, len(set(samples)) > 1) == ({700}, True)
