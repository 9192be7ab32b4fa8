"""How well planted faults are found, and how well episode features predict an outcome."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import actlang
from actlang.analysis import EpisodeFeatures

LOGS = {
    "Helpdesk": "logs/helpdesk.xes.gz",
    "BPIC 2012": "logs/bpic2012.xes.gz",
    "Permits": "logs/receipt.csv",
    "Sepsis": "logs/sepsis.csv",
}
FAULTS = ("skipped", "repeated", "inserted", "unknown", "missing", "early end")
HELD_OUT = 0.2
WORDED = 200
FIRST_STEPS = 10


def plant(episode, fault, labels, random):
    """Return a copy of the episode with one fault, at a random place."""
    at = random.integers(len(episode))
    before, action, after = episode[:at], episode[at], episode[at + 1 :]
    if fault == "repeated":
        return [*before, action, action, *after]
    if fault == "inserted":
        return [*before, labels[random.integers(len(labels))], action, *after]
    if fault == "unknown":
        return [*before, "a new action", action, *after]
    if fault == "missing":  # Every event of one action is gone.
        return [step for step in episode if step != action]
    at = random.integers(len(episode) - 1)
    return episode[: at + 1] if fault == "early end" else episode[:at] + episode[at + 1 :]


def auc(clean, faulty):
    return roc_auc_score([0] * len(clean) + [1] * len(faulty), [*clean, *faulty])


def faults(name, corpus):
    """Held-out episodes are ranked against copies of themselves with a fault."""
    random = np.random.default_rng(0)
    episodes = [corpus[at] for at in random.permutation(len(corpus)).tolist()]
    cut = int(HELD_OUT * len(corpus))
    train, clean = episodes[cut:], [episode for episode in episodes[:cut] if len(set(episode)) > 1]
    predictor, paths = actlang.fit_predictor(train), Counter(map(tuple, train))

    def rarity(some):  # The baseline: how seldom the whole path was seen.
        return [-paths[tuple(episode)] for episode in some]

    scores = predictor.score(clean)
    for fault in FAULTS:
        faulty = [plant(episode, fault, predictor.labels, random) for episode in clean]
        new = np.array(rarity(faulty)) == 0
        found = predictor.score(faulty)
        words = [one.fault for one in predictor.unusual(faulty[:WORDED], WORDED)]
        # One step gone is both skipped and missing, and the last one gone is an early end.
        right = {"skipped", "missing", "early end"} if fault in ("skipped", "missing") else {fault}
        figures = [
            f"{auc(scores, found):.3f}",
            f"{auc(rarity(clean), rarity(faulty)):.3f}",
            f"{1 - new.mean():.0%}",
            f"{auc(scores, found[new]):.3f}",
            f"{np.mean([word in right for word in words]):.0%}",
        ]
        print("|", " | ".join([name, fault, *figures]), "|", flush=True)


def outcome(name, episodes):
    """Five-fold AUC of logistic regression for a loan's approval, from its first steps."""
    approved = [any("A_APPROVED" in step for step in episode) for episode in episodes]
    beginnings = [episode[:FIRST_STEPS] for episode in episodes]
    scores = [
        cross_val_score(
            make_pipeline(features, LogisticRegression(solver="newton-cholesky")),
            beginnings,
            approved,
            cv=KFold(shuffle=True, random_state=0),
            scoring="roc_auc",
        )
        for features in (CountVectorizer(analyzer=list), EpisodeFeatures())
    ]
    figures = [f"{own.mean():.4f}" for own in scores] + [f"{np.sum(scores[1] > scores[0])} of 5"]
    print("|", " | ".join([f"{name} ({len(episodes):,})", *figures]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real logs")
    folder = parser.parse_args().data
    corpora = {name: actlang.read(folder / p, action="concept:name") for name, p in LOGS.items()}
    print("| Log | Fault | AUC | Rarity of the path | A real path | AUC of the rest | Named |")
    for name, corpus in corpora.items():
        faults(name, corpus)
    print("| Loans | Plain counts | EpisodeFeatures | Folds won |")
    loans = list(corpora["BPIC 2012"])
    outcome("All", loans)
    outcome("Still open", [loan for loan in loans if len(loan) > FIRST_STEPS])


if __name__ == "__main__":
    main()
