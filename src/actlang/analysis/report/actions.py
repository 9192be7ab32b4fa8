"""The map of actions, and each action's nearest with the evidence for them."""

from __future__ import annotations

import numpy as np

from actlang.analysis import maps
from actlang.analysis.maps import Colouring
from actlang.analysis.neighbours import Kinds, cosine_margins
from actlang.analysis.profiles import Side
from actlang.analysis.relations import RELATIONS, evidence
from actlang.analysis.report.subject import (
    MANY_ACTIONS,
    Part,
    Subject,
    colourings_part,
    flat_rows,
    in_unit_square,
    regions_part,
    rounded,
)
from actlang.analysis.verdict import STABLE, Evaluation
from actlang.corpus.corpus import Corpus
from actlang.embedding.search import nearest_others

NEIGHBOURS = 8
NEIGHBOURS_OF_MANY = 5
EXPLAINED_OF_MANY = 2000
"""Where actions are many, only so many of the most frequent get evidence for their pairs."""
RARE_NEIGHBOURS = 3
SHARED = 3
CLOSEST_PAIRS = 50


def map_part(subject: Subject, labels: Kinds | None, more: dict[str, Colouring]) -> Part:
    """Where the actions lie and how they can be coloured: by `labels`, region and `more`."""
    embedding, rows = subject.embedding, subject.rows
    points, note = maps.place(embedding, rows, subject.seed)
    kinds = None if labels is None else maps.kind_colours(embedding, rows, labels)
    regions = maps.regions(points, subject.names, kinds, subject.seed)
    colourings = {"region": regions, **more}
    if kinds is not None:
        colourings = {"your labels": kinds, **colourings}
    left_out = None
    if len(rows) < len(embedding):
        which = "chosen at random" if embedding.frequencies is None else "the most frequent"
        sample = f"{len(rows):,} of {len(embedding):,} actions, {which}"
        note = f"A sample: {sample}. {note}"
        left_out = f"The page holds {sample}; for another, run actlang similar."
    points = in_unit_square(points)
    return {
        "x": rounded(points[:, 0], 5),
        "y": rounded(points[:, 1], 5),
        "note": note,
        "leftOut": left_out,
        "colourings": colourings_part(colourings),
        "regions": regions_part(points, regions),
        "ngram": embedding.settings.get("ngram", 1),
    }


def stability_colours(subject: Subject, evaluation: Evaluation) -> Colouring:
    """Whether each action's neighbours are stable (0), unstable (1) or not checked (-1)."""
    labels = subject.embedding.labels
    values = np.array([evaluation.stability.get(labels[row], np.nan) for row in subject.rows])
    codes = np.select([values >= STABLE, values < STABLE], [0, 1], -1)
    return Colouring(["stable neighbours", "unstable neighbours"], codes, "not checked")


def neighbours_part(
    subject: Subject, rare: np.ndarray, halves: tuple[np.ndarray, ...], tokens: Corpus | None
) -> Part:
    """Each action's nearest among those that are not `rare`, and the rare ones that are closer.

    `halves` gives each similarity its range. `tokens` is the log, which gives the evidence.
    """
    embedding, rows = subject.embedding, subject.rows
    metric = maps.metric_of(embedding)
    few = len(rows) <= MANY_ACTIONS
    k = NEIGHBOURS if few else NEIGHBOURS_OF_MANY
    near, scores = nearest_others(embedding.vectors, k, rows, metric, among=np.flatnonzero(~rare))
    first, place = np.nonzero(near >= 0)
    second, score = near[first, place], scores[first, place]
    positions = subject.positions(embedding.labels, second)
    pairs: Part = {"second": positions.tolist(), "score": rounded(score, 2)}

    merit = score if metric == "cosine" else -score
    if halves:
        margins = cosine_margins(halves, rows[first], second)
        pairs["low"] = rounded(np.maximum(score - margins, -1), 2)
        pairs["high"] = rounded(np.minimum(score + margins, 1), 2)
        merit = score - margins  # So that a lucky cosine does not come first.
    if tokens is not None:
        frequent = first < (len(rows) if few else EXPLAINED_OF_MANY)
        pairs |= _evidence(subject, tokens, first[frequent], positions[frequent])
    ranked = subject.may_have_order & ~rare[rows[first]] & np.isfinite(merit)
    if metric == "cosine":
        ranked &= merit > 0  # Among few actions, even unrelated ones are each other's nearest.
    return {
        "metric": metric,
        "starts": np.searchsorted(first, np.arange(len(rows) + 1)).tolist(),
        "pairs": pairs,
        "relations": [{"name": name, "meaning": text} for name, text in RELATIONS.items()],
        "closest": _closest(first, positions, merit, ranked),
        "rareNeighbours": _rare_neighbours(subject, rare, scores, metric),
    }


def _closest(
    first: np.ndarray, second: np.ndarray, merit: np.ndarray, ranked: np.ndarray
) -> list[int]:
    """The pairs of most merit among those that are `ranked`, each taken one way round only."""
    order = np.argsort(-merit, kind="stable")
    best: dict[frozenset[int], int] = {}
    for pair in order[ranked[order]][: 2 * CLOSEST_PAIRS].tolist():
        best.setdefault(frozenset([first[pair], second[pair]]), pair)
    return list(best.values())[:CLOSEST_PAIRS]


def _rare_neighbours(
    subject: Subject, rare: np.ndarray, trusted_scores: np.ndarray, metric: str
) -> list[list[int]]:
    """For each action, the rare ones on the map that are closer than its last trusted neighbour."""
    rows, vectors = subject.rows[:MANY_ACTIONS], subject.embedding.vectors
    near, scores = nearest_others(vectors, RARE_NEIGHBOURS, rows, metric, among=rows[rare[rows]])
    last = trusted_scores[:MANY_ACTIONS, -1:]
    further = scores < last if metric == "cosine" else scores > last
    positions = subject.positions(subject.embedding.labels, np.where(further, -1, near))
    return [[other for other in row if other >= 0] for row in positions.tolist()]


def _evidence(subject: Subject, tokens: Corpus, first: np.ndarray, second: np.ndarray) -> Part:
    """What the log says of each pair of positions. A pair that the log lacks has no relation."""
    codes = subject.codes(tokens)
    logged = (codes[first] >= 0) & (codes[second] >= 0)
    if not logged.any():
        return {}
    found = evidence(tokens, np.maximum(codes[first], 0), np.maximum(codes[second], 0), SHARED)

    def shared(side: Side) -> list[list[int]]:
        """For each pair, each action that they share and its two percentages."""
        percentages = np.rint(100 * side.shares).astype(int)
        triples = np.dstack([subject.positions(tokens.labels, side.codes), percentages])
        return flat_rows(triples, np.where(logged, np.count_nonzero(side.codes >= 0, axis=1), 0))

    return {
        "relation": np.where(logged, found.relations, -1).tolist(),
        "together": np.where(logged, np.rint(100 * found.together), 0).astype(int).tolist(),
        "before": shared(found.before),
        "after": shared(found.after),
    }
