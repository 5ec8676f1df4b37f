"""The gfx12 hazards that last for some number of instructions.

LLVM is GCNHazardRecognizer.cpp of LLVM 22, by function. A row that it lacks is a warning.
"""

import functools

from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.ir.masks import EXEC, SCALAR, VGPRS
from asyncgen.ir.registers import Fixed, numbered
from asyncgen.isa.targets import GFX12
from observers.hazards.alu_wait import NAME, SALU_SGPR, VALU_SGPR, alu_wait, drained
from observers.hazards.general import WARNING
from observers.hazards.hardware_registers import SCRATCH_BASE_LO, hardware_field
from observers.hazards.rule import (
    Cause,
    Forms,
    Registers,
    Rule,
    reads,
    role,
    touched,
    writes,
)
from observers.hazards.spacing import Measure

V_NOP = Instruction("v_nop")
_SCRATCH_BASE_WRITES = 10

# LLVM sees only the first destination of these, and none of a dual instruction.
_TWO_RESULTS = "dual | v_swap_.* | v_permlane16_swap_b32"
_ONE_RESULT = "valu -dual -v_swap_.* -v_permlane16_swap_b32"
_COPIES = "to_lds | from_lds"
_LANE_READS = "v_read(first)?lane_b32"


def _matrix_inputs(wmma: Effects) -> int:
    """A, B and a sparse one's index. The hardware itself waits for C."""
    sparse = wmma.form.name.startswith("v_swmmac")
    return wmma.mask("src0", "src1", "src2") if sparse else wmma.mask("src0", "src1")


def _sources(effects: Effects) -> int:
    return effects.mask("src0", "src1", "src2", "other") | effects.reads & VGPRS


def _lds_address(copy: Effects) -> int:
    """LLVM takes this operand of a load to LDS for a destination."""
    return copy.mask("other")


def _scratch_base(half: int) -> Registers:
    """s102 or s103, if an instruction reads the half of the scratch base that it can reach."""
    file = ("src_flat_scratch_base_lo", "src_flat_scratch_base_hi")[half]

    def uses(effects: Effects) -> int:
        files = {operand.file for operand in effects.operands if type(operand) is Fixed}
        wide = "64" in effects.form.name and not effects.form.counters
        whole = wide and "src_flat_scratch_base_lo" in files
        asked = effects.form.name == "s_getreg_b32" and hardware_field(effects)[0]
        return _S102 << half if file in files or whole or asked == SCRATCH_BASE_LO + half else 0

    return uses


def _sgpr_writes(effects: Effects) -> int:
    if effects.form.name == NAME:
        return _SCRATCH_BASE_WRITES if {SALU_SGPR, VALU_SGPR} <= drained(effects) else 0
    return 1 if effects.writes & SCALAR else 0


@functools.cache
def _idle_move(source: int) -> Instruction:
    register = numbered("v", max(source.bit_length() - 1 - masks.FIRST_BIT["v"], 0), 1)
    return Instruction("v_mov_b32", [register], [register])


_S102 = masks.span("s", 102, 1)
_SCALAR_READERS = "salu | valu | smem | vmem"
_SCALAR_WRITERS = Forms("salu dst | valu dst | valu sdst | smem dst")

WMMA = Cause(Forms("wmma"), writes(VGPRS))
XDL_RESULT = Cause(Forms("wmma xdl"), writes(VGPRS))
XDL_INPUTS = Cause(Forms("wmma xdl"), _matrix_inputs)
TRANS_RESULT = Cause(Forms("trans"), writes())
TRANS_INPUTS = Cause(Forms("trans"), _sources)
CMPX = Cause(Forms("compare"), writes(EXEC))
S102 = Cause(_SCALAR_WRITERS, writes(_S102))
S103 = Cause(_SCALAR_WRITERS, writes(_S102 << 1))

VALU = Measure("valu", lambda _, short: (V_NOP, short), doubtful=_COPIES)
# The sequencer discards v_nop.
WORKING_VALU = Measure(
    "valu -v_nop", lambda second, _: (_idle_move(second.mask("src0")), 1), doubtful=_COPIES
)
SGPR_WRITES = Measure("salu | valu", lambda *_: (alu_wait(SALU_SGPR, VALU_SGPR), 1), _sgpr_writes)


