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
from actlang.jit import kernel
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
        names = [*corpus.labels, edge]
        listed = zip(side.codes[0], side.shares[0].tolist(), strict=True)
        return [Shared(label_text(names[code]), *shares) for code, shares in listed if code >= 0]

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
        self._uses = usage(corpus)
        follows = _follows(corpus)
        self._sides = _Profiles(follows.T.tocsr()[:-1]), _Profiles(follows[:-1])

    def pairs(self, a: np.ndarray, b: np.ndarray, n: int) -> Pairs:
        """For the pairs of codes (a[i], b[i])."""
        before, after = (side.shared(a, b, n) for side in self._sides)
        likeness = (before.likeness + after.likeness) / 2

        totals, own = self._nearby.sum(axis=1), self._nearby.diagonal() / 2
        near, chance = self._nearby[a, b], totals[a] * totals[b] / max(totals.sum(), 1)
        often = near >= OFTEN * np.minimum(self._seen[a], self._seen[b])
        drawn = often & (near > 1.5 * chance + ERRORS * np.sqrt(chance))
        paired = drawn & ((likeness < ALIKE) | _mixed(near, own[a], own[b]))

        (both, across), episodes = _meetings(self._uses, a, b), np.diff(self._uses.indptr)
        together = both / np.maximum(episodes[a] + episodes[b] - both, 1)
        codes, places = np.unique([a, b], return_inverse=True)
        own = (_meetings(self._uses, codes, codes)[1] - self._seen[codes]) / 2
        as_a_set = (together >= 0.8) & _mixed(across, *own[places])

        tests = [self._rare[a] | self._rare[b], paired | as_a_set, likeness >= ALIKE]
        return Pairs(np.select(tests, [0, 1, 2], 3), likeness, together, before, after)


def _mixed(across: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether two actions meet each other clearly more than they meet themselves.

    If either could stand for the other, pairs aa, ab and bb would be as p^2, 2pq and q^2.
    """
    expected = 2 * np.sqrt((first + 1) * (second + 1))
    return across > 1.5 * expected + ERRORS * np.sqrt(expected)


def _meetings(uses: sparse.csc_array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(2, pairs): the episodes that hold both actions, and the pairs of their events in those."""
    sizes = np.diff(uses.indptr)
    wide, narrow = np.where(sizes[a] >= sizes[b], [a, b], [b, a])
    found, row = np.zeros((2, len(a))), np.zeros(uses.shape[0], np.float32)
    _meet(uses.indptr, uses.indices, uses.data, np.argsort(wide), wide, narrow, row, found)
    return found


@kernel
def _meet(
    bounds: np.ndarray, episodes: np.ndarray, counts: np.ndarray, order: np.ndarray,
    wide: np.ndarray, narrow: np.ndarray, row: np.ndarray, found: np.ndarray,
) -> None:  # fmt: skip
    """Spread each commoner action over `row` once, so that a pair costs only its rarer one."""
    start = stop = 0
    for pair in order:
        if (start, stop) != (bounds[wide[pair]], bounds[wide[pair] + 1]):
            for cell in range(start, stop):
                row[episodes[cell]] = 0
            start, stop = bounds[wide[pair]], bounds[wide[pair] + 1]
            for cell in range(start, stop):
                row[episodes[cell]] = counts[cell]
        both, across = 0, 0.0
        for cell in range(bounds[narrow[pair]], bounds[narrow[pair] + 1]):
            both += row[episodes[cell]] > 0
            across += np.float64(row[episodes[cell]]) * counts[cell]
        found[0, pair], found[1, pair] = both, across


def _follows(corpus: Corpus) -> sparse.csr_array:
    """(labels + 1, labels + 1): how often a column follows a row. The last is an episode's edge."""
    edge = len(corpus.labels)
    steps = np.insert(corpus.actions, np.unique(corpus.offsets), edge)
    keys, counts = np.unique(steps[:-1] * np.int64(edge + 1) + steps[1:], return_counts=True)
    return sparse.csr_array((counts, np.divmod(keys, edge + 1)), (edge + 1, edge + 1))


def _batches(table: sparse.csr_array, a: np.ndarray, b: np.ndarray) -> list[slice]:
    """Runs of pairs whose rows hold a bounded number of cells."""
    sizes = np.diff(table.indptr)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes[a] + sizes[b]) // CELLS_AT_ONCE)) + 1
    return [slice(*ends) for ends in itertools.pairwise([0, *cuts.tolist(), len(a)])]


class _Profiles:
    """For each action, the shares of the actions on one side of it."""

    def __init__(self, counts: sparse.csr_array) -> None:
        seen = counts.sum(axis=1)
        self._shares = counts.astype(float)
        self._shares.data /= np.repeat(seen, np.diff(counts.indptr))
        self._excess = self._unit_excess(counts.sum(axis=0) / seen.sum(), seen)

    def _unit_excess(self, overall: np.ndarray, seen: np.ndarray) -> sparse.csr_array:
        """An action that stands beside everything says nothing, so only a clear excess counts.

        Sampling noise lengthens the row of a rare action, and would make it like no other, so it
        is taken out of the length by which the row is divided.
        """
        cells = self._shares.tocoo()
        usual = overall[cells.col]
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
