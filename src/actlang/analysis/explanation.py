"""Why two actions are close: the company that they share, and whether they replace each other."""

from __future__ import annotations

import itertools
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from actlang.act2vec.counting import count
from actlang.analysis.usage import as_corpus, too_rare, usage
from actlang.corpus.corpus import Corpus
from actlang.display import headed, html_table
from actlang.errors import InputError, check_int
from actlang.labels import Label, LabelIndex, label_text

RELATIONS = {
    "too rare": "One of them is seen too seldom to tell how they are related.",
    "companions": "They are companions: they occur together, not in each other's place.",
    "substitutes": "They are substitutes: one occurs where the other could have.",
    "loose": "They neither replace nor accompany each other as a rule.",
}
START, END = "(start)", "(end)"
NEARBY = 3
ALIKE = 0.5
OFTEN = 0.25
"""Companions are nearby at least this often, for each event of the rarer."""
ERRORS = 3
LEAST_SHARE = 0.01
CELLS_AT_ONCE = 2**22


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
    """"substitutes", "companions", "loose" or "too rare"."""
    events: tuple[int, int]
    likeness: float
    """From 0 to 1: how alike their predecessors are, and their successors."""
    together: float
    """Of the episodes that hold either, the share that hold both."""
    predecessors: list[Shared]
    successors: list[Shared]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        sides = {n: [s._asdict() for s in getattr(self, n)] for n in ("predecessors", "successors")}
        return asdict(self) | sides

    def rows(self) -> dict[str, str]:
        """Headed lines of text."""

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
        }

    def __repr__(self) -> str:
        return "\n".join(headed(self.rows()))

    def _repr_html_(self) -> str:
        return html_table("Why they are close", self.rows().items())


def explain(corpus: Corpus | Any, first: Any, second: Any, *, n: int = 5) -> Explanation:
    """How two actions are related, and the `n` predecessors and successors that tell most."""
    corpus = as_corpus(corpus)
    a, b = LabelIndex(corpus.labels).rows([first, second])[:, None]
    if a == b:
        raise InputError(f"Name two different actions, not {first!r} twice.")
    found = Evidence(corpus).pairs(a, b, check_int("n", n, 1, 1000))

    def shared(side: Side, edge: str) -> list[Shared]:
        names = [*map(label_text, corpus.labels), edge]
        listed = zip(side.codes[0], side.shares[0].tolist(), strict=True)
        return [Shared(names[code], *shares) for code, shares in listed if code >= 0]

    seen = corpus.frequencies()
    return Explanation(
        corpus.labels[a[0]], corpus.labels[b[0]], list(RELATIONS)[found.relations[0]],
        (int(seen[a[0]]), int(seen[b[0]])), float(found.likeness[0]), float(found.together[0]),
        shared(found.before, START), shared(found.after, END),
    )  # fmt: skip


class Side(NamedTuple):
    """What pairs of actions share on one side."""

    codes: np.ndarray
    """(pairs, n), padded with -1. The code after the last label's is the episode's edge."""
    shares: np.ndarray
    """(pairs, n, 2)"""
    likeness: np.ndarray


class Pairs(NamedTuple):
    """Evidence for a batch of pairs. `relations` holds positions in RELATIONS."""

    relations: np.ndarray
    likeness: np.ndarray
    together: np.ndarray
    before: Side
    after: Side


class Evidence:
    """The counts of a log from which any number of pairs can be explained."""

    def __init__(self, corpus: Corpus) -> None:
        self._seen, self._rare = np.maximum(corpus.frequencies(), 1), too_rare(corpus)
        self._nearby = count(corpus, window=NEARBY, progress=False).pairs.astype(float)
        self._uses = usage(corpus).T.tocsr()
        self._sides = [_Profiles(corpus, shift) for shift in (1, -1)]

    def pairs(self, a: np.ndarray, b: np.ndarray, n: int) -> Pairs:
        """For the pairs of codes (a[i], b[i])."""
        before, after = (side.shared(a, b, n) for side in self._sides)
        likeness = (before.likeness + after.likeness) / 2

        totals, own = self._nearby.sum(axis=1), self._nearby.diagonal() / 2
        near, chance = self._nearby[a, b], totals[a] * totals[b] / max(totals.sum(), 1)
        often = near >= OFTEN * np.minimum(self._seen[a], self._seen[b])
        drawn = often & (near > 1.5 * chance + ERRORS * np.sqrt(chance))
        paired = drawn & ((likeness < ALIKE) | _mixed(near, own[a], own[b]))

        uses, present = self._uses, self._uses.sign()
        both, episodes = _row_products(present, a, b), np.diff(uses.indptr)
        together = both / np.maximum(episodes[a] + episodes[b] - both, 1)
        own = (uses.multiply(uses).sum(axis=1) - self._seen) / 2
        as_a_set = (together >= 0.8) & _mixed(_row_products(uses, a, b), own[a], own[b])

        tests = [self._rare[a] | self._rare[b], paired | as_a_set, likeness >= ALIKE]
        return Pairs(np.select(tests, [0, 1, 2], 3), likeness, together, before, after)


