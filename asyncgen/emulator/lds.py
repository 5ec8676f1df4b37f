"""A workgroup's LDS, and the races in it.

Every byte records which waves have used it, and how, since the last barrier. A race is therefore
found whichever wave happens to run first. An access that is still in flight at a barrier may
happen on either side of it, so its record is carried over.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from asyncgen.emulator.errors import Fault
from asyncgen.emulator.memory import Windows
from asyncgen.emulator.values import Array, poisoned
lazy from asyncgen.emulator.counters import Flight
lazy from asyncgen.emulator.wave import Wave

# A byte's record has a field of 16 bits for each way of use, with a bit for each wave.
_READ, _WRITE, _ATOMIC, _LANDING = (1 << 16 * field for field in range(4))
_ALL_WAVES = 0xFFFF
_CONFLICTS = {
    _READ: _WRITE | _ATOMIC,
    _WRITE: _READ | _WRITE | _ATOMIC,
    _ATOMIC: _READ | _WRITE,
}
_VERBS = {_READ: "reads", _WRITE: "writes", _ATOMIC: "updates"}
_REMEMBERED = 4096
"""How many accesses are kept, only so that an error can name the other line."""


class Access(NamedTuple):
    wave: int
    use: int
    starts: Array
    size: int
    flight: Flight
    before_barrier: bool = False

    @property
    def marks(self) -> int:
        lands = self.use == _WRITE and self.flight.step.to_lds
        return (self.use | _LANDING * lands) << self.wave

    def covers(self, addresses: Array) -> bool:
        distances = addresses[:, None] - self.starts
        return bool(((distances >= 0) & (distances < self.size)).any())


class Lds:
    def __init__(self, size: int) -> None:
        self._size = size
        self._bytes = Windows(poisoned(size))
        self._all_records = np.zeros(size, np.uint64)
        self._records = Windows(self._all_records)
        self._history: deque[Access] = deque(maxlen=_REMEMBERED)

    def read(self, wave: Wave, starts: Array, size: int, atomic: bool = False) -> Array:
        self._enter(wave, _ATOMIC if atomic else _READ, starts, size)
        data: Array = self._bytes[size][starts]
        return data

    def write(self, wave: Wave, starts: Array, data: Array, atomic: bool = False) -> None:
        self._enter(wave, _ATOMIC if atomic else _WRITE, starts, data.shape[1], data)
        self._bytes[data.shape[1]][starts] = data

    def pass_barrier(self, waves: Iterable[Wave]) -> None:
        self._all_records.fill(0)
        self._history.clear()
        for wave in waves:
            for access in wave.counters.lds_accesses():
                self._records[access.size][access.starts] |= np.uint64(access.marks)
                self._history.append(access._replace(before_barrier=True))

    def _enter(
        self, wave: Wave, use: int, starts: Array, size: int, data: Array | None = None
    ) -> None:
        try:
            records = self._records[size][starts]
        except IndexError:
            raise Fault(
                f"it reaches {size} bytes at address {starts.max()}, outside the "
                f"{self._size} bytes of LDS that the workgroup has"
            ) from None
        flight = wave.counters.latest
        if use == _ATOMIC and flight.step.compares:
            use = _READ  # A compare-and-swap loop starts with a plain read, which may be stale.
        access = Access(wave.index, use, starts, size, flight)
        others = _CONFLICTS[use] * (_ALL_WAVES ^ 1 << wave.index)
        # A wave's loads to LDS keep their order among themselves, but not with its other accesses.
        own = 0 if flight.step.to_lds else _LANDING << wave.index
        if np.count_nonzero(records & (others | own)):
            self._check_landed(wave, access, records & own)
            records &= ~np.uint64(own)
            clashes = records & others
            if data is not None and use == _WRITE:  # Waves may all write one value.
                clashes[self._bytes[size][starts] == data] &= ~np.uint64(_WRITE * _ALL_WAVES)
            if clashes.any():
                raise Fault(self._describe_race(access, clashes))
        records |= access.marks
        self._records[size][starts] = records
        flight.lds_accesses[use, starts.tobytes()] = access
        self._history.append(access)

    def _check_landed(self, wave: Wave, access: Access, landings: Array) -> None:
        addresses = _addresses(access, landings)
        for load in wave.counters.lds_accesses():
            if load.flight.step.to_lds and load.covers(addresses):
                raise Fault(
                    f"it {_VERBS[access.use]} LDS that {load.flight.step} may still be filling; "
                    f"it needs {wave.counters.wait_for(load.flight)} first"
                )

    def _describe_race(self, access: Access, clashes: Array) -> str:
        address, clash = _addresses(access, clashes)[:1], int(clashes[clashes != 0][0])
        start = f"it {_VERBS[access.use]} LDS address {address[0]}, which wave"
        for other in reversed(self._history):
            if other.marks & clash and other.covers(address):
                why = "with no barrier between them"
                if other.before_barrier:
                    why = "and had not waited for before the barrier"
                return f"{start} {other.wave} {_VERBS[other.use]} with {other.flight.step} {why}"
        return f"{start} {(clash.bit_length() - 1) % 16} uses with no barrier between them"


def _addresses(access: Access, chosen: Array) -> Array:
    lanes, offsets = np.nonzero(chosen)
    addresses: Array = access.starts[lanes] + offsets
    return addresses
