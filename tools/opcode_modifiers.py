"""Every modifier that the tables may hold, and the values to try for each."""

import re
from typing import Any, NamedTuple

MATRIX_FORMATS = [f"MATRIX_FMT_{name}" for name in ("FP8", "BF8", "FP6", "BF6", "FP4")]
_SCALE_ROWS = ["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"]
_SCALE_FORMATS = [f"MATRIX_SCALE_FMT_{name}" for name in ("E8", "E5M3", "E4M3")]
_PARTS = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"]
_HINTS = ["TH_DEFAULT"] + [
    f"TH_{access}_{hint}"
    for access, hints in (
        ("LOAD", "RT NT HT LU NT_RT RT_NT NT_HT BYPASS"),
        ("STORE", "RT NT HT WB NT_RT RT_NT NT_HT NT_WB BYPASS"),
        ("ATOMIC", "RT NT CASCADE_RT CASCADE_NT RETURN RT_RETURN NT_RETURN"),
    )
    for hint in hints.split()
]

RANGES = [
    (-(1 << 31), (1 << 32) - 1),
    (-(1 << 23), (1 << 23) - 1),
    (0, (1 << 23) - 1),
    (-(1 << 20), (1 << 20) - 1),
    (0, (1 << 20) - 1),
    (-(1 << 15), (1 << 16) - 1),
    (0, (1 << 16) - 1),
    (-(1 << 12), (1 << 12) - 1),
    (0, (1 << 12) - 1),
    (0, 255),
    (0, 15),
]
"""What an immediate may span, widest first."""


class Candidates(NamedTuple):
    """`kind` is one of those of `asyncgen.isa.modifiers.Domain`."""

    kind: str
    values: list[Any]


def _flags(names: str) -> dict[str, Candidates]:
    return dict.fromkeys(names.split(), Candidates("flag", [True]))


def _choices(names: str, values: Any) -> dict[str, Candidates]:
    return dict.fromkeys(names.split(), Candidates("choice", list(values)))


def _ranges(names: str, ranges: list[tuple[int, int]]) -> dict[str, Candidates]:
    return dict.fromkeys(names.split(), Candidates("range", ranges))


def _bits(names: str, count: int) -> dict[str, Candidates]:
    one_hot = [tuple(int(bit == n) for bit in range(count)) for n in range(count)]
    return dict.fromkeys(names.split(), Candidates("bits", [(0,) * count, *one_hot]))


# In the order that the assembler needs. Numbers stop where the field ends, because the assembler
# silently cuts some larger ones short.
_MEMORY = {
    **_ranges("format", [(0, 127)]),
    **_flags("idxen offen"),
    **_ranges("offset", RANGES[1:]),
    **_ranges("offset0 offset1", [(0, 255)]),
    **_flags("glc slc scc sc0 nt sc1 scale_offset"),
    **_choices("th", _HINTS),
    **_choices("scope", ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"]),
    **_flags("nv lds tfe gds"),
}
_WMMA = {
    **_choices("index_key", range(4)),
    **_choices("matrix_a_fmt matrix_b_fmt", MATRIX_FORMATS),
    **_choices("matrix_a_scale matrix_b_scale", _SCALE_ROWS),
    **_choices("matrix_a_scale_fmt matrix_b_scale_fmt", _SCALE_FORMATS),
    **_flags("matrix_a_reuse matrix_b_reuse"),
}
_SELECTORS = {
    **_ranges("bitop3", [(0, 255)]),
    **_bits("op_sel op_sel_hi neg_lo neg_hi", 4),
}
_MFMA = {
    **_choices("cbsz", range(8)),
    **_choices("abid", range(16)),
    **_choices("blgp", range(8)),
    **_bits("neg", 3),
}
_OUTPUT = {
    **_choices("scale_sel", range(16)),
    **_choices("byte_sel", range(4)),
    **_flags("clamp"),
    **_choices("mul", [1, 2, 4]),
    **_choices("div", [1, 2]),
}
_SDWA = {
    **_choices("dst_sel", _PARTS),
    **_choices("dst_unused", ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"]),
    **_choices("src0_sel src1_sel", _PARTS),
}
_DPP = {
    "quad_perm": Candidates("lanes", [(0,) * 4]),
    "dpp8": Candidates("lanes", [(0,) * 8]),
    **_flags("row_mirror row_half_mirror"),
    **_ranges("row_shl row_shr row_ror", [(1, 15)]),
    **_ranges("row_share row_xmask row_newbcast", [(0, 15)]),
    **_choices("wave_shl wave_shr wave_rol wave_ror", [1]),
    **_choices("row_bcast", [15, 31]),
    **_ranges("row_mask bank_mask", [(0, 15)]),
    **_choices("bound_ctrl fi", [0, 1]),
}
# Each group is tried only on the encoded opcodes that match, which saves most of the probes.
_GROUPS = (
    ("^(?!V_)", _MEMORY),
    ("WMMA", _WMMA),
    ("^V_", _SELECTORS),
    ("MFMA", _MFMA),
    ("^V_", _OUTPUT),
    ("_sdwa", _SDWA),
    ("_dpp|PERMLANE", _DPP),
)
MODIFIERS = {name: values for _, group in _GROUPS for name, values in group.items()}
ORDER = {name: place for place, name in enumerate(MODIFIERS)}


def plausible_modifiers(opcode: str) -> list[str]:
    """The modifiers worth trying on an encoded opcode."""
    return [name for pattern, group in _GROUPS if re.search(pattern, opcode) for name in group]
