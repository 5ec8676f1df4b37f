"""What each transform does, on small graphs and on the GEMM's."""

import dataclasses
import functools
import itertools

import pytest

from asyncgen.graph import ControlGraph, NodeOrdering, transforms
from asyncgen.graph.data import F16, F32, Buffer, Dimension, Formula, Tensor, Tile, Window
from asyncgen.graph.expressions import Var
from asyncgen.graph.gemm import Gemm, build_graph, generate_gemm, lower_gemm, pipeline
from asyncgen.graph.operations import (
    Assign,
    AssignTile,
    Barrier,
    Conditional,
    Kernel,
    LoadLDSTile,
    LoadTile,
    Loop,
    Multiply,
    Scope,
    StoreLDSTile,
    StoreTile,
)
from asyncgen.graph.outline import DEEPEST_NESTING, blocks, build, nest, outline
from asyncgen.graph.transforms import ScheduleMultiplyAndLDS
from tests.graph.sampling import F32_REFERENCE, REFERENCES

I, N, X, Y = map(Var, "inxy")  # noqa: E741
AXIS = Dimension(N, 64)
P, Q = (Window(name, Tensor(name, F32, (AXIS, AXIS), N)) for name in "PQ")
BUFFER = Buffer(P.tensor, 256)
A, B, C = (Tile(name, F32, 1) for name in "abc")
READ, WRITE = LoadLDSTile(A, BUFFER), StoreLDSTile(B, BUFFER)


def after(transform, *body):
    return outline(transform.apply(build(blocks(*body))))


def piece(tile, index):
    return tile._replace(at=(index,))


def contents(graph):
    return [graph[node] for node in graph.nodes()], graph.body_edges(), graph.sequence_edges()


def run(gemm, steps):
    return functools.reduce(lambda graph, step: step.apply(graph), steps, build_graph(gemm))


def until(gemm, kind):
    return run(gemm, itertools.takewhile(lambda step: not isinstance(step, kind), pipeline(gemm)))


@pytest.mark.parametrize("gemm", REFERENCES.values(), ids=REFERENCES)
def test_every_transform_changes_the_graph_and_leaves_its_input_alone(gemm):
    graph = build_graph(gemm)
    for transform in pipeline(gemm):
        before = contents(graph)
        result = transform.apply(graph)
        assert contents(graph) == before, transform
        assert contents(result) != before, transform
        graph = result


def test_every_transform_leaves_an_empty_kernel_as_it_is():
    graph = ControlGraph()
    graph.add(Kernel())
    for transform in pipeline(F32_REFERENCE):
        assert contents(transform.apply(graph)) == contents(graph), transform


def test_expressions_fuse_unless_a_tile_is_rounded_or_read_again():
    fuse = transforms.FuseExpressions()
    product, total = Formula("mul", (X, A)), AssignTile(C, Formula("add", (Y, B)))
    assert after(fuse, AssignTile(B, product), total) == blocks(
        AssignTile(C, Formula("fma", (X, A, Y)))
    )
    half = B._replace(type=F16)
    for body in (
        [AssignTile(B, product), total, StoreTile(B, P)],
        [AssignTile(half, product), AssignTile(C, Formula("add", (Y, half)))],
        [AssignTile(B, product), LoadTile(A, P), total],
    ):
        assert after(fuse, *body) == blocks(*body)


def test_loops_fuse_only_if_each_trip_uses_its_own_piece():
    fuse, load = transforms.FuseLoops(), LoadTile(piece(A, I), P)
    own, following = StoreTile(piece(A, I), Q), StoreTile(piece(A, I + 1), Q)
    first = nest(Loop(I, 4), load)
    assert after(fuse, first, nest(Loop(I, 4), own)) == blocks(nest(Loop(I, 4), load, own))
    for second in (nest(Loop(I, 4), following), nest(Loop(I, 3), own)):
        assert after(fuse, first, second) == (first, second)


def test_unrolling_and_propagating_give_each_trip_its_constants():
    body = nest(Conditional(I - 1), LoadTile(piece(A, I), P, (X + I * 4,), 32))
    kept = nest(Loop(Y, N), Barrier())
    graph = transforms.UnrollLoops().apply(build([nest(Loop(I, 6, 2), body), kept]))
    assert outline(transforms.PropagateConstants().apply(graph)) == blocks(
        LoadTile(piece(A, 2), P, (X + 8,), 32), LoadTile(piece(A, 4), P, (X + 16,), 32), kept
    )


def test_loops_of_one_trip_and_empty_containers_are_cleared_up():
    body = (nest(Loop(I, 1), Assign(X, N + I)), nest(Scope(), nest(Conditional(0), Barrier())))
    assert after(transforms.PropagateConstants(), *body) == blocks(Assign(X, N))


def test_a_duplicate_goes_unless_something_came_between():
    remove, load, count = transforms.RemoveDuplicates(), LoadTile(A, P), Assign(X, X + 1)
    assert after(remove, READ, LoadTile(B, P), READ) == blocks(READ, LoadTile(B, P))
    for body in (
        [READ, WRITE, READ],
        [READ, load, READ],
        [load, nest(Loop(I, N), StoreTile(B, Q)), load],
        [count, count],
    ):
        assert after(remove, *body) == blocks(*body)


