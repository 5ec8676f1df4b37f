"""Turns an instruction into a step: finds its values' registers and binds it to the target."""

from collections.abc import Callable
from typing import Any

from asyncgen.errors import AsyncgenError, InstructionError, RegisterError
from asyncgen.ir import masks, pseudo
from asyncgen.ir.annotations import with_tokens
from asyncgen.ir.binding import binder_for
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import (
    DESTINATIONS,
    LOCKS,
    TOKENS,
    VERBATIM,
    Expression,
    Instruction,
    Spelling,
    cite,
)
from asyncgen.ir.operands import unwrap
from asyncgen.ir.registers import Fixed, Modified, Register, parse_register
from asyncgen.ir.signals import Signal
from asyncgen.isa.form import Form
from asyncgen.isa.targets import Target
from asyncgen.runtime.allocator import Allocator
from asyncgen.runtime.values import Allocation, Value
from observers.hazards.shifts import has_shift_bug
from observers.memo import Memo
from observers.panel import Panel, Route
from observers.waits.lds import buffers_of, touches_lds
from schedulers import races
from schedulers.host import NO_STEP, Pending, Step

_CAPACITY = 8192
_NO_MODIFIERS: dict[str, Any] = {}
_EXACT = Register | str | Instruction | Signal
_CAREFUL_TRAITS = ("pseudo", "branch", "jump", "call", "end", "barrier", "indirect")
_CAREFUL_NAMES = ("s_getpc", "s_get_pc", "s_set_gpr_idx")


