"""What was read, for a person to check."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.labels import label_text

SHOWN = 10


def summarize(corpus: Corpus) -> dict[str, Any]:
    """Columns, ordering, ties, counts and a sample episode, as plain JSON values."""
    frequencies, lengths = corpus.frequencies(), corpus.lengths
    repeats = corpus.actions[1:] == corpus.actions[:-1]
    starts = corpus.offsets[1:-1]
    repeats[starts[(starts > 0) & (starts < corpus.events)] - 1] = False
    typical = int(np.argmax(lengths >= max(np.median(lengths), 2)))
    sample = corpus.actions[corpus.offsets[typical] :][: min(lengths[typical], SHOWN)]
    return {
        **corpus.source,
        "episodes": len(corpus),
        "events": corpus.events,
        "actions": len(corpus.labels),
        "states": len(corpus.state_labels),
        "seen_once": int(np.count_nonzero(frequencies == 1)),
        "repeats": int(np.count_nonzero(repeats)),
        "length": {
            "min": int(lengths.min()),
            "median": float(np.median(lengths)),
            "max": int(lengths.max()),
        },
        "most_frequent": {
            label_text(corpus.labels[code]): int(frequencies[code])
            for code in np.argsort(-frequencies, kind="stable")[:SHOWN]
        },
        "sample": {
            "episode": typical if corpus.episode_ids is None else corpus.episode_ids[typical],
            "length": int(lengths[typical]),
            "start": [label_text(corpus.labels[code]) for code in sample],
        },
    }
