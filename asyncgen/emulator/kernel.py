"""One kernel of a listing: its descriptor, its metadata and the registers that it may use."""

from typing import Any

import yaml

from asyncgen.asm.listing import Listing
from asyncgen.emulator.errors import EmulatorError
from asyncgen.errors import suggestion
from asyncgen.ir import masks
from asyncgen.isa.targets import SPECIAL_SGPRS

# The assembler's defaults, where they are not zero.
_DEFAULTS = {
    "system_sgpr_workgroup_id_x": 1,
    "reserve_vcc": 1,
    "float_denorm_mode_16_64": 3,
    "dx10_clamp": 1,
    "ieee_mode": 1,
}


class Kernel:
    def __init__(self, listing: Listing, name: str | None) -> None:
        self.listing, self.target = listing, listing.target
        if self.target.generation != 9:
            raise EmulatorError(f"the emulator runs gfx9 targets, and this is {self.target.name}")
        self.name = _choose(listing, name)
        self.metadata = _metadata(listing, self.name)

    def __getitem__(self, field: str) -> int:
        """An `.amdhsa_*` field of the descriptor."""
        value = self.listing.kernels[self.name].get(field, _DEFAULTS.get(field, 0))
        if isinstance(value, str):
            raise EmulatorError(f"{self.name}: .amdhsa_{field} is `{value}`, which has no value")
        return value

    def registers(self) -> dict[str, int]:
        """How many of each file the descriptor asks for."""
        vgprs = agprs = self["next_free_vgpr"]
        if self.target.name != "gfx908":  # Later targets cut both from one file.
            vgprs = min(vgprs, self["accum_offset"])
            agprs -= vgprs
        # An object holds only a rounded total, of which the special SGPRs may take less.
        sgprs = self["next_free_sgpr"] + (0 if self.listing.lines else SPECIAL_SGPRS)
        counts = {"v": vgprs, "a": agprs, "s": sgprs}
        return {file: min(count, masks.FILE_SIZE[file]) for file, count in counts.items()}

    def forbidden_registers(self) -> int:
        mask = 0 if self["reserve_vcc"] else masks.VCC
        for file, count in self.registers().items():
            mask |= masks.FILES[file] & ~masks.span(file, 0, count)
        return mask


def _choose(listing: Listing, name: str | None) -> str:
    names = list(listing.kernels)
    if not names:
        raise EmulatorError(f"{listing.name} has no .amdhsa_kernel descriptor")
    if name is None and len(names) > 1:
        raise EmulatorError(f"{listing.name} has {', '.join(names)}; choose one with kernel=")
    if name is not None and name not in names:
        hint = suggestion(name, names) or f"; it has {', '.join(names)}"
        raise EmulatorError(f"{listing.name} has no kernel {name}{hint}")
    return name or names[0]


def _metadata(listing: Listing, name: str) -> dict[str, Any]:
    try:
        # Without implicit types, an argument named `n` or `no` keeps its name.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        document = yaml.load(listing.metadata, loader)
    except yaml.YAMLError as error:
        raise EmulatorError(f"{listing.name}: the metadata is not YAML: {error}") from None
    for entry in document.get("amdhsa.kernels", ()) if isinstance(document, dict) else ():
        if isinstance(entry, dict) and entry.get(".symbol") == f"{name}.kd":
            return entry
    raise EmulatorError(f"{listing.name}: .amdgpu_metadata has no kernel with .symbol {name}.kd")


def number(entry: dict[str, Any], key: str, default: int | None = None) -> int:
    """An integer of the metadata."""
    try:
        return int(entry.get(key, str(default)), 0)
    except TypeError, ValueError:
        raise EmulatorError(f"the metadata needs an integer for {key} in {entry}") from None
