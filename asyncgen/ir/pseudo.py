"""What a stream can yield besides machine instructions. None of it counts as a wait state."""

import functools
import re
import sys

from asyncgen.errors import InstructionError
from asyncgen.ir.effects import Effects
from asyncgen.ir.instruction import Instruction, spelled
from asyncgen.ir.locks import Lock
from asyncgen.ir.registers import parse_register
from asyncgen.ir.tokens import Ring, Token
from asyncgen.isa.form import Form

COMMENT = "@comment"
LABEL = "@label"
"""Its operand is the name."""
DIRECTIVE = "@directive"
"""Its operand is the text."""
LOCK = "@lock"
"""Only carries locks and unlocks."""
ALLOCATE = "@allocate"
"""Its operand is the value."""
PLACE = "@place"
"""Places the values among its operands. Unlike ALLOCATE, it leaves them unwritten."""
ADVANCE = "@advance"
"""Its tokens are the ring."""
WAIT_FOR = "@wait_for"
POST = "@post"
"""Its operand is the signal."""
AWAIT = "@await"
"""Its operands are the signal and how many posts it waits for."""

_SYMBOL = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)
# These are compiled on first use, which spares a program without directives the time.
_SECTION = r"\.(text|data|rodata|bss|section|pushsection|popsection|previous)\b"
_CODE_SECTION = r'\.(text|popsection|previous|(push)?section\s+("?\.text|.*,\s*"\w*x))'
_EXPANDING = (
    r"(?i)\.(macro|endm\w*|exitm|purgem|rept?|irpc?|endr|if\w*|else\w*|endif|include|incbin|end"
    r"|org)(?![\w.$])"
)
"""These would repeat, hide or add instructions behind the observers' backs."""


def pseudo(name: str, *operands: object, comment: str = "") -> Instruction:
    """Make a pseudo instruction, placed at the line that called this function's caller."""
    caller = sys._getframe(2)
    return spelled(name, operands, {}, comment, caller.f_code, caller.f_lasti)


def placing(instruction: Instruction) -> Instruction:
    """What gives an instruction's values their registers ahead of it."""
    return spelled(PLACE, instruction.operands, {}, "", instruction._origin, instruction._position)


@functools.cache
def _form(name: str, operands: int) -> Form:
    return Form(name, frozenset({"pseudo"}), ("other",) * operands)


def pseudo_effects(name: str, operands: tuple[object, ...] = ()) -> Effects:
    """What a pseudo instruction is to the observers."""
    text = f"{operands[0]}:" if name == LABEL else str(operands[0]) if name == DIRECTIVE else ""
    return Effects(_form(name, len(operands)), text, operands, {}, 0, 0, wait_states=0)


def check_symbol(name: object) -> str:
    """Return `name`. Raises InstructionError unless the assembler would read it as a symbol."""
    if not isinstance(name, str) or not _SYMBOL.fullmatch(name) or re.match(r"[.$](\d|$)", name):
        raise InstructionError(
            f"{name!r} is not a valid symbol; use letters, digits, _, . and $, and no digit first"
        )
    if name == "off" or parse_register(name):
        raise InstructionError(f"{name!r} cannot be a symbol, since it is spelled like an operand")
    return name


def in_code_after(directive: str, in_code: bool) -> bool:
    """Whether what follows a directive goes into a code section."""
    if not re.match(_SECTION, directive):
        return in_code
    return bool(re.match(_CODE_SECTION, directive))


def comment(text: str) -> Instruction:
    """A comment. It takes no turn, and stays with the instruction before it."""
    return pseudo(COMMENT, comment=text)


def label(name: str, comment: str = "") -> Instruction:
    """A label. A branch takes either its name or the label itself."""
    return pseudo(LABEL, check_symbol(name), comment=comment)


def directive(text: str, comment: str = "") -> Instruction:
    """One line for the assembler, such as ".p2align 8"."""
    is_line = isinstance(text, str) and text.expandtabs().isprintable()
    if not is_line or not re.fullmatch(r"\.[A-Za-z_]\w*(\s.*)?", text):
        raise InstructionError(f"{text!r} is not a directive: one line that starts with a dot")
    unquoted = re.sub(r'"(\\.|[^"\\])*"', "", text)
    if (
        re.match(_EXPANDING, text)
        or "/*" in unquoted
        or '"' in unquoted
        or re.match(r"\S+\s+:", text)
    ):
        raise InstructionError(f"{text!r} could change which instructions are assembled")
    return pseudo(DIRECTIVE, text, comment=comment)


def lock(lock: Lock, comment: str = "") -> Instruction:
    """Take a lock without issuing an instruction."""
    return pseudo(LOCK, comment=comment).lock(lock)


def unlock(comment: str = "") -> Instruction:
    """Release the stream's top lock without issuing an instruction."""
    return pseudo(LOCK, comment=comment).unlock()


def advance(ring: Ring) -> Instruction:
    """From here on, `ring[0]` is the buffer that was `ring[1]`, and so on round."""
    if not isinstance(ring, Ring):
        raise InstructionError(f"advance takes a whole ring, not {ring!r}")
    return pseudo(ADVANCE).on(*ring)


def wait_for(*tokens: Token, comment: str = "") -> Instruction:
    """Wait until this wave's accesses to these buffers are complete."""
    return pseudo(WAIT_FOR, comment=comment).on(*tokens)
