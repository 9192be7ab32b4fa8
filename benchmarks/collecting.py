"""How `collect` scales: with workers on slow simulators, and with the number of steps.

The simulators are stand-ins: the maze, with a busy loop or a sleep added to each step. Times are
those of whole calls, so they include starting the workers.
"""

import time
from functools import partial

import gymnasium

import actlang

MAZE = "actlang/GridWorld-v0"


class Slow(gymnasium.Wrapper):
    def __init__(self, computes=0.0, waits=0.0):
        super().__init__(gymnasium.make(MAZE))
        self.computes, self.waits = computes, waits

    def step(self, action):
        until = time.process_time() + self.computes
        while time.process_time() < until:
            pass
        if self.waits:
            time.sleep(self.waits)
        return super().step(action)


def seconds(make_env, **options):
    started = time.perf_counter()
    actlang.collect(make_env, progress=False, **options)
    return time.perf_counter() - started


if __name__ == "__main__":
    for name in MAZE, "Pendulum-v1":
        seconds(name, steps=1000)  # This loads the compiled code.
        short, long = (seconds(name, steps=steps) for steps in (10_000, 100_000))
        print(
            f"{name}: 10,000 steps in {short:.2f} s, 100,000 in {long:.2f} s: {long / short:.1f}x"
        )
    for title, make_env, workers, steps in [
        ("computes for 4 ms", partial(Slow, computes=0.004), 2, 1200),
        ("waits for 20 ms", partial(Slow, waits=0.02), 8, 640),
    ]:
        one, many = (seconds(make_env, steps=steps, workers=count) for count in (1, workers))
        print(
            f"A simulator that {title}, {steps:,} steps: {one:.2f} s with one worker, "
            f"{many:.2f} s with {workers}: {one / many:.2f}x"
        )
