"""How often each action followed each context, in one sorted array."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from actlang.corpus.kernels import offsets_of
from actlang.jit import kernel
from actlang.prediction.contexts import context_hashes
from actlang.prediction.steps import Steps

CODE_BITS = 25
CODE_MASK = 2**CODE_BITS - 1
"""A cell is the high bits of a context's hash, followed by the code of the next action."""
MAX_CELLS = 2**24
"""Past this, the contexts that were seen least are forgotten."""


class Counted(NamedTuple):
    """What the table holds for some steps. Each array has the shape (kinds of context, steps)."""

    total: np.ndarray
    """How often the context was seen."""
    distinct: np.ndarray
    """How many different actions followed it."""
    taken: np.ndarray
    """How often the step's own action did."""


class Table:
    """Counts of (context, next action). The cells of one context, its row, lie together."""

    def __init__(self, cells: np.ndarray, counts: np.ndarray, kinds: int) -> None:
        self.cells = cells
        self.kinds = kinds
        """How many of the kinds of context are counted."""
        self.cumulative = offsets_of(counts)
        # Hashes are spread evenly, so their first bits tell nearly where a row is.
        bits = max(len(cells).bit_length() - 1, 1)
        self._shift = 63 - bits
        self._directory = offsets_of(np.bincount(cells >> self._shift, minlength=2**bits))

    @classmethod
    def count(cls, batches: Iterable[Steps], kinds: int) -> Table:
        """Count every step in each of its first so many kinds of context."""
        merged: list[tuple[np.ndarray, np.ndarray]] = []
        for steps in batches:
            cells = (context_hashes(steps, kinds) & ~CODE_MASK | steps.taken).ravel()
            cells.sort()
            firsts = _run_starts(cells)
            merged.append((cells[firsts], np.diff(firsts, append=len(cells))))
            # Merging tables of like size keeps the work near linear, as in a merge sort.
            while len(merged) > 1 and 2 * len(merged[-1][0]) > len(merged[-2][0]):
                merged.append(_pruned(*_merge(*merged.pop(), *merged.pop())))
        while len(merged) > 1:
            merged.append(_pruned(*_merge(*merged.pop(), *merged.pop())))
        return cls(*merged[0], kinds)

    def without(self, steps: Steps) -> Table:
        """Return the table as it would be if these steps had not been counted."""
        cells, *_ = _read(self.cells, self.cumulative, *self.rows(steps), steps.taken)
        counts = np.diff(self.cumulative)
        np.subtract.at(counts, cells[cells >= 0], 1)
        return Table(self.cells[counts > 0], counts[counts > 0], self.kinds)

    def rows(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Find the first cell and the stop of each context's row. Each is (kinds, steps)."""
        return _rows(self.cells, self._directory, self._shift, context_hashes(steps, self.kinds))

    def look_up(self, steps: Steps, *, leave_out: bool) -> Counted:
        """Read the counts of each step.

        With `leave_out`, the steps must have been counted. Each block of them then reads as if it
        had not been.
        """
        firsts, stops = self.rows(steps)
        cells, *counts = _read(self.cells, self.cumulative, firsts, stops, steps.taken)
        counted = Counted(*counts)
        if leave_out:
            _leave_out(firsts, cells, steps.blocks, *counted)
        return counted


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])


