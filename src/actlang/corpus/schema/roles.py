"""The role of each column in a table, from the caller's options, its names and its first rows."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from actlang.corpus.arrays import texts
from actlang.corpus.schema import cells, columns, times
from actlang.corpus.schema.columns import FILENAME, Options, fold
from actlang.corpus.schema.gaps import RESTART
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError
from actlang.limits import MAX_ATTRIBUTES
from actlang.sql import Connection, literal

SAMPLE_ROWS = 2000
SAMPLE_CHARACTERS = 200
"""A longer cell of a column without a role is cut short in the sample."""
DATE_SAMPLE_ROWS = 50
FLAGS = ("terminated", "truncated")
NUMBER_OR_BLANK = re.compile(
    f"(?i){cells.number_pattern('.', ',')}|{cells.number_pattern(',', '.')}"
    "|nan?|n/a|null|none|inf|true|false"
)
FEW_CHANGES = 20
"""A column may be an attribute if it changes this seldom within the sample's episodes."""

Sample = dict[int, list[str | None]]
"""The first cells of some columns, by position, as trimmed text. A list is given by its length."""


@dataclass
class Roles:
    """Which columns of a table are used, and for what. Columns are given by their positions."""

    names: list[str]
    """Those of the table's columns, and then FILENAME for the name of each row's file."""
    columns: dict[str, list[int]]
    """For each role that is in use."""
    lists: set[int] = field(default_factory=set)
    """The columns in use whose cells are lists, or text that spells lists."""
    wrapped: set[int] = field(default_factory=set)
    """Those of them that hold one value for each event, in a list of its own, as in [0.5]."""
    row_is_episode: bool = False
    """Whether a row holds a whole episode, and not one event."""
    owner: int | None = None
    """A user or a run, who may number their own episodes."""
    has_markers: bool = False
    """Whether an episode id such as -1 stands for "none"."""
    counters: list[int] = field(default_factory=list)
    """Whole numbers that may order events of the same time."""
    step: int | None = None
    """A counter, beside the time, that starts over only with a new episode."""
    suspects: list[int] = field(default_factory=list)
    """Columns that look like times but have no usual name. They are never used, only checked."""
    attributes: list[int] = field(default_factory=list)
    """Columns that may describe whole episodes."""
    varying: list[str] = field(default_factory=list)
    """The names of the columns that plainly do not."""

    def named(self, role: str) -> list[str]:
        """Return the names of a role's columns."""
        return [self.names[at] for at in self.columns.get(role, ())]

    def spare(self) -> list[int]:
        """Return the table's named columns that have no role."""
        taken = {at for found in self.columns.values() for at in found}
        return [at for at, name in enumerate(self.names[:-1]) if name and at not in taken]

    def ordering(self) -> list[int]:
        """Return the columns that set or check the order of events."""
        return [*self.columns.get("time", ()), *self.counters, *self.suspects]

    def in_use(self) -> list[int]:
        """Return every column that has to be read."""
        owner = [] if self.owner is None else [self.owner]
        with_role = [at for found in self.columns.values() for at in found]
        nameless = [] if "episode" in self.columns else [len(self.names) - 1]
        return sorted({*with_role, *self.ordering(), *owner, *self.attributes, *nameless})


def find_roles(connection: Connection, table: Table, options: Options) -> tuple[Roles, bool]:
    """Settle every role, or explain what is missing. Also tell whether the table has any row."""
    roles = _by_name(table, options)
    sample = _sample(connection, table, roles)
    _find_lists(roles, table, sample, options)
    _drop_false_friends(roles, sample, options)
    if roles.row_is_episode:
        _fit_to_lists(roles, options)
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
    spare = [at for at in roles.spare() if not table.is_list(at)]
    with_role = {at for found in roles.columns.values() for at in found} - {len(table.columns)}
    with_role |= {at for at in roles.spare() if columns.TIME_LIST.fullmatch(fold(roles.names[at]))}
    wanted = with_role | {*spare[:MAX_ATTRIBUTES]}
    wanted |= {at for at in spare if columns.COUNTER.fullmatch(fold(roles.names[at]))}

    def text(at: int) -> str:
        value = f"len(c{at})" if table.is_list(at) else f"c{at}"
        if at in with_role:
            return f"{value}::VARCHAR"
        return f"left({value}::VARCHAR, {SAMPLE_CHARACTERS})"

    selections = ", ".join(map(text, wanted)) or "1"
    rows = connection.execute(
        f"SELECT {selections} FROM {table.scan} LIMIT {SAMPLE_ROWS}"
    ).fetchall()
    for place, at in enumerate(wanted):
        if at == roles.columns["action"][0]:  # Pass over any repeated header.
            rows = [row for row in rows if row[place] != table.columns[at]]
    values = zip(*rows, strict=True) if rows else [()] * len(wanted)
    return {
        at: [(cell and cell.strip(cells.SPACES)) or None for cell in column]
        for at, column in zip(wanted, values, strict=False)
    }


