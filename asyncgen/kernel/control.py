"""Loops and conditionals. Each makes its own labels, and holds Lock.Branch from start to end.

The public functions check their arguments at once, so that a mistake is raised at its own line.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator

from asyncgen import op
from asyncgen.errors import InstructionError
from asyncgen.ir import masks
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.ir.locks import Lock
from asyncgen.ir.pseudo import label, lock, unlock
from asyncgen.ir.registers import Register, reg
from asyncgen.isa.numbers import as_integer
from asyncgen.kernel.attribution import as_callers
from asyncgen.kernel.checks import require_context, require_gfx9
from asyncgen.kernel.copying import is_scalar
from asyncgen.runtime.context import Context
from schedulers.stream import Producer

type Condition = Producer | Register
"""Code that sets SCC or VCC, or a scalar register that holds the answer."""

_EXEC, _VCC = reg("exec"), reg("vcc")
_SIGNED = range(-(2**31), 2**31)


def repeat(ctx: Context, count: int | Register, *body: Producer) -> AsyncIterator[Producer]:
    """Run `body` `count` times, or not at all if that is zero or less.

    `count` is a number or an SGPR, which is read once, as a signed integer.
    """
    require_context(ctx, "repeat")
    trips = _bound("count", count)

    async def counted() -> AsyncGenerator[Producer]:
        with ctx.sgpr(name="trips left") as left:
            for item in _for_range(ctx, left, trips, 0, -1, body):
                yield item

    return as_callers(counted())


def for_range(
    ctx: Context,
    index: Register,
    start: int | Register,
    stop: int | Register,
    *body: Producer,
    step: int = 1,
) -> AsyncIterator[Producer]:
    """Run `body` with the SGPR `index` at each value of `range(start, stop, step)`.

    The bounds are signed 32-bit numbers or SGPRs. `stop` is read on every trip, and the index that
    ends the loop must fit in 32 bits too.
    """
    require_context(ctx, "for_range")
    if not _is_scalar_of(index, 1):
        raise InstructionError(f"a loop's index is one SGPR, not {index!r}")
    first, limit, stride = _bound("start", start), _bound("stop", stop), as_integer(step)
    if not stride or stride not in _SIGNED:
        raise InstructionError(f"a loop's step is a 32-bit integer other than 0, not {step!r}")
    if limit is index:
        raise InstructionError(f"the index {index} cannot be its own stop")
    if isinstance(first, int) and isinstance(limit, int):
        last = first + len(range(first, limit, stride)) * stride
        if last not in _SIGNED:
            raise InstructionError(f"the loop would end at index {last}, which overflows 32 bits")

    async def loop() -> AsyncGenerator[Producer]:
        for item in _for_range(ctx, index, first, limit, stride, body):
            yield item

    return as_callers(loop())


def _for_range(
    ctx: Context,
    index: Register,
    start: int | Register,
    stop: int | Register,
    step: int,
    body: Producer,
) -> Iterator[Producer]:
    top, end = _labels(ctx, "loop", "", "_end")
    goes_on = (op.s_cmp_lt_i32 if step > 0 else op.s_cmp_gt_i32)(index, stop)
    surely_runs = isinstance(start, int) and isinstance(stop, int) and (stop - start) * step > 0
    yield op.s_mov_b32(index, start).lock(Lock.Branch)
    if not surely_runs:
        yield goes_on
        yield op.s_cbranch_scc0(end)
    yield top
    yield body
    yield op.s_add_i32(index, index, step)
    yield goes_on
    yield op.s_cbranch_scc1(top)
    if not surely_runs:
        yield end
    yield unlock()


def while_loop(ctx: Context, condition: Condition, *body: Producer) -> AsyncIterator[Producer]:
    """Run `body` while `condition` holds. It is tested before each trip, as by `if_scalar`."""
    require_context(ctx, "while_loop")
    test = _scalar_test(ctx, condition)

    async def loop() -> AsyncGenerator[Producer]:
        top, end = _labels(ctx, "while", "", "_end")
        yield lock(Lock.Branch)
        yield top
        yield test
        yield op.s_cbranch_scc0(end)
        yield body
        yield op.s_branch(top)
        yield end
        yield unlock()

    return as_callers(loop())


def if_scalar(
    ctx: Context, condition: Condition, *then: Producer, otherwise: Producer | None = None
) -> AsyncIterator[Producer]:
    """The whole wave runs either `then` or `otherwise`.

    `condition` is code that sets SCC, such as `op.s_cmp_lt_u32(i, n)`, or one or two SGPRs, which
    count as true unless they are zero.
    """
    require_context(ctx, "if_scalar")
    test = _scalar_test(ctx, condition)

    async def branches() -> AsyncGenerator[Producer]:
        other, end = _labels(ctx, "if", "_else", "_end")
        yield lock(Lock.Branch)
        yield test
        yield op.s_cbranch_scc0(end if otherwise is None else other)
        yield then
        if otherwise is not None:
            yield op.s_branch(end)
            yield other
            yield otherwise
        yield end
        yield unlock()

    return as_callers(branches())


def if_lanes(
    ctx: Context, condition: Condition, *then: Producer, otherwise: Producer | None = None
) -> AsyncIterator[Producer]:
    """Each active lane runs either `then` or `otherwise`, and EXEC is restored afterwards.

    `condition` is code that sets VCC, such as `op.v_cmp_lt_u32("vcc", i, n)`, or a pair of SGPRs
    with a bit for each lane. A side that no lane takes is skipped, scalar instructions and all.
    """
    require_gfx9(ctx, "if_lanes")
    test: Producer
    if not isinstance(condition, Register):
        mask: Register = _VCC
        test = _setting(ctx, condition, masks.VCC)
    elif _is_scalar_of(condition, 2):
        mask, test = condition, ()
    else:
        raise InstructionError(f"a mask of lanes is a pair of SGPRs, not {condition!r}")

    async def branches() -> AsyncGenerator[Producer]:
        other, end = _labels(ctx, "lanes", "_else", "_end")
        yield lock(Lock.Branch)
        yield test
        with ctx.sgpr(2, name="saved EXEC") as saved:
            yield op.s_and_saveexec_b64(saved, mask)
            yield op.s_cbranch_execz(end if otherwise is None else other)
            yield then
            if otherwise is not None:
                yield other
                yield op.s_andn2_b64(_EXEC, saved, _EXEC)
                yield op.s_cbranch_execz(end)
                yield otherwise
            yield end
            yield op.s_mov_b64(_EXEC, saved)
        yield unlock()

    return as_callers(branches())


def _scalar_test(ctx: Context, condition: Condition) -> Producer:
    if not isinstance(condition, Register):
        return _setting(ctx, condition, masks.SCC)
    if _is_scalar_of(condition, 1):
        return op.s_cmp_lg_u32(condition, 0)
    if _is_scalar_of(condition, 2):
        return op.s_cmp_lg_u64(condition, 0)
    raise InstructionError(
        f"a scalar condition is one or two SGPRs, not {condition!r}; for lanes, use if_lanes"
    )


def _setting(ctx: Context, condition: Producer, flag: int) -> Producer:
    """`condition`, checked to write `flag` if its instructions can be seen without running it."""
    given = [condition] if isinstance(condition, Instruction) else condition
    name = masks.describe(flag)
    if isinstance(given, bool | int | str) or given in (None, [], ()):
        raise InstructionError(f"a condition is a register or code that sets {name}, not {given!r}")
    if not isinstance(given, list | tuple) or not all(isinstance(i, Instruction) for i in given):
        return condition

    async def checked() -> AsyncIterator[Producer]:
        written = 0
        for instruction in given:
            written |= ctx.peek(instruction).effects.writes
            yield instruction
        if written & flag != flag:
            raise InstructionError(f"the condition {cite(given[-1])} does not set {name}")

    return checked()


def _labels(ctx: Context, kind: str, *suffixes: str) -> list[Instruction]:
    stem = ctx.unique(f".L{kind}")
    return [label(stem + suffix) for suffix in suffixes]


def _is_scalar_of(register: object, width: int) -> bool:
    return isinstance(register, Register) and is_scalar(register) and register.width == width


def _bound(role: str, given: int | Register) -> int | Register:
    if _is_scalar_of(given, 1):
        return given
    number = as_integer(given)
    if number is None or number not in _SIGNED:
        is_wide = isinstance(given, Register) and given.width > 1
        raise InstructionError(
            f"a loop's {role} is a signed 32-bit integer or one SGPR, not {given!r}"
            + ", which is several registers" * is_wide
        )
    return number
