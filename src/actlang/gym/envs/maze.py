"""Walls between the cells of a square grid, as (x, y, side) booleans."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from actlang.jit import kernel

NEIGHBOURS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
"""The step to the cell behind each side."""
EAST, NORTH, WEST, SOUTH = range(4)


def random_walls(cells: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Return a border and `count` inner walls. A random spanning tree stays open and joins all."""
    walls = np.ones((cells, cells, 4), bool)
    walls[:-1, :, EAST] = walls[:, :-1, NORTH] = False
    x, y, side = np.nonzero(~walls)
    walls[1:, :, WEST] = walls[:, 1:, SOUTH] = False
    behind_x, behind_y = x + NEIGHBOURS[side, 0], y + NEIGHBOURS[side, 1]
    ranks = random.permutation(len(x)) + 1
    ends = np.array([x * cells + y, behind_x * cells + behind_y], np.int32)
    tree = minimum_spanning_tree(coo_array((ranks, tuple(ends)), shape=(cells**2, cells**2)))
    built = random.choice(np.flatnonzero(~np.isin(ranks, tree.data)), count, replace=False)
    walls[x[built], y[built], side[built]] = True
    walls[behind_x[built], behind_y[built], side[built] + 2] = True
    return walls


@kernel
def distances(walls: np.ndarray, x: int, y: int) -> np.ndarray:
    """Return the number of moves from each cell to (x, y), or -1 if there is no way."""
    away = np.full(walls.shape[:2], -1)
    away[x, y] = 0
    queue = [(x, y)]
    for x, y in queue:
        for side in range(4):
            cell = (x + NEIGHBOURS[side, 0], y + NEIGHBOURS[side, 1])
            if not walls[x, y, side] and away[cell] < 0:
                away[cell] = away[x, y] + 1
                queue.append(cell)
    return away
