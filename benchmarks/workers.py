"""How a whole `rl.train` scales with workers on slow simulators.

The simulators are the stand-ins of `collecting.py`. Times include starting the workers, collection,
the joint model, the warm start, learning and tests.
"""

import time
import warnings
from functools import partial

from collecting import MAZE, Slow

from actlang import rl

STEPS, COMPUTES, WAITS = 8000, 0.004, 0.02


def seconds(make_env, workers, steps=STEPS):
    started = time.perf_counter()
    rl.train(make_env, steps=steps, workers=workers, progress=False).close()
    return time.perf_counter() - started


if __name__ == "__main__":
    warnings.simplefilter("ignore", rl.TrainingWarning)
    seconds(MAZE, 1, steps=1500)  # This loads the compiled code.
    one, two = (seconds(partial(Slow, computes=COMPUTES), workers) for workers in (1, 2))
    print(
        f"Computing: {one:.1f} s with one worker, {two:.1f} s with 2: {one / two:.2f}x", flush=True
    )
    # One worker cannot take less than the time that it waits, which is quicker known than measured.
    least, eight = STEPS * WAITS, seconds(partial(Slow, waits=WAITS), 8)
    print(
        f"Waiting: over {least:.0f} s with one worker, {eight:.1f} s with 8: {least / eight:.2f}x"
    )
