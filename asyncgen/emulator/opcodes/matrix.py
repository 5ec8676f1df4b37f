"""The matrix cores: dense, scaled and sparse MFMAs. They ignore EXEC and MODE.

The lane layouts, and the meanings of cbsz, abid and blgp, are those that AMD's Matrix Instruction
Calculator gives (github.com/ROCm/amd_matrix_instruction_calculator). The formats and scales of the
f8f6f4 opcodes are from sections 7.1.5 and 7.2.1 of AMD's CDNA4 ISA guide, and the order of their
values from the register maps in Composable Kernel's test/mx_mfma_op/mx_mfma_op.hpp.
"""

import functools
import re
from typing import Any, NamedTuple

import numpy as np

from asyncgen.emulator.decoding import (
    Decoder,
    Decoding,
    Reader,
    Run,
    is_vector,
    vector_rows,
    words_of,
)
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.opcodes.conversions import power_of_two
from asyncgen.emulator.opcodes.vector import source
from asyncgen.emulator.values import (
    LANES,
    TYPES,
    WAVE_SIZE,
    Array,
    bits_in,
    element_type,
    lane_bytes,
    unpack,
)
from asyncgen.emulator.wave import Wave
from asyncgen.ir.registers import Fixed

_NAME = re.compile(
    r"v_(?P<family>mfma|mfma_scale|smfmac)_(?P<result>[fi]\d\d)_(?P<size>\d+)x\d+x(?P<depth>\d+)"
    r"_?(\d+b_)?(?P<a>[a-z0-9]+)(_1k|_(?P<b>[a-z]+8))?"
)
_SELECTABLE_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
_XF32_BITS = 0xFFFFE000
_SCALE_BLOCK = 32
# For each value of blgp, the lane whose B each lane takes.
_B_LANES = (
    LANES,
    LANES % 32,
    LANES % 32 + 32,
    (LANES + 16) % WAVE_SIZE,
    *(LANES % 16 + 16 * group for group in range(4)),
)


