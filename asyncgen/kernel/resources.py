"""What a compute unit has, what a kernel takes of it, and how many waves then fit.

The figures are those of LLVM 22's AMDGPUBaseInfo.cpp.
"""

from collections.abc import Mapping
from typing import NamedTuple

from asyncgen.errors import RegisterError
from asyncgen.isa.targets import SPECIAL_SGPRS, Target

LARGEST_BLOCK = 1024
_SIMDS = 4
_BARRIERS = 16
_WAVES_BY_SGPRS = ((80, 10), (88, 9), (100, 8), (108, 7))


class ComputeUnit(NamedTuple):
    waves: int
    """The most on one SIMD."""
    vgprs: int
    """For each lane of a SIMD, shared among its waves."""
    vgpr_granule: int
    unified: bool
    """Whether AGPRs are cut from the same file, or have a twin of it."""
    lds: int
    lds_granule: int


_CDNA2 = ComputeUnit(8, 512, 8, True, 64 * 1024, 512)
COMPUTE_UNITS = {
    "gfx908": ComputeUnit(10, 256, 4, False, 64 * 1024, 512),
    "gfx90a": _CDNA2,
    "gfx942": _CDNA2,
    "gfx950": _CDNA2._replace(lds=160 * 1024, lds_granule=1280),
}


class Usage(NamedTuple):
    """What a kernel asks for."""

    vgprs: int
    agprs: int
    sgprs: int
    lds: int
    """In bytes, for each workgroup."""
    total_vgprs: int
    """VGPRs and AGPRs, as the register file counts them."""
    total_sgprs: int
    """With the special registers."""
    occupancy: int
    """The most waves that one SIMD can hold at once."""
    limited_by: str
    """What decides the occupancy: "wave slots", "VGPRs", "SGPRs" or "LDS"."""

    @property
    def accumulator_offset(self) -> int:
        """Where the AGPRs start in a unified file."""
        return _accumulator_offset(self.vgprs)


def measure(target: Target, registers: Mapping[str, int], lds: int, block: int) -> Usage:
    """The usage of a kernel with so many registers of each file, bytes of LDS and lanes.

    Raises RegisterError if one workgroup does not fit on a compute unit.
    """
    unit = COMPUTE_UNITS[target.name]
    vgprs, agprs, sgprs = registers["v"], registers["a"], registers["s"]
    total = _accumulator_offset(vgprs) + agprs if unit.unified and agprs else max(vgprs, agprs)
    total_sgprs = sgprs + SPECIAL_SGPRS  # All are kept, so any code may name them.
    waves = divide_up(block, target.wave_size)
    by_vgprs = unit.vgprs // round_up(max(total, 1), unit.vgpr_granule)
    if by_vgprs < (needed := divide_up(waves, _SIMDS)):
        most = unit.vgprs // needed // unit.vgpr_granule * unit.vgpr_granule
        raise RegisterError(
            f"a block of {block} lanes puts {needed} waves on a SIMD, which on {target.name} "
            f"leaves each {most} vector registers, but {vgprs} VGPRs and {agprs} AGPRs take "
            f"{total}; use fewer registers or a smaller block"
        )
    groups = unit.waves * _SIMDS // waves
    if waves > 1:  # A lone wave needs no barrier.
        groups = min(groups, _BARRIERS)
    by_lds = unit.lds // round_up(lds, unit.lds_granule) if lds else groups
    limits = {
        "wave slots": divide_up(groups * waves, _SIMDS),
        "VGPRs": by_vgprs,
        "SGPRs": next(count for most, count in _WAVES_BY_SGPRS if total_sgprs <= most),
        "LDS": divide_up(by_lds * waves, _SIMDS),
    }
    tightest = min(limits, key=limits.__getitem__)
    return Usage(vgprs, agprs, sgprs, lds, total, total_sgprs, limits[tightest], tightest)


def divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return divide_up(number, multiple) * multiple


def _accumulator_offset(vgprs: int) -> int:
    return round_up(max(vgprs, 1), 4)
