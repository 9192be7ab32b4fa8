"""Results as lines of text, as data frames, and as tables for notebooks and spreadsheets."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, TypeVar

from actlang.errors import require
from actlang.labels import Named, label_text

if TYPE_CHECKING:
    import pandas as pd

Row = TypeVar("Row", bound=tuple)


def frame(columns: Mapping[str, Collection[object]]) -> pd.DataFrame:
    """Build the data frame that a result's `to_frame` returns. Labels become what they print as."""
    pandas = require("pandas", "pandas")

    def cell(value: object) -> object:
        return label_text(value) if isinstance(value, Named | tuple) else value  # type: ignore[arg-type]

    return pandas.DataFrame(
        {
            name: list(map(cell, values)) if isinstance(values, list | tuple) else values
            for name, values in columns.items()
        }
    )


class Rows(list[Row]):
    """A result that is a plain list of tuples, and can also turn itself into a data frame.

    >>> Rows([("open", 0.5)], ["action", "cosine"]).to_frame().columns.tolist()
    ['action', 'cosine']
    """

    def __init__(self, rows: Iterable[Row], columns: Sequence[str]) -> None:
        super().__init__(rows)
        self.columns = tuple(columns)

    def to_frame(self) -> pd.DataFrame:
        """Return the rows as a pandas data frame."""
        return frame({name: [row[at] for row in self] for at, name in enumerate(self.columns)})


def spreadsheet_text(text: str) -> str:
    """Make text safe for one cell of a CSV or TSV file: on one line, and never run as a formula.

    >>> spreadsheet_text("=1+2"), spreadsheet_text("-3")
    ("'=1+2", '-3')
    """
    text = re.sub(r"[^\S ]", " ", text)
    return "'" + text if re.match(r' *(?!-?[\d.]+$)[=+\-@"]', text) else text


def headed(rows: Mapping[str, str]) -> list[str]:
    """Lay out lines of text with their headings in a column."""
    return [f"{name:<9} {text}" for name, text in rows.items()]


def html_table(caption: str, rows: Iterable[Iterable[object]], header: Iterable[str] = ()) -> str:
    """Build a table in which text stays text: escaped, and not typeset if it looks like `$x$`.

    >>> "&lt;b&gt;" in html_table("Labels", [["<b>"]])
    True
    """

    def line(tag: str, cells: Iterable[object]) -> str:
        row = "".join(f'<{tag} style="text-align:left">{escape(str(c))}</{tag}>' for c in cells)
        return f"<tr>{row}</tr>" if row else ""

    body = line("th", header) + "".join(line("td", row) for row in rows)
    title = f'<caption style="caption-side:top;text-align:left">{escape(caption)}</caption>'
    return f'<table class="tex2jax_ignore mathjax_ignore">{title}{body}</table>'
