"""How many waves run each part of a file, by its kernels' metadata."""

import bisect
import functools
import math
import re

lazy import yaml

from asyncgen.asm.program import Program
from asyncgen.ir import pseudo
from observers.cycles import DEFAULT_WAVES

_MOST_THREADS = 1024


class Workgroups:
    def __init__(self, program: Program) -> None:
        listing = program.listing
        named = (
            _kernel_waves(listing.metadata, listing.target.wave_size) if listing.metadata else {}
        )
        self._starts, self._waves = [0], [DEFAULT_WAVES]
        for index, effects in enumerate(program.code if named else ()):
            if effects.form.name == pseudo.LABEL and effects.operands[0] in named:
                self._starts.append(index)
                self._waves.append(named[effects.operands[0]])

    def waves_at(self, index: int) -> int:
        """Those of the kernel whose label last precedes this statement."""
        return self._waves[bisect.bisect_right(self._starts, index) - 1]


@functools.lru_cache(maxsize=1)  # Every order that is tried for a file has the same metadata.
def _kernel_waves(metadata: str, wave_size: int) -> dict[str, int]:
    """Compilers write 1,024 threads where the author gave no bound, so that size says nothing."""
    try:
        document = yaml.load(metadata, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError:
        return {}
    kernels = document.get("amdhsa.kernels") if isinstance(document, dict) else None
    waves = {}
    for kernel in kernels if isinstance(kernels, list) else ():
        if isinstance(kernel, dict):
            size = str(kernel.get(".max_flat_workgroup_size"))
            threads = int(size) if re.fullmatch(r"[0-9]{1,4}", size) else 0
            count = math.ceil(threads / wave_size)
            name = str(kernel.get(".symbol")).removesuffix(".kd")
            is_bound = threads < _MOST_THREADS or ".reqd_workgroup_size" in kernel
            waves[name] = count if is_bound and 0 < threads <= _MOST_THREADS else DEFAULT_WAVES
    return waves
