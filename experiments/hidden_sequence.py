"""A task whose observations hide the history, so that only a log's order can lead to the reward.

It shows the step's number, and pays 1 for one sequence of 7 actions out of 40. The log never plays
that sequence. It shows which 3 actions may follow each action or, with `order=2`, each pair.
"""

from functools import partial

import gymnasium
import numpy as np
import runner

import actlang
from actlang import rl

ACTIONS, LENGTH, BRANCHES = 40, 7, 3
LOG_EPISODES = 2000
STEPS, AT_LEAST = 80_000, 20_000
TRAINING_STEPS = 200_000
SEEDS = 5


class HiddenSequence(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(LENGTH + 1)
    action_space = gymnasium.spaces.Discrete(ACTIONS)

    def __init__(self, secret):
        self.secret = secret

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.played = []
        return 0, {}

    def step(self, action):
        self.played.append(int(action))
        steps = len(self.played)
        return steps, float(self.played == self.secret), steps == LENGTH, False, {}


def task(order, seed):
    """Return a function that makes the environment, and its log."""
    random, successors = np.random.default_rng(seed), {}

    def options(context):
        """After a pair come 3 of the 6 actions that may follow its second action."""
        if context not in successors:
            among = options(context[1:]) if len(context) > 1 else ACTIONS
            count = BRANCHES if len(context) in (0, order) else 2 * BRANCHES
            successors[context] = random.choice(among, count, replace=False).tolist()
        return successors[context]

    def walk():
        episode = []
        while len(episode) < LENGTH:
            episode.append(int(random.choice(options(tuple(episode[-order:])))))
        return episode

    secret = walk()
    log = [episode for _ in range(LOG_EPISODES) if (episode := walk()) != secret]
    return partial(HiddenSequence, secret), actlang.Corpus.from_episodes(log)


def search(order, guided, seed):
    make_env, log = task(order, seed)
    corpus = actlang.collect(
        make_env,
        steps=STEPS,
        at_least=AT_LEAST if guided else None,
        demonstrations=log if guided else None,
        seed=seed,
        progress=False,
    )
    paid = np.flatnonzero(corpus.rewards).tolist()
    return {"first": paid[0] + 1 if paid else None, "paid": len(paid), "steps": corpus.events}


def train(order, seed):
    """The return of the trained agent's deterministic policy, which is 1 if it plays the secret."""
    make_env, log = task(order, seed)
    agent = rl.train(make_env, steps=TRAINING_STEPS, demonstrations=log, seed=seed, progress=False)
    return rl.evaluate(agent, make_env, 1).mean


if __name__ == "__main__":
    arms = {f"log of order {order}": (partial(search, order, True), SEEDS) for order in (1, 2)}
    arms["no log"] = partial(search, 1, False), 1
    options = runner.parser(__doc__, "hidden-sequence").parse_args()
    for arm, runs in runner.run(arms, options).items():
        found = [run for run in runs if run["paid"]]
        print(f"{arm}: {len(found)} of {len(runs)} seeds find the sequence")
        for name in ("first", "paid", "steps") if found else ():
            values = [run[name] for run in found]
            print(f"  {name}: median {np.median(values):,.0f}, {min(values):,} to {max(values):,}")
    arms = {f"agent, log of order {order}": (partial(train, order), SEEDS) for order in (1, 2)}
    for arm, returns in runner.run(arms, options).items():
        print(f"{arm}: {sum(returns):.0f} of {len(returns)} agents play the sequence")
