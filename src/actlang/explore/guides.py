"""Episodes that the explorer imitates: a log of demonstrations, and the best of its own."""

from __future__ import annotations

from array import array

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError
from actlang.explore import settings
from actlang.explore.recording import Recording, distinct_actions
from actlang.gym.actions import Actions
from actlang.gym.choices import Choices
from actlang.gym.pool import Pool
from actlang.prediction.training import train

UNKNOWN = -1
GOLDEN_STEP = (5**0.5 - 1) / 2
"""Steps of this length round a circle of length 1 leave the most even gaps."""


class Guide:
    """Draws what might come next in a log, given all of the episode's actions so far.

    The draws after one and the same history are spread evenly over their distribution, so that the
    log's possible sequences are gone through with few repeats.

    Args:
        plain: The plain action that each of the log's labels stands for.
    """

    def __init__(self, log: Corpus, plain: np.ndarray, *, with_vectors: bool = True) -> None:
        self._model = train(log, seed=0, with_vectors=with_vectors)
        self._last_draws: dict[int, float] = {}
        """For the hash of each history, the quantile that was drawn last."""
        self._plain = plain.astype(np.int64)
        self._codes = {action.tobytes(): code for code, action in enumerate(self._plain)}

    @classmethod
    def of_demonstrations(cls, log: Corpus, pool: Pool) -> Guide:
        """Bind a log to a pool's actions, by their values or by the names that they are given."""
        if not isinstance(log, Corpus) or pool.actions.continuous or not log.discrete:
            raise InputError("Demonstrations must be a Corpus, of discrete actions.")
        if log.events == 0:
            raise InputError("The demonstrations hold no events.")
        if pool.actions.single:
            return cls(log, Choices(pool).find(log.labels)[:, None])
        return cls(log, pool.actions.from_labels(log.labels))

    @classmethod
    def of_episodes(cls, episodes: list[np.ndarray], actions: Actions) -> Guide:
        """Learn from episodes of plain actions. This is done often, so it fits no vectors."""
        plain, codes = distinct_actions(np.concatenate(episodes))
        offsets = np.cumsum([0, *map(len, episodes)])
        log = Corpus(labels=actions.labels(plain), actions=codes, offsets=offsets)
        return cls(log, plain, with_vectors=False)

    def code(self, action: np.ndarray) -> int:
        """Return what stands for a plain action in a history."""
        return self._codes.get(action.tobytes(), UNKNOWN)

    def draw(
        self, history: array[int], random: np.random.Generator, *, loosely: bool
    ) -> np.ndarray:
        """Return a plain action to follow a history of codes.

        Drawn `loosely`, every action that is fairly likely is as likely as the likeliest.
        """
        chances = self._model.distribution(np.array(history, np.int32))[:-1]  # The last is the end.
        if loosely:
            chances = np.minimum(chances, settings.FAIRLY_LIKELY * chances.max())
        key = hash((loosely, history.tobytes()))
        last = self._last_draws.get(key)
        quantile = random.random() if last is None else (last + GOLDEN_STEP) % 1
        self._last_draws[key] = quantile
        cumulative = chances.cumsum()
        return self._plain[cumulative.searchsorted(quantile * cumulative[-1], "right")]


def best_episodes(recording: Recording, count: int) -> list[np.ndarray]:
    """Return the actions of up to `count` distinct episodes that beat the median, best first."""
    episodes, returns = np.array(list(recording.returns)), list(recording.returns.values())
    if not returns:
        return []
    ranked = np.argsort(np.negative(returns), kind="stable")
    above = ranked[: np.count_nonzero(returns > np.median(returns))]
    distinct: dict[bytes, np.ndarray] = {}
    for rows in recording.rows_of(episodes[above].tolist()):
        actions = recording.actions[rows]
        distinct.setdefault(actions.tobytes(), actions)
        if len(distinct) == count:
            break
    return list(distinct.values())
