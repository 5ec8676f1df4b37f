"""The unit of cost: the CPU time of one item passing from an async generator to `async for`."""

import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable

_ITEMS = 300_000


async def _count(items: int) -> AsyncIterator[int]:
    for item in range(items):
        yield item


async def tick() -> float:
    """One tick in seconds, measured now."""
    start = time.process_time()
    async for _ in _count(_ITEMS):
        pass
    return (time.process_time() - start) / _ITEMS


async def ticks_each(job: Callable[[], Awaitable[int]], runs: int = 3) -> float:
    """The median cost of a unit of work. `job` returns how many it did."""
    costs = []
    for _ in range(runs):
        before = await tick()
        start = time.process_time()
        units = await job()
        seconds = time.process_time() - start
        # The faster calibration gives the higher cost.
        costs.append(seconds / units / min(before, await tick()))
    return statistics.median(costs)
