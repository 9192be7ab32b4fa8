"""How often each action followed each context, in one sorted array."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from actlang.corpus.kernels import offsets_of
from actlang.jit import kernel
from actlang.prediction.contexts import context_hashes
from actlang.prediction.steps import Steps
from actlang.threads import ordered_map

CODE_BITS = 25
CODE_MASK = 2**CODE_BITS - 1
"""A cell is the high bits of a context's hash, followed by the code of the next action."""
MAX_CELLS = 2**24
"""Past this, the contexts that were seen least are forgotten."""
COUNTING_THREADS = 2
"""So many threads sort batches, which is enough to keep busy the one that merges them."""

Tally = tuple[np.ndarray, np.ndarray]
"""Cells in rising order, and the count of each."""


class Counted(NamedTuple):
    """What the table holds for some steps. Each array has the shape (kinds of context, steps)."""

    total: np.ndarray
    """How often the context was seen."""
    distinct: np.ndarray
    """How many different actions followed it."""
    taken: np.ndarray
    """How often the step's own action did."""


class Table:
    """Counts of (context, next action). The cells of one context, its row, lie together.

    Its arrays are made outside the kernels: NumPy asks for huge pages, and Numba does not.
    """

    def __init__(self, cells: np.ndarray, counts: np.ndarray, kinds: int) -> None:
        self.cells = cells
        self.kinds = kinds
        """How many of the kinds of context are counted."""
        self.cumulative = offsets_of(counts)
        # Hashes are spread evenly, so their first bits tell nearly where a row is.
        bits = max(len(cells).bit_length() - 1, 1)
        self._shift = 63 - bits
        self._directory = np.zeros(2**bits + 1, np.int64)
        _fill_directory(cells, self._shift, self._directory)

    @classmethod
    def count(cls, batches: Iterable[Steps], kinds: int) -> Table:
        """Count every step in each of its first so many kinds of context."""
        tallies: list[Tally] = []
        with ThreadPoolExecutor(COUNTING_THREADS) as pool:
            count = partial(_tally, kinds=kinds)
            for tally in ordered_map(pool.submit, count, batches, ahead=COUNTING_THREADS):
                # Merging tables of like size keeps the work near linear, as in a merge sort.
                while tallies and 2 * len(tally[0]) > len(tallies[-1][0]):
                    tally = _added(tally, tallies.pop())
                tallies.append(tally)
        while len(tallies) > 1:
            tallies.append(_added(tallies.pop(), tallies.pop()))
        return cls(*tallies[0], kinds)

    def without(self, steps: Steps) -> Table:
        """Return the table as it would be if these steps had not been counted."""
        cells, *_ = _read(self.cells, self.cumulative, *self.rows(steps), steps.taken)
        counts = np.diff(self.cumulative)
        np.subtract.at(counts, cells[cells >= 0], 1)
        kept = counts > 0
        return Table(self.cells[kept], counts[kept], self.kinds)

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


def _tally(steps: Steps, kinds: int) -> Tally:
    cells = context_hashes(steps, kinds)
    cells &= ~CODE_MASK
    cells |= steps.taken
    return np.unique(cells, return_counts=True)


def _added(first: Tally, second: Tally) -> Tally:
    """Add two tallies, and drop the rows that were seen least until at most MAX_CELLS are left."""
    most = len(first[0]) + len(second[0])
    cells, counts = np.empty(most, np.int64), np.empty(most, np.int64)
    size = _merge(*first, *second, cells, counts)
    cells, counts = cells[:size], counts[:size]
    if len(cells) <= MAX_CELLS:
        return cells, counts
    firsts = np.flatnonzero(np.diff(cells >> CODE_BITS, prepend=-1))
    totals = np.repeat(np.add.reduceat(counts, firsts), np.diff(firsts, append=len(cells)))
    least = 2
    while np.count_nonzero(kept := totals >= least) > MAX_CELLS:
        least *= 2
    return cells[kept], counts[kept]


@kernel
def _merge(
    cells: np.ndarray,
    counts: np.ndarray,
    more_cells: np.ndarray,
    more_counts: np.ndarray,
    merged: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Write the sum of two tallies to `merged` and `sums`, and return its number of cells."""
    left = right = done = 0
    while left < len(cells) and right < len(more_cells):
        # The processor could not predict a branch here, so each side is taken once or not at all.
        cell = min(cells[left], more_cells[right])
        from_left, from_right = int(cells[left] == cell), int(more_cells[right] == cell)
        merged[done] = cell
        sums[done] = from_left * counts[left] + from_right * more_counts[right]
        left, right, done = left + from_left, right + from_right, done + 1
    for at in range(left, len(cells)):
        merged[done], sums[done] = cells[at], counts[at]
        done += 1
    for at in range(right, len(more_cells)):
        merged[done], sums[done] = more_cells[at], more_counts[at]
        done += 1
    return done


@kernel
def _fill_directory(cells: np.ndarray, shift: int, directory: np.ndarray) -> None:
    """Turn zeros into the position of the first cell with each value of the leading bits."""
    for cell in cells:
        directory[(cell >> shift) + 1] += 1
    for entry in range(1, len(directory)):
        directory[entry] += directory[entry - 1]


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