class Shape(NamedTuple):
    """`blocks` independent products, each of a size x depth matrix and a depth x size one."""

    blocks: int
    size: int
    depth: int

    def gather(self, values: Array, runs: int = 1) -> Array:
        """A or B as [block, row of A or column of B, k], from the values of each lane.

        Lanes count rows first, then blocks, then stretches of k. A lane's values are consecutive
        in k, or are `runs` stretches that lie evenly apart.
        """
        by_lane = values.reshape(-1, self.blocks, self.size, runs, values.shape[1] // runs)
        return by_lane.transpose(1, 2, 3, 0, 4).reshape(self.blocks, self.size, -1)


@functools.cache
def _result_order(blocks: int, size: int, height: int) -> Array:
    """For each item of each lane, its index in the flattened [block, row, column] of C and D.

    `height` rows in a row lie in one lane. Lanes count columns first, then as many blocks as it
    takes to fill the wave, then such groups of rows. Further items take the other rows and blocks.
    """
    blocks_across = max(WAVE_SIZE * height // size**2, 1)
    groups_across = WAVE_SIZE // (size * blocks_across)
    indexes = np.arange(blocks * size * size).reshape(
        blocks // blocks_across, blocks_across, -1, groups_across, height, size
    )
    return indexes.transpose(0, 2, 4, 3, 1, 5).reshape(-1, WAVE_SIZE)


def _values(instruction: Decoding, register: Fixed, kind: str, count: int) -> Reader:
    """Reads `count` numbers a lane."""
    dtype = element_type(kind.removeprefix("x"), instruction.target.name)
    width = count * bits_in(dtype) // 32
    if register.width < width:
        raise Fault(f"{kind} takes {width} registers, and {register} is {register.width}")
    rows = vector_rows(register[:width])
    if kind == "xf32":
        return lambda wave: unpack(lane_bytes(wave.vectors[rows] & _XF32_BITS), dtype)
    return lambda wave: unpack(lane_bytes(wave.vectors[rows]), dtype)


def _dense(instruction: Decoding, shape: Shape, kinds: list[str]) -> tuple[Reader, Reader]:
    count = shape.blocks * shape.size * shape.depth // WAVE_SIZE
    a, b = (_values(instruction, instruction.operands[1 + n], kinds[n], count) for n in (0, 1))
    if kinds[0] == "f64":  # These have no broadcasts.
        return lambda wave: shape.gather(a(wave)), lambda wave: shape.gather(b(wave))
    group, chosen = 1 << instruction.take("cbsz", 0), instruction.take("abid", 0)
    if group > shape.blocks or chosen >= group:
        raise Fault(f"cbsz and abid name a block that is not among its {shape.blocks}")
    blocks = np.arange(shape.blocks) // group * group + chosen if group > 1 else slice(None)
    pattern = instruction.take("blgp", 0)
    lanes = _B_LANES[pattern] if pattern else slice(None)
    return lambda wave: shape.gather(a(wave))[blocks], lambda wave: shape.gather(b(wave)[lanes])


def _selectable(instruction: Decoding, shape: Shape) -> tuple[Reader, Reader]:
    """The f8f6f4 opcodes, where cbsz and blgp choose the formats of A and B."""
    low, high = instruction.take_bits("op_sel"), instruction.take_bits("op_sel_hi")

    def matrix(side: int, code: int) -> Reader:
        if code >= len(_SELECTABLE_FORMATS):
            raise Fault(f"{code} is no matrix format")
        kind = _SELECTABLE_FORMATS[code]
        read = _values(instruction, instruction.operands[1 + side], kind, _SCALE_BLOCK)
        # An 8-bit lane holds 16 values from each half of k; a scale still covers 32 in a row.
        runs = 2 if kind.endswith("8") else 1
        if "scale" not in instruction.name:
            return lambda wave: shape.gather(read(wave), runs)
        scale = instruction.operands[4 + side]
        read_scale = instruction.bits(scale)
        # A float constant gives its exponent.
        shift = 23 if isinstance(scale, float) else 8 * (low[side] + 2 * high[side])

        def read_scaled(wave: Wave) -> Array:
            scales = shape.gather(power_of_two(read_scale(wave) >> shift)[:, None])
            blocks = shape.gather(read(wave), runs).reshape(*scales.shape, _SCALE_BLOCK)
            return (blocks * scales[..., None]).reshape(1, shape.size, -1)

        return read_scaled

    return matrix(0, instruction.take("cbsz", 0)), matrix(1, instruction.take("blgp", 0))


def _sparse(instruction: Decoding, shape: Shape, kinds: list[str]) -> tuple[Reader, Reader]:
    """A holds two of every four values along k, and two bits for each say which it is."""
    _, a_register, b_register, index_register = instruction.operands
    if b_register.width > 4:
        raise Fault(f"the emulator lacks the opcode {instruction.name}")
    count = shape.size * shape.depth // WAVE_SIZE
    a = _values(instruction, a_register, kinds[0], count // 2)
    b = _values(instruction, b_register, kinds[1], count)
    read_indexes = instruction.bits(index_register)
    chosen = instruction.take("abid", 0) * (instruction.take("cbsz", 0) == 0)
    stored = np.arange(count // 2)
    shifts = chosen * count % 32 + 2 * stored

    def read_a(wave: Wave) -> Array:
        places = stored // 2 * 4 + (read_indexes(wave)[:, None] >> shifts & 3)
        values = np.zeros((WAVE_SIZE, count))
        np.add.at(values, (LANES[:, None], places), a(wave))
        return shape.gather(values)

    return read_a, lambda wave: shape.gather(b(wave))


def _accumulator(instruction: Decoding, operand: Any, kind: str) -> Reader:
    """Reads C with a row for each item."""
    if not is_vector(operand):
        return source(instruction, operand, kind)
    rows, dtype = vector_rows(operand), TYPES[kind]
    if kind == "f64":
        return lambda wave: lane_bytes(wave.vectors[rows]).view(dtype).T
    return lambda wave: wave.vectors[rows].view(dtype)


def _multiply(name: re.Match[str], instruction: Decoding) -> Run:
    destination, kind, size = instruction.operands[0], name["result"], int(name["size"])
    items = destination.width * 4 // TYPES[kind].itemsize
    shape = Shape(items * WAVE_SIZE // size**2, size, int(name["depth"]))
    kinds, is_sparse = [name["a"], name["b"] or name["a"]], name["family"] == "smfmac"
    if name["a"] == "f8f6f4":
        read_a, read_b = _selectable(instruction, shape)
    else:
        read_a, read_b = (_sparse if is_sparse else _dense)(instruction, shape, kinds)
    read_c = _accumulator(instruction, instruction.operands[0 if is_sparse else 3], kind)
    order = _result_order(shape.blocks, size, 1 if kind == "f64" else 4)
    negate_a, negate_b, negate_c, _ = instruction.take_bits("neg")
    rows = vector_rows(destination)

    def run(wave: Wave) -> None:
        # In f64, which is exact for i8 and rounds the narrower floats only once.
        product = (read_a(wave) @ read_b(wave).transpose(0, 2, 1)).take(order)
        if negate_a != negate_b:
            product = -product
        total = product - read_c(wave) if negate_c else product + read_c(wave)
        if kind == "f32":
            wave.vectors[rows].view(np.float32)[...] = total
        else:
            wave.vectors[rows] = words_of(total.T) if kind == "f64" else total.astype(np.int64)

    return run


def find(name: str) -> Decoder | None:
    match = _NAME.fullmatch(name)
    return functools.partial(_multiply, match) if match else None
