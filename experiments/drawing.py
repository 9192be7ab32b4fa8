"""Figure 3 of the Act2Vec paper: the map of strokes, and states that are sums of stroke vectors.

PPO has the paper's settings, for fewer steps. --paper gives its 1M and 10M steps, and its 15 seeds
for each state, or 100 for random vectors.
"""

from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import runner
import torch
from matplotlib.figure import Figure
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

import actlang
from actlang.corpus.strokes import HALVES, STROKES, UNITS
from actlang.gym.history import VectorActionHistory

STATES = ("Act2Vec", "normalised", "one-hot", "random", "scale-matched random")
SEEDS = {40: 15, 60: 5}
STEPS = {40: 600_000, 60: 200_000}
PAPER_STEPS = {40: 1_000_000, 60: 10_000_000}
ACT2VEC = {"dim": 5, "window": 2, "negatives": 5}
COPIES = 256
# The paper gives no activation, batch size or rollout. Here a rollout is one drawing in each copy.
PPO_SETTINGS = {
    "learning_rate": 5e-4,
    "gae_lambda": 0.95,
    "gamma": 0.99,
    "n_epochs": 3,
    "ent_coef": 0.01,
    "clip_range": 0.1,
    "batch_size": 1024,
    "policy_kwargs": {"activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}},
}


class Drawings(VecEnv):
    """The batched environment for stable-baselines3. All drawings end on the same step."""

    def __init__(self, side, embedding):
        envs = gymnasium.make_vec("actlang/DrawSquare-v0", COPIES, side=side)
        self.envs = VectorActionHistory(envs, embedding, replace=True)
        self.rewards, self.infos = [], [{} for _ in range(COPIES)]
        super().__init__(COPIES, self.envs.single_observation_space, envs.single_action_space)

    def reset(self):
        return self.envs.reset()[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, ended, _, _ = self.envs.step(self.actions)
        if ended.any():
            self.rewards.append(rewards)
            observations = self.reset()
        return observations, rewards, ended, self.infos

    def get_attr(self, name, indices=None):
        return [getattr(self.envs, name)] * COPIES

    close = set_attr = env_method = env_is_wrapped = None


def state_vectors(state, learned, seed):
    if state == "one-hot":
        return actlang.Embedding.one_hot(learned.labels)
    if state in ("Act2Vec", "normalised"):
        return learned if state == "Act2Vec" else learned.normalized()
    random = actlang.Embedding.random(learned.labels, learned.dim, seed=seed)
    if state == "random":
        return random
    centred = random.vectors - random.vectors.mean(axis=0)
    scale = np.linalg.norm(learned.vectors) / np.linalg.norm(centred)
    return actlang.Embedding(learned.labels, centred * scale)


def train(state, learned, side, steps, seed):
    envs, rollout = Drawings(side, state_vectors(state, learned, seed)), COPIES * side // 5
    model = PPO("MlpPolicy", envs, n_steps=side // 5, seed=seed, device="cpu", **PPO_SETTINGS)
    model.learn(steps - steps % rollout, log_interval=None)
    rewards = np.array(envs.rewards)
    return {
        "curve": [(rollout * (at + 1), mean) for at, mean in enumerate(rewards.mean(axis=1))],
        "final": rewards[-10:].mean(),
        "rewarded": int((rewards > 0).sum()),
    }


def map_measures(embedding):
    """The share of corners whose closest straight stroke is one of their own two halves, and the
    share whose closest other corner turns the same way. Chance gives 1/2 and 3/7."""
    straight = [embedding.similar(c, 1, allowed=range(4))[0][0] for c in range(4, 12)]
    corner = [embedding.similar(c, 1, allowed=range(4, 12))[0][0] for c in range(4, 12)]
    beside = [found in HALVES[c] for c, found in enumerate(straight, 4)]
    same_way = [c // 4 == found // 4 for c, found in enumerate(corner, 4)]
    return np.mean(beside), np.mean(same_way)


def draw_map(axes, embedding):
    points = embedding.normalized().project("pca")
    for stroke, point in enumerate(points):
        path = np.vstack([(0, 0), UNITS[HALVES[stroke]].cumsum(axis=0)]) * (0.07, -0.07)
        path += point - path[1]
        colour = ("black", "C0", "C3")[stroke // 4]
        axes.plot(*path[:2].T, color=colour, linewidth=1.5)
        axes.arrow(*path[1], *(path[2] - path[1]), color=colour, head_width=0.04)
    axes.set(title="Strokes: clockwise blue, anticlockwise red", aspect="equal")
    axes.set(xticks=[], yticks=[], xlabel="squares from Google's Quick, Draw! (CC BY 4.0)")


def main():
    parser = runner.parser(__doc__, "drawing")
    parser.add_argument("--squares", type=Path, default="../shared/data/quickdraw/square.ndjson")
    parser.add_argument("--paper", action="store_true", help="the paper's steps and seeds")
    options = parser.parse_args()
    options.out /= "paper" if options.paper else "short"

    corpus = actlang.read_quickdraw(options.squares, single_stroke=True)
    learned = actlang.fit(corpus, **ACT2VEC)
    draws = np.random.default_rng(0).integers(len(corpus), size=(40, len(corpus)))
    again = [map_measures(actlang.fit(corpus.select(draw), **ACT2VEC)) for draw in draws]
    print(corpus, f"of {len(STROKES)} strokes")
    names = ("corners closest to one of their halves", "corners closest to one of the same turn")
    for name, value, spread in zip(names, map_measures(learned), np.transpose(again), strict=True):
        low, high = np.percentile(spread, [2.5, 97.5])
        print(f"{name}: {value:.2f} (resampled drawings: {low:.2f} to {high:.2f})")

    arms = {
        f"W={side} {state}": (
            partial(train, state, learned, side, steps),
            (100 if state == "random" else 15) if options.paper else SEEDS[side],
        )
        for side, steps in (PAPER_STEPS if options.paper else STEPS).items()
        for state in STATES
    }
    results = runner.run(arms, options)
    for name, runs in results.items():
        finals = np.array([run["final"] for run in runs])
        print(
            f"{name:<28} final reward {runner.show(finals)}; of {len(runs)} seeds, "
            f"{sum(run['rewarded'] > 0 for run in runs)} ever rewarded, "
            f"{(finals > 0.3).sum()} above 0.3, {(finals > 0.9).sum()} above 0.9"
        )

    figure = Figure(figsize=(14, 4.4), layout="constrained")
    left, *others = figure.subplots(1, 3)
    draw_map(left, learned)
    for axes, side in zip(others, SEEDS, strict=True):
        curves = {
            name.split(" ", 1)[1]: [run["curve"] for run in runs]
            for name, runs in results.items()
            if name.startswith(f"W={side}")
        }
        runner.plot_curves(axes, curves, window=5)
        axes.set(title=f"W = {side}", ylabel="mean reward", ylim=(-0.15, 1))
        axes.ticklabel_format(axis="x", scilimits=(3, 3), useMathText=True)
    figure.savefig(options.out / "drawing.png", dpi=100)


if __name__ == "__main__":
    main()
