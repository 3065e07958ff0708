"""Shedding reads by how long they wait."""

import asyncio

import pytest

from feedloom.api.middleware.read_queue import ReadQueue
from tests.support.holding import holding_calls
from tests.support.sites import configured, path

SECONDS = 0.1


class Time:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def time():
    return Time()


@pytest.fixture
def queue(time):
    return ReadQueue(SECONDS, time)


def fill(queue):
    return list(iter(queue.enter_now, None))


async def waiting(queue):
    task = asyncio.create_task(queue.wait())
    await asyncio.sleep(0)
    return task


def test_it_runs_as_many_as_it_has_lately_finished(queue, time):
    for _ in range(100):
        queue.leave(queue.enter_now())
    tickets = fill(queue)
    assert len(tickets) == 100
    for ticket in tickets:
        queue.leave(ticket)
    time.now += 2 * SECONDS
    assert len(fill(queue)) == 16


@pytest.mark.parametrize(("seconds_of", "least", "most"), [(lambda _: 0.15, 200, 10**6), (lambda n: n / 200, 16, 40)])
def test_more_reads_run_on_a_slow_store_but_not_on_a_full_processor(queue, time, seconds_of, least, most):
    for _ in range(10):
        tickets = fill(queue)
        time.now += seconds_of(len(tickets))
        for ticket in tickets:
            queue.leave(ticket)
        time.now += 0.001
    assert least <= len(tickets) <= most


def test_reads_that_are_slow_because_many_run_do_not_let_more_run(queue, time):
    tickets = fill(queue)
    for _ in range(10):
        time.now += 3 * SECONDS
        tickets += fill(queue)
    for ticket in tickets[:-16]:
        queue.leave(ticket)
    time.now += 1.5 * SECONDS
    assert fill(queue) == []


@pytest.mark.parametrize("sixteen_take", [0.5 * SECONDS, 1.2 * SECONDS, 3 * SECONDS])
def test_reads_do_not_pile_up_on_a_processor_that_is_slow_even_with_few(queue, time, sixteen_take):
    for _ in range(20):
        tickets = [queue.enter_now() for _ in range(16)]
        time.now += sixteen_take
        for ticket in tickets:
            queue.leave(ticket)
    # Each step shares the work of one read among all that run.
    work_left, most = {}, 0
    for _ in range(3_000):
        work_left |= dict.fromkeys(fill(queue), 1.0)
        most = max(most, len(work_left))
        time.now += sixteen_take / 16
        work_left = {ticket: left - 1 / len(work_left) for ticket, left in work_left.items()}
        for ticket in [ticket for ticket, left in work_left.items() if left <= 0]:
            del work_left[ticket]
            queue.leave(ticket)
    assert most <= 64


def test_time_spent_waiting_elsewhere_counts_only_in_an_overload(queue):
    assert not queue.is_too_late(100 * SECONDS)
    queue.note_refusal()
    assert (queue.is_too_late(2 * SECONDS), queue.is_too_late(SECONDS / 2)) == (True, False)


async def test_slow_reads_hold_up_no_other(queue, time):
    fill(queue)
    task = await waiting(queue)
    time.now += 3 * SECONDS
    assert await task


async def test_a_burst_may_wait_longer_than_an_overload(queue, time):
    for is_overloaded in (False, True):
        tickets, task = fill(queue), await waiting(queue)
        if is_overloaded:
            queue.note_refusal()
        time.now += 1.5 * SECONDS
        queue.leave(tickets[0])
        assert (await task is None) == is_overloaded
        time.now += 100 * SECONDS


async def test_reads_that_wait_too_long_get_a_503_and_health_checks_never_wait(embedded_api, ann):
    async with configured(embedded_api, queue_seconds=0.01) as api:
        async with holding_calls(api.site.data.tiers, "fetch") as held:
            reads = [asyncio.create_task(api.get(path(ann))) for _ in range(200)]
            refused = await next(asyncio.as_completed(reads))
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert "waited too long" in refused.json()["detail"]
            assert (await api.get("/healthz")).status_code == 200
        assert [answer.status_code for answer in await asyncio.gather(*reads)].count(200) >= len(held) >= 16
