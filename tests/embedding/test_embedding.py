import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from actlang import Embedding, InputError
from actlang.embedding import geometry


@pytest.fixture
def moves():
    labels = ["walk left", "walk right", "run left", "run right", "wait"]
    return Embedding(labels, [[-1, 1, 0], [1, 1, 0], [-1, 0, 1], [1, 0, 1], [0, -1, -1]])


def test_similar_and_analogy(moves):
    assert moves.similar("walk left", 1) == [("run left", pytest.approx(0.5))]
    assert [label for label, _ in moves.similar("wait", allowed={"run left"})] == ["run left"]
    assert moves.analogy("walk left", "walk right", "run left", 1) == [
        ("run right", pytest.approx(1))
    ]


def test_an_unknown_label_suggests_close_ones(moves):
    with pytest.raises(InputError, match="Did you mean 'walk left'"):
        moves.similar("Walk lfet")


def test_retired_labels_are_no_longer_neighbours(moves):
    rest = moves.without(["run left"])
    assert rest.similar("walk left") == moves.similar("walk left")[1:]


def test_a_label_is_never_a_row_number():
    embedding = Embedding(["2", "0", "1", "007"], [[2], [0], [1], [7]])
    assert embedding.select(range(3)).vectors.ravel().tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="Unknown label 7"):
        embedding.select([7])
    assert embedding.select([3], missing="zero").vectors.tolist() == [[0]]
    assert embedding.select([3], missing="mean").vectors.tolist() == [[2.5]]


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("size", [50, 3000])
def test_nearest_matches_brute_force(metric, masked, size):
    random = np.random.default_rng(0)
    vectors, queries = random.normal(size=(size, 4)), random.normal(size=(20, 4))
    mask = random.random((20, size)) < 0.5 if masked else None
    distances = np.where(True if mask is None else mask, cdist(queries, vectors, metric), np.inf)
    rows, scores = Embedding(range(size), vectors).nearest(queries, 3, allowed=mask, metric=metric)
    np.testing.assert_array_equal(rows, np.argsort(distances)[:, :3])
    found = 1 - scores if metric == "cosine" else scores
    assert found == pytest.approx(np.sort(distances)[:, :3], abs=1e-5)


def test_nearest_never_returns_a_forbidden_row(moves):
    rows, scores = moves.nearest([1, 1, 0], 2, allowed=["wait"])
    assert rows.tolist() == [[4, -1]]
    assert np.isnan(scores[0, 1])


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_clusters_and_projections_keep_blobs_apart(method):
    blobs = np.repeat(np.arange(3), 15)
    noise = np.random.default_rng(0).normal(0, 0.05, (45, 6))
    embedding = Embedding(range(45), np.eye(6)[blobs] + noise)
    assert embedding.clusters(3).tolist() == blobs.tolist()
    assert Embedding(range(45), embedding.project(method)).clusters(3).tolist() == blobs.tolist()


@pytest.mark.parametrize("shape", [(40, 6), (3, 6), (5, 1100)])
def test_pca_matches_scikit_learn(shape):
    vectors = np.random.default_rng(0).normal(3, size=shape).astype(np.float32)
    found = Embedding(range(shape[0]), vectors).project("pca")
    assert found == pytest.approx(PCA(2, svd_solver="full").fit_transform(vectors), abs=1e-3)


def test_exact_tsne_keeps_neighbours_as_well_as_scikit_learn(monkeypatch):
    random = np.random.default_rng(0)
    vectors = random.normal(random.normal(size=(12, 8))[np.arange(300) % 12], 0.6)
    embedding = Embedding(range(300), vectors)
    exact = trustworthiness(vectors, embedding.project("tsne"))
    monkeypatch.setattr(geometry, "EXACT_TSNE_ROWS", 0)
    assert exact > trustworthiness(vectors, embedding.project("tsne")) - 0.005
    assert exact > trustworthiness(vectors, embedding.project("pca")) + 0.03


@pytest.mark.parametrize("size", [4, 200])
def test_tsne_takes_equal_vectors(size):
    kinds = np.arange(size) % 2
    points = Embedding(range(size), np.eye(3)[kinds]).project("tsne")
    distances = cdist(points, points)
    same = kinds[:, None] == kinds
    assert distances[same].max() < distances[~same].min()


def test_controls_and_normalising():
    assert Embedding.one_hot(["a", "b"]).vectors.tolist() == [[1, 0], [0, 1]]
    random = Embedding.random(range(200), 5, seed=1)
    assert random.vectors.mean() == pytest.approx(0.5, abs=0.05)
    assert np.linalg.norm(random.normalized().vectors, axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("labels", "vectors"), [(["a", "a"], [[1], [2]]), (["a"], [[1], [2]]), (["a"], [[np.nan]])]
)
def test_inconsistent_embeddings_are_refused(labels, vectors):
    with pytest.raises(InputError):
        Embedding(labels, vectors)


FORKING = """
import multiprocessing, actlang
embedding = actlang.Embedding.random(range(2000), 4)
embedding.clusters(3)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(embedding.clusters, [3]).get(timeout=60).max())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is only safe on Linux")
def test_a_forked_child_can_cluster_after_its_parent_has():
    threads = os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", FORKING], env=threads) == b"2\n"