def _filled(sample: Sample, at: int) -> list[str]:
    return [cell for cell in sample.get(at, ()) if cell is not None]


def _find_lists(roles: Roles, table: Table, sample: Sample, options: Options) -> None:
    """Find the columns that hold lists, and whether a list of actions is an episode or a vector."""
    action = roles.columns["action"][0]
    lengths: dict[int, list[int]] = {}

    def look_at(at: int) -> None:
        filled = _filled(sample, at)
        if table.is_list(at):
            lengths[at] = list(map(int, filled))
        elif options.split is not None:
            counts = np.diff(cells.list_items(cells.split_cells(texts(filled), options.split))[0])
            if at == action or (
                counts.tolist() == lengths.get(action) and counts.max(initial=0) > 1
            ):
                lengths[at] = counts.tolist()
        elif _spell_lists(filled, fold(roles.names[at]).endswith("s")):
            lengths[at] = [len(cells.parse_list(cell) or ()) for cell in filled]

    for role, found in roles.columns.items():
        if (
            role != "episode"
            and found[0] in sample
            and (len(found) == 1 or table.is_list(found[0]))
        ):
            look_at(found[0])
    roles.lists = set(lengths)
    if action in lengths:
        _check_action_lists(roles, table, options)
        is_vector = len(set(lengths[action])) == 1 and _rows_are_steps(roles, sample)
        roles.row_is_episode = not is_vector
    if not roles.row_is_episode:
        _fit_to_events(roles, table, sample, lengths, options)
    elif options.time is None:
        # A list with a vaguer name than timestamp must also be as long as that of the actions.
        named = [at for at in roles.spare() if columns.TIME_LIST.fullmatch(fold(roles.names[at]))]
        for at in roles.columns.pop("time", []) + named:
            look_at(at)
            fits = any(map(operator.eq, lengths.get(at, ()), lengths[action]))
            if fits or (at in lengths and "stamp" in fold(roles.names[at])):
                roles.columns["time"] = [at]
                roles.lists.add(at)
                break


def _check_action_lists(roles: Roles, table: Table, options: Options) -> None:
    action, *others = roles.columns["action"]
    name = roles.names[action]
    if not all(at < len(table.columns) and table.is_list(at) for at in others):
        raise InputError(f"The column {name!r} holds lists, and the other action columns do not.")
    if table.is_list(action) and options.split is not None:
        raise InputError(f"The column {name!r} holds lists already: leave out split=.")
    if table.is_list(action) and table.types[action].startswith("STRUCT"):
        raise InputError(f"The lists in {name!r} hold records. Give each event a row of its own.")
    roles.lists.update(others)


def _fit_to_events(
    roles: Roles, table: Table, sample: Sample, lengths: dict[int, list[int]], options: Options
) -> None:
    """Settle what a list means in a row that is one event."""
    for role, (at, *_) in list(roles.columns.items()):
        if at not in lengths or role == "action":
            continue
        if role.endswith("state"):
            has_text = any(re.search("[\"']", cell) for cell in _filled(sample, at))
            if not table.is_list(at) and (has_text or len(set(lengths[at])) > 1):
                roles.lists.remove(at)  # The text as a whole is a label.
        elif set(lengths[at]) == {1} and role != "time":
            roles.wrapped.add(at)
        elif options.named(role):
            raise InputError(f"The {role} column {roles.names[at]!r} has several values in a row.")
        else:
            del roles.columns[role]
            roles.lists.remove(at)


def _spell_lists(filled: Sequence[str], plural: bool) -> bool:
    """Tell lists saved as text from labels in brackets, such as [start], unless the name does."""
    if not filled or not all(cell[0] + cell[-1] in cells.BRACKETS for cell in filled):
        return False
    if plural:
        return not any(re.match(r'{\s*"[^"]*"\s*:', cell) for cell in filled)  # Those are records.
    quoted_or_number = re.compile(
        r"""\[+\s*(["']|[-+.\d][-+.\deE]*[\s,\]]|np\.|array\(|\]|[Tt]rue|[Ff]alse)"""
    )
    return all(map(quoted_or_number.match, filled))


