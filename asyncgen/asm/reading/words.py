"""Instructions that are written as data, such as `.long 0xbf800000`."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator

from asyncgen.asm.listing import Statement
from asyncgen.asm.reading import directives, limits
from asyncgen.asm.reading.expressions import NAME
from asyncgen.asm.reading.parser import Parser
from asyncgen.errors import AsyncgenError, ReadError
from asyncgen.ir import pseudo
from asyncgen.ir.instruction import Expression, spelled
lazy from asyncgen.asm.reading import llvm

_LEAVING = frozenset(("branch", "jump", "end"))


def decode_words(parser: Parser) -> None:
    """Replace the data that control can reach by its instructions, and mark the rest as data."""
    runs = list(_reachable_runs(parser))
    code = {statement for run in runs for statement in run}
    for statement in parser.data:
        statement.falls_through = statement in code
    if runs:
        decoded = _decode(parser, runs)
        statements = parser.listing.statements
        statements[:] = [new for old in statements for new in decoded.get(old, (old,))]


def _reachable_runs(parser: Parser) -> Iterator[list[Statement]]:
    """Each stretch of data directives that code runs into, can jump to, or follows on from."""
    entries, counts_words = _entries(parser)
    run: list[Statement] = []
    reachable, is_object = True, False
    for statement in parser.listing.statements:
        if statement in parser.data:
            is_word = statement.text.lower().startswith(".long")
            reachable |= counts_words and is_word and not is_object
            run.append(statement)
            continue
        is_label = statement.instruction.name == pseudo.LABEL
        if not (statement.effects or is_label or statement in parser.switches):
            continue
        if run and (reachable or statement.effects):
            yield run
        run = []
        if statement.effects:
            traits = statement.effects.form.traits
            reachable = "conditional" in traits or "call" in traits or traits.isdisjoint(_LEAVING)
        elif is_label:
            name = statement.text[:-1]
            is_object = "object" in parser.symbol_types.get(name, "")
            reachable = not is_object and (reachable or name in entries or name.isdigit())
    if run and reachable:
        yield run


def _entries(parser: Parser) -> tuple[set[str], bool]:
    """The labels where code can start, and whether a numeric branch can reach other places."""
    entries = {*parser.symbol_types, *parser.listing.kernels}
    mentioned = set()
    counts_words = jumps_by_register = False
    for statement in parser.listing.statements:
        if statement.effects:
            form, operands = statement.effects.form, statement.instruction.operands
            jumps_by_register |= not form.traits.isdisjoint(("jump", "call"))
            if "target" in form.roles:
                entries.add(parser.symbols.spell_out(str(operands[-1])))
                counts_words |= isinstance(operands[-1], int)
            else:
                mentioned |= {each for each in operands if isinstance(each, str | Expression)}
    if jumps_by_register:
        entries.update(re.findall(NAME, " ".join(map(str, mentioned))))
    return entries, counts_words


def _values(parser: Parser, statement: Statement) -> list[tuple[int, bytes]]:
    """The bytes of each value of a data directive, with its column."""
    name = statement.text.split()[0].lower()
    values = [value for value in parser.data[statement] if value is not None]
    place = statement.instruction.source
    if values != parser.data[statement]:
        raise ReadError(
            f"{place}: code can run into `{statement.text[:80]}`, which cannot be read as "
            "instructions; write them as .long with constant values"
        )
    if name == ".fill":
        count, size, value, *_ = *values, *(0, 1, 0)[len(values) :]
        if not (0 <= count <= limits.REPEATS and 0 < size <= 4):
            raise ReadError(
                f"{place}: in code, .fill may have at most {limits.REPEATS} values of up to 4 bytes"
            )
        return [(statement.column, _bytes(value, size) * count)]
    commas = [match.end() for match in re.finditer(r",\s*", statement.text)]
    if len(commas) >= len(values):
        commas = [-1 - statement.column] * len(values)  # Some are a function's.
    size = directives.VALUE_BYTES[name]
    return [
        (statement.column + start, _bytes(value, size))
        for start, value in zip((0, *commas), values, strict=False)
    ]


def _bytes(value: int, size: int) -> bytes:
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def _decode(parser: Parser, runs: list[list[Statement]]) -> dict[Statement, list[Statement]]:
    """For each directive of the runs, the instructions that start in it."""
    code = bytearray()
    starts: list[int] = []
    owners: list[tuple[Statement, int]] = []
    ends = {}
    for run in runs:
        for statement in run:
            for column, data in _values(parser, statement):
                starts.append(len(code))
                owners.append((statement, column))
                code += data
            if len(code) > 4 * limits.REPEATS:
                raise ReadError(
                    f"{statement.instruction.source}: a file may have at most {limits.REPEATS} "
                    "instruction words written as data"
                )
        ends[len(code)] = run[-1]
    # An instruction that is cut short at the very end then swallows this, as at any other end.
    found = _disassemble(parser, runs[0][0], bytes(code) + bytes(16))
    decoded: dict[Statement, list[Statement]] = {each: [] for each in itertools.chain(*runs)}
    for end, last in ends.items():
        if end not in found:
            raise ReadError(f"{last.instruction.source}: these words end inside an instruction")
    for address, text in found.items():
        if address < len(code):
            value = bisect_right(starts, address) - 1
            owner, column = owners[value]
            column = column if starts[value] == address else -1
            decoded[owner].append(_instruction(parser, owner, text, column))
    return decoded


def _disassemble(parser: Parser, first: Statement, code: bytes) -> dict[int, str]:
    target, place = parser.listing.target, first.instruction.source
    tools = llvm.require("llvm-objdump", target, place, "instruction words need a disassembler")
    data = llvm.assemble(tools, target, f".byte {','.join(map(str, code))}\n")
    if not isinstance(data, bytes):
        raise ReadError(f"{place}: LLVM refuses these words: {data.message}")
    lines = llvm.inspect(tools, "llvm-objdump", data, place, "-dz").splitlines()
    return {each.address: each.text for each in map(llvm.disassembled, lines) if each}


def _instruction(parser: Parser, directive: Statement, text: str, column: int) -> Statement:
    written = directive.instruction
    if text.startswith("."):
        word, target = text.split()[-1], parser.listing.target
        raise ReadError(f"{written.source}: {word} is no instruction of {target.name}")
    try:
        name, operands, modifiers, effects = parser.bind(text)
    except AsyncgenError as error:
        raise ReadError(f"{written.source}: in `{text}`: {error}") from None
    instruction = spelled(name, operands, modifiers, written.comment, *written.source)
    return Statement(instruction, effects, text, directive.line, column)
