"""One run of `rl.train` or of stable-baselines3's PPO, as a curve against steps and seconds."""

import time

import numpy as np
from runner import show
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from actlang import rl
from actlang.gym.curves import WINDOW, running_mean

BATCHED = {"n_envs": 16, "n_steps": 64, "batch_size": 256, "n_epochs": 6, "gae_lambda": 0.9}
PPO_SETTINGS = {
    "stock": {"n_envs": 1},
    "short": {**BATCHED, "learning_rate": 1e-3, "gamma": 0.98},
    "entropy": {**BATCHED, "learning_rate": 1e-3, "gamma": 0.99, "ent_coef": 0.01},
    "fast": {**BATCHED, "learning_rate": 3e-3, "gamma": 0.99, "ent_coef": 0.01},
    "long": {**BATCHED, "n_steps": 256, "n_epochs": 10, "learning_rate": 3e-3, "gamma": 0.99},
}


class Clock(BaseCallback):
    """Notes each episode's step, return and second. Stops at a mean return of `goal`, if given."""

    def __init__(self, goal=None):
        super().__init__()
        self.started, self.goal, self.rows = time.perf_counter(), goal, []

    def _on_step(self):
        ended = [float(info["episode"]["r"]) for info in self.locals["infos"] if "episode" in info]
        seconds = time.perf_counter() - self.started
        self.rows += [(self.num_timesteps, value, seconds) for value in ended]
        if self.goal is None or not ended or len(self.rows) < WINDOW:
            return True
        return np.mean([row[1] for row in self.rows[-WINDOW:]]) < self.goal

    def result(self, steps, collected=()):
        """`collected` holds the episodes from before the first callback."""
        first = self.rows[0][2] if self.rows else 0
        rows = [(step, value, first) for step, value in collected] + self.rows
        return {"rows": rows, "steps": steps, "seconds": time.perf_counter() - self.started}


def ours(make_env, steps, seed, goal=None, **options):
    clock = Clock(goal)
    agent = rl.train(make_env, steps=steps, seed=seed, callback=clock, progress=False, **options)
    collected = agent.episodes[: len(agent.episodes) - len(clock.rows)]
    return clock.result(agent.steps, collected) | {
        "notes": agent.notes,
        "test": agent.evaluation.mean,
    }


def ppo(make_env, steps, setting, seed, goal=None, device="cpu", masks=False):
    clock, options = Clock(goal), dict(PPO_SETTINGS[setting])
    envs = VecMonitor(DummyVecEnv([make_env] * options.pop("n_envs")))
    model = (MaskablePPO if masks else PPO)(
        "MlpPolicy", envs, seed=seed, device=device, **options
    ).learn(steps, clock)
    return clock.result(model.num_timesteps)


def curve(result):
    return [row[:2] for row in result["rows"]]


def reached(result, goal):
    """The step and second at which the mean of a full window first met the goal, or None."""
    met = np.flatnonzero(running_mean(curve(result))[1][WINDOW - 1 :] >= goal)
    return result["rows"][met[0] + WINDOW - 1][::2] if len(met) else None


def final(result):
    """The mean return of the last window of training episodes."""
    return running_mean(curve(result))[1][-1] if result["rows"] else np.nan


def print_table(results, goal=None):
    print("| Arm | Seeds | Steps run | Final return | Reached | Steps to goal | Seconds to goal |")
    print("|---|---|---|---|---|---|---|")
    for name, runs in results.items():
        hits = [hit for run in runs if goal is not None and (hit := reached(run, goal))]
        steps, seconds = np.reshape(hits, (-1, 2)).T
        budget = f"{np.mean([run['steps'] for run in runs]):,.0f}"
        budget += f" in {np.mean([run['seconds'] for run in runs]):.0f} s"
        cells = [name, len(runs), budget, show([final(run) for run in runs]), len(hits)]
        cells += [show(steps, ",.0f"), show(seconds, ".1f")] if hits else ["", ""]
        print("|", " | ".join(map(str, cells)), "|")
