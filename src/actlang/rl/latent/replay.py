"""Moving transitions into and out of the replay buffer of SAC or TD3.

Outside the buffer they are arrays named by `COLUMNS`, in the order in which they happened. An
episode ends where "terminated" is set, or where "truncated" is: there it was only cut short.
"""

from __future__ import annotations

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer

from actlang.archive import Arrays

COPIED = ("observations", "next_observations", "actions", "rewards")
COLUMNS = (*COPIED, "terminated", "truncated")


def add_transitions(buffer: ReplayBuffer, transitions: Arrays) -> None:
    """Add the latest transitions that fit. Each environment's column gets one unbroken run."""
    count, copies = len(transitions["rewards"]), buffer.n_envs
    rows = min(count // copies, buffer.buffer_size)
    if not rows:
        return
    places = (buffer.pos + np.arange(rows)) % buffer.buffer_size

    def in_columns(name: str) -> np.ndarray:
        latest = transitions[name][count - rows * copies :]
        if not np.isfinite(latest).all():
            raise ValueError("its replay buffer holds a value that is not a finite number")
        return latest.reshape(copies, rows, *latest.shape[1:]).swapaxes(0, 1)

    for name in COPIED:
        getattr(buffer, name)[places] = in_columns(name)
    terminated, truncated = in_columns("terminated"), in_columns("truncated")
    buffer.dones[places] = terminated | truncated
    buffer.timeouts[places] = truncated & ~terminated
    buffer.full = buffer.full or buffer.pos + rows >= buffer.buffer_size
    buffer.pos = (buffer.pos + rows) % buffer.buffer_size
    cut_episodes(buffer)


def get_transitions(buffer: ReplayBuffer) -> Arrays:
    """All that the buffer holds, one environment after another."""
    places = np.arange(buffer.pos - buffer.size(), buffer.pos) % buffer.buffer_size
    columns = {name: getattr(buffer, name)[places] for name in COPIED}
    columns["truncated"] = buffer.timeouts[places] > 0
    columns["terminated"] = (buffer.dones[places] > 0) & ~columns["truncated"]
    columns["truncated"][-1:] = True
    return {
        name: column.swapaxes(0, 1).reshape(len(places) * buffer.n_envs, *column.shape[2:])
        for name, column in columns.items()
    }


def cut_episodes(buffer: ReplayBuffer) -> None:
    """Mark the running episodes as truncated, so that no n-step return reaches into the next."""
    if buffer.size():
        running = buffer.dones[buffer.pos - 1] == 0
        buffer.dones[buffer.pos - 1, running] = buffer.timeouts[buffer.pos - 1, running] = 1
