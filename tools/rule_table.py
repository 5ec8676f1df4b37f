"""Writes docs/hazard-rules.md from the rules themselves: python -m tools.rule_table"""

from pathlib import Path

from observers.hazards.rule import Rule
from observers.safety import RULES

PAGE = Path(__file__).parent.parent / "docs" / "hazard-rules.md"
_HEAD = """\
# The gfx9 hazard rules

`python -m tools.rule_table` writes this page from `observers/hazards/`. After the first one,
the second instruction needs that many wait states if it uses the same registers as the row's code
says. `8: 11` is 11 wait states after an MFMA of 8 passes. In a class, `-` means "not", and commas
separate alternatives. "LLVM" is a function of LLVM 22's `GCNHazardRecognizer.cpp`, and "guide" is
AMD's CDNA3 instruction set reference. [Hazards and waits](hazards.md) explains the levels.

| Rule | Targets | First | Second | Wait states | Level | Source |
|---|---|---|---|---|---|---|
"""


def _classes(*texts: str) -> str:
    given = (text.replace(" | ", ", ").replace("|", r"\|") for text in texts if text)
    return " and ".join(f"`{text}`" for text in given)


def _row(rule: Rule) -> str:
    states = str(rule.states).strip("{}")
    targets = rule.targets.replace("gfx", "")
    first, second = _classes(rule.first.forms.text, rule.only), _classes(rule.second)
    cells = (rule.name, targets, first, second, states, rule.severity.name.lower(), rule.source)
    return f"| {' | '.join(cells)} |\n"


def page() -> str:
    return _HEAD + "".join(map(_row, sorted(RULES, key=lambda rule: rule.name)))


if __name__ == "__main__":
    PAGE.write_text(page())
