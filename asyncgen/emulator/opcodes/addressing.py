"""Where the lanes of a global, flat, scratch or buffer instruction reach."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asyncgen.emulator.decoding import Decoding, Reader, scalar_index
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.memory import PRIVATE_BASE, SHARED_BASE
from asyncgen.emulator.opcodes.transfers import Locate, Piece, piece
from asyncgen.emulator.values import LANES, WAVE_SIZE, WORD, Array
from asyncgen.emulator.wave import Wave
from asyncgen.ir.registers import Fixed


class Resource(NamedTuple):
    """A buffer's descriptor."""

    base: int
    stride: int
    is_swizzled: bool
    records: int
    has_format: bool
    adds_lane: bool

    @classmethod
    def read(cls, wave: Wave, register: Fixed) -> Resource:
        index = scalar_index(register)
        low, high, records, flags = wave.scalars[index : index + 4]
        base, stride = (high & 0xFFFF) << 32 | low, high >> 16 & 0x3FFF
        return cls(
            base, stride, high >> 31 == 1, records, flags >> 15 & 15 > 0, flags >> 23 & 1 > 0
        )


def offset_reader(instruction: Decoding, register: Fixed | None, offset: int) -> Reader:
    """Reads the sum of a VGPR, if there is one, and an offset. It wraps at 32 bits."""
    read, addend = instruction.bits(register or 0), np.uint32(offset & WORD)
    if not addend:
        return lambda wave: read(wave).astype(np.int64)
    return lambda wave: (read(wave) + addend).astype(np.int64)


def _among(wave: Wave, lanes: Array) -> Array:
    return lanes if wave.active is None else lanes & wave.active


def _in_scratch(wave: Wave, lanes: Array | None, offsets: Array, size: int) -> list[Piece]:
    return [
        each._replace(starts=wave.scratch.starts(LANES[each.lanes], each.starts, size))
        for each in piece(wave.scratch, lanes, offsets, size)
    ]


def _address_reader(instruction: Decoding, offset: int) -> Reader:
    register, base = instruction.role("addr"), instruction.role("base")
    if base is None:
        read = instruction.bits(register, "b64")
        return lambda wave: read(wave).view(np.int64) + offset
    read_offsets, read_base = instruction.bits(register), instruction.scalar(base, "b64")
    return lambda wave: read_offsets(wave) + np.uint64(read_base(wave)).view(np.int64) + offset


def _global(instruction: Decoding, size: int, offset: int) -> Locate:
    read = _address_reader(instruction, offset)
    return lambda wave: piece(wave.memory, wave.active, read(wave), size)


def _flat(instruction: Decoding, size: int, offset: int) -> Locate:
    read = _address_reader(instruction, offset)

    def locate(wave: Wave) -> list[Piece]:
        addresses = read(wave)
        shared, private = (addresses >> 32 == base >> 32 for base in (SHARED_BASE, PRIVATE_BASE))
        return [
            *piece(wave.memory, _among(wave, ~(shared | private)), addresses, size),
            *piece(wave.lds, _among(wave, shared), addresses & WORD, size),
            *_in_scratch(wave, _among(wave, private), addresses & WORD, size),
        ]

    return locate


def _scratch(instruction: Decoding, size: int, offset: int) -> Locate:
    read = offset_reader(instruction, instruction.role("addr"), offset)
    read_base = instruction.scalar(instruction.role("base") or 0)
    return lambda wave: _in_scratch(wave, wave.active, read(wave) + read_base(wave) & WORD, size)


def _buffer(instruction: Decoding, size: int, offset: int) -> Locate:
    """The range checks follow section 9.1.5.1 of AMD's CDNA4 ISA guide."""
    register, descriptor = instruction.role("addr"), instruction.role("base")
    is_indexed, has_offset = instruction.take("idxen"), instruction.take("offen")
    read_index = offset_reader(instruction, register[0] if is_indexed else None, 0)
    read_offset = offset_reader(instruction, register[-1] if has_offset else None, offset)
    read_scalar_offset = instruction.scalar(instruction.role("offset"))
    unit = size if "atomic" in instruction.traits else min(size, 4)

    def locate(wave: Wave) -> list[Piece]:
        resource, offsets = Resource.read(wave, descriptor), read_offset(wave)
        # The scalar offset moves the buffer, and so takes no part in the range check.
        base = resource.base + read_scalar_offset(wave)
        if resource.is_swizzled:
            if is_indexed or not resource.adds_lane or base >> 32 != PRIVATE_BASE >> 32:
                raise Fault(f"{descriptor} asks for swizzling, which only scratch has here")
            return _in_scratch(wave, wave.active, (base & WORD) // WAVE_SIZE + offsets & WORD, size)
        if resource.records and not resource.has_format and not resource.adds_lane:
            raise Fault(f"{descriptor} has no data format, so it is unbound; set word 3 to 0x20000")
        starts = base + offsets
        if is_indexed or resource.adds_lane:
            indexes = read_index(wave) + LANES * resource.adds_lane
            starts += indexes * resource.stride
            if not is_indexed:
                return piece(wave.memory, wave.active, starts, size)
            if resource.stride:
                return piece(wave.memory, _among(wave, indexes < resource.records), starts, size)
        room = resource.records - offsets
        if room[room.argmin()] >= size:
            return piece(wave.memory, wave.active, starts, size)
        pieces = piece(wave.memory, _among(wave, room >= size), starts, size)
        if size == unit:
            return pieces
        cut = _among(wave, (room >= unit) & (room < size))
        for first in range(0, size - unit, unit) if np.count_nonzero(cut) else ():
            pieces += piece(wave.memory, cut & (room >= first + unit), starts + first, unit, first)
        return pieces

    return locate


LOCATORS: dict[str, Callable[[Decoding, int, int], Locate]] = {
    "global": _global,
    "flat": _flat,
    "scratch": _scratch,
    "buffer": _buffer,
}
"""Each takes the bytes that a lane moves, and the instruction's offset."""
