"""How a workgroup's tile of a matrix product is divided among waves, MFMAs and lanes."""

import enum
import itertools
from dataclasses import dataclass
from typing import NamedTuple

from asyncgen.graph.data import THREAD, WAVE_SIZE, Dimension, Tensor
from asyncgen.graph.expressions import Index, first_lane
from asyncgen.graph.mfma import Mfma
from asyncgen.isa.targets import Target
from asyncgen.kernel.resources import divide_up

WAVE = first_lane(THREAD // WAVE_SIZE)
WIDEST = 16
"""The most bytes that a lane moves with one instruction."""
TRANSPOSED_BITS, TRANSPOSING_LANES = 64, 16
"""What a transposing read from LDS gives a lane, and how many lanes trade elements in it."""
RUN = 4
"""How many results of an MFMA lie side by side in one lane."""
type Place = dict[Dimension, Index]
"""Coordinates within a workgroup's tile."""


class Path(enum.StrEnum):
    """How a factor gets from global memory to the registers that MFMAs read."""

    GLOBAL = "global"
    """Each wave loads its own fragments."""
    LDS = "lds"
    """The workgroup loads a tile to registers, and stores it to LDS."""
    DIRECT = "direct"
    """The workgroup loads a tile straight to LDS."""


class Copy(NamedTuple):
    """Bringing a tile to LDS takes each lane so many loads of so many bytes."""

    pieces: int
    width: int


class Patch(NamedTuple):
    """What a lane transposes on its way to LDS: so many rows of so many bytes, `pieces` times."""

    rows: int
    width: int
    pieces: int


@dataclass(frozen=True)
class Tiling:
    """Each wave computes a rectangle of the result, in blocks of one MFMA."""

    target: Target
    rows: Dimension
    columns: Dimension
    depth: Dimension
    waves: tuple[int, int]
    mfma: Mfma

    @property
    def threads(self) -> int:
        return self.waves[0] * self.waves[1] * WAVE_SIZE

    def blocks(self, axis: Dimension) -> int:
        """How many a wave has along the rows or the columns."""
        return axis.tile // (self.waves[axis == self.columns] * self.mfma.size)

    @property
    def accumulators(self) -> int:
        return self.blocks(self.rows) * self.blocks(self.columns)

    @property
    def parts(self) -> int:
        """How many MFMAs one fragment feeds.

        A sum may be taken in any order, so a lane can read 16 consecutive bytes and spend them on
        several MFMAs. Two steps a tile are kept, so that one loads while the other multiplies.
        """
        slices = self.depth.tile // self.mfma.depth
        fitting = (n for n in (4, 2) if n * self.mfma.input_registers * 4 <= WIDEST)
        return next((n for n in fitting if slices % n == 0 and slices > n), 1)

    @property
    def steps(self) -> int:
        """How many fragments lie along a tile's depth."""
        return self.depth.tile // (self.mfma.depth * self.parts)

    def side(self, tensor: Tensor) -> Dimension:
        """The axis of the result that a factor has."""
        return self.rows if self.rows in tensor.axes else self.columns

    def fragment_start(self, axis: Dimension, block: Index, step: Index, span: int) -> Place:
        """Where a lane's fragment starts, which covers `span` places along the depth."""
        groups = WAVE_SIZE // self.mfma.size
        across = self._block_start(axis, block) + THREAD % self.mfma.size
        return {axis: across, self.depth: (step * groups + self._group) * span}

    def result(self, accumulator: Index, element: int) -> Place:
        """Where an element of a lane's accumulator belongs.

        The factors reach the MFMA swapped, so that a lane's runs lie along rows.
        """
        across = self.blocks(self.columns)
        run = element // RUN * (WAVE_SIZE // self.mfma.size) + self._group
        column = self._block_start(self.columns, accumulator % across) + run * RUN + element % RUN
        row = self._block_start(self.rows, accumulator // across) + THREAD % self.mfma.size
        return {self.rows: row, self.columns: column}

    def copy(self, tensor: Tensor, path: Path) -> Copy:
        """The widest loads that keep every lane busy, or else the narrowest."""
        rows, length = tensor.tile_shape
        widths: tuple[int, ...] = (WIDEST, 8, 4)
        if path is Path.DIRECT:
            widths = (WIDEST, 4) if self.target.name == "gfx950" else (4,)
        fitting = (w for w in widths if length % w == 0 and rows * length % (w * self.threads) == 0)
        width = next(fitting, 4)
        return Copy(divide_up(rows * length, width * self.threads), width)

    def rows_read_transposed(self, tensor: Tensor) -> int:
        """How many elements along the depth a transposing read from LDS gives, if one is used."""
        can = self.target.name == "gfx950" and tensor.axes[0] == self.depth
        return TRANSPOSED_BITS // tensor.type.bits if can and tensor.type.bits < 32 else 0

    def patch(self, tensor: Tensor) -> Patch | None:
        """For a factor that is best transposed in registers, if its tile divides among lanes."""
        bits, (depth, length) = tensor.type.bits, tensor.tile_shape
        if tensor.axes[0] != self.depth or bits not in (8, 16) or self.rows_read_transposed(tensor):
            return None
        for rows, width in itertools.product((64 // bits, 32 // bits), (WIDEST, 8, 4)):
            pieces, rest = divmod(depth * length, rows * width * self.threads)
            if not (rest or depth % rows or length % width):
                return Patch(rows, width, pieces)
        return None

    def buffer_size(self, tensor: Tensor, path: Path) -> int:
        """Lanes that have nothing left to copy write zeros, past the tile."""
        pieces, width = self.copy(tensor, path)
        return pieces * width * self.threads

    @property
    def _group(self) -> Index:
        return THREAD % WAVE_SIZE // self.mfma.size

    def _block_start(self, axis: Dimension, block: Index) -> Index:
        wave = WAVE % self.waves[1] if axis == self.columns else WAVE // self.waves[1]
        return (wave * self.blocks(axis) + block) * self.mfma.size
