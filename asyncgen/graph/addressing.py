"""From a place in a workgroup's tile to an offset in a window or an LDS buffer."""

import math

from asyncgen.graph.data import NOWHERE, THREAD, Tensor, Window
from asyncgen.graph.expressions import Index, select, separate
from asyncgen.graph.tiling import WIDEST, Place, Tiling

_BANK_BYTES = {"gfx950": 256}
_USUAL_BANK_BYTES = 128
"""The bytes after which LDS addresses return to the first bank."""


def guarded(window: Window, place: Place, offset: Index) -> Index:
    """The offset, or NOWHERE in the lanes whose place is past the tensor's edge."""
    for axis in window.ragged:
        offset = select(window.room(axis) - place[axis], offset, NOWHERE)
    return offset


def global_address(window: Window, place: Place) -> Index:
    """What all lanes share stays outside the guard, for the instruction's own offsets."""
    tensor = window.tensor
    row, column = (place[axis] for axis in tensor.axes)
    offset = row * tensor.stride_bytes + tensor.bytes_along(column)
    own, shared = separate(offset, lambda term: THREAD in term.variables)
    return guarded(window, place, own) + shared


def lds_address(tiling: Tiling, tensor: Tensor, place: Place) -> Index:
    row, column = (place[axis] for axis in tensor.axes)
    return row * tensor.tile_shape[1] + swizzle(tiling, tensor, row, tensor.bytes_along(column))


def swizzle(tiling: Tiling, tensor: Tensor, row: Index, byte: Index) -> Index:
    """Where LDS keeps a byte of a row. Applied twice, it gives the byte back.

    Neighbouring lanes read the same bytes of neighbouring rows, which would share banks. An
    XOR moves them apart, and unlike padding it also suits loads that go straight to LDS.
    """
    banks = _BANK_BYTES.get(tiling.target.name, _USUAL_BANK_BYTES)
    span = math.gcd(tensor.tile_shape[1], banks)
    together = tiling.rows_read_transposed(tensor)
    grain = banks // together if together else WIDEST
    if span <= grain or not (together or tensor.axes[1] == tiling.depth):
        return byte
    twist = row // (banks // span) % (span // grain) * grain
    if span == tensor.tile_shape[1]:
        return byte ^ twist
    return byte // span * span + (byte % span ^ twist)
