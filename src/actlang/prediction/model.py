"""The next-action model, on codes: a weighted mean of counts, recent actions and vectors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from actlang.jit import kernel
from actlang.prediction.contexts import KINDS, PREVIOUS_ACTION
from actlang.prediction.mixing import Guesses, grade, grade_all
from actlang.prediction.steps import Steps
from actlang.prediction.table import CODE_MASK, Table
from actlang.prediction.vectors import Vectors

RECENT = 16
"""One guess is that one of the last so many actions comes again."""
RECENT_GUESS, VECTOR_GUESS, GUESSES = KINDS, KINDS + 1, KINDS + 2
"""The guesses are one for each kind of context, and then these two."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Codes run over the actions, and the last one is the end of an episode."""

    table: Table
    weights: np.ndarray
    """(GUESSES, GRADES): see `mixing`."""
    frequencies: np.ndarray
    """(codes,): how often each occurred."""
    episodes: np.ndarray
    """(codes,): in how many episodes."""
    vectors: Vectors | None = None
    repeat_factor: float = 1
    """Scales the odds of actions that the episode has taken. Near 0 where none is taken twice."""

    @property
    def end(self) -> int:
        """The code for the end of an episode."""
        return len(self.frequencies) - 1

    def guesses(self, steps: Steps, *, leave_out: bool = False) -> Guesses:
        """Ask each guess about each step. See `Table.look_up` for `leave_out`."""
        shape = GUESSES, len(steps.positions)
        grades, probabilities = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        counted = self.table.look_up(steps, leave_out=leave_out)
        grades[: self.table.kinds] = grade_all(counted.total, counted.distinct)
        probabilities[: self.table.kinds] = counted.taken / np.maximum(counted.total, 1)
        _guess_recent(*steps[:3], grades[RECENT_GUESS], probabilities[RECENT_GUESS])
        if self.vectors is not None:
            # Vectors are worth most where the last action's own counts are few or varied.
            grades[VECTOR_GUESS] = np.maximum(grades[PREVIOUS_ACTION], 1)
            probabilities[VECTOR_GUESS] = self.vectors.probabilities(steps, self.frequencies)
        return Guesses(grades, probabilities)

    def probabilities(self, steps: Steps) -> np.ndarray:
        """(steps,): the probability of what was taken at each, without `repeat_factor`."""
        return self.guesses(steps).mixed(self.weights)

    def distribution(self, history: np.ndarray) -> np.ndarray:
        """(codes,): the probability of each after a history, which is an int32 array of codes."""
        step, table = Steps.after(history), self.table
        firsts, stops = table.rows(step)
        result = np.zeros(len(self.frequencies))
        rows = firsts[:, 0], stops[:, 0]
        previous = _add_guesses(table.cells, table.cumulative, *rows, history, self.weights, result)
        if self.vectors is not None:
            weight = self.weights[VECTOR_GUESS, max(previous, 1)]
            result += weight * self.vectors.distribution(step, self.frequencies)
        if self.repeat_factor < 1:
            result[history[history >= 0]] *= self.repeat_factor
        return result / result.sum()

    def successors(self, history: np.ndarray) -> np.ndarray:
        """(codes,): how often each followed the last action of a history, by plain counts."""
        firsts, stops = self.table.rows(Steps.after(history))
        first, stop = firsts[PREVIOUS_ACTION, 0], stops[PREVIOUS_ACTION, 0]
        counts = np.zeros(len(self.frequencies), np.int64)
        codes = self.table.cells[first:stop] & CODE_MASK
        counts[codes] = np.diff(self.table.cumulative[first : stop + 1])
        return counts


@kernel
def _guess_recent(
    codes: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    grades: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    for step, position in enumerate(positions):
        recent = codes[max(starts[step], position - RECENT) : position]
        matches = 0
        for code in recent:
            if code == codes[position]:
                matches += 1
        grades[step] = grade(len(recent), 1)
        if codes[position] >= 0:
            probabilities[step] = matches / max(len(recent), 1)


@kernel
def _add_guesses(
    cells: np.ndarray,
    cumulative: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    history: np.ndarray,
    weights: np.ndarray,
    result: np.ndarray,
) -> int:
    """Add every guess but the vectors' to `result`, and return the last action's grade."""
    previous = 0
    for kind in range(len(firsts)):
        total = cumulative[stops[kind]] - cumulative[firsts[kind]]
        own_grade = grade(total, stops[kind] - firsts[kind])
        if kind == PREVIOUS_ACTION:
            previous = own_grade
        weight = weights[kind, own_grade] / max(total, 1)
        for cell in range(firsts[kind], stops[kind]):
            result[cells[cell] & CODE_MASK] += weight * (cumulative[cell + 1] - cumulative[cell])
    recent = history[-RECENT:]
    for code in recent:
        if code >= 0:
            result[code] += weights[RECENT_GUESS, grade(len(recent), 1)] / len(recent)
    return previous
