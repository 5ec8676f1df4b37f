"""Instructions for windows, and for transfers between global memory, LDS and registers."""

import functools
from collections.abc import Callable
from contextlib import ExitStack

from asyncgen import op
from asyncgen.graph.data import Buffer, Tile
from asyncgen.graph.errors import GraphError
from asyncgen.graph.expressions import Index, Var
from asyncgen.graph.lowering.indices import Code, Indices
from asyncgen.graph.operations import (
    LoadLDSTile,
    LoadTile,
    LoadTileToLDS,
    OpenWindow,
    SlideWindow,
    StoreLDSTile,
    StoreTile,
    is_gather,
)
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Register, reg
from asyncgen.ir.tokens import token

_M0 = reg("m0")
_RAW_BUFFER = 0x20000
"""The last word of a descriptor: 32-bit data, with no swizzling."""
_GATHERED_AT_ONCE = 8
_ZERO_BYTE = b"\x0c"
"""What selects a zero in v_perm_b32."""
_GLOBAL_WORDS = {32: "dword", 64: "dwordx2", 128: "dwordx4"}
_LDS_WORDS = {32: "b32", 64: "b64", 128: "b128"}
_GLOBAL_LOAD = ("buffer_load_", {4: "ubyte", 8: "ubyte", 16: "ushort", **_GLOBAL_WORDS})
_OPCODES = {
    LoadTile: _GLOBAL_LOAD,
    LoadTileToLDS: _GLOBAL_LOAD,
    StoreTile: ("buffer_store_", {8: "byte", 16: "short", **_GLOBAL_WORDS}),
    LoadLDSTile: ("ds_read_", {4: "u8", 8: "u8", 16: "u16", **_LDS_WORDS}),
    StoreLDSTile: ("ds_write_", {8: "b8", 16: "b16", **_LDS_WORDS}),
}
_TileTransfer = LoadTile | StoreTile | LoadLDSTile | StoreLDSTile


def open_window(indices: Indices, node: OpenWindow) -> Code:
    """The offset is worked out in 64 bits, so only a tile has to fit a window."""
    window, pointer = indices.register(node.window), indices.register(Var(node.window.tensor.name))
    with ExitStack() as scratch:
        base = pointer
        if node.row:
            row = yield from indices.held(node.row, scratch)
            stride = yield from indices.operand(node.stride, scratch)
            yield op.s_mul_i32(window[0], row, stride, comment=f"the window on {node.window}")
            yield op.s_mul_hi_u32(window[1], row, stride)
            yield op.s_add_u32(window[0], window[0], pointer[0])
            yield op.s_addc_u32(window[1], window[1], pointer[1])
            base = window
        if node.along or base is pointer:
            yield from _add(indices, window, base, node.along)
    yield from indices.compute(window[2], node.reach)
    yield op.s_mov_b32(window[3], _RAW_BUFFER)


def slide_window(indices: Indices, node: SlideWindow) -> Code:
    window = indices.register(node.window)
    yield from _add(indices, window, window, node.distance)
    yield from indices.compute(window[2], node.reach)


def _add(indices: Indices, to: Register, base: Register, distance: Index) -> Code:
    with ExitStack() as scratch:
        addend = yield from indices.operand(distance, scratch)
        yield op.s_add_u32(to[0], base[0], addend)
        yield op.s_addc_u32(to[1], base[1], 0)


def load_to_lds(indices: Indices, node: LoadTileToLDS) -> Code:
    opcode = _opcode(node)
    with ExitStack() as scratch:
        lanes, scalar, _ = node.split(node.addresses[0])
        address = yield from indices.held(lanes, scratch, vector=True)
        offset = yield from indices.inline(scalar, scratch)
        yield from indices.compute(_M0, node.destination)
        load = opcode(address, indices.register(node.window), offset, offen=True, lds=True)
        yield _on(load, node.buffer)


