"""Checking an instruction against a target, and working out what it does there."""

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from asyncgen.errors import InstructionError, UnknownOpcodeError, suggestion
from asyncgen.ir import semantics
from asyncgen.ir.constraints import Match
from asyncgen.ir.effects import Effects
from asyncgen.ir.matching import choose, explain
from asyncgen.ir.operands import plain, special_form, spell
from asyncgen.ir.registers import Fixed
from asyncgen.ir.shapes import OFFSETS, operand_kind, shortcut
from asyncgen.isa import immediates
from asyncgen.isa.form import Form
from asyncgen.isa.modifiers import spell_modifier
from asyncgen.isa.opcodes import LEFT_OUT, Encoding, split_suffix, table
from asyncgen.isa.targets import TARGETS, Target, find_target

_SHORTCUT = sentinel("_SHORTCUT")
"""The key under which a shape's node holds its shortcut."""


class Binder:
    """Binds instructions to one target.

    Without `strict`, an instruction that the assembler would refuse is bound as well as can be.
    """

    def __init__(self, target: Target, strict: bool = True) -> None:
        self.target, self._strict = target, strict
        self._table = table(target.name)
        # A tree of dicts, with a level for the name and for each operand and modifier.
        self._shapes: dict[object, Any] = {}

    def bind(
        self,
        name: str,
        operands: tuple[Any, ...],
        modifiers: Mapping[str, Any],
        destinations: int | None = None,
    ) -> Effects:
        """Raises InstructionError, saying what would be right, if the assembler would refuse it.

        `destinations` is how many leading operands were given as such. It matters only where the
        tables cannot say, so only without `strict`.
        """
        try:
            # This is the path of `_shape`, walked without building it.
            node = self._shapes[name]
            for operand in operands:
                node = node[operand.kind if type(operand) is Fixed else operand_kind(operand)]
            if modifiers:
                for key, value in modifiers.items():
                    node = node[key][type(value)]
                    if type(value) is tuple or type(value) is list:
                        node = node[(*value, *map(type, value))]
                    elif key not in OFFSETS or type(value) is not int:
                        node = node[value]
            effects: Effects | None = node[_SHORTCUT](operands, modifiers)
        except KeyError, TypeError:  # A new shape, or a value that cannot be a key.
            effects = None
        return effects or self._bind_in_full(name, operands, modifiers, destinations)

    def _bind_in_full(
        self,
        name: str,
        given: tuple[Any, ...],
        given_modifiers: Mapping[str, Any],
        destinations: int | None,
    ) -> Effects:
        operands = tuple(map(plain, given))
        modifiers = {key: value for key, value in given_modifiers.items() if value is not False}
        encodings = self._table.encodings(name)
        if not encodings:
            if self._strict:
                raise UnknownOpcodeError(self._why_unknown(name))
            return self._bind_loosely(name, None, operands, modifiers, destinations)
        fields = immediates.FIELDS.get((self.target.generation, encodings[0].name))
        if fields and modifiers and not operands:
            try:
                immediate, text = immediates.pack(encodings[0].name, fields, modifiers)
            except InstructionError:
                if self._strict:
                    raise
            else:
                match = Match(encodings[0], (immediate,), [], modifiers)
                return self._effects(match, f"{name} {text}")
        outcome = choose(encodings, operands, modifiers, self.target)
        if not isinstance(outcome, Match):
            if not self._strict:
                nearest = outcome[0].encoding
                return self._bind_loosely(name, nearest, operands, modifiers, destinations)
            reason = explain(outcome, operands, modifiers)
            if fields:
                reason = f"it takes one 16-bit integer, or some of {', '.join(fields)}"
            raise InstructionError(f"{name} on {self.target.name}: {reason}")
        text = _text(name, operands, outcome.modifiers, outcome.encoding.second_half)
        effects = self._effects(outcome, text)
        if path := _shape(name, given, given_modifiers):
            self._remember(path, name, outcome, effects)
        return effects

    def _remember(self, path: list[object], name: str, match: Match, model: Effects) -> None:
        if function := shortcut(name, match, model, self.target):
            node = self._shapes
            for step in path:
                node = node.setdefault(step, {})
            node[_SHORTCUT] = function

    def _effects(self, match: Match, text: str) -> Effects:
        encoding, target = match.encoding, self.target
        operands = tuple(
            immediates.evaluate(target, special, operand)
            if type(operand) is str and (special := special_form(slot))
            else operand
            for slot, operand in zip(encoding.slots, match.operands, strict=True)
        )
        behaviour = semantics.behaviour(encoding, match.modifiers)
        roles = tuple(sys.intern(slot.role) for slot in encoding.slots)  # Compared very often.
        form = _form(
            target.name, encoding.name, behaviour.traits, roles, behaviour.counters, encoding.passes
        )
        reads, writes, kept = semantics.touched(behaviour, operands)
        # The hardware ignores the upper bits of an s_nop's count.
        states = operands[0] % target.longest_nop + 1 if "nop" in encoding.traits else 1
        counted = "wait" in encoding.traits and operands
        waits = immediates.waits(target, encoding.name, operands[0]) if counted else ()
        return Effects(form, text, operands, match.modifiers, reads, writes, states, waits, kept)

    def _bind_loosely(
        self,
        name: str,
        nearest: Encoding | None,
        operands: tuple[Any, ...],
        modifiers: Mapping[str, Any],
        destinations: int | None,
    ) -> Effects:
        text = _text(name, operands, modifiers)
        if not text.isprintable() or "/*" in text:
            raise InstructionError(f"{text!r} could change which instructions are assembled")
        encoding = nearest or Encoding(name, (), (), {}, frozenset({"unknown"}))
        written = [slot.access for slot in encoding.slots if slot.role in ("dst", "sdst")]
        count = min(len(written) if destinations is None else destinations, len(operands))
        sources = [slot.role for slot in encoding.slots if slot.role not in ("dst", "sdst")]
        if "valu" in encoding.traits and "src2" not in sources:
            sources.append("src2")
        roles = _padded(["dst"] * count + sources, len(operands), "other")
        accesses = _padded(_padded(written, count, "write"), len(operands), "read")
        behaviour = semantics.behaviour(encoding, {})._replace(accesses=accesses)
        reads, writes, kept = semantics.touched(behaviour, operands)
        facts = (encoding.name, behaviour.traits, roles, encoding.counters, encoding.passes)
        # Unknown names may never repeat, so their forms are not kept.
        form = _form(self.target.name, *facts) if nearest else Form(*facts)
        return Effects(form, text, operands, modifiers, reads, writes, kept=kept)

    def _why_unknown(self, name: str) -> str:
        if LEFT_OUT.match(name.lower()):
            return f"{name} is a graphics opcode, which asyncgen does not support"
        missing = f"{self.target.name} has no opcode {name}"
        mnemonic, suffix = split_suffix(name)
        if suffix and self._table.encodings(mnemonic):
            return f"{missing}; write {mnemonic}, which has no {suffix} encoding"
        others = [other for other in TARGETS if table(other).encodings(name)]
        if others:
            missing += f"; {', '.join(others)} {'has' if len(others) == 1 else 'have'} it"
        return missing + suggestion(name, self._table.mnemonics())


