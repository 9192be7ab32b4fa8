"""Split actions into synonyms, and see whether each one's nearest neighbour is a synonym.

The test follows Kirchmann and others, "Let's Simply Count" (2025). docs/benchmarks.md describes it.

Usage: python benchmarks/synonyms.py [--data FOLDER] [--draws N] [--uneven] [LOG ...]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy import sparse

import actlang
from actlang.embedding.search import nearest_others

LOGS = ["sepsis.csv", "helpdesk.xes.gz", "bpic2012.xes.gz", "receipt.csv", "tau_airline.json"]
SPLIT_ACTIONS = range(1, 11)
WAYS = range(2, 6)
SEED = 11


def plant(corpus, chosen, ways, uneven, random):
    """Split each chosen action. Returns the new log, and the action that each label came from.

    An episode uses one synonym throughout. Synonyms take turns or, if `uneven`, are drawn with
    chances that halve from each to the next, so that their frequencies do not give them away.
    """
    actions, origins = corpus.actions.astype(np.int32), list(range(len(corpus.labels)))
    episodes, chances = corpus.episode_of_event(), 0.5 ** np.arange(ways)
    for action in chosen:
        events = np.flatnonzero(corpus.actions == action)
        users, user_of_event = np.unique(episodes[events], return_inverse=True)
        turns = np.arange(len(users)) % ways
        if uneven:
            turns = random.choice(ways, len(users), p=chances / chances.sum())
        synonyms = np.array([action, *range(len(origins), len(origins) + ways - 1)])
        actions[events] = synonyms[turns[user_of_event]]
        origins += [action] * (ways - 1)
    labels = tuple(range(len(origins)))
    return actlang.Corpus(labels=labels, actions=actions, offsets=corpus.offsets), np.array(origins)


def neighbour_counts(corpus):
    """The peer: positive PMI of each action with the pair of its predecessor and successor."""
    size, firsts, lasts = len(corpus.labels), corpus.offsets[:-1], corpus.offsets[1:] - 1
    before, after = np.roll(corpus.actions, 1), np.roll(corpus.actions, -1)
    before[firsts] = after[lasts] = size
    table = sparse.coo_array(
        (np.ones(corpus.events), (corpus.actions, before * (size + 1) + after))
    )
    table.resize(size, (size + 1) ** 2)
    counts = table.toarray()
    chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return np.log(np.maximum(counts / np.maximum(chance, 1e-12), 1))


METHODS = {
    "actlang": lambda log: actlang.fit(log, threads=1).vectors,
    "The paper's objective": lambda log: actlang.fit(log, context="actions", threads=1).vectors,
    "PPMI of neighbours": neighbour_counts,
    "Random vectors": lambda log: actlang.Embedding.random(log.labels).vectors - 0.5,
}


def hit_rate(vectors, origins, chosen):
    """The share of the synonyms, of those that occur, whose nearest neighbour is a synonym."""
    asked = np.flatnonzero(np.isin(origins, chosen))
    rows, _ = nearest_others(vectors, 1, asked)
    return np.mean((rows[:, 0] >= 0) & (origins[rows[:, 0]] == origins[asked]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=LOGS)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the real logs")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--uneven", action="store_true", help="give synonyms unequal frequencies")
    arguments = parser.parse_args()
    print(f"| Log | {' | '.join(METHODS)} |\n|---|{'---|' * len(METHODS)}")
    for name in arguments.logs:
        # The published test takes an XES event's name for its action, without its lifecycle.
        action = "concept:name" if ".xes" in name else None
        corpus = actlang.read(arguments.data / "logs" / name, action=action)
        random = np.random.default_rng(SEED)
        rates = []
        for split, ways, _ in itertools.product(SPLIT_ACTIONS, WAYS, range(arguments.draws)):
            chosen = random.choice(len(corpus.labels), split, replace=False)
            log, origins = plant(corpus, chosen, ways, arguments.uneven, random)
            seen = log.frequencies() > 0
            found = (method(log)[seen] for method in METHODS.values())
            rates.append([hit_rate(vectors, origins[seen], chosen) for vectors in found])
        cells = " | ".join(f"{rate:.3f}" for rate in np.mean(rates, axis=0))
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
