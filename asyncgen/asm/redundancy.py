"""Finds nops and waits that can go, all together, without any rule noticing."""

from collections.abc import Iterator

from asyncgen.asm.findings import Finding
from asyncgen.asm.program import Program
from observers.blocks import Block
from observers.flow import Walk
from observers.panel import Panel, States
from observers.protocol import Need, Severity

_MOST_STATES = 32
"""More than any hazard lasts."""


def redundant_padding(program: Program) -> Iterator[Finding]:
    """A wait for nothing on any path, and the wait states of a nop that its block does not need."""
    panel = program.panel(checking=False)
    blocks = program.blocks
    walk = Walk(panel, program.code, program.instructions, blocks, lambda need, _: False)
    walk.run(panel.idle)
    for number, block in enumerate(blocks):
        yield from _Trimmer(program, panel, block).trim(walk.entries[number])


class _Trimmer:
    """Takes padding out of one block for as long as nothing that follows it can tell."""

    def __init__(self, program: Program, panel: Panel, block: Block) -> None:
        self._program = program
        self._panel = panel
        self._block = block

    def trim(self, entry: States) -> Iterator[Finding]:
        panel, program = self._panel, self._program
        panel.restore(entry)
        for index in range(self._block.start, self._block.stop):
            effects, instruction = program.code[index], program.instructions[index]
            given = needed = effects.wait_states
            if "nop" in effects.form.traits or effects.waits:
                state = panel.save()
                outcome = self._outcome(state, index, None)
                needed = next(
                    (n for n in range(given) if self._outcome(state, index, n) == outcome), given
                )
                panel.restore(state)
            if needed == given:
                panel.observe(effects, instruction)
                continue
            panel.clock.now += needed
            if effects.waits:
                rule, why = "redundant-wait", "waits for nothing"
            else:
                rule, why = (
                    "redundant-nop",
                    f"could be `s_nop {needed - 1}`" if needed else "can go",
                )
            message = f"`{effects.text}` {why}, by the rules that asyncgen knows"
            yield Finding("note", rule, instruction.source, effects.text, message)

    def _outcome(self, state: States, index: int, states: int | None) -> object:
        """What follows if the instruction at `index` is replaced by that many bare wait states."""
        panel, code, instructions = self._panel, self._program.code, self._program.instructions
        panel.restore(state)
        if states is None:
            panel.observe(code[index], instructions[index])
        else:
            panel.clock.now += states
        needs = []
        horizon = panel.clock.now + _MOST_STATES
        for later in range(index + 1, self._block.stop):
            if panel.clock.now >= horizon:
                break
            needs.append(list(map(_asked, panel.needs(code[later]))))
            panel.observe(code[later], instructions[later])
        return needs, panel.save()


def _asked(need: Need) -> tuple[object, int, Severity]:
    return need.what, need.count, need.reason.severity
