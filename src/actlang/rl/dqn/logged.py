"""Putting logged transitions in the replay buffer."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError
from actlang.gym.pool import Pool
from actlang.rl.dqn.buffer import ReplayBuffer
from actlang.rl.dqn.parts import ActionParts
from actlang.rl.dqn.settings import macro_gamma


def add_transitions(buffer: ReplayBuffer, corpus: Corpus, pool: Pool, parts: ActionParts) -> None:
    """Store a corpus's transitions, or as many of the last ones as fit.

    A log has no masks. With masks, a logged state therefore allows only what was done in it.
    """
    data = corpus.transitions()
    if data.rewards is None:
        raise InputError("The transitions need rewards.")
    states, next_states = pool.inputs.in_corpus(data)
    choices = parts.from_plain(pool.actions.in_corpus(data))
    terminated = np.zeros(data.events, bool) if data.terminated is None else data.terminated
    durations = np.ones(data.events, int)
    if macro_gamma(pool) != 1:
        lengths = np.array([len(sequence) for sequence in pool.attribute("sequences")])
        durations = lengths[choices[:, 0]]

    # Returns run along unbroken stretches, in which each step begins where the last one ended.
    jumps = (next_states[:-1] != states[1:]).any(axis=tuple(range(1, states.ndim)))
    bounds = np.union1d(data.offsets, np.flatnonzero(jumps | terminated[:-1]) + 1)
    last = None
    for start, stop in pairwise(bounds.tolist()):
        rows = np.arange(max(start, stop - buffer.capacity + 1), stop)
        visited = np.concatenate([states[rows], next_states[rows[-1:]]])
        # The state after the last action allows that action again, for want of any other.
        allowed = None if pool.masks is None else parts.only(choices[np.r_[rows, rows[-1]]])
        slots = buffer.add_states(visited, allowed)
        buffer.record(
            slots[:-1],
            slots[1:],
            choices=choices[rows],
            rewards=data.rewards[rows],
            durations=durations[rows],
            terminated=terminated[rows],
        )
        if last is not None and len(slots) < buffer.capacity:
            buffer.link(last, slots[:1])
        last = slots[-1:]
