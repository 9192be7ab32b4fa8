"""Why two actions are close: the company that they share, and whether they replace each other."""

from __future__ import annotations

import itertools
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from actlang.analysis.order import steps_back
from actlang.analysis.usage import too_rare, usage
from actlang.corpus.corpus import Corpus
from actlang.display import headed, html_table
from actlang.errors import InputError, check_int
from actlang.jit import kernel
from actlang.labels import Label, LabelIndex, label_text
from actlang.prediction.logs import as_corpus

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
    found = evidence(corpus, a, b, check_int("n", n, 1, 1000))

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


def evidence(corpus: Corpus, a: np.ndarray, b: np.ndarray, n: int) -> Pairs:
    """For the pairs of codes (a[i], b[i]). Only what concerns those actions is counted."""
    seen, rare = np.maximum(corpus.frequencies(), 1), too_rare(corpus)
    asked = np.isin(np.arange(len(seen) + 1), [a, b])
    before, after = (
        _Profiles(corpus.actions[::way], corpus.lengths[::way], asked, seen).shared(a, b, n)
        for way in (1, -1)
    )
    likeness = (before.likeness + after.likeness) / 2

    (near, *own), totals = _nearby(corpus, asked, np.array([a, a, b]), np.array([b, a, b]))
    chance = totals[a] * totals[b] / max(totals.sum(), 1)
    often = near >= OFTEN * np.minimum(seen[a], seen[b])
    drawn = often & (near > 1.5 * chance + ERRORS * np.sqrt(chance))
    paired = drawn & ((likeness < ALIKE) | _mixed(near, *np.divide(own, 2)))

    uses = usage(corpus)
    (both, across), episodes = _meetings(uses, a, b), np.diff(uses.indptr)
    together = both / np.maximum(episodes[a] + episodes[b] - both, 1)
    codes, places = np.unique([a, b], return_inverse=True)
    repeats = (_meetings(uses, codes, codes)[1] - seen[codes]) / 2
    as_a_set = (together >= 0.8) & _mixed(across, *repeats[places])

    tests = [rare[a] | rare[b], paired | as_a_set, likeness >= ALIKE]
    return Pairs(np.select(tests, [0, 1, 2], 3), likeness, together, before, after)


def _nearby(
    corpus: Corpus, asked: np.ndarray, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How often each pair lies within NEARBY steps, either way round; each action's total."""
    edge = len(corpus.labels)
    near, totals = np.zeros(a.shape), np.zeros(edge + 1)
    for distance in range(1, NEARBY + 1):
        before = steps_back(corpus.actions, corpus.lengths, distance, edge)
        for side in (before, corpus.actions[before != edge]):
            totals += np.bincount(side, minlength=edge + 1)
        keys = _pair_keys(corpus.actions, before, asked)
        for wanted in (a * len(asked) + b, b * len(asked) + a):
            near += np.searchsorted(keys, wanted, "right") - np.searchsorted(keys, wanted)
    return near, totals[:edge]


def _pair_keys(actions: np.ndarray, others: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Sorted: action * len(asked) + other, for each event of an action that is `asked` for."""
    kept = asked[actions]
    keys = actions[kept] * np.int64(len(asked))
    keys += others[kept]
    keys.sort()
    return keys


def _tabulate(keys: np.ndarray, size: int) -> sparse.csr_array:
    """(size, size): how often each of the sorted keys occurs."""
    bounds = np.searchsorted(keys, np.arange(size + 1) * size).astype(np.int32)
    arrays = np.ones(len(keys), np.int32), (keys % size).astype(np.int32), bounds
    table = sparse.csr_array(arrays, (size, size))
    table.sum_duplicates()
    return table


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


def _batches(table: sparse.csr_array, a: np.ndarray, b: np.ndarray) -> list[slice]:
    """Runs of pairs whose rows hold a bounded number of cells."""
    sizes = np.diff(table.indptr)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes[a] + sizes[b]) // CELLS_AT_ONCE)) + 1
    return [slice(*ends) for ends in itertools.pairwise([0, *cuts.tolist(), len(a)])]


class _Profiles:
    """For each action that is `asked` for, the shares of the actions just before it."""

    def __init__(
        self, actions: np.ndarray, lengths: np.ndarray, asked: np.ndarray, seen: np.ndarray
    ) -> None:
        before = steps_back(actions, lengths, 1, len(seen))
        self._counts, self._seen = _tabulate(_pair_keys(actions, before, asked), len(asked)), seen
        self._excess = self._unit_excess(np.bincount(before) / len(before))

    def _unit_excess(self, overall: np.ndarray) -> sparse.csr_array:
        """An action that stands beside everything says nothing, so only a clear excess counts.

        Sampling noise lengthens the row of a rare action, and would make it like no other, so it
        is taken out of the length by which the row is divided.
        """
        cells = self._counts.tocoo(copy=False)
        events = self._seen.astype(np.float32)[cells.row]
        usual = overall.astype(np.float32)[cells.col]
        excess = cells.data.astype(np.float32) / events - usual
        clear = excess > 2 * np.sqrt(usual * (1 - usual) / events)
        clear &= cells.row != cells.col  # Repeats would make two that alternate look alike.
        rows, columns, excess = cells.row[clear], cells.col[clear], excess[clear]
        shares = cells.data[clear] / events[clear]
        squares = np.bincount(rows, excess**2)
        noise = np.bincount(rows, shares * (1 - shares) / events[clear])
        lengths = np.sqrt(np.maximum(squares - noise, squares / 3 + 1e-30))
        return sparse.csr_array((excess / lengths[rows], (rows, columns)), cells.shape)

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
            both = np.column_stack(
                [self._counts[r, code] / self._seen[r] for r in (a[pair], b[pair])]
            )
            telling = both.min(axis=1) >= LEAST_SHARE
            pair, code, both = pair[telling], code[telling], both[telling]
            place = np.arange(len(pair)) - np.searchsorted(pair, pair)
            cell = pair[place < n], place[place < n]
            codes[cell], shares[cell] = code[place < n], both[place < n]
        return Side(codes, shares, likeness)
