"""Binds an instruction quickly when one of the same shape has been bound before.

A shape is a name, the kind of each operand, and the modifiers. Instructions of one shape differ
only in register numbers, numbers, labels and offsets, so nearly all that the checks found for one
holds for the rest. What remains is compiled into a function of a few lines. That function never
refuses anything: when in doubt it returns None, and the full checks decide.
"""

import functools
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import Any

from asyncgen.errors import AsyncgenError
from asyncgen.ir import constraints, masks
from asyncgen.ir.constraints import Match
from asyncgen.ir.effects import Effects
from asyncgen.ir.operands import LOW_VGPRS, unwrap
from asyncgen.ir.pseudo import check_symbol
from asyncgen.ir.registers import Fixed, Modified
from asyncgen.ir.semantics import behaviour, line
from asyncgen.isa import numbers
from asyncgen.isa.modifiers import spell_modifier
from asyncgen.isa.opcodes import Slot
from asyncgen.isa.targets import Target

Shortcut = Callable[[tuple[Any, ...], Mapping[str, Any]], "Effects | None"]

OFFSETS = frozenset({"offset", "offset0", "offset1"})
"""Modifiers whose integer value is no part of a shape."""


def operand_kind(operand: Any) -> object:
    """What a shape records of an operand; None if the operand needs the full checks."""
    kind = type(operand)
    if kind is int:
        return "inline" if -16 <= operand <= 64 else int
    if kind is Fixed:
        return operand.kind
    if kind is float:
        return (operand,) if operand in numbers.INLINE_FLOATS else float
    if kind is str:
        return "off" if operand == "off" else _symbol_kind(operand)
    if kind is Modified and type(operand.operand) is Fixed and any(operand[1:]):
        return operand.operand.kind, *operand[1:]
    return None


def _symbol_kind(text: str) -> type | None:
    try:
        return type(check_symbol(text))
    except AsyncgenError:
        return None


class _Blank(Effects):
    """Filling in the fields of an instance is quicker than calling a Python `__init__`."""

    __slots__ = ()
    __init__ = object.__init__


class _UnsuitableError(Exception):
    """Other instructions of this shape might not be like this one."""


def shortcut(name: str, match: Match, model: Effects, target: Target) -> Shortcut | None:
    """A function that binds instructions of the same shape as this one, if that is safe."""
    encoding = match.encoding
    literals = len(constraints.literals(match))
    # Such an instruction is valid only because two of its operands are equal.
    if literals > 1 or 0 < encoding.bus < len(constraints.scalar_sources(match)) + literals:
        return None
    if encoding.traits & {"wait", "nop", "dual"}:
        return None
    try:
        return _Writer(match, target).function(name, model)
    except _UnsuitableError:
        return None


class _Writer:
    """Writes one shortcut. Its constants are globals, so that like shapes share their code."""

    def __init__(self, match: Match, target: Target) -> None:
        self._match, self._target = match, target
        self._globals: dict[str, Any] = {"Blank": _Blank}
        self._guards: list[str] = []
        self._masks: dict[int, str] = {}

    def _constant(self, value: object) -> str:
        name = f"c{len(self._globals)}"
        self._globals[name] = value
        return name

    def _within(self, variable: str, least: float, greatest: float) -> None:
        self._guards.append(f"{self._constant(least)} <= {variable} <= {self._constant(greatest)}")

    def _operand(self, index: int, slot: Slot, operand: Any) -> str:
        """Note its guards and its mask, and return an expression for its text."""
        variable, register = f"o{index}", unwrap(operand)
        if type(register) is Fixed:
            plain = register is operand
            mask = self._masks[index] = variable + (".mask" if plain else ".operand.mask")
            if register.file == "s":
                limit = masks.span("s", 0, self._target.registers["s"])
                self._guards.append(f"{mask} <= {self._constant(limit)}")
            elif register.file == "v" and "below_v128" in slot.takes:
                self._guards.append(f"{mask} <= {self._constant(LOW_VGPRS)}")
            return f"{variable}.text" if plain else f"{variable}!r"
        if type(operand) is str:
            return variable
        if slot.span:
            self._within(variable, *slot.span)
        elif operand_kind(operand) not in (int, float):
            return variable
        elif index not in constraints.literals(self._match):
            raise _UnsuitableError  # It is inline by its value, which is no part of the shape.
        elif type(operand) is int:
            self._within(variable, *numbers.literal_span(slot.number))
        elif numbers.FORMATS[slot.number].bits < 64:
            self._within(f"abs({variable})", *numbers.PLAIN_FLOATS)
        else:
            raise _UnsuitableError
        return f"{self._constant(numbers.spell_number)}({variable})"

    def function(self, name: str, model: Effects) -> Shortcut:
        encoding, operands, absent, modifiers = self._match
        does = behaviour(encoding, modifiers)
        given = [index for index in range(len(operands)) if index not in absent]
        texts = [self._operand(index, encoding.slots[index], operands[index]) for index in given]
        statements = ["".join(f"o{index}, " for index in given) + "= operands"] * bool(given)
        if pair := constraints.whole_or_apart(self._match):
            self._guards.append("(o{0} is o{1} or not o{0}.mask & o{1}.mask)".format(*pair))

        offsets = [key for key, value in modifiers.items() if key in OFFSETS and type(value) is int]
        for key in offsets:
            statements.append(f"{key} = modifiers[{key!r}]")
            self._within(key, *encoding.modifiers[key].values)
        values = (
            f"{k!r}: {k if k in offsets else self._constant(v)}" for k, v in modifiers.items()
        )
        spelled = [spell_modifier(k, "\0" if k in offsets else v) for k, v in modifiers.items()]
        pieces = line(name, ["\0"] * len(texts), spelled).split("\0")
        text = "".join(
            (f"{{{self._constant(piece)}}}" if piece else "") + (f"{{{hole}}}" if hole else "")
            for piece, hole in zip(pieces, [*texts, *offsets, ""], strict=True)
        )

        def union(implicit: int, *accesses: str) -> str:
            parts = [self._masks[n] for n in self._masks if does.accesses[n] in accesses]
            return " | ".join([self._constant(implicit)] * bool(implicit) + parts) or "0"

        filled = (self._constant(x) if n in absent else f"o{n}" for n, x in enumerate(operands))
        fields = {
            "text": f'f"{text}"',
            "operands": f"({', '.join(filled)},)" if absent else "operands",
            "reads": f"reads = {union(does.reads, 'read', 'update', 'keep')}",
            "writes": f"writes = {union(does.writes, 'write', 'update', 'keep')}",
            "touched": "reads | writes",
        }
        if offsets:
            fields["modifiers"] = f"{{{', '.join(values)}}}"
        if "keep" in does.accesses:
            fields["kept"] = f"{union(0, 'keep')} & ~({union(does.reads, 'read', 'update')})"
        if self._guards:
            statements.append(f"if not ({' and '.join(self._guards)}): return None")
        statements.append("made = Blank()")
        for field in sorted(Effects.__slots__, key=lambda field: field == "touched"):
            value = fields.get(field) or self._constant(getattr(model, field))
            statements.append(f"made.{field} = {value}")
        statements.append("return made")
        return FunctionType(_compile("\n    ".join(statements)), self._globals)


@functools.lru_cache(maxsize=1024)
def _compile(body: str) -> CodeType:
    namespace: dict[str, Any] = {}
    exec(f"def shortcut(operands, modifiers):\n    {body}", namespace)
    code: CodeType = namespace["shortcut"].__code__
    return code
