"""Copy the columns in use out of a table with a row for each event, and check for blanks."""

from __future__ import annotations

from actlang.corpus import attributes
from actlang.corpus.columns import Options
from actlang.corpus.layout import Layout
from actlang.errors import InputError, listing
from actlang.sql import Connection, literal, scalar

SAMPLE_ROWS = 2000
"""A column that varies within an episode in these first rows is not staged as an attribute."""


def stage(connection: Connection, layout: Layout, options: Options, number: int | str) -> None:
    """Copy the table's columns in use to `part<number>`, with blank cells as NULL."""
    table, roles = layout.table, layout.roles

    def text(at: int) -> str:
        value = f"c{at}" if table.types[at] == "VARCHAR" else f"c{at}::VARCHAR"
        return f"nullif(trim({value}), '')"

    def native(at: int) -> str:
        return text(at) if table.types[at].startswith(("VARCHAR", "ENUM")) else f"c{at}"

    def joined(role: str) -> str:
        return " || '+' || ".join(map(text, roles[role]))

    picks = {"episode": joined("episode") if "episode" in roles else literal(table.name)}
    picks["action"] = joined("action")
    if table.has_null and len(roles["action"]) == 1:
        # A format that has a null of its own can hold a label that is empty text.
        picks["action"] = f"trim(c{roles['action'][0]}::VARCHAR)"
    picks |= {f"time{n}": native(at) for n, at in enumerate(roles.get("time", ()))}
    picks |= {f"suspect{n}": native(at) for n, at in enumerate(layout.suspects)}
    for role in ("state", "next_state"):
        if role in roles:
            first, *more = roles[role]
            if more:
                picks[role] = f"[{', '.join(f'TRY_CAST(c{at} AS FLOAT)' for at in roles[role])}]"
            else:
                picks[role] = (
                    f"TRY_CAST(c{first} AS FLOAT[])" if table.is_list(first) else text(first)
                )
    if "reward" in roles:
        picks["reward"] = f"TRY_CAST(replace({text(roles['reward'][0])}, ',', '.') AS FLOAT)"

    used = [role for role in picks if role.startswith(("time", "action")) or role in roles]
    header = layout.names()
    repeated = [
        f"{role} IS NOT DISTINCT FROM {literal('+'.join(header[role]))}"
        for role in ("episode", "action")
        if role in roles
    ]
    wanted = f"""
        NOT ({" AND ".join(f"{role} IS NULL" for role in used)})  -- an empty row
        AND NOT ({" AND ".join(repeated)})  -- the header again, where files were joined
    """

    def rows(scan: str, more: dict[str, str]) -> str:
        selection = ", ".join(f"{pick} AS {name}" for name, pick in (picks | more).items())
        return f"FROM (SELECT {selection} FROM {scan}) WHERE {wanted}"

    spare = attributes.spare_columns(layout)
    columns = {attributes.staged_name(name): pick for name, pick in spare.items()}
    sample = f"({rows(f'(FROM {table.scan} LIMIT {SAMPLE_ROWS})', columns)})"
    varies = attributes.varying(connection, list(spare), sample)
    layout.attributes = [name for name in spare if not varies[name]]
    columns = {attributes.staged_name(name): spare[name] for name in layout.attributes}
    connection.execute(f"CREATE TABLE part{number} AS {rows(table.scan, columns)}")
    _check_blanks(connection, layout, options, f"part{number}")


def _check_blanks(connection: Connection, layout: Layout, options: Options, part: str) -> None:
    names = layout.names()
    checks = [(role, role, names[role]) for role in names if role != "time"]
    checks += [("time", f"time{n}", [name]) for n, name in enumerate(names.get("time", ()))]
    for role, column, shown in checks:
        kind = scalar(connection, f"SELECT typeof({column}) FROM {part} LIMIT 1")
        blank = f"{column} IS NULL"
        if kind == "FLOAT[]":
            blank += f" OR list_count({column}) < len({column})"
        rows, first = connection.execute(
            f"SELECT count(*), min(rowid) + 1 FROM {part} WHERE {blank}"
        ).fetchall()[0]
        if rows and role in ("state", "next_state", "reward") and not options.named(role):
            del layout.roles[role]  # It only had a usual name; the log does not need it.
            connection.execute(f"ALTER TABLE {part} DROP {column}")
        elif rows and options.skip_blank:
            layout.skipped.append(rows)
            connection.execute(f"CREATE OR REPLACE TABLE {part} AS FROM {part} WHERE NOT ({blank})")
        elif rows:
            raise InputError(
                f"The {role} column {listing(shown)} is blank or unreadable in {rows:,} rows, "
                f"first in data row {first:,}. Fill them, or leave those rows out with "
                "skip_blank=True (--skip-blank)."
            )
