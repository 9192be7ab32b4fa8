"""Results as lines of text, and as tables for notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from html import escape


def headed(rows: Mapping[str, str]) -> list[str]:
    """Lines with their headings in a column."""
    return [f"{name:<9} {text}" for name, text in rows.items()]


def html_table(caption: str, rows: Iterable[Iterable[object]], header: Iterable[str] = ()) -> str:
    """A table in which text stays text: escaped, and not typeset where it looks like `$maths$`.

    >>> "&lt;b&gt;" in html_table("Labels", [["<b>"]])
    True
    """

    def line(tag: str, cells: Iterable[object]) -> str:
        row = "".join(f'<{tag} style="text-align:left">{escape(str(c))}</{tag}>' for c in cells)
        return f"<tr>{row}</tr>" if row else ""

    body = line("th", header) + "".join(line("td", row) for row in rows)
    title = f'<caption style="caption-side:top;text-align:left">{escape(caption)}</caption>'
    return f'<table class="tex2jax_ignore mathjax_ignore">{title}{body}</table>'
