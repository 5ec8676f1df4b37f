"""Copies between registers of any kind and width, and fills them with constants."""

import numbers
import struct
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

from asyncgen import op
from asyncgen.errors import InstructionError
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Fixed, Register
from asyncgen.isa.numbers import INLINE_INTEGERS, as_integer, encode
from asyncgen.kernel.attribution import as_callers
from asyncgen.kernel.checks import require_gfx9
from asyncgen.kernel.scalars import find_scalar
from asyncgen.runtime.context import Context
from asyncgen.runtime.values import Value
from schedulers.stream import Producer

_Move = tuple[Register, Register | int]
_HAVE_V_MOV_B64 = ("gfx942", "gfx950")


def is_scalar(register: Register) -> bool:
    """Whether it holds one value for the whole wave, as SGPRs, VCC, EXEC and M0 do."""
    return register.file not in ("v", "a")


def copy(
    ctx: Context,
    destination: Register,
    source: Register | float,
    type: str | None = None,
    *,
    uniform: bool = False,
) -> AsyncIterator[Producer]:
    """Copy registers of equal width, which may overlap, or fill `destination` with a number.

    A number goes to each element of `type`, which by default has 32 bits. A copy from VGPRs or
    AGPRs to SGPRs takes the first active lane, and needs `uniform=True` to say that this is meant.
    Raises InstructionError if the two sides do not fit.
    """
    require_gfx9(ctx, "copy")
    if not isinstance(destination, Register):
        raise InstructionError(f"a copy goes to a register, not {destination!r}")
    if type is not None and destination.width * 4 % find_scalar(type).size:
        raise InstructionError(f"{destination} does not hold a whole number of {type}")
    if not isinstance(source, Register | numbers.Real):
        raise InstructionError(f"a copy comes from a register or a number, not {source!r}")
    if not isinstance(source, Register):
        return as_callers(_issue(ctx, list(_fills(destination, source, type))))
    if source.width != destination.width:
        raise InstructionError(
            f"cannot copy {source} to {destination}: "
            f"their widths are {source.width} and {destination.width}"
        )
    if is_scalar(destination) and not is_scalar(source) and not uniform:
        raise InstructionError(
            f"copying {source} to {destination} keeps only the first active lane; "
            "pass uniform=True if that is meant"
        )
    return as_callers(_issue(ctx, _moves(ctx, destination, source)))


def _fills(destination: Register, number: float, type: str | None) -> Iterator[_Move]:
    if type is None:
        integer = as_integer(number)
        type = "f32" if integer is None else "i32" if integer < 0 else "u32"
    element = find_scalar(type).pack(number)
    data = element * (destination.width * 4 // len(element))
    at = 0
    while at < destination.width:
        pair = int.from_bytes(data[at * 4 : at * 4 + 8], "little", signed=True)
        if is_scalar(destination) and _starts_pair(destination, at) and pair in INLINE_INTEGERS:
            yield destination[at : at + 2], pair
            at += 2
        else:
            (word,) = struct.unpack_from("<i", data, at * 4)
            yield destination[at], word if word in INLINE_INTEGERS else word % 2**32
            at += 1


def _moves(ctx: Context, destination: Register, source: Register) -> list[_Move]:
    (home, to), (source_home, start) = _place(destination), _place(source)
    if home == source_home and to == start:
        return []
    if is_scalar(destination):
        has_pairs = is_scalar(source)
    else:
        has_pairs = "a" not in (destination.file, source.file) and (
            ctx.target.name in _HAVE_V_MOV_B64
        )
    moves: list[_Move] = []
    at = 0
    while at < destination.width:
        width = 2 if has_pairs and _starts_pair(destination, at) and _starts_pair(source, at) else 1
        moves.append((destination[at : at + width], source[at : at + width]))
        at += width
    # As in memmove, a copy upward starts from the top.
    return moves[::-1] if home == source_home and to > start else moves


def _place(register: Register) -> tuple[object, int]:
    """What it is part of, and where. Only parts of the same thing can overlap."""
    if isinstance(register, Value):
        return register.whole, register.offset
    assert isinstance(register, Fixed)
    return register.file, register.index


def _starts_pair(register: Register, at: int) -> bool:
    aligned = not isinstance(register, Value) or register.whole.alignment > 1
    return aligned and at + 2 <= register.width and (_place(register)[1] + at) % 2 == 0


async def _issue(ctx: Context, moves: list[_Move]) -> AsyncGenerator[Instruction]:
    # A value that is never issued takes no register.
    with ctx.vgpr(name="a copy's temporary") as temporary:
        held: Register | int | None = None
        for destination, source in moves:
            if not _needs_vgpr(ctx, destination, source):
                yield _move(destination, source)
                continue
            if source != held:
                yield _move(temporary, held := source)
            yield _move(destination, temporary)


def _needs_vgpr(ctx: Context, destination: Register, source: Register | int) -> bool:
    if destination.file != "a":
        return is_scalar(destination) and isinstance(source, Register) and source.file == "a"
    if isinstance(source, int):
        return encode(source, "b32").needs != "inline"
    return ctx.target.name == "gfx908" and source.file != "v"


def _move(destination: Register, source: Register | int) -> Instruction:
    origin = source.file if isinstance(source, Register) else ""
    if destination.file == "a":
        move = op.v_accvgpr_mov_b32 if origin == "a" else op.v_accvgpr_write_b32
    elif origin == "a":
        move = op.v_accvgpr_read_b32
    elif destination.file == "v":
        move = op.v_mov_b64 if destination.width == 2 else op.v_mov_b32
    elif origin == "v":
        move = op.v_readfirstlane_b32
    else:
        move = op.s_mov_b64 if destination.width == 2 else op.s_mov_b32
    return move(destination, source)