def _beside_wmma(kind: str, next_wmma: dict[int, int], next_valu: dict[int, int]) -> list[Rule]:
    """The rows for the dense or the sparse ones, with distances by their passes."""
    row = functools.partial(Rule, targets="gfx1250", only=kind, states=next_valu)
    llvm, plain = "LLVM checkWMMACoexecutionHazards", "-trans -wmma"
    beyond = f"as {llvm} asks of a first destination"
    # fmt: off
    return [
        row("wmma-input", first=XDL_RESULT, second="wmma xdl", uses=_matrix_inputs,
            states=next_wmma, source=llvm),
        row("wmma-result", first=XDL_RESULT, second=f"valu {plain}", uses=reads(), source=llvm),
        row("wmma-result", first=XDL_RESULT, second=f"{_ONE_RESULT} {plain}", uses=writes(),
            source=llvm),
        row("wmma-source", first=XDL_INPUTS, second=f"{_ONE_RESULT} {plain}", uses=writes(),
            source=llvm),
        row("wmma-two-results", first=XDL_RESULT, second=_TWO_RESULTS, uses=writes(),
            source=beyond, severity=WARNING),
        row("wmma-two-results", first=XDL_INPUTS, second=_TWO_RESULTS, uses=writes(),
            source=beyond, severity=WARNING),
        row("wmma-copy", first=XDL_RESULT, second=_COPIES, uses=touched,
            source=f"{llvm}, which takes a copy for VALU", severity=WARNING),
        row("wmma-copy", first=XDL_INPUTS, second="to_lds", uses=_lds_address,
            source=f"{llvm}, which takes a copy for VALU", severity=WARNING),
    ]
    # fmt: on


_TRANS = "LLVM fixVALUTransCoexecutionHazards"
_SCRATCH = "LLVM fixScratchBaseForwardingHazard"

# fmt: off
RULES = {
    VALU: [
        Rule("wmma-input", GFX12, WMMA, "wmma", _matrix_inputs, 1, "LLVM fixWMMAHazards"),
        *_beside_wmma("v_wmma_.*", next_wmma={2: 5, 4: 9}, next_valu={2: 4, 4: 8}),
        *_beside_wmma("v_swmmac_.*", next_wmma={2: 3, 4: 5}, next_valu={2: 2, 4: 4}),

        Rule("trans-result", "gfx1250", TRANS_RESULT, "valu -trans", _sources, 1, _TRANS),
        Rule("trans-source", "gfx1250", TRANS_INPUTS, f"{_ONE_RESULT} -trans", writes(VGPRS), 1,
             _TRANS),
        Rule("trans-source", "gfx1250", TRANS_INPUTS, _LANE_READS, role("dst"), 1, _TRANS),
        Rule("trans-two-results", "gfx1250", TRANS_INPUTS, _TWO_RESULTS, writes(), 1,
             f"as {_TRANS} asks of a first destination", WARNING),
        Rule("trans-copy", "gfx1250", TRANS_RESULT, _COPIES, reads(), 1,
             f"{_TRANS}, which takes a copy for VALU", WARNING),
        Rule("trans-copy", "gfx1250", TRANS_INPUTS, "to_lds", _lds_address, 1,
             f"{_TRANS}, which takes a copy for VALU", WARNING),
    ],
    WORKING_VALU: [
        Rule("cmpx-permlane", GFX12, CMPX, "v_permlane.*", lambda _: EXEC, 1,
             "LLVM fixVcmpxPermlaneHazards", implied=EXEC),
    ],
    SGPR_WRITES: [
        Rule("scratch-base", "gfx1250", S102, _SCALAR_READERS, _scratch_base(0),
             _SCRATCH_BASE_WRITES, _SCRATCH, implied=_S102),
        Rule("scratch-base", "gfx1250", S103, _SCALAR_READERS, _scratch_base(1),
             _SCRATCH_BASE_WRITES, _SCRATCH, implied=_S102 << 1),
    ],
}
# fmt: on
