"""Builds one order, by always issuing what least delays the end of the code."""

import bisect
from collections.abc import Sequence

from asyncgen.ir.instruction import Instruction
from observers.cycles import CycleModel, Unit
from observers.cycles.demands import Demand
from schedulers.reordering.dependences import Dependences
from schedulers.reordering.judging import Rehearsal
from schedulers.reordering.kinds import GUARD

_LOOKED_AT = 3
"""Of the instructions that are ready for each unit, the most urgent."""
_NOTHING = Demand(Unit.CONTROL, wave=0)


def demands_of(graph: Dependences, model: CycleModel) -> list[Demand]:
    return [model.demands[e.form] if e.wait_states else _NOTHING for e in graph.code]


def urgencies(
    graph: Dependences, demands: Sequence[Demand], queued: Sequence[int] = ()
) -> list[float]:
    """For each instruction, the cycles from its issue to the end along its longest chain.

    With `queued`, each unit is taken to work in that order. An instruction is then as urgent as all
    the work that is queued behind what it feeds, and not only what depends on it.
    """
    code = graph.code
    heights = [0.0] * len(code)
    behind: dict[Unit, float] = {}
    for index in reversed(queued or range(len(code))):
        own, writes = demands[index], code[index].writes
        busy = max(own.wave, own.matrix, own.valu, own.lds, own.memory)
        height = busy + (behind.get(own.unit, 0) if queued else 0.0)
        for later in graph.after[index]:
            awaits = code[later].waits or "barrier" in code[later].form.traits
            needs_result = writes & code[later].touched or (awaits and own.latency)
            delay = busy + own.latency if needs_result else own.wave
            height = max(height, delay + heights[later])
        heights[index] = behind[own.unit] = height
    return heights


def list_schedule(
    graph: Dependences,
    instructions: Sequence[Instruction],
    rehearsal: Rehearsal,
    urgency: Sequence[float],
    slack: float,
) -> list[int]:
    """An order that keeps the graph's edges. Each guard goes as late as they allow.

    While the matrix unit waits for its next MFMA, what has more than `slack` cycles to spare is
    kept back, to be issued under an MFMA.
    """
    code, model = graph.code, rehearsal.model
    demands = demands_of(graph, model)
    unmet = [len(earlier) for earlier in graph.before]
    ready: dict[Unit, list[tuple[float, int]]] = {unit: [] for unit in Unit}
    owed: list[list[int]] = [[] for _ in code]
    order: dict[int, None] = {}
    unpadded: set[int] = set()

    def arrive(index: int) -> None:
        if code[index].form is GUARD:
            for later in graph.after[index]:
                owed[later].append(index)
            release(index)
        else:
            bisect.insort(ready[demands[index].unit], (-urgency[index], index))

    def release(index: int) -> None:
        for later in graph.after[index]:
            unmet[later] -= 1
            if not unmet[later]:
                arrive(later)

    def start(index: int) -> int:
        # All that it depends on has been issued, so once it needs no padding it seldom will again.
        if index not in unpadded:
            guards = [code[guard] for guard in owed[index] if guard not in order]
            if (time := rehearsal.ready_if_padded(code[index], guards)) is not None:
                return time
            unpadded.add(index)
        return model.ready(code[index])

    for index in [index for index, count in enumerate(unmet) if not count]:
        arrive(index)
    while candidates := [index for queue in ready.values() for _, index in queue[:_LOOKED_AT]]:
        chosen = candidates[0]
        if len(candidates) > 1:
            starts = {index: start(index) for index in candidates}
            critical = max(starts, key=lambda index: starts[index] + urgency[index])
            if demands[critical].matrix and model.now >= model.matrix_free:
                pressing = urgency[critical] - slack
                starts = {
                    i: t for i, t in starts.items() if urgency[i] >= pressing or demands[i].matrix
                }
            chosen = _least_delaying(starts, critical, demands, urgency)
        ready[demands[chosen].unit].remove((-urgency[chosen], chosen))
        for index in (*reversed(owed[chosen]), chosen):
            if index not in order:
                order[index] = None
                rehearsal.issue(code[index], instructions[index])
        release(chosen)
    return [*order, *(index for index in range(len(code)) if index not in order)]


def _least_delaying(
    starts: dict[int, int], critical: int, demands: Sequence[Demand], urgency: Sequence[float]
) -> int:
    """The one after which the most critical could end soonest; then the one that starts first."""
    theirs, chain = demands[critical], urgency[critical]
    end = starts[critical] + chain
    ranks = []
    for index, start in starts.items():
        own = demands[index]
        held = max(own.wave, own.valu if theirs.valu else 0, own.matrix if theirs.matrix else 0)
        delayed = start + held + chain
        if delayed < end or index == critical:
            delayed = end
        ranks.append((delayed, start, -urgency[index], index))
    return min(ranks)[-1]
