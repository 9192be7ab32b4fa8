"""Find the role of each column from the caller's options, the names and the first rows."""

from __future__ import annotations

import re
from collections.abc import Sequence

from actlang.corpus.schema import cells, columns, times
from actlang.corpus.schema.columns import FILENAME, Options, bare
from actlang.corpus.schema.gaps import RESTART
from actlang.corpus.schema.lists import find_lists, fit_to_lists
from actlang.corpus.schema.roles import FLAGS, Roles, Sample, filled_cells, sampled_ids
from actlang.corpus.schema.sources import Table
from actlang.limits import MAX_ATTRIBUTES
from actlang.sql import Connection, literal

SAMPLE_ROWS = 1000
SAMPLE_CHARACTERS = 200
"""A longer cell of a column without a role is cut short in the sample."""
DATE_SAMPLE_ROWS = 50
NUMBER_OR_BLANK = re.compile(
    f"(?i){cells.number_pattern('.', ',')}|{cells.number_pattern(',', '.')}"
    "|nan?|n/a|null|none|inf|true|false"
)
FEW_CHANGES = 20
"""A column may be an attribute if it changes this seldom within the sample's episodes."""


def find_roles(connection: Connection, table: Table, options: Options) -> tuple[Roles, bool]:
    """Settle every role, or explain what is missing. Also tell whether the table has any row."""
    roles = _by_name(table, options)
    sample = _sample(connection, table, roles)
    find_lists(roles, table, sample, options)
    _drop_false_friends(roles, sample, options)
    if roles.row_is_episode:
        fit_to_lists(roles, options)
    else:
        _find_episodes(roles, table, options)
        _find_order(connection, roles, sample, options)
    _find_attributes(roles, table, sample)
    return roles, any(sample.values())


def _by_name(table: Table, options: Options) -> Roles:
    names = list(table.columns)
    if FILENAME in options.any_named() and FILENAME not in names:
        names.append(FILENAME)
    taken = [at for name in options.any_named() for at in columns.matching(name, names)]
    found: dict[str, list[int]] = {}
    # A list of records comes as parallel lists, such as events.type and events.time.
    fields = [
        name.rpartition(".")[2] if "." in name and table.is_list(at) else ""
        for at, name in enumerate(table.columns)
    ]
    for role in columns.ROLES:
        positions = columns.find(role, names, options, taken)
        if getattr(options, role) is None and role != "episode":
            positions = columns.find(role, fields, options, taken) or positions
        if positions:
            found[role] = positions
            taken += positions
    if "action" not in found:
        raise columns.missing("action", names, has_header=not table.has_null)
    return Roles([*table.columns, FILENAME], found)


def _sample(connection: Connection, table: Table, roles: Roles) -> Sample:
    """Read the first rows of the columns that have a role, or may turn out to have a use."""
    spare = [at for at in roles.spare() if not table.is_list(at)]
    with_role = roles.with_role() - {len(table.columns)}
    with_role |= {at for at in roles.spare() if columns.TIME_LIST.fullmatch(bare(roles.names[at]))}
    wanted = with_role | {*spare[:MAX_ATTRIBUTES]}
    wanted |= {at for at in spare if columns.COUNTER.fullmatch(bare(roles.names[at]))}

    def text(at: int) -> str:
        value = f"len(c{at})" if table.is_list(at) else f"c{at}"
        if at in with_role:
            return f"{value}::VARCHAR"
        return f"left({value}::VARCHAR, {SAMPLE_CHARACTERS})"

    selections = ", ".join(map(text, wanted)) or "1"
    query = f"SELECT {selections} FROM {table.scan} LIMIT {SAMPLE_ROWS}"
    rows = connection.execute(query).fetchall()
    for place, at in enumerate(wanted):
        if at == roles.columns["action"][0]:  # Pass over any repeated header.
            rows = [row for row in rows if row[place] != table.columns[at]]
    values = zip(*rows, strict=True) if rows else [()] * len(wanted)
    return {
        at: [(cell and cell.strip(cells.SPACES)) or None for cell in column]
        for at, column in zip(wanted, values, strict=False)
    }


def _drop_false_friends(roles: Roles, sample: Sample, options: Options) -> None:
    """Give up the columns whose usual names mean something else here, such as a 'done' status."""
    found = roles.columns
    guessed = [
        role for role in found if not options.named(role) and found[role][0] not in roles.lists
    ]
    if "reward" in guessed:
        filled = filled_cells(sample, found["reward"][0])
        others = [cell for cell in filled if not NUMBER_OR_BLANK.fullmatch(cell.strip("()-\u2212"))]
        if 2 * len(others) > len(filled):
            del found["reward"]
    only_flags_end = "episode" not in found and ("state" in found or not roles.spare())
    of_an_agent = "reward" in found or "next_state" in found or only_flags_end
    for role in [role for role in FLAGS if role in guessed]:
        values = {cell.lower() for cell in filled_cells(sample, found[role][0])}
        is_plain = of_an_agent or ("state" in found and bare(roles.named(role)[0]) == role)
        if not is_plain or not values <= {*cells.TRUE, *cells.FALSE}:
            del found[role]


