"""Reads, writes and atomics in LDS."""

import functools

import numpy as np

from asyncgen.emulator.decoding import Decoder, Decoding, Reader, Run, vector_writer, words_of
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.opcodes import transfers
from asyncgen.emulator.opcodes.addressing import offset_reader
from asyncgen.emulator.opcodes.transfers import ATOMICS, Atomic, Locate, Width, data_reader, piece
from asyncgen.emulator.values import LANES, TYPES, WAVE_SIZE, join_fields, split_fields
from asyncgen.emulator.wave import EXEC, M0, Wave

_WIDTHS = transfers.with_halves(
    {
        **{f"b{bits}": Width(bits // 8) for bits in (8, 16, 32, 64, 96, 128)},
        **{f"{sign}{bits}": Width(bits // 8, sign == "i") for sign in "ui" for bits in (8, 16)},
    }
)
_TRANSPOSED = {
    "b64_tr_b16": (8, 16),
    "b64_tr_b8": (8, 8),
    "b64_tr_b4": (8, 4),
    "b96_tr_b6": (12, 6),
}
"""The bytes that a lane reads, and the bits of an element."""


def _after_m0(instruction: Decoding, stride: int) -> Reader:
    places = LANES * stride + instruction.take("offset", 0)
    return lambda wave: places + (wave.scalars[M0] & 0xFFFF)


def _locate(instruction: Decoding, size: int) -> Locate:
    if "addtid" in instruction.name:
        read = _after_m0(instruction, 4)
    else:
        read = offset_reader(instruction, instruction.role("addr"), instruction.take("offset", 0))
    return lambda wave: piece(wave.lds, wave.active, read(wave), size)


def _two_addresses(instruction: Decoding, size: int) -> list[Reader]:
    step = size * (64 if "st64" in instruction.name else 1)
    offsets = (step * instruction.take(f"offset{n}", 0) for n in (0, 1))
    return [offset_reader(instruction, instruction.role("addr"), offset) for offset in offsets]


def _data(instruction: Decoding) -> Reader:
    return data_reader(*filter(None, map(instruction.role, ("data", "data1"))))


def _transfer(instruction: Decoding, locate: Locate, width: Width) -> Run:
    if instruction.role("dst"):
        return transfers.load(instruction, locate, width)
    return transfers.store(_data(instruction), locate, width)


def _move(width: Width, instruction: Decoding) -> Run:
    return _transfer(instruction, _locate(instruction, width.size), width)


def _move_two(size: int, instruction: Decoding) -> Run:
    first, second = _two_addresses(instruction, size)

    def locate(wave: Wave) -> list[transfers.Piece]:
        return [
            *piece(wave.lds, wave.active, first(wave), size),
            *piece(wave.lds, wave.active, second(wave), size, size),
        ]

    return _transfer(instruction, locate, Width(2 * size))


def _exchange_two(size: int, instruction: Decoding) -> Run:
    swap, write = Atomic("swap", f"b{8 * size}"), vector_writer(instruction.role("dst"))
    data = [data_reader(instruction.role(role)) for role in ("data", "data1")]
    sides = list(zip(_two_addresses(instruction, size), data, strict=True))

    def run(wave: Wave) -> None:
        found = [
            swap.apply(wave, piece(wave.lds, wave.active, address(wave), size), read(wave))
            for address, read in sides
        ]
        write(wave, words_of(np.hstack(found)), wave.active)

    return run


def _read_transposed(size: int, bits: int, instruction: Decoding) -> Run:
    """Each 16 lanes read a matrix of 16 columns, row after row, and each lane gets one column."""
    locate, write = _locate(instruction, size), vector_writer(instruction.role("dst"))

    def run(wave: Wave) -> None:
        if wave.active is not None:
            raise Fault("a transposed read needs all lanes to be active")
        elements = split_fields(transfers.gather(wave, locate(wave), size), bits)
        columns = elements.reshape(WAVE_SIZE // 16, -1, 16).swapaxes(1, 2).reshape(WAVE_SIZE, -1)
        write(wave, words_of(join_fields(columns, bits)), None)

    return run


def _update(atomic: Atomic, instruction: Decoding) -> Run:
    locate = _locate(instruction, atomic.size)
    return transfers.update(atomic, _data(instruction), locate, instruction.role("dst"))


def _count_lanes(atomic: Atomic, instruction: Decoding) -> Run:
    """Changes a counter by the number of active lanes, which all get its old value."""
    read, write = _after_m0(instruction, 0), vector_writer(instruction.role("dst"))

    def run(wave: Wave) -> None:
        count = np.full((WAVE_SIZE, 1), wave.pair(EXEC).bit_count(), np.uint32).view(np.uint8)
        found = atomic.apply(wave, piece(wave.lds, LANES == 0, read(wave), 4), count)
        write(wave, found[0].view(np.uint32), wave.active)

    return run


DECODERS: dict[str, Decoder] = {
    **{
        f"ds_{action}_{name}": functools.partial(_move, width)
        for action in ("read", "write")
        for name, width in (_WIDTHS | {"addtid_b32": Width(4)}).items()
    },
    **{
        f"ds_{action}2{stride}{suffix}_b{8 * size}": functools.partial(decoder, size)
        for action, suffix, decoder in (
            ("read", "", _move_two),
            ("write", "", _move_two),
            ("wrxchg", "_rtn", _exchange_two),
        )
        for stride in ("", "st64")
        for size in (4, 8)
    },
    **{
        f"ds_read_{name}": functools.partial(_read_transposed, *sizes)
        for name, sizes in _TRANSPOSED.items()
    },
    **{
        f"ds_{name}{suffix}_{kind}": functools.partial(_update, Atomic(operation, kind))
        for name, operation in (
            {x: x for x in ATOMICS} | {"wrxchg": "swap", "pk_add": "add"}
        ).items()
        for suffix in ("", "_rtn")
        for kind in TYPES
    },
    "ds_append": functools.partial(_count_lanes, Atomic("add", "u32")),
    "ds_consume": functools.partial(_count_lanes, Atomic("sub", "u32")),
}
