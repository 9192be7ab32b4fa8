"""The steps of a log: each action of an episode, and then its end."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np

from actlang.corpus.kernels import offsets_of
from actlang.labels import Label, label_text

BATCH_STEPS = 2**17
FEWEST_BLOCKS = 10
SHORTEST_CUT = 50
"""An episode with over a tenth of a log's steps is cut into blocks, unless it is this short."""


class End(enum.Enum):
    """The type of `END`, which stands for "the episode ends here" and equals no label."""

    END = "(end)"

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return "END"


END: Final = End.END


def step_text(step: Label | End) -> str:
    """Give the text that an action or the end prints as."""
    return str(step) if step is END else label_text(step)


class Uses(NamedTuple):
    """Each known action of each episode once, in order of episode. Each array is (uses,)."""

    episode: np.ndarray
    code: np.ndarray
    times: np.ndarray


class Episodes(NamedTuple):
    """Episodes in a model's codes, laid end to end. Each closes with the code for the end."""

    codes: np.ndarray
    """(steps,), int32. An action that the model has never seen is -1."""
    offsets: np.ndarray
    """(episodes + 1,): episode e holds the steps offsets[e]:offsets[e + 1]."""

    @classmethod
    def of(cls, actions: np.ndarray, offsets: np.ndarray, end: int) -> Episodes:
        """Add the code `end` to each of the episodes that `offsets` marks in `actions`."""
        codes = np.insert(actions.astype(np.int32), offsets[1:], end)
        return cls(codes, offsets + np.arange(len(offsets)))

    def uses(self) -> Uses:
        """Count how often each episode takes each action. The end counts as one."""
        size = int(self.codes.max()) + 1
        keys = np.repeat(np.arange(len(self.offsets) - 1) * size, np.diff(self.offsets))
        keys, times = np.unique((keys + self.codes)[self.codes >= 0], return_counts=True)
        episode, code = np.divmod(keys, size)
        return Uses(episode, code, times)

    def batches(self) -> Iterator[Steps]:
        """Yield all steps in order, in batches of whole blocks."""
        total = len(self.codes)
        longest = int(np.clip(total // FEWEST_BLOCKS, SHORTEST_CUT, BATCH_STEPS))
        long = np.flatnonzero(np.diff(self.offsets) > longest)
        cuts = [np.arange(self.offsets[e], self.offsets[e + 1], longest)[1:] for e in long]
        blocks = np.sort(np.concatenate([self.offsets, *cuts]), kind="stable")
        episodes = np.searchsorted(self.offsets, blocks[:-1], "right") - 1
        marks = np.searchsorted(blocks, np.r_[np.arange(0, total, BATCH_STEPS), total])
        for first, stop in itertools.pairwise(np.unique(marks).tolist()):
            sizes = np.diff(blocks[first : stop + 1])
            positions = np.arange(blocks[first], blocks[stop])
            starts = np.repeat(self.offsets[episodes[first:stop]], sizes)
            yield Steps(self.codes, starts, positions, offsets_of(sizes))


class Steps(NamedTuple):
    """Steps to predict. Step i is codes[positions[i]], after codes[starts[i]:positions[i]]."""

    codes: np.ndarray
    starts: np.ndarray
    positions: np.ndarray
    blocks: np.ndarray
    """Offsets of runs of steps, usually episodes, that are left out of the counts together."""

    @classmethod
    def after(cls, history: np.ndarray) -> Steps:
        """Make the single step that follows a history."""
        return cls(history, np.zeros(1, np.int64), np.array([len(history)]), np.arange(2))

    @property
    def taken(self) -> np.ndarray:
        """(steps,): what happened at each."""
        return self.codes[self.positions]

    @classmethod
    def joined(cls, batches: list[Steps]) -> Steps:
        """Join batches that share their `codes`."""
        starts = np.concatenate([steps.starts for steps in batches])
        positions = np.concatenate([steps.positions for steps in batches])
        sizes = np.concatenate([np.diff(steps.blocks) for steps in batches])
        return cls(batches[0].codes, starts, positions, offsets_of(sizes))

    def select(self, chosen: np.ndarray) -> Steps:
        """Keep the blocks at which the boolean array `chosen` is true."""
        sizes = np.diff(self.blocks)
        kept = np.repeat(chosen, sizes)
        return Steps(self.codes, self.starts[kept], self.positions[kept], offsets_of(sizes[chosen]))
