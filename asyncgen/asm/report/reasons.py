"""Why each nop and wait of a file is there, whoever wrote it."""

from collections.abc import Sequence

from asyncgen.asm.program import Program
from asyncgen.ir import pseudo
from asyncgen.ir.effects import Effects
from observers.flow import follow
from observers.padding import exceeds
from observers.protocol import NOPS, Need

_GONE = pseudo.pseudo_effects(pseudo.COMMENT)


class Reasons:
    """Takes all nops and waits out, and asks the observers what is then missing."""

    def __init__(self, program: Program) -> None:
        self._code = program.code
        bare = [_GONE if _meets(effects) else effects for effects in program.code]
        panel = program.panel(checking=False)
        self._lacks = follow(panel, bare, program.instructions, panel.idle)

    def along(self, path: Sequence[int], *, repeats: bool) -> dict[int, list[Need]]:
        """For each nop and wait on a path, the most that is needed before the next of its kind."""
        found: dict[int, list[Need]] = {}
        ahead: dict[object, Need] = {}
        for index in [*reversed(path)] * (2 if repeats else 1):
            effects = self._code[index]
            if kinds := _meets(effects):
                found[index] = [ahead[kind] for kind in kinds if kind in ahead]
                # A long pause takes several nops, which share their reason.
                if not (NOPS in kinds and index and NOPS in _meets(self._code[index - 1])):
                    ahead = {kind: need for kind, need in ahead.items() if kind not in kinds}
            elif index in self._lacks:
                for need in self._lacks[index].needs:
                    if need.what not in ahead or not exceeds(ahead[need.what], need):
                        ahead[need.what] = need
        return found


def _meets(effects: Effects) -> list[str]:
    """The kinds of need that an instruction is there to meet."""
    return [NOPS] if "nop" in effects.form.traits else [counter for counter, _ in effects.waits]
