"""The unit of cost: the CPU time of one item passing from an async generator to `async for`.

rocRoller's figures are in ticks of CPython 3.11, where an item passes sooner than it does here.
To measure by how much: python -m benchmarks.ticks PATH_OF_PYTHON_3_11
"""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable

_ITEMS = 300_000
SHARE_ON_3_11 = 0.70
"""What an item takes on CPython 3.11.7, over what it takes on 3.15.1."""


async def _count(items: int) -> AsyncIterator[int]:
    for item in range(items):
        yield item


async def _seconds_an_item() -> float:
    start = time.process_time()
    async for _ in _count(_ITEMS):
        pass
    return (time.process_time() - start) / _ITEMS


async def tick() -> float:
    """One tick in seconds, measured now."""
    return await _seconds_an_item() * SHARE_ON_3_11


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


def main(other: str | None = None) -> None:
    if other is None:
        print(min(asyncio.run(_seconds_an_item()) for _ in range(5)))
        return
    rounds = [
        [float(subprocess.check_output([python, __file__])) for python in (other, sys.executable)]
        for _ in range(10)
    ]
    there, here = map(min, zip(*rounds, strict=True))
    print(f"{there * 1e9:.0f} ns there, {here * 1e9:.0f} ns here: a share of {there / here:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
