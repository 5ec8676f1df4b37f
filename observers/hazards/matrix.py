"""The gfx9 hazards around MFMAs, dot products and accumulator registers.

Sources are named as in `general`. An MFMA is XDL, DGEMM or, on gfx942 and gfx950, SGEMM.
"""

from asyncgen.ir.effects import Effects
from asyncgen.ir.masks import AGPRS, EXEC, VECTOR, VGPRS
from asyncgen.ir.registers import Fixed
from asyncgen.isa.targets import GFX9, GFX94X
from observers.hazards.general import VALU_SCALAR, VALU_VECTOR, WARNING
from observers.hazards.rule import Cause, Forms, Rule, everything, reads, role, touched, writes
from observers.protocol import Severity

_LATER = "gfx90a gfx942 gfx950"
_908 = "LLVM checkMAIHazards908"
_TO_MFMA = "LLVM checkMAIHazards90A; guide, table 37"
_TO_OTHER = "LLVM checkMAIVALUHazards; guide, table 37"
_LLVM_ALONE = "LLVM checkMAIVALUHazards"
_SGEMM = "-xdl -dgemm"
_VALU = "valu -mfma"
_MEMORY = "vmem | ds | export"
_ACC_READ, _ACC_WRITE = "v_accvgpr_read_b32", "v_accvgpr_write_b32"
_DENSE = ("dst", "src0", "src1", "src2")


def accumulator(mfma: Effects) -> int:
    """SrcC. A sparse MFMA adds to its destination."""
    if mfma.form.roles == _DENSE:
        addend = mfma.operands[3]
        return addend.mask if type(addend) is Fixed else 0
    return mfma.mask("src2") if "src2" in mfma.form.roles else mfma.writes


def factors(mfma: Effects) -> int:
    """SrcA and SrcB, with their scales or sparse indices."""
    if mfma.form.roles == _DENSE:
        _, a, b, _ = mfma.operands
        if type(a) is Fixed and type(b) is Fixed:
            return a.mask | b.mask
    return mfma.mask("src0", "src1", "other")


def _exact(first: Effects, second: Effects) -> bool:
    return first.writes == accumulator(second)


def _overlapped(first: Effects, second: Effects) -> bool:
    return first.writes != accumulator(second)


def _same_opcode(first: Effects, second: Effects) -> bool:
    # A scaled MFMA is the unscaled opcode behind a prefix.
    one, other = (effects.form.name.replace("_scale", "") for effects in (first, second))
    return one == other and ("dpp" in first.form.traits) == ("dpp" in second.form.traits)


def _other_opcode(first: Effects, second: Effects) -> bool:
    return not _same_opcode(first, second)


def _chain_changes(first: Effects, second: Effects) -> bool:
    return _exact(first, second) and _other_opcode(first, second)


def _part_of_result(first: Effects, second: Effects) -> bool:
    sources = second.mask("src0"), second.mask("src1")
    return any(source & first.writes and source != first.writes for source in sources)


MFMA_908 = Cause(Forms("mfma"), writes(VECTOR))
MFMA_908_SRC_C = Cause(Forms("mfma"), accumulator)
ACC_MOVE = Cause(Forms(f"{_ACC_READ} | {_ACC_WRITE}"), everything)
MFMA = Cause(Forms("mfma"), writes(VECTOR), replaces=True, llvm_limit=19)
XDL_SRC_C = Cause(Forms("xdl"), accumulator, replaces=True, llvm_limit=15)
MARGIN_SRC_C = Cause(Forms("v_mfma_f32_16x16x4_?f32"), accumulator)
DGEMM = Cause(Forms("dgemm"), everything)
DOT = Cause(Forms("dot"), writes(VECTOR), replaces=True, llvm_limit=19)

# Wait states until a result has reached its registers: targets, kind, and states by passes.
_RESULT = [
    ("gfx90a", "xdl", {2: 5, 8: 11, 16: 19}),
    ("gfx942", "xdl", {2: 5, 4: 7, 8: 11, 16: 19}),
    ("gfx950", "xdl", {2: 5, 4: 8, 8: 12, 16: 20}),
    (GFX94X, _SGEMM, {2: 4, 4: 6, 8: 10, 16: 18}),
]
_DGEMM_READ = {4: 6, 8: 11, 16: 19}
_DGEMM_OVERWRITE = {4: 6, 8: 11, 16: 11}
_SRC_C_READ = {2: 1, 4: 3, 8: 7, 16: 15}

