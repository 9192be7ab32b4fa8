"""Figure 4a-b of the Act2Vec paper: maps of sequences of two and three navigation actions.

Two claims are measured, and set against the same log with each episode's actions shuffled:
- symmetry: the correlation between the distance of two sequences and that of their mirror images;
- clusters: the share of the vectors' variance that is explained by what a sequence does, that is,
  by its number of steps forward and its net turn; and the silhouette of k-Exp's clusters.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.metrics import silhouette_score

import actlang
from actlang.files import make_folder

ACT2VEC = {"context": "actions", "dim": 5, "window": 2, "negatives": 5}
REPEATS = 99
ARROWS = {"forward": "↑", "left": "←", "right": "→"}
MIRROR = {"forward": "forward", "left": "right", "right": "left"}
MEASURES = ("symmetry", "explained by motion", "silhouette")
SHIFTS = sorted(
    itertools.product(range(-4, 5), repeat=2), key=lambda at: np.hypot(2 * at[0], at[1])
)
"""Where a label may go, nearest first."""


def fit(corpus, k, overlap=False):
    # A fixed penalty, the same for the real log and for its controls.
    embedding = actlang.fit(corpus, ngram=k, overlap=overlap, l2=2.5, progress=False, **ACT2VEC)
    return embedding.select(itertools.product(ARROWS, repeat=k), missing="mean")


def clusters(embedding):
    return embedding.clusters(int(np.ceil(len(embedding) ** 0.5)))


def measure(embedding):
    vectors = embedding.vectors - embedding.vectors.mean(axis=0)
    mirrored = embedding.select([[MIRROR[a] for a in label] for label in embedding.labels])
    motion = np.array(
        [(s.count("forward"), s.count("left") - s.count("right"), 1) for s in embedding.labels]
    )
    residual = vectors - motion @ np.linalg.lstsq(motion, vectors)[0]
    return (
        np.corrcoef(pdist(vectors), pdist(mirrored.vectors))[0, 1],
        1 - (residual**2).sum() / (vectors**2).sum(),
        silhouette_score(vectors, clusters(embedding)),
    )


def compare(corpus, k, overlap):
    random = np.random.default_rng(0)
    shuffled, resampled = [], []
    for _ in range(REPEATS):
        control = actlang.Corpus.from_episodes(map(random.permutation, corpus))
        shuffled.append(measure(fit(control, k, overlap)))
        picks = random.integers(len(corpus), size=len(corpus))
        resampled.append(measure(fit(corpus.select(picks), k, overlap)))
    real = measure(fit(corpus, k, overlap))
    for at, name in enumerate(MEASURES):
        again, null = np.array(resampled)[:, at], np.array(shuffled)[:, at]
        low, high, null_low, null_high = np.percentile([again, null], [2.5, 97.5], axis=1).T.ravel()
        print(
            f"k={k} {name:<20} {real[at]:5.2f} (resampled {low:.2f} to {high:.2f}); "
            f"shuffled {null.mean():5.2f} ({null_low:.2f} to {null_high:.2f}); "
            f"p = {(1 + (null >= real[at]).sum()) / (1 + REPEATS):.2f}"
        )


def draw(corpus, overlap, path):
    figure = Figure(figsize=(12, 5), layout="constrained")
    for axes, k in zip(figure.subplots(1, 2), (2, 3), strict=True):
        embedding = fit(corpus, k, overlap)
        points = embedding.project("pca")
        axes.scatter(*points.T, c=[f"C{group}" for group in clusters(embedding)], s=30)
        box = np.ptp(points, axis=0) * (0.08, 0.05)
        taken = list(points)
        for label, point in zip(embedding.labels, points, strict=True):
            places = (point + box * shift for shift in SHIFTS)
            taken.append(next(p for p in places if (abs(p - taken) > 0.85 * box).any(axis=1).all()))
            axes.annotate(
                "".join(ARROWS[action] for action in label),
                point,
                taken[-1],
                ha="center",
                va="center",
                arrowprops={"arrowstyle": "-", "color": "0.7", "shrinkA": 0},
            )
        axes.set(title=f"Sequences of {k}, coloured by k-means", xticks=[], yticks=[])
        axes.margins(0.15)
    figure.supxlabel("PCA of Act2Vec on the human log of Tennenholtz and Mannor", size="medium")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, default="../shared/data/navigation/human.txt")
    parser.add_argument("--out", type=Path, default="out/navigation-maps")
    parser.add_argument("--overlap", action="store_true", help="contexts share actions")
    options = parser.parse_args()
    corpus = actlang.read(options.log)
    print(corpus)
    for k in (2, 3):
        compare(corpus, k, options.overlap)
    draw(corpus, options.overlap, make_folder(options.out) / "navigation-maps.png")


if __name__ == "__main__":
    main()
