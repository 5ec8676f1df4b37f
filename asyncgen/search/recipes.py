"""A search's winner as a small JSON file."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from asyncgen.errors import AsyncgenError
from asyncgen.runtime.sinks import whole_file
from schedulers.policies import SCHEDULERS

FORMAT = 1
FORECAST_WEIGHTS = ("nops", "waits", "stall_cycles", "queue_depth", "registers")
CLASS_WEIGHTS = ("valu", "salu", "ds", "vmem", "mfma")
"""With FORECAST_WEIGHTS, what a recipe gives to `LinearWeighted`, in the order that it needs."""
WEIGHTS = FORECAST_WEIGHTS + CLASS_WEIGHTS

_MOST_BYTES = 1 << 16
_MOST_WEIGHT = 1e6


class RecipeError(AsyncgenError):
    """A recipe cannot be read, or no longer gives the bytes that it gave."""


class Choice(NamedTuple):
    """One way to schedule some streams."""

    scheduler: str
    weights: Mapping[str, float]
    """One for each of WEIGHTS. Only Priority and Cooperative use them."""
    seed: int
    """The context's."""
    order_seed: int | None = None
    """The seed with which `optimize` reorders the result, if it does."""


class Recipe(NamedTuple):
    choice: Choice
    streams: str
    """The SHA-256 of the text before it is reordered."""
    output: str
    """The SHA-256 of the result."""
    notes: Mapping[str, Any]
    """For whoever made it, such as which GEMM it is for."""

    def as_json(self) -> dict[str, Any]:
        digests = {"streams": self.streams, "output": self.output}
        return {"format": FORMAT, **self.choice._asdict(), **digests, "notes": self.notes}

    def save(self, path: str | os.PathLike[str]) -> None:
        with whole_file(path) as file:
            file.write(json.dumps(self.as_json(), indent=2).encode() + b"\n")


def _is_weights(given: object) -> bool:
    return (
        isinstance(given, dict)
        and given.keys() == set(WEIGHTS)
        and all(type(w) in (int, float) and 0 <= w <= _MOST_WEIGHT for w in given.values())
    )


def _is_digest(given: object) -> bool:
    return isinstance(given, str) and re.fullmatch(r"[0-9a-f]{64}", given) is not None


_FIELDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "format": (f"{FORMAT} for this version of asyncgen", lambda x: type(x) is int and x == FORMAT),
    "scheduler": (f"one of {', '.join(SCHEDULERS)}", lambda x: x in list(SCHEDULERS)),
    "weights": (f"a number from 0 to a million for each of {', '.join(WEIGHTS)}", _is_weights),
    "seed": ("an integer", lambda x: type(x) is int),
    "order_seed": ("an integer or null", lambda x: x is None or type(x) is int),
    "streams": ("a SHA-256 in hexadecimal", _is_digest),
    "output": ("a SHA-256 in hexadecimal", _is_digest),
    "notes": ("an object", lambda x: isinstance(x, dict)),
}


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    """Raises RecipeError, with the file and line, for anything but a recipe of this format."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"{os.fspath(path)}: {error.strerror}") from None
    return parse_recipe(data, os.fspath(path))


def parse_recipe(data: bytes, name: str = "<recipe>") -> Recipe:
    if len(data) > _MOST_BYTES:
        raise RecipeError(f"{name}:1: a recipe has at most {_MOST_BYTES} bytes")
    text = data.decode("utf-8-sig", "replace")
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise RecipeError(f"{name}:{error.lineno}: this is not JSON: {error.msg}") from None
    except RecursionError, ValueError:
        raise RecipeError(f"{name}:1: this nests too deeply, or has too long a number") from None
    if not isinstance(fields, dict):
        raise RecipeError(f"{name}:1: a recipe is a JSON object")

    def refusal(key: str, problem: str) -> RecipeError:
        line = text.count("\n", 0, max(text.find(f'"{key}"'), 0)) + 1
        return RecipeError(f"{name}:{line}: {key[:40]!r} {problem}")

    for key, (expected, is_valid) in _FIELDS.items():
        if key not in fields or not is_valid(fields[key]):
            raise refusal(key, f"must be {expected}" if key in fields else "is missing")
    for key in fields:
        if key not in _FIELDS:
            raise refusal(key, "is not a field of a recipe")
    choice = Choice(*(fields[key] for key in Choice._fields))
    return Recipe(choice, fields["streams"], fields["output"], fields["notes"])
