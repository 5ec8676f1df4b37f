"""A report as one page, which loads nothing and runs no script."""

from collections.abc import Iterator, Mapping
from importlib import resources

from asyncgen.asm.report.building import NO_REASON, PADDING, Line, Report, Section
from asyncgen.asm.report.charts import LANE_WIDTH, LANES, ROW_HEIGHT, Charts
from asyncgen.asm.report.liveness import FILES
from asyncgen.asm.report.markup import Content, Markup, tag
from asyncgen.asm.report.summary import CAVEAT, LARGEST, cycles_text, idle_heading, place, setting

_COLOURS = 10
"""The classes c0 to c9 of the style sheet."""
_AT_MOST = Markup(" &le; ")
"""As a character, it would make Python hold the whole page in twice the memory."""
_META = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    '<meta http-equiv="Content-Security-Policy" '
    """content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def as_html(*reports: Report) -> str:
    """The page that `asyncgen report -o x.html` writes. The busiest loop comes first."""
    parts = [(report, section) for report in reports for section in report.sections]
    parts.sort(key=lambda part: part[1].loop.weight, reverse=True)
    names = ", ".join(report.name for report in reports)
    sheet = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    sizes = f":root{{--row:{ROW_HEIGHT}px;--lane:{LANE_WIDTH}px}}"
    head = tag(
        "head",
        _META,
        tag("title", f"{names}: estimated cycles"),
        tag("style", Markup(sizes + sheet)),
    )
    links = [tag("a", section.title, href=f"#loop{n}") for n, (_, section) in enumerate(parts)]
    top = tag(
        "header", tag("h1", names), tag("nav", links if links[1:] else None), tag("p", CAVEAT)
    )
    sections = [_section(report, section, f"loop{n}") for n, (report, section) in enumerate(parts)]
    return f"<!doctype html>\n{tag('html', head, tag('body', top, sections), lang='en')}\n"


def _section(report: Report, section: Section, anchor: str) -> Markup:
    subtitle = tag("small", f"{section.loop.source}: {setting(report, section)}")
    heading = tag("h2", section.title, " ", subtitle)
    if not section.lines:
        return tag("section", heading, id=anchor)
    streams = {line.stream for line in section.lines.values()} - {PADDING}
    colours = {name: f"c{n % _COLOURS}" for n, name in enumerate(sorted(streams))}
    colours[PADDING] = "pad"
    charts = Charts(section, anchor, colours)
    cards = tag("div", _figures(section), _work(section), _stalls(section, anchor), kind="cards")
    overview = tag("div", _legend(section, colours), charts.timeline(), kind="card overview")
    rows = [_row(line, section, anchor, colours) for line in section.lines.values()]
    body = tag("div", charts.gutter(), tag("div", rows, kind="rows"), kind="code")
    listing = tag("div", _column_heads(), body, kind="card listing")
    return tag("section", heading, cards, overview, listing, id=anchor)


def _figures(section: Section) -> Markup:
    loop, estimate = section.loop, section.loop.estimate
    figures = {f"estimated cycles{' a trip' * loop.repeats}": cycles_text(loop.cycles)}
    if section.has_matrix_work:
        figures["matrix unit busy"] = f"{estimate.matrix_busy:.1%}"
    figures[f"lower bound ({estimate.bottleneck})"] = f"{estimate.lower_bound:,}"
    shown = (tag("div", tag("b", figure), tag("span", name)) for name, figure in figures.items())
    idle = ", ".join(
        f"{cause}\N{NO-BREAK SPACE}{cycles:,}" for cause, cycles in estimate.idle.items()
    )
    note = tag("p", f"{idle_heading(section).capitalize()}: {idle}.") if idle else None
    return tag("div", tag("div", shown, kind="figures"), note, kind="card")


def _work(section: Section) -> Markup:
    estimate = section.loop.estimate

    def meter(name: str, cycles: int) -> Markup:
        bar = tag("u", tag("i", style=f"width:{cycles / estimate.cycles:.1%}"))
        return tag("div", tag("span", name), bar, tag("span", f"{cycles:,}"), kind="meter")

    meters = (meter(name, cycles) for name, cycles in estimate.work.items())
    return tag("div", tag("h3", "Cycles of work"), meters, kind="card")


def _stalls(section: Section, anchor: str) -> Markup:
    def links() -> Iterator[Markup]:
        for stall in section.loop.estimate.stalls[:LARGEST]:
            line = section.lines[stall.position]
            cells = tag("b", f"{stall.cycles:,}"), tag("span", stall.cause), tag("code", line.text)
            where = tag("span", place(line, section))
            yield tag("a", cells, where, href=f"#{anchor}-{stall.position}", kind="stall")

    listed = list(links()) or tag("p", "None.")
    return tag("div", tag("h3", "Largest stalls"), listed, kind="card")


def _legend(section: Section, colours: Mapping[str, str]) -> Markup:
    keys: list[tuple[Content, str]] = [(name, f"{colour} key") for name, colour in colours.items()]
    keys.append(("stall", "lost key"))
    peaks = section.peak_live.items()
    keys += [((FILES[file], _AT_MOST, peak), f"file-{file} key") for file, peak in peaks if peak]
    return tag(
        "div", (tag("span", tag("i", kind=kind), name) for name, kind in keys), kind="legend"
    )


def _column_heads() -> Markup:
    lanes = tag("div", (tag("span", unit) for unit in LANES), kind="lanes")
    names = ("line", "cycle", "stall", "idle", *FILES, "", "instruction")
    return tag("div", lanes, tag("div", (tag("span", n) for n in names), kind="row"), kind="heads")


def _row(line: Line, section: Section, anchor: str, colours: Mapping[str, str]) -> Markup:
    event, blocker = line.event, section.blocker(line.event)
    why = f"{event.cause}, after {blocker.text}" if blocker else event.cause
    # What asyncgen inserts has its reason as its comment already.
    is_said = line.reason.partition(":")[0] in line.comment
    reason = tag("em", line.reason, kind="needless" if line.reason == NO_REASON else "reason")
    comment = tag("span", f"// {line.comment}", kind="reason" if line.reason else "comment")
    notes = [comment if line.comment else None, None if is_said else reason]
    cells = (
        tag("span", line.source.line, title=str(line.source)),
        tag("span", event.issue),
        tag("span", event.stall or None, title=why, kind="costly" if event.exposed else "covered"),
        tag("span", event.idle if section.has_matrix_work and event.idle else None, kind="costly"),
        (tag("span", count) for count in line.live.values()),
        tag("i", kind=f"{colours[line.stream]} key", title=line.stream),
        tag("span", tag("code", line.text), notes, kind="text", title=line.reason or line.comment),
    )
    kind = "row stalled" if event.exposed else "row"
    return tag("div", cells, id=f"{anchor}-{event.position}", kind=kind)
