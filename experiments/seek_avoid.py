"""Figure 4c of the Act2Vec paper: vectors from a person's 2D navigation, used in Seek-Avoid.

The arena is actlang's stand-in for DeepMind Lab's. By default all agents get the same frames and
at most the same number of updates, on small images. --paper gives the paper's settings, in which
all get the same number of decisions; one such run takes about half an hour.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import runner
from matplotlib.figure import Figure
from scipy import stats
from stable_baselines3.common.callbacks import BaseCallback

import actlang
from actlang import rl
from actlang.gym.envs.seek_avoid import FRAMES

ACT2VEC = {"dim": 5, "window": 2, "negatives": 5}
DEFAULTS = "k=1 rl.train"
BASELINE, MIXED = "k=1 DQN", "k=1-3 Q-Embedding + k-Exp"
METHODS = {
    "DQN": (False, False),
    "Q-Embedding": (True, False),
    "k-Exp": (False, True),
    "Q-Embedding + k-Exp": (True, True),
}
# Name: seeds. Three actions have no clusters to speak of. Mixed lengths are not in the paper.
ARMS = {f"k={k} {method}": 3 for k in (1, 2, 3) for method in list(METHODS)[: 2 * k]}
ARMS |= {BASELINE: 6, MIXED: 6, "k=1-3 DQN": 3, "k=2 k-Exp": 6, "k=3 k-Exp": 6, "k=3 DQN": 6}
STEPS, PIXELS, GAMMA = 36_000, 40, 0.95
PAPER_DECISIONS = 60_000
PAPER = {
    "gamma": 0.99,
    "learning_rate": 2.5e-4,
    "batch_size": 64,
    "train_freq": 1,
    "buffer_size": PAPER_DECISIONS,
    "exploration_fraction": 0.33,
    "exploration_final_eps": 0.1,
}
TEST_EPISODES = 30
SCORES = {"test": "test, ε = 0.05", "greedy": "test, ε = 0", "training": "end of training"}


class Clock(BaseCallback):
    """Counts primitive steps, stops before they could pass `budget`, and dates each episode."""

    def __init__(self, budget, longest):
        super().__init__()
        self.budget, self.longest, self.steps, self.episodes = budget, longest, 0, []

    def _on_step(self):
        for info in self.locals["infos"]:
            self.steps += info["macro_steps"]
            if "episode" in info:
                self.episodes.append((self.steps, info["episode"]["r"]))
        return self.steps + self.longest * self.model.n_envs <= self.budget


def play(policy, env):
    """The mean return, from starts that are the same for every agent."""
    total = 0.0
    for episode in range(TEST_EPISODES):
        observation, ended = env.reset(seed=10_000 + episode)[0], False
        while not ended:
            observation, _, terminated, truncated, info = env.step(policy(observation))
            total, ended = total + info["macro_reward"], terminated or truncated
    return total / TEST_EPISODES


def macros(make_env, arm, gamma):
    lengths = arm.split()[0]
    return actlang.MacroActions(make_env(), int(lengths[-1]), shorter="-" in lengths, gamma=gamma)


def train(make_env, corpus, arm, steps, paper, seed, *, make_test_env=None, device="cpu"):
    make = partial(macros, make_env, arm, 1 if paper else GAMMA)
    env = macros(make_test_env or make_env, arm, GAMMA)
    lengths = sorted(set(map(len, env.sequences)))
    k = int(np.mean(lengths))
    short = {  # An update for every 6 primitive steps, and a new target network for every 600.
        "batch_size": 32,
        "n_envs": 6 // k,
        "train_freq": 1,
        "learning_starts": 1200 // k,
        "target_update_interval": 600 // k,
    }
    q_embedding, k_exp = METHODS[arm.split(" ", 1)[1]]
    agent = rl.EmbeddingDQN(
        make,
        env.embed(corpus, **ACT2VEC),
        q_embedding=q_embedding,
        k_exp=k_exp,
        seed=seed,
        device=device,
        algorithm="paper",
        test_share=0,
        **(PAPER if paper else short),
    )
    clock = Clock(np.inf if paper else steps, lengths[-1])
    agent.learn(PAPER_DECISIONS if paper else steps // k, callback=clock, progress=False)
    return scores(agent, clock, env)


def train_by_default(make_env, steps, seed, *, device):
    """`rl.train` with nothing but the task: single actions, and no log."""
    make = partial(macros, make_env, DEFAULTS, 1)
    clock = Clock(np.inf, 1)
    agent = rl.train(make, steps=steps, seed=seed, callback=clock, device=device, progress=False)
    return scores(agent, clock, make())


def scores(agent, clock, env):
    agent.model.env.close()
    agent.model.settings = replace(agent.settings, exploration_final_eps=0.05)
    agent.model.exploration_left = 0
    result = {
        "by steps": clock.episodes,
        "by decisions": agent.episodes,
        "training": np.mean([value for at, value in clock.episodes if at > clock.steps * 5 / 6]),
        "test": play(lambda seen: agent.predict(seen)[0], env),
        "greedy": play(lambda seen: agent.predict(seen, deterministic=True)[0], env),
    }
    env.close()
    return result


def gain(ours, theirs):
    """The ratio of means less one, with a 95% interval from Welch's t on its logarithm."""
    ratio = np.mean(ours) / np.mean(theirs)
    scaled = stats.ttest_ind(ours / np.mean(ours), theirs / np.mean(theirs), equal_var=False)
    low, high = ratio * np.exp(scaled.confidence_interval()) - 1
    return f"{ratio - 1:+.0%} ({low:+.0%} to {high:+.0%})"