def transfer(indices: Indices, node: _TileTransfer) -> Code:
    registers = indices.register(node.tile)
    # It takes a register only if an address has to be computed.
    with indices.ctx.vgpr(name="an address") as spare:
        access = functools.partial(_access, indices, node, _opcode(node), spare)
        if isinstance(node, LoadTile | LoadLDSTile) and is_gather(node):
            yield from _gather(indices, node, registers, access)
            return
        if isinstance(node, StoreLDSTile) and node.column is not None:
            with indices.ctx.vgpr(node.bits // 32) as column:
                yield from _pick_column(indices, column, node.tile, node.column)
                yield from access(column, node.addresses[0])
            return
        width = max(node.bits // 32, 1)
        if width * len(node.addresses) != registers.width:
            raise GraphError(f"the addresses of a {type(node).__name__} do not cover {node.tile}")
        for number, address in enumerate(node.addresses):
            yield from access(registers[number * width : (number + 1) * width], address)


def _gather(
    indices: Indices,
    node: LoadTile | LoadLDSTile,
    registers: Register,
    access: Callable[[Register, Index], Code],
) -> Code:
    """Elements are packed by shifts: a d16 load clears the register's other half under ECC."""
    for first in range(0, len(node.addresses), _GATHERED_AT_ONCE):
        addresses = node.addresses[first : first + _GATHERED_AT_ONCE]
        with ExitStack() as scratch:
            elements = [scratch.enter_context(indices.ctx.vgpr()) for _ in addresses]
            for element, address in zip(elements, addresses, strict=True):
                yield from access(element, address)
            if node.bits == 4:
                shift = yield from indices.inline(node.shift, scratch)
                yield from (op.v_bfe_u32(element, element, shift, 4) for element in elements)
            for number, element in enumerate(elements):
                word, place = divmod(first + number, 32 // node.bits)
                if place:
                    lower = elements[number - 1] if place == 1 else registers[word]
                    yield op.v_lshl_or_b32(registers[word], element, place * node.bits, lower)


def _pick_column(indices: Indices, to: Register, tile: Tile, column: int) -> Code:
    """The tile has as many rows as `to` has elements."""
    registers, size = indices.register(tile), tile.type.bits // 8
    word, start = divmod(column * size, 4)
    rows = iter(list(registers)[word :: registers.width * size // (4 * to.width)])
    # This puts the element of two words side by side, with zeros above them.
    chosen = bytes(first + start + n for first in (0, 4) for n in range(size)).ljust(4, _ZERO_BYTE)
    with indices.ctx.sgpr(name="a selector") as selector, indices.ctx.vgpr() as high:
        yield op.s_mov_b32(selector, int.from_bytes(chosen, "little"))
        for part in to:
            for half in (part, high) if size == 1 else (part,):
                first, second = next(rows), next(rows)
                yield op.v_perm_b32(half, second, first, selector)
            if size == 1:
                yield op.v_lshl_or_b32(part, high, 16, part)


def _access(
    indices: Indices,
    node: _TileTransfer,
    opcode: Callable[..., Instruction],
    place: Register,
    data: Register,
    address: Index,
) -> Code:
    lanes, scalar, offset = node.split(address)
    modifiers = {"offset": offset} if offset else {}
    name = str(node.tile)
    if isinstance(lanes, Var) and lanes.varying:
        place = indices.register(lanes)
    else:
        yield from indices.compute(place, lanes)
    if isinstance(node, LoadLDSTile | StoreLDSTile):
        operands = (data, place) if isinstance(node, LoadLDSTile) else (place, data)
        yield _on(opcode(*operands, comment=name, **modifiers), node.buffer)
        return
    with ExitStack() as scratch:
        shared = yield from indices.inline(scalar, scratch)
        window = indices.register(node.window)
        yield opcode(data, place, window, shared, offen=True, comment=name, **modifiers)


def _opcode(node: _TileTransfer | LoadTileToLDS) -> Callable[..., Instruction]:
    stem, suffixes = _OPCODES[type(node)]
    if not node.addresses or node.bits not in suffixes:
        raise GraphError(f"a {type(node).__name__} needs addresses and a width; run LowerTiles")
    name = stem + suffixes[node.bits]
    if isinstance(node, LoadLDSTile) and node.transposed:
        name += f"_tr_b{node.tile.type.bits}"
    opcode: Callable[..., Instruction] = getattr(op, name)
    return opcode


def _on(access: Instruction, buffer: Buffer) -> Instruction:
    return access.on(token(buffer.name))
