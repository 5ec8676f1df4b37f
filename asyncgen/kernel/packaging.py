"""What surrounds a kernel's code: its symbol, its descriptor and its metadata.

The format is version 5 of the code object that LLVM's "User Guide for AMDGPU Backend" describes.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from asyncgen.isa.targets import Target
from asyncgen.kernel.arguments import SEGMENT, Argument
from asyncgen.kernel.resources import COMPUTE_UNITS, Usage, round_up

_S_NOP = "0xbf800000"
# LLVM reads these as booleans or numbers even in quotes, and other readers take null for nothing.
_NOT_TEXT = re.compile(r"y|n|yes|no|true|false|on|off|null|inf|infinity|nan", re.IGNORECASE)


class Interface(NamedTuple):
    """What a launch must know of a kernel."""

    target: Target
    name: str
    arguments: tuple[Argument, ...]
    block: tuple[int, ...]

    @property
    def target_id(self) -> str:
        return f"amdgcn-amd-amdhsa--{self.target.id}"

    @property
    def kernarg_size(self) -> int:
        """Whole words, since that is how arguments are loaded."""
        return round_up(max((a.offset + a.size for a in self.arguments), default=0), 4)


def header(kernel: Interface) -> Iterator[str]:
    """The lines before the kernel's label."""
    yield f'.amdgcn_target "{kernel.target_id}"'
    yield ".amdhsa_code_object_version 5"
    yield ".text"
    yield f".protected {kernel.name}"
    yield f".globl {kernel.name}"
    yield ".p2align 8"
    yield f".type {kernel.name},@function"


def footer(kernel: Interface, usage: Usage) -> Iterator[str]:
    """The lines after its last instruction."""
    yield f".size {kernel.name}, .-{kernel.name}"
    if kernel.target.name != "gfx908":  # Later targets fetch instructions well past the end.
        yield f".p2alignl 6, {_S_NOP}"
        yield f".fill 256, 4, {_S_NOP}"
    yield '.section .rodata,"a",@progbits'
    yield ".p2align 6"
    yield f".amdhsa_kernel {kernel.name}"
    for field, value in _descriptor(kernel, usage).items():
        yield f"  .amdhsa_{field} {value}"
    yield ".end_amdhsa_kernel"
    yield ".amdgpu_metadata"
    yield from _metadata(kernel, usage)
    yield ".end_amdgpu_metadata"


def _descriptor(kernel: Interface, usage: Usage) -> dict[str, int]:
    fields = {
        "group_segment_fixed_size": usage.lds,
        "private_segment_fixed_size": 0,
        "kernarg_size": kernel.kernarg_size,
        "user_sgpr_count": SEGMENT.width,
        "user_sgpr_kernarg_segment_ptr": 1,
        "system_sgpr_workgroup_id_x": 1,
        "system_sgpr_workgroup_id_y": 1,
        "system_sgpr_workgroup_id_z": 1,
        "system_vgpr_workitem_id": len(kernel.block) - 1,
        "next_free_vgpr": usage.total_vgprs,
        "next_free_sgpr": usage.sgprs,
        # Keep denormals, as HIP does. The assembler's default flushes those of f32.
        "float_denorm_mode_32": 3,
        "float_denorm_mode_16_64": 3,
    }
    if COMPUTE_UNITS[kernel.target.name].unified:
        fields["accum_offset"] = usage.accumulator_offset
    return fields


def _metadata(kernel: Interface, usage: Usage) -> Iterator[str]:
    fields = {
        "symbol": f"{kernel.name}.kd",
        "kernarg_segment_size": kernel.kernarg_size,
        "kernarg_segment_align": max([4, *(argument.size for argument in kernel.arguments)]),
        "group_segment_fixed_size": usage.lds,
        "private_segment_fixed_size": 0,
        "wavefront_size": kernel.target.wave_size,
        "max_flat_workgroup_size": math.prod(kernel.block),
        "reqd_workgroup_size": [*kernel.block, 1, 1][:3],
        "sgpr_count": usage.total_sgprs,
        "vgpr_count": usage.total_vgprs,
        "agpr_count": usage.agprs,
    }
    yield "---"
    yield "amdhsa.version: [1, 2]"
    yield f"amdhsa.target: '{kernel.target_id}'"
    yield "amdhsa.kernels:"
    yield f"  - .name: {_text(kernel.name)}"
    for field, value in fields.items():
        yield f"    .{field}: {value}"
    yield "    .args:" if kernel.arguments else "    .args: []"
    for argument in kernel.arguments:
        yield f"      - .name: {_text(argument.name)}"
        yield f"        .type_name: '{argument.type}'"
        yield f"        .offset: {argument.offset}"
        yield f"        .size: {argument.size}"
        yield f"        .value_kind: {'global_buffer' if argument.is_pointer else 'by_value'}"
        if argument.is_pointer:
            yield "        .address_space: global"
        if argument.type.startswith("const "):
            yield "        .is_const: true"
    yield "..."


def _text(identifier: str) -> str:
    return f"!str {identifier}" if _NOT_TEXT.fullmatch(identifier) else identifier
