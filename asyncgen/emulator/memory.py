"""Global memory, which is the caller's own arrays, and each wave's scratch."""

from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided

from asyncgen.emulator.errors import EmulatorError, Fault
from asyncgen.emulator.values import WAVE_SIZE, Array, poisoned
lazy from asyncgen.emulator.wave import Wave

# Each region has a slot of the 48-bit address space, far from any other.
_SLOT_BITS = 38
CODE_BASE, SHARED_BASE, PRIVATE_BASE = (slot << _SLOT_BITS for slot in (1, 2, 3))
_FIRST_SLOT = 4
_ALIGNMENT = 256


class Space(Protocol):
    """Memory that lanes reach. `starts` holds an address, and data a row of bytes, for each."""

    def read(self, wave: Wave, starts: Array, size: int, atomic: bool = False) -> Array: ...

    def write(self, wave: Wave, starts: Array, data: Array, atomic: bool = False) -> None: ...


class Windows(dict[int, Array]):
    """For each size, a view of an array whose row i holds that many items from i on."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __missing__(self, size: int) -> Array:
        shape = (max(len(self._array) - size + 1, 0), size)
        view = self[size] = as_strided(self._array, shape, self._array.strides * 2)
        return view


class _Region:
    """The bytes from an array's first element to its last."""

    def __init__(self, name: str, array: Array, slot: int) -> None:
        steps = list(zip(array.shape, array.strides, strict=True))
        if array.dtype.hasobject or not array.dtype.isnative:
            raise EmulatorError(f"{name} has the type {array.dtype}, which a GPU cannot read")
        if any(stride < 0 and length > 1 for length, stride in steps):
            raise EmulatorError(f"{name} has a negative stride; pass numpy.ascontiguousarray of it")
        self.name, self.writable = name, array.flags.writeable
        last = sum((length - 1) * stride for length, stride in steps)
        self.size = last + array.itemsize if array.size else 0
        # A multiple of 4 GiB falls inside the array, so that a lost carry shows.
        self.base = (2 * slot + 1 << _SLOT_BITS - 1) - self.size // 2 // _ALIGNMENT * _ALIGNMENT
        first = array[(*[slice(1)] * array.ndim, None)].reshape(-1).view(np.uint8)
        self.windows = Windows(as_strided(first, (self.size,), (1,)))
        self._run, self.axes = _runs(steps, array.itemsize)

    def spans(self, offsets: Array, size: int) -> bool:
        unsigned = offsets.view(np.uint64)  # So that a negative offset is too great as well.
        return bool(unsigned.item(unsigned.argmax()) + size <= self.size)

    def offsets(self, starts: Array, size: int) -> Array:
        offsets = starts - self.base
        if not self.spans(offsets, size):
            wrong = offsets[(offsets < 0) | (offsets > self.size - size)][0]
            raise Fault(
                f"it reaches {size} bytes at offset {wrong}, outside the {self.size} bytes "
                f"of {self.name}"
            )
        if self.axes and (missed := self._leaves_run(offsets, size)).any():
            # One run may still touch the next.
            missed = self._leaves_run(offsets[:, None] + np.arange(size), 1).any(axis=1)
            if missed.any():
                raise Fault(
                    f"it reaches {size} bytes at offset {offsets[missed][0]}, outside the "
                    f"elements of {self.name}, which is a view with gaps"
                )
        return offsets

    def _leaves_run(self, offsets: Array, size: int) -> Any:
        missed: Any = False
        for length, stride in self.axes:
            index, offsets = np.divmod(offsets, stride)
            missed |= index >= length
        return missed | (offsets > self._run - size)


def _runs(steps: list[tuple[int, int]], itemsize: int) -> tuple[int, list[tuple[int, int]]]:
    """The bytes that lie side by side, and the lengths and strides that repeat them, widest first.

    Where axes interleave, as only stride tricks make them, all that they span counts as one run.
    """
    run = extent = itemsize
    axes: list[tuple[int, int]] = []
    for length, stride in sorted(steps, key=lambda step: step[1]):
        if length > 1 and stride:
            is_solid = stride < extent or (stride == extent and not axes)
            extent += (length - 1) * stride
            run, axes = (extent, []) if is_solid else (run, [(length, stride), *axes])
    return run, axes


class GlobalMemory:
    def __init__(self) -> None:
        self._regions: dict[int, _Region] = {}

    def map(self, name: str, array: Array) -> int:
        """Give an array an address. Accesses go to the array itself."""
        slot = _FIRST_SLOT + len(self._regions)
        region = self._regions[slot] = _Region(name, array, slot)
        return region.base

    def _by_region(self, starts: Array, size: int) -> list[tuple[_Region, Array | slice, Array]]:
        """Each region that is reached, the lanes that reach it, and their offsets in it."""
        usual = self._regions.get(starts.item(0) >> _SLOT_BITS)
        if usual and not usual.axes and usual.spans(offsets := starts - usual.base, size):
            return [(usual, slice(None), offsets)]
        slots = starts >> _SLOT_BITS
        parts: list[tuple[_Region, Array | slice, Array]] = []
        for slot in sorted(set(slots.tolist())):
            lanes = slots == slot
            if slot not in self._regions:
                address = int(starts[lanes][0]) % 2**64
                raise Fault(f"it reaches the address {address:#x}, outside any argument")
            region = self._regions[slot]
            parts.append((region, lanes, region.offsets(starts[lanes], size)))
        return parts

    def read(self, wave: Wave, starts: Array, size: int, atomic: bool = False) -> Array:
        data = np.empty((len(starts), size), np.uint8)
        for region, lanes, offsets in self._by_region(starts, size):
            data[lanes] = region.windows[size][offsets]
        return data

    def write(self, wave: Wave, starts: Array, data: Array, atomic: bool = False) -> None:
        size = data.shape[1]
        for region, lanes, offsets in self._by_region(starts, size):
            if not region.writable:
                raise Fault(f"it writes to {region.name}, which is read-only")
            region.windows[size][offsets] = data[lanes]


class Scratch:
    """One wave's private memory, lane after lane."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._windows = Windows(poisoned(WAVE_SIZE * size))

    def starts(self, lanes: Array, offsets: Array, size: int) -> Array:
        """Where these lanes' own offsets lie."""
        outside = (offsets < 0) | (offsets > self._size - size)
        if outside.any():
            raise Fault(
                f"it reaches {size} bytes at offset {offsets[outside][0]}, outside the "
                f"{self._size} bytes of scratch that a lane has"
            )
        starts: Array = lanes * self._size + offsets
        return starts

    def read(self, wave: Wave, starts: Array, size: int, atomic: bool = False) -> Array:
        data: Array = self._windows[size][starts]
        return data

    def write(self, wave: Wave, starts: Array, data: Array, atomic: bool = False) -> None:
        self._windows[data.shape[1]][starts] = data
