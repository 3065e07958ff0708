import asyncio

from feedloom.runtime.concurrency import background, together
from feedloom.runtime.retrying import until_available
from feedloom_client.errors import Unavailable


async def test_a_cancellation_that_comes_with_a_failure_ends_the_retrying():
    attempts = []

    async def fail_and_cancel():
        task.cancel()
        raise Unavailable("down")

    async def attempt():
        attempts.append(1)
        if len(attempts) == 1:
            await together(fail_and_cancel(), asyncio.Event().wait())

    await asyncio.wait([task := asyncio.create_task(until_available(attempt))])
    assert (task.cancelled(), len(attempts)) == (True, 1)


async def test_a_task_groups_own_cancellation_does_not():
    attempts = []

    async def fail_while_ending():
        try:
            await asyncio.Event().wait()
        finally:
            raise Unavailable("down")

    async def attempt():
        attempts.append(1)
        if len(attempts) == 1:
            async with background(fail_while_ending()):
                await asyncio.sleep(0)
        return len(attempts)

    assert await until_available(attempt) == 2
