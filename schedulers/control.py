"""Keeps branches, labels and changes of EXEC within their stream's Branch or SCC lock."""

from asyncgen.errors import InstructionError, LockError
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction, cite
from asyncgen.ir.masks import EXEC
from observers.blocks import branch_target
from observers.hazards.rule import Forms
from schedulers.host import Host, Outlet
from schedulers.lanes import Lanes
from schedulers.locks import Hold, LockTable
from schedulers.stream import Stream

_TAKE_A_LOCK = "must lie within one hold of the stream's own Lock.Branch or Lock.SCC"
_NEEDS_A_HOLD = Forms("s_set_gpr_idx_on | s_getpc_b64 | s_get_pc_i64")


class Control:
    def __init__(self, host: Host, locks: LockTable, outlet: Outlet) -> None:
        self._locks = locks
        self._outlet = outlet
        self._strict = host.strict
        self._labels: dict[str, tuple[Instruction, Hold | None]] = {}
        self._undefined: dict[str, Instruction] = {}
        """Without `strict`, the branches whose hold ended with no label in it."""
        self._spent: set[Hold] = set()
        """Holds whose loops have given up their registers."""
        self.lanes = Lanes(host.target.wave_size)
        self._last_change: Instruction | None = None
        """What last changed EXEC or the meaning of VGPR numbers."""

    def label(self, stream: Stream, name: str) -> None:
        if self._strict and name in self._labels:
            raise InstructionError(
                f"{cite(stream.instruction)} repeats the label at {self._labels[name][0].source}; "
                "ctx.unique(name) gives a name that is not taken"
            )
        hold = self._locks.own_exclusive(stream)
        self.lanes.label(name)
        self._labels[name] = (stream.instruction, hold)
        if hold and hold.bound:
            hold.bound.unresolved.pop(name, None)
            self._outlet.open_region(hold.bound, at_label=False)
            self._outlet.open_region(hold, at_label=True)
        elif name in self._undefined:
            raise self._apart(self._undefined[name], stream.instruction)

    def branch(self, stream: Stream, effects: Effects) -> bool:
        """Returns whether it goes back to a label that has been issued."""
        hold = self._locks.own_exclusive(stream)
        if not hold or not hold.bound:
            raise LockError(f"{cite(stream.instruction)} and its label {_TAKE_A_LOCK}")
        self._outlet.open_region(hold.bound, at_label=False)
        name = branch_target(effects)
        label, label_hold = self._labels.get(name, (None, None))
        if label and label_hold and label_hold.bound is hold.bound:
            if label_hold in self._spent:
                raise self._apart(stream.instruction, label)
            return True
        if label and self._strict:
            raise self._apart(stream.instruction, label)
        hold.bound.unresolved.setdefault(name, stream.instruction)
        self.lanes.branch(name)
        return False

    def instruction(self, stream: Stream, alone: bool, side_by_side: bool) -> None:
        """`alone` says that it comes from `emit`, and `side_by_side` that other streams run."""
        effects = stream.step.effects
        changes_exec = effects.writes & EXEC
        if changes_exec or effects.form in _NEEDS_A_HOLD:
            self._last_change = stream.instruction
            needs_hold = not alone if changes_exec else side_by_side
            if needs_hold and not self._locks.own_exclusive(stream):
                what = "changes EXEC; that and restoring it" if changes_exec else "and what follows"
                raise LockError(f"{cite(stream.instruction)} {what} {_TAKE_A_LOCK}")
        self.lanes.note(effects)

    def taken(self, hold: Hold) -> None:
        hold.lanes = (self.lanes.now, self.lanes.indexing)

    def released(self, hold: Hold, reachable: bool) -> None:
        """Raises unless the hold's branches and EXEC are closed."""
        if hold.bound is hold and hold.lanes != (self.lanes.now, self.lanes.indexing):
            if reachable and self._last_change:
                raise LockError(
                    f"{cite(hold.stream.instruction)} unlocks, but after {cite(self._last_change)} "
                    "EXEC or VGPR indexing is not restored on every path; restore EXEC with s_mov "
                    "from a copy saved under the lock, or with s_or"
                )
            self.lanes.now, self.lanes.indexing = hold.lanes
        for name, branch in hold.unresolved.items():
            if name in self._labels:
                raise self._apart(branch, self._labels[name][0])
            if self._strict:
                raise LockError(
                    f"{cite(branch)} has met no label {name} by {cite(hold.stream.instruction)}; "
                    f"a branch and its label {_TAKE_A_LOCK}"
                )
            self._undefined[name] = branch
        if self._outlet.close_region(hold):
            self._spent.add(hold)

    def _apart(self, branch: Instruction, label: Instruction) -> LockError:
        return LockError(f"{cite(branch)} and its label ({label.source}) {_TAKE_A_LOCK}")
