"""Asks for a wait before an instruction uses what a memory access has yet to deliver.

Generation reasons as SIInsertWaitcnts.cpp of LLVM 22 does. `exact` reasons as the hardware
counts, which is looser in two ways: a full counter has completed its oldest access, and ordered
accesses stay in order whatever else shares their counter.
"""

import functools
import itertools
import operator
from collections.abc import Sequence

from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction
from asyncgen.isa.form import Form
from asyncgen.isa.targets import Target
from observers.padding import is_inserted
from observers.protocol import (
    JUMP,
    Clock,
    FlowObserver,
    Need,
    Observe,
    Peek,
    Reason,
    Severity,
    ask_both,
    tell_both,
    youngest,
)
from observers.waits.counter import UNORDERED, Access, Counter, Saved
from observers.waits.facts import SUPPOSED_USES
from observers.waits.lds import ForeseenBarrier, buffers_of, conflicts, touches_lds, writes_to_lds

_WARNING = Severity.WARNING
LOAD = Reason("load", "a register is used before its load has completed")
SOURCE = Reason("unsent", "a register is overwritten before an export or GDS access has read it")
RELOAD = Reason("reload", "a load overwrites one of its own kind, which is in order", _WARNING)
TOKEN = Reason("token", "a buffer is used before an access to it has completed")
REFILL = Reason("refill", "a load to LDS may overtake an access to its buffer", _WARNING)
LDS_ALIAS = Reason("lds-alias", "an LDS access may need a load to LDS in flight", _WARNING)
BARRIER = Reason("barrier", "another wave may touch LDS that is still being accessed", _WARNING)
FLUSH = Reason("flush", "LLVM completes earlier accesses before this instruction", _WARNING)
_SUPPOSED = Reason("llvm-use", "LLVM takes this instruction to use the register", Severity.MARGIN)

State = tuple[tuple[Saved, ...], tuple[bool, ...]]
"""The counters, and facts that hold after a join only if they do on every path."""


