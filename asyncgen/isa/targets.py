"""The GPUs that asyncgen knows, and their limits."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from asyncgen.errors import AsyncgenError


class Target(NamedTuple):
    """One GPU architecture, with the features that its target ID sets."""

    name: str
    registers: Mapping[str, int]
    """How many registers of each file (v, s, a) an instruction can name."""
    counters: Mapping[str, int]
    """The largest count that a wait can name, for each counter."""
    vector_alignment: int = 2
    """Tuples of VGPRs or AGPRs start at a multiple of this."""
    wave_size: int = 64
    longest_nop: int = 16
    """The wait states that one `s_nop` can give."""
    features: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """The name with its features, such as gfx90a:xnack-."""
        return ":".join((self.name, *self.features))

    @property
    def generation(self) -> int:
        """9 or 12."""
        return int(self.name[3:-2])

    def alignment(self, file: str, width: int) -> int:
        """A tuple of `width` registers must start at a multiple of this."""
        if width == 1:
            return 1
        if file in ("v", "a"):
            return self.vector_alignment
        return 2 if width == 2 else 4


SPECIAL_SGPRS = 6
"""VCC, the XNACK mask and the flat scratch base, which a gfx9 kernel's SGPR count includes."""

_CDNA_REGISTERS = {"v": 256, "a": 256, "s": 102}
_CDNA_COUNTERS = {"vmcnt": 63, "lgkmcnt": 15, "expcnt": 7}
_GFX12_REGISTERS = {"v": 256, "a": 0, "s": 106}
_GFX12_COUNTERS = {"loadcnt": 63, "storecnt": 63, "dscnt": 63, "kmcnt": 31}
_RDNA4_COUNTERS = {**_GFX12_COUNTERS, "samplecnt": 63, "bvhcnt": 7, "expcnt": 7}
_GFX1250_COUNTERS = {**_GFX12_COUNTERS, "xcnt": 63, "asynccnt": 63, "tensorcnt": 63}
_gfx12 = functools.partial(Target, registers=_GFX12_REGISTERS, wave_size=32, longest_nop=128)

TARGETS = {
    target.name: target
    for target in (
        Target("gfx908", _CDNA_REGISTERS, _CDNA_COUNTERS, vector_alignment=1),
        Target("gfx90a", _CDNA_REGISTERS, _CDNA_COUNTERS),
        Target("gfx942", _CDNA_REGISTERS, _CDNA_COUNTERS),
        Target("gfx950", _CDNA_REGISTERS, _CDNA_COUNTERS),
        _gfx12("gfx1200", counters=_RDNA4_COUNTERS, vector_alignment=1),
        _gfx12("gfx1201", counters=_RDNA4_COUNTERS, vector_alignment=1),
        _gfx12("gfx1250", counters=_GFX1250_COUNTERS),
    )
}

# Groups of targets, as the rows of rules and figures list them.
GFX9 = " ".join(name for name, target in TARGETS.items() if target.generation == 9)
GFX12 = " ".join(name for name, target in TARGETS.items() if target.generation == 12)
GFX94X = "gfx942 gfx950"
GFX120X = "gfx1200 gfx1201"


def find_target(target_id: str | Target) -> Target:
    """Look up a target ID such as gfx942 or gfx90a:xnack-.

    Raises AsyncgenError for an unknown architecture or feature.
    """
    if isinstance(target_id, Target):
        return target_id
    name, *features = str(target_id).strip().lower().split(":")
    if name not in TARGETS:
        raise AsyncgenError(f"unknown target {name!r}; the targets are {', '.join(TARGETS)}")
    for feature in features:
        if not re.fullmatch(r"(xnack|sramecc)[+-]", feature):
            raise AsyncgenError(
                f"unknown feature {feature!r} in {target_id!r}; "
                "the features are xnack+, xnack-, sramecc+ and sramecc-"
            )
    if len({feature[:-1] for feature in features}) < len(features):
        raise AsyncgenError(f"{target_id!r} sets a feature twice")
    return TARGETS[name]._replace(features=tuple(sorted(features)))
