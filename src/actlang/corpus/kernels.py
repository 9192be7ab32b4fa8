"""The loops that pass over every event of a log."""

from __future__ import annotations

import numpy as np

from actlang.later import later_kernel

COMPILED_FROM = 2**19
"""With fewer values than this, NumPy has finished before Numba has started."""
CALL_VALUES = 500
"""A call of NumPy costs as much as it would spend on so many values."""
FNV_START = np.uint64(0xCBF29CE484222325)
FNV_PRIME = np.uint64(0x100000001B3)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Return where stretches of these lengths start when laid end to end, and where they end."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return range(start, start + length) for each start and length, end to end.

    >>> ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    offsets = offsets_of(lengths)
    positions = np.repeat(starts - offsets[:-1], lengths)
    positions += np.arange(offsets[-1])
    return positions


def recode(codes: np.ndarray, table: np.ndarray, result: np.ndarray) -> bool:
    """Write table[codes] to `result`. Return False if a code lies outside the table."""
    if len(codes) == 0 or len(table) == 0:
        return len(codes) == 0
    if len(codes) >= COMPILED_FROM:
        return bool(_recode(codes, table, result))
    result[:] = table.take(codes, mode="clip")
    return bool(codes.min() >= 0 and codes.max() < len(table))


@later_kernel
def _recode(codes: np.ndarray, table: np.ndarray, result: np.ndarray) -> bool:
    last, highest = np.uint32(len(table) - 1), np.uint32(0)
    for at in range(len(codes)):
        code = np.uint32(codes[at])
        highest = max(highest, code)
        result[at] = table[min(code, last)]
    return bool(highest <= last)


def census(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how often each code below `size` occurs, and where it first does (or len(codes))."""
    firsts = np.full(size, len(codes))
    if len(codes) >= COMPILED_FROM:
        return _census(codes, firsts), firsts
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return np.bincount(codes, minlength=size), firsts


@later_kernel
def _census(codes: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(firsts), np.int64)
    for at in range(len(codes)):
        counts[np.uint32(codes[at])] += 1
    missing, at = np.count_nonzero(counts), 0
    while missing:
        if firsts[np.uint32(codes[at])] > at:
            firsts[codes[at]] = at
            missing -= 1
        at += 1
    return counts


def renumbered(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the codes in order of first appearance. Return the old numbers and the new codes.

    >>> [part.tolist() for part in renumbered(np.array([4, 2, 4]), 5)]
    [[4, 2], [0, 1, 0]]
    """
    counts, firsts = census(codes, size)
    used = np.argsort(firsts)[: np.count_nonzero(counts)]
    places, result = np.zeros(size, np.int32), np.empty_like(codes)
    places[used] = np.arange(len(used))
    recode(codes, places, result)
    return used, result


def group(
    codes: np.ndarray, starts: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bring the rows of each code below `size` together. Rows starts[i]:starts[i+1] have codes[i].

    Return the codes in order of first appearance, their offsets, and the rows in that order.
    """
    if starts[-1] >= COMPILED_FROM:
        used, offsets, order = _group(codes.astype(np.int32, copy=False), starts, size)
        return used, offsets, order
    used, places = renumbered(codes, size)
    places = places.repeat(np.diff(starts))
    return used, offsets_of(np.bincount(places)), np.argsort(places, kind="stable")


@later_kernel
def _group(
    codes: np.ndarray, starts: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
def shuffled(values: np.ndarray, offsets: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Put each stretch between `offsets` in a random order, given a uniform draw for each value."""
    result = values.copy()
    for stretch in range(len(offsets) - 1):
        start = offsets[stretch]
        for at in range(start + 1, offsets[stretch + 1]):
            other = start + int(draws[at] * (at - start + 1))
            result[at], result[other] = result[other], result[at]
    return result


def fingerprints(text: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Hash each stretch of bytes to 64 bits, alike in every process: FNV-1a, then mixed."""
    lengths = np.diff(offsets)
    hashes = np.full(len(lengths), FNV_START)
    if max(len(lengths), CALL_VALUES) * int(lengths.max(initial=0)) >= COMPILED_FROM:
        _fingerprints(text, offsets, hashes)
    else:
        for place in range(lengths.max(initial=0)):
            rows = np.flatnonzero(lengths > place)
            hashes[rows] = (hashes[rows] ^ text[offsets[rows] + place]) * FNV_PRIME
    return np.asarray((hashes ^ (hashes >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15))


@later_kernel
def _fingerprints(text: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    for at in range(len(hashes)):
        value = hashes[at]
        for place in range(offsets[at], offsets[at + 1]):
            value = (value ^ np.uint64(text[place])) * FNV_PRIME
        hashes[at] = value
