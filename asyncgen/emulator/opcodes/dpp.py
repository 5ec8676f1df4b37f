"""Data-parallel primitives: an instruction's first source comes from another lane."""

from collections.abc import Callable
from typing import Any

import numpy as np

from asyncgen.emulator.decoding import Decoding, Reader
from asyncgen.emulator.values import LANES, WAVE_SIZE, Array
from asyncgen.emulator.wave import Wave

_COLUMN = LANES % 16
_ROW_START = LANES - _COLUMN


def quad_permutation(choices: Any) -> Array:
    lanes: Array = LANES & ~3 | np.array(choices)[LANES % 4]
    return lanes


# Each control gives the lane that each lane reads, or a number outside the wave if there is none.
_CONTROLS: dict[str, Callable[[Any], Any]] = {
    "quad_perm": quad_permutation,
    "row_shl": lambda n: np.where(_COLUMN + n < 16, LANES + n, -1),
    "row_shr": lambda n: np.where(n <= _COLUMN, LANES - n, -1),
    "row_ror": lambda n: _ROW_START + (_COLUMN - n) % 16,
    "row_mirror": lambda _: LANES ^ 15,
    "row_half_mirror": lambda _: LANES ^ 7,
    "row_newbcast": lambda n: _ROW_START + n,
    "row_bcast": lambda n: _ROW_START - 1 if n == 15 else np.where(LANES > 31, 31, -1),
    "wave_shl": lambda n: LANES + n,
    "wave_shr": lambda n: LANES - n,
    "wave_rol": lambda n: (LANES + n) % WAVE_SIZE,
    "wave_ror": lambda n: (LANES - n) % WAVE_SIZE,
}


class Dpp:
    def __init__(self, instruction: Decoding) -> None:
        control = next(name for name in _CONTROLS if name in instruction.modifiers)
        sources = _CONTROLS[control](instruction.take(control))
        self._exists: Array = (sources >= 0) & (sources < WAVE_SIZE)
        self._sources: Array = sources % WAVE_SIZE
        rows, banks = instruction.take("row_mask", 15), instruction.take("bank_mask", 15)
        self._enabled: Array = (rows >> LANES // 16 & banks >> _COLUMN // 4 & 1) == 1
        # The assembler sets the bit for bound_ctrl:0 as well as for bound_ctrl:1.
        self._reads_zero = instruction.take("bound_ctrl") is not None

    def _has_source(self, wave: Wave) -> Array:
        return self._exists if wave.active is None else self._exists & wave.active[self._sources]

    def moved(self, read: Reader) -> Reader:
        def read_moved(wave: Wave) -> Array:
            values: Array = read(wave)[self._sources]
            values[~self._has_source(wave)] = 0
            return values

        return read_moved

    def written(self, wave: Wave) -> Array:
        lanes = self._enabled if self._reads_zero else self._enabled & self._has_source(wave)
        return lanes if wave.active is None else lanes & wave.active
