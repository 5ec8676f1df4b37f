"""Records what LLVM puts between every pair of sample instructions, for tests that lack LLVM.

python -m tools.pair_answers gfx908 gfx90a gfx942 gfx950
"""

import gzip
import itertools
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tools.differential import judge
from tools.samples import pool

FOLDER = Path(__file__).parent.parent / "tests" / "observers" / "pairs"
_PAIRS_PER_BATCH = 4000

Answer = tuple[int, dict[str, int]]
"""Wait states, and the counters to wait on."""


def answers(pairs: Sequence[tuple[str, str]], arch: str, between: str = "") -> list[Answer]:
    """LLVM's hazard pass and its counter pass each see the pair without the other's additions."""
    found: list[Answer] = []
    for start in range(0, len(pairs), _PAIRS_PER_BATCH):
        batch = pairs[start : start + _PAIRS_PER_BATCH]
        texts = [f"{first}\n{between}{second}\ns_endpgm\n" for first, second in batch]
        for additions in judge(texts, arch):
            before_second = [a for a in additions if a.line == 2 + between.count("\n")]
            states = sum(a.wait_states + len(a.other) for a in before_second)
            found.append((states, {n: c for a in before_second for n, c in a.counters.items()}))
    return found


def load(arch: str) -> tuple[list[str], list[Answer]]:
    """The instructions, and an answer for each pair in the order of `itertools.product`."""
    data: dict[str, Any] = json.loads(gzip.decompress((FOLDER / f"{arch}.json.gz").read_bytes()))
    return data["instructions"], data["answers"]


def record(arch: str) -> None:
    instructions = pool(arch, seed=0)
    pairs = list(itertools.product(instructions, instructions))
    data = json.dumps({"instructions": instructions, "answers": answers(pairs, arch)})
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{arch}.json.gz").write_bytes(gzip.compress(data.encode(), mtime=0))
    print(f"{arch}: {len(pairs)} pairs of {len(instructions)} instructions")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(name)
