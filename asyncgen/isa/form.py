"""What is known about one way of using an opcode, whichever registers it names."""

TRAITS = frozenset(
    {
        # The unit. Every known opcode has exactly one of these.
        "salu", "valu", "smem", "vmem", "ds", "export",
        # Kinds of vmem. Only "flat" can reach both memory and LDS.
        "buffer", "flat", "global", "scratch",
        # Memory. An atomic is also a load and a store; "to_lds" is a load that lands in LDS.
        "load", "store", "atomic", "to_lds", "gds", "cache",
        # A store whose data comes from LDS, not from registers.
        "from_lds",
        # Kinds of valu. "mfma" includes the sparse ones, and each is "xdl", "dgemm" or neither.
        "mfma", "xdl", "dgemm", "dot", "trans", "dpp", "sdwa", "compare",
        # gfx12's matrix opcodes, the sparse ones included, and its two instructions in one.
        "wmma", "dual",
        # It reaches registers that it does not name, or changes what later register numbers mean.
        "indirect",
        # Its result is shifted into part of a register: SDWA's dst_sel, op_sel, FP8 and FP4 bytes.
        "partial_write",
        # Control. "jump" goes where a register says; "end" and "jump" never fall through.
        "branch", "conditional", "jump", "call", "end", "barrier", "wait", "nop",
        # No machine instruction, or one that is in no table.
        "pseudo", "unknown",
    }
)  # fmt: skip


class Form:
    """An opcode with its encoding and with the modifiers that change how it behaves.

    Forms are shared and compared by identity, so observers can work out a form's rules once.
    """

    __slots__ = ("_places", "counters", "name", "passes", "roles", "traits")

    def __init__(
        self,
        name: str,
        traits: frozenset[str],
        roles: tuple[str, ...] = (),
        counters: tuple[str, ...] = (),
        passes: int = 0,
    ) -> None:
        self.name = name
        """The target's own spelling, without an encoding suffix such as _e32."""
        self.traits = traits
        """Some of TRAITS."""
        self.roles = roles
        """What each operand is for, in assembly order.

        "dst", "sdst" (a carry out), "src0" to "src2" (an MFMA's A, B and C), "data" and "data1"
        (what a store or atomic sends), "addr", "base" (an SGPR address or descriptor), "offset",
        "target", or "other". An opcode that adds to its destination, as v_fmac and v_smfmac do,
        has no operand for its "src2".
        """
        self.counters = counters
        """The counters that it raises until it completes."""
        self.passes = passes
        """The passes of an MFMA, or of a WMMA on gfx1250; 0 for anything else."""
        self._places: dict[tuple[str, ...], list[int]] = {}

    def places(self, roles: tuple[str, ...]) -> list[int]:
        """Where the operands that have these roles are."""
        try:
            return self._places[roles]
        except KeyError:
            places = self._places[roles] = [n for n, role in enumerate(self.roles) if role in roles]
            return places

    def __repr__(self) -> str:
        return f"<Form {self.name}: {' '.join(sorted(self.traits))}>"
