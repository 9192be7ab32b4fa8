"""The map of actions as a matplotlib figure."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.analysis import maps
from actlang.embedding.embedding import Embedding
from actlang.errors import check_int, check_seed, require
from actlang.labels import label_text

LONGEST_NAME = 32
PLACES = ((4, 0, 0, 0.5), (-4, 0, 1, 0.5), (0, 4, 0.5, 0), (0, -4, 0.5, 1))
"""Points from the dot to a name's anchor, and how far across and up the name that anchor is."""


def plot(
    embedding: Embedding, *, labels: Any = None, names: int = 60, ax: Any = None, seed: int = 0
) -> Any:
    """Draw the map and return its Axes. Save it with `ax.figure.savefig(path)`.

    Args:
        labels: Kinds of actions to colour by, as for `evaluate`. By default, clusters.
        names: The most actions to name. Frequent ones go first, and no two names overlap.
        ax: The Axes to draw in. By default, those of a new figure.
    """
    check_int("names", names, 0)
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(figsize=(9, 7), layout="constrained")
    rows = maps.by_importance(embedding, check_seed(seed))
    points, _ = maps.place(embedding, rows, seed)
    if labels is None:
        colours = maps.cluster_colours(embedding, rows, seed)
    else:
        colours = maps.kind_colours(embedding, rows, labels)

    size = np.clip(8000 / len(rows), 2, 40)
    groups = [*zip(colours.names, maps.PALETTE, strict=False), (colours.rest, maps.NEUTRAL)]
    codes = np.where(colours.codes < 0, len(colours.names), colours.codes)
    drawn = [
        (ax.scatter(*points[codes == code].T, s=size, c=colour, linewidths=0), _short(name))
        for code, (name, colour) in enumerate(groups)
        if (codes == code).any()
    ]
    legend = ax.legend(
        *zip(*drawn, strict=True), loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False,
        ncols=6 if max(len(name) for _, name in drawn) < 16 else 3, fontsize=9,
    )  # fmt: skip
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("#e1e5eb")
    ax.margins(0.08)
    _name_points(ax, points, [embedding.labels[row] for row in rows[: 10 * names]], names)
    return ax


def _name_points(ax: Any, points: np.ndarray, labels: list[Any], most: int) -> None:
    halo = [require("matplotlib.patheffects", "plot").withStroke(linewidth=2, foreground="white")]
    ax.figure.draw_without_rendering()
    frame = ax.get_window_extent()
    taken: list[Any] = []
    for point, label in zip(points, labels, strict=False):
        if len(taken) == most:
            return
        text = ax.annotate(
            _short(label_text(label)), point, (0, 0), textcoords="offset points", ha="left",
            va="bottom", fontsize=8, color="#1c2430", parse_math=False, in_layout=False,
            path_effects=halo,
        )  # fmt: skip
        extent, pixels = text.get_window_extent(), ax.figure.dpi / 72  # Measuring is the cost.
        for place in np.array(PLACES):
            shift = place[:2] * pixels - place[2:] * extent.size
            box = extent.translated(*shift).padded(2)
            if not box.count_overlaps(taken) and frame.count_contains(box.corners()) == 4:
                text.set_position(shift / pixels)
                taken.append(box)
                break
        else:
            text.remove()


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"
