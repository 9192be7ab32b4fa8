"""Which columns hold lists, and whether a list of actions is an episode or one vector action."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence

from actlang.corpus.arrays import texts
from actlang.corpus.schema import cells, columns
from actlang.corpus.schema.columns import Options, bare
from actlang.corpus.schema.roles import FLAGS, Roles, Sample, filled_cells, sampled_ids
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError


def find_lists(roles: Roles, table: Table, sample: Sample, options: Options) -> None:
    """Settle `lists`, `wrapped` and `row_is_episode`, and look for a list of times."""
    action = roles.columns["action"][0]
    lengths: dict[int, list[int]] = {}

    def look_at(at: int) -> None:
        filled = filled_cells(sample, at)
        if table.is_list(at):
            lengths[at] = list(map(int, filled))
        elif options.split is not None:
            counts = cells.split_cells(texts(filled), options.split).value_lengths().to_pylist()
            if at == action or (counts == lengths.get(action) and max(counts, default=0) > 1):
                lengths[at] = counts
        elif _spell_lists(filled, bare(roles.names[at]).endswith("s")):
            lengths[at] = [len(cells.parse_list(cell) or ()) for cell in filled]

    for role, (at, *others) in roles.columns.items():
        if role != "episode" and at in sample and (table.is_list(at) or not others):
            look_at(at)
    roles.lists = set(lengths)
    if action in lengths:
        _check_action_lists(roles, table, sample, options)
        is_vector = len(set(lengths[action])) == 1 and _rows_are_steps(roles, sample)
        roles.row_is_episode = not is_vector
    if not roles.row_is_episode:
        _fit_to_events(roles, table, sample, lengths, options)
    elif options.time is None:
        # A list with a vaguer name than timestamp must also be as long as that of the actions.
        named = [at for at in roles.spare() if columns.TIME_LIST.fullmatch(bare(roles.names[at]))]
        for at in roles.columns.pop("time", []) + named:
            look_at(at)
            fits = any(map(operator.eq, lengths.get(at, ()), lengths[action]))
            if fits or (at in lengths and "stamp" in bare(roles.names[at])):
                roles.columns["time"] = [at]
                roles.lists.add(at)
                break


def _check_action_lists(roles: Roles, table: Table, sample: Sample, options: Options) -> None:
    action, *others = roles.columns["action"]
    name = roles.names[action]
    if not all(at < len(table.columns) and table.is_list(at) for at in others):
        raise InputError(f"The column {name!r} holds lists, and the other action columns do not.")
    if table.is_list(action) and options.split is not None:
        raise InputError(f"The column {name!r} holds lists already: leave out split=.")
    spells_records = any(re.match(r"\[\s*{", cell) for cell in filled_cells(sample, action))
    if spells_records or table.types[action].startswith("STRUCT"):
        raise InputError(
            f"The lists in {name!r} hold records, not actions. If those are events, give each a "
            "row of its own. Definitions of tools are not calls."
        )
    roles.lists.update(others)


def _fit_to_events(
    roles: Roles, table: Table, sample: Sample, lengths: dict[int, list[int]], options: Options
) -> None:
    """Settle what a list means in a row that is one event."""
    for role, (at, *_) in list(roles.columns.items()):
        if at not in lengths or role == "action":
            continue
        if role.endswith("state"):
            has_text = any(re.search("[\"']", cell) for cell in filled_cells(sample, at))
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
    counts_steps = "time" in single and columns.STEP.fullmatch(bare(roles.named("time")[0]))
    has_steps = bool(counts_steps) or not single.isdisjoint(FLAGS)
    ids = sampled_ids(sample, roles.columns.get("episode", []))
    ids_repeat = "episode" in roles.columns and len(set(ids)) < len(ids)
    if ids_repeat and bare(roles.named("episode")[-1]).startswith(columns.TRIALS):
        return True
    if bare(roles.named("action")[0]) == "action":
        return ids_repeat or has_steps
    return has_steps and (ids_repeat or "episode" not in roles.columns)


def fit_to_lists(roles: Roles, options: Options) -> None:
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
    roles.lists &= roles.with_role()
