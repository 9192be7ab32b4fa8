"""Why two actions are close: the company that they share, and whether they replace each other."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, NamedTuple

from actlang.analysis.profiles import Side
from actlang.analysis.relations import DUPLICATE_REASONS, RELATIONS, evidence
from actlang.display import Rows, headed, html_table
from actlang.errors import InputError, check_int
from actlang.labels import Label, LabelIndex, label_text
from actlang.names import Names
from actlang.prediction.logs import LogLike, as_corpus

if TYPE_CHECKING:
    import pandas as pd

START, END = "(start)", "(end)"
MOST_SHARED = 1000


class Shared(NamedTuple):
    """An action beside both, and the share of each one's events that it stands beside."""

    action: str
    first: float
    second: float


@dataclass(frozen=True, repr=False)
class Explanation:
    """What the log says of two actions."""

    first: Label
    second: Label
    relation: str
    """One of duplicates, too rare, companions, substitutes, alternatives and loose."""
    reason: str
    """For duplicates, why they are taken to be."""
    events: tuple[int, int]
    likeness: float
    """From 0 to 1: how alike their predecessors are or their successors, whichever is less."""
    together: float
    """Of the episodes that hold either, the share that hold both."""
    predecessors: list[Shared]
    successors: list[Shared]

    def to_dict(self) -> dict[str, object]:
        """Return plain JSON values."""
        sides = {n: [s._asdict() for s in getattr(self, n)] for n in ("predecessors", "successors")}
        return asdict(self) | sides

    def to_frame(self) -> pd.DataFrame:
        """Return a pandas data frame with a row for each shared neighbour."""
        rows = [("before", *one) for one in self.predecessors]
        rows += [("after", *one) for one in self.successors]
        return Rows(rows, ["side", *Shared._fields]).to_frame()

    def rows(self) -> dict[str, str]:
        """Return lines of text under their headings."""

        def side(shared: list[Shared]) -> str:
            listed = (f"{s.action} ({s.first:.0%}, {s.second:.0%})" for s in shared)
            return ", ".join(listed) or "nothing shared"

        seen = zip((self.first, self.second), self.events, strict=True)
        return {
            "Actions": " and ".join(f"{label_text(a)} ({n:,} events)" for a, n in seen),
            "Follow": side(self.predecessors),
            "Precede": side(self.successors),
            "Likeness": f"{self.likeness:.2f}",
            "Together": f"in {self.together:.0%} of the episodes that hold either",
            "Verdict": RELATIONS[self.relation],
        } | ({"Because": self.reason} if self.reason else {})

    def __repr__(self) -> str:
        return "\n".join(headed(self.rows()))

    def _repr_html_(self) -> str:
        return html_table("Why they are close", self.rows().items())


def explain(
    corpus: LogLike, first: object, second: object, *, n: int = 5, names: Names | None = None
) -> Explanation:
    """Say how two actions are related, with the `n` predecessors and successors that tell most."""
    corpus = as_corpus(corpus, names)
    a, b = LabelIndex(corpus.labels).rows([first, second])[:, None]
    if a == b:
        raise InputError(f"Name two different actions, not {first!r} twice.")
    found = evidence(corpus, a, b, check_int("n", n, 1, MOST_SHARED))

    def shared(side: Side, edge: str) -> list[Shared]:
        labels = [*corpus.labels, edge]
        listed = zip(side.codes[0], side.shares[0].tolist(), strict=True)
        return [Shared(label_text(labels[code]), *shares) for code, shares in listed if code >= 0]

    seen = corpus.frequencies()
    return Explanation(
        first=corpus.labels[a[0]],
        second=corpus.labels[b[0]],
        relation=list(RELATIONS)[found.relations[0]],
        reason=DUPLICATE_REASONS[found.reasons[0]] if found.reasons[0] >= 0 else "",
        events=(int(seen[a[0]]), int(seen[b[0]])),
        likeness=float(found.likeness[0]),
        together=float(found.together[0]),
        predecessors=shared(found.before, START),
        successors=shared(found.after, END),
    )
