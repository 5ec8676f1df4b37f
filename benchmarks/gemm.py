"""How long GEMMs take to generate.

Run `python -m benchmarks.gemm`. Times are CPU seconds, from the configuration to the text.
"""

import re
import time

from asyncgen.graph.gemm import Gemm, generate_gemm

TILES = ((64, 64, 256), (128, 128, 256), (256, 128, 256), (256, 256, 256))
_REPEATS = 3


def instructions(assembly: str) -> list[str]:
    return re.findall(r"^(?:s|v|ds|buffer)_[^;/\n]*", assembly, re.MULTILINE)


def generation_time(gemm: Gemm) -> tuple[float, int]:
    """The best of a few runs, and the instructions emitted."""
    times = []
    for _ in range(_REPEATS):
        start = time.process_time()
        assembly = generate_gemm(gemm).assembly
        times.append(time.process_time() - start)
    return min(times), len(instructions(assembly))


def main() -> None:
    print("MXFP4 on gfx950      instructions  seconds  microseconds each")
    for tile in TILES:
        seconds, count = generation_time(Gemm("gfx950", "mxfp4", tile=tile))
        name = "x".join(map(str, tile))
        print(f"{name:20} {count:12} {seconds:8.2f} {seconds / count * 1e6:18.0f}")


if __name__ == "__main__":
    main()
