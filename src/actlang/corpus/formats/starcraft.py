"""StarCraft II replays, through sc2reader: an episode of commands for each player.

A replay holds ability numbers. sc2reader names them from the table of an earlier build, and when a
patch has renumbered abilities since, the names are wrong without any error.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import without_empty
from actlang.corpus.formats.opening import LogFile, Opening, refuse_columns
from actlang.errors import InputError, require
from actlang.progress import progress_bar
from actlang.threads import ordered_map

if TYPE_CHECKING:
    from sc2reader.events.game import GameEvent

RACES = ("Protoss", "Terran", "Zerg")
STALE_FROM = {"70154": 76052, "77379": 80188}
"""For a table of sc2reader's, the first build on which it is known to be wrong."""
MAX_ODD_COMMANDS = 0.01
MIN_FILES_FOR_PROCESSES = 8


@dataclass(frozen=True)
class Game:
    """One replay: its players' commands and attributes, or why it has none."""

    build: int = 0
    commands: list[list[str]] = field(default_factory=list)
    attributes: list[dict[str, object]] = field(default_factory=list)
    damage: str = ""
    doubt: str = ""
    """Why its ability names cannot be trusted."""


def read_replays(files: Sequence[LogFile], opening: Opening) -> Corpus:
    """Read replays. Those that are damaged, or whose names are wrong, are left out and named."""
    require("sc2reader", "sc2")
    options, workers = opening.options, opening.workers
    refuse_columns(options, "A replay")
    paths = [file.path for file in files]
    if workers.remote:
        workers.require_access(paths[0])
        loaded = ordered_map(workers.submit, load_game, paths, ahead=len(paths))
    else:
        from joblib import Parallel, delayed  # sc2reader is pure Python, so threads gain nothing.

        processes = workers.threads if len(paths) >= MIN_FILES_FOR_PROCESSES else 1
        loaded = Parallel(processes, return_as="generator")(map(delayed(load_game), paths))
    games: list[Game] = []
    with progress_bar("Reading replays", len(paths)) as advance:
        for game in loaded:
            games.append(game)
            advance(1)

    left_out, ids, commands, rows = {}, [], [], []
    for file, game, doubt in zip(files, games, doubts(games), strict=True):
        if game.damage:
            left_out[file.name] = f"damaged ({game.damage})"
        elif doubt and not options.trust_replays:
            left_out[file.name] = f"wrong ability names on build {game.build} ({doubt})"
        else:
            ids += [f"{Path(file.name).stem}#{number}" for number in range(len(game.commands))]
            commands += game.commands
            rows += game.attributes
    if not any(commands):
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:5])
        advice = " Keep wrong names with trust_replays=True (--trust-replays)."
        message = f"No usable replay among {len(paths):,}. {reasons or 'Nobody gives a command'}."
        raise InputError(message + advice if any(game.doubt for game in games) else message)
    attributes = {name: [row[name] for row in rows] for name in rows[0]}
    corpus = Corpus.from_episodes(commands, attributes=attributes)
    opening.left_out |= left_out
    source = {"order": "commands in game order"}
    return without_empty(replace(corpus, episode_ids=np.array(ids, object), source=source))


def doubts(games: Sequence[Game]) -> list[str]:
    """Return why each game's names cannot be trusted, or an empty string.

    Names belong to a build, so several games of a build that fail cast doubt on the others.
    """
    total = Counter(game.build for game in games)
    failed = Counter(game.build for game in games if game.doubt)
    stale = {build for build, n in failed.items() if n >= max(2, total[build] / 4)}
    shared = dict.fromkeys(stale, "other replays of this build show it")
    return [game.doubt or shared.get(game.build, "") for game in games]


def load_game(path: Path) -> Game:
    """Parse one replay."""
    import sc2reader

    try:
        with path.open("rb") as file:  # Given a name, sc2reader would fetch one that is a URL.
            replay = sc2reader.load_replay(file, load_level=4, load_map=False)
        runs = [command_runs(player.events) for player in replay.players]
        table = str(replay.datapack.id)
    except Exception as error:  # sc2reader meets damage with errors of every type.
        return Game(damage=f"{type(error).__name__}: {error!s:.80}")
    attributes = [
        {
            "race": player.play_race,
            "result": player.result,
            "opponent": "+".join(
                sorted(p.play_race for p in replay.players if p.team is not player.team)
            ),
            "map": replay.map_name,
            "build": replay.base_build,
        }
        for player in replay.players
    ]
    commands = [[name for name, times in own for _ in range(times)] for own in runs]
    found = (
        contradiction([name for name, _ in own], player.play_race)
        for own, player in zip(runs, replay.players, strict=True)
    )
    doubt = next(filter(None, found), "")
    if replay.base_build >= STALE_FROM.get(table, np.inf):
        doubt = f"sc2reader's table for build {table} is out of date"
    return Game(replay.base_build, commands, attributes, doubt=doubt)


def command_runs(events: Iterable[GameEvent]) -> list[tuple[str, int]]:
    """Return each of a player's commands, and how many times in a row it was given.

    A replay stores a command once. Each repeat is a CommandManagerStateEvent, which follows an
    UpdateTarget event if the target has changed.
    """
    from sc2reader.events.game import CommandEvent

    names, times = [], []
    for event in events:
        if isinstance(event, CommandEvent) and not event.name.startswith("UpdateTarget"):
            name = event.ability_name or ""
            names.append("RightClick" if name == "CAbil" else name)  # The engine's own name
            times.append(1)
        elif event.name == "CommandManagerStateEvent" and times:
            times[-1] += 1
    return list(zip(names, times, strict=True))


def contradiction(commands: Sequence[str], race: str) -> str:
    """Return what shows that a player's commands are misnamed, or an empty string.

    Zerg can take over other races' units, so only they may give those units' commands.
    """
    counts, tolerated = Counter(commands), max(2, MAX_ODD_COMMANDS * len(commands))
    if counts[""] > tolerated:
        return f"{counts['']:,} commands of a {race} player have no name"
    if counts["NexusMassRecall"] > max(2, counts["ChronoBoostEnergyCost"]):
        return "Mass Recall stands where Chrono Boost should"
    foreign = Counter({name: n for name, n in counts.items() if _race(name) not in (race, None)})
    if race == "Zerg":
        foreign = Counter({n: k for n, k in foreign.items() if n.startswith(("Build", "Train"))})
    if race in RACES and foreign.total() > (tolerated if race == "Zerg" else 2):
        return f"a {race} player uses {foreign.most_common(1)[0][0]}"
    return ""


@cache
def _race(command: str) -> str | None:
    """Return the race of the first unit that a command's name mentions."""
    races = _unit_races()
    found = re.search(f"({'|'.join(sorted(races, key=len, reverse=True))})(?![a-z])", command)
    return races[found[1]] if found else None


@cache
def _unit_races() -> dict[str, str]:
    from sc2reader.data import datapacks

    units = (unit for pack in datapacks["LotV"].values() for unit in pack.units.values())
    races = {u.name: u.race for u in units if u.race in RACES and u.name.isalnum()}
    return races | {"Reactor": "Terran"}  # sc2reader files it under Protoss.
