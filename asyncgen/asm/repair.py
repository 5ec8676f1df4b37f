"""Adds the nops and waits that a file lacks, and moves nothing."""

import os
from collections.abc import Sequence

from asyncgen.asm.garbage import uncollected
from asyncgen.asm.program import Assembly, Program, listing_of
from asyncgen.asm.shifts import unsafe_shifts
from asyncgen.errors import InstructionError
from asyncgen.ir.instruction import cite
from observers.flow import follow
from observers.hazards.hard_clauses import foresee_clauses
from observers.hazards.shifts import SHIFT
from observers.padding import explain


def repair(
    assembly: Assembly, arch: str | None = None, *, include: Sequence[str | os.PathLike[str]] = ()
) -> bytes:
    """The text with what is missing put in. Raises AsyncgenError if it cannot be made safe."""
    return repair_program(Program(listing_of(assembly, arch, include)))


@uncollected()
def repair_program(program: Program) -> bytes:
    for index in unsafe_shifts(program):
        raise InstructionError(
            f"{cite(program.instructions[index])}: on gfx90a {SHIFT.summary}, and no wait helps; "
            "move the amount to another register"
        )
    panel = program.panel(checking=False)
    has_clauses = program.listing.target.generation == 12
    code = foresee_clauses(program.code) if has_clauses else program.code
    lacks = follow(panel, code, program.instructions, panel.idle, blocks=program.blocks)
    added = {index: list(map(explain, lack.pads)) for index, lack in lacks.items()}
    return program.listing.with_insertions(added)
