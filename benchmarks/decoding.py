"""Decoding among a million distinct 16-d action vectors: actlang's index beside brute force."""

import time

import faiss
import gymnasium
import numpy as np

from actlang import Embedding
from actlang.gym.pool import Pool
from actlang.rl.latent.decoders import make_decoder
from actlang.rl.runtime import one_thread
from actlang.rl.storage import AbsentEnv

ACTIONS, DIM, BATCH, BATCHES = 10**6, 16, 16, 60


def timed(search, batches):
    started = time.perf_counter()
    rows = np.concatenate([search(batch).ravel() for batch in batches])
    return rows, (time.perf_counter() - started) / len(rows) * 1e6


def main():
    random = np.random.default_rng(11)
    pool = Pool(AbsentEnv(gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(ACTIONS)))
    faiss.omp_set_num_threads(1)
    started = time.perf_counter()
    decoder = make_decoder(
        pool, Embedding(range(ACTIONS), random.normal(size=(ACTIONS, DIM))), None
    )
    print(f"built in {time.perf_counter() - started:.1f} s; own recall {decoder.search.recall:.3f}")
    points = decoder.catalogue.points
    half_squares, flat = (points**2).sum(axis=1) / 2, faiss.IndexFlatL2(DIM)
    flat.add(points)
    batches = random.normal(0, 0.5, (BATCHES, BATCH, DIM)).clip(-1, 1).astype(np.float32)
    exact, by_faiss = timed(lambda batch: flat.search(batch, 1)[1], batches)
    _, by_numpy = timed(lambda batch: (batch @ points.T - half_squares).argmax(axis=1), batches)
    found, ours = timed(lambda batch: decoder.decode(batch, None), batches)
    print(f"microseconds a query: NumPy {by_numpy:.0f}, FAISS flat {by_faiss:.0f}, ours {ours:.0f}")
    print(f"{min(by_numpy, by_faiss) / ours:.1f}x faster, at recall {np.mean(found == exact):.3f}")


if __name__ == "__main__":
    with one_thread():
        main()
