"""Finds the 64-bit shifts in a file that gfx90a gets wrong."""

import itertools
from collections.abc import Iterator

from asyncgen.asm.program import Program
from asyncgen.ir import masks, pseudo
from observers.hazards.shifts import has_shift_bug, vgpr_after_amount


def unsafe_shifts(program: Program) -> Iterator[int]:
    """The index of each shift whose kernel neither uses nor asks for the VGPR after its amount."""
    listing, code = program.listing, program.code
    shifts = {form for form in {e.form for e in code} if has_shift_bug(listing.target, form)}
    if not shifts:
        return
    asked_for = {0: 0}
    for index, effects in enumerate(code):
        if effects.form.name == pseudo.LABEL and effects.operands[0] in listing.kernels:
            count = listing.kernels[effects.operands[0]].get("next_free_vgpr", 0)
            asked_for[index] = count if isinstance(count, int) else 0
    for start, stop in itertools.pairwise([*asked_for, len(code)]):
        used = 0
        for effects in code[start:stop]:
            used |= effects.touched
        for index in range(start, stop):
            following = vgpr_after_amount(code[index]) if code[index].form in shifts else None
            if following is None or following < min(asked_for[start], masks.FILE_SIZE["v"]):
                continue
            if not used & masks.span("v", following, 1) & masks.VGPRS:
                yield index
