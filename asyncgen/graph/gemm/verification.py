"""Runs a GEMM in the emulator, and compares its result with NumPy's."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from asyncgen.emulator import MAX_STEPS, launch
from asyncgen.emulator.values import Array, element_type
from asyncgen.graph.data import FP4, Tensor
from asyncgen.graph.errors import ConfigurationError
from asyncgen.graph.gemm.config import SCALE_BLOCK, Shape, settle, spell
from asyncgen.graph.gemm.generating import GemmKernel

_SCALE_BIAS = 127
_LARGEST_MATRIX = 1 << 26


class Verification(NamedTuple):
    size: Shape
    wrong: int
    """How many elements of D are further from NumPy's than rounding explains."""
    largest_error: float

    @property
    def passed(self) -> bool:
        return not self.wrong

    def __str__(self) -> str:
        m, n, _ = self.size
        verdict = "matches NumPy" if self.passed else f"has {self.wrong} of {m * n} elements wrong"
        return f"{spell(self.size)} {verdict}; the largest error is {self.largest_error:.3g}"


def verify(
    kernel: GemmKernel,
    size: Shape,
    *,
    alpha: float = 1.5,
    beta: float = -0.5,
    padding: int = 0,
    seed: int = 0,
) -> Verification:
    """Multiply random matrices of M x N x K. With `beta` 0, C holds NaNs.

    `padding` adds so many elements (pairs, for FP4) to each leading dimension. Raises EmulatorError
    if the kernel touches those or anything else outside a matrix, races, or lacks a wait.
    """
    settings = settle(kernel.gemm)
    m, n, k = size
    _check_size(size, settings.dimensions[2].multiple)
    random = np.random.default_rng(seed)
    tensors, arch = settings.tensors, settings.target.name
    output = element_type(settings.outputs.name, arch)

    factors, stored, scales = [], [], []
    for name, rows in (("A", m), ("B", n)):
        tensor = tensors[name]
        spread = 3 if tensor.type == FP4 else 1
        values = random.uniform(-spread, spread, (rows, k)).astype(
            element_type(tensor.type.name, arch)
        )
        is_transposed = tensor.axes[0] == settings.dimensions[2]
        stored.append(_store(tensor, values.T if is_transposed else values, padding))
        factors.append(values.astype(np.float64))
        if tensor.type == FP4:
            exponents = random.integers(-3, 1, (rows, k // SCALE_BLOCK))
            scales.append((exponents + _SCALE_BIAS).astype(np.uint8))
            factors[-1] *= np.repeat(2.0**exponents, SCALE_BLOCK, axis=1)
    c = random.uniform(-1, 1, (m, n)).astype(output)
    unset = np.full((m, n), np.nan, output)
    stored += [_store(tensors["C"], c if beta else unset, padding)]
    stored += [_store(tensors["D"], unset, 2 * padding)]

    arrays, strides = zip(*stored, strict=True)
    for (name, most), stride in zip(
        kernel.largest_leading_dimensions().items(), strides, strict=True
    ):
        if stride > most:
            raise ConfigurationError(f"{name} is {stride}, and this kernel takes at most {most}")
    integers = map(np.int32, (m, n, k, *strides))
    arguments = [*arrays, *integers, np.float32(alpha), np.float32(beta), *scales]
    # A workgroup's steps grow with K, and are most where its tail loop does all the work.
    steps = MAX_STEPS + k * kernel.block * settings.tile[0]
    launch(kernel.assembly, kernel.grid(m, n), kernel.block, arguments, max_steps=steps)

    a, b = factors
    kept = beta * c.astype(np.float64)
    expected = alpha * (a @ b.T) + kept
    magnitude = abs(alpha) * (abs(a) @ abs(b).T) + abs(kept)
    # Sums round in f32 as they go, and the result rounds once more.
    summing = (k**0.5 + 2) * float(np.finfo(np.float32).eps) * magnitude
    limits = ml_dtypes.finfo(output)  # type: ignore[no-untyped-call]
    rounding = float(limits.eps) / 2 * abs(expected) + float(limits.smallest_subnormal)
    errors = abs(arrays[3].astype(np.float64) - expected)
    return Verification(size, int((~(errors <= summing + rounding)).sum()), float(errors.max()))


def _check_size(size: Shape, multiple: int) -> None:
    m, n, k = size
    if min(m, n) < 1 or k < 0:
        raise ConfigurationError(
            f"M and N are positive and K is not negative, unlike {spell(size)}"
        )
    if k % multiple:
        raise ConfigurationError(f"K must be a multiple of {multiple} for this type, not {k}")
    if max(m * n, m * k, n * k) > _LARGEST_MATRIX:
        raise ConfigurationError(
            f"{spell(size)} is too large to emulate; the limit is {_LARGEST_MATRIX} elements each"
        )


def _store(tensor: Tensor, values: Array, padding: int) -> tuple[Array, int]:
    """The matrix as memory holds it, with gaps between its rows, and its leading dimension."""
    if tensor.type == FP4:
        codes = np.pad(values.view(np.uint8), ((0, 0), (0, values.shape[1] % 2)), constant_values=7)
        values = codes[:, ::2] | codes[:, 1::2] << 4
    rows, length = values.shape
    view = np.zeros((rows, length + padding), values.dtype)[:, :length]
    view[...] = values
    return view, (length + padding) * (2 if tensor.type == FP4 else 1)
