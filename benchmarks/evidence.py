"""How well the verdict tells real logs from shuffled ones."""

import argparse
from pathlib import Path

import numpy as np

import actlang
from actlang.analysis import shuffle
from actlang.analysis.order import VERDICT_DISTANCES, order_tests, pieces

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


def verdicts(name, corpus):
    found = actlang.evaluate(corpus, suggest=False)

    def structured(log, seed):
        """The verdict of `evaluate`, without its fits."""
        units = pieces(log)
        halves = np.array_split(np.random.default_rng(seed).permutation(len(units)), 2)
        tests = order_tests(*map(units.select, halves), range(1, VERDICT_DISTANCES + 1), seed)
        return any(test.clear for test in tests)

    real = sum(structured(corpus, seed) for seed in range(SEEDS))
    false = sum(structured(shuffle(corpus, SEEDS + seed), seed) for seed in range(SEEDS))
    losses = " / ".join(f"{found.losses[fit]:.2f}" for fit in ("real", "shuffled"))
    stable = f"{len(found.stability) - len(found.unstable):,} of {len(found.stability):,}"
    cells = [name, f"{corpus.events:,}", f"{len(corpus.labels):,}", f"{found.order[0].z:.1f}"]
    print("|", " | ".join([*cells, str(real), str(false), losses, stable]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real logs")
    folder = parser.parse_args().data

    print("| Log | Events | Actions | z | Real | Shuffled | Loss | Stable |")
    for name, path in LOGS.items():
        verdicts(name, actlang.read(folder / path))


if __name__ == "__main__":
    main()
