"""Drawing squares with a log of human drawings as demonstrations, and without."""

from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import race
import runner

import actlang

GOAL = 0.9
STEPS = {40: 100_000, 60: 150_000}
SEEDS = 10
ABLATION_SEEDS = 5


def draw(squares, side, log, seed):
    corpus = None if log == "none" else actlang.read_quickdraw(squares)
    if log == "shuffled":  # The same strokes, as often, with nothing in their order.
        strokes = np.random.default_rng(seed).permutation(corpus.actions)
        corpus = actlang.Corpus(labels=corpus.labels, actions=strokes, offsets=corpus.offsets)
    env = partial(gymnasium.make, "actlang/DrawSquare-v0", side=side)
    return race.ours(env, STEPS[side], seed, GOAL, demonstrations=corpus)


def misled(seed):
    """CartPole, which plain PPO solves, from a log that only ever pushes left."""
    corpus = actlang.Corpus.from_episodes([[0] * 20] * 50)
    return race.ours(partial(gymnasium.make, "CartPole-v1"), STEPS[40], seed, demonstrations=corpus)


if __name__ == "__main__":
    parser = runner.parser(__doc__, "demonstrations")
    parser.add_argument("--squares", type=Path, default="../shared/data/quickdraw/square.ndjson")
    options = parser.parse_args()
    arms = {f"W={w}, human log": (partial(draw, options.squares, w, "human"), SEEDS) for w in STEPS}
    for log in ("shuffled", "none"):
        arms[f"W=40, {log} log"] = partial(draw, options.squares, 40, log), ABLATION_SEEDS
    arms["CartPole, misleading log"] = misled, ABLATION_SEEDS
    race.print_table(runner.run(arms, options), GOAL)
