"""How busy schedules keep the matrix unit, by both judges: python -m benchmarks.schedules

Every figure is an estimate, from our cycle model or from llvm-mca. It needs Debian's LLVM 22.
"""

import random
import time
from collections.abc import Iterator

import numpy as np

from asyncgen.asm.estimating import estimate, main_loop
from asyncgen.asm.optimizing import optimize
from asyncgen.asm.program import Program, listing_of
from asyncgen.emulator import launch
from asyncgen.graph.gemm import Gemm, GemmKernel, generate_gemm
from asyncgen.search import search
from asyncgen.search.tuning import gemm_build
from benchmarks import checking
from schedulers import SCHEDULERS
from schedulers.reordering.dependences import Dependences
from schedulers.reordering.judging import Judge
from tests.kernels import compile_kernel
from tools import mca
from tools.llvm_oracle import additions

_DEFAULTS = (("gfx90a", "f16"), ("gfx942", "f16"), ("gfx950", "mxfp4"))
_CLANGS_TILE = (128, 128, 32)
_F16_TARGETS = ("gfx90a", "gfx942")
_SMALL_REGIONS, _SMALL_SIZE = 30, 7


def naive_loop(pairs: int = 16) -> str:
    """All the address arithmetic, and then a read, a wait and a multiply at a time."""
    lines = ["loop:", *(f"v_add_u32 v{8 + n}, {512 * n}, v0" for n in range(pairs))]
    for n in range(pairs):
        x, sums = 64 + 4 * n, f"a[{16 * (n % 4)}:{16 * (n % 4) + 15}]"
        lines += [f"ds_read_b128 v[{x}:{x + 3}], v{8 + n}", "s_waitcnt lgkmcnt(0)"]
        lines.append(f"v_mfma_f32_32x32x8f16 {sums}, v[{x}:{x + 1}], v[{x + 2}:{x + 3}], {sums}")
    lines += ["s_sub_u32 s0, s0, 1", "s_cmp_lg_u32 s0, 0", "s_cbranch_scc1 loop", "s_endpgm"]
    return "\n".join(lines) + "\n"


def small_region(seed: int, size: int = _SMALL_SIZE) -> str:
    """Loads, multiplies and arithmetic on so few registers that many depend on each other."""
    draw = random.Random(seed)

    def instruction() -> str:
        x, y, a = 4 * draw.randrange(1, 5), 4 * draw.randrange(1, 5), 4 * draw.randrange(2)
        sums = f"a[{a}:{a + 3}]"
        return draw.choice(
            [
                f"ds_read_b64 v[{x}:{x + 1}], v0",
                f"global_load_dword v{x}, v0, s[0:1]",
                f"v_mfma_f32_16x16x16f16 {sums}, v[{x}:{x + 1}], v[{y}:{y + 1}], {sums}",
                f"v_add_f32 v{x}, v{y}, v1",
                f"v_exp_f32 v{x + 2}, v{y}",
                f"s_mul_i32 s{x}, s{y}, 3",
            ]
        )

    return "".join(f"{instruction()}\n" for _ in range(size))


def exhaustive_cycles(text: str, arch: str) -> float:
    """The fewest cycles of any order of some straight-line code that has no nops or waits."""
    program = Program(listing_of(text, arch))
    graph, panel = Dependences(program.code), program.panel(checking=False)
    judge = Judge(program.listing.target, panel, panel.idle)
    lines = list(zip(program.code, program.instructions, strict=True))

    def orders(start: list[int]) -> Iterator[list[int]]:
        if len(start) == len(lines):
            yield start
        for index, earlier in enumerate(graph.before):
            if index not in start and set(earlier) <= set(start):
                yield from orders([*start, index])

    return min(judge.score([lines[index] for index in order]).cycles for order in orders([]))


