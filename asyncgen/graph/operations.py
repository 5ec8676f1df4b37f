"""The nodes of a control graph. Each is immutable, and knows what it reads and writes."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from asyncgen.graph.data import Buffer, Datum, Elementwise, Formula, Phase, Tensor, Tile, Window
from asyncgen.graph.expressions import (
    Expr,
    Index,
    Substitution,
    Var,
    is_varying,
    separate,
    without_constant,
)
from asyncgen.graph.mfma import Mfma

_STORES = (Tile, Window, Buffer)


@dataclass(frozen=True)
class Operation:
    written: ClassVar[tuple[str, ...]] = ()
    """The fields that it only writes."""
    updated: ClassVar[tuple[str, ...]] = ()
    """The fields that it reads and writes."""

    @functools.cached_property
    def reads(self) -> tuple[Datum, ...]:
        fields = [getattr(self, name) for name in self.fields() if name not in self.written]
        return tuple(dict.fromkeys((*_data_in(fields), *self._also_read())))

    @functools.cached_property
    def writes(self) -> tuple[Datum, ...]:
        fields = (getattr(self, name) for name in self.written + self.updated)
        return (*fields, *self._also_written())

    def _also_read(self) -> tuple[Datum, ...]:
        return ()

    def _also_written(self) -> tuple[Datum, ...]:
        return ()

    @classmethod
    def fields(cls) -> tuple[str, ...]:
        return cls.__match_args__

    def mapped(self, change: Callable[[Any], Any]) -> Self:
        """A copy with `change` applied to each field, and within tuples and formulas."""
        return type(self)(*[_map(getattr(self, name), change) for name in self.fields()])

    def substituted(self, substitute: Substitution) -> Self:
        def change(item: Any) -> Any:
            if isinstance(item, Tile):
                return item._replace(at=tuple(map(substitute, item.at)))
            return substitute(item) if isinstance(item, Expr) else item

        return self.mapped(change)


def _map(item: Any, change: Callable[[Any], Any]) -> Any:
    if type(item) is tuple:
        return tuple([_map(part, change) for part in item])
    if isinstance(item, Formula):
        return Formula(item.function, _map(item.operands, change))
    return change(item)


def _data_in(items: Iterable[Any]) -> list[Datum]:
    data: list[Datum] = []
    for item in items:
        if isinstance(item, Expr):
            data += item.variables
        elif isinstance(item, _STORES):
            data.append(item)
        elif isinstance(item, Formula):
            data += _data_in(item.operands)
        elif type(item) is tuple:
            data += _data_in(item)
    return data


@dataclass(frozen=True)
class Container(Operation):
    """An operation that has a body."""


@dataclass(frozen=True)
class Kernel(Container):
    name: str = "kernel"
    arguments: tuple[tuple[str, str], ...] = ()
    """The name and type of each, as `asyncgen.kernel.Kernel` takes them."""
    threads: int = 64


@dataclass(frozen=True)
class Scope(Container):
    """Keeps its body together: other nodes are ordered against the whole of it."""

    name: str = ""
    in_order: bool = False
    """Whether its body keeps even the orderings that no data needs."""


@dataclass(frozen=True)
class Conditional(Container):
    """Runs its body if the condition, which all lanes share, is positive."""

    condition: Index
    name: str = "if"


@dataclass(frozen=True)
class Loop(Container):
    """Runs its body with the counter at 0, `step` and so on below `stop`, and at least once."""

    counter: Var
    stop: Index
    step: int = 1
    unroll: bool = True
    """Whether UnrollLoops may, if `stop` is a number."""
    written = ("counter",)


@dataclass(frozen=True)
class SetCoordinate(Container):
    """Gives a coordinate a value within its body."""

    coordinate: Var
    value: Index
    written = ("coordinate",)


@dataclass(frozen=True)
class Assign(Operation):
    variable: Var
    value: Index
    written = ("variable",)


@dataclass(frozen=True)
class AssignTile(Operation):
    tile: Tile
    value: Elementwise
    written = ("tile",)


@dataclass(frozen=True)
class Contraction(Operation):
    """The product of two whole tiles, summed over the axis that their tensors share."""

    result: Tile
    factors: tuple[Tile, Tile]
    scales: tuple[Tile, ...] = ()
    written = ("result",)


@dataclass(frozen=True)
class Multiply(Operation):
    """One MFMA. A fragment may hold the inputs of several, and `part` says which."""

    accumulator: Tile
    factors: tuple[Tile, Tile]
    scales: tuple[Tile, ...]
    part: Index
    mfma: Mfma
    updated = ("accumulator",)


@dataclass(frozen=True)
class Barrier(Operation):
    def _also_written(self) -> tuple[Datum, ...]:
        return (Phase.LDS,)


@dataclass(frozen=True)
class OpenWindow(Operation):
    """Points a window at a row of its tensor, and so many bytes along it."""

    window: Window
    row: Index
    stride: Index
    along: Index
    reach: Index
    written = ("window",)

    def _also_read(self) -> tuple[Datum, ...]:
        return (Var(self.window.tensor.name),)


@dataclass(frozen=True)
class SlideWindow(Operation):
    window: Window
    distance: Index
    reach: Index
    updated = ("window",)


class Transfer(Operation):
    """A load or store. Each lane moves `bits` at each address, or a whole tile if there is none."""

    addresses: tuple[Index, ...]
    bits: int
    offset_limit: ClassVar[int]
    """The instruction's own offset is below this."""

    @property
    def tensor(self) -> Tensor:
        """The one whose elements it moves."""
        return next(d.tensor for d in self.reads + self.writes if isinstance(d, Window | Buffer))

    def split(self, address: Index) -> tuple[Index, Index, int]:
        """An address as a vector register, a scalar register and the instruction's offset."""
        offset = without_constant(address)[1] % self.offset_limit
        if isinstance(self, LDSTransfer):
            return address - offset, 0, offset
        return *separate(address - offset, is_varying), offset


