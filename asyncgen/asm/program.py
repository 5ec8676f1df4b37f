"""A listing as the observers take it."""

import functools
import os
from collections.abc import Sequence

from asyncgen.asm.listing import Listing, Statement
from asyncgen.asm.reading import read_file, read_text
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.isa.form import Form
from observers.blocks import Block, branch_target, find_blocks
from observers.padding import Padder
from observers.panel import Panel
from observers.protocol import Clock
from observers.safety import safety_observers
from observers.waits.foresight import foresee_barriers

type Assembly = str | bytes | os.PathLike[str] | Listing
"""Text, a path to a file, or what was read from one."""

_NOTHING = pseudo.pseudo_effects(pseudo.COMMENT)
_DEAD_END = Effects(Form(pseudo.DIRECTIVE, frozenset({"pseudo", "end"})), "", (), {}, 0, 0, 0)


def listing_of(
    assembly: Assembly, arch: str | None, include: Sequence[str | os.PathLike[str]] = ()
) -> Listing:
    if isinstance(assembly, Listing):
        return assembly
    if isinstance(assembly, str | bytes):
        return read_text(assembly, arch=arch, include=include)
    return read_file(assembly, arch=arch, include=include)


class Program:
    """The effects of each statement, with every jump that the reader resolved made a branch."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.instructions = [statement.instruction for statement in listing.statements]
        code = [
            statement.effects if statement.effects and not statement.jumps_to else _other(statement)
            for statement in listing.statements
        ]
        self._has_tokens = any(effects.tokens for effects in code)
        self.code = foresee_barriers(code) if self._has_tokens else code
        self._panels: dict[bool, Panel] = {}

    @functools.cached_property
    def blocks(self) -> list[Block]:
        return find_blocks(self.code)

    @functools.cached_property
    def predecessors(self) -> list[list[int]]:
        """Those of each block, and of the code that follows the last."""
        return reversed_edges([block.successors for block in self.blocks])

    def panel(self, *, checking: bool) -> Panel:
        """Idle observers for this program. All callers share them, so must use them in turn."""
        if checking not in self._panels:
            clock, target = Clock(), self.listing.target
            trusting = not self._has_tokens
            observers = safety_observers(target, clock, checking=checking, trusting=trusting)
            self._panels[checking] = Panel(observers, clock, Padder(target))
        panel = self._panels[checking]
        panel.restore(panel.idle)
        return panel


def reversed_edges(successors: Sequence[Sequence[int]]) -> list[list[int]]:
    """The blocks that lead to each block, and to the one past the last."""
    predecessors: list[list[int]] = [[] for _ in range(len(successors) + 1)]
    for tail, heads in enumerate(successors):
        for head in heads:
            predecessors[head].append(tail)
    return predecessors


def _other(statement: Statement) -> Effects:
    instruction, effects = statement.instruction, statement.effects
    if statement.jumps_to:
        return _as_branch(effects or _DEAD_END, statement.jumps_to)
    if not statement.falls_through:
        return _DEAD_END
    if instruction.name in (pseudo.COMMENT, pseudo.DIRECTIVE):
        return _NOTHING
    effects = pseudo.pseudo_effects(instruction.name, instruction.operands)
    effects.tokens = instruction.tokens
    return effects


def _as_branch(effects: Effects, label: str) -> Effects:
    if "branch" in effects.form.traits and branch_target(effects) == label:
        return effects
    form = _branch_form(effects.form)
    reads, writes = effects.reads, effects.writes
    return Effects(form, effects.text, (label,), {}, reads, writes, effects.wait_states)


@functools.cache
def _branch_form(form: Form) -> Form:
    return Form(form.name, form.traits - {"jump", "end"} | {"branch"}, ("target",))
