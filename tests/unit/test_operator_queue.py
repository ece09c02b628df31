"""The operator's work queue."""

import asyncio

from stowage.errors import StowageError
from stowage_operator.workqueue import WorkQueue


def handled(keys, handle, until, workers=2):
    """The keys in the order that they were handled, once there are `until` and the queue is empty."""
    seen, enough = [], asyncio.Event()

    async def record(key):
        seen.append(key)
        await handle(queue, key, seen)
        if len(seen) >= until and not queue:
            enough.set()

    async def run():
        for key in keys:
            queue.add(key)
        running = asyncio.create_task(queue.run())
        await asyncio.wait_for(enough.wait(), 30)
        running.cancel()

    queue = WorkQueue(record, workers)
    asyncio.run(run())
    return seen


def test_a_key_added_many_times_is_handled_once():
    assert handled("aaab", lambda *_: asyncio.sleep(0), until=2) == ["a", "b"]


def test_a_key_added_while_it_is_handled_is_handled_again_afterwards():
    async def handle(queue, key, seen):
        if len(seen) == 1:
            queue.add(key)
            await asyncio.sleep(0.01)
            seen.append("first has ended")

    assert handled("a", handle, until=3) == ["a", "first has ended", "a"]


def test_a_key_that_fails_is_tried_again_and_holds_up_no_other():
    async def handle(queue, key, seen):
        if seen == ["bad"]:
            raise StowageError("refused")

    assert handled(["bad", "good"], handle, until=3, workers=1) == ["bad", "good", "bad"]
