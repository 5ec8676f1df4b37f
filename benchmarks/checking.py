"""The cost of each command on files of growing size: python -m benchmarks.checking"""

import functools
import random
from collections.abc import Callable, Sequence

import trio

from asyncgen.asm.checking import check
from asyncgen.asm.optimizing import optimize
from asyncgen.asm.remarks import format_remarks, remarks
from asyncgen.asm.repair import repair
from asyncgen.asm.report import as_html, as_text, report
from benchmarks.ticks import ticks_each

TARGET, TICKS_ALLOWED = "gfx942", 300
_LINES_PER_LOOP = 100
_SIZES = (1_000, 10_000)


def program(lines: int) -> str:
    """Loops of loads, multiplies and arithmetic on random registers, with no waits at all."""
    draw = random.Random(lines)

    def v(width: int = 1) -> str:
        first = 4 * draw.randrange(60)
        return f"v[{first}:{first + width - 1}]" if width > 1 else f"v{first + draw.randrange(4)}"

    def instruction() -> str:
        acc, offset = 16 * draw.randrange(8), 16 * draw.randrange(200)
        return draw.choice(
            [
                f"v_mfma_f32_32x32x8_f16 a[{acc}:{acc + 15}], {v(2)}, {v(2)}, a[{acc}:{acc + 15}]",
                f"ds_read_b128 {v(4)}, {v()} offset:{offset}",
                f"ds_write_b64 {v()}, {v(2)} offset:{offset}",
                f"buffer_load_dwordx4 {v(4)}, {v()}, s[0:3], 0 offen offset:{offset}",
                f"v_add_u32 {v()}, {v()}, {v()}",
                f"v_fma_f32 {v()}, {v()}, {v()}, {v()}",
                f"s_add_u32 s{draw.randrange(8, 90)}, s{draw.randrange(8, 90)}, {offset}",
            ]
        )

    rows = []
    for loop in range(lines // _LINES_PER_LOOP):
        rows += [f"loop{loop}:", *(instruction() for _ in range(_LINES_PER_LOOP - 3))]
        rows += ["s_addk_i32 s4, 1", f"s_cbranch_scc1 loop{loop}"]
    return "\n".join(rows) + "\n"


def straight(lines: int) -> str:
    """As `program`, without its labels and branches."""
    rows = program(2 * lines).splitlines(keepends=True)
    return "".join([row for row in rows if "loop" not in row][:lines])


def _conditionals(lines: int) -> str:
    """Loads that only some lanes make, as a compiler writes them."""
    return "".join(
        f"v_cmp_gt_u32 vcc, {n}, v0\ns_and_saveexec_b64 s[2:3], vcc\ns_cbranch_execz skip{n}\n"
        f"v_add_u32 v3, {4 * n}, v0\nv_mul_f32 v5, v6, v6\nglobal_load_dword v1, v3, s[0:1]\n"
        f"s_waitcnt vmcnt(0)\nv_add_f32 v2, v1, v2\nskip{n}:\ns_or_b64 exec, exec, s[2:3]\n"
        for n in range(lines // 10)
    )


_SHAPES = {"straight": straight, "loops": program, "conditionals": _conditionals}
_COMMANDS: dict[str, Callable[[str], object]] = {
    "schedule": lambda text: repair(text, TARGET),
    "check": lambda text: check(text, TARGET),
    "remarks": lambda text: format_remarks(remarks(text, TARGET)),
    "report": lambda text: as_text(report(text, TARGET)),
    "report, as a page": lambda text: as_html(report(text, TARGET)),
    "optimize": lambda text: optimize(text, TARGET),
}


async def _run(command: str, text: str) -> int:
    _COMMANDS[command](text)
    return text.count("\n")


def _head(*headings: str) -> None:
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")


async def _check() -> None:
    _head("Input", "Lines", f"Ticks a line of `check` (target {TICKS_ALLOWED})")
    for lines in (10_000, 100_000):
        faulty = program(lines)
        for name, text in (("clean", repair(faulty, TARGET).decode()), ("no waits", faulty)):
            cost = await ticks_each(functools.partial(_run, "check", text))
            print(f"| {name} | {len(text.splitlines()):,} | {cost:.0f} |", flush=True)


async def _growth() -> None:
    print(f"\nTicks a line at about {_SIZES[0]:,} and {_SIZES[1]:,} lines, from one run each\n")
    _head("Command", *_SHAPES)
    texts = [[repair(make(n), TARGET).decode() for n in _SIZES] for make in _SHAPES.values()]
    for command in _COMMANDS:
        cells = [await _cell(command, sized) for sized in texts]
        print(f"| {command} | {' | '.join(cells)} |", flush=True)


async def _cell(command: str, texts: Sequence[str]) -> str:
    costs = [await ticks_each(functools.partial(_run, command, text), runs=1) for text in texts]
    return ", ".join(f"{cost:.0f}" for cost in costs)


def main() -> None:
    trio.run(_check)
    trio.run(_growth)


if __name__ == "__main__":
    main()
