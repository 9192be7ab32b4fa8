"""Figure 5 of the Act2Vec paper, from 424 professional games, beside a shuffled control.

    python experiments/starcraft_map.py DATA_FOLDER

The games are 2019 tournament replays from ZephyrBlu/sc2-replay-analysis. A command's race is that
of the players who give it. Its kind is read from its name, by the rules below.
"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import actlang
from actlang.analysis import plot, purity, shuffle
from actlang.analysis.usage import too_rare, usage
from actlang.files import atomic

LOG = "sc2/commands.parquet"
DROP = ["RightClick", ""]  # Two thirds of all commands, and those that have no name.
SEED = 0
ACT2VEC = {"context": "actions", "dim": 32, "window": 2, "seed": SEED}
SHUFFLES = 5
OWN_SHARE = 0.9  # A command belongs to the race that gives this share of it.
KINDS = {
    "train": "Train|WarpIn|Morph|Build(Hellion|BattleHellion|SiegeTank|Thor|WidowMine)",
    "build": "Build|UpgradeTo",
    "research": "Research|Upgrade|Evolve",
    "effect": "",
}
PICTURE = Path(__file__).parents[1] / "docs/images/starcraft-map.png"


def races_of(corpus):
    """The race of each command that is not too rare to place."""
    races = ("Protoss", "Terran", "Zerg")
    given = np.array([usage(corpus)[corpus.attributes["race"] == r].sum(axis=0) for r in races])
    return {
        label: races[own.argmax()] if own.max() >= OWN_SHARE * own.sum() else "shared"
        for label, own, rare in zip(corpus.labels, given.T, too_rare(corpus), strict=True)
        if not rare
    }


def kinds_of(races, race):
    return {
        label: next(kind for kind, pattern in KINDS.items() if re.match(pattern, label))
        for label in races
        if races[label] == race
    }


def main():
    corpus = actlang.read(Path(sys.argv[1], LOG), drop=DROP)
    logs = [corpus, *(shuffle(corpus, seed) for seed in range(SHUFFLES))]
    real, *controls = (actlang.fit(log, **ACT2VEC) for log in logs)
    races = races_of(corpus)
    questions = {"Race": {label: race for label, race in races.items() if race != "shared"}}
    questions |= {f"Kind, within {r}": kinds_of(races, r) for r in ("Terran", "Protoss", "Zerg")}

    print("| Purity | Commands | Real order (95%) | Shuffled (range) | Chance |")
    print("|---|---|---|---|---|")
    for question, labels in questions.items():
        found = purity(real, labels)
        shuffled = [purity(control, labels).value for control in controls]
        print(
            f"| {question} | {found.actions} | {found.value:.2f} ({found.low:.2f} to "
            f"{found.high:.2f}) | {np.mean(shuffled):.2f} ({min(shuffled):.2f} to "
            f"{max(shuffled):.2f}) | {found.chance:.2f} |"
        )

    figure, axes = plt.subplots(1, 2, figsize=(14, 6.4), layout="constrained")
    panels = {"All races": races, "Terran alone": kinds_of(races, "Terran")}
    figure.suptitle("StarCraft II commands, from 424 professional games", size=15)
    figure.supxlabel("2019 tournament replays, via ZephyrBlu/sc2-replay-analysis", size=8, c="grey")
    for ax, title in zip(axes, panels, strict=True):
        ax.set_title(title)
    for ax, labels in zip(axes, panels.values(), strict=True):
        plot(real.select(labels), labels=labels, names=40, ax=ax, seed=SEED)
    with atomic(PICTURE) as temporary:
        figure.savefig(temporary, format="png", dpi=110)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
