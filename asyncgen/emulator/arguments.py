"""Laying out a launch's arguments as the kernel's metadata says."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from asyncgen.emulator.errors import EmulatorError
from asyncgen.emulator.kernel import Kernel, number
from asyncgen.emulator.memory import GlobalMemory
from asyncgen.emulator.values import TYPES, Array, poisoned
from asyncgen.isa.numbers import as_integer

_ALIGNMENT = 16
"""Of the segment. Compilers count on it when they widen a load of the last arguments."""


def kernarg_segment(
    kernel: Kernel, args: Sequence[object], hidden: Mapping[str, int], memory: GlobalMemory
) -> Array:
    """The segment's bytes. Maps the arrays into `memory`. Hidden arguments default to zero."""
    if isinstance(args, np.ndarray) or not isinstance(args, Sequence):
        raise EmulatorError(f"args must be a list or tuple, not {type(args).__name__}")
    entries = kernel.metadata.get(".args") or []
    explicit = [entry for entry in entries if not _kind(entry).startswith("hidden_")]
    if len(args) != len(explicit):
        wanted = ", ".join(map(_describe, explicit)) or "none"
        raise EmulatorError(
            f"{kernel.name} takes {len(explicit)} arguments ({wanted}), but got {len(args)}"
        )
    size = number(kernel.metadata, ".kernarg_segment_size")
    segment = poisoned(size + -size % _ALIGNMENT)
    given = enumerate(args)
    for entry in entries:
        offset, length = number(entry, ".offset"), number(entry, ".size")
        if not 0 <= offset <= offset + length <= size:
            raise EmulatorError(f"{entry} lies outside the .kernarg_segment_size of {size}")
        if _kind(entry).startswith("hidden_"):
            data = hidden.get(_kind(entry), 0).to_bytes(length, "little")
        else:
            index, value = next(given)
            name = f"args[{index}]" + (f" ({entry['.name']})" if ".name" in entry else "")
            data = _explicit(name, entry, length, value, memory)
        segment[offset : offset + length] = np.frombuffer(data, np.uint8)
    return segment


def _kind(entry: Any) -> str:
    if not isinstance(entry, dict) or ".value_kind" not in entry:
        raise EmulatorError(f"the metadata's argument {entry} has no .value_kind")
    return str(entry[".value_kind"])


def _describe(entry: dict[str, Any]) -> str:
    scalar = _declared(entry) or f"{entry.get('.size')}-byte scalar"
    what = "array" if _kind(entry) == "global_buffer" else scalar
    return f"{entry['.name']}: {what}" if ".name" in entry else what


def _declared(entry: dict[str, Any]) -> str | None:
    """The type of a scalar, if the metadata names it as a Kernel does. HIP's compiler does not."""
    name = str(entry.get(".type_name"))
    return name if name in TYPES and TYPES[name].itemsize == number(entry, ".size") else None


def _explicit(
    name: str, entry: dict[str, Any], size: int, value: object, memory: GlobalMemory
) -> bytes:
    kind, declared = _kind(entry), _declared(entry)
    found = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
    if kind == "global_buffer" and size == 8:
        if value is None:
            return bytes(size)
        if isinstance(value, np.ndarray):
            return memory.map(name, value).to_bytes(size, "little")
        raise EmulatorError(f"{name} is a pointer, so it must be a NumPy array, not {found}")
    if kind != "by_value":
        raise EmulatorError(f"{name} is a {size}-byte {kind}, which the emulator lacks")
    if declared:
        return _typed(name, declared, value)
    if isinstance(value, np.generic) and value.nbytes == size:
        return value.tobytes()
    example = f", such as numpy.int{8 * size} or numpy.float{8 * size}" * (size in (2, 4, 8))
    raise EmulatorError(f"{name} must be a NumPy scalar of {size} bytes{example}, not {found}")


def _typed(name: str, declared: str, value: object) -> bytes:
    dtype, is_integer = TYPES[declared], declared[0] in "iu"
    if isinstance(value, np.generic) and value.nbytes == dtype.itemsize:
        # An unsigned integer may stand for the bits of any type.
        if value.dtype.kind in ("iu" if is_integer else ("u", dtype.kind)):
            return value.tobytes()
    elif is_integer:
        integer, limits = as_integer(value), np.iinfo(dtype)
        if integer is not None and limits.min <= integer <= limits.max:
            return np.array(integer, dtype).tobytes()
    elif isinstance(value, numbers.Real):
        with np.errstate(over="ignore"):
            return np.array(float(value)).astype(dtype).tobytes()
    raise EmulatorError(f"{name} is declared as {declared}, and so cannot be {value!r}")