def output_bits(kernel: GemmKernel) -> bytes:
    """D, for random bits in A, B and C. The size has edge tiles, and takes several trips."""
    m, n, k = 136, 72, 1056 if kernel.gemm.type == "mxfp4" else 200
    draw = np.random.default_rng(0)
    # These bytes make small finite numbers in every type.
    a, b, c, d = draw.integers(0x20, 0x40, (4, m * k * 4), np.uint8)
    scales = draw.integers(124, 128, (2, m * k), np.uint8) if kernel.gemm.type == "mxfp4" else ()
    sizes = map(np.int32, (m, n, k, k, k, n, n))
    arguments = [a, b, c, d, *sizes, np.float32(1.5), np.float32(0.5), *scales]
    launch(kernel.assembly, kernel.grid(m, n), kernel.block, arguments)
    return bytes(d)


def _busy(text: str | bytes, arch: str) -> tuple[float, float]:
    return main_loop(estimate(text, arch)).matrix_busy, mca.matrix_busy(text, arch)


def _row(*cells: object) -> None:
    shown = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def _table(title: str, *headings: str) -> None:
    print(f"\n{title}\n")
    _row(*headings)
    print("|---" * len(headings) + "|")


def _defaults() -> None:
    title = "The default GEMMs (targets: 95% in our model; for f16, 98% by llvm-mca)"
    _table(title, "Kernel", "Order", "Our model", "llvm-mca", "Oracle adds", "Same bits")
    for arch, kind in _DEFAULTS:
        kernel = generate_gemm(Gemm(arch, kind))
        text = optimize(kernel.assembly).text.decode()
        same = output_bits(kernel._replace(assembly=text)) == output_bits(kernel)
        for order, assembly, bits in (("default", kernel.assembly, ""), ("optimize", text, same)):
            lacking = len(additions(assembly, arch, lds_aliases=False))
            _row(f"{kind} on {arch}", order, *_busy(assembly, arch), lacking, bits)


def _beside_clang() -> None:
    title = "f16 at 128x128x32. Idle is the idle share of cycles over clang's (target: 25%)"
    _table(title, "Target", "Schedule", "Our model", "llvm-mca", "Idle, ours", "Idle, llvm-mca")
    for arch in _F16_TARGETS:
        gemm, clangs = Gemm(arch, "f16", tile=_CLANGS_TILE), compile_kernel("gemm_f16_lds", arch)
        texts = {"clang": clangs, "default": generate_gemm(gemm).assembly}
        texts |= {name: generate_gemm(gemm, name, "min-nops").assembly for name in SCHEDULERS}
        texts["search"] = search(gemm_build(gemm)).assembly
        theirs = _busy(clangs, arch)
        for name, text in texts.items():
            ours = _busy(text, arch)
            _row(arch, name, *ours, *((1 - a) / (1 - b) for a, b in zip(ours, theirs, strict=True)))


def _naive() -> None:
    title = "A naive loop of 16 reads and MFMAs (target: 95% by llvm-mca)"
    _table(title, "Target", "Order", "Our model", "llvm-mca", "Oracle adds")
    for arch in (*_F16_TARGETS, "gfx950"):
        for order, text in zip(("naive", "optimize"), optimize(naive_loop(), arch), strict=True):
            _row(arch, order, *_busy(text.text, arch), len(additions(text.text.decode(), arch)))


def _regions() -> None:
    _table("`optimize` on one region", "Measure", "Result", "Target")
    body = checking.straight(1000)
    for name, text in (("straight", body), ("a loop", f"loop:\n{body}s_cbranch_scc1 loop\n")):
        start = time.process_time()
        optimize(text, checking.TARGET)
        _row(f"1,000 instructions, {name}", f"{time.process_time() - start:.2f} s", "about 1 s")
    excess = [
        optimize(text, "gfx942").after.whole.cycles / exhaustive_cycles(text, "gfx942") - 1
        for text in map(small_region, range(_SMALL_REGIONS))
    ]
    _row(f"Over the best order, worst of {_SMALL_REGIONS} of {_SMALL_SIZE}", max(excess), "3%")


def main() -> None:
    _defaults()
    _beside_clang()
    _naive()
    _regions()


if __name__ == "__main__":
    main()
