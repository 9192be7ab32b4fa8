"""rl.train on tasks that others wrote, beside PPO at equal CPU time and a random policy."""

import time
from functools import partial

import numpy as np
import runner
from outside_tasks import HELD_OUT, TASKS
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

from actlang import rl

TEST_SEED = 10_000
WIDE = {"ortho_init": False, "activation_fn": nn.ReLU, "net_arch": [256, 256]}
ZOO_NAMES = (
    "n_envs n_steps batch_size n_epochs learning_rate gamma gae_lambda clip_range ent_coef vf_coef "
    "max_grad_norm policy_kwargs"
)
# PPO's settings from rl-baselines3-zoo (hyperparams/ppo.yml), for the tasks that it has.
ZOO = {
    "cheetah": (1, 512, 64, 20, 2.0633e-5, 0.98, 0.92, 0.1, 4.01762e-4, 0.58096, 0.8, WIDE),
    "hopper": (1, 512, 32, 5, 9.80828e-5, 0.999, 0.99, 0.2, 2.29519e-3, 0.835671, 0.7, WIDE),
    "reacher": (1, 512, 32, 5, 1.04019e-4, 0.9, 1.0, 0.3, 7.52585e-8, 0.950368, 0.9, None),
    "walker2d": (1, 512, 32, 20, 5.05041e-5, 0.99, 0.95, 0.1, 5.85045e-4, 0.871923, 1, None),
    "lander": (16, 1024, 64, 4, 3e-4, 0.999, 0.98, 0.2, 0.01, 0.5, 0.5, None),
    "acrobot": (16, 256, 64, 4, 3e-4, 0.99, 0.94, 0.2, 0.0, 0.5, 0.5, None),
}
USUAL = {"n_envs": 4, "n_steps": 256, "batch_size": 128}


def ours(task, seed, **options):
    task.make().close()  # The simulator's import is no part of training.
    started = time.process_time()
    agent = rl.train(task.make, steps=task.steps, seed=seed, progress=False, **options)
    seconds = time.process_time() - started
    test = rl.evaluate(agent, task.make, task.test_episodes, seed=TEST_SEED)
    return {
        "return": test.mean,
        "random": test.random_mean,
        "seconds": seconds,
        "curve": agent.episodes,
        "notes": agent.notes,
        "warnings": agent.evaluation.warnings,
    }


class Deadline(BaseCallback):
    """Stops training once it has used this much CPU time."""

    def __init__(self, seconds):
        super().__init__()
        self.end = time.process_time() + seconds

    def _on_step(self):
        return time.process_time() < self.end


def ppo(name, task, seconds, seed):
    options = dict(zip(ZOO_NAMES.split(), ZOO[name], strict=True) if name in ZOO else USUAL)
    env = task.make()
    masked = hasattr(env, "action_masks")
    envs = DummyVecEnv([task.make] * options.pop("n_envs"))
    envs = VecNormalize(envs, gamma=options.get("gamma", 0.99))
    model = (MaskablePPO if masked else PPO)("MlpPolicy", envs, seed=seed, **options)
    model.learn(10**9, Deadline(seconds))
    total = 0.0
    for episode in range(task.test_episodes):
        observation, over = env.reset(seed=TEST_SEED + episode)[0], False
        while not over:
            mask = {"action_masks": env.action_masks()} if masked else {}
            action, _ = model.predict(envs.normalize_obs(observation), deterministic=True, **mask)
            observation, reward, terminated, truncated, _ = env.step(action[()])
            total += float(reward)
            over = terminated or truncated
    return {"return": total / task.test_episodes, "steps": model.num_timesteps}


def column(runs, name):
    return [run[name] for run in runs]


def print_table(tasks, results):
    print("| Task | Steps | actlang | Its seeds | CPU seconds | PPO | PPO's steps | Random |")
    print("|---|---|---|---|---|---|---|---|")
    for name, task in tasks.items():
        if runs := results.get(name):
            peers = results.get(f"{name} PPO", [])
            cells = [
                f"`{name}`",
                f"{task.steps:,}",
                runner.show(column(runs, "return"), ",.1f"),
                ", ".join(f"{value:.4g}" for value in column(runs, "return")),
                f"{np.mean(column(runs, 'seconds')):.0f}",
                ", ".join(f"{value:.4g}" for value in column(peers, "return")),
                ", ".join(f"{value:,}" for value in column(peers, "steps")),
                f"{np.mean(column(runs, 'random')):.4g}",
            ]
            print("|", " | ".join(cells), "|")


def draw(tasks, results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 7.5), layout="constrained")
    grid = iter(figure.subplots(3, 5).flat)
    for name in filter(results.get, tasks):
        axes, curves = next(grid), column(results[name], "curve")
        runner.plot_curves(axes, {"actlang": curves}, window=max(len(curves[0]) // 20, 1))
        if peers := results.get(f"{name} PPO"):
            level = np.mean(column(peers, "return"))
            axes.axhline(level, color="C1", linestyle="--", label="PPO at equal CPU time")
        axes.set(title=name + (" (held out)" if name in HELD_OUT else ""), ylabel="training return")
        axes.legend(frameon=False, fontsize="x-small")
    for axes in grid:
        axes.remove()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = runner.parser(__doc__, "outside")
    parser.add_argument("--seeds", type=int, default=5)
    options, tasks = parser.parse_args(), TASKS | HELD_OUT
    arms = {name: (partial(ours, task), options.seeds) for name, task in tasks.items()}
    for name, runs in runner.run(arms, options).items():
        seconds = float(np.mean(column(runs, "seconds")))
        arms[f"{name} PPO"] = partial(ppo, name, tasks[name], seconds), options.seeds
    results = runner.run(arms, options)
    for group in (TASKS, HELD_OUT):
        print_table(group, results)
    draw(tasks, results, options.out / "outside.png")
