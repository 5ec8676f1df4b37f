"""The control graph: comparing, sorting, editing, simplifying and drawing."""

import itertools
import random
import re
from collections import defaultdict

import pytest

from asyncgen.graph import ControlGraph, GraphError, NodeOrdering, TopologicalCompare, to_dot
from asyncgen.graph.gemm import Gemm, build_graph, lower_gemm
from asyncgen.graph.operations import Barrier, Container, Kernel, Scope
from asyncgen.graph.transforms import Simplify, UnrollLoops
from tests.graph.sampling import F32_REFERENCE


def random_graph(draw):
    """Edges follow random ranks, so that many run against the order of the node numbers."""
    graph, ranks = ControlGraph(), defaultdict(draw.random)
    for _ in range(draw.randint(2, 25)):
        graph.add(draw.choice([Scope(), Barrier(), Barrier()]), draw.choice(graph.containers()))
    for _ in range(40):
        add_random_edge(graph, draw, ranks)
    return graph, ranks


def add_random_edge(graph, draw, ranks):
    body = graph.body(draw.choice(graph.containers()))
    if len(body) > 1:
        graph.add_sequence(*sorted(draw.sample(body, 2), key=ranks.__getitem__))


def by_reachability(graph):
    """Every node has a start and an end, and edges say which of these follow which."""
    edges = defaultdict(list)
    for node in graph.nodes():
        edges["start", node].append(("end", node))
    for parent, node in graph.body_edges():
        edges["start", parent].append(("start", node))
        edges["end", node].append(("end", parent))
    for first, second in graph.sequence_edges():
        edges["end", first].append(("start", second))

    def reaches(source, goal):
        seen, stack = set(), [source]
        while stack:
            fresh = [event for event in edges[stack.pop()] if event not in seen]
            seen.update(fresh)
            stack += fresh
        return goal in seen

    def compare(left, right):
        if reaches(("end", left), ("start", right)):
            return NodeOrdering.LEFT_FIRST
        if reaches(("end", right), ("start", left)):
            return NodeOrdering.RIGHT_FIRST
        if reaches(("start", right), ("start", left)):
            return NodeOrdering.LEFT_IN_BODY_OF_RIGHT
        if reaches(("start", left), ("start", right)):
            return NodeOrdering.RIGHT_IN_BODY_OF_LEFT
        return NodeOrdering.UNDEFINED

    return {pair: compare(*pair) for pair in itertools.product(graph.nodes(), repeat=2)}


def by_comparing(graph):
    return {pair: graph.compare(*pair) for pair in itertools.product(graph.nodes(), repeat=2)}


@pytest.mark.parametrize("seed", range(30))
def test_comparison_is_reachability_before_and_after_each_kind_of_edit(seed):
    draw = random.Random(seed)
    graph, ranks = random_graph(draw)
    edits = (
        lambda: None,
        lambda: graph.add(Barrier(), draw.choice(graph.containers())),
        lambda: add_random_edge(graph, draw, ranks),
        lambda: [graph.remove_sequence(*edge) for edge in graph.sequence_edges()[:2]],
        lambda: graph.remove(draw.choice(graph.nodes())),
    )
    for edit in edits:
        edit()
        assert by_comparing(graph) == by_reachability(graph)


@pytest.mark.parametrize("seed", range(30))
def test_simplifying_keeps_every_ordering_and_no_edge_that_others_imply(seed):
    graph, _ = random_graph(random.Random(seed))
    edges, orderings = graph.sequence_edges(), by_reachability(graph)
    simplified = Simplify().apply(graph)
    assert graph.sequence_edges() == edges
    assert by_reachability(simplified) == orderings
    for edge in simplified.sequence_edges():
        without = simplified.copy()
        without.remove_sequence(*edge)
        assert without.compare(*edge) is NodeOrdering.UNDEFINED


def test_removing_a_node_keeps_the_order_through_it():
    graph = ControlGraph()
    first = graph.add(Barrier())
    scope = graph.add(Scope(), after=[first])
    graph.add(Barrier(), scope)
    last = graph.add(Barrier(), after=[scope])
    graph.remove(scope)
    assert graph.nodes() == [first, last]
    assert graph.compare(first, last) is NodeOrdering.LEFT_FIRST


