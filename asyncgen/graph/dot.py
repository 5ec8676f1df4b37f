"""Draws a control graph, for Graphviz."""

from asyncgen.graph.control import ControlGraph
from asyncgen.graph.operations import Container

_WIDEST = 60


def to_dot(graph: ControlGraph) -> str:
    """Sequence edges are solid and body edges dashed. A body edge that others imply is left out."""
    lines = ["digraph control {"]
    for node in graph.nodes():
        operation = graph[node]
        fields = (f"{name}: {getattr(operation, name)}" for name in operation.fields())
        label = "\\n".join(map(_quoted, (graph.describe(node), *fields)))
        shape = "box" if isinstance(operation, Container) else "ellipse"
        lines.append(f'  {node} [label="{label}", shape={shape}];')
    sequences = graph.sequence_edges()
    followers = {second for _, second in sequences}
    lines += [f"  {p} -> {n} [style=dashed];" for p, n in graph.body_edges() if n not in followers]
    lines += [f"  {first} -> {second};" for first, second in sequences]
    return "\n".join([*lines, "}\n"])


def _quoted(text: str) -> str:
    short = text if len(text) <= _WIDEST else text[: _WIDEST - 3] + "..."
    return " ".join(short.split()).replace("\\", "\\\\").replace('"', '\\"')
