"""The gfx9 hazards that involve no matrix instruction.

LLVM is GCNHazardRecognizer.cpp of LLVM 22, by function. The guide is AMD's CDNA3 instruction set
reference. A row that only one of them has is a warning.
"""

from asyncgen.ir.effects import Effects
from asyncgen.ir.masks import EXEC, M0, SCALAR, VCC, VECTOR, VGPRS
from asyncgen.ir.registers import Fixed
from asyncgen.isa.targets import GFX9, GFX94X
from observers.hazards.hardware_registers import MODE, TRAPSTS, hardware_field
from observers.hazards.rule import (
    Cause,
    Forms,
    Registers,
    Rule,
    everything,
    inputs,
    reads,
    role,
    touched,
    writes,
)
from observers.protocol import Severity

WARNING = Severity.WARNING
_GUIDE = "guide, table 11"
# v_cndmask takes its mask the way that the others take a carry.
_CARRY_IN = "v_(addc|subb|subbrev)_co_u32|v_cndmask_b32"
_VSKIP_BIT = 28


def _wide_data(effects: Effects) -> int:
    data = effects.mask("data")
    if not data and "atomic" in effects.form.traits:
        data = effects.mask("dst")  # A buffer atomic returns into its data.
    return data if data.bit_count() > 2 else 0


def _has_scalar_offset(store: Effects) -> bool:
    return "buffer" in store.form.traits and bool(store.mask("offset"))


def _scalar_sources(effects: Effects) -> int:
    named = effects.mask("src0", "src1", "src2", "other") & SCALAR
    return named | VCC if effects.reads & VCC else named


def _named(*files: str) -> Registers:
    """The state behind special operands such as `vccz`."""
    return lambda effects: sum(
        {o.mask for o in effects.operands if type(o) is Fixed and o.file in files}
    )


def _same_hardware_register(first: Effects, second: Effects) -> bool:
    return hardware_field(first)[0] == hardware_field(second)[0]


def _sets_vskip(first: Effects, second: Effects) -> bool:
    register, bits = hardware_field(first)
    return register == MODE and _VSKIP_BIT in bits


VALU_VECTOR = Cause(Forms("valu -mfma"), writes(VECTOR))
VALU_SCALAR = Cause(Forms("valu compare | valu sdst | v_read(first)?lane_b32"), writes(SCALAR))
LOAD = Cause(Forms("vmem dst | vmem atomic | ds dst"), writes(VGPRS))
SALU_M0 = Cause(Forms("salu dst | s_set_gpr_idx_.*"), writes(M0))
TRANS = Cause(Forms("trans"), writes(VECTOR))
PARTIAL = Cause(Forms("partial_write"), writes(VECTOR))
WIDE_STORE = Cause(Forms("vmem store"), _wide_data)
SETREG = Cause(Forms("s_setreg.*"), everything)
SETVSKIP = Cause(Forms("s_setvskip"), everything)

