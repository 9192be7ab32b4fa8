"""Scanned rows on their way to a block. Each becomes an event, or is counted as left out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine.attempt import Attempt, Findings
from actlang.corpus._engine.labels import Labels, encode, without_point_zero
from actlang.corpus._engine.scan import Share
from actlang.corpus.arrays import Arrow, texts, to_arrow, to_numpy
from actlang.corpus.schema import cells
from actlang.corpus.schema.roles import Roles
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError, listing
from actlang.sql import Connect, cursor_with


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, and what is needed to read their cells."""

    columns: Mapping[int, Arrow]
    share: Share
    table: Table
    roles: Roles
    attempt: Attempt
    connect: Connect
    first_row: int
    findings: Findings
    places: np.ndarray | None = None
    """Each row's number counted from `first_row`, once some have been left out."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def of(self, role: str) -> list[Arrow]:
        """Return a role's columns."""
        return [self.columns[at] for at in self.roles.columns.get(role, ())]

    def without(self, unwanted: np.ndarray, note: str) -> Rows:
        """Leave out some rows, and count them under `note`."""
        self.findings.notes[note] += int(np.count_nonzero(unwanted))
        kept = np.flatnonzero(~unwanted)
        columns = {at: column.filter(to_arrow(~unwanted)) for at, column in self.columns.items()}
        return replace(
            self, columns=columns, places=kept if self.places is None else self.places[kept]
        )

    def describe(self, row: int) -> str:
        """Tell a person where a row is."""
        number = self.first_row + int(row if self.places is None else self.places[row]) + 1
        if self.table.filename is None:
            return f"data row {number:,}"
        query = f"SELECT {self.table.filename} FROM {self.table.scan} LIMIT {number}"
        with cursor_with(self.connect()) as cursor:
            files = cursor.sql(query).to_arrow_table()[0].to_pylist()
        return f"data row {files.count(files[-1]):,} of {files[-1]}"

    def without_blank(self, blank: np.ndarray, role: str) -> Rows:
        """Leave out rows that lack a value for the role if that is allowed, or else refuse.

        Rows that have nothing in any role's column may always go. If there are any, only they are
        left out, and the caller looks for blanks again.
        """
        filled = (_filled(self, self.columns[at]) for at in self.roles.with_role())
        if (empty := ~reduce(np.logical_or, filled)).any():
            return self.without(empty, "blank_rows")
        if self.attempt.options.skip_blank:
            return self.without(blank, "skipped")
        rows = np.flatnonzero(blank)
        more = f" and at least {len(rows) - 1:,} more" if len(rows) > 1 else ""
        problem, remedy = "is blank or unreadable", ""
        if role == "episode" and self.roles.has_markers:
            problem = "is blank, or has a mark such as -1 for none,"
            remedy = " If the mark is an id like any other, name the column with episode=."
        elif role not in ("episode", "action"):
            remedy = f" To do without the column, pass {role}=False."
        raise InputError(
            f"The {role} column {listing(self.roles.named(role))} {problem} in "
            f"{self.describe(rows[0])}{more}. Fill the cells, or leave those rows out with "
            f"skip_blank=True (--skip-blank).{remedy}"
        )

    def with_lists(self) -> Rows:
        """Turn the text that spells lists into lists."""
        columns, separator = dict(self.columns), self.attempt.options.split
        for at in self.roles.lists:
            if not self.table.is_list(at):
                text = columns[at].cast(pa.string())
                columns[at] = (
                    cells.split_cells(text, separator) if separator else cells.parse_lists(text)
                )
            if at in self.roles.wrapped:
                columns[at] = pc.list_element(columns[at], 0)
        return replace(self, columns=columns)

    def labels(self, column: Arrow, role: str, *, keep_empty: bool = False) -> Labels:
        """Encode one of a role's columns, and note whether it spells whole numbers as 7 or 7.0."""
        labels = encode(self.connect, column, keep_empty=keep_empty)
        role = role.removeprefix("next_")
        if role in self.attempt.floats_as_whole:
            return labels.with_values(without_point_zero(labels.values))
        kinds = ["7"] if pa.types.is_integer(column.type) else _spellings(labels.values.drop_null())
        self.findings.spellings.update((role, kind) for kind in kinds)
        return labels

    def floats(self, column: Arrow, role: str) -> np.ndarray:
        """Read one of a role's columns as numbers, which are not finite where a cell holds none."""
        found = cells.numbers(column, self.roles.named(role)[0])
        self.findings.spellings[role, "0,5"] += int(found.decimal_commas)
        self.findings.spellings[role, "1,000"] += int(found.guessed_thousands)
        return found.values


def find_headers(rows: Rows, runs: tuple[Labels, np.ndarray] | None = None) -> np.ndarray | None:
    """Find the rows that repeat the header. Given ids and their starts, look at those first."""
    roles, table = rows.roles, rows.table
    stored = range(len(table.columns))
    action = roles.columns["action"][0]
    if action not in stored or table.is_list(action) or not table.is_text(action):
        return None
    if runs is None or roles.columns.get("episode", [-1])[-1] not in stored:
        runs = encode(rows.connect, rows.columns[action]), np.arange(len(rows) + 1)
    ids, starts = runs
    names = [form.format(name) for name in table.columns for form in ("{}", '"{}"')]
    if (found := ids.where(pc.is_in(ids.values, texts(names)))) is None:
        return None
    found = found.repeat(np.diff(starts))
    spelled = pc.utf8_trim(rows.columns[action].cast(pa.string()), cells.SPACES + '"')
    found &= to_numpy(pc.is_in(spelled, texts([roles.names[action]])))
    return found if found.any() else None


def _spellings(values: pa.Array) -> list[str]:
    """Tell how values are spelled: as "text", or all as whole numbers, like "7" or like "7.0"."""
    for some in (values[:1], values):  # The first value alone settles most columns.
        if pc.all(pc.match_substring_regex(some, r"^-?(0|[1-9]\d*)(\.0)?$")).as_py() is False:
            return ["text"]
    with_point = pc.unique(pc.ends_with(values, ".0")).to_pylist()
    return ["7.0" if has_point else "7" for has_point in with_point]


def _filled(rows: Rows, column: Arrow) -> np.ndarray:
    if pa.types.is_nested(column.type) or pa.types.is_temporal(column.type):
        return to_numpy(column.is_valid())
    labels = encode(rows.connect, column)
    return to_numpy(labels.values.is_valid())[labels.codes]
