"""Which GPU a file is for."""

import re
from collections.abc import Iterable, Iterator, Sequence

from asyncgen.errors import AsyncgenError, ReadError
from asyncgen.ir.source import Source
from asyncgen.isa.targets import Target, find_target

_DECLARATION = re.compile(
    r"""\s*(?:\.amdgcn_target|amdhsa\.target:)\s*["']?\w+-\w*-\w*-\w*-([\w:+-]+)""", re.ASCII
)


def declared_targets(name: str, lines: Sequence[str]) -> Iterator[tuple[Source, str]]:
    """The target IDs that `.amdgcn_target` and the metadata give, each with its line."""
    for row, line in enumerate(lines):
        if "target" in line and (match := _DECLARATION.match(line)):
            # Code object version 3 wrote gfx908+xnack+sram-ecc.
            yield Source(name, row + 1), re.sub(r"\+(xnack|sram-?ecc)", _modern_feature, match[1])


def _modern_feature(old: re.Match[str]) -> str:
    return f":{old[1].replace('-', '')}+"


def choose_target(
    name: str, arch: str | None, declared: Iterable[tuple[Source | str, str]]
) -> Target:
    """`arch`, with the file's features if it gives none for the same processor; else the file's."""
    if arch is not None:
        wanted = _find(name, arch)
        same = [(place, id) for place, id in declared if id.split(":")[0] == wanted.name]
        return wanted if wanted.features or not same else _agreed(name, same)
    return _agreed(name, list(declared))


def _agreed(name: str, declared: Sequence[tuple[Source | str, str]]) -> Target:
    if not declared:
        raise ReadError(
            f"{name}: no target is given; pass one, as in --arch gfx942, or add .amdgcn_target"
        )
    first, chosen = declared[0][0], _find(*declared[0])
    for place, target_id in declared[1:]:
        other = _find(place, target_id)
        features = sorted({*chosen.features, *other.features})
        if other.name != chosen.name or len({each[:-1] for each in features}) < len(features):
            raise ReadError(
                f"{place}: the target {other.id} contradicts {chosen.id} ({first}); "
                "correct one, or choose with --arch"
            )
        chosen = chosen._replace(features=tuple(features))
    return chosen


def _find(place: Source | str, target_id: str) -> Target:
    try:
        return find_target(target_id)
    except AsyncgenError as error:
        raise ReadError(f"{place}: {error}") from None
