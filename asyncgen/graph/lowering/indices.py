"""Instructions for index expressions: scalar ones, unless the lanes differ.

SCC and VCC need no lock here. The instruction that reads one always directly follows the one that
sets it, and the engine holds other writers back in between.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack

from asyncgen import op
from asyncgen.graph.data import NOWHERE, NOWHERE_INLINE, Datum
from asyncgen.graph.errors import GraphError
from asyncgen.graph.expressions import (
    Call,
    Index,
    Var,
    is_varying,
    separate,
    terms_of,
    without_constant,
)
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Register, reg
from asyncgen.isa.numbers import INLINE_INTEGERS
from asyncgen.kernel.resources import divide_up
from asyncgen.runtime.context import Context

type Code = Iterator[Instruction]
type Operand = Register | int

_VCC = reg("vcc")
type _Binary = Callable[[Register, Operand, Operand], Instruction]
_BINARY: dict[str, tuple[_Binary, _Binary]] = {
    "add": (op.s_add_i32, op.v_add_u32),
    "sub": (op.s_sub_i32, op.v_sub_u32),
    "mul": (op.s_mul_i32, op.v_mul_lo_u32),
    "mul_high": (op.s_mul_hi_u32, op.v_mul_hi_u32),
    "and": (op.s_and_b32, op.v_and_b32),
    "xor": (op.s_xor_b32, op.v_xor_b32),
    "shift_left": (op.s_lshl_b32, lambda to, value, by: op.v_lshlrev_b32(to, by, value)),
    "shift_right": (op.s_lshr_b32, lambda to, value, by: op.v_lshrrev_b32(to, by, value)),
}


class Indices:
    """`scratch` parameters own the registers that hold values in between."""

    def __init__(self, ctx: Context, registers: Mapping[Datum, Register]) -> None:
        self.ctx = ctx
        self._registers = registers

    def register(self, datum: Datum) -> Register:
        try:
            return self._registers[datum]
        except KeyError:
            raise GraphError(f"{datum} is read, but is no argument and nothing writes it") from None

    def operand(self, index: Index, scratch: ExitStack) -> Generator[Instruction, None, Operand]:
        """The value, as a number or in a register."""
        if isinstance(index, int):
            return index
        return (yield from self.held(index, scratch))

    def inline(self, index: Index, scratch: ExitStack) -> Generator[Instruction, None, Operand]:
        """As `operand`, for where no literal is allowed."""
        if isinstance(index, int) and index in INLINE_INTEGERS:
            return index
        return (yield from self.held(index, scratch))

    def held(
        self, index: Index, scratch: ExitStack, vector: bool = False
    ) -> Generator[Instruction, None, Register]:
        """The value in a register. With `vector`, that is a VGPR even if all lanes agree."""
        if isinstance(index, Var) and (index.varying or not vector):
            return self.register(index)
        make = self.ctx.vgpr if vector or is_varying(index) else self.ctx.sgpr
        register = scratch.enter_context(make())
        yield from self.compute(register, index)
        return register

    def compute(self, to: Register, index: Index) -> Code:
        """`to` may be written before the last operand is read, so must not be among them."""
        vector = to.file == "v"
        if is_varying(index) and not vector:
            raise GraphError(f"{index} differs between lanes, but a scalar is needed")
        with ExitStack() as scratch:
            if isinstance(index, int | Var) or vector != index.varying:
                value = yield from self.operand(index, scratch)
                yield (op.v_mov_b32 if vector else op.s_mov_b32)(to, value)
            elif isinstance(index, Call):
                yield from self._call(to, index, scratch)
            else:
                yield from self._sum(to, index, scratch)

    def test(self, condition: Index, vector: bool = False) -> Code:
        """Sets SCC, or with `vector` VCC, where the condition is positive."""
        core, constant = without_constant(condition)
        if is_varying(core) and not vector:
            raise GraphError(f"{condition} differs between lanes, but a scalar is needed")
        with ExitStack() as scratch:
            value = yield from self.held(core, scratch, vector)
            if vector:
                yield op.v_cmp_lt_i32(_VCC, -constant, value)
            else:
                yield op.s_cmp_lt_i32(-constant, value)

    def _sum(self, to: Register, index: Index, scratch: ExitStack) -> Code:
        own, start = separate(index, lambda term: term.varying == (to.file == "v"))
        so_far = yield from self.operand(start, scratch)
        # Positive terms first, which saves subtracting from zero.
        for term, factor in sorted(terms_of(own)[0], key=lambda pair: pair[1] < 0):
            with ExitStack() as inner:
                is_first = isinstance(so_far, int) and not so_far and factor > 0
                if is_first and factor != 1:
                    value = yield from self.held(term, inner)
                    yield from self._scale(to, value, factor)
                    so_far = to
                    continue
                if is_first:
                    so_far = yield from self.held(term, scratch)
                    continue
                value = yield from self.held(term * abs(factor), inner)
                yield from self._binary("add" if factor > 0 else "sub", to, so_far, value)
                so_far = to

    def _call(self, to: Register, call: Call, scratch: ExitStack) -> Code:
        first, *rest = call.arguments
        if call.function == "select":
            yield from self._select(to, first, rest[0], rest[1], scratch)
            return
        value = yield from self.operand(first, scratch)
        if call.function == "first_lane":
            yield op.v_readfirstlane_b32(to, value)
            return
        other = yield from self.operand(rest[0], scratch)
        if call.function not in ("div", "mod"):
            yield from self._binary(call.function, to, value, other)
            return
        assert isinstance(other, int)
        if call.function == "div":
            yield from self._divide(to, value, other)
        elif other.bit_count() == 1:
            yield from self._binary("and", to, other - 1, value)
        else:
            yield from self._divide(to, value, other)
            yield from self._scale(to, to, other)
            yield from self._binary("sub", to, value, to)

    def _select(
        self, to: Register, condition: Index, chosen: Index, otherwise: Index, scratch: ExitStack
    ) -> Code:
        if to.file != "v":
            yes = yield from self.operand(chosen, scratch)
            no = yield from self.inline(otherwise, scratch)
            yield from self.test(condition)
            yield op.s_cselect_b32(to, yes, no)
            return
        # VCC takes the constant bus, so neither value can be a scalar or a literal.
        yes = yield from self.held(chosen, scratch, vector=True)
        other: Register | float = NOWHERE_INLINE
        if otherwise != NOWHERE:
            other = yield from self.held(otherwise, scratch, vector=True)
        yield from self.test(condition, vector=True)
        yield op.v_cndmask_b32(to, other, yes, _VCC)

    def _scale(self, to: Register, value: Operand, factor: int) -> Code:
        if factor.bit_count() == 1:
            return self._binary("shift_left", to, value, factor.bit_length() - 1)
        return self._binary("mul", to, value, factor)

    def _divide(self, to: Register, value: Operand, divisor: int) -> Code:
        bits = (divisor - 1).bit_length()
        if divisor.bit_count() > 1:
            # Multiplying by the reciprocal, rounded up, is exact for every value below 2**31.
            yield from self._binary("mul_high", to, value, divide_up(1 << 31 + bits, divisor))
            value, bits = to, bits - 1
        yield from self._binary("shift_right", to, value, bits)

    def _binary(self, function: str, to: Register, left: Operand, right: Operand) -> Code:
        scalar, vector = _BINARY[function]
        if to.file != "v":
            yield scalar(to, left, right)
            return
        with ExitStack() as scratch:
            if isinstance(left, int) and function.startswith("mul"):
                left = yield from self.inline(left, scratch)
            if isinstance(right, int):
                right = yield from self.inline(right, scratch)
            yield vector(to, left, right)
