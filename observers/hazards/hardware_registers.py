"""The registers that s_setreg and s_getreg reach, by their numbers."""

from asyncgen.ir.effects import Effects

MODE, TRAPSTS = 1, 3
# From here on, gfx12's.
STATUS, STATE_PRIV, EXCP_FLAG_PRIV, EXCP_FLAG_USER = 2, 4, 17, 18
SCRATCH_BASE_LO, SCHED_MODE = 20, 26


def hardware_field(effects: Effects) -> tuple[int, range]:
    """The hardware register that an s_setreg or s_getreg names, and the bits of it."""
    operands = effects.operands or (0,)  # Without `strict` there may be none.
    encoded = operands[0 if effects.form.name.startswith("s_setreg") else -1]
    encoded = encoded if isinstance(encoded, int) else 0
    offset = encoded >> 6 & 31
    return encoded & 63, range(offset, offset + (encoded >> 11 & 31) + 1)
