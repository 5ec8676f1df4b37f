"""Instructions for multiplies and for arithmetic on tiles."""

from collections.abc import Generator
from contextlib import ExitStack

from asyncgen import op
from asyncgen.graph.data import BF16, F16, F32, Elementwise, Formula, Storage, Tile
from asyncgen.graph.errors import GraphError
from asyncgen.graph.expressions import Var
from asyncgen.graph.lowering.indices import Code, Indices
from asyncgen.graph.operations import AssignTile, Multiply
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Register, reg
from asyncgen.kernel import copy
from schedulers import Producer

_VCC = reg("vcc")
_FUNCTIONS = {"add": op.v_add_f32, "mul": op.v_mul_f32, "fma": op.v_fma_f32}
_HIGH_HALF, _BF16_HALF_STEP, _QUIET = 0xFFFF_0000, 0x7FFF, 0x40_0000


def multiply(indices: Indices, node: Multiply) -> Code:
    if not isinstance(node.part, int):
        raise GraphError(f"registers cannot be indexed by {node.part}; run UnrollLoops")
    width, accumulator = node.mfma.input_registers, indices.register(node.accumulator)
    part = slice(node.part * width, (node.part + 1) * width)
    # Swapped, so that each lane gets neighbours in a row; see Tiling.result.
    factors = (indices.register(tile)[part] for tile in reversed(node.factors))
    scales = map(indices.register, reversed(node.scales))
    opcode = getattr(op, node.mfma.opcode)
    yield opcode(accumulator, *factors, accumulator, *scales, **node.mfma.modifiers)


def assign_tile(indices: Indices, node: AssignTile) -> Producer:
    tile, value = node.tile, node.value
    if isinstance(value, Tile) and (value.type, value.storage) == (tile.type, tile.storage):
        return copy(indices.ctx, indices.register(tile), indices.register(value))
    if isinstance(value, Formula) and value.function == "fma" and tile.type == F16:
        return _fma_to_f16(indices, tile, value)
    return _by_elements(indices, node)


def _fma_to_f16(indices: Indices, tile: Tile, fma: Formula) -> Code:
    """These opcodes round and pack as well."""
    registers = indices.register(tile)
    for element in range(tile.elements):
        to, is_high = _half(tile, registers, element)
        with ExitStack() as scratch:
            operands = []
            for operand in fma.operands:
                operands.append((yield from _evaluate(indices, operand, element, scratch, None)))
            yield (op.v_fma_mixhi_f16 if is_high else op.v_fma_mixlo_f16)(to, *operands)


def _by_elements(indices: Indices, node: AssignTile) -> Code:
    tile, registers = node.tile, indices.register(node.tile)
    _check_type(tile)
    together = tile.elements // tile.registers
    is_spare = tile.storage is not Storage.ACCUMULATOR and tile not in node.reads
    for word in range(tile.registers):
        to = registers[word]
        with ExitStack() as scratch:
            values: list[Register | float] = []
            for element in range(word * together, (word + 1) * together):
                into = to if is_spare and not values else None
                values.append((yield from _evaluate(indices, node.value, element, scratch, into)))
            if tile.storage is Storage.ACCUMULATOR:
                yield op.v_accvgpr_write_b32(to, values[0])
            elif tile.type == F16:
                yield from _to_f16(indices, to, values)
            elif tile.type == BF16:
                yield from _to_bf16(indices, to, values)
            elif values[0] is not to:
                yield op.v_mov_b32(to, values[0])


def _evaluate(
    indices: Indices, value: Elementwise, element: int, scratch: ExitStack, to: Register | None
) -> Generator[Instruction, None, Register | float]:
    """One element in f32. If that takes an instruction, the result is in `to` or a new register."""
    if isinstance(value, Var):
        return indices.register(value)
    if not isinstance(value, Tile | Formula):
        return value
    if isinstance(value, Tile) and value.type == F32 and value.storage is not Storage.ACCUMULATOR:
        return indices.register(value)[element]
    if to is None:
        to = scratch.enter_context(indices.ctx.vgpr())
    if isinstance(value, Tile):
        yield _to_f32(to, value, indices.register(value), element)
        return to
    match value:
        case Formula("mul", (Var() as factor, Tile() as tile)) if tile.type == F16:
            # This converts as it multiplies.
            source, is_high = _half(tile, indices.register(tile), element)
            scalar = indices.register(factor)
            yield op.v_fma_mix_f32(
                to, scalar, source, 0, op_sel=(0, is_high, 0), op_sel_hi=(0, 1, 0)
            )
            return to
    with ExitStack() as inner:
        operands: list[Register | float] = []
        for operand in value.operands:
            into = None if any(earlier is to for earlier in operands) else to
            operands.append((yield from _evaluate(indices, operand, element, inner, into)))
        yield _FUNCTIONS[value.function](to, *operands)
    return to


def _to_f32(to: Register, tile: Tile, registers: Register, element: int) -> Instruction:
    _check_type(tile)
    if tile.storage is Storage.ACCUMULATOR:
        return op.v_accvgpr_read_b32(to, registers[element])
    source, is_high = _half(tile, registers, element)
    if tile.type == F16 and is_high:
        return op.v_cvt_f32_f16(to, source, src0_sel="WORD_1")
    if tile.type == F16:
        return op.v_cvt_f32_f16(to, source)
    return op.v_and_b32(to, _HIGH_HALF, source) if is_high else op.v_lshlrev_b32(to, 16, source)


def _half(tile: Tile, registers: Register, element: int) -> tuple[Register, int]:
    """The register that holds a 16-bit element, and which half of it."""
    word, half = divmod(element, tile.elements // tile.registers)
    return registers[word], half


def _to_f16(indices: Indices, to: Register, values: list[Register | float]) -> Code:
    yield op.v_cvt_f16_f32(to, values[0])
    if len(values) == 2:
        with indices.ctx.vgpr() as high:
            yield op.v_cvt_f16_f32(high, values[1])
            yield op.v_pack_b32_f16(to, to, high)


def _to_bf16(indices: Indices, to: Register, values: list[Register | float]) -> Code:
    ctx = indices.ctx
    if ctx.target.name == "gfx950":
        yield op.v_cvt_pk_bf16_f32(to, values[0], values[-1])
        return
    for is_high, value in enumerate(values):
        with ctx.vgpr() as rounded, ctx.vgpr() as quiet:
            # Round to even by adding just under half a step, and the lowest bit that is kept.
            yield op.v_bfe_u32(rounded, value, 16, 1)
            yield op.v_add_u32(rounded, value, rounded)
            yield op.v_add_u32(rounded, _BF16_HALF_STEP, rounded)
            # That could carry a NaN into infinity or zero.
            yield op.v_or_b32(quiet, _QUIET, value)
            yield op.v_cmp_u_f32(_VCC, value, value)
            yield op.v_cndmask_b32(rounded, rounded, quiet, _VCC)
            yield op.v_lshrrev_b32(rounded if is_high else to, 16, rounded)
            if is_high:
                yield op.v_lshl_or_b32(to, rounded, 16, to)


def _check_type(tile: Tile) -> None:
    if tile.type not in (F32, F16, BF16):
        raise GraphError(f"{tile} is {tile.type}, but arithmetic takes f32, f16 and bf16")
