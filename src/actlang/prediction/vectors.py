"""Vectors that predict the next action from the longer history, for logs of many actions.

Counts say nothing of a history that was never seen, and among thousands of actions most are new.
This is a log-bilinear model: P(action) is proportional to frequency * exp(history . output), where
the history is a sum of vectors of the recent actions, the older ones with less weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from actlang.jit import kernel
from actlang.prediction.steps import Steps

DIM = 32
HISTORY = 16
DECAY = 0.85
"""So many actions make up the history, each with this share of the weight of the one after it."""
NEGATIVES = 15
"""Other actions, drawn by frequency, against which the true one competes in an update."""
INITIAL_SPREAD = 0.03
NORMALISERS = 128
"""When many steps are scored, so many actions stand in for all in the softmax's denominator."""


class Vectors(NamedTuple):
    """Three tables of shape (codes, DIM), float32."""

    recent: np.ndarray
    """What an action adds to the history."""
    last: np.ndarray
    """What it adds besides, if it is the last one."""
    output: np.ndarray

    @classmethod
    def initial(cls, size: int, random: np.random.Generator) -> Vectors:
        """Make the untrained model."""
        recent, output = random.standard_normal((2, size, DIM), np.float32) * INITIAL_SPREAD
        return cls(recent, np.zeros_like(recent), output)

    def train(self, steps: Steps, order: np.ndarray, rates: np.ndarray, penalty: float) -> None:
        """Take one gradient step for each of the steps in `order`, which must be shuffled."""
        starts, positions = steps.starts[order], steps.positions[order]
        _train(steps.codes, starts, positions, rates.astype(np.float32), penalty, *self)

    def distribution(self, step: Steps, frequencies: np.ndarray) -> np.ndarray:
        """(codes,): the probability of each action at a single step."""
        scores = self.output @ self._histories(step)[0]
        weights = frequencies * np.exp(scores - scores.max(), dtype=float)
        return np.asarray(weights / max(weights.sum(), np.finfo(float).tiny))

    def probabilities(self, steps: Steps, frequencies: np.ndarray) -> np.ndarray:
        """(steps,): an estimate of the probability of what was taken at each."""
        shares, taken = frequencies / frequencies.sum(), steps.taken
        # Evenly spaced points of the cumulative shares give a sample of the actions by frequency.
        sample = np.searchsorted(np.cumsum(shares), (np.arange(NORMALISERS) + 0.5) / NORMALISERS)
        histories = self._histories(steps)
        scores = histories @ self.output[sample].T
        scores -= np.einsum("ij,ij->i", histories, self.output[taken])[:, None]
        others = np.exp(np.minimum(scores, 50, out=scores), out=scores)
        others[sample == taken[:, None]] = 0
        own = np.where(taken < 0, 0, shares[taken])
        return np.asarray(own / (own + others.mean(axis=1) + np.finfo(float).tiny))

    def _histories(self, steps: Steps) -> np.ndarray:
        return _histories(steps.codes, steps.starts, steps.positions, self.recent, self.last)


@kernel
def _sum_history(
    history: np.ndarray, recent: np.ndarray, last: np.ndarray, total: np.ndarray
) -> None:
    total[:] = 0
    weight = np.float32(1)
    for back in range(1, min(len(history), HISTORY) + 1):
        code = history[-back]
        if code >= 0:
            for d in range(DIM):
                total[d] += weight * recent[code, d]
        weight *= np.float32(DECAY)
    if len(history) and history[-1] >= 0:
        for d in range(DIM):
            total[d] += last[history[-1], d]


@kernel
def _histories(
    codes: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    recent: np.ndarray,
    last: np.ndarray,
) -> np.ndarray:
    totals = np.empty((len(positions), DIM), np.float32)
    for step in range(len(positions)):
        _sum_history(codes[starts[step] : positions[step]], recent, last, totals[step])
    return totals


@kernel
def _train(
    codes: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    rates: np.ndarray,
    penalty: float,
    recent: np.ndarray,
    last: np.ndarray,
    output: np.ndarray,
) -> None:
    """Climb the sampled softmax. The steps are shuffled, so the next ones give the negatives."""

    def move(vector: np.ndarray, shrink: float, size: float, direction: np.ndarray) -> None:
        for d in range(DIM):
            vector[d] += np.float32(size) * direction[d] - np.float32(shrink) * vector[d]

    total, gradient = np.zeros(DIM, np.float32), np.zeros(DIM, np.float32)
    scores = np.zeros(NEGATIVES + 1, np.float32)
    taken = codes[positions]
    for step in range(len(positions) - NEGATIVES):
        history, candidates = codes[starts[step] : positions[step]], taken[step:]
        _sum_history(history, recent, last, total)
        for at in range(len(scores)):
            score = np.float32(0)
            for d in range(DIM):
                score += total[d] * output[candidates[at], d]
            scores[at] = score
        highest = scores.max()
        for at in range(len(scores)):
            scores[at] = np.exp(scores[at] - highest)
        normaliser, squared_length = scores.sum(), np.float32(0)
        for d in range(DIM):
            squared_length += total[d] * total[d]

        # A long history vector would make the step overshoot, and the next one longer still.
        rate = rates[step] / max(1, rates[step] * squared_length)
        gradient[:] = 0
        for at in range(len(scores)):
            wanted, shrink = (1, rate * penalty) if at == 0 else (0, 0)
            error = rate * (wanted - scores[at] / normaliser)
            move(gradient, 0, error, output[candidates[at]])
            move(output[candidates[at]], shrink, error, total)
        weight = 1.0
        for back in range(1, min(len(history), HISTORY) + 1):
            move(recent[history[-back]], weight * rate * penalty, weight, gradient)
            weight *= DECAY
        if len(history):
            move(last[history[-1]], rate * penalty, 1, gradient)
