"""A GEMM's graph before any transform: whole tiles, with only the orderings that data needs."""

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import F32, WAVE_SIZE, Datum, Formula, Tile, Window
from asyncgen.graph.expressions import Var
from asyncgen.graph.gemm.config import Gemm, settle
from asyncgen.graph.operations import (
    AssignTile,
    Contraction,
    Kernel,
    LoadTile,
    Operation,
    StoreTile,
)

_ARGUMENTS = (
    *((name, "const void*") for name in "ABC"),
    ("D", "void*"),
    *((name, "i32") for name in ("M", "N", "K", "lda", "ldb", "ldc", "ldd")),
    ("alpha", "f32"),
    ("beta", "f32"),
)


def build_graph(gemm: Gemm) -> ControlGraph:
    """Any shapes will do here, even those that `check_limits` refuses."""
    settings = settle(gemm)
    scales = [name for name in settings.tensors if name.startswith("scale")]
    arguments = (*_ARGUMENTS, *((name, "const void*") for name in scales))
    graph = ControlGraph()
    threads = settings.waves[0] * settings.waves[1] * WAVE_SIZE
    kernel = graph.add(Kernel(gemm.name, arguments, threads))
    writers: dict[Datum, int] = {}

    def add(operation: Operation) -> None:
        sources = [writers[datum] for datum in operation.reads if datum in writers]
        writers.update(dict.fromkeys(operation.writes, graph.add(operation, kernel, sources)))

    def load(name: str) -> Tile:
        tensor = settings.tensors[name]
        tile = Tile(name.lower(), tensor.type)
        add(LoadTile(tile, Window(name, tensor)))
        return tile

    product, scaled, kept = (Tile(name, F32) for name in ("ab", "alpha_ab", "beta_c"))
    result = Tile("d", settings.outputs)
    add(Contraction(product, (load("A"), load("B")), tuple(map(load, scales))))
    add(AssignTile(scaled, Formula("mul", (Var("alpha"), product))))
    add(AssignTile(kept, Formula("mul", (Var("beta"), load("C")))))
    add(AssignTile(result, Formula("add", (scaled, kept))))
    add(StoreTile(result, Window("D", settings.tensors["D"])))
    return graph
