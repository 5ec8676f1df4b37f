"""HTML in which every string stays text unless `tag` made it."""

import functools
import html
from collections.abc import Iterable


class Markup(str):
    """Text that is HTML already."""

    __slots__ = ()


type Content = str | int | Iterable[Content] | None


def tag(name: str, /, *children: Content, **attributes: str | float) -> Markup:
    """An element. `kind` stands for the attribute `class`, and `_` for a hyphen."""
    listed = "".join([_attribute(key, value) for key, value in attributes.items()])
    return Markup(f"<{name}{listed}>{_render(children)}</{name}>")


@functools.lru_cache(maxsize=4096)  # Most are classes and sizes that every row repeats.
def _attribute(key: str, value: str | float) -> str:
    text = _escape(value) if isinstance(value, str) else f"{value:.2f}".rstrip("0").rstrip(".")
    return f' {"class" if key == "kind" else key.replace("_", "-")}="{text}"'


def _render(children: Iterable[Content]) -> str:
    parts: list[str] = []
    for child in children:
        if isinstance(child, str):
            parts.append(child if type(child) is Markup else _escape(child))
        elif isinstance(child, int):
            parts.append(str(child))
        elif child is not None:
            parts.append(_render(child))
    return "".join(parts)


def _escape(text: str) -> str:
    """Also replaces what cannot be shown, such as bytes that were not UTF-8."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c.isspace() else "\ufffd" for c in text)
    return html.escape(text)
