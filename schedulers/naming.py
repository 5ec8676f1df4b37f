"""Choosing by name."""

from collections.abc import Mapping

from asyncgen.errors import AsyncgenError


def look_up[Choice](kind: str, name: str, choices: Mapping[str, Choice]) -> Choice:
    """Find `name` whatever its case, hyphens and underscores."""
    wanted = name.lower().replace("-", "").replace("_", "")
    for known, choice in choices.items():
        if known.replace("-", "") == wanted:
            return choice
    raise AsyncgenError(f"unknown {kind} {name!r}; choose from {', '.join(choices)}")
