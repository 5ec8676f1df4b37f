"""What issuing an instruction now would cost."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from observers.protocol import Need


class Forecast(NamedTuple):
    """What `Context.peek` returns, and what a cost function is given."""

    instruction: Instruction
    effects: Effects
    nops: int
    """The wait states that `s_nop` would have to supply."""
    waits: Mapping[str, int]
    """The counters that would be waited on, and how many accesses each would leave in flight."""
    stall_cycles: int
    """An estimate, for the matrix unit, full queues and those waits."""
    queue_depth: int
    """For a memory access, an estimate of how many are in flight ahead of it."""
    registers: int
    """How many registers it would allocate."""
    needs: Sequence[Need]
    """The rules behind the nops and waits."""