def _pruned(cells: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the rows that were seen least, until at most MAX_CELLS are left."""
    if len(cells) <= MAX_CELLS:
        return cells, counts
    firsts = _run_starts(cells >> CODE_BITS)
    totals = np.repeat(np.add.reduceat(counts, firsts), np.diff(firsts, append=len(cells)))
    least = 2
    while np.count_nonzero(kept := totals >= least) > MAX_CELLS:
        least *= 2
    return cells[kept], counts[kept]


@kernel
def _merge(
    cells: np.ndarray, counts: np.ndarray, more_cells: np.ndarray, more_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join two sorted tables, adding the counts of a cell that both hold."""
    size = len(cells) + len(more_cells)
    merged, sums = np.empty(size, np.int64), np.zeros(size, np.int64)
    left = right = done = 0
    while left < len(cells) or right < len(more_cells):
        from_left = right == len(more_cells) or (
            left < len(cells) and cells[left] <= more_cells[right]
        )
        cell = cells[left] if from_left else more_cells[right]
        if done == 0 or merged[done - 1] != cell:
            merged[done] = cell
            done += 1
        if from_left:
            sums[done - 1] += counts[left]
            left += 1
        else:
            sums[done - 1] += more_counts[right]
            right += 1
    return merged[:done], sums[:done]


@kernel
def _bisect(cells: np.ndarray, low: int, high: int, wanted: int) -> int:
    """Find the first position in low:high whose cell is over `wanted`, or else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if cells[middle] <= wanted:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _rows(
    cells: np.ndarray, directory: np.ndarray, shift: int, hashes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    firsts, stops = np.empty_like(hashes), np.empty_like(hashes)
    for kind in range(hashes.shape[0]):
        # Reading the directory in a loop of its own lets the processor overlap the cache misses.
        for step in range(hashes.shape[1]):
            entry = hashes[kind, step] >> shift
            firsts[kind, step], stops[kind, step] = directory[entry], directory[entry + 1]
        for step in range(hashes.shape[1]):
            low, high = firsts[kind, step], stops[kind, step]
            context = hashes[kind, step] & ~CODE_MASK
            if low < high and cells[low] < context:
                low = _bisect(cells, low, high, context - 1)
            if low < high and cells[high - 1] > context | CODE_MASK:
                high = _bisect(cells, low, high, context | CODE_MASK)
            firsts[kind, step], stops[kind, step] = low, high
    return firsts, stops


@kernel
def _read(
    cells: np.ndarray,
    cumulative: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    taken: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Find the cell of each step's own action in each of its rows, or -1, and the `Counted`."""
    found, total, count = np.full_like(firsts, -1), np.empty_like(firsts), np.zeros_like(firsts)
    for kind in range(firsts.shape[0]):
        for step in range(firsts.shape[1]):
            total[kind, step] = cumulative[stops[kind, step]] - cumulative[firsts[kind, step]]
        for step in range(firsts.shape[1]):
            first, stop = firsts[kind, step], stops[kind, step]
            if first < stop and taken[step] >= 0:
                wanted = cells[first] & ~CODE_MASK | taken[step]
                at = _bisect(cells, first + 1, stop, wanted) - 1
                if cells[at] == wanted:
                    found[kind, step], count[kind, step] = at, cumulative[at + 1] - cumulative[at]
    return found, total, stops - firsts, count


@kernel
def _leave_out(
    firsts: np.ndarray,
    cells: np.ndarray,
    blocks: np.ndarray,
    total: np.ndarray,
    distinct: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Take each block's own steps off the counts that those steps read."""
    longest = np.diff(blocks).max()
    # A small hash table holds how often the block uses each cell and each row.
    mask = 2 ** int(np.log2(8 * longest + 1)) - 1
    keys = np.full(mask + 1, -1)
    uses, emptied = np.zeros_like(keys), np.zeros_like(keys)
    used = np.empty((longest, 3), np.int64)

    def slot_of(key: int) -> int:
        slot = key & mask
        while keys[slot] != key and keys[slot] >= 0:
            slot = (slot + 1) & mask
        keys[slot] = key
        uses[slot] += 1
        return slot

    for kind in range(firsts.shape[0]):
        for block in range(len(blocks) - 1):
            size = 0
            for step in range(blocks[block], blocks[block + 1]):
                if cells[kind, step] >= 0:
                    cell, row = slot_of(2 * cells[kind, step]), slot_of(2 * firsts[kind, step] + 1)
                    if uses[cell] == taken[kind, step]:
                        emptied[row] += 1
                    used[size, 0], used[size, 1], used[size, 2] = step, cell, row
                    size += 1
            for at in range(size):
                step, cell, row = used[at, 0], used[at, 1], used[at, 2]
                taken[kind, step] = max(taken[kind, step] - uses[cell], 0)
                total[kind, step] -= uses[row]
                distinct[kind, step] -= emptied[row]
            for at in range(size):
                for slot in (used[at, 1], used[at, 2]):
                    keys[slot], uses[slot], emptied[slot] = -1, 0, 0