def print_table(results):
    print("| Agent | Seeds |", " | ".join(SCORES.values()), "|")
    for name, runs in results.items():
        cells = []
        for score in SCORES:
            ours, theirs = ([run[score] for run in rs] for rs in (runs, results.get(BASELINE, [])))
            comparable = name != BASELINE and min(len(ours), len(theirs)) > 1
            cells.append(
                runner.show(ours, ".1f") + (f", {gain(ours, theirs)}" if comparable else "")
            )
        print(f"| {name} | {len(runs)} |", " | ".join(cells), "|")


def plot(results, path):
    figure = Figure(figsize=(15, 4.6), layout="constrained")
    by_frames, by_decisions, bars = figure.subplots(1, 3)
    shown = {name: runs for name, runs in results.items() if len(runs) > 3} or results
    frames = {
        name: [np.multiply(run["by steps"], (FRAMES, 1)) for run in runs]
        for name, runs in shown.items()
    }
    runner.plot_curves(by_frames, frames, window=24)
    decisions = {name: [run["by decisions"] for run in runs] for name, runs in shown.items()}
    runner.plot_curves(by_decisions, decisions, window=24)
    by_frames.set(xlabel="frames", title="Training")
    by_decisions.set(xlabel="decisions", title="Training")
    by_frames.ticklabel_format(axis="x", scilimits=(3, 3), useMathText=True)
    means, halves = np.transpose(
        [runner.interval([run["test"] for run in runs]) for runs in results.values()]
    )
    bars.barh(list(results), means, xerr=halves, color="lightsteelblue")
    bars.set(xlabel="mean return, with 95% intervals", title="After training, ε = 0.05")
    bars.invert_yaxis()
    figure.savefig(path, dpi=100)


def main():
    parser = runner.parser(__doc__, "seek-avoid")
    parser.add_argument("--log", type=Path, default="../shared/data/navigation/human.txt")
    parser.add_argument("--paper", action="store_true", help="the paper's settings")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    options.out /= "paper" if options.paper else "short"
    make_env = partial(
        gymnasium.make, "actlang:actlang/SeekAvoid-v0", pixels=80 if options.paper else PIXELS
    )
    job = partial(train, make_env, actlang.read(options.log), device=options.device)
    arms = {arm: (partial(job, arm, STEPS, options.paper), seeds) for arm, seeds in ARMS.items()}
    if not options.paper:
        arms[DEFAULTS] = partial(train_by_default, make_env, STEPS, device=options.device), 6
    results = runner.run(arms, options)
    print_table(results)
    plot(results, options.out / "seek-avoid.png")


if __name__ == "__main__":
    main()
