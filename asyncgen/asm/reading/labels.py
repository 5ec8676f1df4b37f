"""A file's labels: where each is, which one `1b` means, and new ones for places that have none."""

from bisect import bisect_left

from asyncgen.asm.listing import Statement
from asyncgen.asm.reading.expressions import is_local_reference
from asyncgen.errors import ReadError
from asyncgen.ir import pseudo
from asyncgen.ir.instruction import spelled


class Labels:
    def __init__(self, statements: list[Statement]) -> None:
        """Find the labels, and give the numeric ones names of their own."""
        self._statements = statements
        self.places: dict[str, int] = {}
        """The index of each label; for a made-up one, of the statement that it will precede."""
        self._made_up: dict[int, str] = {}
        self._local: dict[int, list[int]] = {}
        for index, statement in enumerate(statements):
            if statement.effects is None and statement.instruction.name == pseudo.LABEL:
                self._register(index, statement)
        for number, indexes in self._local.items():
            for index in indexes:
                statement = statements[index]
                name = self._new_name(f".Llocal{number}", index)
                old = statement.instruction
                statement.instruction = spelled(pseudo.LABEL, (name,), {}, old.comment, *old.source)

    def _register(self, index: int, statement: Statement) -> None:
        name = statement.text[:-1]
        if name.isdigit():
            self._local.setdefault(int(name), []).append(index)
        elif self.places.setdefault(name, index) != index:
            first = self._statements[self.places[name]].instruction.source
            raise ReadError(
                f"{statement.instruction.source}: the label {name} is already defined ({first})"
            )

    def _new_name(self, stem: str, index: int) -> str:
        name = f"{stem}_{index}"
        while name in self.places:
            name += "_"
        self.places[name] = index
        return name

    def find(self, reference: str, index: int) -> str | None:
        """The label that statement `index` means by a name, or by `1b` or `1f`."""
        if not is_local_reference(reference):
            return reference if reference in self.places else None
        indexes = self._local.get(int(reference[:-1]), [])
        position = bisect_left(indexes, index) - (reference[-1] == "b")
        if not 0 <= position < len(indexes):
            return None
        return str(self._statements[indexes[position]].instruction.operands[0])

    def before(self, index: int) -> str:
        """A label for statement `index`: itself if it is one, else a new one."""
        instruction = self._statements[index].instruction
        if instruction.name == pseudo.LABEL:
            return str(instruction.operands[0])
        if index not in self._made_up:
            self._made_up[index] = self._new_name(".Lplace", index)
        return self._made_up[index]

    def insert_made_up(self) -> None:
        """Put the new labels among the statements, which ends the use of `places`."""
        merged: list[Statement] = []
        done = 0
        for index, name in sorted(self._made_up.items()):
            following = self._statements[index]
            label = spelled(pseudo.LABEL, (name,), {}, "", *following.instruction.source)
            merged += self._statements[done:index]
            merged.append(Statement(label, None, "", following.line, following.column))
            done = index
        self._statements[:done] = merged