class LDSTransfer(Transfer):
    """Its addresses count from the start of its buffer, until PlaceBuffers has run."""

    buffer: Buffer
    offset_limit = 1 << 16

    def _also_read(self) -> tuple[Datum, ...]:
        return (Phase.LDS,)


@dataclass(frozen=True)
class LoadTile(Transfer):
    tile: Tile
    window: Window
    addresses: tuple[Index, ...] = ()
    bits: int = 0
    shift: Index = 0
    """Where in its byte a 4-bit element starts."""
    written = ("tile",)
    offset_limit = 1 << 12

    def _also_read(self) -> tuple[Datum, ...]:
        return (self.window.tensor,)


@dataclass(frozen=True)
class StoreTile(Transfer):
    tile: Tile
    window: Window
    addresses: tuple[Index, ...] = ()
    bits: int = 0
    offset_limit = 1 << 12

    def _also_written(self) -> tuple[Datum, ...]:
        return (self.window.tensor,)


@dataclass(frozen=True)
class LoadLDSTile(LDSTransfer):
    tile: Tile
    buffer: Buffer
    addresses: tuple[Index, ...] = ()
    bits: int = 0
    shift: Index = 0
    transposed: bool = False
    """Whether each 16 lanes read rows of 16 elements, and each of them gets one column."""
    written = ("tile",)


@dataclass(frozen=True)
class StoreLDSTile(LDSTransfer):
    tile: Tile
    buffer: Buffer
    addresses: tuple[Index, ...] = ()
    bits: int = 0
    column: int | None = None
    """With this, a lane holds the rows of a matrix, and stores only that column."""
    written = ("buffer",)


@dataclass(frozen=True)
class LoadTileToLDS(Transfer):
    """From global memory straight to LDS, where a wave's lanes land side by side."""

    buffer: Buffer
    window: Window
    addresses: tuple[Index, ...] = ()
    bits: int = 0
    destination: Index = 0
    written = ("buffer",)
    offset_limit = 1  # An offset would move the destination too.

    def _also_read(self) -> tuple[Datum, ...]:
        return (self.window.tensor, Phase.LDS)


def is_gather(load: LoadTile | LoadLDSTile) -> bool:
    """Whether it loads elements one by one that then share registers."""
    return len(load.addresses) > load.tile.registers
