"""How many registers are in use."""

from asyncgen.ir import masks
from asyncgen.isa.targets import Target


class Pressure:
    """Counts the registers of each file ("v", "s" and "a") as they are taken and given back."""

    def __init__(self, target: Target) -> None:
        self._files = tuple(target.registers)
        self._live = self._ever = 0
        self.peak = dict.fromkeys(self._files, 0)
        """The most that were live at once."""

    @property
    def live(self) -> dict[str, int]:
        return {file: (self._live & masks.FILES[file]).bit_count() for file in self._files}

    @property
    def extent(self) -> dict[str, int]:
        """One past the highest that was ever used, which is what a kernel must ask for."""
        return {
            file: ((self._ever & masks.FILES[file]) >> masks.FIRST_BIT[file]).bit_length()
            for file in self._files
        }

    def take(self, registers: int) -> None:
        self._live |= registers
        self._ever |= registers
        for file in self._files:
            if registers & (whole := masks.FILES[file]):
                self.peak[file] = max(self.peak[file], (self._live & whole).bit_count())

    def give_back(self, registers: int) -> None:
        self._live &= ~registers
