"""Sets of registers as integers, one bit a register, so that overlap is one `&`."""

from collections.abc import Iterator

SCC = 1 << 0
VCC = 3 << 1
M0 = 1 << 3
EXEC = 3 << 4
MODE = 1 << 6
FLAT_SCRATCH = 3 << 7
XNACK_MASK = 3 << 9

FIRST_BIT = {"ttmp": 16, "s": 32, "v": 160, "a": 416}
FILE_SIZE = {"ttmp": 16, "s": 128, "v": 256, "a": 256}
FILES = {file: (1 << FILE_SIZE[file]) - 1 << bit for file, bit in FIRST_BIT.items()}
REGISTER_BITS = 672
REGISTERS = (1 << REGISTER_BITS) - 1

VGPRS = FILES["v"]
AGPRS = FILES["a"]
VECTOR = VGPRS | AGPRS
SCALAR = FILES["s"] | FILES["ttmp"] | VCC | M0 | EXEC | FLAT_SCRATCH | XNACK_MASK
"""What LLVM counts as an SGPR."""
FLAGS = SCC | VCC | M0
"""Registers that every stream needs, and that locks share out."""

SPECIAL = {
    "scc": SCC,
    "m0": M0,
    "mode": MODE,
    **{
        name + suffix: mask & part
        for name, mask in (
            ("vcc", VCC),
            ("exec", EXEC),
            ("flat_scratch", FLAT_SCRATCH),
            ("xnack_mask", XNACK_MASK),
        )
        for suffix, part in (("", mask), ("_lo", mask >> 1), ("_hi", mask << 1))
    },
}


def span(file: str, index: int, width: int) -> int:
    """The mask of `width` registers from `index` on."""
    return (1 << width) - 1 << FIRST_BIT[file] + index


def spell(file: str, index: int, width: int) -> str:
    """Registers as the assembler writes them."""
    return f"{file}{index}" if width == 1 else f"{file}[{index}:{index + width - 1}]"


def runs(mask: int) -> Iterator[range]:
    """Each stretch of set bits, lowest first."""
    while mask:
        lowest = mask & -mask
        beyond = mask + lowest & ~mask
        yield range(lowest.bit_length() - 1, beyond.bit_length() - 1)
        mask &= -beyond


def describe(mask: int) -> str:
    """Name the registers of a mask, such as "vcc, v[4:7]"."""
    names = []
    for name, special in SPECIAL.items():
        if mask & special == special:
            names.append(name)
            mask ^= special
    for file, first in FIRST_BIT.items():
        names += [spell(file, run.start - first, len(run)) for run in runs(mask & FILES[file])]
    return ", ".join(names)
