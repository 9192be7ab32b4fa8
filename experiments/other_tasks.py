"""rl.train's defaults beside PPO at equal steps, on tasks that are not the maze."""

from functools import partial

import gymnasium
import numpy as np
import race
import runner

STEPS = 60_000
SEEDS = 5
PPO_SEEDS = 3
PPO_SETTINGS = ["short", "long"]


def torque_levels():
    """Pendulum with 1,000 torques, whose numbers are shuffled."""
    torques = np.random.default_rng(0).permutation(np.linspace(-2, 2, 1000, dtype=np.float32))
    env, space = gymnasium.make("Pendulum-v1"), gymnasium.spaces.Discrete(len(torques))
    return gymnasium.wrappers.TransformAction(env, lambda level: torques[[level]], space)


TASKS = {
    "slot machine": partial(gymnasium.make, "actlang/SlotMachine-v0"),
    "Taxi": partial(gymnasium.make, "Taxi-v4"),
    "Pendulum, 1,000 torques": torque_levels,
    "Pendulum": partial(gymnasium.make, "Pendulum-v1"),
}

if __name__ == "__main__":
    arms = {}
    for task, env in TASKS.items():
        arms[f"{task}: actlang"] = partial(race.ours, env, STEPS), SEEDS
        for setting in PPO_SETTINGS:
            arms[f"{task}: PPO {setting}"] = partial(race.ppo, env, STEPS, setting), PPO_SEEDS
    race.print_table(runner.run(arms, runner.parser(__doc__, "other_tasks").parse_args()))
