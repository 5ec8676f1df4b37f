"""The state of one wave."""

import enum
from typing import NamedTuple

import numpy as np

from asyncgen.emulator.counters import Counters
from asyncgen.emulator.lds import Lds
from asyncgen.emulator.memory import GlobalMemory, Scratch
from asyncgen.emulator.values import ALL_LANES, POISON, WAVE_SIZE, WORD, Array, lanes_of
from asyncgen.ir import masks
from asyncgen.isa.targets import Target
lazy from asyncgen.emulator.program import Step

# Where each file starts in `Wave.scalars` or `Wave.vectors`.
SCALAR_FILES = {"s": 0, "flat_scratch": 102, "xnack_mask": 104, "vcc": 106, "m0": 108, "exec": 110}
VECTOR_FILES = {"v": 0, "a": masks.FILE_SIZE["v"]}
VCC, M0, EXEC = (SCALAR_FILES[name] for name in ("vcc", "m0", "exec"))


class Pause(enum.Enum):
    """Why a wave cannot simply go on to its next instruction."""

    BARRIER = enum.auto()
    END = enum.auto()
    NEW_SETTINGS = enum.auto()


class Settings(NamedTuple):
    """State that changes what instructions mean. They are decoded once for each value of it."""

    mode: int
    """The MODE register."""
    indexed: int = 0
    """After `s_set_gpr_idx_on`, a bit each for src0, src1, src2 and dst."""
    displacement: int = 0


class Wave:
    def __init__(
        self,
        index: int,
        target: Target,
        settings: Settings,
        memory: GlobalMemory,
        lds: Lds,
        scratch: Scratch,
    ) -> None:
        self.index, self.settings = index, settings
        self.memory, self.lds, self.scratch = memory, lds, scratch
        self.pc = 0
        self.pause: Pause | None = None
        self.clock = 0
        self.counters = Counters(target.counters)
        self.scalars = [POISON] * (EXEC + 2)
        self.scc = True
        self.vectors = np.full((2 * VECTOR_FILES["a"], WAVE_SIZE), POISON, np.uint32)
        self.active: Array | None = None
        """EXEC as one bool a lane, or None while all lanes are on."""
        self.cached_store: Step | None = None
        """A scalar store that has not been written back."""

    def pair(self, index: int) -> int:
        return self.scalars[index] | self.scalars[index + 1] << 32

    def set_pair(self, index: int, value: int) -> None:
        self.scalars[index : index + 2] = value & WORD, value >> 32 & WORD

    def follow_exec(self) -> None:
        """Call after any write to EXEC."""
        mask = self.pair(EXEC)
        self.active = None if mask == ALL_LANES else lanes_of(mask)