def test_removing_keeps_predecessors_in_step_at_any_depth():
    graph = ControlGraph()
    first = graph.add(Barrier())
    outer = inner = graph.add(Scope(), after=[first])
    for _ in range(2000):
        inner = graph.add(Scope(), inner)
    last = graph.add(Barrier(), after=[outer])
    with pytest.raises(GraphError, match="nested up to 128 deep, and Scope 129 is deeper"):
        UnrollLoops().apply(graph)
    graph.remove(outer)
    assert (len(graph), graph.predecessors(last), graph.successors(first)) == (2, [first], [last])


def ordered_leaves(graph):
    """Nodes without bodies, each of which is ordered against all the others."""
    chosen = []
    for node in graph.nodes():
        orderings = {graph.compare(other, node) for other in chosen}
        is_ordered = orderings <= {NodeOrdering.LEFT_FIRST, NodeOrdering.RIGHT_FIRST}
        if is_ordered and not isinstance(graph[node], Container):
            chosen.append(node)
    return chosen


# rocRoller's test sorts the graph of this shape, which no kernel can have.
UNBUILDABLE = Gemm(
    "gfx90a", "f32", tile=(64, 64, 8), mfma=(16, 16, 1), load_a="global", load_b="global"
)


@pytest.mark.parametrize(
    ("make", "gemm"), [(build_graph, UNBUILDABLE), (lower_gemm, F32_REFERENCE)]
)
def test_sorting_puts_each_node_before_the_next(make, gemm):
    graph = make(gemm)
    nodes = ordered_leaves(graph)
    assert len(nodes) >= 5
    random.Random(0).shuffle(nodes)
    nodes.sort(key=TopologicalCompare(graph).key)
    assert {graph.compare(*pair) for pair in itertools.pairwise(nodes)} == {NodeOrdering.LEFT_FIRST}


def test_a_pair_that_is_not_ordered_cannot_be_sorted():
    graph = ControlGraph()
    kernel = graph.add(Kernel())
    one, other = graph.add(Barrier(), kernel), graph.add(Barrier(), kernel)
    compare = TopologicalCompare(graph)
    with pytest.raises(
        GraphError, match="Barrier 1 and Barrier 2 cannot be sorted: nothing orders"
    ):
        compare(one, other)
    with pytest.raises(GraphError, match="the left one is in the body"):
        compare(one, kernel)
    graph.add_sequence(other, one)
    assert (compare(one, other), compare(one, one), compare(other, one)) == (1, 0, -1)


@pytest.mark.parametrize("length", [1, 3])
def test_a_cycle_is_named(length):
    graph = ControlGraph()
    outside = graph.add(Barrier())
    nodes = [graph.add(Barrier()) for _ in range(length)]
    for pair in itertools.pairwise([outside, *nodes, nodes[0]]):
        graph.add_sequence(*pair)
    for use in (lambda: graph.compare(outside, nodes[0]), lambda: Simplify().apply(graph)):
        with pytest.raises(GraphError, match="cycle") as caught:
            use()
        assert set(map(int, re.findall(r"\d+", str(caught.value)))) == set(nodes)


def test_edits_that_make_no_sense_are_refused():
    graph = ControlGraph()
    kernel = graph.add(Kernel())
    inner = graph.add(Barrier(), kernel)
    with pytest.raises(GraphError, match="Barrier 1 has no body"):
        graph.add(Barrier(), inner)
    with pytest.raises(GraphError, match="joins nodes of one body"):
        graph.add_sequence(kernel, inner)
    with pytest.raises(GraphError, match="no sequence edge"):
        graph.remove_sequence(kernel, inner)
    with pytest.raises(GraphError, match="no node 7"):
        graph.compare(kernel, 7)
    assert len(graph) == 2


def test_dot():
    graph = ControlGraph()
    scope = graph.add(Scope('a "b"\n'))
    graph.add(Barrier(), scope, after=[graph.add(Barrier(), scope)])
    assert to_dot(graph).splitlines() == [
        "digraph control {",
        r'  0 [label="Scope 0\nname: a \"b\"\nin_order: False", shape=box];',
        '  1 [label="Barrier 1", shape=ellipse];',
        '  2 [label="Barrier 2", shape=ellipse];',
        "  0 -> 1 [style=dashed];",
        "  1 -> 2;",
        "}",
    ]
