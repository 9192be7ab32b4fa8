"""The role of each column in one table, from the caller's options, names and first rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from actlang.corpus.schema import columns, times
from actlang.corpus.schema.columns import FILENAME, Options
from actlang.corpus.schema.sources import Table
from actlang.sql import Connection, literal

ORDER_WORDS = re.compile("time|stamp|elapsed|since|clock|seq|position|step|eventorder|eventindex")
DURATION_WORDS = re.compile("spent|dwell|duration|respon|laten|wait|load|think|taken|timeon|total")
NUMBER = re.compile("U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE")
NATIVE = re.compile(rf"{NUMBER.pattern}|VARCHAR|BOOLEAN|DATE|TIMESTAMP[\w ]*")
"""Types that go to Arrow and back unchanged."""


@dataclass
class Layout:
    """Column positions for each role in use, and for columns that may hold the order."""

    table: Table
    roles: dict[str, list[int]]
    suspects: list[int]
    """Columns that look like times but have no usual name: never used, only checked."""
    attributes: dict[str, int] = field(default_factory=dict)
    """Columns that may describe whole episodes."""

    def names(self) -> dict[str, list[str]]:
        """Column names for each role."""
        return {
            role: [self.table.columns[at] for at in found] for role, found in self.roles.items()
        }

    @property
    def has_lists(self) -> bool:
        """Whether each row is a whole episode."""
        return self.table.is_list(self.roles["action"][0])

    def picks(self) -> list[tuple[str, int]]:
        """The SQL of all that is scanned, each with the position of its first column."""
        picks = [
            pair
            for role, found in self.roles.items()
            for pair in zip(self.picks_of(role), found, strict=False)
        ]
        picks += [(self.time_pick(at), at) for at in self.suspects]
        return picks + [(self.label_pick(at), at) for at in self.attributes.values()]

    def picks_of(self, role: str) -> list[str]:
        """SQL for a role's columns. A continuous state is one list, null if any cell is."""
        found, table = self.roles[role], self.table
        first = f"c{found[0]}"
        if self.has_lists and table.is_list(found[0]):
            if table.types[found[0]].count("[") > 1:
                return [f"{first}::FLOAT[][]"]
            plain = role != "reward" and NATIVE.fullmatch(table.types[found[0]].removesuffix("[]"))
            return [first if plain else f"{first}::{'FLOAT' if role == 'reward' else 'VARCHAR'}[]"]
        if role == "time":
            return list(map(self.time_pick, found))
        if role == "reward" and not NUMBER.fullmatch(table.types[found[0]]):
            return [self._number(found[0])]
        if role.endswith("state") and (len(found) > 1 or table.is_list(found[0])):
            cells = f"[{', '.join(map(self._number, found))}]"
            vector = cells if len(found) > 1 else f"TRY_CAST({first} AS FLOAT[])"
            sound = "len(list_filter(v, lambda x: isfinite(x))) = len(v)"
            return [f"list_transform([{vector}], lambda v: if({sound}, v, NULL))[1]"]
        return list(map(self.label_pick, found[:1] if role == "reward" else found))

    def _number(self, at: int) -> str:
        value = f"replace(trim(c{at}::VARCHAR), ',', '.')" if self.table.is_text(at) else f"c{at}"
        return f"TRY_CAST({value} AS FLOAT)"

    def label_pick(self, at: int) -> str:
        """SQL for a column that `coding.encode` can turn into text."""
        return f"c{at}" if NATIVE.fullmatch(self.table.types[at]) else f"c{at}::VARCHAR"

    def time_pick(self, at: int) -> str:
        """SQL for a column that `times.readings` can read."""
        return as_text(at) if self.table.is_text(at) else f"c{at}"


def as_text(at: int) -> str:
    """SQL for a column as trimmed text, with blank cells as NULL."""
    return f"nullif(trim(c{at}::VARCHAR), '')"


