"""gfx90a's 64-bit shifts go wrong if the amount is in the last VGPR that the wave was given.

No wait helps. VGPRs are given in eights, so it is enough that the kernel uses the next one too.
Source: fixShift64HighRegBug in LLVM 22.
"""

from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.isa.form import Form
from asyncgen.isa.targets import Target
from observers.protocol import Reason

SHIFT = Reason("shift-amount", "a 64-bit shift's amount is in the last VGPR of an allocation block")
_SHIFTS = ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64")


def has_shift_bug(target: Target, form: Form) -> bool:
    return target.name == "gfx90a" and form.name in _SHIFTS


def vgpr_after_amount(shift: Effects) -> int | None:
    """The index of the VGPR that must be in use for this shift to be right, if there is one."""
    amount = shift.mask("src0") & masks.VGPRS
    following = amount.bit_length() - masks.FIRST_BIT["v"]
    return following if amount and following % 8 == 0 else None
