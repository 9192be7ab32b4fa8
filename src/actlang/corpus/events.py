"""Tables with a row for each event: from staged rows to a Corpus."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from actlang.corpus import attributes, times
from actlang.corpus.columns import Options
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import renumber
from actlang.corpus.layout import Layout
from actlang.corpus.ordering import agrees, order_events
from actlang.corpus.sessions import split_sessions
from actlang.errors import InputError, listing
from actlang.sql import Connection, scalar

MIN_ROWS_TO_CALL_AN_ID = 20


def read_events(connection: Connection, parts: Mapping[Any, Layout], options: Options) -> Corpus:
    """One corpus from staged tables. An episode may continue in a later table."""
    layouts = list(parts.values())
    names = _shared_roles(layouts)
    if len(parts) == 1:
        connection.execute(f"ALTER TABLE part{next(iter(parts))} RENAME TO events")
    else:
        connection.execute(f"SET max_expression_depth = {1000 + 4 * len(parts)}")
        if "time" in names:
            _check_restarts(connection, parts)
        union = " UNION ALL BY NAME ".join(f"FROM part{number}" for number in parts)
        connection.execute(f"CREATE TABLE events AS {union}")
    if not scalar(connection, "SELECT count(*) FROM events"):
        raise InputError("The log is empty: it has a header and no events.")

    ids, (episodes,) = _encode(connection, "episode")
    labels, (actions,) = _encode(connection, "action")
    if len(actions) >= MIN_ROWS_TO_CALL_AN_ID and len(labels) >= 0.99 * len(actions):
        raise InputError(
            f"The action column {listing(names['action'])} has a new value in almost every row, "
            "so it holds ids, not kinds of action. Choose another with action= (--action): "
            f"{listing(layouts[0].table.columns)}."
        )
    keys = [
        times.readings(connection, f"time{n}", name, None if n else options.time_format)
        for n, name in enumerate(names.get("time", ()))
    ]
    order, notes = order_events(episodes, keys, " and ".join(names.get("time", ())))
    _check_suspects(connection, layouts[0], episodes, order)
    if skipped := sum(sum(layout.skipped) for layout in layouts):
        notes["skipped"] = skipped
    spare = dict.fromkeys(name for layout in layouts for name in layout.attributes)
    corpus = Corpus(
        labels=tuple(labels),
        actions=actions[order],
        offsets=np.concatenate([[0], np.cumsum(np.bincount(episodes))]),
        episode_ids=ids,
        attributes=attributes.fetch(connection, list(spare)),
        source={"columns": names, **notes},
        **_extras(connection, names, order),
    )
    connection.execute("DROP TABLE events")
    if options.gap is not None:
        corpus = split_sessions(corpus, keys, order, options.gap)
    return renumber(corpus)


def _check_restarts(connection: Connection, parts: Iterable[Any]) -> None:
    """An episode that starts from step 0 or 1 in two files is two episodes with one id."""
    firsts = " UNION ALL ".join(
        f"""SELECT episode, min(TRY_CAST(time0::VARCHAR AS DOUBLE)) AS first,
        max(TRY_CAST(time0::VARCHAR AS DOUBLE)) AS last FROM part{number} GROUP BY episode"""
        for number in parts
    )
    restarting = f"""SELECT episode FROM ({firsts}) WHERE first IN (0, 1) AND last > first
        GROUP BY episode, first HAVING count(*) > 1 LIMIT 1"""
    if (episode := scalar(connection, restarting)) is not None:
        raise InputError(
            f"Episode {episode!r} starts over in another file. If each file numbers its own "
            "episodes, name 'filename' before the episode column, as in "
            "episode=['filename', 'episode']. If not, join the files."
        )


def _shared_roles(layouts: Sequence[Layout]) -> dict[str, list[str]]:
    names = layouts[0].names()
    for layout in layouts[1:]:
        if len(layout.roles.get("time", ())) != len(names.get("time", ())):
            raise InputError(
                f"{layouts[0].table.name} and {layout.table.name} differ in their time columns. "
                "Name a shared one with time=, or pass time=False (--file-order)."
            )
        names = {role: found for role, found in names.items() if role in layout.roles}
    if "state" not in names:
        names.pop("next_state", None)
    return names


def _encode(connection: Connection, *columns: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """The values that the columns hold, in order of first appearance, and each column as codes."""
    cells = " UNION ALL ".join(
        f"SELECT {column} AS value, rowid AS place FROM events" for column in columns
    )
    connection.execute(f"""
        CREATE OR REPLACE TABLE vocabulary AS
        SELECT value, (row_number() OVER (ORDER BY min(place), value) - 1)::INTEGER AS code
        FROM ({cells}) GROUP BY value
    """)
    values = connection.execute("SELECT value FROM vocabulary ORDER BY code").fetchnumpy()["value"]
    encoded = []
    for column in columns:
        found = connection.execute(
            f"SELECT events.rowid AS row, code FROM events JOIN vocabulary ON {column} = value"
        ).fetchnumpy()
        codes = np.empty(len(found["row"]), np.int32)
        codes[found["row"]] = found["code"]
        encoded.append(codes)
    return np.asarray(values), encoded


def _extras(
    connection: Connection, names: dict[str, list[str]], order: np.ndarray
) -> dict[str, Any]:
    """States and rewards, as arguments of Corpus."""

    def fetch(column: str) -> np.ndarray:
        return np.asarray(connection.execute(f"SELECT {column} v FROM events").fetchnumpy()["v"])

    extras: dict[str, Any] = {"rewards": fetch("reward")[order]} if "reward" in names else {}
    present = [role for role in ("state", "next_state") if role in names]
    if not present:
        return extras
    if scalar(connection, "SELECT typeof(state) FROM events LIMIT 1") == "VARCHAR":
        labels, values = _encode(connection, *present)
        extras["state_labels"] = tuple(labels)
    else:
        for role in present:
            if scalar(connection, f"SELECT count(DISTINCT len({role})) FROM events") > 1:
                raise InputError(f"The vectors in {listing(names[role])} differ in length.")
        values = [fetch(f"unnest({role})").reshape(len(order), -1) for role in present]
    return extras | {f"{role}s": found[order] for role, found in zip(present, values, strict=True)}


def _check_suspects(
    connection: Connection, layout: Layout, episodes: np.ndarray, order: np.ndarray
) -> None:
    """Refuse to guess when a column that looks like a time contradicts the order."""
    for n, at in enumerate(layout.suspects):
        name, found = layout.table.columns[at], {}
        with suppress(InputError):
            found = times.readings(connection, f"suspect{n}", name, None)
        if found and not any(agrees(episodes, order, values) for values in found.values()):
            raise InputError(
                f"The column {name!r} looks like a time, and the rows are not in its order. Order "
                f"by it with time={name!r} (--time), or keep the file's order with time=False "
                "(--file-order)."
            )
