"""Loads, stores and atomics, whichever memory they reach."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asyncgen.emulator import floats
from asyncgen.emulator.decoding import Decoding, Reader, Run, vector_rows, vector_writer, words_of
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.memory import Space
from asyncgen.emulator.opcodes.vector import HALVES, Function, result_writer
from asyncgen.emulator.values import TYPES, WAVE_SIZE, Array, lane_bytes
from asyncgen.emulator.wave import Wave
from asyncgen.ir.registers import Fixed

type Lanes = Array | slice


class Piece(NamedTuple):
    """Some bytes of some lanes' data, and where in one memory they lie."""

    space: Space
    lanes: Lanes
    starts: Array
    first: int
    size: int


type Locate = Callable[[Wave], list[Piece]]
"""What no piece covers reads as zero, and is not written."""


class Width(NamedTuple):
    """What a load or store moves for each lane."""

    size: int
    is_signed: bool = False
    half: int | None = None
    """For a d16 opcode, the half of the register."""

    def extend(self, data: Array) -> Array:
        """Data of under four bytes as whole words."""
        if self.size >= 4:
            return data
        return data.view(f"{'ui'[self.is_signed]}{self.size}").astype(np.int32).view(np.uint8)


def with_halves(widths: dict[str, Width]) -> dict[str, Width]:
    """The widths, and the d16 forms of the narrow ones."""
    return widths | {
        name + suffix: width._replace(half=half)
        for name, width in widths.items()
        for half, suffix in enumerate(("_d16", "_d16_hi"))
        if width.size < 4
    }


def piece(
    space: Space, lanes: Array | None, starts: Array, size: int, first: int = 0
) -> list[Piece]:
    """A piece for the chosen lanes, if there are any. `starts` has a value for every lane."""
    if lanes is None:
        return [Piece(space, slice(None), starts, first, size)]
    chosen = starts[lanes]
    return [Piece(space, lanes, chosen, first, size)] if len(chosen) else []


def gather(wave: Wave, pieces: list[Piece], total: int) -> Array:
    if len(pieces) == 1 and (len(pieces[0].starts), pieces[0].size) == (WAVE_SIZE, total):
        return pieces[0].space.read(wave, pieces[0].starts, total)
    data = np.zeros((WAVE_SIZE, total), np.uint8)
    for space, lanes, starts, first, size in pieces:
        data[lanes, first : first + size] = space.read(wave, starts, size)
    return data


def scatter(wave: Wave, pieces: list[Piece], data: Array) -> None:
    for space, lanes, starts, first, size in pieces:
        space.write(wave, starts, data[lanes, first : first + size])


def data_reader(*registers: Fixed) -> Reader:
    """Reads each lane's bytes of these registers, one after another."""
    slices = tuple(map(vector_rows, registers))
    rows = slices[0] if len(slices) == 1 else np.concatenate([np.r_[each] for each in slices])
    return lambda wave: lane_bytes(wave.vectors[rows])


def load(instruction: Decoding, locate: Locate, width: Width) -> Run:
    destination = instruction.role("dst")
    if width.half is None:
        write = vector_writer(destination)
    else:
        # With ECC, which is on unless the target says otherwise, the other half is cleared.
        keeps = "sramecc-" in instruction.target.features
        unused = "UNUSED_PRESERVE" if keeps else "UNUSED_PAD"
        write = result_writer(destination, "b32", HALVES[width.half], unused)

    def run(wave: Wave) -> None:
        write(wave, words_of(width.extend(gather(wave, locate(wave), width.size))), wave.active)

    return run


def store(read: Reader, locate: Locate, width: Width) -> Run:
    first = 2 * (width.half or 0)
    return lambda wave: scatter(wave, locate(wave), read(wave)[:, first:])


ATOMICS: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "rsub": lambda old, value: value - old,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": lambda old, x: (floats.minimum if old.dtype.kind == "f" else np.minimum)(old, x),
    "max": lambda old, x: (floats.maximum if old.dtype.kind == "f" else np.maximum)(old, x),
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "swap": lambda old, value: value,
    "cmpswap": lambda old, value, expected: np.where(old == expected, value, old),
    "cmpst": lambda old, expected, value: np.where(old == expected, value, old),
    "mskor": lambda old, mask, value: old & ~mask | value,
    "wrap": lambda old, less, more: np.where(old >= less, old - less, old + more),
}
"""The new value in memory, from the old one and the lane's data."""


class Atomic(NamedTuple):
    operation: str
    kind: str
    """A 16-bit type stands for a pair."""

    @property
    def size(self) -> int:
        return max(TYPES[self.kind].itemsize, 4)

    def apply(self, wave: Wave, pieces: list[Piece], data: Array) -> Array:
        """Update memory lane by lane, lowest first. Returns the bytes that each lane found."""
        function, dtype = ATOMICS[self.operation], TYPES[self.kind]
        found = np.zeros((WAVE_SIZE, self.size), np.uint8)
        for space, lanes, starts, _, size in pieces:
            if (starts % size).any():
                raise Fault(f"an atomic's address must be a multiple of {size}")
            addresses, cells = np.unique(starts, return_inverse=True)
            values = space.read(wave, addresses, size, atomic=True).view(dtype)
            operands = data[lanes].reshape(len(starts), -1, size).view(dtype)
            seen = _in_turn(function, values, cells, operands)
            space.write(wave, addresses, values.view(np.uint8), atomic=True)
            found[lanes] = seen.view(np.uint8)
        return found


def _in_turn(function: Function, values: Array, cells: Array, operands: Array) -> Array:
    """Each lane updates its cell of `values`. Returns what each found there."""
    if len(values) == 1 and isinstance(function, np.ufunc):  # A whole wave's sum, in one step.
        history = function.accumulate(np.concatenate([values, operands[:, 0]]), dtype=values.dtype)
        values[0] = history[-1]
        return history[:-1]
    seen = np.empty((len(cells), values.shape[1]), values.dtype)
    turns = np.tril(cells[:, None] == cells, -1).sum(axis=1)
    for turn in range(turns.max() + 1):
        now = turns == turn
        old = seen[now] = values[cells[now]]
        values[cells[now]] = function(old, *operands[now].swapaxes(0, 1))
    return seen


def update(atomic: Atomic, read: Reader, locate: Locate, destination: Fixed | None) -> Run:
    write = vector_writer(destination) if destination else None

    def run(wave: Wave) -> None:
        found = atomic.apply(wave, locate(wave), read(wave))
        if write:
            write(wave, words_of(found), wave.active)

    return run


_INTEGER_ATOMICS = {
    **{name: (name, "u") for name in ("add", "sub", "and", "or", "xor", "inc", "dec")},
    **{name: (name, "b") for name in ("swap", "cmpswap")},
    **{sign + name: (name, "ui"[sign == "s"]) for sign in "su" for name in ("min", "max")},
}
MEMORY_ATOMICS = {
    **{
        name + suffix: Atomic(operation, f"{sign}{bits}")
        for name, (operation, sign) in _INTEGER_ATOMICS.items()
        for suffix, bits in (("", 32), ("_x2", 64))
    },
    **{f"{name}_f64": Atomic(name, "f64") for name in ("add", "min", "max")},
    "add_f32": Atomic("add", "f32"),
    "pk_add_f16": Atomic("add", "f16"),
    "pk_add_bf16": Atomic("add", "bf16"),
}
"""By the names that scalar and vector memory opcodes give them."""