def _mixed(across: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether two actions meet each other clearly more than they meet themselves.

    If either could stand for the other, pairs aa, ab and bb would be as p^2, 2pq and q^2.
    """
    expected = 2 * np.sqrt((first + 1) * (second + 1))
    return across > 1.5 * expected + ERRORS * np.sqrt(expected)


def _row_products(table: sparse.csr_array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sums = [table[a[part]].multiply(table[b[part]]).sum(axis=1) for part in _batches(table, a, b)]
    return np.concatenate(sums)


def _batches(table: sparse.csr_array, a: np.ndarray, b: np.ndarray) -> list[slice]:
    """Runs of pairs whose rows hold a bounded number of cells."""
    sizes = np.diff(table.indptr)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes[a] + sizes[b]) // CELLS_AT_ONCE)) + 1
    return [slice(*ends) for ends in itertools.pairwise([0, *cuts.tolist(), len(a)])]


class _Profiles:
    """For each action, the shares of the actions on one side of it."""

    def __init__(self, corpus: Corpus, shift: int) -> None:
        size, filled = len(corpus.labels), corpus.lengths > 0
        beside = np.roll(corpus.actions, shift)
        beside[corpus.offsets[:-1][filled] if shift > 0 else corpus.offsets[1:][filled] - 1] = size
        weights = 1 / corpus.frequencies()[corpus.actions]
        self._shares = sparse.csr_array((weights, (corpus.actions, beside)), (size, size + 1))
        self._excess = self._unit_excess(beside, corpus.frequencies())

    def _unit_excess(self, beside: np.ndarray, seen: np.ndarray) -> sparse.csr_array:
        """An action that stands beside everything says nothing, so only a clear excess counts.

        Sampling noise lengthens the row of a rare action, and would make it like no other, so it
        is taken out of the length by which the row is divided.
        """
        cells = self._shares.tocoo()
        usual = np.bincount(beside)[cells.col] / len(beside)
        excess, events = cells.data - usual, seen[cells.row]
        excess[excess < 2 * np.sqrt(usual * (1 - usual) / events)] = 0
        excess[cells.row == cells.col] = 0  # Repeats would make two that alternate look alike.
        squares = np.bincount(cells.row, excess**2)
        noise = np.bincount(cells.row, (excess > 0) * cells.data * (1 - cells.data) / events)
        lengths = np.sqrt(np.maximum(squares - noise, squares / 3 + 1e-30))
        table = sparse.csr_array((excess / lengths[cells.row], cells.coords), cells.shape)
        table.eliminate_zeros()
        return table

    def shared(self, a: np.ndarray, b: np.ndarray, n: int) -> Side:
        codes, shares = np.full((len(a), n), -1), np.zeros((len(a), n, 2))
        likeness = np.zeros(len(a))
        for part in _batches(self._excess, a, b):
            cells = self._excess[a[part]].multiply(self._excess[b[part]]).tocoo()
            if not cells.nnz:
                continue
            likeness[part] = np.minimum(cells.sum(axis=1), 1)
            order = np.lexsort([-cells.data, cells.row])
            pair, code = cells.row[order] + part.start, cells.col[order]
            both = np.c_[self._shares[a[pair], code], self._shares[b[pair], code]]
            telling = both.min(axis=1) >= LEAST_SHARE
            pair, code, both = pair[telling], code[telling], both[telling]
            place = np.arange(len(pair)) - np.searchsorted(pair, pair)
            cell = pair[place < n], place[place < n]
            codes[cell], shares[cell] = code[place < n], both[place < n]
        return Side(codes, shares, likeness)
