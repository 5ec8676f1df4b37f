"""What all lane-by-lane arithmetic shares: typed operands, modifiers, SDWA and DPP."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from asyncgen.emulator import floats, mode
from asyncgen.emulator.decoding import (
    Decoding,
    Reader,
    Run,
    Writer,
    scalar_writer,
    vector_rows,
    vector_writer,
    words_of,
)
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.opcodes.dpp import Dpp
from asyncgen.emulator.values import TYPES, WORD, Array, bits_in, lanes_of, mask_of
from asyncgen.emulator.wave import EXEC, Wave
from asyncgen.ir import masks
from asyncgen.ir.registers import Fixed, Modified, reg

Function = Callable[..., Any]

FLOATS = ("f16", "bf16", "f32", "f64")
WHOLE = (0, 32)
HALVES = ((0, 16), (16, 16))
"""Parts of a register, as a shift and a width."""
_SDWA_PARTS = {
    "DWORD": WHOLE,
    **{f"WORD_{n}": HALVES[n] for n in range(2)},
    **{f"BYTE_{n}": (8 * n, 8) for n in range(4)},
}


@dataclass(frozen=True)
class Operation:
    """A function of arrays that hold one value a lane."""

    results: tuple[str, ...]
    """Types. "mask" is a bool a lane, held in two SGPRs."""
    sources: tuple[str, ...]
    """One more than there are operands stands for VCC if it is a mask, else for the destination."""
    function: Function
    saturates: bool = False
    """Whether the function is exact on wider integers, so that `clamp` can limit its result."""
    keeps_half: bool = False
    """Whether a 16-bit result leaves the other half of its register alone, and does not zero it."""
    keeps_denormals: bool = False
    """Whether it reads denormals as they are under any MODE."""

    def __call__(self, instruction: Decoding) -> Run:
        count = len(self.results)
        operands = list(instruction.operands[count:])
        if len(operands) < len(self.sources):
            operands.append(reg("vcc") if self.sources[-1] == "mask" else instruction.operands[0])
        high = [*instruction.take_bits("op_sel"), 0]
        kinds = (*self.sources, self.results[0])
        if any(bit and not kind.endswith("16") for bit, kind in zip(high, kinds, strict=False)):
            raise Fault("the emulator lacks op_sel on an operand that is not of 16 bits")
        dpp = Dpp(instruction) if "dpp" in instruction.traits else None
        readers = []
        for place, (operand, kind) in enumerate(zip(operands, self.sources, strict=True)):
            part = _SDWA_PARTS[instruction.take(f"src{place}_sel", "DWORD")]
            readers.append(source(instruction, operand, kind, HALVES[1] if high[place] else part))
        if dpp:
            readers[0] = dpp.moved(readers[0])
        compute = self.computation(instruction)
        write = self._writer(instruction, high[len(operands)] == 1)

        def run(wave: Wave) -> None:
            result = compute(*[read(wave) for read in readers])
            write(wave, result, dpp.written(wave) if dpp else wave.active)

        return run

    def _writer(self, instruction: Decoding, high: bool) -> Writer:
        destination, kind = instruction.operands[0], self.results[0]
        if kind == "mask":
            return _mask_writer(destination, bool(instruction.effects.writes & masks.EXEC))
        part = _SDWA_PARTS[instruction.take("dst_sel", "DWORD")]
        unused = instruction.take("dst_unused", "UNUSED_PRESERVE")
        if part == WHOLE and (self.keeps_half or high) and "sdwa" not in instruction.traits:
            part = HALVES[high]
        write = result_writer(destination, kind, part, unused)
        if len(self.results) == 1:
            return write
        write_mask = _mask_writer(instruction.operands[1], False)

        def write_both(wave: Wave, results: Any, lanes: Array | None) -> None:
            write(wave, results[0], lanes)
            write_mask(wave, results[1], lanes)

        return write_both

    def computation(self, instruction: Decoding) -> Function:
        """The function, under the wave's MODE and with the instruction's output modifiers."""
        function, kind = self.function, self.results[0]
        kept = [mode.denormals(instruction.mode, each) & mode.KEEPS_INPUTS for each in self.sources]
        if not all(kept) and not self.keeps_denormals:
            function = _flushing_inputs(function, kept)
        if kind == "b32" and self.sources[0] in FLOATS:  # It rounds to a pair of narrow values.
            mode.require_usual_rounding(instruction.mode, "f16")
        finishes = []
        if kind in FLOATS:
            finishes = _float_finishes(instruction, kind)
        elif self.saturates and instruction.take("clamp"):
            function = _on_wide_integers(function)
            finishes = [functools.partial(saturate, kind=kind)]
        for finish in finishes:
            function = _finished(function, finish)
        return function


def family(
    names: str, types: str, signature: str, function: Function, **options: bool
) -> dict[str, Operation]:
    """Rows of a table. "T" in the names and in "results = sources" stands for each of `types`."""
    rows = {}
    for kind in types.split() or [""]:
        results, sources = (tuple(side.split()) for side in signature.replace("T", kind).split("="))
        for name in names.replace("T", kind).split():
            rows[f"v_{name}"] = Operation(results, sources, function, **options)
    return rows


def saturate(values: Array, kind: str) -> Array:
    limits = np.iinfo(TYPES[kind])
    return np.clip(values, limits.min, limits.max).astype(TYPES[kind])


def _flushing_inputs(function: Function, kept: Iterable[int]) -> Function:
    return lambda *sources: function(
        *(each if keep else floats.flush(each) for each, keep in zip(sources, kept, strict=True))
    )


def _on_wide_integers(function: Function) -> Function:
    return lambda *sources: function(*(each.astype(np.int64) for each in sources))


def _finished(function: Function, finish: Function) -> Function:
    def finished(*sources: Array) -> Any:
        result = function(*sources)
        return (finish(result[0]), result[1]) if isinstance(result, tuple) else finish(result)

    return finished


def _float_finishes(instruction: Decoding, kind: str) -> list[Function]:
    mode.require_usual_rounding(instruction.mode, kind)
    flushes = not mode.denormals(instruction.mode, kind) & mode.KEEPS_OUTPUTS
    finishes: list[Function] = []
    factor = instruction.take("mul", 1) / instruction.take("div", 1)
    if factor != 1:
        if not flushes or mode.field(instruction.mode, "ieee_mode"):
            raise Fault("mul: and div: apply only with IEEE mode off and denormal results flushed")
        finishes.append(lambda values: values * factor)
    if instruction.take("clamp"):
        limit = np.fmax if mode.field(instruction.mode, "dx10_clamp") else np.maximum
        finishes.append(lambda values: np.minimum(limit(values, 0), 1) + 0)
    if flushes:
        finishes.append(lambda values: floats.flush(values.astype(TYPES[kind], copy=False)))
    return finishes


def source(
    instruction: Decoding, operand: Any, kind: str, part: tuple[int, int] = WHOLE, number: str = ""
) -> Reader:
    """Reads part of an operand as a type. `number` is the type of a constant, if that differs."""
    modified = operand if isinstance(operand, Modified) else Modified(operand)
    if kind == "mask":
        read_mask = instruction.scalar(operand, "b64")
        return lambda wave: lanes_of(read_mask(wave))
    dtype = TYPES[kind]
    unsigned = TYPES[f"u{bits_in(dtype)}"]
    sign = unsigned.type(1 << bits_in(dtype) - 1)
    changes: list[Function] = []
    if part != WHOLE:
        changes.append(functools.partial(extract, part=part, extend=modified.sext))
    if dtype.itemsize < 4:
        changes.append(lambda bits: bits.astype(unsigned))
    if modified.abs:
        changes.append(lambda bits: bits & ~sign)
    if modified.neg:
        changes.append(lambda bits: bits ^ sign)
    if dtype != unsigned:
        changes.append(lambda bits: bits.view(dtype))
    if not isinstance(modified.operand, Fixed):
        values = instruction.constant_bits(modified.operand, number or kind)
        for change in changes:
            values = change(values)
        return lambda wave: values
    return functools.reduce(_then, changes, instruction.bits(modified.operand, number or kind))


def _then(read: Reader, change: Function) -> Reader:
    return lambda wave: change(read(wave))


def extract(words: Array, part: tuple[int, int], extend: bool = False) -> Array:
    shift, width = part
    topmost = words << 32 - shift - width
    return ((topmost.view(np.int32) if extend else topmost) >> 32 - width).view(np.uint32)


def result_writer(
    register: Fixed, kind: str, part: tuple[int, int] = WHOLE, unused: str = "UNUSED_PRESERVE"
) -> Writer:
    """Converts values to a type, and writes them to a register or to part of one."""
    dtype, write, row = TYPES[kind], vector_writer(register), vector_rows(register).start
    shift, width = part

    def write_result(wave: Wave, values: Array, lanes: Array | None) -> None:
        values = values.astype(dtype, copy=False)
        if dtype.itemsize == 4:
            words: Array = values.view(np.uint32)
        elif dtype.itemsize == 8:
            words = words_of(values)
        else:
            words = values.view(f"u{dtype.itemsize}").astype(np.uint32)
        if width < 32:
            words = extract(words, (0, width), unused == "UNUSED_SEXT") << shift
            if unused == "UNUSED_PRESERVE":
                words |= wave.vectors[row] & (WORD ^ (1 << width) - 1 << shift)
        write(wave, words, lanes)

    return write_result


def _mask_writer(register: Fixed, also_exec: bool) -> Writer:
    write = scalar_writer(register)

    def write_mask(wave: Wave, values: Array, lanes: Array | None) -> None:
        mask = mask_of(values if lanes is None else values & lanes)
        write(wave, mask)
        if also_exec:
            wave.set_pair(EXEC, mask)

    return write_mask