def _find_episodes(roles: Roles, table: Table, options: Options) -> None:
    """Complete an episode column that was found by its name, or do without one."""
    if options.episode is not None:
        return
    spare = {bare(roles.names[at]): at for at in reversed(roles.spare())}
    if "episode" not in roles.columns:
        ends_are_known = options.gap == RESTART or any(role in roles.columns for role in FLAGS)
        if spare and not ends_are_known:
            raise columns.missing("episode", table.columns, has_header=not table.has_null)
        return
    name = bare(roles.named("episode")[0])
    if name.startswith(("game", "match", "replay")):  # Each player has a sequence of their own.
        roles.columns["episode"] += [spare[n] for n in ("player", "playerid") if n in spare][:1]
    roles.has_markers = name.startswith(columns.SESSIONS + columns.PEOPLE)
    owners: tuple[str, ...] = ()
    if name.startswith(columns.SESSIONS):
        owners = columns.PEOPLE
    elif name.startswith(columns.TRIALS):
        owners = columns.RUNS + columns.PEOPLE
    spellings = (stem + ending for stem in owners for ending in columns.ENDINGS["episode"])
    roles.owner = next((spare[spelling] for spelling in spellings if spelling in spare), None)


def _find_order(connection: Connection, roles: Roles, sample: Sample, options: Options) -> None:
    """Find the dates of clock times, the counters, and columns that may be unrecognised times."""
    if options.time is False:
        return
    found = roles.columns
    if options.time is None:
        spare = set(roles.spare())
        names = [name if at in spare else "" for at, name in enumerate(roles.names)]
        dates = columns.find("date", names, options)
        if "time" in found:
            filled = filled_cells(sample, found["time"][0])
            if filled and all(re.fullmatch(times.CLOCK_ONLY, cell) for cell in filled):
                found["time"] = dates + found["time"]
        else:
            if dates:
                found["time"] = dates
            roles.suspects = _suspects(connection, roles, sample)
    if "time" not in found:
        return
    for at in roles.spare():
        if columns.COUNTER.fullmatch(bare(roles.names[at])) and at not in roles.suspects:
            filled = filled_cells(sample, at)
            if filled and all(re.fullmatch(r"-?\d{1,18}(\.0)?", cell) for cell in filled):
                roles.counters.append(at)
    if bare("".join(roles.named("episode")[-1:])).startswith(columns.TRIALS):
        steps = [at for at in roles.counters if columns.STEP.fullmatch(bare(roles.names[at]))]
        roles.step = next(iter(steps), None)


def _suspects(connection: Connection, roles: Roles, sample: Sample) -> list[int]:
    """Return the spare columns that look like times, by their names or by their values."""
    names = {at: bare(roles.names[at]) for at in roles.spare()}
    tried = [at for at, name in names.items() if not columns.DURATION_WORDS.search(name)]
    values = []
    for at in tried:
        filled = filled_cells(sample, at)[:DATE_SAMPLE_ROWS]
        if all(len(cell) < 100 and re.search(r"\d.*[-/.: ].*\d", cell) for cell in filled):
            values += [f"({at}, {literal(cell)})" for cell in filled if cell.isprintable()]
    dated = set()
    if values:
        query = f"""SELECT place FROM (VALUES {", ".join(values)}) AS cells(place, t)
            GROUP BY place HAVING bool_and({times.is_date("t")})"""
        dated = {at for (at,) in connection.execute(query).fetchall()}
    return [at for at in tried if at in dated or columns.ORDER_WORDS.search(names[at])]


def _find_attributes(roles: Roles, table: Table, sample: Sample) -> None:
    """Take the spare columns as attributes, but for those that vary in the first episodes."""
    episode = roles.columns.get("episode", [])
    spare = roles.spare() + [at for at in episode if len(episode) > 1 and at < len(table.columns)]
    unique = [at for at in sorted(spare) if table.columns.count(roles.names[at]) == 1]
    ids = sampled_ids(sample, episode if roles.owner is None else [roles.owner, *episode])
    for at in [at for at in unique if not table.is_list(at)][:MAX_ATTRIBUTES]:
        if not roles.row_is_episode and _varies(ids, sample.get(at, [])):
            roles.varying.append(roles.names[at])
        else:
            roles.attributes.append(at)


def _varies(ids: Sequence[object], values: Sequence[str | None]) -> bool:
    """Whether a column changes within episodes too often for a few stray cells to explain it."""
    last: dict[object, str] = {}
    compared, changed = [], []
    for episode, value in zip(ids, values, strict=False):
        if value is not None:
            if episode in last:
                compared.append(episode)
                if last[episode] != value:
                    changed.append(episode)
            last[episode] = value
    often = len(changed) > max(FEW_CHANGES, len(compared) / FEW_CHANGES)
    return often or len(set(changed)) > max(2, len(set(compared)) / 2)
