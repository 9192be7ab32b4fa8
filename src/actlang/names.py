"""Titles for actions whose labels are ids: where they come from, and how they are saved."""

from __future__ import annotations

import csv
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from actlang.errors import InputError, listing
from actlang.files import PathLike, as_path
from actlang.labels import Label, Named, as_label, as_labels, id_text, named

Names: TypeAlias = "Mapping[Any, object] | PathLike"
"""A mapping (or pandas Series) from id to title, or a CSV file whose rows start with the two."""
SEPARATORS = ",;\t|"
"""What may separate the cells of a table, in a file of titles or in any other."""


def with_names(labels: Sequence[Label], names: Names) -> tuple[Label, ...]:
    """Give each label its title. The results still equal the ids, and print as the titles.

    A label without a title stays as it is. Where two would print alike, the id is added.

    >>> [str(label) for label in with_names([1, 2, 3, 4], {1: "Up", 2: "Heat", 3: "Heat"})]
    ['Up', 'Heat (2)', 'Heat (3)', '4']
    """
    texts = {id_text(action): str(action) for action in _actions(labels)}
    titles = {}
    for key, title in _pairs(names, texts):
        missing = title is None or str(title).strip() in ("", "nan", "<NA>")
        if not missing and (text := id_text(as_label(key))) in texts:
            titles[text] = str(title)
    if not titles:
        raise InputError(
            f"names has a title for no action of this log, such as {listing(texts, 3)}. "
            "A file of names has two columns: the id, then the title."
        )
    uses = Counter((texts | titles).values())
    for text, title in titles.items():
        if uses[title] > 1 or (title in texts and title != text):
            titles[text] = f"{title} ({text})"
    return tuple(_titled(label, titles) for label in labels)


def pack_labels(labels: Sequence[Label]) -> dict[str, object]:
    """Return the entries of a saved file's header that hold labels and their titles."""
    titles = {id_text(a): a.name for a in _actions(labels) if isinstance(a, Named)}
    return {"labels": labels, "names": titles} if titles else {"labels": labels}


def unpack_labels(header: Mapping[str, Any]) -> tuple[Label, ...]:
    """Read back what `pack_labels` put in a header."""
    labels = as_labels(header["labels"])
    if "names" not in header:
        return labels
    titles = {text: str(title) for text, title in header["names"].items()}
    return tuple(_titled(label, titles) for label in labels)


def readings(lines: Sequence[str], *, skip_spaces: bool = False) -> Iterator[list[list[str]]]:
    """Yield the rows of a CSV file once for each separator, with their cells stripped.

    With `skip_spaces`, a quote opens a cell even if spaces stand before it.

    >>> [rows[0] for rows in readings(["1; Heat"])][:2]
    [['1; Heat'], ['1', 'Heat']]
    """
    for separator in SEPARATORS:
        table = csv.reader(lines, delimiter=separator, skipinitialspace=skip_spaces)
        yield [[cell.strip() for cell in row] for row in table]


def _actions(labels: Iterable[Label]) -> Iterator[str | int]:
    """Yield the single actions, taking sequences apart."""
    for label in labels:
        if isinstance(label, tuple):
            yield from _actions(label)
        else:
            yield label


def _titled(label: Label, titles: Mapping[str, str]) -> Label:
    if isinstance(label, tuple):
        return tuple(_titled(part, titles) for part in label)
    title = titles.get(id_text(label))
    return label if title is None else named(label, title)


def _pairs(names: Names, known: Container[str]) -> Iterable[tuple[object, object]]:
    if isinstance(names, str | os.PathLike):
        return _read_pairs(names, known)
    if not hasattr(names, "items"):
        raise InputError("names must map each id to its title, or be a CSV file that does.")
    return names.items()


def _read_pairs(path: PathLike, known: Container[str]) -> list[tuple[str, str]]:
    """Read the first two columns, with the separator under which most rows start with an id."""
    try:
        with as_path(path).open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        found = [
            [(row[0], row[1]) for row in rows if len(row) >= 2 and row[0] in known]
            for rows in readings(lines)
        ]
    except UnicodeError as error:
        raise InputError(f"{path}: The file of names is not UTF-8 text. Save it so.") from error
    except (OSError, csv.Error) as error:
        raise InputError(f"Cannot read the names in {path}: {error}.") from error
    return max(found, key=len)
