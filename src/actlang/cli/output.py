"""Results as text for a person, or as JSON."""

import json
from collections.abc import Iterable, Mapping
from typing import Any


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def emit(result: object, lines: Iterable[str], as_json: bool) -> None:
    """Print `result` as JSON, or else `lines`."""
    print(json.dumps(result, indent=2) if as_json else "\n".join(map(printable, lines)))


def summary_lines(summary: Mapping[str, Any]) -> list[str]:
    """What `summarize` found."""
    files, length, sample = summary["files"], summary["length"], summary["sample"]
    order = summary["order"]
    if "ties" in summary:
        order += f"; {summary['moved']:,} rows moved; {summary['ties']:,} ties kept in file order"
    columns = summary.get("columns", {})
    top = list(summary["most_frequent"].items())[:5]
    more = " > ..." if sample["length"] > len(sample["start"]) else ""
    rows = {
        "Read": files[0] if len(files) == 1 else f"{len(files):,} files, from {files[0]}",
        "Columns": ", ".join(f"{role} = {' + '.join(names)}" for role, names in columns.items()),
        "Order": order,
        "Skipped": f"{summary['skipped']:,} rows with a blank cell" if "skipped" in summary else "",
        "Episodes": f"{summary['episodes']:,}, of {length['min']:,} to {length['max']:,} events "
        f"(median {length['median']:,g})",
        "Events": f"{summary['events']:,}; {summary['repeats'] / summary['events']:.0%} repeat "
        "the action before",
        "Actions": f"{summary['actions']:,}; {summary['seen_once']:,} seen only once",
        "Frequent": ", ".join(f"{label} ({count / summary['events']:.0%})" for label, count in top),
        "Sample": f"episode {sample['episode']}: {' > '.join(sample['start'])}{more}",
    }
    return [f"{name:<9} {text}" for name, text in rows.items() if text]
