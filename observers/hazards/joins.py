"""The wait states that LLVM 22 adds after a join, beyond what any one path needs.

Looking back from an instruction, LLVM takes the distance from the shortest path but the kind of
MFMA from the last path that it searched. Generation is never looser than LLVM, so it searches in
the same order and keeps the difference as a margin. Source: getWaitStatesSince,
checkMAIHazards90A and checkMAIVALUHazards in GCNHazardRecognizer.cpp.
"""

from collections.abc import Iterator, Sequence

from asyncgen.ir.effects import Effects
from asyncgen.ir.registers import Fixed, Modified
from observers.blocks import Block
from observers.hazards.rule import Cause, Rule, forms
from observers.memo import Memo
from observers.protocol import Reason, Severity

JOIN = Reason("llvm-join", "LLVM combines the MFMAs of the paths into a join", Severity.MARGIN)
_FAR = 1 << 30


class JoinSearch:
    """LLVM's search for one cause. `padding` is the wait states inserted before each index.

    `earlier` is what came before the code, newest first, each with its distance from the start.
    """

    def __init__(
        self,
        cause: Cause,
        rules: Sequence[Rule],
        code: Sequence[Effects],
        blocks: Sequence[Block],
        padding: list[int],
        earlier: Sequence[tuple[int, Effects]],
    ) -> None:
        self._rules = [rule for rule in rules if rule.source.startswith("LLVM")]
        self._limit = cause.llvm_limit
        self._code, self._blocks, self._padding, self._earlier = code, blocks, padding, earlier
        self._registers = Memo[Effects, int](
            lambda e: cause.registers(e) if e.form in cause.forms else 0
        )
        self._predecessors: list[list[int]] = [[] for _ in range(len(blocks) + 1)]
        for number, block in enumerate(blocks):
            for successor in block.successors:
                self._predecessors[successor].append(number)
        self._last: Effects | None = None

    def shortfalls(self, number: int, unsafe: int) -> Iterator[tuple[int, int, Effects]]:
        """(index, wait states, cause) early in a block, which `unsafe` registers reach."""
        block, elapsed = self._blocks[number], 0
        for index in range(block.start, block.stop):
            second = self._code[index]
            elapsed += self._padding[index]
            if elapsed >= self._limit:
                return
            if second.touched & unsafe:
                for operand in second.operands:
                    register = operand.operand if type(operand) is Modified else operand
                    used = register.mask if type(register) is Fixed else 0
                    if used & unsafe and (states := self._shortfall(number, index, used)) > 0:
                        assert self._last is not None
                        yield index, states, self._last
            elapsed += second.wait_states

    def _shortfall(self, number: int, index: int, used: int) -> int:
        second = self._code[index]
        self._last = None
        any_cause = "mfma" in second.form.traits
        distance = self._search(number, index, self._padding[index], used, any_cause, set())
        first = self._last
        if first is None or distance == _FAR:
            return 0
        states = (
            rule.states_after(first.form.passes)
            for rule in self._rules
            if second.form in forms(rule.second) and first.form in forms(rule.only)
            if rule.uses(second) & used and (rule.when is None or rule.when(first, second))
        )
        return max(states, default=0) - distance

    def _search(
        self, number: int, stop: int, distance: int, used: int, any_cause: bool, visited: set[int]
    ) -> int:
        for index in reversed(range(self._blocks[number].start, stop)):
            if distance >= self._limit:
                return _FAR
            if self._meets(self._code[index], used, any_cause):
                return distance
            distance += self._code[index].wait_states + self._padding[index]
        if distance >= self._limit:
            return _FAR
        nearest = _FAR
        if not number and -1 not in visited:
            visited.add(-1)
            within = ((d, e) for age, e in self._earlier if (d := distance + age) < self._limit)
            nearest = next((d for d, e in within if self._meets(e, used, any_cause)), _FAR)
        for before in self._predecessors[number]:
            if before not in visited:
                visited.add(before)
                stop = self._blocks[before].stop
                nearest = min(
                    nearest, self._search(before, stop, distance, used, any_cause, visited)
                )
        return nearest

    def _meets(self, first: Effects, used: int, any_cause: bool) -> bool:
        registers = self._registers[first]
        if registers & used or (registers and any_cause):
            self._last = first
        return bool(registers & used)
