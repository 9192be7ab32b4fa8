"""What was read, for a person to check."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.labels import label_text

SHOWN = 10
LEFT_OUT = {
    "skipped": "rows with a blank cell",
    "empty": "episodes without an action",
    "dropped": "events of dropped actions",
    "collapsed": "repeats",
}


def summarize(corpus: Corpus) -> dict[str, Any]:
    """Columns, ordering, ties, counts and a sample episode, as plain JSON values."""
    survey, head = corpus.survey(), corpus.head()
    frequencies, median, lengths = survey.frequencies, survey.median_length(), head.lengths
    typical = int(np.argmax(lengths >= max(median, 2)))
    sample = head.actions[head.offsets[typical] :][: min(lengths[typical], SHOWN)]
    return {
        **corpus.source,
        "episodes": len(corpus),
        "events": corpus.events,
        "actions": len(corpus.labels),
        "states": len(corpus.state_labels),
        "attributes": list(head.attributes),
        "seen_once": int(np.count_nonzero(frequencies == 1)),
        "repeats": survey.repeats,
        "length": {"min": min(survey.lengths), "median": median, "max": max(survey.lengths)},
        "most_frequent": {
            label_text(corpus.labels[code]): int(frequencies[code])
            for code in np.argsort(-frequencies, kind="stable")[:SHOWN]
        },
        "sample": {
            "episode": typical if head.episode_ids is None else head.episode_ids[typical],
            "length": int(lengths[typical]),
            "start": [label_text(corpus.labels[code]) for code in sample],
        },
    }


def summary_rows(summary: Mapping[str, Any]) -> dict[str, str]:
    """What `summarize` found, as headed lines of text."""
    files, length, sample = summary.get("files", []), summary["length"], summary["sample"]
    order = summary.get("order", "")
    if "ties" in summary:
        order += f"; {summary['moved']:,} rows moved; {summary['ties']:,} ties kept in file order"
    if "gap" in summary:
        order += f"; split at gaps over {summary['gap']}"
    columns, refused = summary.get("columns", {}), summary.get("left_out", {})
    top = list(summary["most_frequent"].items())[:5]
    more = " > ..." if sample["length"] > len(sample["start"]) else ""
    rows = {
        "Read": f"{len(files):,} files, from {files[0]}" if len(files) > 1 else "".join(files),
        "Columns": ", ".join(f"{role} = {' + '.join(names)}" for role, names in columns.items()),
        "Order": order,
        "Skipped": ", ".join(f"{summary[k]:,} {v}" for k, v in LEFT_OUT.items() if summary.get(k)),
        "Left out": f"{len(refused):,} of the files. " * bool(refused)
        + _some([f"{name}: {why}" for name, why in refused.items()], "; "),
        "Episodes": f"{summary['episodes']:,}, of {length['min']:,} to {length['max']:,} events "
        f"(median {length['median']:,g})",
        "Fields": _some(summary["attributes"], ", "),
        "Events": f"{summary['events']:,}; {summary['repeats'] / summary['events']:.0%} repeat "
        "the action before",
        "Actions": f"{summary['actions']:,}; {summary['seen_once']:,} seen only once",
        "Frequent": ", ".join(f"{label} ({count / summary['events']:.0%})" for label, count in top),
        "Sample": f"episode {sample['episode']}: {' > '.join(sample['start'])}{more}",
    }
    return {name: text for name, text in rows.items() if text}


def _some(items: list[str], separator: str) -> str:
    rest = len(items) - SHOWN
    return separator.join(items[:SHOWN]) + f" and {rest:,} more" * (rest > 0)
