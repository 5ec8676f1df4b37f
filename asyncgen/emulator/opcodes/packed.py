"""Opcodes whose sources hold two values each: packed arithmetic, dot products and mixed FMAs."""

from typing import Any

import numpy as np

from asyncgen.emulator import floats
from asyncgen.emulator.decoding import Decoder, Decoding, Reader, Run, vector_writer, words_of
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.opcodes import floating, integer
from asyncgen.emulator.opcodes.vector import HALVES, WHOLE, Operation, result_writer, source
from asyncgen.emulator.values import TYPES, WAVE_SIZE, Array
from asyncgen.emulator.wave import Wave
from asyncgen.ir.registers import Fixed, Modified

_SINGLE = integer.OPERATIONS | floating.OPERATIONS
_PACKED = """
    add_f16 mul_f16 fma_f16 min_f16 max_f16 minimum3_f16 maximum3_f16 add_f32 mul_f32 fma_f32
    add_i16 add_u16 sub_i16 sub_u16 mul_lo_u16 mad_i16 mad_u16 min_i16 min_u16 max_i16 max_u16
    lshlrev_b16 lshrrev_b16 ashrrev_i16
"""
"""Each does to both halves what the opcode without `pk_` does to one."""
_SELECTORS = ("op_sel", "neg_lo", "neg_hi")


def _half(instruction: Decoding, operand: Any, kind: str, high: int, negate: int = 0) -> Reader:
    if negate and kind[0] in "iu":
        raise Fault("the emulator lacks neg_lo and neg_hi on integers")
    modified = operand if isinstance(operand, Modified) else Modified(operand)
    modified = -modified if negate else modified
    if TYPES[kind].itemsize == 2:
        number = f"v2{kind}" if kind in ("f16", "bf16") else "b32"
        return source(instruction, modified, kind, HALVES[high], number)
    # A constant fills only the low half.
    inner = modified.operand
    half = inner[high] if isinstance(inner, Fixed) else 0 if high else inner
    return source(instruction, modified._replace(operand=half), kind)


def _sides(instruction: Decoding, operands: Any, kind: str) -> list[list[Reader]]:
    """The sources of the low result, and those of the high one."""
    selections = instruction.take_bits("op_sel"), instruction.take_bits("op_sel_hi", 1)
    negations = instruction.take_bits("neg_lo"), instruction.take_bits("neg_hi")
    return [
        [_half(instruction, each, kind, high[n], negate[n]) for n, each in enumerate(operands)]
        for high, negate in zip(selections, negations, strict=True)
    ]


def _arithmetic(instruction: Decoding) -> Run:
    operation = _SINGLE[instruction.name.replace("pk_", "").replace("fmac", "fma")]
    destination, *operands = instruction.operands
    operands += [destination] * (len(operation.sources) - len(operands))
    kind = operation.results[0]
    sides, compute = _sides(instruction, operands, kind), operation.computation(instruction)
    write = vector_writer(destination)

    def run(wave: Wave) -> None:
        results = np.empty((WAVE_SIZE, 2), TYPES[kind])
        for half, readers in enumerate(sides):
            results[:, half] = compute(*[read(wave) for read in readers])
        write(wave, words_of(results), wave.active)

    return run


def _move(instruction: Decoding) -> Run:
    """Each source gives one half of the result, and op_sel alone says which of its own."""
    destination, *operands = instruction.operands
    high, _ = instruction.take_bits("op_sel"), instruction.take("op_sel_hi")
    read_low, read_high = (_half(instruction, operands[n], "b32", high[n]) for n in (0, 1))
    write = vector_writer(destination)
    return lambda wave: write(wave, np.array([read_low(wave), read_high(wave)]), wave.active)


def _run(instruction: Decoding, operation: Operation, readers: list[Reader], part: Any) -> Run:
    compute = operation.computation(instruction)
    write = result_writer(instruction.operands[0], operation.results[0], part)
    return lambda wave: write(wave, compute(*[read(wave) for read in readers]), wave.active)


def _dot_product(a0: Array, b0: Array, a1: Array, b1: Array, c: Array) -> Any:
    wide = np.float64 if c.dtype.kind == "f" else np.int64
    return a0.astype(wide) * b0.astype(wide) + a1.astype(wide) * b1.astype(wide) + c


def _dot(instruction: Decoding) -> Run:
    _, _, result, kind = instruction.name.split("_")
    a, b, c = (*instruction.operands[1:], instruction.operands[0])[:3]
    on_addend = {name for name in _SELECTORS if any(instruction.modifiers.get(name, ())[2:])}
    if on_addend == {"neg_lo"} and result == "f32":
        c = -Modified(c)
    elif on_addend:
        raise Fault(f"the emulator lacks {' and '.join(sorted(on_addend))} on the addend")
    if "dpp" in instruction.traits:
        raise Fault(f"the emulator lacks DPP on {instruction.name}")
    low, high = _sides(instruction, (a, b), kind)
    operation = Operation((result,), (*[kind] * 4, result), _dot_product, saturates=True)
    return _run(instruction, operation, [*low, *high, source(instruction, c, result)], WHOLE)


def _mixed_fma(instruction: Decoding) -> Run:
    """op_sel_hi says which sources are f16, and op_sel which half holds them."""
    high, narrow = instruction.take_bits("op_sel"), instruction.take_bits("op_sel_hi")
    kinds = tuple("f16" if bit else "f32" for bit in narrow[:3])
    readers = [
        source(instruction, operand, kinds[n], HALVES[high[n]] if narrow[n] else WHOLE)
        for n, operand in enumerate(instruction.operands[1:])
    ]
    result = instruction.name[-3:]

    def fma(*sources: Array) -> Array:
        a, b, c = (each.astype(np.float32) for each in sources)
        return floats.fma(a, b, c).astype(TYPES[result])

    part = WHOLE if result == "f32" else HALVES["mixhi" in instruction.name]
    return _run(instruction, Operation((result,), kinds, fma), readers, part)


DECODERS: dict[str, Decoder] = {
    **{f"v_pk_{name}": _arithmetic for name in (*_PACKED.split(), "fmac_f16")},
    "v_pk_mov_b32": _move,
    **{f"v_dot2{c}_f32_{kind}": _dot for c in ("", "c") for kind in ("f16", "bf16")},
    "v_dot2_i32_i16": _dot,
    "v_dot2_u32_u16": _dot,
    **dict.fromkeys(("v_fma_mix_f32", "v_fma_mixlo_f16", "v_fma_mixhi_f16"), _mixed_fma),
}
