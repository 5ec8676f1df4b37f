"""Pads each instruction as the observers ask, and writes it.

Straight-line code streams. From a label or branch until its lock ends, and from a barrier until
the next when tokens are in use, the text is held back and then padded for every path.
"""

from collections.abc import Iterator, Sequence

from asyncgen.errors import AsyncgenError
from asyncgen.ir.annotations import with_comment
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.runtime.sinks import Sink
from observers.blocks import find_blocks
from observers.flow import PIECE, Walk, finish
from observers.padding import Pad, explain, is_inserted
from observers.panel import Panel, States
from observers.protocol import FlowObserver, Need
from observers.waits.foresight import foresee_barriers
from schedulers.host import Step

LINES_PER_CHUNK = 1024


class _Region:
    def __init__(self, entry: States) -> None:
        self.entry = entry
        self.code: list[Effects] = []
        self.instructions: list[Instruction] = []
        self.pinned: dict[int, str] = {}
        """The lines of padding that stays, by its index in `code`."""


class Writer:
    def __init__(self, panel: Panel, sink: Sink) -> None:
        self._panel = panel
        self._clock = panel.clock
        self._followed = panel.followed()
        self._sink = sink
        self._lines: list[str] = []
        self._region: _Region | None = None
        self._releasing = False
        self.uses_tokens = False
        # An observer that cannot follow branches counts on the padding that it saw.
        self._pins = any(
            observer.overrides("peek") and not isinstance(observer, FlowObserver)
            for observer in panel.observers
        )

    def issue(self, step: Step, instruction: Instruction, needs: Sequence[Need] | None) -> None:
        effects, route = step.effects, step.route
        if needs is None and route.peeks:
            for peek in route.peeks:  # `Route.needs`, without the cost of calling it.
                if found := peek(effects):
                    needs = [*needs, *found] if needs else found
        if needs:
            self._write_pads(self._panel.pad(needs))
        self._clock.now += effects.wait_states
        for observe in route.observes:
            observe(effects, instruction)
        comment, text = instruction._comment, effects.text
        if self._region is not None:
            self._region.code.append(effects)
            self._region.instructions.append(instruction)
        elif not comment:
            if text:
                self._lines.append(text)
        elif text and type(comment) is str and comment.isprintable():
            self._lines.append(f"{text} // {comment}")
        else:
            self._lines.append(with_comment(text, comment))

    def _write_pads(self, pads: Sequence[Pad]) -> None:
        region = self._region
        for pad in pads:
            if region is None:
                self._lines.append(explain(pad))
            elif self._pins:
                region.pinned[len(region.code)] = explain(pad)
                region.code.append(pad[0])
                region.instructions.append(pad[1])

    def hold_back(self) -> None:
        if self._region is None:
            self._region = _Region(self._followed.save())

    def holds_barrier(self) -> bool:
        code = self._region.code if self._region else ()
        return any("barrier" in effects.form.traits for effects in code)

    def release(self) -> None:
        finish(self.releasing())

    def releasing(self) -> Iterator[None]:
        """Release what is held back, in pieces between which other tasks may run."""
        if self._region is not None:
            lines: list[str] = []
            self._releasing = True
            yield from self._pad(self._region, lines)
            self._lines += lines
            self._region, self._releasing = None, False

    def _pad(self, region: _Region, lines: list[str]) -> Iterator[None]:
        panel = self._followed
        now = panel.clock.now
        code = foresee_barriers(region.code) if self.uses_tokens else region.code
        walk = Walk(panel, code, region.instructions, find_blocks(code), None)
        yield from walk.running(region.entry)
        findings = walk.findings(region.entry)
        # Going round loops has run the clock on, which is nothing to the other observers.
        state = panel.save()
        panel.clock.now = now
        panel.restore(state)
        for index, instruction in enumerate(region.instructions):
            if index in findings:
                lines += map(explain, findings[index].pads)
            if is_inserted(instruction):
                lines.append(region.pinned[index])
            else:
                lines += _lines_of(region.code[index], instruction)
            if index % PIECE == PIECE - 1:
                yield

    def held_text(self) -> str:
        """What is held back, as it would be if the program ended here."""
        if self._region is None:
            return ""
        if self._releasing:
            raise AsyncgenError("another task is scheduling on this context; wait for it to end")
        state = self._followed.save()
        lines: list[str] = []
        finish(self._pad(self._region, lines))
        self._followed.restore(state)
        return "".join(f"{line}\n" for line in lines)

    def write(self, at_least: int = LINES_PER_CHUNK) -> None:
        """Hand the finished lines to the sink, if there are that many."""
        if len(self._lines) >= at_least:
            self._lines.append("")
            text, self._lines = "\n".join(self._lines), []
            self._sink.write(text)


def _lines_of(effects: Effects, instruction: Instruction) -> list[str]:
    if instruction._comment:
        return [with_comment(effects.text, instruction._comment)]
    return [effects.text] if effects.text else []
