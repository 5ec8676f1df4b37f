"""Register pressure, worked out from the text."""

from asyncgen.asm.program import Program
from asyncgen.ir import masks

FILES = {"v": "VGPRs", "a": "AGPRs", "s": "SGPRs"}


def live_registers(program: Program) -> list[int]:
    """At each instruction, the registers that it touches or that some path from it will read.

    A write ends a value's life, though under a partial EXEC some lanes of it live on.
    """
    code, blocks = program.code, program.blocks
    live = [0] * len(code)
    needed = [0] * (len(blocks) + 1)
    """At the start of each block, and after the last."""
    stale = dict.fromkeys(range(len(blocks)))
    while stale:
        number, _ = stale.popitem()
        start, stop, successors = blocks[number]
        mask = 0
        for successor in successors:
            mask |= needed[successor]
        for index in reversed(range(start, stop)):
            effects = code[index]
            live[index] = mask | effects.touched
            mask = mask & ~effects.writes | effects.reads
        if mask != needed[number]:
            needed[number] = mask
            stale |= dict.fromkeys(program.predecessors[number])
    return live


def count_by_file(registers: int) -> dict[str, int]:
    return {file: (registers & masks.FILES[file]).bit_count() for file in FILES}
