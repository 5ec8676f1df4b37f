"""What `check` reports, and how it reads."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from asyncgen.ir.source import Source

Level = Literal["error", "warning", "note"]
LEVELS: tuple[Level, ...] = ("error", "warning", "note")
NOT_CHECKED = "Races between waves were not checked."
_SHOWN_PER_RULE = 5


class Finding(NamedTuple):
    """An error is surely missing, a warning may be, and a note is about something not needed."""

    level: Level
    rule: str
    source: Source
    instruction: str
    message: str
    fix: str = ""
    """What to put before the instruction; several instructions are joined by "; "."""
    cause: str = ""
    cause_source: Source | None = None
    basis: str = ""
    """What the rule says, or where it comes from."""

    def __str__(self) -> str:
        fix = f"; insert {self.fix}" if self.fix else ""
        return f"{self.source}: {self.level}: {self.message}{fix} [{self.rule}]"

    def as_json(self) -> dict[str, object]:
        cause = self.cause_source
        return {
            "file": self.source.file,
            "line": self.source.line,
            "severity": self.level,
            "rule": self.rule,
            "instruction": self.instruction,
            "message": self.message,
            "fix": self.fix or None,
            "cause": cause and {"file": cause.file, "line": cause.line, "instruction": self.cause},
            "basis": self.basis or None,
        }


def grouped(findings: Sequence[Finding]) -> list[Finding]:
    """Errors first, and each rule's findings together, in the order that rules first occur."""
    first: dict[str, int] = {}
    for index, finding in enumerate(findings):
        first.setdefault(finding.rule, index)
    return sorted(findings, key=lambda finding: (LEVELS.index(finding.level), first[finding.rule]))


def describe(findings: Sequence[Finding], *, every_warning: bool = False) -> Iterator[str]:
    """The lines of a report. Unless asked, a rule's warnings stop after a few."""
    for (level, rule), group in itertools.groupby(grouped(findings), lambda f: (f.level, f.rule)):
        # The repetitions of a `.rept` have one line, so would all read the same.
        members = [
            f"{text} ({count} times)" if count > 1 else text
            for text, count in Counter(map(str, group)).items()
        ]
        shown = members if every_warning or level != "warning" else members[:_SHOWN_PER_RULE]
        yield from shown
        if len(shown) < len(members):
            yield f"  and {len(members) - len(shown)} more of [{rule}]; --all lists them"
    counts = {level: sum(finding.level == level for finding in findings) for level in LEVELS}
    totals = ", ".join(f"{n} {level}{'s' * (n != 1)}" for level, n in counts.items() if n)
    yield f"{totals or 'Nothing is missing'}. {NOT_CHECKED}"
