"""The locks that keep other streams out of a run of instructions."""

import enum


class Lock(enum.IntEnum):
    """A stream takes its locks in this order. Branch and SCC keep every other stream out;
    M0 and VCC keep out only those that write that register."""

    Branch = 1
    M0 = 2
    VCC = 3
    SCC = 4

    def __str__(self) -> str:
        return self.name
