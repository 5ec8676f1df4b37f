"""Computes an index once if it is used twice, and before a loop if the loop does not change it."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.expressions import (
    Call,
    Expr,
    Index,
    Sum,
    Var,
    separate,
    terms_of,
    total,
    without_constant,
)
from asyncgen.graph.operations import Assign, Loop, Operation, Transfer
from asyncgen.graph.outline import Block, Body, build, outline, walk

type _Change = Callable[[Expr], Index]


@dataclass(frozen=True)
class ShareIndices:
    """Adds an Assign for each. None leaves a scope or conditional, which bounds its lifetime."""

    def apply(self, graph: ControlGraph) -> ControlGraph:
        taken = {assign.variable.text for assign in graph.operations(Assign).values()}
        names = (name for n in itertools.count() if (name := f"index.{n}") not in taken)
        return build(_share(outline(graph), names))


def _share(body: Body, names: Iterator[str]) -> Body:
    shared = _Sharing(body, names).rewrite()
    return tuple(b._replace(body=_share(b.body, names)) if b.body else b for b in shared)


class _Sharing:
    """One body, with the loops in it. Indices are known by their text, which hashes faster."""

    def __init__(self, body: Body, names: Iterator[str]) -> None:
        self._body = body
        self._names = names
        self._changing = {d.text for op in walk(body) for d in op.writes if isinstance(d, Var)}
        self._uses = Counter[str]()
        self._replacements: dict[str, Index] = {}
        self._result: list[Block] = []

    def rewrite(self) -> list[Block]:
        for block in self._body:
            self._count_block(block, weight=1)
        for block in self._body:
            self._result.append(self._replace_block(block))
        return self._result

    def _count_block(self, block: Block, weight: int) -> None:
        _each_index(block.operation, lambda index: self._count(index, weight))
        if isinstance(block.operation, Loop):
            for inner in block.body:
                self._count_block(inner, weight=2)

    def _count(self, index: Expr, weight: int) -> Index:
        if index.text in self._uses:
            self._uses[index.text] += weight
        elif not self._is_steady(index):
            self._each_part(index, lambda part: self._count(part, weight))
        elif not isinstance(index, Var):
            self._uses[index.text] = weight
            self._each_part(index, lambda part: self._count(part, 1))
        return index

    def _replace_block(self, block: Block) -> Block:
        operation = _each_index(block.operation, self._replace)
        if isinstance(operation, Loop):
            return Block(operation, tuple(map(self._replace_block, block.body)))
        return Block(operation, block.body)

    def _replace(self, index: Expr) -> Index:
        if isinstance(index, Var):
            return index
        if index.text not in self._replacements:
            value = self._each_part(index, self._replace)
            if self._uses[index.text] > 1:
                name = Var(next(self._names), index.varying)
                self._result.append(Block(Assign(name, value)))
                value = name
            self._replacements[index.text] = value
        return self._replacements[index.text]

    def _is_steady(self, index: Expr) -> bool:
        return self._changing.isdisjoint([var.text for var in index.variables])

    def _each_part(self, index: Expr, change: _Change) -> Index:
        """The index, built anew from its changed parts."""
        if isinstance(index, Call):
            parts = [_but_constant(part, change) for part in index.arguments]
            return index if tuple(parts) == index.arguments else Call(index.function, *parts)
        if isinstance(index, Var):
            return index
        if not isinstance(index, Sum):
            return _but_constant(index, change)
        if self._is_steady(index):
            return _each_term(index, change)
        steady, rest = separate(index, self._is_steady)
        return _but_constant(steady, change) + _each_term(rest, change)


def _each_index(operation: Operation, change: _Change) -> Operation:
    def field(item: Any) -> Any:
        return _but_constant(item, change) if isinstance(item, Expr) else item

    if not any(isinstance(datum, Var) for datum in operation.reads):
        return operation
    if not isinstance(operation, Transfer):
        return operation.mapped(field)
    addresses = tuple(_each_in_address(operation, each, change) for each in operation.addresses)
    fields = [getattr(operation, name) for name in operation.fields()]
    return type(operation)(*[addresses if f is operation.addresses else field(f) for f in fields])


def _each_in_address(transfer: Transfer, address: Index, change: _Change) -> Index:
    lanes, scalar, offset = transfer.split(address)
    new_lanes = change(lanes) if isinstance(lanes, Expr) else lanes
    # A gather has a scalar offset for each element: too many to keep, and cheap to compute.
    new_scalar = _each_term(scalar, change)
    if new_lanes is lanes and new_scalar is scalar:
        return address
    return new_lanes + new_scalar + offset


def _but_constant(index: Index, change: _Change) -> Index:
    """Indices that differ by a constant share a register, since adding one is mostly free."""
    core, constant = without_constant(index)
    if not isinstance(core, Expr) or (changed := change(core)) is core:
        return index
    return changed + constant if constant else changed


def _each_term(index: Index, change: _Change) -> Index:
    if isinstance(index, int):
        return index
    terms, constant = terms_of(index)
    changed = [(change(term), factor) for term, factor in terms]
    is_same = all(new is old for (new, _), (old, _) in zip(changed, terms, strict=True))
    return index if is_same else total(changed, constant)
