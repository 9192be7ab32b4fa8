"""Lay out a small directed graph from top to bottom, in layers (Sugiyama's method).

Arrows that would close a cycle point upwards. One that passes a layer gets a waypoint there, which
takes room like a box, so that no arrow runs through a box.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

BOX_GAP, LAYER_GAP, MARGIN = 16, 42, 14
WAYPOINT_WIDTH = 8
PORT_GAP = 26
"""The ends of arrows lie up to this far apart along the side of a box. All sizes are in pixels."""
SWEEPS, ORDERING_SWEEPS = 40, 6
STRAIGHT = 4
"""Waypoints pull on each other so many times harder, which keeps long arrows straight."""


class Layout(NamedTuple):
    """Where everything lies, in a picture of `width` by `height`."""

    centres: np.ndarray
    """(boxes, 2)"""
    routes: list[np.ndarray]
    """For each arrow, the (points, 2) that it passes, from its source to its target."""
    width: float
    height: float


def lay_out(sizes: np.ndarray, arrows: np.ndarray, weights: np.ndarray) -> Layout:
    """Place boxes of the given (boxes, 2) sizes, the first at the top and the last at the bottom.

    `arrows` holds pairs of boxes. The earlier ones point downwards, and heavy ones stay straight.
    """
    layers = _layers(len(sizes), arrows).tolist()
    widths = sizes[:, 0].tolist()
    chains = []  # For each arrow, its source, its waypoints and its target.
    for source, target in arrows.tolist():
        way = 1 if layers[target] > layers[source] else -1
        passed = range(layers[source] + way, layers[target], way)
        chains.append([source, *range(len(layers), len(layers) + len(passed)), target])
        layers += passed
        widths += [WAYPOINT_WIDTH] * len(passed)

    xs = _across(np.array(layers), np.array(widths), chains, weights)
    depths = np.zeros(max(layers) + 1)
    np.maximum.at(depths, layers[: len(sizes)], sizes[:, 1])
    bottoms = MARGIN + np.cumsum(depths + LAYER_GAP) - LAYER_GAP
    centres = np.column_stack([xs, (bottoms - depths / 2)[layers]])
    heights = np.concatenate([sizes[:, 1], depths[layers[len(sizes) :]]])
    routes = _routes(chains, centres, np.array(widths), heights)
    width = np.max(xs + np.array(widths) / 2) + MARGIN
    return Layout(centres[: len(sizes)], routes, float(width), float(bottoms[-1] + MARGIN))


def _layers(boxes: int, arrows: np.ndarray) -> np.ndarray:
    """Give each box a layer, so that each arrow points downwards unless earlier ones forbid it."""
    above = np.eye(boxes, dtype=bool)  # Whether a box must lie above another, or is that one.
    above[0, :] = above[:, -1] = True
    for upper, lower in arrows.tolist():
        if not above[lower, upper]:
            above |= np.outer(above[:, upper], above[lower])
    np.fill_diagonal(above, False)
    layers = np.zeros(boxes, int)
    for box in np.argsort(above.sum(axis=0))[1:]:
        layers[box] = layers[above[:, box]].max() + 1
    return layers


def _across(
    layers: np.ndarray, widths: np.ndarray, chains: list[list[int]], weights: np.ndarray
) -> np.ndarray:
    """Move each box towards those that it is joined to, layer by layer, without any overlap."""
    pulls = np.eye(len(layers)) * 1e-6
    for chain, weight in zip(chains, np.sqrt(weights), strict=True):
        for one, other in itertools.pairwise(chain):
            between_waypoints = {one, other}.isdisjoint([chain[0], chain[-1]])
            pulls[[one, other], [other, one]] += STRAIGHT * weight if between_waypoints else weight
    strengths = pulls.sum(axis=1)
    xs = np.zeros(len(layers))
    rows = [np.flatnonzero(layers == layer).tolist() for layer in np.unique(layers)]
    for sweep in range(SWEEPS):
        for row in rows[:: -1 if sweep % 2 else 1]:
            wanted = pulls @ xs / strengths
            if sweep < ORDERING_SWEEPS:
                row[:] = _ordered(row, wanted, widths, strengths)
            xs[row] = _packed(row, wanted, widths, strengths)
    return xs - np.min(xs - widths / 2) + MARGIN


def _packed(
    row: list[int], wanted: np.ndarray, widths: np.ndarray, strengths: np.ndarray
) -> np.ndarray:
    """Put the boxes of a row as near as possible to where they are wanted, keeping their order."""
    touching = np.cumsum(widths[row] + BOX_GAP) - widths[row] / 2
    return touching + isotonic_regression(wanted[row] - touching, weights=strengths[row]).x


def _ordered(
    row: list[int], wanted: np.ndarray, widths: np.ndarray, strengths: np.ndarray
) -> list[int]:
    """Order a row, the strongest box first: each goes where it is wanted, or else to one end."""

    def strain(order: list[int]) -> float:
        return strengths[order] @ (_packed(order, wanted, widths, strengths) - wanted[order]) ** 2

    order: list[int] = []
    for box in sorted(row, key=lambda box: -strengths[box]):
        places = int(np.sum(wanted[order] < wanted[box])), 0, len(order)
        order = min(([*order[:at], box, *order[at:]] for at in dict.fromkeys(places)), key=strain)
    return order


def _routes(
    chains: list[list[int]], centres: np.ndarray, widths: np.ndarray, heights: np.ndarray
) -> list[np.ndarray]:
    """Lead each arrow from a side of its source, past its waypoints, to a side of its target."""
    xs, ys = centres.T
    ends = defaultdict(list)  # The arrows at each side of a box, each with where it is heading.
    for arrow, chain in enumerate(chains):
        for box, towards in ((chain[0], chain[1]), (chain[-1], chain[-2])):
            ends[box, np.sign(ys[towards] - ys[box])].append((xs[towards], arrow))
    ports = {}
    for (box, side), arrows in ends.items():
        gap = min(PORT_GAP, widths[box] / (len(arrows) + 1))
        for place, (_, arrow) in enumerate(sorted(arrows)):
            x = xs[box] + gap * (place - (len(arrows) - 1) / 2)
            ports[arrow, box] = x, ys[box] + side * heights[box] / 2
    routes = []
    for arrow, (source, *waypoints, target) in enumerate(chains):
        way = np.sign(ys[target] - ys[source])
        passing = [(xs[w], ys[w] + end * heights[w] / 2) for w in waypoints for end in (-way, way)]
        routes.append(np.array([ports[arrow, source], *passing, ports[arrow, target]]))
    return routes
