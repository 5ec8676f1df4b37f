"""A kernel: a stream of instructions, with all that a launch needs around it."""

import math
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence

from asyncgen import op
from asyncgen.errors import AsyncgenError
from asyncgen.ir import pseudo
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.registers import Fixed, Register, numbered
from asyncgen.isa.numbers import as_integer
from asyncgen.kernel import packaging
from asyncgen.kernel.arguments import SEGMENT, lay_out
from asyncgen.kernel.checks import check_identifier, require_gfx9
from asyncgen.kernel.lds import Lds, LdsBuffer
from asyncgen.kernel.resources import LARGEST_BLOCK, Usage, measure
from asyncgen.runtime.context import Context
from asyncgen.runtime.values import Value
from schedulers.stream import Producer

_ID_BITS = 10


class UnknownArgumentError(AsyncgenError, KeyError):
    """Also a KeyError, as from any mapping."""

    __str__ = AsyncgenError.__str__  # KeyError would put the message in quotes.


class Ids:
    """The registers that hold a position, as `x`, `y` and `z`."""

    def __init__(self, name: str, registers: Fixed) -> None:
        self._name, self.registers = name, registers

    def _along(self, axis: int) -> Fixed:
        if axis >= self.registers.width:
            raise AsyncgenError(f"this kernel's block has no {'xyz'[axis]} dimension")
        return self.registers[axis]

    @property
    def x(self) -> Fixed:
        return self._along(0)

    @property
    def y(self) -> Fixed:
        return self._along(1)

    @property
    def z(self) -> Fixed:
        return self._along(2)

    def __repr__(self) -> str:
        return f"<{self._name}, whose registers are {self._name}.x and so on>"


class _Arguments(dict[str, Value]):
    def __init__(self, kernel: str, values: Mapping[str, Value]) -> None:
        super().__init__(values)
        self._kernel = kernel

    def __missing__(self, name: str) -> Value:
        raise UnknownArgumentError(
            f"{self._kernel} has no argument {name!r}; it has {', '.join(self) or 'none'}"
        )


class Kernel:
    """The one kernel of a context. Make it before issuing anything, then schedule `define(...)`.

    `args` gives each argument's name and type, in order: a scalar such as "u32" or "f32", or a
    pointer such as "f32*" or "const void*". `block` is the lanes of a workgroup, in up to three
    dimensions. Raises AsyncgenError for a target, name, type or block that cannot work.
    """

    def __init__(
        self,
        ctx: Context,
        name: str,
        args: Mapping[str, str] | None = None,
        *,
        block: int | Sequence[int] = 64,
    ) -> None:
        require_gfx9(ctx, "Kernel")
        check_identifier("a kernel", name)
        self.ctx = ctx
        self.name = pseudo.check_symbol(name)
        self.block = _block_shape(block)
        self._arguments = lay_out({} if args is None else args)
        if ctx.unique("@kernel") != "@kernel_0":
            raise AsyncgenError(f"a context holds one kernel; make another context for {name}")
        self.workgroup_id = Ids("workgroup_id", numbered("s", SEGMENT.width, 3))
        """The workgroup's position in the grid, in SGPRs."""
        self.lane_id = Ids("lane_id", numbered("v", 0, len(self.block)))
        """The lane's position in its workgroup, in VGPRs."""
        ctx.reserve(SEGMENT, self.workgroup_id.registers, self.lane_id.registers)
        values = {a.name: ctx.sgpr(a.width, name=a.name) for a in self._arguments.values()}
        self.args: dict[str, Value] = _Arguments(name, values)
        """The SGPRs of each argument. One that is freed before the kernel starts is not loaded."""
        self._lds = Lds(ctx.target)
        self._usage: Usage | None = None

    def lds(self, name: str, size: int, *, slots: int = 1, align: int = 16) -> LdsBuffer:
        """A buffer of `size` bytes, or a ring of `slots` of them, for the rest of the kernel.

        Raises AsyncgenError if LDS runs out.
        """
        if self._usage:
            raise AsyncgenError(f"{self.name} has ended, and its descriptor has been written")
        self.ctx.deferrals.refuse("kernel.lds")
        return self._lds.allocate(name, size, slots, align)

    def load(self, name: str, into: Register) -> list[Instruction]:
        """Load an argument again, or late, so that it need not hold SGPRs all along."""
        self.args[name]  # Raises if there is none.
        return self._arguments[name].load(into)

    async def define(self, *body: Producer) -> AsyncIterator[Producer]:
        """The whole program: loading the arguments, `body`, `s_endpgm`, descriptor and metadata.

        Raises RegisterError at its end if a workgroup needs more registers than there are.
        """
        target = self.ctx.target
        interface = packaging.Interface(
            target, self.name, tuple(self._arguments.values()), self.block
        )
        yield _verbatim(packaging.header(interface))
        yield pseudo.label(self.name)
        loads = [self.load(name, to) for name, to in self.args.items() if not to.whole.freed]
        # All the loads go first, so that one wait serves them.
        yield [code[0] for code in loads]
        yield self._unpack_lane_id()
        yield [code[1:] for code in loads]
        yield body
        yield op.s_endpgm()
        for form in self.ctx.panel.routes:
            if "scratch" in form.traits or form.name.startswith("s_scratch"):
                raise AsyncgenError(f"{self.name} uses {form.name}, but a Kernel has no scratch")
        usage = measure(target, self.ctx.pressure.extent, self._lds.size, math.prod(self.block))
        self._usage = usage
        yield pseudo.comment(
            f"{usage.vgprs} VGPRs, {usage.agprs} AGPRs, {usage.sgprs} SGPRs, {usage.lds} bytes of "
            f"LDS; occupancy {usage.occupancy}, limited by {usage.limited_by}"
        )
        yield _verbatim(packaging.footer(interface, usage))

    @property
    def usage(self) -> Usage:
        """Registers, LDS and occupancy. Raises AsyncgenError until `define` has been scheduled."""
        if self._usage is None:
            raise AsyncgenError(f"what {self.name} uses is known once define() has been scheduled")
        return self._usage

    def _unpack_lane_id(self) -> Iterator[Instruction]:
        """After gfx908, the hardware packs all three into v0."""
        ids = self.lane_id.registers
        if ids.width > 1 and self.ctx.target.name != "gfx908":
            for axis in reversed(range(ids.width)):
                yield op.v_bfe_u32(ids[axis], ids[0], axis * _ID_BITS, _ID_BITS)


def _verbatim(lines: Iterable[str]) -> list[Instruction]:
    return [pseudo.pseudo(pseudo.DIRECTIVE, line) for line in lines]


def _block_shape(block: int | Sequence[int]) -> tuple[int, ...]:
    given = block if isinstance(block, Sequence) else [block]
    shape = tuple(as_integer(size) or 0 for size in given)
    if not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise AsyncgenError(f"a block is one to three positive integers, not {block!r}")
    if math.prod(shape) > LARGEST_BLOCK:
        raise AsyncgenError(f"a block has at most {LARGEST_BLOCK} lanes, not {math.prod(shape)}")
    return shape
