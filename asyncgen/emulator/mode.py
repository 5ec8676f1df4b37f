"""The MODE register, and what it does to floating-point instructions."""

from asyncgen.emulator.errors import Fault
from asyncgen.emulator.kernel import Kernel

# The descriptor's name for each field, with its shift and width.
_FIELDS = {
    "float_round_mode_32": (0, 2),
    "float_round_mode_16_64": (2, 2),
    "float_denorm_mode_32": (4, 2),
    "float_denorm_mode_16_64": (6, 2),
    "dx10_clamp": (8, 1),
    "ieee_mode": (9, 1),
    "fp16_overflow": (23, 1),
}
KEEPS_INPUTS, KEEPS_OUTPUTS = 1, 2


def initial_mode(kernel: Kernel) -> int:
    return sum(kernel[name] << shift for name, (shift, _) in _FIELDS.items())


def field(mode: int, name: str) -> int:
    shift, width = _FIELDS[name]
    return mode >> shift & (1 << width) - 1


def denormals(mode: int, kind: str) -> int:
    """KEEPS_INPUTS and KEEPS_OUTPUTS, as they hold for a type."""
    if kind not in ("f16", "f32", "f64"):
        return KEEPS_INPUTS | KEEPS_OUTPUTS
    return field(mode, f"float_denorm_mode_{_group(kind)}")


def require_usual_rounding(mode: int, kind: str) -> None:
    """Raises Fault if results of this type are rounded in a way that the emulator lacks."""
    if field(mode, f"float_round_mode_{_group(kind)}"):
        raise Fault("the emulator rounds only to nearest, and MODE asks for another rounding")
    if kind not in ("f32", "f64") and field(mode, "fp16_overflow"):
        raise Fault("the emulator lacks MODE's fp16_overflow")


def _group(kind: str) -> str:
    return "32" if kind == "f32" else "16_64"
