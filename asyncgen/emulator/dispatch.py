"""What the runtime and the hardware set up before a kernel's first instruction.

The order of the registers follows "Initial Kernel Execution State" in LLVM's AMDGPU user guide.
"""

import math
import struct
from collections.abc import Sequence

import numpy as np

from asyncgen.emulator.arguments import kernarg_segment
from asyncgen.emulator.errors import EmulatorError
from asyncgen.emulator.kernel import Kernel, number
from asyncgen.emulator.lds import Lds
from asyncgen.emulator.memory import PRIVATE_BASE, SHARED_BASE, GlobalMemory, Scratch
from asyncgen.emulator.mode import initial_mode
from asyncgen.emulator.values import LANES, WAVE_SIZE, WORD, Array, mask_of
from asyncgen.emulator.wave import EXEC, Settings, Wave

Shape = tuple[int, ...]

# The emulator judges what `asyncgen.kernel` writes, so it keeps limits of its own.
_MOST_LANES = 1024
_MOST_LDS = {"gfx950": 160 * 1024}
_USUAL_MOST_LDS = 64 * 1024
_DYNAMIC_STACK = 16 * 1024
"""Bytes a lane, for a kernel whose compiler could not bound its stack."""
_SCRATCH_RESOURCE = PRIVATE_BASE | 1 << 63 | WORD << 64 | 3 << 117 | 1 << 119
"""Swizzled across 64 lanes, with the lane's number added to the index."""


class Dispatch:
    def __init__(
        self, kernel: Kernel, grid: Shape, block: Shape, args: Sequence[object], dynamic_lds: int
    ) -> None:
        self._kernel, self._grid, self._block = kernel, grid, block
        self._lds_size = kernel["group_segment_fixed_size"] + dynamic_lds
        self._scratch_size = kernel["private_segment_fixed_size"]
        self._scratch_size += _DYNAMIC_STACK * kernel["uses_dynamic_stack"]
        self._check_limits()
        self.memory = GlobalMemory()
        self._settings = Settings(initial_mode(kernel))
        self._dimensions = max([1, *(n + 1 for n in range(3) if grid[n] * block[n] > 1)])
        segment = kernarg_segment(kernel, args, self._hidden_arguments(dynamic_lds), self.memory)
        self._user_sgprs = self._fill_user_sgprs(segment)
        firsts = range(0, math.prod(block), WAVE_SIZE)
        self._work_items = [self._work_item_ids(first + LANES) for first in firsts]

    def _check_limits(self) -> None:
        kernel, block = self._kernel, self._block
        most = min(number(kernel.metadata, ".max_flat_workgroup_size", _MOST_LANES), _MOST_LANES)
        if math.prod(block) > most:
            raise EmulatorError(f"block is {block}, but {kernel.name} takes at most {most} lanes")
        required = kernel.metadata.get(".reqd_workgroup_size")
        if required and required != list(map(str, block)):
            raise EmulatorError(
                f"block is {block}, but {kernel.name} needs ({', '.join(required)})"
            )
        most = _MOST_LDS.get(kernel.target.name, _USUAL_MOST_LDS)
        if self._lds_size > most:
            raise EmulatorError(
                f"{kernel.name} needs {self._lds_size} bytes of LDS, "
                f"but {kernel.target.name} has {most}"
            )

    def _hidden_arguments(self, dynamic_lds: int) -> dict[str, int]:
        hidden = {
            "hidden_grid_dims": self._dimensions,
            "hidden_dynamic_lds_size": dynamic_lds,
            "hidden_shared_base": SHARED_BASE >> 32,
            "hidden_private_base": PRIVATE_BASE >> 32,
        }
        for axis, groups, lanes in zip("xyz", self._grid, self._block, strict=True):
            hidden |= {f"hidden_block_count_{axis}": groups, f"hidden_group_size_{axis}": lanes}
        return hidden

    def _map_constant(self, name: str, data: bytes) -> int:
        return self.memory.map(name, np.frombuffer(data, np.uint8))

    def _fill_user_sgprs(self, segment: Array) -> list[int]:
        kernel = self._kernel
        kernarg = self._map_constant("the kernel's arguments", segment.tobytes())
        extents = (groups * lanes for groups, lanes in zip(self._grid, self._block, strict=True))
        sizes = (*self._block, *extents, self._scratch_size, self._lds_size)
        packet = struct.pack("<2xH3H2x5I8xQ16x", self._dimensions, *sizes, kernarg)
        words: list[int] = []
        for field, count, value in (
            ("private_segment_buffer", 4, _SCRATCH_RESOURCE),
            ("dispatch_ptr", 2, self._map_constant("the dispatch packet", packet)),
            ("queue_ptr", 2, 0),
            ("kernarg_segment_ptr", 2, kernarg),
            ("dispatch_id", 2, 0),
            ("flat_scratch_init", 2, PRIVATE_BASE),
            ("private_segment_size", 1, self._scratch_size),
        ):
            if kernel[f"user_sgpr_{field}"]:
                words += [value >> 32 * word & WORD for word in range(count)]
        first, count = (kernel[f"user_sgpr_kernarg_preload_{x}"] for x in ("offset", "length"))
        if 4 * (first + count) > len(segment):
            raise EmulatorError(f"{kernel.name} preloads more than its arguments hold")
        return words + list(map(int, segment.view(np.uint32)[first : first + count]))

    def _work_item_ids(self, flat: Array) -> tuple[Array, Array]:
        """The first VGPRs of a wave, and which of its lanes exist."""
        width, height, depth = self._block
        ids = np.array([flat % width, flat // width % height, flat // (width * height)], np.uint32)
        ids = ids[: self._kernel["system_vgpr_workitem_id"] + 1]
        if self._kernel.target.name != "gfx908":  # Later targets pack all three into v0.
            ids = np.array([sum(row << 10 * axis for axis, row in enumerate(ids))])
        return ids, flat < width * height * depth

    def _system_sgprs(self, group: Shape, wave: int) -> list[int]:
        values = {f"workgroup_id_{axis}": at for axis, at in zip("xyz", group, strict=True)}
        values["workgroup_info"] = (wave == 0) << 31 | len(self._work_items)
        values["private_segment_wavefront_offset"] = 0
        return [value for field, value in values.items() if self._kernel[f"system_sgpr_{field}"]]

    def waves(self, group: Shape) -> list[Wave]:
        """The waves of one workgroup, as they start."""
        lds, waves = Lds(self._lds_size), []
        first_system = max(self._kernel["user_sgpr_count"], len(self._user_sgprs))
        for index, (ids, present) in enumerate(self._work_items):
            scratch = Scratch(self._scratch_size)
            wave = Wave(index, self._kernel.target, self._settings, self.memory, lds, scratch)
            system = self._system_sgprs(group, index)
            wave.scalars[: len(self._user_sgprs)] = self._user_sgprs
            wave.scalars[first_system : first_system + len(system)] = system
            np.copyto(wave.vectors[: len(ids)], ids, where=present)
            wave.set_pair(EXEC, mask_of(present))
            wave.follow_exec()
            waves.append(wave)
        return waves
