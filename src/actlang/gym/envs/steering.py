"""The three actions of the navigation tasks. A pose is x, y and an anticlockwise heading."""

from __future__ import annotations

import math

import numpy as np

from actlang.jit import kernel

MOVES = ("forward", "left", "right")
FORWARD, LEFT, RIGHT = range(3)
TURN = math.radians(25)


@kernel
def turns(pose: np.ndarray, action: int) -> bool:
    """Make the turn, if the action is one, and say whether it was."""
    if action != FORWARD:
        pose[2] += TURN if action == LEFT else -TURN
    return action != FORWARD
