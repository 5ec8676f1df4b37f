"""From a configuration, through the graph and its transforms, to assembly."""

import dataclasses
import functools
import re
from typing import NamedTuple

from asyncgen.errors import RegisterError
from asyncgen.graph import transforms
from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import OPEN
from asyncgen.graph.errors import ConfigurationError
from asyncgen.graph.gemm.building import build_graph
from asyncgen.graph.gemm.config import Gemm, settle, spell
from asyncgen.graph.gemm.limits import check_limits
from asyncgen.graph.lowering import MakeScheduler, lower
from asyncgen.kernel import Usage
from asyncgen.kernel.resources import divide_up
from asyncgen.runtime.blocking import generate
from asyncgen.runtime.context import Context
from schedulers.costs import Cost
from schedulers.policies import scheduler_maker

DEFAULT_SCHEDULER, DEFAULT_COST = "priority", "min-nops"
_LDS_PASSES = 40
"""The passes of the matrix unit that an LDS access is given to complete."""
_HELD_LDS_PASSES = 64
"""The same for a load that is held back only to save registers, which must not cost time."""


class GemmKernel(NamedTuple):
    gemm: Gemm
    assembly: str
    block: int
    """The lanes of a workgroup."""
    usage: Usage

    def grid(self, m: int, n: int) -> tuple[int, int, int]:
        rows, columns, _ = settle(self.gemm).tile
        return divide_up(n, columns), divide_up(m, rows), 1

    def largest_leading_dimensions(self) -> dict[str, int]:
        """In elements. Beyond these, a tile's rows leave its window, and the result is wrong."""
        tensors = (settle(self.gemm).tensors[name] for name in "ABCD")
        return {str(t.stride): OPEN * 8 // (t.axes[0].tile * t.type.bits) for t in tensors}

    def as_json(self) -> dict[str, object]:
        """The configuration with its defaults filled in, and what the kernel uses."""
        settings = settle(self.gemm)
        return {
            **dataclasses.asdict(self.gemm),
            "output_type": settings.outputs.name,
            "tile": settings.tile,
            "mfma": settings.mfma,
            "waves": settings.waves,
            "load_a": settings.paths["A"],
            "load_b": settings.paths["B"],
            "load_scales": settings.paths.get("scale_A"),
            "block": self.block,
            "largest_leading_dimensions": self.largest_leading_dimensions(),
            "usage": self.usage._asdict(),
        }


def pipeline(gemm: Gemm) -> list[transforms.Transform]:
    """The transforms that make its graph ready to lower. Raises ConfigurationError."""
    tiling = check_limits(gemm)
    passes = tiling.mfma.passes(tiling.target)
    return [
        transforms.ConnectWorkgroups(),
        transforms.AddLDS(tiling, settle(gemm).paths),
        transforms.FuseExpressions(),
        transforms.LowerContraction(tiling),
        transforms.LowerTiles(tiling),
        transforms.LowerElementwise(tiling),
        transforms.FuseLoops(),
        transforms.UnrollLoops(),
        transforms.PropagateConstants(),
        transforms.RemoveDuplicates(),
        transforms.OpenWindows(),
        transforms.AddPrefetch(gemm.prefetch, gemm.prefetch_fragments),
        transforms.PlaceBuffers(),
        transforms.AddBarriers(),
        transforms.ShareIndices(),
        transforms.RelaxOrderings(),
        transforms.OrderEpilogue(),
        transforms.OrderMultiplies(),
        transforms.Simplify(),
        transforms.ScheduleMultiplyAndLDS(divide_up(_HELD_LDS_PASSES, passes)),
        transforms.SpreadTransfers(divide_up(_LDS_PASSES, passes)),
        transforms.Simplify(),
    ]


def lower_gemm(gemm: Gemm) -> ControlGraph:
    """Its graph after every transform."""
    return functools.reduce(lambda g, step: step.apply(g), pipeline(gemm), build_graph(gemm))


def generate_gemm(
    gemm: Gemm,
    scheduler: str | MakeScheduler = DEFAULT_SCHEDULER,
    cost: str | Cost = DEFAULT_COST,
    seed: int | None = None,
    *,
    graph: ControlGraph | None = None,
) -> GemmKernel:
    """Generate the kernel, in an event loop of its own. Raises ConfigurationError.

    `scheduler` is a name, or a function from the context to a new scheduler, which then brings its
    own cost. `seed` overrides ASYNCGEN_SEED. `graph` stands in for `lower_gemm(gemm)`.
    """
    if isinstance(scheduler, str):
        scheduler = scheduler_maker(scheduler, cost)
    ctx = Context(gemm.arch)
    if seed is not None:
        ctx.reseed(seed)
    kernel, stream = lower(ctx, lower_gemm(gemm) if graph is None else graph, scheduler)
    try:
        assembly = generate(ctx, stream, backend="asyncio")  # It starts in half the time of trio.
    except RegisterError as error:
        # The rest of it lists values that the user has never seen.
        reason = re.split("[:;]", str(error))[0]
        raise ConfigurationError(
            f"the tile {spell(settle(gemm).tile)} does not fit in registers: {reason}; "
            "use a smaller tile, less prefetch or another scheduler"
        ) from error
    return GemmKernel(gemm, assembly, kernel.block[0], kernel.usage)
