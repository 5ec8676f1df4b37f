"""What each directive means for the code around it."""

import re

from asyncgen.asm.reading.expressions import NAME, QUOTED


def _dotted(names: str) -> frozenset[str]:
    return frozenset("." + name for name in names.split())


LABEL = re.compile(rf"\s*({NAME}|\d{{1,18}}|{QUOTED})\s*:(?!:)", re.ASCII)
ASSIGNMENT = re.compile(
    rf"(?i:\.(?:set|equ|equiv))\s+({NAME}|{QUOTED})\s*,(.*)|({NAME})\s*=(?!=)(.*)", re.ASCII
)
DIRECTIVE = re.compile(r"(\.[\w.$]*)\s*(.*)", re.ASCII | re.DOTALL)
EXPANDING = re.compile(
    r"\.(?:macro|rept?|irpc?|if(?:n?def|notdef|n[bce]|[bc]|eqs?|nes|[gl][et])?|include|end|err(?:or)?)"
    r"(?![\w.$])",
    re.IGNORECASE,
)
"""Only LLVM follows these."""

METADATA_ENDS = {
    ".amdgpu_metadata": ".end_amdgpu_metadata",
    ".amd_amdgpu_hsa_metadata": ".end_amd_amdgpu_hsa_metadata",
    ".amdgpu_pal_metadata": ".end_amdgpu_pal_metadata",
}
BLOCK_ENDS = METADATA_ENDS | {
    ".amdhsa_kernel": ".end_amdhsa_kernel",
    ".amd_kernel_code_t": ".end_amd_kernel_code_t",
}
"""What lies between these pairs is not assembly."""

VALUE_BYTES = {
    **dict.fromkeys(_dotted("byte dc.b"), 1),
    **dict.fromkeys(_dotted("short hword 2byte value dc dc.w"), 2),
    **dict.fromkeys(_dotted("long int 4byte dc.l"), 4),
    **dict.fromkeys(_dotted("quad 8byte"), 8),
}
DATA = VALUE_BYTES.keys() | _dotted(
    "fill zero skip space org octa float single double ascii asciz string incbin uleb128 sleb128"
)
ALIGNING = _dotted("align balign balignw balignl p2align p2alignw p2alignl")
"""In code these pad with `s_nop`, which can only add wait states."""
_HARMLESS = ALIGNING | _dotted(
    """globl global local weak weakref hidden protected internal extern type size symver comm lcomm
    file loc loc_label line ident addrsig addrsig_sym cg_profile print warning altmacro noaltmacro
    amdgcn_target amdhsa_code_object_version amdgpu_lds amdgpu_hsa_kernel amd_amdgpu_isa
    amd_amdgpu_pal_metadata hsa_code_object_version hsa_code_object_isa"""
)


def is_harmless(directive: str) -> bool:
    """Whether it can stand between two instructions without changing what they do."""
    return directive in _HARMLESS or directive.startswith(".cfi_")


def split_labels(code: str) -> tuple[list[re.Match[str]], int]:
    """The labels that a line starts with, and the column after them."""
    labels, at = [], 0
    while match := LABEL.match(code, at):
        labels.append(match)
        at = match.end()
    return labels, at


def without_labels(code: str) -> str:
    return code[split_labels(code)[1] :].strip()
