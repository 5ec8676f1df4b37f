"""Times the emulator on kernels that clang compiles: python -m benchmarks.emulator"""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from asyncgen.emulator import launch
from asyncgen.emulator.values import Array
from tests.kernels import compile_kernel

_TILE = 128
_REPEATS = 3


class Case(NamedTuple):
    name: str
    run: Callable[[], None]
    result: Array
    expected: Array


def _gemm(kernel: str, arch: str, inputs: list[Array], a: Array, b: Array) -> Case:
    (m, k), n = a.shape, len(b)
    d = np.zeros((m, n), np.float32)
    args = [*inputs, d, np.int32(n), np.int32(k)]
    run = functools.partial(
        launch, compile_kernel(kernel, arch), (n // _TILE, m // _TILE), 256, args
    )
    return Case(f"{kernel}, {m}x{n}x{k}, {arch}", run, d, a.astype(float) @ b.astype(float).T)


def gemm_f16(arch: str, size: int) -> Case:
    a, b = np.random.default_rng(0).integers(-4, 4, (2, size, size)).astype(np.float16)
    return _gemm("gemm_f16_lds", arch, [a, b], a, b)


def gemm_mxfp4(m: int, n: int, k: int) -> Case:
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 16, (m + n, k), np.uint8)
    scales = rng.integers(126, 129, (m + n, k // 32), np.uint8)
    values = codes.view(ml_dtypes.float4_e2m1fn).astype(float) * 2 ** (scales - 127.0).repeat(32, 1)
    packed = codes[:, ::2] | codes[:, 1::2] << 4
    inputs = [packed[:m], packed[m:], scales[:m], scales[m:]]
    return _gemm("special/gemm_mxfp4", "gfx950", inputs, values[:m], values[m:])


def main() -> None:
    cases = [gemm_f16(arch, 256) for arch in ("gfx908", "gfx90a", "gfx942", "gfx950")]
    print(f"The best CPU time of {_REPEATS} launches, with reading the assembly.\n")
    print("| Kernel | Seconds |\n|---|---|")
    for case in (*cases, gemm_f16("gfx942", 512), gemm_mxfp4(256, 256, 1024)):
        seconds = []
        for _ in range(_REPEATS):
            start = time.process_time()
            case.run()
            seconds.append(time.process_time() - start)
        np.testing.assert_array_equal(case.result, case.expected)
        print(f"| {case.name} | {min(seconds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
