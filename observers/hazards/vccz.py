"""On gfx9, writing half of VCC leaves VCCZ as it was. Writing all of it brings VCCZ up to date.

Source: insertWaitcntInBlock in LLVM 22, which also distrusts VCCZ at the start of every block.
"""

from collections.abc import Sequence

from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.masks import VCC
from asyncgen.ir.registers import reg
from asyncgen.isa.form import Form
from observers.hazards.general import VALU_SCALAR
from observers.hazards.rule import Forms
from observers.protocol import FlowObserver, Need, Observe, Peek, Reason, Severity

STALE = Reason("stale-vccz", "VCCZ does not follow a write to half of VCC", Severity.WARNING)
_UNPROVEN = STALE._replace(severity=Severity.MARGIN)
_REFRESH = Instruction("s_mov_b64", [reg("vcc")], [reg("vcc")])
_OTHER_CAUSES = Forms("salu dst | s_movreld.* | smem | branch")

State = tuple[bool, tuple[Effects, Instruction] | None]
"""Whether this block has written all of VCC, and any write to half of it since the last."""


class Vccz(FlowObserver[State]):
    """Rewrites VCC before a branch that might test a stale VCCZ."""

    def __init__(self) -> None:
        self._state: State = (False, None)

    def peek_for(self, form: Form) -> Peek | None:
        return self.peek if form.name in ("s_cbranch_vccz", "s_cbranch_vccnz") else None

    def observe_for(self, form: Form) -> Observe | None:
        return self.observe if form in VALU_SCALAR.forms or form in _OTHER_CAUSES else None

    def peek(self, effects: Effects) -> Sequence[Need]:
        fresh, partial = self._state
        if partial:
            return [Need(_REFRESH, 1, STALE, partial[0].writes & VCC, *partial)]
        return () if fresh else [Need(_REFRESH, 1, _UNPROVEN)]

    def observe(self, effects: Effects, instruction: Instruction) -> None:
        written = effects.writes & VCC
        if written:
            self._state = (True, None) if written == VCC else (False, (effects, instruction))
        elif "branch" in effects.form.traits:
            self._state = (False, self._state[1])

    def save(self) -> State:
        return self._state

    def restore(self, state: State) -> None:
        self._state = state

    def merge(self, one: State, other: State) -> State:
        return (one[0] and other[0], one[1] or other[1])
