"""What operations read and write: tensors in global memory, buffers in LDS, tiles in registers."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from asyncgen.graph.expressions import Index, Var
from asyncgen.kernel.resources import divide_up

THREAD = Var("thread", varying=True)
"""A lane's number in its workgroup."""
WORKGROUP = (Var("workgroup_x"), Var("workgroup_y"), Var("workgroup_z"))
WAVE_SIZE = 64

OPEN = 1 << 31
"""The bytes that an open window reaches."""
NOWHERE, NOWHERE_INLINE = 0xC000_0000, -2.0
"""An offset beyond any window, where loads give zero and stores do nothing, and the inline
constant that has its bits."""


class ElementType(NamedTuple):
    name: str
    bits: int

    def __repr__(self) -> str:
        return self.name


F32, F16, BF16 = ElementType("f32", 32), ElementType("f16", 16), ElementType("bf16", 16)
FP8, FP4, E8M0 = ElementType("fp8", 8), ElementType("fp4", 4), ElementType("e8m0", 8)


class Dimension(NamedTuple):
    size: Var
    tile: int
    """How much of it a workgroup takes at once."""
    multiple: int = 1
    """What the size is known to be a multiple of."""


@dataclass(frozen=True, repr=False)
class Tensor:
    """A matrix in global memory. Its name is that of its pointer argument."""

    name: str
    type: ElementType
    axes: tuple[Dimension, Dimension] = field(compare=False)
    """Elements lie side by side along the second."""
    stride: Index = field(compare=False)
    """In elements, along the first axis."""
    block: int = 1
    """How many places along the second axis share one element, as they share a scale."""
    needed: Index = field(default=1, compare=False)
    """Unless this holds, the tensor is not touched, and reads as zeros."""

    @property
    def tile_shape(self) -> tuple[int, int]:
        """The rows of a workgroup's tile, and the bytes in each."""
        rows, columns = self.axes
        return rows.tile, columns.tile // self.block * self.type.bits // 8

    def bytes_along(self, places: Index) -> Index:
        """The bytes that so many places along the second axis take."""
        return self._bytes(places // self.block)

    @property
    def stride_bytes(self) -> Index:
        return self._bytes(self.stride)

    def _bytes(self, elements: Index) -> Index:
        bits = self.type.bits
        return elements * (bits // 8) if bits >= 8 else elements // (8 // bits)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class Window:
    """A buffer descriptor that starts at one element of a tensor."""

    name: str
    tensor: Tensor
    origin: tuple[Index, Index] = field(default=(0, 0), compare=False)
    ragged: tuple[Dimension, ...] = field(default=(), compare=False)
    """The axes along which a tile here may pass the tensor's edge."""

    def room(self, axis: Dimension) -> Index:
        """How far the edge is."""
        return axis.size - self.origin[self.tensor.axes.index(axis)]

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class Buffer:
    """Room in LDS for a workgroup's tile of a tensor. Buffers do not overlap."""

    tensor: Tensor
    size: int = 0
    slot: int = 0
    offset: int = 0

    @property
    def name(self) -> str:
        return f"{self.tensor.name}.{self.slot}"

    def __repr__(self) -> str:
        return f"lds.{self.name}"


class Storage(enum.StrEnum):
    PACKED = "packed"
    SPREAD = "spread"
    """One element in each register."""
    ACCUMULATOR = "accumulator"


class Tile(NamedTuple):
    """Elements in registers. A workgroup's whole tile is lowered to pieces that share its name."""

    name: str
    type: ElementType
    elements: int = 0
    """In each lane. It is 0 for a whole tile."""
    at: tuple[Index, ...] = ()
    """Which piece this is."""
    storage: Storage = Storage.PACKED

    @property
    def registers(self) -> int:
        bits = self.type.bits if self.storage is Storage.PACKED else 32
        return divide_up(self.elements * bits, 32)

    def __repr__(self) -> str:
        return f"{self.name}{list(self.at) if self.at else ''}"


@dataclass(frozen=True, repr=False)
class Formula:
    """Arithmetic in f32 on each element: "add" or "mul" of two operands, or "fma" of three."""

    function: str
    operands: tuple[Elementwise, ...]

    def __repr__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.operands))})"


type Elementwise = Formula | Tile | Var | float


class Phase(enum.Enum):
    """Every LDS access reads this, and a barrier writes it, so that none passes a barrier."""

    LDS = "the time between two barriers"


type Datum = Var | Tile | Window | Buffer | Tensor | Phase
