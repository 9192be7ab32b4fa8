"""The logs that the benchmarks use, each with the kinds of its actions for scoring neighbours."""

import re
from collections import defaultdict
from pathlib import Path

import duckdb
import numba
import numpy as np

import actlang
from actlang.corpus.edit import renumber

EPISODE = 100


@numba.njit
def _walk(events, group, following, members, cumulative, bounds, habits, seed):
    np.random.seed(seed)
    actions, action = np.empty(events, np.int32), 0
    for t in range(events):
        draw = np.random.random()
        if t % EPISODE and draw < 0.2:
            action = habits[action, np.random.randint(habits.shape[1])]
        else:
            if t % EPISODE == 0 or draw > 0.9:
                g = np.random.randint(len(following))
            else:
                g = following[group[action], np.random.randint(following.shape[1])]
            shares = cumulative[bounds[g] : bounds[g + 1]]
            action = members[bounds[g] + np.searchsorted(shares, np.random.random() * shares[-1])]
        actions[t] = action
    return actions


class Chain:
    """Zipf-distributed actions in sqrt(actions) groups.

    The next action is from one of the group's 4 successor groups (70%), one of the action's own
    2 habits (20%), or from any group (10%).
    """

    def __init__(self, actions, seed):
        random = np.random.default_rng(seed)
        groups = int(actions**0.5)
        self.labels = tuple(f"a{code}" for code in range(actions))
        self.group, weight = np.arange(actions) % groups, 1 / (np.arange(actions) + 10)
        members = np.argsort(self.group, kind="stable")
        bounds = np.r_[0, np.cumsum(np.bincount(self.group))]
        shares = np.concatenate([np.cumsum(w) for w in np.split(weight[members], bounds[1:-1])])
        following = random.integers(groups, size=(groups, 4))
        habits = random.choice(actions, size=(actions, 2), p=weight / weight.sum())
        self._tables = self.group, following, members, shares, bounds, habits

    def walk(self, events, seed):
        """The codes of episodes of EPISODE events, end to end."""
        return _walk(events, *self._tables, seed)


def generated(events, actions, seed):
    """A log from a Chain, and each action's group."""
    chain = Chain(actions, seed)
    offsets = np.arange(0, events + 1, EPISODE)
    corpus = actlang.Corpus(labels=chain.labels, actions=chain.walk(events, seed), offsets=offsets)
    return renumber(corpus), {a: {int(g)} for a, g in zip(chain.labels, chain.group, strict=True)}


def starcraft(data: Path):
    """Professional games without right-clicks. A kind is the race and the verb in the name."""
    path = data / "sc2/commands.parquet"
    corpus = actlang.read(path)
    corpus = renumber(corpus.keep_events(corpus.actions != corpus.labels.index("RightClick")))
    races = duckdb.execute(
        """SELECT ability, if(max(n) > 0.9 * sum(n), arg_max(race, n), 'all')
        FROM (SELECT ability, race, count(*) n FROM read_parquet(?) GROUP BY ALL) GROUP BY ALL""",
        [str(path)],
    ).fetchall()
    verbs = ("Build", "Train|Morph|WarpIn", "Research|Upgrade|Evolve", "")
    return corpus, {a: {(race, next(v for v in verbs if re.match(v, a)))} for a, race in races}


def wikispeedia(data: Path):
    """Click paths. An article's kinds are its top-level subjects."""
    kinds = defaultdict(set)
    for line in (data / "logs/wikispeedia_categories.tsv").read_text().splitlines()[1:]:
        article, category = line.split("\t")
        kinds[article].add(category.split(".")[1])
    return actlang.read(data / "logs/wikispeedia.txt"), dict(kinds)


def write_csv(corpus, path: Path):
    """As a server would log it: ISO times, with a thousand sessions interleaved at any moment."""
    episode = corpus.episode_of_event()
    second = episode // 1000 * EPISODE + np.arange(corpus.events) - corpus.offsets[episode]
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.register("log", {"e": episode, "s": second, "a": corpus.actions.copy()})
    connection.sql(
        """SELECT 'session-' || e AS session_id, 'action_' || a AS action,
        TIMESTAMP '2025-01-01' + to_seconds(s) AS timestamp FROM log ORDER BY s, e"""
    ).write_csv(str(path))