# fmt: off
_GFX908 = [
    Rule("exec-mfma", "gfx908", VALU_SCALAR, _ACC_WRITE, reads(EXEC), 4, _908),
    Rule("valu-mfma", "gfx908", VALU_VECTOR, f"mfma | {_ACC_WRITE}", reads(VGPRS), 2, _908),
    Rule("mfma-srcc", "gfx908", MFMA_908, "mfma", accumulator, 2, _908, when=_overlapped),
    Rule("mfma-srcab", "gfx908", MFMA_908, "mfma", factors, 4, _908, when=_part_of_result),
    Rule("mfma-read", "gfx908", MFMA_908, _ACC_READ, reads(AGPRS), {2: 4, 8: 10, 16: 18}, _908,
         longest_passes=True),
    Rule("mfma-overwrite", "gfx908", MFMA_908, _ACC_WRITE, writes(), {2: 1, 8: 7, 16: 15}, _908,
         longest_passes=True),
    Rule("srcc-overwrite", "gfx908", MFMA_908_SRC_C, _ACC_WRITE, writes(), {8: 5, 16: 13}, _908,
         longest_passes=True),
    Rule("accvgpr-write", "gfx908", VALU_VECTOR, "mfma", accumulator, 1, _908, only=_ACC_WRITE),
    Rule("accvgpr-write", "gfx908", VALU_VECTOR, "mfma", factors, 3, _908, only=_ACC_WRITE),
    Rule("accvgpr-write", "gfx908", VALU_VECTOR, _ACC_READ, reads(), 3, _908, only=_ACC_WRITE),
    Rule("accvgpr-rewrite", "gfx908", VALU_VECTOR, _ACC_WRITE, writes(), 3, _908, WARNING,
         only=_ACC_WRITE),
    Rule("accvgpr-memory", "gfx908", VALU_VECTOR, "vmem | ds", reads(VGPRS), 2,
         "LLVM checkMAILdStHazards", only=_ACC_READ),
    Rule("accvgpr-between", "gfx908", VALU_VECTOR, "vmem | ds", reads(VGPRS), 2,
         "LLVM checkMAILdStHazards", across=ACC_MOVE),
]

_ACCUMULATING = [
    Rule("mfma-srcc", "gfx90a", MFMA, "mfma -dgemm", accumulator, {2: 2, 8: 8, 16: 16}, _TO_MFMA,
         only="xdl", when=_overlapped),
    Rule("mfma-srcc", "gfx90a", MFMA, "dgemm", accumulator, {2: 3, 8: 9, 16: 17}, _TO_MFMA,
         only="xdl", when=_overlapped),
    Rule("mfma-srcc", "gfx942", MFMA, "mfma", accumulator, {2: 3, 4: 5, 8: 9, 16: 17}, _TO_MFMA,
         only="xdl", when=_overlapped),
    Rule("mfma-srcc", "gfx950", MFMA, "xdl", accumulator, {2: 4, 4: 6, 8: 10, 16: 18}, _TO_MFMA,
         only="xdl", when=_overlapped),
    Rule("mfma-srcc", "gfx950", MFMA, "mfma -xdl", accumulator, {2: 3, 4: 6, 8: 10, 16: 18},
         _TO_MFMA, only="xdl", when=_overlapped),
    Rule("mfma-srcc", GFX94X, MFMA, "mfma -xdl", accumulator, {2: 2, 4: 4, 8: 8, 16: 16}, _TO_MFMA,
         only=_SGEMM, when=_overlapped),
    Rule("sgemm-xdl-srcc", GFX94X, MFMA, "xdl", accumulator, {2: 2, 4: 4, 8: 8, 16: 16},
         "guide, table 37", WARNING, only=_SGEMM, when=_overlapped),
    Rule("mfma-srcc", _LATER, MFMA, "mfma -xdl", accumulator, {4: 4, 8: 9, 16: 17}, _TO_MFMA,
         only="dgemm", when=_overlapped),
    Rule("mfma-chain", _LATER, MFMA, "dgemm", accumulator, {4: 4}, _TO_MFMA,
         only="dgemm", when=_exact),
    Rule("mfma-chain", GFX94X, MFMA, "mfma", accumulator, {2: 2}, _TO_MFMA, when=_exact),
    Rule("mixed-chain", "gfx950", MFMA, "mfma", accumulator, {2: 3, 4: 5, 8: 9, 16: 17},
         "llvm-project PR 218363, unsettled", WARNING, only="-dgemm", when=_chain_changes),
]

