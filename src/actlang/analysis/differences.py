"""The result of a comparison of groups of episodes."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

from actlang.display import frame, html_table

if TYPE_CHECKING:
    import pandas as pd

MEASURES = {"use": "episodes that use {}", "share": "steps that are {}", "length": "steps"}
THE_REST = "the rest"
YES, NO = ("true", "yes"), ("false", "no")
LISTED = 15


@dataclass(frozen=True)
class Difference:
    """One measure, in a group of episodes and outside it."""

    group: str
    other: str
    """The only other group, or else "the rest"."""
    measure: str
    """The share of episodes that "use" the action, its "share" of their steps, or "length"."""
    action: str
    inside: float
    outside: float
    low: float
    high: float
    """The ends of an interval for inside - outside."""

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0

    def cells(self) -> list[str]:
        """Return the group, the measure, the two figures and the interval, as text."""
        if self.measure == "length":
            form = ",.1f"
        else:
            form = ".1%" if max(self.inside, self.outside) >= 0.01 else ".2%"
        figures = f"{self.inside:{form}}", f"{self.outside:{form}}"
        interval = f"{self.low:+{form}} to {self.high:+{form}}"
        return [self.group, MEASURES[self.measure].format(self.action), *figures, interval]

    def __str__(self) -> str:
        return self.sentence(self.group, self.other)

    def sentence(self, group: str, other: str) -> str:
        """Put the difference in words, with these names for its two sides."""
        _, measure, inside, outside, interval = self.cells()
        return f"{measure}: {inside} in {group}, against {outside} in {other} ({interval})"


@dataclass(frozen=True, repr=False)
class Comparison:
    """How groups of episodes differ. All intervals hold together with 95% confidence."""

    by: str
    sizes: dict[str, int]
    """Episodes in each group."""
    differences: list[Difference]
    """The most certain first."""
    tested: int
    clear: int
    """How many differences were tested, and how many are beyond chance."""
    note: str = ""
    """Which steps were compared, if not all."""

    @property
    def verdict(self) -> str:
        """The conclusion, in plain words."""
        groups = ", ".join(f"{name} ({size:,})" for name, size in self.sizes.items())
        clear = f"{self.clear:,}" if self.clear else "None"
        verb = "is" if self.clear < 2 else "are"
        found = f"{clear} of {self.tested:,} differences {verb} beyond chance."
        return " ".join(filter(None, [f"Episodes by {self.by}: {groups}.", self.note, found]))

    @property
    def header(self) -> list[str]:
        """The headings of `table`. Two groups stand side by side, each under its own name."""
        if len(self.sizes) == 2:
            return ["Measure", *map(self.title, self.sizes), "Difference"]
        return ["Group", "Measure", "In the group", "In the rest", "Difference"]

    def title(self, group: str) -> str:
        """Name a group so that it is understood alone, as in "reward 1"."""
        plain = group.lstrip("-").replace(".", "", 1).isdigit() or group.casefold() in YES + NO
        return f"{self.by} {group}" if plain or group.startswith(("over ", "up to ")) else group

    def table(self, n: int = LISTED) -> list[list[str]]:
        """Return rows of text for the `n` most certain differences that are beyond chance."""
        return [one.cells()[-len(self.header) :] for one in self._clear(n)]

    def sentence(self, difference: Difference) -> str:
        """Put one of the differences in words."""
        return difference.sentence(self.title(difference.group), self.title(difference.other))

    def lines(self, n: int = LISTED) -> list[str]:
        """Return the verdict, and a sentence for each row of `table`."""
        listed = list(map(self.sentence, self._clear(n)))
        more = self.clear - len(listed)
        return [self.verdict, *listed, *([f"... and {more:,} more."] if more else [])]

    def to_dict(self) -> dict[str, object]:
        """Return plain JSON values."""
        differences = [asdict(one) | {"clear": one.clear} for one in self.differences]
        return vars(self) | {"differences": differences, "verdict": self.verdict}

    def to_frame(self) -> pd.DataFrame:
        """Return a pandas data frame with a row for each difference."""
        columns = [*(field.name for field in fields(Difference)), "clear"]
        return frame({name: [getattr(one, name) for one in self.differences] for name in columns})

    def _clear(self, n: int) -> list[Difference]:
        return [one for one in self.differences[:n] if one.clear]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return html_table(self.verdict, self.table(), self.header)
