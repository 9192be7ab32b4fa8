"""The loops that pass over every event of a log."""

from __future__ import annotations

import numpy as np

from actlang.later import later_kernel


@later_kernel
def recode(codes: np.ndarray, table: np.ndarray, result: np.ndarray) -> bool:
    """Look up each code in `table`. False if one lies outside it."""
    if len(table) == 0:
        return len(codes) == 0
    last, highest = np.uint32(len(table) - 1), np.uint32(0)
    for at in range(len(codes)):
        code = np.uint32(codes[at])
        highest = max(highest, code)
        result[at] = table[min(code, last)]
    return bool(highest <= last)


def running(lengths: np.ndarray) -> np.ndarray:
    """The offsets of stretches that have these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def take_ranges(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """values[start : start + length] for each of them, end to end.

    >>> take_ranges(np.arange(9), np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    width = values[:1].nbytes
    whole = np.ascontiguousarray(values).ravel().view(np.uint8)
    whole.setflags(write=False)  # One type of argument, so that the loop is compiled once.
    taken = _copy(whole, starts.astype(np.int64) * width, lengths.astype(np.int64) * width)
    return np.asarray(taken.view(values.dtype).reshape(lengths.sum(), *values.shape[1:]))


@later_kernel
def _copy(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    result, done = np.empty(lengths.sum(), values.dtype), 0
    for at in range(len(starts)):
        source, target = values[starts[at] :], result[done:]
        for step in range(lengths[at]):
            target[step] = source[step]
        done += lengths[at]
    return result


@later_kernel
def census(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """How often each code below `size` occurs, and where it first does (else past the end)."""
    counts, firsts = np.zeros(size, np.int64), np.full(size, len(codes))
    for at in range(len(codes)):
        counts[np.uint32(codes[at])] += 1
    missing, at = np.count_nonzero(counts), 0
    while missing:
        if firsts[np.uint32(codes[at])] > at:
            firsts[codes[at]] = at
            missing -= 1
        at += 1
    return counts, firsts


def first_seen(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes that occur, in order of first appearance, and each one's place among those."""
    counts, firsts = census(codes, size)
    used = np.argsort(firsts)[: np.count_nonzero(counts)]
    places = np.zeros(size, np.int32)
    places[used] = np.arange(len(used))
    return used, places


@later_kernel
def shuffled(values: np.ndarray, offsets: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each stretch between `offsets` in a random order, from a uniform draw for each value."""
    result = values.copy()
    for stretch in range(len(offsets) - 1):
        start = offsets[stretch]
        for at in range(start + 1, offsets[stretch + 1]):
            other = start + int(draws[at] * (at - start + 1))
            result[at], result[other] = result[other], result[at]
    return result


@later_kernel
def group(
    codes: np.ndarray, starts: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bring the rows of each code below `size` together. Rows starts[i]:starts[i+1] have codes[i].

    Returns the codes in order of first appearance, their offsets, and the rows in that order.
    """
    used, places = np.empty(size, np.int32), np.zeros(size, np.int64)
    found = 0
    for run, code in enumerate(codes):
        if places[code] == 0:
            used[found] = code
            found += 1
        places[code] += starts[run + 1] - starts[run]
    offsets = np.zeros(found + 1, np.int64)
    for at in range(found):
        offsets[at + 1] = offsets[at] + places[used[at]]
        places[used[at]] = offsets[at]
    order = np.empty(starts[-1], np.int64)
    for run, code in enumerate(codes):
        for row in range(starts[run], starts[run + 1]):
            order[places[code]] = row
            places[code] += 1
    return used[:found], offsets, order


@later_kernel
def fingerprints(text: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """64 bits for each stretch of bytes, alike in every process: FNV-1a, with its bits mixed."""
    result = np.empty(len(offsets) - 1, np.uint64)
    for at in range(len(result)):
        value = np.uint64(0xCBF29CE484222325)
        for place in range(offsets[at], offsets[at + 1]):
            value = (value ^ np.uint64(text[place])) * np.uint64(0x100000001B3)
        result[at] = (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return result
