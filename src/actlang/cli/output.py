"""Results as text for a person, or as JSON."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from actlang.display import headed


def printable(text: str) -> str:
    """Spell out the control characters in a user's text, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def emit(result: object, lines: Iterable[str], as_json: bool) -> None:
    """Print `result` as JSON, or else `lines`."""
    print(json.dumps(result, indent=2) if as_json else "\n".join(map(printable, lines)))


def summary_lines(summary: Mapping[str, Any]) -> list[str]:
    """Return what `summarize` found as lines to print."""
    from actlang.corpus.summary import summary_rows

    return headed(summary_rows(summary))