def test_barriers_part_reads_from_writes_on_every_path():
    add, other = transforms.AddBarriers(), LoadLDSTile(A, dataclasses.replace(BUFFER, slot=1))
    assert after(add, WRITE, WRITE, other, READ, READ) == blocks(
        WRITE, WRITE, other, Barrier(), READ, READ
    )
    assert after(add, nest(Loop(I, N), WRITE, READ)) == blocks(
        nest(Loop(I, N), Barrier(), WRITE, Barrier(), READ)
    )
    maybe = nest(Conditional(N), Barrier())
    assert after(add, WRITE, maybe, READ) == blocks(WRITE, maybe, Barrier(), READ)


def test_what_a_loop_does_not_change_is_computed_before_it():
    shared = Var("index.0")
    loop = nest(Loop(I, N), LoadLDSTile(A, BUFFER, (X * Y + I + 16,), 32))
    assert after(transforms.ShareIndices(), loop) == blocks(
        Assign(shared, X * Y), nest(Loop(I, N), LoadLDSTile(A, BUFFER, (shared + I + 16,), 32))
    )


def test_only_data_and_barriers_keep_nodes_in_order():
    body = blocks(LoadTile(B, P), LoadTile(C, P), WRITE, Barrier(), READ, LoadTile(B, Q))
    graph = transforms.Simplify().apply(transforms.RelaxOrderings().apply(build(body)))
    assert sorted(graph.sequence_edges()) == [(0, 2), (2, 3), (2, 5), (3, 4)]


@pytest.mark.parametrize("path", ["lds", "direct"])
@pytest.mark.parametrize("prefetch", [0, 1, 2, 3])
def test_prefetch_leaves_one_barrier_a_tile(prefetch, path):
    gemm = dataclasses.replace(F32_REFERENCE, prefetch=prefetch, load_a=path, load_b=path)
    graph = lower_gemm(gemm)
    node, loop = next(iter(graph.operations(Loop).items()))
    barriers = [barrier for barrier in graph.nodes(Barrier) if graph.parent(barrier) == node]
    assert len(barriers) == (loop.step if prefetch else 2)


@pytest.mark.parametrize("fragments", [False, True])
def test_fragments_cross_the_back_edge_if_asked_to(fragments):
    graph = lower_gemm(dataclasses.replace(F32_REFERENCE, prefetch_fragments=fragments))
    body = graph.body(graph.nodes(Loop)[0])
    first = next(node for node in body if isinstance(graph[node], Multiply))
    loads = [node for node in body if graph[first].factors[0] in graph[node].writes]
    expected = NodeOrdering.LEFT_FIRST if fragments else NodeOrdering.RIGHT_FIRST
    assert {graph.compare(first, load) for load in loads} == {expected}


@pytest.mark.parametrize("gemm", REFERENCES.values(), ids=REFERENCES)
def test_scheduling_multiplies_and_lds_adds_edges_from_last_uses_to_loads(gemm):
    graph = until(gemm, ScheduleMultiplyAndLDS)
    scheduled = ScheduleMultiplyAndLDS().apply(graph)
    for kind in (Multiply, LoadLDSTile):
        assert graph.nodes(kind)
        assert scheduled.operations(kind) == graph.operations(kind)
    assert len(scheduled) == len(graph)
    added = set(scheduled.sequence_edges()) - set(graph.sequence_edges())
    assert len(scheduled.sequence_edges()) == len(graph.sequence_edges()) + len(added) and added
    for multiply, load in added:
        assert isinstance(graph[multiply], Multiply) and isinstance(graph[load], LoadLDSTile)
        inputs = graph[multiply].factors + graph[multiply].scales
        (freed,) = (tile for tile in inputs if tile.name == graph[load].tile.name)
        later = (n for n in graph.body(graph.parent(load)) if n > multiply)
        following = next((n for n in later if freed in graph[n].reads + graph[n].writes), None)
        assert following is None or freed in graph[following].writes
        assert scheduled.compare(multiply, load) is NodeOrdering.LEFT_FIRST


def peak_without(gemm, *left_out):
    graph = run(gemm, [step for step in pipeline(gemm) if not isinstance(step, left_out)])
    return generate_gemm(gemm, "round-robin", graph=graph).usage.vgprs


def test_scheduling_multiplies_and_lds_saves_registers():
    gemm = Gemm("gfx950", "f16", tile=(128, 128, 128), mfma=(16, 16, 32))
    unheld = peak_without(gemm, transforms.SpreadTransfers, ScheduleMultiplyAndLDS)
    assert peak_without(gemm, transforms.SpreadTransfers) <= unheld - 24


def test_ordering_the_epilogue_saves_registers():
    gemm = Gemm("gfx942", "f32", tile=(128, 192, 4))
    assert peak_without(gemm) <= peak_without(gemm, transforms.OrderEpilogue) - 24


@pytest.mark.parametrize("transform", pipeline(F32_REFERENCE), ids=lambda t: type(t).__name__)
def test_every_transform_takes_the_deepest_nest(transform):
    block = Assign(X, N + 1)
    for level in range(DEEPEST_NESTING):
        block = nest(Conditional(N - level), block)
    assert outline(transform.apply(build([block]))) == (block,)
