"""Moving values between lanes, and between a lane and an SGPR."""

import re

import numpy as np

from asyncgen.emulator.decoding import (
    Decoder,
    Decoding,
    Run,
    scalar_writer,
    vector_rows,
    vector_writer,
)
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.opcodes.dpp import quad_permutation
from asyncgen.emulator.values import LANES, WAVE_SIZE, Array
from asyncgen.emulator.wave import Wave

_SWAP_DISTANCES = {"v_swap_b32": 0, "v_permlane16_swap_b32": 16, "v_permlane32_swap_b32": 32}


def _read_lane(instruction: Decoding) -> Run:
    destination, register, *chosen = instruction.operands
    write, read = scalar_writer(destination), instruction.bits(register)
    lane = instruction.scalar(chosen[0]) if chosen else _first_active
    return lambda wave: write(wave, int(read(wave)[lane(wave) % WAVE_SIZE]))


def _first_active(wave: Wave) -> int:
    return 0 if wave.active is None else int(wave.active.argmax())


def _write_lane(instruction: Decoding) -> Run:
    row = vector_rows(instruction.operands[0]).start
    value, lane = map(instruction.scalar, instruction.operands[1:])

    def run(wave: Wave) -> None:
        wave.vectors[row, lane(wave) % WAVE_SIZE] = value(wave)

    return run


def _swap(instruction: Decoding) -> Run:
    """The permlanes trade the first register's odd groups of lanes for the second's even ones."""
    distance = _SWAP_DISTANCES[instruction.name]
    first, second = (vector_rows(operand).start for operand in instruction.operands)
    upper = LANES[LANES & distance == distance]

    def run(wave: Wave) -> None:
        lanes = upper if wave.active is None else upper[wave.active[upper]]
        partners, vectors = lanes - distance, wave.vectors
        if wave.active is not None and (wave.active != wave.active[LANES ^ distance]).any():
            raise Fault("the emulator lacks a swap between an active lane and an inactive one")
        vectors[first, lanes], vectors[second, partners] = (
            vectors[second, partners],
            vectors[first, lanes],
        )

    return run


def _pull(wave: Wave, values: Array, sources: Array) -> Array:
    """An inactive lane gives zero."""
    pulled: Array = (values if wave.active is None else values * wave.active)[sources]
    return pulled


def _push(wave: Wave, values: Array, targets: Array) -> Array:
    """The highest lane wins, and a lane that nothing reaches gets zero."""
    senders = LANES if wave.active is None else LANES[wave.active]
    winners = np.full(WAVE_SIZE, -1)
    np.maximum.at(winners, targets[senders], senders)
    return np.where(winners < 0, 0, values[winners])


def _permute(instruction: Decoding) -> Run:
    move = _pull if instruction.name == "ds_bpermute_b32" else _push
    write = vector_writer(instruction.operands[0])
    address, data = map(instruction.bits, instruction.operands[1:])
    offset = instruction.take("offset", 0)
    return lambda wave: write(
        wave, move(wave, data(wave), (address(wave) + offset) // 4 % WAVE_SIZE), wave.active
    )


def _masked_lanes(keep: int, set_: int, flip: int) -> Array:
    return (LANES & (32 | keep) | set_) ^ flip


def _rotated_lanes(rightward: int, count: int, fixed: int = 0) -> Array:
    moving = 31 & ~fixed
    return LANES & ~moving | LANES + (-count if rightward else count) & moving


def _swizzle_sources(pattern: int | str) -> Array:
    if isinstance(pattern, int):
        if pattern < 0x8000:
            return _masked_lanes(pattern & 31, pattern >> 5 & 31, pattern >> 10)
        if pattern < 0xC000:
            return quad_permutation([pattern >> 2 * lane & 3 for lane in range(4)])
        if pattern < 0xE000:
            return _rotated_lanes(pattern >> 10 & 1, pattern >> 5 & 31, pattern & 31)
    else:
        match re.findall(r"\w+", pattern)[1:]:
            case ["QUAD_PERM", *lanes]:
                return quad_permutation(list(map(int, lanes)))
            case ["SWAP", size]:
                return _masked_lanes(31, 0, int(size))
            case ["REVERSE", size]:
                return _masked_lanes(31, 0, int(size) - 1)
            case ["BROADCAST", size, lane]:
                return _masked_lanes(32 - int(size), int(lane), 0)
            case ["ROTATE", direction, count]:
                return _rotated_lanes(int(direction), int(count))
            case ["BITMASK_PERM", letters]:
                keep, set_, flip = (
                    sum(16 >> n for n, letter in enumerate(letters) if letter in chosen)
                    for chosen in ("pi", "1", "i")
                )
                return _masked_lanes(keep, set_, flip)
    raise Fault("the emulator lacks the FFT swizzle")


def _swizzle(instruction: Decoding) -> Run:
    write, read = vector_writer(instruction.operands[0]), instruction.bits(instruction.operands[1])
    sources = _swizzle_sources(instruction.take("offset", 0))
    return lambda wave: write(wave, _pull(wave, read(wave), sources), wave.active)


DECODERS: dict[str, Decoder] = {
    "v_readlane_b32": _read_lane,
    "v_readfirstlane_b32": _read_lane,
    "v_writelane_b32": _write_lane,
    **dict.fromkeys(_SWAP_DISTANCES, _swap),
    "ds_permute_b32": _permute,
    "ds_bpermute_b32": _permute,
    "ds_swizzle_b32": _swizzle,
}
