"""What a user of pandas and gensim runs in place of `actlang fit`.

Usage: peer_script.py LOG OUTPUT EPISODE ACTION TIME WORKERS MODE
"""

import sys
from pathlib import Path

import pandas as pd
from gensim.models import Word2Vec

SETTINGS = {
    "sg": 1,
    "window": 2,
    "negative": 5,
    "sample": 0,
    "ns_exponent": 1,
    "shrink_windows": False,
    "min_count": 1,
    "vector_size": 32,
    "epochs": 5,
}

if __name__ == "__main__":
    log, output, episode, action, time, workers, mode = sys.argv[1:]
    table = pd.read_csv(log, usecols=[episode, action, time], keep_default_na=False)
    table[time] = pd.to_datetime(table[time], format="ISO8601", utc=True)
    episodes = table.sort_values(time, kind="stable").groupby(episode, sort=False)[action].agg(list)
    if mode == "file":
        lines = (" ".join(a.replace(" ", "_") for a in actions) for actions in episodes)
        Path(f"{output}.txt").write_text("\n".join(lines))
        model = Word2Vec(corpus_file=f"{output}.txt", workers=int(workers), **SETTINGS)
    else:
        model = Word2Vec(episodes.tolist(), workers=int(workers), **SETTINGS)
    model.wv.save(output)
