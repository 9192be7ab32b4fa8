"""What was read, for a person to check."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from actlang.corpus.survey import Survey
from actlang.labels import Label, label_text

SHOWN = 10
LEFT_OUT = {
    "skipped": "rows with a blank cell",
    "blank_rows": "empty rows",
    "headers": "repeated headers",
    "empty": "episodes without an action",
    "dropped": "events of dropped actions",
    "collapsed": "repeats",
}
FILLED_IN = {
    "blank_rewards": "blank rewards, as 0",
    "blank_states": "blank states, as a state of their own",
}
COUNTED = {*LEFT_OUT, *FILLED_IN, "rows", "ties", "moved", "ended"}
"""The entries of a corpus's `source` that add up."""


class Episodes(Protocol):
    """What a summary needs of some episodes in memory."""

    @property
    def lengths(self) -> np.ndarray: ...
    @property
    def offsets(self) -> np.ndarray: ...
    @property
    def actions(self) -> np.ndarray: ...
    @property
    def episode_ids(self) -> np.ndarray | None: ...
    @property
    def attributes(self) -> Mapping[str, np.ndarray]: ...


class Log(Protocol):
    """What a summary needs of a whole log. A Corpus has it."""

    @property
    def labels(self) -> tuple[Label, ...]: ...
    @property
    def state_labels(self) -> tuple[Label, ...]: ...
    @property
    def source(self) -> Mapping[str, Any]: ...
    def survey(self) -> Survey: ...
    def head(self) -> Episodes: ...


def merged_sources(
    first: Mapping[str, Any], second: Mapping[str, Any], *, replace: bool = True
) -> dict[str, Any]:
    """Join two accounts of how a log was read. With `replace`, the second wins where they clash."""
    merged = {**first, **second} if replace else {**second, **first}
    for name in first.keys() & second.keys():
        if name in COUNTED:
            merged[name] = first[name] + second[name]
        elif name == "left_out":
            merged[name] = {**first[name], **second[name]}
        elif name == "notes":
            merged[name] = list(dict.fromkeys([*first[name], *second[name]]))
    return merged


def summarize(corpus: Log) -> dict[str, Any]:
    """Return the columns, ordering, ties, counts and a sample episode, as plain JSON values."""
    survey, head = corpus.survey(), corpus.head()
    frequencies, median, lengths = survey.frequencies, survey.median_length(), head.lengths
    typical = int(np.argmax(lengths >= max(median, 2)))
    sample = head.actions[head.offsets[typical] :][: min(lengths[typical], SHOWN)]
    return {
        **corpus.source,
        "episodes": survey.lengths.total(),
        "events": survey.events,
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
    """Return what `summarize` found, as headed lines of text."""
    files, length, sample = summary.get("files", []), summary["length"], summary["sample"]
    columns, refused = summary.get("columns", {}), summary.get("left_out", {})
    reasons = _some([f"{name}: {why}" for name, why in refused.items()], "; ")
    top = list(summary["most_frequent"].items())[:5]
    more = " > ..." if sample["length"] > len(sample["start"]) else ""
    rows = {
        "Read": f"{len(files):,} files, from {files[0]}" if len(files) > 1 else "".join(files),
        "Columns": ", ".join(f"{role} = {' + '.join(names)}" for role, names in columns.items()),
        "Order": _order(summary),
        "Skipped": _counted(summary, LEFT_OUT),
        "Read as": _counted(summary, FILLED_IN),
        "Left out": f"{len(refused):,} of the files. {reasons}" if refused else "",
        "Note": " ".join(summary.get("notes", ())),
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


def _order(summary: Mapping[str, Any]) -> str:
    parts = [summary.get("order", "")]
    if "ties" in summary:
        how = "kept in file order"
        if ", then " in parts[0]:
            how = "in time"
        elif summary.get("newest_first"):
            how = "reversed, as the rows run newest first"
        parts += [f"{summary['moved']:,} rows moved", f"{summary['ties']:,} ties {how}"]
    if summary.get("ties_by_action"):
        parts.append("the ties seem to be sorted by action")
    if gap := summary.get("gap"):
        parts.append(
            "split where steps restart" if gap == "restart" else f"split at gaps over {gap}"
        )
    if ended := summary.get("ended"):
        parts.append(f"split {ended:,} times after a terminated or truncated step")
    return "; ".join(parts)


def _counted(summary: Mapping[str, Any], kinds: Mapping[str, str]) -> str:
    return ", ".join(f"{summary[key]:,} {what}" for key, what in kinds.items() if summary.get(key))


def _some(items: list[str], separator: str) -> str:
    shown = separator.join(items[:SHOWN])
    return shown if len(items) <= SHOWN else f"{shown} and {len(items) - SHOWN:,} more"
