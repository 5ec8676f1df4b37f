"""Following the address from an `s_getpc`, to see where an `s_setpc` goes with it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from asyncgen.asm.listing import Statement
from asyncgen.asm.reading.expressions import NAME
from asyncgen.asm.reading.labels import Labels
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Expression
from asyncgen.ir.registers import Fixed

ADD_PC = "s_add_pc_i64"
GET_PC = ("s_getpc_b64", "s_get_pc_i64")
_SET_PC = ("s_setpc_b64", "s_set_pc_i64")
_MOST_INSTRUCTIONS = 32

_LABEL = rf"({NAME}|\d+[bf])"
_DIFFERENCE = re.compile(
    rf"(?:lit(?:64)?)?\(*{_LABEL}\)*-\(*{_LABEL}\)*(?:(?:&(?:4294967295|0x[fF]{{8}})|>>32)\)*)?"
)
_NUMBER = re.compile(r"(?:lit(?:64)?\()?(-?(?:0x[\da-f]{1,16}|0|[1-9]\d{0,19}))\)?")
_FROM_LITERAL = re.compile(rf"\(*{_LABEL}(?:@rel32(?:@lo)?|@rel64)?(?:\+(\d|[1-9]\d))?\)*")


class Aim(NamedTuple):
    """So many bytes from a label; without one, from the end of the `s_getpc`."""

    label: str | None
    offset: int


def signed_number(operand: object) -> int | None:
    """The value of an integer operand, which may be wrapped in `lit()`, as a 32-bit offset."""
    match = _NUMBER.fullmatch(str(operand))
    return (int(match[1], 0) + 2**31) % 2**32 - 2**31 if match else None


def label_difference(
    statements: Sequence[Statement], labels: Labels, start: int, index: int
) -> tuple[str | None, int] | None:
    """If statement `index` has an operand `goal - base`, with base just after statement `start`,
    the goal if it is a label, and the index of the base."""
    for operand in statements[index].instruction.operands:
        if match := _DIFFERENCE.fullmatch(str(operand)):
            goal, base = (labels.find(name, index) for name in match.groups())
            place = labels.places[base] if base else 0
            if start < place and not any(statements[at].effects for at in range(start + 1, place)):
                return goal, place
    return None


class _Address(NamedTuple):
    """What is known, on one path, of the register pair and the offsets for it."""

    offsets: Mapping[Fixed, Aim] = {}
    magnitudes: frozenset[Fixed] = frozenset()
    """Those of `offsets` that have been through `s_abs_i32`, for an `s_sub_u32`."""
    aim: Aim | None = None
    carried: bool = False


class Walk:
    """What the code after one `s_getpc` does with its result."""

    def __init__(
        self, statements: Sequence[Statement], labels: Labels, uses: Mapping[str, int], start: int
    ) -> None:
        """`uses` counts the branches to each label."""
        self.jumps: dict[int, Aim] = {}
        """For each `s_setpc` that it reaches, where that goes."""
        self.last_pinned = start
        """Up to this statement, the code counts on its distance from the `s_getpc`."""
        self.adds_number = False
        """Whether a plain number is added to the address."""
        self._statements = statements
        self._labels = labels
        self._start = start
        self._pair = statements[start].instruction.operands[0]
        self._count = 0
        self._follow(uses)

    def _follow(self, uses: Mapping[str, int]) -> None:
        state: _Address | None = _Address()
        waiting: dict[str, _Address] = {}
        for index in range(self._start + 1, len(self._statements)):
            statement = self._statements[index]
            effects = statement.effects
            if self._count > _MOST_INSTRUCTIONS or not statement.falls_through:
                return
            if effects and effects.form.name in GET_PC and effects.operands[0] is self._pair:
                return
            if statement.instruction.name == pseudo.LABEL:
                name = str(statement.instruction.operands[0])
                if uses.get(name):
                    alone = uses[name] == 1 and state is None
                    state = waiting.pop(name, None) if alone else None
            elif effects:
                self._count += 1
                if state and statement.jumps_to:
                    waiting[statement.jumps_to] = state
                state = state and self._step(index, effects, state)
            if state is None and not waiting:
                return

    def _step(self, index: int, effects: Effects, state: _Address) -> _Address | None:
        name = effects.form.name.replace("_co_ci", "c").replace("_co_", "_")
        pair = self._pair
        assert isinstance(pair, Fixed)
        operands = self._statements[index].instruction.operands
        if name in _SET_PC and operands[0] is pair and state.aim and state.carried:
            self.jumps[index] = state.aim
        traits = effects.form.traits
        if not traits.isdisjoint(("branch", "jump", "call", "end")):
            return state if "conditional" in traits else None
        sources = [self._offset(index, operand, state) for operand in operands[1:]]
        written = operands[0] if operands else None
        if effects.writes & pair.mask:
            if written not in operands[1:]:
                return None
            if written is pair[1]:
                carries = name in ("s_addc_u32", "s_subb_u32", "s_subc_u32") and state.aim
                if carries or name == "s_sext_i32_i16":
                    return state._replace(carried=bool(carries))
                return None
            return self._aim(name, operands, sources, state)
        offsets = {key: aim for key, aim in state.offsets.items() if not key.mask & effects.writes}
        magnitudes = state.magnitudes.intersection(offsets)
        known = [aim for aim in sources if aim]
        if (
            isinstance(written, Fixed)
            and known == sources
            and state.magnitudes.isdisjoint(operands)
        ):
            named = [aim.label for aim in known if aim.label]
            if name in ("s_add_i32", "s_add_u32", "s_mov_b32", "s_abs_i32") and len(named) < 2:
                offsets[written] = Aim("".join(named) or None, sum(aim.offset for aim in known))
                magnitudes |= {written} if name == "s_abs_i32" else set()
        return state._replace(offsets=offsets, magnitudes=magnitudes)

    def _aim(
        self, name: str, operands: Sequence[Any], sources: Sequence[Aim | None], state: _Address
    ) -> _Address | None:
        """Add to the low half of the pair, or to all of it."""
        known = [aim for aim in sources if aim]
        if state.aim or len(known) != 1:
            return None
        [aim] = known
        self.adds_number |= aim.label is None
        is_magnitude = not state.magnitudes.isdisjoint(operands)
        if name == "s_sub_u32" and operands[0] is operands[1]:
            if is_magnitude:
                return state._replace(aim=aim)
            return None if aim.label else state._replace(aim=Aim(None, -aim.offset))
        if name in ("s_add_u32", "s_add_nc_u64") and not is_magnitude:
            return state._replace(aim=aim, carried=name == "s_add_nc_u64")
        return None

    def _offset(self, index: int, operand: object, state: _Address) -> Aim | None:
        """Where the operand would lead if it were added to the address."""
        if isinstance(operand, Fixed):
            return state.offsets.get(operand)
        if (number := signed_number(operand)) is not None:
            return Aim(None, number)
        if not isinstance(operand, str | Expression):
            return None
        if difference := label_difference(self._statements, self._labels, self._start, index):
            goal, base = difference
            self.last_pinned = max(self.last_pinned, base)
            return Aim(goal, 0) if goal else None
        self.last_pinned = index
        match = _FROM_LITERAL.fullmatch(str(operand))
        if match and (goal := self._labels.find(match[1], index)):
            # A lone symbol counts from its own literal. Only one-word instructions precede it.
            return Aim(goal, int(match[2] or 0) - 4 * self._count)
        return None