def find_layout(connection: Connection, table: Table, options: Options) -> Layout:
    """Settle every role, or explain what is missing."""
    if FILENAME in options.any_named() and FILENAME not in table.columns:
        table = _with_column(table, FILENAME, table.filename or literal(table.name), "VARCHAR")
    names = table.columns
    taken = [at for name in options.any_named() for at in columns.matching(name, names)]
    roles: dict[str, list[int]] = {}
    for role in columns.ROLES:
        if found := columns.find(role, names, options, taken):
            roles[role] = found
            taken += found
    if "action" not in roles:
        raise columns.missing("action", names)

    def all_pass(tried: list[int], test: str) -> list[int]:
        """The columns whose first values all pass, from one scan however many they are."""
        if not tried:
            return []
        texts = ", ".join(f"trim(c{at}::VARCHAR)" for at in tried)
        rows = f"SELECT [{texts}] AS texts FROM {table.scan} LIMIT 50"
        cells = f"SELECT unnest({tried}) AS place, unnest(texts) AS t FROM ({rows})"
        query = f"SELECT place FROM ({cells}) WHERE t != '' GROUP BY place HAVING bool_and({test})"
        return [at for (at,) in connection.execute(query).fetchall()]

    action = roles["action"][0]
    plural = columns.fold(names[action]).endswith("s")
    if plural and table.types[action] == "VARCHAR" and all_pass([action], "t LIKE '[%]'"):
        # A list for each episode, as a data frame writes it to CSV.
        table = _with_column(table, names[action], f"c{action}::VARCHAR[]", "VARCHAR[]")
        roles["action"] = [len(names)]
    if table.is_list(roles["action"][0]):
        whole = ("episode", "action", "state", "reward")
        lists = [r for r in whole if r in roles and (r == "episode" or table.is_list(roles[r][0]))]
        return Layout(table, {role: roles[role] for role in lists}, [])

    spare = [at for at, name in enumerate(names) if at not in taken and name]
    if options.episode is None:
        if "episode" not in roles and spare:
            raise columns.missing("episode", names)
        _add_player(roles, names, spare)
    if options.time is not None:
        return Layout(table, roles, [])

    dates = columns.find("date", names, options, taken)
    if "time" in roles:
        if all_pass(roles["time"][:1], f"regexp_full_match(t, {literal(times.CLOCK_ONLY)})"):
            roles["time"] = dates + roles["time"]
        return Layout(table, roles, [])
    if dates:
        roles["time"] = dates
    folded = {at: columns.fold(names[at]) for at in spare if at not in dates}
    tried = [at for at, name in folded.items() if not DURATION_WORDS.search(name)]
    shaped = all_pass(tried, r"regexp_matches(t, '\d.*[-/.: ].*\d')")
    dated = set(all_pass(shaped, times.is_date("t")))
    return Layout(
        table, roles, [at for at in tried if at in dated or ORDER_WORDS.search(folded[at])]
    )


def _add_player(roles: dict[str, list[int]], names: Sequence[str], spare: list[int]) -> None:
    """A game's players each have their own sequence of actions."""
    episode = roles.get("episode", [])
    if episode and columns.fold(names[episode[0]]).startswith(("game", "match", "replay")):
        players = [at for at in spare if columns.fold(names[at]) in ("player", "playerid")]
        episode += players[:1]


def _with_column(table: Table, name: str, value: str, kind: str) -> Table:
    """The table with one more column, computed by the SQL `value`."""
    scan = f"(SELECT *, {value} AS c{len(table.columns)} FROM {table.scan})"
    fallback = table.fallback and partial(_fallback_with, table.fallback, name, value, kind)
    names, types = [*table.columns, name], [*table.types, kind]
    return replace(table, scan=scan, columns=names, types=types, fallback=fallback)


def _fallback_with(
    fallback: Callable[[Connection], Table],
    name: str,
    value: str,
    kind: str,
    connection: Connection,
) -> Table:
    return _with_column(fallback(connection), name, value, kind)
