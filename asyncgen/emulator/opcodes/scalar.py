"""Scalar arithmetic, on Python's integers."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from asyncgen.emulator.decoding import Decoder, Decoding, Run, scalar_index, scalar_writer
from asyncgen.emulator.errors import Fault
from asyncgen.emulator.values import ALL_LANES, WORD, signed
from asyncgen.emulator.wave import EXEC, M0, SCALAR_FILES, Wave

Function = Callable[..., Any]


@dataclass(frozen=True)
class Operation:
    sources: str
    """A type for each operand that it reads, or "scc" or "dst" for an implicit one.
    "k" before a type marks a 16-bit immediate."""
    function: Function
    scc: Function | None = None
    """SCC, from the result before it is cut to size and from the sources."""

    def __call__(self, instruction: Decoding) -> Run:
        function, condition = self.function, self.scc
        destination = instruction.role("dst")
        operands = iter(instruction.operands[destination is not None :])
        readers = [
            _reader(instruction, kind, destination if kind == "dst" else operands)
            for kind in self.sources.split()
        ]
        write = scalar_writer(destination) if destination else None

        def run(wave: Wave) -> None:
            sources = [read(wave) for read in readers]
            result = function(*sources)
            if write:
                write(wave, result)
            if condition:
                wave.scc = condition(result, *sources)

        return run


def _reader(instruction: Decoding, kind: str, operands: Any) -> Callable[[Wave], int]:
    if kind == "scc":
        return lambda wave: wave.scc
    if kind == "dst":
        read, bits = instruction.scalar(operands), 32 * operands.width
    elif kind[0] == "k":
        read, bits = instruction.scalar(next(operands) & 0xFFFF), 16
    else:
        read, bits = instruction.scalar(next(operands), kind), int(kind[1:])
    if kind.lstrip("k")[0] in "id":
        return lambda wave: signed(read(wave), bits)
    return read


def _nonzero(bits: int) -> Function:
    return lambda result, *sources: result % (1 << bits) != 0


def _carries(result: int, *sources: int) -> bool:
    return not 0 <= result <= WORD


def _overflows(result: int, *sources: int) -> bool:
    return result != signed(result, 32)


def _itself(result: int, *sources: int) -> bool:
    return bool(result)


def _lowest_one(value: int) -> int:
    return (value & -value).bit_length() - 1


def _leading_zeros(value: int, bits: int) -> int:
    return bits - value.bit_length() if value else -1


def _field(value: int, control: int, bits: int, extend: bool) -> int:
    width = min(control >> 16 & 127, bits)
    field = value >> control % bits & (1 << width) - 1
    return signed(field, width) if extend and width else field


def _by_quads(value: int, bits: int, step: int, mark: int) -> int:
    return sum(mark << step * quad for quad in range(bits // 4) if value >> 4 * quad & 15)


_LOGIC: dict[str, Function] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
_EXEC_LOGIC: dict[str, Function] = _LOGIC | {
    "andn1": lambda a, b: ~a & b,
    "orn1": lambda a, b: ~a | b,
}
_RELATIONS = {name: getattr(operator, name) for name in ("eq", "gt", "ge", "lt", "le")} | {
    "lg": operator.ne
}


def _of_width(bits: int) -> dict[str, Operation]:
    b, i, u, nonzero = f"b{bits}", f"i{bits}", f"u{bits}", _nonzero(bits)
    ones = (1 << bits) - 1
    return {
        **{f"{name}_{b}": Operation(f"{b} {b}", f, nonzero) for name, f in _LOGIC.items()},
        f"mov_{b}": Operation(b, int),
        f"cmov_{b}": Operation(f"{b} dst scc", lambda a, old, scc: a if scc else old),
        f"cselect_{b}": Operation(f"{b} {b} scc", lambda a, b, scc: a if scc else b),
        f"not_{b}": Operation(b, operator.invert, nonzero),
        f"lshl_{b}": Operation(f"{b} b32", lambda a, n: a << n % bits, nonzero),
        f"lshr_{b}": Operation(f"{b} b32", lambda a, n: a >> n % bits, nonzero),
        f"ashr_{i}": Operation(f"{i} b32", lambda a, n: a >> n % bits, nonzero),
        f"bfm_{b}": Operation("b32 b32", lambda n, at: (1 << n % bits) - 1 << at % bits),
        f"bfe_{u}": Operation(f"{u} b32", lambda a, c: _field(a, c, bits, False), nonzero),
        f"bfe_{i}": Operation(f"{i} b32", lambda a, c: _field(a, c, bits, True), nonzero),
        f"brev_{b}": Operation(b, lambda a: int(f"{a:0{bits}b}"[::-1], 2)),
        f"bcnt0_i32_{b}": Operation(b, lambda a: bits - a.bit_count(), nonzero),
        f"bcnt1_i32_{b}": Operation(b, int.bit_count, nonzero),
        f"ff0_i32_{b}": Operation(b, lambda a: _lowest_one(a ^ ones)),
        f"ff1_i32_{b}": Operation(b, _lowest_one),
        f"flbit_i32_{b}": Operation(b, lambda a: _leading_zeros(a, bits)),
        "flbit_i32" + "_i64" * (bits == 64): Operation(
            i, lambda a: _leading_zeros(max(a, ~a), bits)
        ),
        f"bitset0_{b}": Operation("b32 dst", lambda n, old: old & ~(1 << n % bits)),
        f"bitset1_{b}": Operation("b32 dst", lambda n, old: old | 1 << n % bits),
        f"bitcmp0_{b}": Operation(f"{b} b32", lambda a, n: ~a >> n % bits & 1, _itself),
        f"bitcmp1_{b}": Operation(f"{b} b32", lambda a, n: a >> n % bits & 1, _itself),
        f"wqm_{b}": Operation(b, lambda a: _by_quads(a, bits, 4, 15), nonzero),
        f"quadmask_{b}": Operation(b, lambda a: _by_quads(a, bits, 1, 1), nonzero),
    }


def _of_sign(sign: str) -> dict[str, Operation]:
    t = f"{sign}32"
    spills = _overflows if sign == "i" else _carries
    return {
        f"add_{t}": Operation(f"{t} {t}", operator.add, spills),
        f"sub_{t}": Operation(f"{t} {t}", operator.sub, spills),
        f"min_{t}": Operation(f"{t} {t}", min, lambda result, a, b: a < b),
        f"max_{t}": Operation(f"{t} {t}", max, lambda result, a, b: a > b),
        f"mul_hi_{t}": Operation(f"{t} {t}", lambda a, b: a * b >> 32),
        **{f"cmp_{n}_{t}": Operation(f"{t} {t}", f, _itself) for n, f in _RELATIONS.items()},
        **{f"cmpk_{n}_{t}": Operation(f"{t} k{sign}16", f, _itself) for n, f in _RELATIONS.items()},
    }


def _shift_and_add(shift: int) -> Operation:
    return Operation("u32 u32", lambda a, b: (a << shift) + b, _carries)


_OPERATIONS = {
    **_of_width(32),
    **_of_width(64),
    **_of_sign("i"),
    **_of_sign("u"),
    **{f"lshl{shift}_add_u32": _shift_and_add(shift) for shift in (1, 2, 3, 4)},
    "addc_u32": Operation("u32 u32 scc", lambda a, b, carry: a + b + carry, _carries),
    "subb_u32": Operation("u32 u32 scc", lambda a, b, borrow: a - b - borrow, _carries),
    "mul_i32": Operation("u32 u32", operator.mul),
    "abs_i32": Operation("i32", abs, _nonzero(32)),
    "absdiff_i32": Operation("i32 i32", lambda a, b: abs(signed(a - b, 32)), _nonzero(32)),
    "sext_i32_i8": Operation("b32", lambda a: signed(a, 8)),
    "sext_i32_i16": Operation("b32", lambda a: signed(a, 16)),
    "movk_i32": Operation("ki16", int),
    "cmovk_i32": Operation("ki16 dst scc", lambda a, old, scc: a if scc else old),
    "addk_i32": Operation("dst ki16", operator.add, _overflows),
    "mulk_i32": Operation("dst ki16", operator.mul),
    "cmp_eq_u64": Operation("u64 u64", operator.eq, _itself),
    "cmp_lg_u64": Operation("u64 u64", operator.ne, _itself),
    "pack_ll_b32_b16": Operation("b32 b32", lambda a, b: a & 0xFFFF | b << 16),
    "pack_lh_b32_b16": Operation("b32 b32", lambda a, b: a & 0xFFFF | b >> 16 << 16),
    "pack_hh_b32_b16": Operation("b32 b32", lambda a, b: a >> 16 | b >> 16 << 16),
    "bitreplicate_b64_b32": Operation("b32", lambda a: 3 * int(f"{a:b}", 4)),
}


def _change_exec(instruction: Decoding) -> Run:
    _, logic, variant, _ = instruction.name.split("_")
    function, saves = _EXEC_LOGIC[logic], variant == "saveexec"
    write = scalar_writer(instruction.operands[0])
    read = instruction.scalar(instruction.operands[1], "b64")

    def run(wave: Wave) -> None:
        old = wave.pair(EXEC)
        new = function(read(wave), old) & ALL_LANES
        write(wave, old if saves else new)
        wave.set_pair(EXEC, new)
        wave.scc = new != 0

    return run


def _move_relative(instruction: Decoding) -> Run:
    destination, source = instruction.operands
    width, moves_source = destination.width, "movrels" in instruction.name
    read = instruction.scalar(source, f"b{32 * width}")
    fixed = scalar_index(source if moves_source else destination)
    write = scalar_writer(destination)

    def run(wave: Wave) -> None:
        index = fixed + wave.scalars[M0]
        if index + width > SCALAR_FILES["flat_scratch"]:
            raise Fault(f"m0 is {wave.scalars[M0]}, which leads past the last SGPR")
        if moves_source:
            write(wave, wave.pair(index))
        elif width == 2:
            wave.set_pair(index, read(wave))
        else:
            wave.scalars[index] = read(wave)

    return run


DECODERS: dict[str, Decoder] = {
    **{f"s_{name}": operation for name, operation in _OPERATIONS.items()},
    **{f"s_{logic}_saveexec_b64": _change_exec for logic in _EXEC_LOGIC},
    **{f"s_{logic}_wrexec_b64": _change_exec for logic in ("andn1", "andn2")},
    **{f"s_movrel{side}_b{bits}": _move_relative for side in "sd" for bits in (32, 64)},
}
