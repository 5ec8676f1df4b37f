"""What a user chooses about a GEMM, and the defaults for the rest."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asyncgen.errors import suggestion
from asyncgen.graph.data import BF16, E8M0, F16, F32, FP4, FP8, Dimension, ElementType, Tensor
from asyncgen.graph.errors import ConfigurationError
from asyncgen.graph.expressions import Var
from asyncgen.graph.mfma import mfmas
from asyncgen.graph.tiling import Path
from asyncgen.isa.numbers import as_integer
from asyncgen.isa.targets import Target, find_target

type Shape = tuple[int, int, int]

INPUT_TYPES = {"f32": F32, "f16": F16, "bf16": BF16, "fp8": FP8, "mxfp4": FP4}
OUTPUT_TYPES = {"f32": F32, "f16": F16, "bf16": BF16}
SCALE_BLOCK = 32
_ALL_BUT_SIGN = 0x7FFF_FFFF

_TILES = {
    "f32": (128, 128, 16),
    "f16": (256, 128, 32),
    "bf16": (256, 128, 32),
    "fp8": (256, 128, 64),
    "mxfp4": (256, 256, 256),
}
# Its MFMAs are deeper, and its LDS is larger.
_GFX950_TILES = _TILES | {"f16": (256, 256, 64), "bf16": (256, 256, 64), "fp8": (256, 256, 128)}
_WAVE_LAYOUTS = ((2, 2), (4, 1), (1, 4), (2, 1), (1, 2), (1, 1))


@dataclass(frozen=True)
class Gemm:
    """A GEMM's configuration. What is left as None gets a default that suits the rest.

    Making one checks only that each value is of the right kind; `check_limits` does the rest.
    """

    arch: str
    type: str = "f16"
    output_type: str | None = None
    """The type of C and D."""
    tile: Shape | None = None
    mfma: Shape | None = None
    waves: tuple[int, int] | None = None
    """How many lie along M and along N."""
    transpose_a: bool = False
    """A is [K, M], and not [M, K]."""
    transpose_b: bool = False
    """B is [K, N], and not [N, K]."""
    load_a: str | None = None
    """"global", "lds" or "direct"; see `Path`."""
    load_b: str | None = None
    load_scales: str | None = None
    prefetch: int = 2
    """How many tiles global loads run ahead of the multiplies."""
    prefetch_fragments: bool = True
    """Whether, with `prefetch`, a trip reads the first fragments of the next from LDS."""
    name: str = "gemm"

    def __post_init__(self) -> None:
        find_target(self.arch)
        _choose("type", self.type, INPUT_TYPES)
        if self.output_type is not None:
            _choose("output type", self.output_type, OUTPUT_TYPES)
        for path in (self.load_a, self.load_b, self.load_scales):
            if path is not None:
                _choose("load path", path, [choice.value for choice in Path])
        for field, length in (("tile", 3), ("mfma", 3), ("waves", 2)):
            if (given := getattr(self, field)) is not None:
                object.__setattr__(self, field, _sizes(field, given, length))
        if type(self.prefetch) is not int or self.prefetch < 0:
            raise ConfigurationError(f"prefetch counts tiles from 0 up, not {self.prefetch!r}")


class Settings(NamedTuple):
    """A configuration with every default filled in."""

    target: Target
    inputs: ElementType
    outputs: ElementType
    tile: Shape
    mfma: Shape
    waves: tuple[int, int]
    paths: dict[str, Path]
    """For each tensor that the multiplies read."""
    tensors: dict[str, Tensor]
    """In the order of their pointers among the arguments."""
    dimensions: tuple[Dimension, Dimension, Dimension]


def settle(gemm: Gemm) -> Settings:
    """Raises ConfigurationError if the target cannot multiply the type."""
    target, inputs = find_target(gemm.arch), INPUT_TYPES[gemm.type]
    shapes = [mfma.shape for mfma in mfmas(target, inputs)]
    if not shapes:
        others = [name for name, kind in INPUT_TYPES.items() if mfmas(target, kind)]
        raise ConfigurationError(
            f"{target.name} has no MFMA for {gemm.type}; it has {', '.join(others) or 'none'}"
        )
    outputs = OUTPUT_TYPES[gemm.output_type or (gemm.type if gemm.type in OUTPUT_TYPES else "f16")]
    tile = gemm.tile or (_GFX950_TILES if target.name == "gfx950" else _TILES)[gemm.type]
    if inputs == FP4:
        # The deeper MFMA takes the usual tile in two steps, with the barrier halfway through.
        shapes.reverse()
    choices = [
        (mfma, waves)
        for waves in ([gemm.waves] if gemm.waves else _WAVE_LAYOUTS)
        for mfma in ([gemm.mfma] if gemm.mfma else shapes)
    ]
    mfma, waves = next((choice for choice in choices if divides(tile, *choice)), choices[-1])
    # Only gfx950 loads 16 bytes a lane to LDS.
    usual = Path.DIRECT if target.name == "gfx950" else Path.LDS
    paths = {"A": gemm.load_a, "B": gemm.load_b}
    if inputs == FP4:
        paths |= {"scale_A": gemm.load_scales, "scale_B": gemm.load_scales}
    m, n = Dimension(Var("M"), tile[0]), Dimension(Var("N"), tile[1])
    k = Dimension(Var("K"), tile[2], SCALE_BLOCK if inputs == FP4 else 1)
    tensors = [
        Tensor("A", inputs, (k, m) if gemm.transpose_a else (m, k), Var("lda")),
        Tensor("B", inputs, (k, n) if gemm.transpose_b else (n, k), Var("ldb")),
        Tensor("C", outputs, (m, n), Var("ldc"), needed=Var("beta") & _ALL_BUT_SIGN),
        Tensor("D", outputs, (m, n), Var("ldd")),
    ]
    if inputs == FP4:
        stride = k.size // SCALE_BLOCK
        tensors.append(Tensor("scale_A", E8M0, (m, k), stride, SCALE_BLOCK))
        tensors.append(Tensor("scale_B", E8M0, (n, k), stride, SCALE_BLOCK))
    chosen = {name: Path(path or usual) for name, path in paths.items()}
    by_name = {tensor.name: tensor for tensor in tensors}
    return Settings(target, inputs, outputs, tile, mfma, waves, chosen, by_name, (m, n, k))


def divides(tile: Shape, mfma: Shape, waves: tuple[int, int]) -> bool:
    """Whether each wave gets a whole number of MFMAs."""
    return not any(t % (m * w) for t, m, w in zip(tile, mfma, (*waves, 1), strict=True))


def spell(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def _choose(what: str, given: object, known: Collection[str]) -> None:
    if not isinstance(given, str) or given not in known:
        raise ConfigurationError(
            f"the {what} is one of {', '.join(known)}, not {given!r}{suggestion(str(given), known)}"
        )


def _sizes(what: str, given: object, length: int) -> tuple[int, ...]:
    sizes = tuple(as_integer(size) or 0 for size in given) if isinstance(given, Sequence) else ()
    if len(sizes) != length or min(sizes) < 1:
        raise ConfigurationError(f"{what} takes {length} positive integers, not {given!r}")
    return sizes
