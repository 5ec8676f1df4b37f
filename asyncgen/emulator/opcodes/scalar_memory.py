"""Scalar loads, stores and atomics, and the clocks."""

from collections.abc import Callable

import numpy as np

from asyncgen.emulator.decoding import Decoder, Decoding, Run, scalar_index, scalar_writer
from asyncgen.emulator.opcodes.addressing import Resource
from asyncgen.emulator.opcodes.transfers import MEMORY_ATOMICS, Piece
from asyncgen.emulator.values import Array, signed
from asyncgen.emulator.wave import Wave
from asyncgen.ir.registers import Fixed

_SIZES = ("dword", "dwordx2", "dwordx4", "dwordx8", "dwordx16")


def _locate(instruction: Decoding, size: int) -> Callable[[Wave], tuple[Array, int]]:
    """Gives the address, and how many of the bytes are in range."""
    base, operand = instruction.role("base"), instruction.role("offset")
    is_register = isinstance(operand, Fixed)
    immediate = instruction.take("offset", 0) + (0 if is_register else operand)
    read_offset = instruction.scalar(operand if is_register else 0)
    index = scalar_index(base)

    def locate(wave: Wave) -> tuple[Array, int]:
        start, offset, inside = wave.pair(index), read_offset(wave) + immediate, size
        if base.width == 4:
            resource = Resource.read(wave, base)
            room = resource.records * max(resource.stride, 1) - (offset & ~3)
            start, inside = resource.base, min(max(room & ~3, 0), size)
        # The two lowest bits of the address are ignored.
        return np.array([signed(start + offset & ~3, 64)]), inside

    return locate


def _registers(register: Fixed) -> slice:
    return slice(scalar_index(register), scalar_index(register) + register.width)


def _bytes(wave: Wave, registers: slice) -> Array:
    return np.array([wave.scalars[registers]], np.uint32).view(np.uint8)


def _load(instruction: Decoding) -> Run:
    destination = instruction.role("dst")
    registers, locate = _registers(destination), _locate(instruction, 4 * destination.width)

    def run(wave: Wave) -> None:
        start, size = locate(wave)
        words = wave.memory.read(wave, start, size).view(np.uint32)[0].tolist() if size else []
        wave.scalars[registers] = words + [0] * (destination.width - len(words))

    return run


def _store(instruction: Decoding) -> Run:
    data = instruction.role("data")
    registers, locate = _registers(data), _locate(instruction, 4 * data.width)

    def run(wave: Wave) -> None:
        start, size = locate(wave)
        if size:
            wave.memory.write(wave, start, _bytes(wave, registers)[:, :size])
            wave.cached_store = wave.counters.latest.step

    return run


def _write_back(wave: Wave) -> None:
    wave.cached_store = None


def _atomic(instruction: Decoding) -> Run:
    atomic, data = MEMORY_ATOMICS[instruction.name.split("atomic_")[1]], instruction.role("data")
    registers, locate = _registers(data), _locate(instruction, atomic.size)
    write = scalar_writer(data[: atomic.size // 4]) if instruction.effects.writes else None

    def run(wave: Wave) -> None:
        start, size = locate(wave)
        pieces = [Piece(wave.memory, slice(1), start, 0, size)] * (size == atomic.size)
        found = atomic.apply(wave, pieces, _bytes(wave, registers))
        if write:
            write(wave, int.from_bytes(found[0].tobytes(), "little"))

    return run


def _read_clock(instruction: Decoding) -> Run:
    """There is no time here, so each reading is simply one more than the last."""
    write = scalar_writer(instruction.role("dst"))

    def run(wave: Wave) -> None:
        wave.clock += 1
        write(wave, wave.clock)

    return run


DECODERS: dict[str, Decoder] = {
    **{f"{space}_load_{size}": _load for space in ("s", "s_buffer") for size in _SIZES},
    **{f"{space}_store_{size}": _store for space in ("s", "s_buffer") for size in _SIZES},
    **{f"{space}_atomic_{name}": _atomic for space in ("s", "s_buffer") for name in MEMORY_ATOMICS},
    **dict.fromkeys(("s_dcache_wb", "s_dcache_wb_vol"), lambda instruction: _write_back),
    **dict.fromkeys(("s_memtime", "s_memrealtime"), _read_clock),
}
