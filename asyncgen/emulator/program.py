"""A kernel's instructions, each decoded into a closure when a wave first reaches it."""

from asyncgen.asm.listing import Statement
from asyncgen.emulator import opcodes
from asyncgen.emulator.decoding import Decoding, Run
from asyncgen.emulator.errors import EmulatorError, Fault
from asyncgen.emulator.kernel import Kernel
from asyncgen.emulator.layout import Layout
from asyncgen.emulator.memory import GlobalMemory
from asyncgen.emulator.wave import Pause, Settings, Wave
from asyncgen.ir import masks
from asyncgen.ir.effects import Effects
from asyncgen.ir.registers import Fixed, Modified, numbered
from asyncgen.isa.form import Form

_INDEXED_ROLES = {"src0": 1, "src1": 2, "src2": 4, "dst": 8}
_NOTHING = Effects(Form("", frozenset()), "", (), {}, 0, 0)


class Step:
    """An instruction that is ready to run."""

    __slots__ = (
        "compares", "counters", "in_order", "inputs", "run", "statement", "to_lds", "touched",
        "writes",
    )  # fmt: skip

    def __init__(self, statement: Statement, effects: Effects, run: Run) -> None:
        self.statement, self.run = statement, run
        self.touched, self.writes = effects.touched, effects.writes
        self.inputs = effects.reads & ~effects.kept
        self.counters = effects.form.counters
        traits = effects.form.traits
        self.in_order = bool(traits & {"vmem", "ds"}) and "flat" not in traits
        self.to_lds = "to_lds" in traits
        self.compares = "atomic" in traits and "_cmp" in effects.form.name

    def __str__(self) -> str:
        return f"`{self.statement.text}` ({self.statement.instruction.source})"


class Steps(dict[int, Step]):
    """By place in the layout, under one value of the settings."""

    def __init__(self, kernel: Kernel, layout: Layout, settings: Settings) -> None:
        self._kernel, self._layout, self._settings = kernel, layout, settings
        self._forbidden = kernel.forbidden_registers()

    def __missing__(self, place: int) -> Step:
        statements = self._layout.statements
        statement = statements[min(place, len(statements) - 1)]
        effects = statement.effects
        if effects is None and statement.jumps_to:  # The section goes on elsewhere in the text.
            onward = self._layout.find(statement.jumps_to)
            return self.setdefault(place, Step(statement, _NOTHING, lambda wave: onward))
        if effects is None or place == len(statements):
            raise Fault("control runs past the end of the code; is an s_endpgm missing?")
        if self._settings.indexed and "valu" in effects.form.traits:
            effects = _indexed(effects, self._settings)
        if beyond := effects.touched & self._forbidden:
            counts = self._kernel.registers()
            raise Fault(
                f"it uses {masks.describe(beyond)}, beyond what the descriptor asks for: "
                f"{counts['v']} VGPRs, {counts['a']} AGPRs and {counts['s']} SGPRs"
                + ", without vcc"
                * bool(beyond & masks.VCC)
            )
        decoding = Decoding(effects, self._kernel.target, self._settings.mode, self._layout, place)
        run = opcodes.decode(decoding)
        if effects.writes & masks.EXEC:
            run = _following_exec(run)
        step = self[place] = Step(statement, effects, run)
        return step


class Program(dict[Settings, Steps]):
    def __init__(self, kernel: Kernel, memory: GlobalMemory) -> None:
        self._kernel = kernel
        self.layout = Layout(kernel.listing, memory)
        if kernel.name not in self.layout.labels:
            raise EmulatorError(f"{kernel.listing.name} has no code after a label {kernel.name}")
        self.entry = self.layout.labels[kernel.name]

    def __missing__(self, settings: Settings) -> Steps:
        steps = self[settings] = Steps(self._kernel, self.layout, settings)
        return steps


def _following_exec(run: Run) -> Run:
    def run_and_follow(wave: Wave) -> int | Pause | None:
        outcome = run(wave)
        wave.follow_exec()
        return outcome

    return run_and_follow


def _indexed(effects: Effects, settings: Settings) -> Effects:
    """The instruction with the VGPRs that it reaches in indexing mode."""
    operands = []
    reads, writes = effects.reads & ~masks.VGPRS, effects.writes & ~masks.VGPRS
    for role, operand in zip(effects.form.roles, effects.operands, strict=True):
        register = operand.operand if isinstance(operand, Modified) else operand
        if isinstance(register, Fixed) and register.file == "v":
            if settings.indexed & _INDEXED_ROLES.get(role, 0):
                first = register.index + settings.displacement
                if first + register.width > masks.FILE_SIZE["v"]:
                    raise Fault(
                        f"the index {settings.displacement} takes {register} past the last VGPR"
                    )
                register = numbered("v", first, register.width)
            modified = isinstance(operand, Modified)
            operand = operand._replace(operand=register) if modified else register
            if role == "dst":
                writes |= register.mask
            else:
                reads |= register.mask
        operands.append(operand)
    return Effects(effects.form, effects.text, tuple(operands), effects.modifiers, reads, writes)
