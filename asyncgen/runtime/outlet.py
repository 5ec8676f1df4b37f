"""What issuing an instruction means for the context's registers and its text."""

import re
from collections.abc import Iterator

from asyncgen.errors import InstructionError, RegisterError
from asyncgen.ir import masks, pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import VERBATIM, Instruction, cite
from asyncgen.ir.registers import numbered
from asyncgen.isa.targets import Target
from asyncgen.runtime.allocator import Allocator
from asyncgen.runtime.origins import Origins
from asyncgen.runtime.sinks import Sink
from asyncgen.runtime.writer import LINES_PER_CHUNK, Writer
from observers.blocks import branch_target, falls_through
from observers.hazards.shifts import SHIFT, has_shift_bug, vgpr_after_amount
from observers.panel import Panel
from schedulers.host import Step

_DATA = (
    r"(?i)\.(byte|[248]byte|short|long|int|word|hword|quad|octa|fill|zero|skip|space|asci[iz]|string"
    r"|float|single|double|value|[su]leb128|dc\b|dcb|ds\b|inst)"
)


class Outlet:
    """The context's side of `schedulers.host.Outlet`."""

    def __init__(self, target: Target, panel: Panel, sink: Sink, allocator: Allocator) -> None:
        self._target = target
        self._panel = panel
        self._sink = sink
        self._allocator = allocator
        self.writer = Writer(panel, sink)
        self.issue = self.writer.issue
        self.origins = Origins()
        self.holds: set[object] = set()
        """Those that bound a label or branch, and have not ended."""
        self.backlog: Iterator[None] | None = None
        self._clock = panel.clock
        self._in_code = True
        self._left_at = -1
        """When control last left without falling through, if no label has come since."""

    def commit(self, step: Step, instruction: Instruction, every_lane: bool) -> None:
        effects = step.effects
        if step.pending:
            self._allocator.commit(step.pending, effects, instruction, every_lane)
            # Text that goes to a sink is not kept, and nor is anything that grows with it.
            if step.pending.free_text and type(self._sink) is Sink:
                self.origins.note(effects.text, instruction)
        if effects.tokens:
            self.writer.uses_tokens = True
        if not step.ordinary:
            self._follow_clobbers(effects, instruction)
            self._commit_unusual(effects, instruction)

    def _follow_clobbers(self, effects: Effects, instruction: Instruction) -> None:
        clobbers = self._allocator.clobbers
        if effects.writes & masks.EXEC:
            clobbers.lanes_change()
        if effects.form.name == pseudo.LABEL:
            clobbers.label(effects.operands[0], falls_into=self._left_at < self._clock.now)
        elif "branch" in effects.form.traits:
            clobbers.branch(branch_target(effects), instruction)

    def _commit_unusual(self, effects: Effects, instruction: Instruction) -> None:
        form = effects.form
        if form.name == pseudo.ALLOCATE:
            self._allocator.unwritten &= ~effects.operands[0].mask
        elif form.name == pseudo.LABEL:
            self._left_at = -1
        elif form.name == pseudo.DIRECTIVE:
            self._check_directive(effects.text, instruction)
        elif "barrier" in form.traits and self.writer.uses_tokens and not self.holds:
            # What a split barrier's signal waits for shows only after the next has been signalled.
            if self._target.generation == 9:
                self.writer.release()
            self.writer.hold_back()
        elif not falls_through(form):
            self._left_at = self._clock.now + 1
        elif has_shift_bug(self._target, form):
            self._guard_shift(effects, instruction)

    def _check_directive(self, text: str, instruction: Instruction) -> None:
        self._in_code = pseudo.in_code_after(text, self._in_code)
        from_file = VERBATIM in dict(instruction._spelling[2:])
        if (
            re.match(_DATA, text)
            and self._in_code
            and self._left_at < self._clock.now
            and not from_file
        ):
            raise InstructionError(
                f"{cite(instruction)} would be run as an instruction that no observer has "
                "seen; put data in another section, such as .rodata"
            )

    def _guard_shift(self, shift: Effects, instruction: Instruction) -> None:
        """Make the kernel use the VGPR after the amount, if it has not yet."""
        index = vgpr_after_amount(shift)
        if index is None or self._allocator.was_used(masks.span("v", index, 1)):
            return
        if index == self._target.registers["v"]:
            raise RegisterError(f"{cite(instruction)}: on gfx90a {SHIFT.summary}; use another")
        following = numbered("v", index, 1)
        self._allocator.touch(following.mask)
        move = Instruction("v_mov_b32", [following], [following], SHIFT.name)
        effects = self._panel.padder.binder.bind(move.name, move.operands, {})
        self.issue(Step(effects, self._panel.routes[effects.form], True), move, None)

    def open_region(self, hold: object, at_label: bool) -> None:
        self.holds.add(hold)
        self.writer.hold_back()
        if at_label:
            self._allocator.label(hold)

    def close_region(self, hold: object) -> bool:
        if hold not in self.holds:
            return False
        self.holds.remove(hold)
        if not self.holds and not (self.writer.uses_tokens and self.writer.holds_barrier()):
            self.backlog = self.writer.releasing()
        return self._allocator.end_loop(hold)

    async def flush(self, at_least: int = LINES_PER_CHUNK) -> None:
        self.writer.write(at_least)
        await self._sink.drain()
