"""How far to trust each of several guesses at the next action.

The prediction is a weighted mean of the guesses. A guess's weight depends on its grade: for a
context, how often it was seen and how many different actions followed it. Weights are fitted to
steps that the guesses did not learn from, which is what calibrates the probabilities.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from actlang.jit import kernel

LEVELS = 14
"""Counts are graded by their number of binary digits, up to this many."""
VARIETIES = 4
"""The number of different successors is graded likewise: one, two, up to four, or more."""
GRADES = 1 + LEVELS * VARIETIES
"""Grade 0 is for a guess that has nothing to go on. Its weight is always 0."""
LARGEST_WEIGHT = 1e12
ROUNDS = 15
PRIOR_STEPS = 0.5
"""Imagined steps at which a weight is just right. They hold back the weights of rare grades."""


class Guesses(NamedTuple):
    """Several guesses at each of some steps. Both arrays have the shape (guesses, steps)."""

    grades: np.ndarray
    """uint8."""
    probabilities: np.ndarray
    """What each guess gave to the action that was taken; float32."""

    def mixed(self, weights: np.ndarray) -> np.ndarray:
        """(steps,): the weighted mean of the probabilities."""
        chosen = np.take_along_axis(weights.astype(np.float32), self.grades, axis=1)
        return np.asarray((chosen * self.probabilities).sum(0) / np.maximum(chosen.sum(0), 1e-30))


@kernel
def grade(total: int, distinct: int) -> int:
    """Grade a guess that rests on `total` events of `distinct` different actions."""
    if total <= 0:
        return 0
    level = min(math.frexp(float(total))[1], LEVELS) - 1
    variety = min(math.frexp(float(max(distinct - 1, 0)))[1], VARIETIES - 1)
    return 1 + level * VARIETIES + variety


@kernel
def grade_all(totals: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Apply `grade` to two tables of the same shape."""
    grades = np.empty(totals.shape, np.uint8)
    for row in range(totals.shape[0]):
        for column in range(totals.shape[1]):
            grades[row, column] = grade(totals[row, column], distinct[row, column])
    return grades


def fit_weights(guesses: Guesses) -> np.ndarray:
    """(guesses, GRADES): the weights under which the actions taken are most likely."""
    weights = np.ones((len(guesses.grades), GRADES))
    # Until the data says otherwise, trust a context that has had few different successors.
    weights[:, 1:] = np.tile(2.0 ** -np.arange(VARIETIES), LEVELS)
    weights[:, 0] = 0
    by_step = [np.ascontiguousarray(array.T) for array in guesses]
    for _ in range(ROUNDS):
        earned, given = _credit(weights, *by_step)
        # The ratio alone is the minorise-maximise update. Its square converges twice as fast.
        weights *= ((earned + PRIOR_STEPS) / (given + PRIOR_STEPS)) ** 2
        weights[:, 1:] = np.clip(weights[:, 1:], 1 / LARGEST_WEIGHT, LARGEST_WEIGHT)
    return weights


@kernel
def _credit(
    weights: np.ndarray, grades: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum, for each weight, its share of the probability of what was taken, and of all weight."""
    earned, given = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(len(grades)):
        weight_sum = probability_sum = 0.0
        for guess in range(grades.shape[1]):
            weight = weights[guess, grades[step, guess]]
            weight_sum += weight
            probability_sum += weight * probabilities[step, guess]
        if probability_sum > 0:
            per_probability, per_weight = 1 / probability_sum, 1 / weight_sum
            for guess in range(grades.shape[1]):
                own_grade = grades[step, guess]
                earned[guess, own_grade] += probabilities[step, guess] * per_probability
                given[guess, own_grade] += per_weight
    return earned * weights, given * weights
