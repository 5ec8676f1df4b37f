"""Every figure of the cycle model, in clock cycles, with its source.

LLVM        llvm/lib/Target/AMDGPU/SISchedule.td in LLVM 22. It counts in fours of cycles.
profiler    "Pipeline descriptions" in the manual of AMD's ROCm Compute Profiler.
calculator  The tables of AMD's Matrix Instruction Calculator, which end at gfx942.
kernels     The hot-loop schedulers of AMD's Composable Kernel.
assumed     We found no published figure.

An MFMA's passes and the depth of each counter are in `asyncgen.isa`.
"""

from typing import NamedTuple

from asyncgen.isa.form import Form
from asyncgen.isa.targets import GFX9

SIMDS = 4
"""In a compute unit (profiler)."""
CYCLES_PER_STATE = SIMDS
"""The SIMDs take turns, and a wave issues at most one instruction a turn (profiler).

It is also the length of a wait state, and of one pass of an MFMA (calculator)."""
DEFAULT_WAVES = SIMDS
"""In a workgroup whose size is not known: one on each SIMD."""

MEMORY_LATENCY = 80 * CYCLES_PER_STATE
"""LLVM, WriteVMEM."""
LDS_LATENCY = 16 * CYCLES_PER_STATE
"""Assumed, within the range of 2 to 64 turns that LLVM notes for WriteLDS.

Scalar loads take as long, as they do in LLVM."""
TAKEN_BRANCH = 8 * CYCLES_PER_STATE
"""LLVM, WriteBranch."""
BARRIER = 4 * CYCLES_PER_STATE
"""Assumed: a turn for each SIMD, counted from when the last wave's MFMA has ended.

LLVM's 500 turns are marked there as a guess. A lone wave has no barrier (profiler)."""

MEMORY_BYTES = 64
"""A cycle, between the vector L1 cache and all waves: the profiler's peak for gfx90a.

Assumed for the others. Its peak for gfx950 is twice this, but counts each line touched as whole."""
LDS_BYTES = 128
"""A cycle, for all waves: 32 banks of 4 bytes (profiler)."""
LDS_PORTS = 2
"""Each serves two SIMDs with half that rate, and a store's address takes its turn (profiler)."""
WIDE_LDS_READ = 8
"""To issue a read of 16 bytes a lane (kernels)."""


def latency(form: Form) -> int:
    """From the end of an access's transfer until its counter falls."""
    return MEMORY_LATENCY if "vmem" in form.traits else LDS_LATENCY


class Row(NamedTuple):
    """A figure for some forms, as `Forms` reads them. The first row that fits counts."""

    targets: str
    forms: str
    value: int
    source: str


WHOLE = 1 << 10
"""Longer than any MFMA."""

LDS_READ_BYTES = [
    Row("gfx950", "ds", 256, "AMD's CDNA 4 white paper, as quoted by others"),
    Row(GFX9, "ds", LDS_BYTES, "profiler"),
]

VALU_SHUT_OUT = [
    Row(GFX9, "mfma -xdl", WHOLE, "calculator: f64, and f32 on gfx942, do not co-execute"),
    Row("gfx908", "mfma", 8, "calculator"),
    Row("gfx942 gfx950", "v_smfmac_.*", 8, "calculator"),
    Row("gfx950", ".*_f8f6f4", 8, "assumed to be as the sparse ones, whose operands are as wide"),
    Row(GFX9, "mfma", 4, "calculator; assumed for gfx950"),
]
"""How long after the start of an MFMA no other VALU instruction can issue."""

_CONVERSION = (
    "v_cvt_f32_([iu]32|b?f16|fp8|bf8) | v_cvt_([iu]32|f16|(rpi|flr)_i32)_f32 | v_cvt_off_f32_i4"
    " | v_cvt_(pk|sr)_(fp8|bf8)_f32 | v_cvt_pk_f32_(fp8|bf8)"
)

VALU_CYCLES = [
    Row("gfx908", "v_(rcp|rsq|sqrt)_f64", 64, "LLVM, WriteTrans64"),
    Row(GFX9, "trans | v_(rcp|rsq|sqrt)_f64", 16, "LLVM, WriteTrans32 and WriteTrans64"),
    Row(GFX9, _CONVERSION, 16, "LLVM, WriteFloatCvt"),
    Row(GFX9, "v_mqsad_u32_u8 | v_qsad_pk_u16_u8", 16, "LLVM, WriteQuarterRate32"),
    Row("gfx908", "v_cvt_.*f64.*", 16, "LLVM, WriteDoubleCvt"),
    Row("gfx908", "v_div_(scale|fmas)_f(32|64) | v_trig_preop_f64", 64, "LLVM, quarter speed"),
    Row("gfx908", "v_.*_f64", 32, "LLVM, WriteDoubleAdd"),
    Row("gfx908", "v_mul_(lo|hi)_[iu]32 | v_mad_[iu]64_[iu]32", 16, "LLVM, WriteIntMul"),
    Row("gfx908", "v_.*_[biu]64 | v_swap_b32", 8, "LLVM, Write64Bit"),
    Row(GFX9, "valu", 4, "LLVM, Write32Bit"),
]
"""How long an instruction other than an MFMA keeps the VALU."""
