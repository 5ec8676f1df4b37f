"""llvm-mca's opinion of a loop, as a second judge beside our cycle model.

It is a floor only: it counts one cycle a pass, gives LDS a latency of 5 and lets barriers pass.

    python -m tools.mca kernel.s
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asyncgen.asm.estimating import estimate, main_loop
from asyncgen.asm.program import Assembly, listing_of
from asyncgen.ir.effects import Effects
from tools.llvm_tools import TRIPLE, OracleError, llvm_tool, run

ITERATIONS = 1000
"""So many, since the last barrier costs 500 cycles once."""


class Opinion(NamedTuple):
    passes: float
    """The length of a trip in llvm-mca's cycles, each of which is four of the clock's."""
    matrix_busy: float


def opinion(assembly: Assembly, arch: str | None = None, iterations: int = ITERATIONS) -> Opinion:
    """Judge the main loop of some text. Text without a loop is taken to be the body of one."""
    listing = listing_of(assembly, arch)
    loops = estimate(listing)
    path = main_loop(loops).statements if loops else range(len(listing.statements))
    code = [effects for index in path if (effects := listing.statements[index].effects)]
    if any(map(_has_fp8_input, code)):  # See the note beside these in LLVM's SISchedule.td.
        raise OracleError("llvm-mca gives an f8f6f4 MFMA with an FP8 input half of its passes")
    command = [llvm_tool("llvm-mca"), f"-mtriple={TRIPLE}", f"-mcpu={listing.target.name}"]
    command += [f"-iterations={iterations}", "-all-views=false", "-summary-view"]
    report = run(command, "".join(f"{line}\n" for effects in code for line in _lines(effects)))
    total = re.search(r"Total Cycles:\s+(\d+)", report)
    if total is None:
        raise OracleError(f"llvm-mca gave no total:\n{report}")
    passes = int(total[1]) / iterations
    return Opinion(passes, sum(effects.form.passes for effects in code) / passes)


def matrix_busy(assembly: Assembly, arch: str | None = None, iterations: int = ITERATIONS) -> float:
    """The share of llvm-mca's cycles in which the matrix unit works, from 0 to 1."""
    return opinion(assembly, arch, iterations).matrix_busy


def _has_fp8_input(effects: Effects) -> bool:
    formats = (effects.modifiers.get(field, 0) for field in ("cbsz", "blgp"))
    return effects.form.name.endswith("f8f6f4") and any(each <= 1 for each in formats)


def _lines(effects: Effects) -> Iterator[str]:
    if "nop" in effects.form.traits:  # It prices every s_nop alike.
        yield from ["s_nop 0"] * effects.wait_states
    elif "branch" in effects.form.traits:  # The label is not there.
        yield f"{effects.form.name} 0"
    else:
        yield effects.text


def main() -> None:
    parser = argparse.ArgumentParser(description="llvm-mca's estimate of a file's main loop.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--arch")
    arguments = parser.parse_args()
    passes, busy = opinion(arguments.file, arguments.arch)
    print(f"llvm-mca estimates {passes:.1f} passes a trip, with the matrix unit {busy:.1%} busy")


if __name__ == "__main__":
    main()