class Waits(FlowObserver[State]):
    """With `trusting`, a count written before a barrier settles the loads to LDS before it."""

    def __init__(self, target: Target, clock: Clock, *, exact: bool, trusting: bool) -> None:
        self._clock = clock
        self._flushes_at_barrier = target.name == "gfx908"
        self._exact = exact
        self._trusting = trusting
        self._counted: set[Counter] = set()
        self._named = {name: Counter(name, limit) for name, limit in target.counters.items()}
        self._counters = tuple(self._named.values())
        self._copiers = tuple(counter for counter in self._counters if counter.facts.copies)
        self._doubts_order = False
        """It reasons as LLVM does, and has seen a form that completes out of order."""
        self._flat_until: int | None = None
        """The end of a run of waits that began with a flat access pending. LLVM takes it as one."""
        self._raised: list[Counter] = []
        """The counters of the forms seen so far. The rest need no looking at."""

    def peek_for(self, form: Form) -> Peek | None:
        traits, raised = form.traits, self._raised
        if "pseudo" in traits:
            return self._for_tokens if form.name == pseudo.WAIT_FOR else None
        if "wait" in traits or "nop" in traits:
            return None
        own = [self._named[name] for name in form.counters]
        ordered_on = next((c for c in own if form in c.facts.lands_in_order), None)
        other = self._other_needs(form)
        for forms, registers in () if self._exact else SUPPOSED_USES:
            if form in forms:
                supposed = functools.partial(self._for_supposed_use, registers)
                other = ask_both(other, supposed) if other else supposed

        def peek(effects: Effects) -> Sequence[Need]:
            needs = other(effects) if other else ()
            for counter in raised:
                if counter.registers & effects.touched:
                    found = self._for_registers(counter, effects, counter is ordered_on)
                    needs = [*needs, *found] if needs else found
            return needs

        return peek

    def observe_for(self, form: Form) -> Observe | None:
        if "wait" in form.traits:
            return self._wait
        if form.name == pseudo.ADVANCE:
            return self._advance
        if "call" in form.traits:
            return self._drain  # By convention it completes its caller's accesses and its own.
        observes = [self._raise(form, name) for name in form.counters]
        if "barrier" in form.traits:
            observes.append(self._barrier)
        return functools.reduce(tell_both, observes) if observes else None

    def _wait(self, effects: Effects, instruction: Instruction) -> None:
        if not self._raised:
            return
        if self._doubts_order and self._flat_pending(self._clock.now - 1):
            self._flat_until = self._clock.now
        for name, left in effects.waits:
            counter = self._named[name]
            if not left:
                counter.drain()
            elif counter.youngest and not (self._doubts_order and self._out_of_order(counter)):
                counter.complete(left)
            if self._trusting and counter.facts.copies and not is_inserted(instruction):
                self._counted.add(counter)

    def _raise(self, form: Form, name: str) -> Observe:
        counter = self._named[name]
        if counter not in self._raised:
            self._raised.append(counter)
        add = counter.add if form in counter.facts.ordered else counter.add_unordered
        self._doubts_order |= form not in counter.facts.ordered and not self._exact
        sources, copies, saturates = counter.facts.sources, counter.facts.copies, self._exact
        tracks_lds = touches_lds(form) and form in counter.facts.lds
        writes_lds, buffers = writes_to_lds(form), counter.buffers
        anywhere = ((None, writes_lds),)
        # LLVM also counts these on lgkmcnt, which shows only where a barrier flushes every counter.
        miscounted = self._flushes_at_barrier and "to_lds" in form.traits and not self._exact

        def observe(effects: Effects, instruction: Instruction) -> None:
            guarded = effects.reads & sources if sources else effects.writes
            access = add(guarded, effects, instruction)
            if saturates:
                counter.complete(counter.limit)
            if tracks_lds:
                for buffer in buffers_of(effects) if effects.tokens else anywhere:
                    # An unordered access may outlast any that follows it.
                    if not (counter.unordered and buffers.get(buffer, (0,))[0] == UNORDERED):
                        buffers[buffer] = access
                if copies:
                    self._counted.discard(counter)
                    if miscounted and "buffer" not in form.traits:
                        lgkmcnt = self._named["lgkmcnt"]
                        lgkmcnt.youngest = (lgkmcnt.issued, 0, effects, instruction)

        return observe

    def _barrier(self, effects: Effects, instruction: Instruction) -> None:
        while self._counted:
            self._counted.pop().buffers.clear()

    def _drain(self, effects: Effects, instruction: Instruction) -> None:
        for counter in self._counters:
            counter.drain()

    def _advance(self, effects: Effects, instruction: Instruction) -> None:
        ring = effects.tokens
        for counter in self._counters:
            counter.rename(lambda token: ring[token.slot - 1] if token in ring else token)

    def save(self) -> State:
        counted = tuple([counter in self._counted for counter in self._copiers])
        return tuple(counter.save() for counter in self._counters), counted

    def restore(self, state: State) -> None:
        for counter, saved in zip(self._counters, state[0], strict=True):
            counter.restore(saved)
        self._flat_until = None
        self._counted = set(itertools.compress(self._copiers, state[1]))

    def merge(self, one: State, other: State) -> State:
        counters = tuple(map(youngest, one[0], other[0], strict=True))
        return counters, tuple(map(operator.and_, one[1], other[1], strict=True))

    def persists(self, need: Need) -> bool:
        """Whether an instruction that had this need surely still needs a wait."""
        return need.reason is LOAD and self._named[str(need.what)].registers & need.registers != 0

    def _need(self, counter: Counter, access: Access, reason: Reason, registers: int = 0) -> Need:
        number, _, effects, instruction = access
        left = counter.issued - number
        if number == UNORDERED or (self._doubts_order and self._out_of_order(counter)):
            left = 0
        elif left >= counter.limit:
            left = counter.limit - 1
        return Need(counter.name, left, reason, registers, effects, instruction)

    def _out_of_order(self, counter: Counter) -> bool:
        return bool(counter.unordered) or self._flat_pending(self._clock.now)

    def _flat_pending(self, time: int) -> bool:
        """While one is, on either of its counters, LLVM trusts no count."""
        for counter in self._raised:
            for effects in counter.unordered:
                if "flat" in effects.form.traits:
                    return True
        return self._flat_until == time

    def _for_registers(self, counter: Counter, effects: Effects, in_order: bool) -> list[Need]:
        """`in_order` says that its own result lands after those of the ordered accesses."""
        used, reason, needs = effects.touched, LOAD, []
        if counter.unordered:
            if counter.facts.sources:
                used, reason = effects.writes, SOURCE
            for access in counter.unordered.values():
                if access[1] & used:
                    return [self._need(counter, access, reason, access[1] & used)]
        if in_order and (self._exact or counter.facts.llvm_overwrites):
            used = effects.reads & ~effects.kept if effects.kept else effects.reads
            if not counter.facts.llvm_overwrites and (earlier := counter.guard(effects.writes)):
                needs.append(self._need(counter, earlier, RELOAD, earlier[1] & effects.writes))
        if guard := counter.guard(used):
            needs.append(self._need(counter, guard, reason, guard[1] & used))
        return needs

    def _other_needs(self, form: Form) -> Peek | None:
        """What asks for the waits of this form that no register asks for."""
        if touches_lds(form) or "gds" in form.traits:
            if "to_lds" in form.traits:
                return self._before_refilling
            if not self._copiers:
                return None
            return functools.reduce(ask_both, map(self._for_lds, self._copiers))
        if "barrier" in form.traits:
            flushed = self._counters if self._flushes_at_barrier else ()
            return lambda barrier: self._for_barrier(barrier) + self._for_all(flushed, FLUSH)
        if form.name.startswith("buffer_wbinvl1"):
            return lambda _: self._for_all([self._named["vmcnt"]], FLUSH)
        if not form.traits.isdisjoint(("jump", "call", "indirect")):
            return lambda _: self._for_all(self._counters, JUMP)
        return None

    def _for_supposed_use(self, registers: int, effects: Effects) -> list[Need]:
        return [
            self._need(counter, access, _SUPPOSED, access[1] & registers)
            for counter in self._raised
            for access in (*counter.ordered, *counter.unordered.values())
            if access[1] & registers and not counter.facts.sources
        ]

    def _for_tokens(self, effects: Effects) -> list[Need]:
        return [
            self._need(counter, access, TOKEN)
            for counter in self._counters
            for (token, _), access in counter.pending_buffers()
            if token is None or token in effects.tokens
        ]

    def _before_refilling(self, load: Effects) -> list[Need]:
        """A load to LDS does not queue behind the wave's own LDS accesses to its buffer."""
        return [
            self._need(counter, access, REFILL)
            for counter in (self._raised if load.tokens else ())
            if not counter.facts.copies
            for (token, _), access in counter.pending_buffers()
            if token in load.tokens
        ]

    def _for_lds(self, counter: Counter) -> Peek:
        """What asks an LDS access to wait for those on this counter that it conflicts with."""
        buffers = counter.buffers

        def peek(effects: Effects) -> Sequence[Need]:
            return self._for_conflicts(counter, effects) if buffers else ()

        return peek

    def _for_conflicts(self, counter: Counter, effects: Effects) -> list[Need]:
        touched = buffers_of(effects)
        return [
            self._need(counter, access, TOKEN if buffer[0] and effects.tokens else LDS_ALIAS)
            for buffer, access in counter.pending_buffers()
            if conflicts(buffer, touched)
        ]

    def _for_barrier(self, barrier: Effects) -> list[Need]:
        needs = []
        for counter in self._counters:
            if counter in self._counted:
                continue
            for buffer, access in counter.pending_buffers():
                reason = BARRIER
                if buffer[0] and isinstance(barrier, ForeseenBarrier):
                    if not conflicts(buffer, barrier.upcoming):
                        continue
                    if conflicts(buffer, (later for later in barrier.upcoming if later[0])):
                        reason = TOKEN
                needs.append(self._need(counter, access, reason))
        return needs

    def _for_all(self, counters: Sequence[Counter], reason: Reason) -> list[Need]:
        return [
            Need(counter.name, 0, reason, 0, *access[2:])
            for counter in counters
            if (access := counter.youngest or next(iter(counter.unordered.values()), None))
        ]
