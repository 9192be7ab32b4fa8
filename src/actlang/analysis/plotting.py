"""The map of actions as a matplotlib figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from actlang.analysis import maps
from actlang.analysis.neighbours import Kinds
from actlang.embedding.embedding import Embedding
from actlang.errors import check_int, check_seed, require
from actlang.labels import label_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Bbox

LONGEST_NAME = 32
TRIES_FOR_A_NAME = 10
"""For each name that is wanted, so many actions are tried before the map counts as full."""
PLACES = ((4, 0, 0, 0.5), (-4, 0, 1, 0.5), (0, 4, 0.5, 0), (0, -4, 0.5, 1))
"""Points from the dot to a name's anchor, and how far across and up the name that anchor is."""


def plot(
    embedding: Embedding,
    *,
    labels: Kinds | None = None,
    names: int = 60,
    ax: Axes | None = None,
    seed: int = 0,
) -> Axes:
    """Draw the map and return its Axes. Save it with `ax.figure.savefig(path)`.

    Args:
        labels: Kinds of actions to colour by, as for `evaluate`. By default, regions.
        names: The most actions to name. Frequent ones go first, and no two names overlap.
        ax: The Axes to draw in. By default, those of a new figure.
    """
    check_int("names", names, 0)
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(figsize=(9, 7), layout="constrained")
    rows = maps.by_importance(embedding, check_seed(seed))
    points, _ = maps.place(embedding, rows, seed)
    texts = [label_text(embedding.labels[row]) for row in rows]
    if labels is None:
        colours = maps.regions(points, texts, None, seed)
    else:
        colours = maps.kind_colours(embedding, rows, labels)

    size = np.clip(8000 / len(rows), 2, 40)
    groups = [*zip(colours.names, maps.PALETTE, strict=False), (colours.rest, maps.NEUTRAL)]
    codes = np.where(colours.codes < 0, len(colours.names), colours.codes)
    x, y = points.T
    dots, keys = [], []
    for code, (name, colour) in enumerate(groups):
        if (members := codes == code).any():
            dots.append(ax.scatter(x[members], y[members], s=size, c=colour, linewidths=0))
            keys.append(_short(name))
    columns = 6 if max(map(len, keys)) < LONGEST_NAME / 2 else 3
    legend = ax.legend(
        dots,
        keys,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        frameon=False,
        ncols=columns,
        fontsize=9,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("#e1e5eb")
    ax.margins(0.08)
    _name_points(ax, points, texts[: TRIES_FOR_A_NAME * names], names)
    return ax


def _name_points(ax: Axes, points: np.ndarray, labels: list[str], most: int) -> None:
    """Write each label beside its point if it overlaps no earlier one, until there are `most`."""
    halo = [require("matplotlib.patheffects", "plot").withStroke(linewidth=2, foreground="white")]
    figure = ax.figure.figure  # The whole figure, also where `ax` is in a subfigure.
    figure.draw_without_rendering()
    frame = ax.get_window_extent()
    taken: list[Bbox] = []
    for point, label in zip(points, labels, strict=False):
        if len(taken) == most:
            return
        text = ax.annotate(
            _short(label),
            point,
            (0, 0),
            textcoords="offset points",
            ha="left",
            va="bottom",
            fontsize=8,
            color="#1c2430",
            parse_math=False,
            in_layout=False,
            path_effects=halo,
        )
        extent, pixels = text.get_window_extent(), figure.dpi / 72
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
