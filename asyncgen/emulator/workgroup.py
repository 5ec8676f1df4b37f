"""Running the waves of one workgroup in turn, from barrier to barrier."""

from asyncgen.emulator.errors import EmulatorError, Fault
from asyncgen.emulator.program import Program
from asyncgen.emulator.wave import Pause, Wave

_TURN = 4096
"""After so many instructions a wave gives way at its next jump, in case it waits for another."""


class Workgroup:
    def __init__(self, program: Program, position: tuple[int, ...], waves: list[Wave]) -> None:
        self._program, self._position, self._waves = program, position, waves
        for wave in waves:
            wave.pc = program.entry

    def run(self, max_steps: int) -> None:
        steps = 0
        # As on hardware, a barrier does not wait for waves that have ended.
        while living := [wave for wave in self._waves if wave.pause is not Pause.END]:
            if all(wave.pause is Pause.BARRIER for wave in living):
                living[0].lds.pass_barrier(living)
                for wave in living:
                    wave.pause = None
            for wave in living:
                if wave.pause is None:
                    steps += self._take_turn(wave, min(_TURN, max_steps - steps))
                    if steps > max_steps and wave.pause is not Pause.END:
                        raise self._error(wave, self._why_endless(wave, max_steps))

    def _take_turn(self, wave: Wave, length: int) -> int:
        """Returns how many instructions it ran."""
        steps, counters, pc = self._program[wave.settings], wave.counters, wave.pc
        count = 0
        try:
            while True:
                step = steps[pc]
                if step.touched & counters.pending:
                    counters.check(step)
                if step.counters:
                    counters.issue(step)
                outcome = step.run(wave)
                count += 1
                pc += 1
                if outcome is None:
                    continue
                if isinstance(outcome, int):
                    pc = outcome
                    if count > length:
                        break
                elif outcome is Pause.NEW_SETTINGS:
                    steps = self._program[wave.settings]
                else:
                    wave.pause = outcome
                    break
        except Fault as fault:
            wave.pc = pc
            raise self._error(wave, str(fault)) from None
        wave.pc = pc
        return count

    def _why_endless(self, wave: Wave, max_steps: int) -> str:
        reason = f"the workgroup has not ended after max_steps={max_steps} instructions"
        waiting = [other for other in self._waves if other.pause is Pause.BARRIER]
        if wave.pause is None and waiting:
            barrier = self._program.layout.statements[waiting[0].pc - 1].instruction.source
            return (
                f"{reason}; this looks like a deadlock, since wave {waiting[0].index} waits at "
                f"the barrier at {barrier} while this wave loops"
            )
        return f"{reason}; this loop may never end"

    def _error(self, wave: Wave, reason: str) -> EmulatorError:
        statements = self._program.layout.statements
        statement = statements[min(wave.pc, len(statements) - 1)]
        where = f"wave {wave.index} of workgroup {self._position}"
        return EmulatorError(
            f"`{statement.text}` in {where}: {reason}", statement.instruction.source
        )