def _rows_are_steps(roles: Roles, sample: Sample) -> bool:
    """Whether rows with equally long lists of actions are steps, each with a vector action."""
    single = {role for role, found in roles.columns.items() if found[0] not in roles.lists}
    counts_steps = "time" in single and columns.STEP.fullmatch(fold(roles.named("time")[0]))
    has_steps = bool(counts_steps) or not single.isdisjoint(FLAGS)
    ids = _ids(sample, roles.columns.get("episode", []))
    ids_repeat = "episode" in roles.columns and len(set(ids)) < len(ids)
    if ids_repeat and fold(roles.named("episode")[-1]).startswith(columns.TRIALS):
        return True
    if fold(roles.named("action")[0]) == "action":
        return ids_repeat or has_steps
    return has_steps and (ids_repeat or "episode" not in roles.columns)


def _ids(sample: Sample, positions: Sequence[int]) -> list[tuple[str | None, ...]]:
    rows = len(next(iter(sample.values()), ()))
    known = [sample[at] for at in positions if at in sample]
    return list(zip(*known, strict=True)) if known else [()] * rows


def _drop_false_friends(roles: Roles, sample: Sample, options: Options) -> None:
    """Give up the columns whose usual names mean something else here, such as a 'done' status."""
    found = roles.columns
    guessed = [
        role for role in found if not options.named(role) and found[role][0] not in roles.lists
    ]
    if "reward" in guessed:
        filled = _filled(sample, found["reward"][0])
        others = [cell for cell in filled if not NUMBER_OR_BLANK.fullmatch(cell.strip("()-\u2212"))]
        if 2 * len(others) > len(filled):
            del found["reward"]
    only_flags_end = "episode" not in found and ("state" in found or not roles.spare())
    of_an_agent = "reward" in found or "next_state" in found or only_flags_end
    for role in filter(guessed.__contains__, FLAGS):
        values = {cell.lower() for cell in _filled(sample, found[role][0])}
        is_plain = of_an_agent or ("state" in found and fold(roles.named(role)[0]) == role)
        if not is_plain or not values <= {*cells.TRUE, *cells.FALSE}:
            del found[role]


def _fit_to_lists(roles: Roles, options: Options) -> None:
    """Keep the roles that have a list beside the actions. Other columns describe the episode."""
    action = roles.named("action")[0]
    if "reward" in roles.columns and roles.columns["reward"][0] not in roles.lists:
        del roles.columns["reward"]  # It becomes an attribute.
    for role, found in list(roles.columns.items()):
        if role != "episode" and found[0] not in roles.lists:
            if options.named(role):
                raise InputError(
                    f"The column {action!r} holds a list for each episode, and "
                    f"{roles.names[found[0]]!r} does not: leave out {role}=."
                )
            del roles.columns[role]
    roles.lists &= {at for found in roles.columns.values() for at in found}


def _find_episodes(roles: Roles, table: Table, options: Options) -> None:
    """Complete an episode column that was found by its name, or do without one."""
    if options.episode is not None:
        return
    spare = {fold(roles.names[at]): at for at in reversed(roles.spare())}
    if "episode" not in roles.columns:
        ends_are_known = options.gap == RESTART or any(role in roles.columns for role in FLAGS)
        if spare and not ends_are_known:
            raise columns.missing("episode", table.columns, has_header=not table.has_null)
        return
    name = fold(roles.named("episode")[0])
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
            filled = _filled(sample, found["time"][0])
            if filled and all(re.fullmatch(times.CLOCK_ONLY, cell) for cell in filled):
                found["time"] = dates + found["time"]
        else:
            if dates:
                found["time"] = dates
            roles.suspects = _suspects(connection, roles, sample)
    if "time" not in found:
        return
    for at in roles.spare():
        if columns.COUNTER.fullmatch(fold(roles.names[at])) and at not in roles.suspects:
            filled = _filled(sample, at)
            if filled and all(re.fullmatch(r"-?\d{1,18}(\.0)?", cell) for cell in filled):
                roles.counters.append(at)
    if fold("".join(roles.named("episode")[-1:])).startswith(columns.TRIALS):
        steps = [at for at in roles.counters if columns.STEP.fullmatch(fold(roles.names[at]))]
        roles.step = next(iter(steps), None)


def _suspects(connection: Connection, roles: Roles, sample: Sample) -> list[int]:
    names = {at: fold(roles.names[at]) for at in roles.spare()}
    tried = [at for at, name in names.items() if not columns.DURATION_WORDS.search(name)]
    values = []
    for at in tried:
        filled = _filled(sample, at)[:DATE_SAMPLE_ROWS]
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
    ids = _ids(sample, episode if roles.owner is None else [roles.owner, *episode])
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
