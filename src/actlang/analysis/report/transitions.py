"""Which action directly follows which: for the flow diagram, and for each action's panel."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from actlang.analysis.report.layers import lay_out
from actlang.analysis.report.subject import EDGE, MANY_ACTIONS, Part, Subject, counted, flat_rows
from actlang.corpus.corpus import Corpus

FLOW_ACTIONS = 50
"""A log with up to so many actions gets a flow diagram."""
MORE_ARROWS = 8
ARROW_SHARE = 0.02
"""Beside the main ways, so many transitions get arrows, if they are this common for an episode."""
BESIDE = 10
BESIDE_OF_MANY = 5
LINE = re.compile(r".{1,26}(?:$|(?<=[ _/.+-]))|.{26}")
"""A line of a name in a box. It ends after a space or a separator, if it can."""
NAME_LINES = 3
LETTER_WIDTH, DETAIL_LETTER_WIDTH, LINE_HEIGHT, PADDING = 7.4, 6.2, 15, 10
"""These four are in pixels. The page narrows any text that turns out wider than its box."""


class Transitions(NamedTuple):
    """Each pair of codes that occurs in a row, and how often. The commonest come first.

    The code after the last label's stands for an episode's start in `first`, and its end in
    `second`.
    """

    first: np.ndarray
    second: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus) -> Transitions:
        """Count the transitions of a corpus."""
        edge = len(corpus.labels)
        starts = corpus.offsets[:-1][corpus.lengths > 0]
        codes = np.append(np.insert(corpus.actions.astype(np.int64), starts, edge), edge)
        keys, times = np.unique(codes[:-1] * (edge + 1) + codes[1:], return_counts=True)
        order = np.argsort(-times, kind="stable")
        return cls(*np.divmod(keys[order], edge + 1), times[order])


def beside_part(subject: Subject, corpus: Corpus, transitions: Transitions) -> Part:
    """For each action named so far, its events and the commonest actions just before and after."""
    codes = subject.codes(corpus)
    if has_flow(corpus):
        most = FLOW_ACTIONS + 1
    else:
        most = BESIDE if len(codes) <= MANY_ACTIONS else BESIDE_OF_MANY

    def commonest(own: np.ndarray, other: np.ndarray) -> list[list[int]]:
        order = np.flatnonzero(np.isin(own, codes, kind="table"))
        order = order[np.argsort(own[order], kind="stable")]
        starts, stops = (np.searchsorted(own[order], codes, side) for side in ("left", "right"))
        sizes = np.minimum(stops - starts, most)
        kept = np.arange(most) < sizes[:, None]
        cells = np.append(order, 0)[np.where(kept, starts[:, None] + np.arange(most), -1)]
        positions = subject.positions(corpus.labels, np.where(kept, other[cells], -1))
        return flat_rows(np.dstack([positions, transitions.times[cells]]), sizes)

    return {
        "events": np.append(corpus.frequencies(), 0)[codes].tolist(),
        "before": commonest(transitions.second, transitions.first),
        "after": commonest(transitions.first, transitions.second),
    }


def has_flow(corpus: Corpus) -> bool:
    """Whether the log has few enough actions for a flow diagram."""
    return len(corpus.labels) <= FLOW_ACTIONS


def flow_part(subject: Subject, corpus: Corpus, transitions: Transitions) -> Part:
    """The boxes and arrows of the flow diagram, and the table of all transitions."""
    first, second, times = transitions
    edge, events = len(corpus.labels), corpus.frequencies()
    episodes = int(np.count_nonzero(corpus.lengths))
    repeats = np.bincount(first, np.where(first == second, times, 0), edge + 1).astype(int)
    codes = np.flatnonzero(events)
    boxes = [_box(EDGE, "Start", counted(episodes, "episode"))]
    for code in codes.tolist():
        position = subject.position(corpus.labels[code])
        again = f" ({counted(repeats[code], 'repeat')})" if repeats[code] else ""
        boxes.append(_box(position, subject.names[position], f"{events[code]:,}{again}"))
    boxes.append(_box(EDGE, "End", counted(episodes, "episode")))

    drawn = _worth_drawing(transitions, episodes, edge)
    box_of = np.zeros(edge + 1, int)
    box_of[codes] = np.arange(1, len(codes) + 1)
    sources = box_of[first[drawn]]
    targets = np.where(second[drawn] == edge, len(boxes) - 1, box_of[second[drawn]])
    sizes = np.array([[box["width"], box["height"]] for box in boxes])
    layout = lay_out(sizes, np.column_stack([sources, targets]), times[drawn])
    for box, (x, y) in zip(boxes, layout.centres.tolist(), strict=True):
        box |= {"x": round(x, 1), "y": round(y, 1)}

    pairs = subject.positions(corpus.labels, np.column_stack([first, second]))
    table = np.column_stack([pairs, times])
    arrows = [
        {"from": source, "to": target, "count": count, "points": np.round(points, 1).tolist()}
        for (source, target, count), points in zip(
            table[drawn].tolist(), layout.routes, strict=True
        )
    ]
    note = "A box counts an action's events, and an arrow how often another comes directly next."
    if hidden := times[first != second].sum() - times[drawn].sum():
        note += f" Rarer transitions, {hidden:,} of {times.sum():,}, are only in the table below."
    return {
        "boxes": boxes,
        "arrows": arrows,
        "width": layout.width,
        "height": layout.height,
        "lineHeight": LINE_HEIGHT,
        "transitions": table.tolist(),
        "note": note,
    }


def _box(position: int, name: str, detail: str) -> Part:
    lines = [line.strip() for line in LINE.findall(" ".join(name.split()))] or ["(empty)"]
    if len(lines) > NAME_LINES:
        lines = [*lines[: NAME_LINES - 1], f"{lines[NAME_LINES - 1]}…"]
    width = max(LETTER_WIDTH * max(map(len, lines)), DETAIL_LETTER_WIDTH * len(detail))
    return {
        "action": position,
        "lines": lines,
        "detail": detail,
        "width": round(width) + 2 * PADDING,
        "height": LINE_HEIGHT * (len(lines) + 1) + PADDING,
    }


def _worth_drawing(transitions: Transitions, episodes: int, edge: int) -> np.ndarray:
    """Choose the transitions that get arrows, in the order in which they shape the diagram.

    First is a tree that grows from the start, always by the commonest transition to a new action.
    Then come each action's commonest ways in and out, and a few other common transitions.
    """
    first, second, times = transitions
    tree = []
    reached = np.arange(edge + 1) == edge
    while len(growing := np.flatnonzero(reached[first] & ~reached[second])):
        tree.append(growing[0])
        reached[second[growing[0]]] = True
    moves = np.flatnonzero(first != second)
    main_ways = [moves[np.unique(side[moves], return_index=True)[1]] for side in (first, second)]
    needed = np.setdiff1d(np.union1d(*main_ways), tree)
    others = np.setdiff1d(moves[times[moves] >= ARROW_SHARE * episodes], [*tree, *needed])
    return np.concatenate([tree, np.union1d(needed, others[:MORE_ARROWS])])