class Preparer:
    """A step has settled once issuing it can no longer change or upset the allocator.

    It then stays right until one of its values is freed, and is kept for equal instructions, but
    only from its second sighting: keeping what never repeats would just feed the garbage collector.
    """

    def __init__(self, target: Target, strict: bool, allocator: Allocator, panel: Panel) -> None:
        self._target = target
        self._strict = strict
        self._allocator = allocator
        self._bind: Callable[..., Effects] = binder_for(target, strict).bind
        self.settled: dict[Spelling, Step] = {}
        self._routes = panel.routes
        self._sighted: set[int] = set()
        """Hashes of spellings. A collision only makes a step be kept sooner."""
        self._users: dict[Allocation, list[Spelling]] = {}
        self._kept = 0
        self._forms = Memo(self._classify)
        self._careful_writes = masks.FLAGS | masks.EXEC | masks.MODE
        self.token_bits = races.TokenBits()
        self.free_for_all = 0
        """Fixed registers and tokens that streams may touch in any order."""

    def may_race(self) -> int:
        return self.free_for_all | self._allocator.may_race

    def is_current(self, pending: Pending) -> bool:
        allocator = self._allocator
        if pending.version == allocator.version:
            return True
        if not pending.homeless:
            return not pending.placements
        # Many streams may be waiting for room, and this is far less than preparing each again.
        value, avoid = pending.homeless
        unplaced = value.index is None and not value.freed
        if pending.placements or not unplaced or allocator.find_place(value, avoid) is not None:
            return False
        pending.version = allocator.version
        return True

    def shortage(self, pending: Pending) -> RegisterError:
        return self._allocator.shortage(pending.homeless[0])

    def check_alive(self, instruction: Instruction) -> None:
        for value in _values(instruction._spelling[1]):
            if value.freed:
                raise RegisterError(f"{cite(instruction)}: {value} is used after it was freed")

    def prepare(self, instruction: Instruction) -> Step:
        """Raises InstructionError or RegisterError, saying where the instruction was written."""
        spelling = instruction._spelling
        try:
            sighting = hash(spelling)
        except TypeError:
            spelling = _frozen(instruction)
            sighting = hash(spelling)
        seen = sighting in self._sighted
        if not seen:
            if len(self._sighted) >= _CAPACITY:
                self._sighted.clear()
            self._sighted.add(sighting)
        elif (step := self.settled.get(spelling)) and step.serves(spelling):
            return step
        try:
            step = self._prepare_anew(spelling)
        except AsyncgenError as error:
            raise type(error)(f"{instruction.source}: {error}") from None
        if seen and not step.pending:
            self._keep(spelling, step)
        return step

    def _prepare_anew(self, spelling: Spelling) -> Step:
        allocator = self._allocator
        name, operands = spelling[0], spelling[1]
        named, pending = None, None  # Unless they are resolved, it names all that it touches.
        for operand in operands:
            if type(operand) is not Fixed and type(operand) is not int:
                operands, named, pending = self._resolve(operands)
                if pending and pending.homeless:
                    step = Step(NO_STEP.effects, NO_STEP.route, False)
                    step.pending = pending
                    return step
                break
        marks = None
        modifiers = _NO_MODIFIERS
        if len(spelling) > 2:
            modifiers = dict(spelling[2:])
            if spelling[-1][0][0] == "@":
                marks = {key: modifiers.pop(key) for key in list(modifiers) if key[0] == "@"}
        if name[0] == "@":
            effects = pseudo.pseudo_effects(name, operands)
            named = self._resolve(operands)[1] if named is None else named
        else:
            effects = self._bind(name, operands, modifiers, marks and marks.get(DESTINATIONS))
        route, plain, lds, careful_reads = self._forms[effects.form]
        step = Step(effects, route, plain)
        if effects.writes & self._careful_writes or effects.reads & careful_reads:
            careful = effects.writes & self._careful_writes | effects.reads & careful_reads
            step.plain, step.ordinary = False, plain and careful | masks.FLAGS == masks.FLAGS
        if lds:
            step.reads |= lds
        if marks:
            self._mark(step, marks)
        if named is None:
            named = effects.touched
        elif effects.touched & allocator.unwritten:
            pending = pending or Pending(allocator.version, named)
        if pending or named & allocator.untrusted:
            step.pending, step.plain = pending or Pending(allocator.version, named), False
        return step

    def _resolve(self, given: tuple[Any, ...]) -> tuple[tuple[Any, ...], int, Pending | None]:
        """The operands with values placed, the fixed registers among them, and any new places."""
        allocator = self._allocator
        operands: list[Any] = []
        named, unplaced, free_text = 0, [], False
        for operand in given:
            kind = type(operand)
            if kind is Value:
                if operand.placed and operand.whole.allocator is allocator:
                    operand = operand.placed
                else:
                    unplaced.append(len(operands))
            elif kind is Fixed:
                named |= operand.mask
            elif kind is not int and kind is not float and operand != "off":
                operand = _dereferenced(operand)
                if type(inner := unwrap(operand)) is Fixed:
                    named |= inner.mask
                elif type(inner) is Value:
                    unplaced.append(len(operands))
                else:
                    free_text |= isinstance(operand, str | Expression)
            operands.append(operand)
        if not (unplaced or free_text):
            return tuple(operands), named, None
        pending = Pending(allocator.version, named)
        for index in unplaced:
            operand = operands[index]
            placed = self._place(unwrap(operand), pending)
            operands[index] = placed if type(operand) is Value else operand._replace(operand=placed)
        # A step with free text never settles, so that the outlet can note its origin.
        pending.free_text = free_text
        unsettled = free_text or pending.placements or pending.homeless
        return tuple(operands), named, pending if unsettled else None

    def _keep(self, spelling: Spelling, step: Step) -> None:
        operands = spelling[1]
        for index, operand in enumerate(operands):
            if type(operand) is int:
                step.constants += (index,)
            elif not isinstance(unwrap(operand), _EXACT):
                return  # It equals numbers that assemble differently.
        # Those since forgotten count too, for `_users` still lists them under their other values.
        self._kept = (self._kept + 1) % _CAPACITY
        if not self._kept:
            self.settled.clear()
            self._users.clear()
        # Most steps then have no bits left for the race check to compare.
        unwatched = self.free_for_all | masks.EXEC
        step.reads, step.writes = step.reads & ~unwatched, step.writes & ~unwatched
        self.settled[spelling] = step
        for value in _values(operands):
            self._users.setdefault(value, []).append(spelling)

    def _place(self, value: Value, pending: Pending) -> Fixed | None:
        whole = value.whole
        if whole.allocator is not self._allocator:
            raise RegisterError(f"{whole} belongs to another context")
        if whole.freed:
            raise RegisterError(f"{whole} is used after it was freed")
        if value.placed:
            return value.placed
        if whole not in pending.placements:
            avoid = pending.named
            for other, start in pending.placements.items():
                avoid |= masks.span(other.file, start, other.width)
            index = self._allocator.find_place(whole, avoid)
            if index is None:
                pending.homeless = (whole, avoid)
                return None
            pending.placements[whole] = index
            pending.allocates += whole.width
        return value.at(pending.placements[whole])

    def _mark(self, step: Step, marks: dict[str, Any]) -> None:
        effects = step.effects
        form = effects.form
        effects.text = marks.get(VERBATIM, effects.text)
        effects.locks = marks.get(LOCKS, ())
        effects.tokens = marks.get(TOKENS, ())
        if effects.locks or effects.tokens:
            step.plain = False
        if not effects.tokens:
            return
        if touches_lds(form):
            written = buffers_of(effects)[0][1]
        elif form.name in (pseudo.ADVANCE, pseudo.WAIT_FOR):
            written = form.name == pseudo.ADVANCE
        else:
            raise InstructionError(f"{effects.text or form.name} touches no LDS, so takes no token")
        effects.text = with_tokens(effects.text, form.name, effects.tokens)
        for token in effects.tokens:
            step.reads |= self.token_bits.of(token)
            step.writes |= self.token_bits.of(token) if written else 0

    def _classify(self, form: Form) -> tuple[Route, bool, int, int]:
        """Its route, whether it can be plain, its LDS bit for races, and reads that need care."""
        traits = form.traits
        plain = traits.isdisjoint(_CAREFUL_TRAITS) and not has_shift_bug(self._target, form)
        plain &= not form.name.startswith(_CAREFUL_NAMES)
        lds = races.BARRIER if "barrier" in traits else 0
        if touches_lds(form) and "flat" not in traits:
            lds = races.LDS_ACCESS
        careful_reads = self._careful_writes & ~masks.MODE if "salu" in traits else masks.FLAGS
        return self._routes[form], plain, lds, careful_reads

    def watch(self, registers: int) -> None:
        self._careful_writes |= registers
        self._forms.clear()
        self.settled.clear()

    def forget(self, value: Allocation) -> None:
        """The value has been freed."""
        for spelling in self._users.pop(value, ()):
            self.settled.pop(spelling, None)


def _dereferenced(operand: Any) -> Any:
    """A register for its name, and a label's name for the label."""
    if type(operand) is str:
        return parse_register(operand) or operand
    if type(operand) is Modified and type(unwrap(operand)) is str:
        return operand._replace(operand=_dereferenced(operand.operand))
    if isinstance(operand, Instruction):
        if operand.name != pseudo.LABEL:
            raise InstructionError(f"{cite(operand)} is not a label, so is no operand")
        return operand.operands[0]
    return operand


def _values(operands: tuple[Any, ...]) -> list[Allocation]:
    return [operand.whole for operand in map(unwrap, operands) if type(operand) is Value]


def _frozen(instruction: Instruction) -> Spelling:
    """Its spelling with tuples for lists, so that it can be looked up."""
    name, operands, *pairs = instruction._spelling
    spelling = (name, operands, *((k, tuple(v) if isinstance(v, list) else v) for k, v in pairs))
    try:
        hash(spelling)
    except TypeError:
        raise InstructionError(
            f"{cite(instruction)}: operands are registers, numbers and names, "
            "and modifiers are numbers, names and lists of numbers"
        ) from None
    return spelling
