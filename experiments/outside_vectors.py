"""What action vectors are worth on outside tasks, and how far they scale."""

import resource
from dataclasses import replace
from functools import partial

import numpy as np
import runner
from outside import column, ours
from outside_tasks import TASKS, Task, control, listed

from actlang.gym.curves import running_mean

# The steps to run, the training return to reach, and the number of episodes in its mean.
RACES = {"cheetah": (40_000, 1000, 4), "hopper": (40_000, 500, 20), "reacher": (20_000, -12, 20)}
MILLION = replace(TASKS["cheetah"], make=partial(listed, "HalfCheetah-v5", 10))
HUMANOID = Task(partial(control, "humanoid-stand"), 300_000, 5)


def with_true_vectors(task, seed):
    result = ours(task, seed, action_features=task.make().torques)
    return result | {"peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def steps_to(goal, window, run):
    steps, returns = running_mean(run["curve"], window)
    met = np.flatnonzero(returns[window - 1 :] >= goal)
    return f"{steps[met[0] + window - 1]:,.0f}" if len(met) else "never"


if __name__ == "__main__":
    parser = runner.parser(__doc__, "outside-vectors")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    runs = {"million": partial(with_true_vectors, MILLION), "humanoid": partial(ours, HUMANOID)}
    for name, (steps, _, _) in RACES.items():
        task = replace(TASKS[name], steps=steps)
        runs[f"{name} learned"] = partial(ours, task)
        runs[f"{name} none"] = partial(ours, task, q_embedding=False)
        runs[f"{name} true"] = partial(with_true_vectors, task)
    arms = {name: (run, options.seeds) for name, run in runs.items()}
    for name, results in runner.run(arms, options).items():
        print(name)
        for figure in ("return", "random", "seconds", "peak GiB"):
            if figure in results[0]:
                print(f"  {figure}: {np.round(column(results, figure), 2).tolist()}")
        if race := RACES.get(name.split()[0]):
            print(f"  steps to {race[1]}:", ", ".join(steps_to(*race[1:], run) for run in results))
