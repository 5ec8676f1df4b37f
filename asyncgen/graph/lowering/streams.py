"""Each body runs in a scheduler, to which a node is added once its predecessors are done."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack
from typing import Any

from asyncgen import kernel, op
from asyncgen.graph import operations as nodes
from asyncgen.graph.control import ControlGraph
from asyncgen.graph.data import THREAD, WORKGROUP, Buffer, Datum, Storage, Tile, Window
from asyncgen.graph.dataflow import footprints
from asyncgen.graph.errors import GraphError
from asyncgen.graph.expressions import Var
from asyncgen.graph.lowering import arithmetic, memory
from asyncgen.graph.lowering.indices import Indices
from asyncgen.ir.locks import Lock
from asyncgen.ir.pseudo import comment, label
from asyncgen.ir.registers import Register
from asyncgen.ir.signals import Signal
from asyncgen.runtime.context import Context
from asyncgen.runtime.values import Value
from schedulers import Producer, Scheduler, Sequential

type MakeScheduler = Callable[[Context], Scheduler]

_LEAVES: dict[type[nodes.Operation], Callable[[Indices, Any], Producer]] = {
    nodes.Assign: lambda indices, node: indices.compute(
        indices.register(node.variable), node.value
    ),
    nodes.AssignTile: arithmetic.assign_tile,
    nodes.Multiply: arithmetic.multiply,
    nodes.Barrier: lambda indices, _: kernel.barrier(indices.ctx),
    nodes.OpenWindow: memory.open_window,
    nodes.SlideWindow: memory.slide_window,
    nodes.LoadTile: memory.transfer,
    nodes.StoreTile: memory.transfer,
    nodes.LoadLDSTile: memory.transfer,
    nodes.StoreLDSTile: memory.transfer,
    nodes.LoadTileToLDS: memory.load_to_lds,
}


def lower(
    ctx: Context, graph: ControlGraph, scheduler: MakeScheduler = Sequential
) -> tuple[kernel.Kernel, Producer]:
    """The graph's kernel, and the stream of its whole program for `ctx.schedule`.

    Raises GraphError for a graph that is not one kernel, has a cycle, or still has whole tiles.
    """
    roots = graph.body(None)
    root = graph[roots[0]] if len(roots) == 1 else None
    if not isinstance(root, nodes.Kernel):
        raise GraphError("a graph to lower has one Kernel, with every other node inside it")
    for parent in graph.containers():
        graph.in_order(parent)  # Raises for a cycle, whose nodes would never start.
    program = kernel.Kernel(ctx, root.name, dict(root.arguments), block=root.threads)
    lowering = _Lowering(program, graph, scheduler, roots[0])
    return program, program.define(lowering.body(roots[0]))


class _Lowering:
    def __init__(
        self, program: kernel.Kernel, graph: ControlGraph, scheduler: MakeScheduler, root: int
    ) -> None:
        self.ctx, self.graph, self.make_scheduler = program.ctx, graph, scheduler
        self.footprints = footprints(graph)
        self.registers: dict[Datum, Register] = {Var(name): r for name, r in program.args.items()}
        self.registers[THREAD] = program.lane_id.x
        self.registers.update(zip(WORKGROUP, program.workgroup_id.registers, strict=True))
        self._indices = Indices(self.ctx, self.registers)
        whole = self.footprints[root]
        self.written = set(whole.writes)
        for tile in (datum for datum in whole.touches if isinstance(datum, Tile)):
            if not tile.elements or not all(isinstance(index, int) for index in tile.at):
                raise GraphError(f"{tile} is no fixed set of registers yet; run the transforms")
        end = 0
        for buffer in sorted(
            (datum for datum in whole.touches if isinstance(datum, Buffer)), key=lambda b: b.offset
        ):
            if buffer.offset < end:
                raise GraphError(f"{buffer} overlaps another buffer; run PlaceBuffers")
            end = buffer.offset + buffer.size
        if end:
            program.lds("tiles", end)

    async def body(self, parent: int) -> AsyncIterator[Producer]:
        yield _Body(self, parent).scheduler

    def code(self, node: int) -> Producer:
        operation, indices = self.graph[node], self._indices
        match operation:
            case nodes.Scope(name):
                return [comment(name), self.body(node)]
            case nodes.Conditional(condition, name):
                test = indices.test(condition)
                return kernel.if_scalar(self.ctx, test, comment(name), self.body(node))
            case nodes.SetCoordinate(coordinate, value):
                return [indices.compute(self.registers[coordinate], value), self.body(node)]
            case nodes.Loop():
                return self._loop(operation, node)
        if type(operation) not in _LEAVES:
            raise GraphError(f"{self.graph.describe(node)} has no instructions; run the transforms")
        return _LEAVES[type(operation)](indices, operation)

    def _loop(self, loop: nodes.Loop, node: int) -> Iterator[Producer]:
        """Unlike `for_range`, it has no branch round it, past which barriers cannot look ahead."""
        counter = self.registers[loop.counter]
        top = label(self.ctx.unique(f".L{loop.counter}"))
        with ExitStack() as scratch:
            stop = yield from self._indices.operand(loop.stop, scratch)
            yield op.s_mov_b32(counter, 0).lock(Lock.Branch)
            yield top
            yield self.body(node)
            yield op.s_add_i32(counter, counter, loop.step)
            yield op.s_cmp_lt_i32(counter, stop)
            yield op.s_cbranch_scc1(top).unlock()

    def allocate(self, datum: Tile | Window | Var) -> Value:
        ctx, name = self.ctx, str(datum)
        if isinstance(datum, Window):
            return ctx.sgpr(4, name=f"the window on {name}")
        if isinstance(datum, Var):
            return (ctx.vgpr if datum.varying else ctx.sgpr)(name=name)
        make = ctx.agpr if datum.storage is Storage.ACCUMULATOR else ctx.vgpr
        return make(datum.registers, name=name)


class _Body:
    """One body as it runs. It owns what no outer body uses, and frees each after its last use."""

    def __init__(self, lowering: _Lowering, parent: int) -> None:
        self._lowering = lowering
        graph = self._graph = lowering.graph
        members = graph.body(parent)
        self._awaited = {node: len(graph.predecessors(node)) for node in members}
        self._signals: dict[int, Signal] = {}
        self._touches = {node: lowering.footprints[node].touches for node in members}
        self._users = Counter(datum for node in members for datum in self._touches[node])
        self._owned: dict[Datum, Value] = {}
        for node in members:
            self._take_ownership(node)
        self.scheduler = lowering.make_scheduler(lowering.ctx)
        for node in members:
            if not self._awaited[node]:
                self.scheduler.add(self._stream(node, None))

    def _take_ownership(self, node: int) -> None:
        lowering, operation = self._lowering, self._graph[node]
        for datum in self._touches[node]:
            if datum in lowering.registers or not isinstance(datum, Tile | Window | Var):
                continue
            is_used_here = self._users[datum] > 1 or datum in operation.reads + operation.writes
            if is_used_here and datum in lowering.written:
                self._owned[datum] = lowering.registers[datum] = lowering.allocate(datum)

    async def _stream(self, node: int, adder: int | None) -> AsyncIterator[Producer]:
        # The other predecessors are done too, but the race check has to be told.
        for earlier in sorted(self._graph.predecessors(node)):
            if earlier != adder:
                yield self._signals[earlier].wait()
        yield self._lowering.code(node)
        for datum in self._touches[node]:
            self._users[datum] -= 1
            if not self._users[datum] and datum in self._owned:
                del self._lowering.registers[datum]
                self._owned.pop(datum).free()
        successors = self._graph.successors(node)
        if any(self._awaited[successor] > 1 for successor in successors):
            self._signals[node] = Signal(f"the end of node {node}")
            yield self._signals[node].post()
        for successor in successors:
            self._awaited[successor] -= 1
            if not self._awaited[successor]:
                self.scheduler.add(self._stream(successor, node))