_RESULTS = [
    *(rule for targets, kind, states in _RESULT for rule in (
        Rule("mfma-srcab", targets, MFMA, "mfma", factors, states, _TO_MFMA, only=kind),
        Rule("mfma-read", targets, MFMA, f"{_VALU} | {_MEMORY}", reads(), states, _TO_OTHER,
             only=kind),
        Rule("mfma-overwrite", targets, MFMA, _VALU, writes(), states, _TO_OTHER, only=kind),
        Rule("load-over-result", targets, MFMA, _MEMORY, writes(), states, _LLVM_ALONE, WARNING,
             only=kind),
    )),
    Rule("mfma-srcab", _LATER, MFMA, "mfma", factors, _DGEMM_READ, _TO_MFMA, only="dgemm"),
    Rule("mfma-read", _LATER, MFMA, _VALU, reads(), _DGEMM_READ, _TO_OTHER, only="dgemm"),
    Rule("mfma-read", _LATER, MFMA, _MEMORY, reads(), {4: 9, 8: 18, 16: 18}, _TO_OTHER,
         only="dgemm"),
    Rule("mfma-overwrite", _LATER, MFMA, _VALU, writes(), _DGEMM_OVERWRITE, _TO_OTHER,
         only="dgemm"),
    Rule("load-over-result", _LATER, MFMA, _MEMORY, writes(), _DGEMM_OVERWRITE, _LLVM_ALONE,
         WARNING, only="dgemm"),
    Rule("srcc-overwrite", _LATER, XDL_SRC_C, _VALU, writes(), _SRC_C_READ, _TO_OTHER),
    Rule("load-over-srcc", _LATER, XDL_SRC_C, _MEMORY, writes(), _SRC_C_READ, _LLVM_ALONE, WARNING),
]

_OTHERS = [
    Rule("exec-mfma", GFX9, VALU_SCALAR, "mfma", reads(EXEC), 4, _TO_MFMA),
    Rule("valu-mfma", _LATER, VALU_VECTOR, "mfma", reads(), 2, _TO_MFMA, only="-dot"),
    Rule("dot-mfma", _LATER, DOT, "mfma", touched, 3, "guide, table 37", WARNING),
    Rule("dot-srcab", _LATER, DOT, "dot", role("src0", "src1"), 3, _TO_OTHER),
    Rule("dot-use", _LATER, DOT, f"{_VALU} | {_MEMORY}", touched, 3, _TO_OTHER, when=_other_opcode),
    Rule("dgemm-fma", _LATER, DGEMM, "v_fmac?_f64", touched, 2, _LLVM_ALONE, WARNING),
    Rule("dgemm-between", "gfx90a", VALU_VECTOR, "vmem | ds", reads(), 2, _LLVM_ALONE, WARNING,
         across=DGEMM),
]

# rocRoller's tests expect more than LLVM after this one opcode, and generation keeps to them.
_ROCROLLER = "rocRoller's MFMA hazard tests"
_ONE = "v_mfma_f32_16x16x4_f32"
_MARGINS = [
    Rule("srcc-overwrite", "gfx90a", MARGIN_SRC_C, _VALU, writes(), 11, _ROCROLLER),
    Rule("srcc-overwrite", "gfx942", MARGIN_SRC_C, _VALU, writes(), 7, _ROCROLLER),
    *(rule for target, overlap, result in (("gfx942", 9, 11), ("gfx950", 10, 12)) for rule in (
        Rule("mfma-srcc", target, MFMA, "mfma -xdl", accumulator, overlap, _ROCROLLER,
             only=_ONE, when=_overlapped),
        Rule("mfma-srcab", target, MFMA, "mfma", factors, result, _ROCROLLER, only=_ONE),
        Rule("mfma-read", target, MFMA, f"{_VALU} | {_MEMORY}", reads(), result, _ROCROLLER,
             only=_ONE),
        Rule("mfma-overwrite", target, MFMA, _VALU, writes(), result, _ROCROLLER, only=_ONE),
    )),
]
# fmt: on

RULES = [
    *_GFX908,
    *_ACCUMULATING,
    *_RESULTS,
    *_OTHERS,
    *(rule._replace(severity=Severity.MARGIN) for rule in _MARGINS),
]
