"""What a page may hold of a log. Pages get passed on, so personal data goes in only if named."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from actlang.analysis.comparison import POOLED, SMALLEST_GROUP, attributes_of, categories
from actlang.analysis.maps import Colouring
from actlang.corpus.corpus import Corpus
from actlang.corpus.schema.columns import matching
from actlang.errors import InputError, listing, suggestion
from actlang.labels import Label, id_text, label_text
from actlang.limits import PAGE_ATTRIBUTES

EMAIL_ADDRESS = re.compile(r"[\w.+'-]{1,64}(?:@|%40)(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}(?!\w)")
PERSONAL_VALUE = re.compile(
    rf"{EMAIL_ADDRESS.pattern}|^\d{{1,3}}(\.\d{{1,3}}){{3}}\b|^\+\d[\d -]{{7,}}"
)
"""An e-mail address, an IP address or an international telephone number."""
PERSONAL_HEADING = re.compile(
    r"""^(case:)?name$ | e-?mail | phone | address | birth | passport | iban
    | (?<![a-z]) (ip|ssn|dob|login) (?![a-z])
    | (first|last|full|sur|given|family|nick|display|user|customer|client|contact|patient
       |employee|person|player|student|member) [ _.-]? name""",
    re.IGNORECASE | re.VERBOSE,
)
ROLE_HEADING = re.compile(
    r"user|customer|client|patient|player|owner|agent|assignee|author|manager|resource|responsible",
    re.IGNORECASE,
)
"""A column with such a heading is personal if its values look like names."""
NAME_OF_A_PERSON = re.compile(r"[^\W\d_]{2,}(,? [^\W\d_][^\d_]*)(#\d+)?")
"""Words without digits, as in "Ada Lovelace". An id that a program made has digits."""
JSON_TEXT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
IDS_INSPECTED = 10_000
"""So many ids decide for their column. An e-mail address among the rest is still masked."""


class Privacy:
    """Decides which columns of a log go into the page, and hides e-mail addresses elsewhere.

    Args:
        corpus: The episodes that the page is made from, or None for vectors alone.
        labels: The actions of the vectors.
        named: Columns that the user asked for. They go in as they are, whatever they hold.
    """

    def __init__(
        self, corpus: Corpus | None, labels: Sequence[Label], named: Sequence[str]
    ) -> None:
        self.attributes: dict[str, Colouring] = {}
        """The attributes that go in, each as groups of episodes."""
        self.left_out: dict[str, str] = {}
        """The other columns, each with the reason."""
        self.hides_ids = False
        self._stand_ins: dict[str, str] = {}
        roles = {} if corpus is None else corpus.source.get("columns", {})
        attributes = {} if corpus is None else attributes_of(corpus)
        id_columns, action_columns = (roles.get(role) or [role] for role in ("episode", "action"))
        self._named = _find_columns(named, [*attributes, *id_columns, *action_columns])
        if self._named.intersection(action_columns):
            labels = labels if corpus is None else [*labels, *corpus.labels]
            self._allow(spell(label) for label in labels for spell in (label_text, id_text))
        if corpus is None:
            return
        for name in sorted(attributes, key=lambda name: name not in self._named):
            self._consider_attribute(name, attributes[name])
        if corpus.episode_ids is not None:
            self._consider_ids(id_columns, corpus.episode_ids.tolist())

    def masked(self, text: str) -> str:
        """Replace each e-mail address by a stand-in, which is the same wherever it occurs."""
        if "@" not in text and "%40" not in text:
            return text
        return EMAIL_ADDRESS.sub(lambda address: self._stand_in(address[0]), text)

    def masked_json(self, data: object) -> str:
        """Write a page's data as JSON, with every text in it `masked`."""
        write = partial(json.dumps, separators=(",", ":"), allow_nan=False)
        text = write(data)
        if "@" not in text and "%40" not in text:
            return text
        return JSON_TEXT.sub(lambda quoted: write(self.masked(json.loads(quoted[0]))), text)

    def _stand_in(self, address: str) -> str:
        return self._stand_ins.setdefault(address, f"[address {len(self._stand_ins) + 1}]")

    def _allow(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._stand_ins |= {address: address for address in EMAIL_ADDRESS.findall(text)}

    def _consider_attribute(self, name: str, values: np.ndarray) -> None:
        groups = Colouring(*categories(values, name))
        if name in self._named:
            self._allow(groups.names)
            self.attributes[name] = groups
        elif reason := self._reason_against(name, groups):
            self.left_out[name] = reason
        elif len(groups.names) > 1:
            self.attributes[name] = groups

    def _reason_against(self, name: str, groups: Colouring) -> str | None:
        of_people = ROLE_HEADING.search(name) and _mostly_names(groups.names)
        if of_people or _looks_personal([name], groups.names):
            return "looks personal"
        if POOLED in groups.names or len(groups.names) > max(2, len(groups.codes) / SMALLEST_GROUP):
            return "many values"
        if len(self.attributes) >= PAGE_ATTRIBUTES:
            return f"past the first {PAGE_ATTRIBUTES}"
        return None

    def _consider_ids(self, columns: Sequence[str], ids: list[str]) -> None:
        if self._named.issuperset(columns):
            self._allow(map(str, ids))
            return
        texts = list(map(str, ids[:IDS_INSPECTED]))
        self.hides_ids = _looks_personal(columns, texts) or _mostly_names(texts)
        if self.hides_ids:
            self.left_out[" + ".join(columns)] = "looks personal, so episodes are numbered"


def column_rows(included: Iterable[str], left_out: Mapping[str, str]) -> dict[str, str]:
    """Say which columns went into a page and which did not, as lines under their headings."""
    rows = {"Included": ", ".join(included) or "no attribute of the episodes"}
    if left_out:
        listed = ", ".join(f"{name} ({reason})" for name, reason in left_out.items())
        rows["Withheld"] = f"{listed}. To put one in, name it with --with-column."
    return rows


def _looks_personal(headings: Iterable[str], values: Iterable[str]) -> bool:
    return any(map(PERSONAL_HEADING.search, headings)) or any(map(PERSONAL_VALUE.search, values))


def _mostly_names(values: Sequence[str]) -> bool:
    return len(list(filter(NAME_OF_A_PERSON.fullmatch, values))) > len(values) / 2


def _find_columns(named: Sequence[str], known: list[str]) -> set[str]:
    found = set()
    for name in named:
        if not (places := matching(str(name), known)):
            raise InputError(
                f"The page cannot include the column {name!r}.{suggestion(str(name), known)} "
                f"It can include {listing(known)}. Others vary within an episode."
            )
        found.add(known[places[0]])
    return found
