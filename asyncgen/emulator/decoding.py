"""An instruction being decoded: its modifiers, and closures that read and write its operands."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from asyncgen.emulator.errors import Fault
from asyncgen.emulator.layout import Layout
from asyncgen.emulator.memory import PRIVATE_BASE, SHARED_BASE
from asyncgen.emulator.values import TYPES, WAVE_SIZE, WORD, Array, bits_in, signed
from asyncgen.emulator.wave import EXEC, SCALAR_FILES, VCC, VECTOR_FILES, Pause, Wave
from asyncgen.ir.effects import Effects
from asyncgen.ir.registers import Fixed
from asyncgen.isa import numbers
from asyncgen.isa.targets import Target

type Run = Callable[[Wave], int | Pause | None]
"""Executes an instruction. Returns the place that it jumps to, if it does."""
type Decoder = Callable[[Decoding], Run]
type Reader = Callable[[Wave], Array]
type Writer = Callable[[Wave, Array, Array | None], None]
"""Takes a value for every lane, and the lanes to write; None stands for all."""

_APERTURES = {
    "src_shared_base": SHARED_BASE,
    "src_shared_limit": SHARED_BASE + WORD,
    "src_private_base": PRIVATE_BASE,
    "src_private_limit": PRIVATE_BASE + WORD,
}
_CONDITIONS: dict[str, Callable[[Wave], int]] = {
    "src_scc": lambda wave: int(wave.scc),
    "src_vccz": lambda wave: int(not wave.pair(VCC)),
    "src_execz": lambda wave: int(not wave.pair(EXEC)),
}
_NUMBER_FORMATS = {"f16": "f16", "bf16": "bf16", "f64": "f64", "v2f16": "v2f16", "v2bf16": "v2bf16"}


class Decoding:
    def __init__(
        self, effects: Effects, target: Target, mode: int, layout: Layout, place: int
    ) -> None:
        self.effects, self.target, self.mode = effects, target, mode
        self.layout, self.place = layout, place
        self.name, self.traits = effects.form.name, effects.form.traits
        self.operands = effects.operands
        self.modifiers = dict(effects.modifiers)
        """Those that no decoder has taken yet. One that is left over is an error."""

    def take(self, modifier: str, default: Any = None) -> Any:
        return self.modifiers.pop(modifier, default)

    def take_bits(self, modifier: str, default: int = 0) -> list[int]:
        """A list such as op_sel's, filled up to four places."""
        given = self.take(modifier)
        return [default] * 4 if given is None else [*given, 0, 0, 0][:4]

    def role(self, role: str) -> Any:
        """The operand with this role, or None."""
        roles = self.effects.form.roles
        return self.operands[roles.index(role)] if role in roles else None

    def scalar(self, operand: Any, kind: str = "b32") -> Callable[[Wave], int]:
        """Reads the bits of an SGPR, a pair of them or a constant."""
        if not isinstance(operand, Fixed):
            value = self.constant(operand, kind)
            return lambda wave: value
        if operand.file in _CONDITIONS:
            return _CONDITIONS[operand.file]
        if operand.file in _APERTURES:
            address = _APERTURES[operand.file] % (1 << _bits(kind))
            return lambda wave: address
        index = scalar_index(operand)
        if operand.width == 2:
            return lambda wave: wave.pair(index)
        return lambda wave: wave.scalars[index]

    def constant(self, number: Any, kind: str) -> int:
        """The 32 or 64 bits that an operand of this type gets from a number."""
        if not isinstance(number, int | float):
            return self.layout.evaluate(str(number), self.place) & WORD
        wide = _bits(kind) == 64
        needs, value = numbers.encode(number, _NUMBER_FORMATS.get(kind, "i64" if wide else "b32"))
        if wide and needs == "literal":
            # A literal has 32 bits. They are the high half of a double.
            value = value << 32 if kind == "f64" else signed(value, 32)
            value &= WORD if kind in ("b64", "u64") else -1
        return value % (1 << _bits(kind))

    def constant_bits(self, number: Any, kind: str) -> Array:
        """The same in each lane. Instructions share the array, so it cannot be written."""
        return _in_each_lane(self.constant(number, kind), _bits(kind))

    def bits(self, operand: Any, kind: str = "b32") -> Reader:
        """Reads any operand as 32 or 64 unsigned bits a lane. The result may be a view."""
        dtype = TYPES[f"u{_bits(kind)}"]
        if is_vector(operand):
            row = vector_rows(operand).start
            if dtype.itemsize == 4:
                return lambda wave: wave.vectors[row]
            return lambda wave: wave.vectors[row : row + 2].T.copy().view(dtype)[:, 0]
        if not isinstance(operand, Fixed):
            value = self.constant_bits(operand, kind)
            return lambda wave: value
        read = self.scalar(operand, kind)
        return lambda wave: np.array(read(wave), dtype).repeat(WAVE_SIZE)


@functools.lru_cache(1024)
def _in_each_lane(value: int, bits: int) -> Array:
    values = np.full(WAVE_SIZE, value, TYPES[f"u{bits}"])
    values.flags.writeable = False
    return values


def _bits(kind: str) -> int:
    return 64 if kind in TYPES and bits_in(TYPES[kind]) == 64 else 32


def is_vector(operand: Any) -> bool:
    return isinstance(operand, Fixed) and operand.file in VECTOR_FILES


def vector_rows(register: Fixed) -> slice:
    """Its place in `Wave.vectors`."""
    if not is_vector(register):
        raise Fault(f"the emulator needs a vector register in place of {register}")
    first = VECTOR_FILES[register.file] + register.index
    return slice(first, first + register.width)


def scalar_index(register: Fixed) -> int:
    """Its place in `Wave.scalars`."""
    file = register.file.removesuffix("_lo").removesuffix("_hi")
    if file not in SCALAR_FILES:
        raise Fault(f"the emulator lacks the register {register}")
    return SCALAR_FILES[file] + register.index + register.file.endswith("_hi")


def scalar_writer(register: Fixed) -> Callable[[Wave, int], None]:
    """Writes the low bits of a number to one SGPR or a pair."""
    index = scalar_index(register)
    if register.width == 2:
        return lambda wave, value: wave.set_pair(index, value)
    return lambda wave, value: wave.scalars.__setitem__(index, value & WORD)


def vector_writer(register: Fixed) -> Writer:
    """Writes words: a row of them for each register, or just the row for a single one."""
    rows = vector_rows(register)

    def write(wave: Wave, words: Array, lanes: Array | None) -> None:
        if lanes is None:
            wave.vectors[rows] = words
        else:
            np.copyto(wave.vectors[rows], words, where=lanes)

    return write


def words_of(values: Array) -> Array:
    """What `vector_writer` takes, from a value or a row of values for each lane."""
    return np.ascontiguousarray(values).reshape(WAVE_SIZE, -1).view(np.uint32).T
