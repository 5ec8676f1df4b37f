"""Prints each workload's cost beside rocRoller's: python -m benchmarks.scheduling [SCALE]"""

import functools
import sys

import anyio

from benchmarks.ticks import tick, ticks_each
from benchmarks.workloads import WORKLOADS

VARIED_ALLOWANCE = 1.5
_RUNS = 7


def main(scale: float = 1) -> None:
    print(f"One tick is {anyio.run(tick) * 1e9:.0f} ns. Costs are in ticks an instruction.\n")
    print(
        "| Workload | Scheduler | rocRoller | Target | trio | Ratio | asyncio | Seldom repeating |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name, scheduler, rocroller, target, run in WORKLOADS:
        on_trio, on_asyncio, varied = (
            anyio.run(ticks_each, functools.partial(run, scale, varied), _RUNS, backend=backend)
            for backend, varied in (("trio", False), ("asyncio", False), ("trio", True))
        )
        print(
            f"| {name} | {scheduler} | {rocroller} | {target} | {_judged(on_trio, target)} "
            f"| {rocroller / on_trio:.1f}x | {_judged(on_asyncio, target)} "
            f"| {_judged(varied, target * VARIED_ALLOWANCE)} |",
            flush=True,
        )


def _judged(cost: float, target: float) -> str:
    return f"{cost:.0f}" if cost <= target else f"{cost:.0f} (misses {target:.0f})"


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