def binder_for(target: Target, strict: bool = True) -> Binder:
    """A shared one, which knows the shapes that others have met. They change no result."""
    shared = _shared_binder(target.id, strict)
    return shared if shared.target == target else Binder(target, strict)


@functools.cache
def _shared_binder(target: str, strict: bool) -> Binder:
    return Binder(find_target(target), strict)


@functools.cache
def _form(target: str, *facts: Any) -> Form:
    """One object for equal facts on one target, so that observers can work out its rules once."""
    return Form(*facts)


def _padded(items: Sequence[str], length: int, filler: str) -> tuple[str, ...]:
    return (*items, *[filler] * length)[:length]


def _text(name: str, operands: Sequence[Any], modifiers: Mapping[str, Any], cut: int = 0) -> str:
    spelled = [spell_modifier(key, value) for key, value in modifiers.items()]
    return semantics.line(name, list(map(spell, operands)), spelled, cut)


def _shape(name: str, operands: Sequence[Any], modifiers: Mapping[str, Any]) -> list[object]:
    """The path to an instruction's shortcut; empty if it can have none."""
    path = [name, *map(operand_kind, operands)]
    for key, value in modifiers.items():
        path += [key, type(value)]
        if isinstance(value, tuple | list):
            path.append((*value, *map(type, value)))  # 1 equals True and 1.0, which are refused.
        elif key not in OFFSETS or type(value) is not int:
            path.append(value)
    return [] if None in path else path
