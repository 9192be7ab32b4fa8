"""The contexts of a step: several summaries of the episode so far, each as one hash.

Saved predictors hold these hashes, so a change to them needs a new format version.
"""

from __future__ import annotations

import numpy as np

from actlang.jit import kernel
from actlang.prediction.steps import Steps

LAST_FEW = (0, 1, 2, 3)
"""The back-off contexts: the last so many actions."""
SHORT_KINDS = len(LAST_FEW) + 3
"""Then come the last action with what followed it earlier in the episode, the last action with the
third last, and the number of steps so far. The rest seldom recur among thousands of actions."""
LAST_MANY = (5, 8, 13)
WITH_SET = (0, 1, 3)
"""The set of actions taken so far, with the last so many."""
LAST_RUNS = (2, 4)
"""The last so many runs of one action, with the length of the last."""
KINDS = SHORT_KINDS + len(LAST_MANY) + len(WITH_SET) + len(LAST_RUNS)
PREVIOUS_ACTION = 1
"""The kind of context that is the last action alone."""
REACH = 32
"""How far back runs and earlier occurrences are sought."""
LONG_RUN = 6
"""Runs of this length or more differ only in being odd or even."""
NOTHING = -2
"""The code for an action before the start of the episode."""
MULTIPLIER = 0x2545F4914F6CDD1D


def context_hashes(steps: Steps, kinds: int) -> np.ndarray:
    """(kinds, steps): a hash of each step's first so many kinds of context. None is negative."""
    hashes = np.empty((KINDS, len(steps.positions)), np.int64)
    _fill(steps.codes, steps.starts, steps.positions, hashes)
    return hashes[:kinds]


@kernel
def _fill(codes: np.ndarray, starts: np.ndarray, positions: np.ndarray, hashes: np.ndarray) -> None:
    def mix(state: int, value: int) -> int:
        state = (state ^ value) * MULTIPLIER
        return state ^ (state >> 29)

    last = np.zeros(LAST_MANY[-1] + 1, np.int64)  # last[k] is a hash of the last k actions.
    runs = np.zeros(LAST_RUNS[-1] + 1, np.int64)
    last[0] = runs[0] = MULTIPLIER
    taken_set, set_start, set_stop = 0, -1, -1
    for step in range(len(positions)):
        start, position = starts[step], positions[step]
        # The set has a bit for each code, modulo 64. It carries on from the step before, if it can.
        if start != set_start or position < set_stop:
            taken_set, set_start, set_stop = 0, start, start
        for at in range(set_stop, position):
            taken_set |= 1 << (codes[at] & 63)
        set_stop = position

        for back in range(1, len(last)):
            code = codes[position - back] if position - back >= start else NOTHING
            last[back] = mix(last[back - 1], code)

        earliest = max(start, position - REACH)
        at, run_length = position, 0
        for back in range(1, len(runs)):
            code = codes[at - 1] if at > earliest else NOTHING
            while at > earliest and codes[at - 1] == code:
                at -= 1
            runs[back] = mix(runs[back - 1], code)
            if back == 1:
                run_length = min(position - at, LONG_RUN + (position - at) % 2)

        followed = NOTHING
        for at in range(position - 2, earliest - 1, -1):
            if codes[at] == codes[position - 1]:
                followed = codes[at + 1]
                break
        third_last = codes[position - 3] if position - 3 >= start else NOTHING

        for back in LAST_FEW:
            hashes[back, step] = last[back]
        hashes[SHORT_KINDS - 3, step] = mix(last[1], followed)
        hashes[SHORT_KINDS - 2, step] = mix(last[1], third_last)
        hashes[SHORT_KINDS - 1, step] = mix(last[0], position - start)
        kind = SHORT_KINDS
        for back in LAST_MANY:
            hashes[kind, step] = last[back]
            kind += 1
        for back in WITH_SET:
            hashes[kind, step] = mix(last[back], taken_set)
            kind += 1
        for back in LAST_RUNS:
            hashes[kind, step] = mix(runs[back], run_length)
            kind += 1
        for kind in range(KINDS):
            hashes[kind, step] = mix(mix(hashes[kind, step], kind + 1), 0)