# fmt: off
RULES = [
    Rule("sgpr-memory", GFX9, VALU_SCALAR, "vmem", reads(SCALAR), 5,
         f"LLVM checkVMEMHazards; {_GUIDE}"),
    Rule("vgpr-dpp", GFX9, VALU_VECTOR, "dpp", inputs, 2, f"LLVM checkDPPHazards; {_GUIDE}"),
    Rule("dpp-old-value", GFX9, VALU_VECTOR, "dpp", reads(VGPRS), 2,
         "LLVM checkDPPHazards", WARNING),
    Rule("load-dpp", GFX9, LOAD, "dpp", reads(VGPRS), 2, "LLVM checkDPPHazards", WARNING),
    Rule("exec-dpp", GFX9, VALU_SCALAR, "dpp", reads(EXEC), 5, f"LLVM checkDPPHazards; {_GUIDE}"),
    Rule("vcc-div-fmas", GFX9, VALU_SCALAR, "v_div_fmas_.*", reads(VCC), 4,
         f"LLVM checkDivFMasHazards; {_GUIDE}"),
    Rule("sgpr-lane-select", GFX9, VALU_SCALAR, "v_(read|write)lane_b32", role("src1"), 4,
         f"LLVM checkRWLaneHazards; {_GUIDE}"),
    Rule("vccz-as-data", GFX9, VALU_SCALAR, "valu", _named("src_vccz", "src_execz"), 5,
         _GUIDE, WARNING),

    Rule("setreg-again", GFX9, SETREG, "s_[gs]etreg.*", touched, 2,
         f"LLVM checkGetRegHazards, checkSetRegHazards; {_GUIDE}", when=_same_hardware_register),
    Rule("setreg-rfe", GFX9, SETREG, "s_rfe.*", touched, 1, f"LLVM checkRFEHazards; {_GUIDE}",
         when=lambda first, _: hardware_field(first)[0] == TRAPSTS),
    Rule("setreg-vskip", GFX9, SETREG, "valu | vmem | ds", touched, 2, _GUIDE, WARNING,
         when=_sets_vskip),
    Rule("vskip-getreg", GFX9, SETVSKIP, "s_getreg.*", touched, 2, _GUIDE, WARNING,
         when=lambda _, second: hardware_field(second)[0] == MODE),

    Rule("m0-use", GFX9, SALU_M0,
         "to_lds | from_lds | gds | ds_.*_addtid_b32 | s_movrel.* | s_sendmsg.*"
         " | s_ttracedata | v_interp_.*", lambda _: M0, 1, f"LLVM checkReadM0Hazards; {_GUIDE}",
         implied=M0),

    Rule("store-data", "gfx908 gfx90a", WIDE_STORE, "valu", writes(), 1,
         f"LLVM checkVALUHazards; {_GUIDE}", when=lambda store, _: not _has_scalar_offset(store)),
    Rule("store-data", GFX94X, WIDE_STORE, "valu", writes(), 2,
         f"LLVM checkVALUHazards; {_GUIDE}", when=lambda store, _: not _has_scalar_offset(store)),
    Rule("store-data", GFX94X, WIDE_STORE, "valu", writes(), 1,
         "llvm-project PR 197267, for a scalar offset"),

    Rule("trans-use", GFX94X, TRANS, "valu -trans", inputs, 1, f"LLVM checkVALUHazards; {_GUIDE}"),
    Rule("trans-forwarding", GFX94X, TRANS, "valu -trans | to_lds", reads(), 1,
         "LLVM checkVALUHazards", WARNING),
    Rule("partial-write", GFX94X, PARTIAL, "valu", reads(), 1, f"LLVM checkVALUHazards; {_GUIDE}"),
    Rule("partial-write-forwarding", GFX94X, PARTIAL, "valu | to_lds", touched, 1,
         "LLVM checkVALUHazards", WARNING),
    Rule("sgpr-valu", GFX94X, VALU_SCALAR, f"valu -{_CARRY_IN}", _scalar_sources, 2,
         f"LLVM checkVALUHazards; {_GUIDE}", implied=VCC),
    Rule("sgpr-valu", GFX94X, VALU_SCALAR, _CARRY_IN, role("src0", "src1"), 2,
         f"LLVM checkVALUHazards; {_GUIDE}"),
    Rule("carry-in", GFX94X, VALU_SCALAR, _CARRY_IN, _scalar_sources, 2,
         "LLVM checkVALUHazards; the guide asks for none", WARNING, implied=VCC),
    Rule("vgpr-readlane", GFX94X, VALU_VECTOR, "v_read(first)?lane_b32", role("src0"), 1,
         f"LLVM checkVALUHazards; {_GUIDE}"),
    Rule("exec-lane", GFX94X, VALU_SCALAR, "v_(read|readfirst|write)lane_b32",
         lambda _: EXEC, 4, f"LLVM checkVALUHazards; {_GUIDE}", implied=EXEC),

    Rule("vgpr-permlane", "gfx950", VALU_VECTOR, "v_permlane.*", reads(VGPRS), 2,
         "LLVM checkPermlaneHazards"),
    Rule("cmpx-permlane", "gfx950", VALU_SCALAR, "v_permlane.*", lambda _: EXEC, 4,
         "LLVM checkPermlaneHazards", only="compare", implied=EXEC),
]
# fmt: on

# LLVM takes these to write VCC, wherever their result goes.
SDWA_CLASS = Cause(Forms("sdwa v_cmpx?_class_.*"), lambda _: VCC)
RULES += [
    rule._replace(first=SDWA_CLASS, severity=Severity.MARGIN)
    for rule in RULES
    if rule.first is VALU_SCALAR and rule.source.startswith("LLVM") and "exec" not in rule.name
]
