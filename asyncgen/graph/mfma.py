"""The MFMAs that a Multiply can be: those of one square block, with f32 results."""

from typing import NamedTuple

from asyncgen.graph.data import BF16, F16, F32, FP4, FP8, WAVE_SIZE, ElementType
from asyncgen.ir.binding import Binder
from asyncgen.ir.registers import numbered
from asyncgen.isa.targets import Target


class Mfma(NamedTuple):
    type: ElementType
    size: int
    depth: int
    opcode: str

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, self.depth

    @property
    def inputs(self) -> int:
        """The elements of each factor in a lane."""
        return self.size * self.depth // WAVE_SIZE

    @property
    def input_registers(self) -> int:
        return self.inputs * self.type.bits // 32

    @property
    def results(self) -> int:
        return self.size**2 // WAVE_SIZE

    @property
    def modifiers(self) -> dict[str, int]:
        """cbsz and blgp choose the formats of an f8f6f4 opcode, in which 0 is FP8 and 4 is FP4."""
        return {"cbsz": 4, "blgp": 4} if self.type == FP4 else {}

    def passes(self, target: Target) -> int:
        """How long it keeps the matrix unit."""
        result, factor = numbered("a", 0, self.results), numbered("v", 0, self.input_registers)
        scales = (factor[0], factor[0]) if self.type == FP4 else ()
        operands = (result, factor, factor, result, *scales)
        effects = Binder(target, True).bind(self.opcode, operands, self.modifiers)
        return effects.form.passes

    def __repr__(self) -> str:
        return self.opcode


_OLD, _NEW = ("gfx908", "gfx90a"), ("gfx942", "gfx950")
# The type, the depths at sizes 32 and 16, the name, and the targets. The fastest come first.
_FAMILIES = (
    (F32, 2, 4, "v_mfma_f32_{}f32", _OLD),
    (F32, 2, 4, "v_mfma_f32_{}_f32", _NEW),
    (F16, 16, 32, "v_mfma_f32_{}_f16", ("gfx950",)),
    (F16, 8, 16, "v_mfma_f32_{}_f16", _NEW),
    (F16, 8, 16, "v_mfma_f32_{}f16", _OLD),
    (BF16, 16, 32, "v_mfma_f32_{}_bf16", ("gfx950",)),
    (BF16, 8, 16, "v_mfma_f32_{}_bf16", _NEW),
    (BF16, 8, 16, "v_mfma_f32_{}bf16_1k", ("gfx90a",)),
    (BF16, 4, 8, "v_mfma_f32_{}bf16", _OLD),
    (FP8, 64, 128, "v_mfma_f32_{}_f8f6f4", ("gfx950",)),
    (FP8, 16, 32, "v_mfma_f32_{}_fp8_fp8", _NEW),
    (FP4, 64, 128, "v_mfma_scale_f32_{}_f8f6f4", ("gfx950",)),
)


def mfmas(target: Target, inputs: ElementType) -> list[Mfma]:
    """Those that the target has for this type, the best first."""
    return [
        Mfma(inputs, size, depth, name.format(f"{size}x{size}x{depth}"))
        for kind, deep_32, deep_16, name, targets in _FAMILIES
        if kind == inputs and target.name in targets
        for size, depth in ((32, deep_32), (16, deep_16))
    ]
