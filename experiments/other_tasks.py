"""rl.train's defaults on tasks with sparse rewards or few states that are not the maze.

A return is that of the deterministic policy on fresh episodes, beside a random policy's.
"""

from functools import partial

import gymnasium
import runner

from actlang import rl

STEPS = 60_000
SEEDS = 5
EPISODES = 100


def door_key():
    """MiniGrid's DoorKey-5x5, with what the agent sees as a flat vector."""
    from minigrid.wrappers import ImgObsWrapper

    env = ImgObsWrapper(gymnasium.make("minigrid:MiniGrid-DoorKey-5x5-v0"))
    return gymnasium.wrappers.FlattenObservation(env)


TASKS = {
    "Taxi": "Taxi-v4",
    "FrozenLake 8x8": "FrozenLake8x8-v1",
    "DoorKey-5x5": door_key,
    "slot machine": "actlang/SlotMachine-v0",
}


def train(make_env, seed):
    agent = rl.train(make_env, steps=STEPS, seed=seed, progress=False)
    tested = rl.evaluate(agent, make_env, EPISODES)
    return {"return": tested.mean, "random": tested.random_mean, "method": agent.notes["method"]}


if __name__ == "__main__":
    arms = {task: (partial(train, make_env), SEEDS) for task, make_env in TASKS.items()}
    results = runner.run(arms, runner.parser(__doc__, "other_tasks").parse_args())
    print("| Task | Method | Return, by seed | Random |\n|---|---|---|---|")
    for task, runs in results.items():
        returns = ", ".join(f"{run['return']:.3g}" for run in runs)
        print(f"| {task} | {runs[0]['method']} | {returns} | {runs[0]['random']:.3g} |")
