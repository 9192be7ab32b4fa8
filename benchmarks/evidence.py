"""How well the verdict tells real logs from shuffled ones, and planted faults are found."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import actlang
from actlang.analysis import shuffle, surprise

LOGS = {
    "Loans (BPIC 2012)": "logs/bpic2012.xes.gz",
    "Sepsis": "logs/sepsis.csv",
    "Permits": "logs/receipt.csv",
    "StarCraft": "sc2/commands.parquet",
    "Wikispeedia": "logs/wikispeedia.txt",
    "Airline agent": "logs/tau_airline.json",
    "Navigation": "navigation/human.txt",
    "Diginetica": "logs/diginetica.csv",
}
SEEDS = 10
PLANTED = 0.05


def verdicts(name, corpus):
    found = actlang.evaluate(corpus, suggest=False)
    rough = actlang.fit(corpus, dim=2, l2=5, subsample=1e-4)  # The verdict does not use it.

    def structured(log, seed):
        return actlang.evaluate(log, rough, resamples=1, suggest=False, seed=seed).structured

    real = sum(structured(corpus, seed) for seed in range(SEEDS))
    false = sum(structured(shuffle(corpus, SEEDS + seed), seed) for seed in range(SEEDS))
    losses = " / ".join(f"{found.losses[fit]:.2f}" for fit in ("real", "shuffled"))
    stable = f"{len(found.stability) - len(found.unstable):,} of {len(found.stability):,}"
    cells = [name, f"{corpus.events:,}", f"{len(corpus.labels):,}", f"{found.order[0].z:.1f}"]
    print("|", " | ".join([*cells, str(real), str(false), losses, stable]), "|", flush=True)


def planted(corpus, seed):
    """AUC for shuffles that change the episode, for all shuffles, and for single swaps."""
    random, episode = np.random.default_rng(seed), corpus.episode_of_event()
    chosen = random.random(len(corpus)) < PLANTED
    mixed = np.where(chosen[episode], shuffle(corpus, SEEDS + seed).actions, corpus.actions)
    swapped = corpus.actions.copy()
    for at in np.flatnonzero(chosen):
        pair = corpus.offsets[at] + random.choice(corpus.lengths[at], 2, replace=False)
        swapped[pair] = swapped[pair[::-1]]

    def auc(actions, truth=None):
        truth = np.bincount(episode, actions != corpus.actions) > 0 if truth is None else truth
        return roc_auc_score(truth, surprise(replace(corpus, actions=actions)).episodes)

    return auc(mixed), auc(mixed, chosen), auc(swapped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real logs")
    folder = parser.parse_args().data
    corpora = {name: actlang.read(folder / path) for name, path in LOGS.items()}
    print("| Log | Events | Actions | z | Real | Shuffled | Loss | Stable |")
    for name, corpus in corpora.items():
        verdicts(name, corpus)
    scores = np.transpose([planted(corpora["Loans (BPIC 2012)"], seed) for seed in range(SEEDS)])
    for name, own in zip(("Changed", "All shuffled", "One swap"), scores, strict=True):
        print(f"| {name} | {own.mean():.3f} | {own.min():.3f} to {own.max():.3f} |")


if __name__ == "__main__":
    main()
