"""Peak memory while straight-line code streams to a file: python -m benchmarks.memory"""

import concurrent.futures
import multiprocessing
import resource
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import trio

from asyncgen import Context, Instruction, op


async def _stream(count: int, path: Path) -> None:
    async def program() -> AsyncIterator[Instruction]:
        address = ctx.vgpr()
        for i in range(count // 4):
            with ctx.vgpr() as x:
                yield op.v_mov_b32(address, i, comment=f"step {i}")
                yield op.ds_read_b32(x, address, offset=i % 65536)
                yield op.v_add_u32(x, i, x)
                yield op.ds_write_b32(address, x)

    async with Context("gfx90a", sink=path) as ctx:
        await ctx.schedule(program())


def _peak_mebibytes(count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        trio.run(_stream, count, Path(folder, "out.s"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    print("| Instructions | Peak resident MiB |\n|---|---|")
    for count in (100_000, 1_000_000):
        # A peak never falls, so each size needs a process of its own.
        with concurrent.futures.ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn")
        ) as pool:
            print(f"| {count:,} | {pool.submit(_peak_mebibytes, count).result():.1f} |", flush=True)


if __name__ == "__main__":
    main()
