"""Tables with a row for each episode, whose action column holds lists."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from actlang.corpus.attributes import spare_columns
from actlang.corpus.columns import Options
from actlang.corpus.corpus import Corpus
from actlang.corpus.layout import Layout
from actlang.errors import InputError
from actlang.sql import Connection


def read_lists(connection: Connection, layout: Layout, options: Options) -> Corpus:
    """The lists are already in order. Lists of states and rewards may stand beside them."""
    table, roles = layout.table, layout.roles
    action = roles["action"][0]
    name = table.columns[action]
    if options.time:
        raise InputError(f"The column {name!r} holds a list for each episode: leave out time=.")
    if table.types[action].startswith("STRUCT"):
        raise InputError(f"The lists in {name!r} hold records. Give each event a row of its own.")
    picks: dict[str, str] = {}
    for role in ("action", "state", "reward"):
        if role in roles and table.is_list(at := roles[role][0]):
            vectors = table.types[at].count("[") > 1
            kind = "FLOAT[][]" if vectors else "FLOAT[]" if role == "reward" else "VARCHAR[]"
            picks[role] = f"c{at}::{kind}"
    if "episode" in roles:
        picks["episode"] = f"concat_ws('+', {', '.join(f'c{at}' for at in roles['episode'])})"
    spare = spare_columns(layout)
    picks |= {f"attribute {name}": pick for name, pick in spare.items()}
    rows = connection.execute(f"SELECT {', '.join(picks.values())} FROM {table.scan}").fetchall()
    values = {role: [row[at] for row in rows] for at, role in enumerate(picks)}
    for number, actions in enumerate(values["action"], 1):
        if actions is None or None in actions:
            raise InputError(f"Row {number} has a missing value in the column {name!r}.")
    corpus = Corpus.from_episodes(
        values["action"],
        states=values.get("state"),
        rewards=values.get("reward"),
        attributes={name: values[f"attribute {name}"] for name in spare},
    )
    used = {role: names for role, names in layout.names().items() if role in picks}
    return replace(
        corpus,
        episode_ids=np.array(values["episode"], object) if "episode" in values else None,
        source={"columns": used, "order": "one list an episode"},
    )
