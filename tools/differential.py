"""Repairs random programs with loops and joins, and asks the oracle what each still lacks.

python -m tools.differential --programs 10000 gfx908 gfx90a gfx942 gfx950

With `--pairs`, the programs are every pair of the seed's sample instructions. Each seed draws other
opcodes and operands, so this is the quicker way to a rule that is missing altogether.
"""

import argparse
import dataclasses
import itertools
import random
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asyncgen.asm.repair import repair
from tools import llvm_oracle
from tools.samples import pool

_PROGRAMS_PER_BATCH = 250
_PROGRAMS_PER_POOL = 2000
_PAIRS_PER_BATCH = 3000
_END = "s_endpgm\n"
_CONDITIONS = ("scc0", "scc1", "scc1", "execz", "vccnz")


class Unsafe(NamedTuple):
    text: str
    lacks: list[str]


def random_program(instructions: Sequence[str], rng: random.Random, prefix: str) -> str:
    """Nested loops, conditionals and early exits over a handful of the instructions."""
    chosen = rng.sample(instructions, rng.randint(3, 10))
    labels = (f"{prefix}_{number}" for number in itertools.count())

    def body(depth: int, exits: list[str]) -> Iterator[str]:
        for _ in range(rng.randint(1, 5)):
            shape = rng.random() if depth < 3 else 1
            branch = f"s_cbranch_{rng.choice(_CONDITIONS)}"
            first, second = next(labels), next(labels)
            if shape < 0.15:
                inside = body(depth + 1, [*exits, first, second])
                yield from (f"{first}:", *inside, f"{branch} {first}", f"{second}:")
            elif shape < 0.25:
                yield from (f"{branch} {first}", *body(depth + 1, exits), f"{first}:")
            elif shape < 0.33:
                yield from (f"{branch} {first}", *body(depth + 1, exits), f"s_branch {second}")
                yield from (f"{first}:", *body(depth + 1, exits), f"{second}:")
            elif shape < 0.38 and exits:
                yield f"{branch} {rng.choice(exits)}"
            else:
                yield from rng.choices(chosen, k=rng.randint(1, 2))

    return "".join(f"{line}\n" for line in (*body(0, []), "s_endpgm"))


def judge(texts: Sequence[str], arch: str) -> list[list[llvm_oracle.Addition]]:
    """The oracle's additions to each of several programs, with lines counted within it."""
    owners = [(n, line) for n, text in enumerate(texts) for line in range(text.count("\n"))]
    found: list[list[llvm_oracle.Addition]] = [[] for _ in texts]
    for addition in llvm_oracle.additions("".join(texts), arch):
        if addition.other == ["S_DCACHE_WB"] and not (addition.wait_states or addition.counters):
            continue  # LLVM asks this of every s_endpgm, if a scalar store is anywhere in the text.
        number, line = owners[addition.line - 1]
        found[number].append(dataclasses.replace(addition, line=line + 1))
    return found


def _samples(arch: str, seed: int, copies: int) -> list[str]:
    # Repair refuses to insert where code may count on its distance from an s_getpc.
    return [text for text in pool(arch, seed, copies) if not text.startswith("s_getpc")]


def _unsafe(texts: Sequence[str], arch: str) -> Iterator[Unsafe]:
    for text, additions in zip(texts, judge(texts, arch), strict=True):
        if additions:
            yield Unsafe(text, list(map(str, additions)))


def unsafe_outputs(arch: str, programs: int, seed: int) -> Iterator[Unsafe]:
    rng = random.Random(seed)
    for start in range(0, programs, _PROGRAMS_PER_BATCH):
        if start % _PROGRAMS_PER_POOL == 0:
            instructions = _samples(arch, rng.getrandbits(32), copies=2)
        numbers = range(start, min(programs, start + _PROGRAMS_PER_BATCH))
        texts = [repair(random_program(instructions, rng, f"p{n}"), arch).decode() for n in numbers]
        yield from _unsafe(texts, arch)


def unsafe_pairs(arch: str, seed: int) -> Iterator[Unsafe]:
    instructions = _samples(arch, seed, copies=1)
    pairs = [f"{a}\n{b}\n{_END}" for a, b in itertools.product(instructions, repeat=2)]
    for start in range(0, len(pairs), _PAIRS_PER_BATCH):
        repaired = repair("".join(pairs[start : start + _PAIRS_PER_BATCH]), arch).decode()
        yield from _unsafe([text + _END for text in repaired.split(_END)[:-1]], arch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archs", nargs="+")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--pairs", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    failed = False
    for arch in arguments.archs:
        if arguments.pairs:
            unsafe, among = list(unsafe_pairs(arch, arguments.seed)), "pairs"
        else:
            unsafe = list(unsafe_outputs(arch, arguments.programs, arguments.seed))
            among = f"of {arguments.programs} programs"
        for text, lacks in sorted(unsafe, key=lambda output: len(output.text))[:3]:
            print(text, *lacks, "", sep="\n")
        print(f"{arch}: LLVM adds to {len(unsafe)} {among}", flush=True)
        failed |= bool(unsafe)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
