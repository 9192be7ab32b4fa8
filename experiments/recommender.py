"""Recommending Wikipedia articles to a simulated user, fitted to half of Wikispeedia's paths.

The other half gives Act2Vec features, demonstrations and popularity. No real person is involved.
"""

from functools import cache, partial
from pathlib import Path

import gymnasium
import numpy as np
import race
import runner
from gridworld import PPO_SETTING

import actlang
from actlang.corpus.edit import renumber

SEEDS = 5
PPO_STEPS = 300_000
STEPS = PPO_STEPS // 5


@cache
def halves(path):
    """Sessions for the user and for the recommender, without back clicks."""
    corpus = actlang.read(path)
    corpus = corpus.keep_events(corpus.actions != corpus.labels.index("<"))
    order = np.random.default_rng(0).permutation(len(corpus))
    return [renumber(corpus.select(half)) for half in np.array_split(order, 2)]


def make_env(path):
    return gymnasium.make("actlang/Recommender-v0", sessions=halves(path)[0])


def ours(path, seed):
    user, log = halves(path)
    features = actlang.fit(log).select(user.labels, missing="zero")
    habits = renumber(log.keep_events(np.isin(log.labels, user.labels)[log.actions]))
    env = partial(make_env, path)
    return race.ours(env, STEPS, seed, action_features=features, demonstrations=habits)


def fixed(path, popular, seed):
    user, log = halves(path)
    best = user.labels.index(log.labels[log.frequencies().argmax()])
    played = actlang.collect(
        make_env(path), steps=20_000, seed=seed, policy=(lambda _: best) if popular else "random"
    )
    returns = played.rewards.reshape(len(played), -1).sum(axis=1).tolist()
    return {"rows": [(0, value, 0) for value in returns], "steps": 0, "seconds": 0}


if __name__ == "__main__":
    parser = runner.parser(__doc__, "recommender")
    parser.add_argument("--log", type=Path, default="../shared/data/logs/wikispeedia.txt")
    parser.add_argument("--device", default="cpu", help="for PPO")
    options = parser.parse_args()
    ppo = partial(race.ppo, partial(make_env, options.log), PPO_STEPS, PPO_SETTING)
    arms = {
        "random": partial(fixed, options.log, False),
        "most popular": partial(fixed, options.log, True),
        "actlang": partial(ours, options.log),
        "PPO": partial(ppo, device=options.device),
    }
    race.print_table(runner.run({name: (arm, SEEDS) for name, arm in arms.items()}, options))
