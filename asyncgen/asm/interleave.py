"""Schedules several files, each as a stream."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from asyncgen.asm.listing import Listing
from asyncgen.asm.lock_inference import infer_locks, tail_start
from asyncgen.asm.program import Program
from asyncgen.errors import AsyncgenError
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import VERBATIM, Instruction, cite, spelled
from asyncgen.runtime.context import Context
from observers.blocks import branch_target
from observers.hazards.rule import Forms
from schedulers import Scheduler

_POSITION_BOUND = Forms("jump | call | s_getpc_b64 | s_get_pc_i64")


class _Parts(NamedTuple):
    head: list[Instruction]
    """The directives before the first instruction, and what stands among them."""
    body: list[Instruction]
    tail: list[Instruction]
    """From the end of the program, or from a stretch that only the end closes."""


async def interleave(
    ctx: Context, listings: Sequence[Listing], scheduler: Callable[..., Scheduler]
) -> None:
    """Issue the files' heads, then their bodies under `scheduler(ctx, *bodies)`, then their tails.

    Raises AsyncgenError if the files race, or if more than one has to come last.
    """
    parts = [_split(listing, number) for number, listing in enumerate(listings)]
    # Code first, then bare ends, then data.
    tails = sorted((part.tail for part in parts), key=lambda t: (_only_ends(t), not _has_code(t)))
    if len(tails) > 1 and not _only_ends(tails[1]):
        raise AsyncgenError(
            f"the code from {tails[0][0].source} and that from {tails[1][0].source} must both "
            "come last, since each can end the program or leaves EXEC changed"
        )
    heads = [part.head for part in parts]
    for tail, following in itertools.pairwise(tails):
        if _has_code(following) and _data_start(tail) < len(tail):
            tail.append(pseudo.directive(".text"))
    await ctx.schedule([heads, scheduler(ctx, *(part.body for part in parts)), tails])


def _only_ends(tail: list[Instruction]) -> bool:
    return all(item.name.startswith(("@", "s_endpgm")) for item in tail)


def _has_code(items: list[Instruction]) -> bool:
    return any(item.name[0] != "@" for item in items)


def _data_start(items: list[Instruction], start: int = 0) -> int:
    """The index of the first directive from `start` on that leaves the code section."""
    for index in range(start, len(items)):
        item = items[index]
        if item.name == pseudo.DIRECTIVE and not pseudo.in_code_after(str(item.operands[0]), True):
            return index
    return len(items)


def _last_of_code(code: Sequence[Effects]) -> int:
    """The index of the last instruction, or of a later label that a branch names."""
    named = {branch_target(effects) for effects in code if "branch" in effects.form.traits}
    return max(
        index
        for index, effects in enumerate(code)
        if effects.wait_states
        or (effects.form.name == pseudo.LABEL and effects.operands[0] in named)
    )


def _split(listing: Listing, number: int) -> _Parts:
    program = Program(listing)
    code, items = program.code, _replayed(program, number)
    spans = infer_locks(code, listing.target.wave_size)
    first_code = next((n for n, item in enumerate(items) if item.name[0] != "@"), 0)
    end = next((n for n, e in enumerate(code) if "end" in e.form.traits and e.wait_states), None)
    data = _data_start(items, first_code)
    final = data if end is None else min(end, data)
    tail = tail_start(spans, final) if final < len(code) else final
    for first, last, lock in spans:
        if last == len(code) and end is None:
            raise AsyncgenError(f"{cite(items[first])}: EXEC is changed and never restored")
        items[first] = items[first].lock(lock)
        last = last if last < len(code) else _last_of_code(code)
        items[last] = items[last].unlock()
    begun = (n for n, item in enumerate(items) if item.name[0] != "@" or item.locks)
    start = next(begun, len(items))
    while start and items[start - 1].name == pseudo.COMMENT:
        start -= 1
    if not any(item.name == pseudo.DIRECTIVE for item in items[:start]):
        start = 0
    start = min(start, tail)
    return _Parts(items[:start], items[start:tail], items[tail:])


def _replayed(program: Program, number: int) -> list[Instruction]:
    statements = program.listing.statements
    # The labels that the reader made up must differ between files.
    renamed = {
        name: f"{name}.{number}"
        for statement in statements
        if statement.instruction.name == pseudo.LABEL
        for name in statement.instruction.operands
        if statement.text != f"{name}:"
    }
    # Symbols may mean something else once files are mixed, so then their values are written.
    as_written = not any(s.instruction.name == pseudo.DIRECTIVE for s in statements)
    items = []
    for statement, effects in zip(statements, program.code, strict=True):
        given = statement.instruction
        if statement.effects and statement.effects.form in _POSITION_BOUND:
            raise AsyncgenError(
                f"{cite(given)} depends on where code lies, so cannot be interleaved"
            )
        name, operands, *pairs = given._spelling
        if name == pseudo.LABEL:
            operands = (renamed.get(str(operands[0]), operands[0]),)
        elif statement.effects and "branch" in effects.form.traits:
            operands = (renamed.get(branch_target(effects), branch_target(effects)),)
        elif name == pseudo.DIRECTIVE or (statement.effects and as_written):
            pairs.append((VERBATIM, statement.text))
        items.append(spelled(name, operands, dict(pairs), given.comment, *given.source))
    return items
