"""The usual names of columns, and the options with which a caller names others."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import product
from typing import Literal, TypeAlias

from actlang.corpus.schema.gaps import RESTART, Gap, parse_gap
from actlang.errors import InputError, listing, suggestion
from actlang.labels import several
from actlang.names import Names

Columns: TypeAlias = "str | Sequence[str] | Literal[False] | None"
"""The column or columns for a role. None finds one by a usual name, and False uses none."""
FILENAME = "filename"

# Each string is a tier of equally likely names. The first tier with a match decides.
USUAL = {
    "episode": (
        "episode",
        "caseconceptname case",
        "session trajectory trace conversation",
        "game match replay visit rollout journey thread",
        "run trial dialogue dialog",
        "user visitor customer player client agent userpseudo distinct",
    ),
    "action": (
        "action",
        "activity conceptname",
        "actions activities tools commands events moves",
        "ability command tool toolcall move",
        "event",
        "operation verb function",
        "item product page pagepath article track movie screen url",
    ),
    "time": (
        "timetimestamp timestamp eventtimestamp eventtime actiontime datetime",
        "time ts timeframe timems timestampms timestamputc unixtime",
        "step timestep t frame gameloop tick turn ply seq",
        "starttimestamp starttime startedat occurredat",
        "completetimestamp completetime endtimestamp endtime",
    ),
    "date": ("date eventdate", "day"),
    "state": ("state observation obs", "states observations"),
    "next_state": ("nextstate nextobservation nextobs", "nextstates nextobservations"),
    "reward": ("reward", "rewards"),
    "terminated": (
        "terminated terminateds termination terminations isterminated",
        "terminal terminals isterminal",
        "done dones isdone",
    ),
    "truncated": (
        "truncated truncateds truncation truncations istruncated timelimittruncated",
        "timeout timeouts",
    ),
}
# "event_type" names actions and "session_id" episodes, but "event_id" seldom names an action.
ENDINGS = {
    "episode": ("", "id", "key", "uuid", "idx", "index", "no", "nr", "number", "num", "name"),
    "action": ("", "name", "type", "label", "code", "id"),
    "time": ("", "index", "idx", "no", "number", "num"),
    "state": ("", "id"),
}
RANKS = {
    role: {
        stem + ending: rank
        for rank, (tier, ending) in enumerate(product(tiers, ENDINGS.get(role, ("",))))
        for stem in tier.split()
        if stem + ending not in ("eventid", "toolcallid")
    }
    for role, tiers in USUAL.items()
}

# How the names of episode columns begin, and the stems of the columns that may number them anew.
SESSIONS = ("session", "visit", "journey")
TRIALS = ("episode", "trajectory", "rollout", "trial")
PEOPLE = (
    "userpseudo",
    "user",
    "visitor",
    "customer",
    "distinct",
    "participant",
    "student",
    "member",
    "account",
    "person",
    "patient",
    "client",
)
RUNS = ("run", "seed", "env", "environment", "worker", "subject")

_NUMBER = "(index|idx|id|no|nr|num|number|count|counter)"
STEP = re.compile(f"(step|timestep|t|frame|gameloop|tick|turn|ply|seq){_NUMBER}?")
EVENT_COUNTER = re.compile(
    f"{STEP.pattern}|(seq|sequence|ordinal|ordering|batchordering){_NUMBER}?|index|idx|counter"
    "|(batch|session)?(event|hit|log|message|call|sub)"
    "(index|idx|order|no|nr|num|number|counter|position|(seq|sequence)(no|nr|num|number|id)?)"
)
"""Names that say that a column counts events."""
PERIOD = re.compile(f"(period|half|quarter|qtr|inning|round|lap){_NUMBER}?")
"""Names of the parts of a game, with each of which its clock may start over."""
COUNTER = re.compile(
    f"{EVENT_COUNTER.pattern}|{PERIOD.pattern}|(event|log|row|line|record)?(id|no|nr|num|number)"
    "|order|sortorder|position|pos|offset"
)
"""Names of columns that may count events, if their values agree with the times."""
TIME_LIST = re.compile("(.*timestamp|(event|action|item|unix)?time|ts|date)(s|list|seq|history)?")
"""Names for a list of times beside a list of actions."""
ORDER_WORDS = re.compile("time|stamp|elapsed|since|clock|seq|position|step|eventorder|eventindex")
DURATION_WORDS = re.compile("spent|dwell|duration|respon|laten|wait|load|think|taken|timeon|total")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the caller of `read` asked for. None means find it, False means use none."""

    episode: Columns = None
    action: Columns = None
    time: Columns = None
    state: Columns = None
    next_state: Columns = None
    reward: Columns = None
    terminated: Columns = None
    truncated: Columns = None
    time_format: str | None = None
    skip_blank: bool = False
    encoding: str = "utf-8"
    gap: Gap | None = None
    split: str | None = None
    drop: str | Iterable[object] = ()
    collapse: bool = False
    trust_replays: bool = False
    format: str | None = None
    sheet: str | Sequence[str] | None = None
    quotes: bool | None = None
    names: Names | None = None

    def __post_init__(self) -> None:
        if self.gap not in (None, RESTART):
            parse_gap(self.gap)
        if self.split is not None and not (isinstance(self.split, str) and self.split):
            raise InputError(f"split must be a separator such as ' ' or '>', not {self.split!r}.")
        dropped = [self.drop] if isinstance(self.drop, str) else several(self.drop or ())
        object.__setattr__(self, "drop", tuple(dropped))

    @property
    def edits(self) -> bool:
        """Whether the episodes are to be changed after they are read."""
        return bool(self.drop) or self.collapse or self.names is not None

    def named(self, role: str) -> list[str]:
        """Return the columns that the caller named for a role."""
        value = getattr(self, role, None)
        if not isinstance(value, str | Sequence | None) and value is not False:
            raise InputError(f"{role} must be the name of a column, not {value!r}.")
        return [value] if isinstance(value, str) else [str(name) for name in value or ()]

    def any_named(self) -> list[str]:
        """Return all columns that the caller named."""
        return [name for role in ROLES for name in self.named(role)]


ROLES = tuple(field.name for field in fields(Options) if field.name in USUAL)


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """Return a column's name without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"\s[(\[].*[)\]]\s*$|[\W_]", "", name.casefold())


def usual(role: str, names: Sequence[str]) -> list[int]:
    """Return the position of the likeliest column for a role, or several if they are alike."""
    ranks = [RANKS[role].get(bare(name)) for name in names]
    best = min((rank for rank in ranks if rank is not None), default=-1)
    return [at for at, rank in enumerate(ranks) if rank == best]


def matching(name: str, names: Sequence[str]) -> list[int]:
    """Return the positions of the columns called `name`, in this spelling if there are any."""
    exact = [at for at, other in enumerate(names) if other == name]
    return exact or [at for at, other in enumerate(names) if bare(other) == bare(name) != ""]


def find(role: str, names: Sequence[str], options: Options, taken: Sequence[int] = ()) -> list[int]:
    """Return the positions of the columns for a role: as named, else by a usual name, else none."""
    positions = []
    for name in options.named(role):
        found = matching(name, names)
        if not found:
            raise InputError(
                f"The header has no column {name!r}.{suggestion(name, names)} "
                f"Its columns are {listing(names)}."
            )
        if len(found) > 1:
            raise InputError(f"The header has {len(found)} columns called {name!r}. Rename one.")
        positions += found
    if getattr(options, role, None) is not None:
        return positions
    found = usual(role, ["" if at in taken else name for at, name in enumerate(names)])
    if len(found) > 1 and role in ("episode", "action", "time"):
        raise InputError(
            f"The {role} could be in any of the columns {listing(names[at] for at in found)}. "
            f"Choose one with {role}= (--{role})."
        )
    return found if len(found) == 1 else []


def missing(role: str, names: Sequence[str], *, has_header: bool = False) -> InputError:
    """Return the error for a table in which no column has a usual name for `role`."""
    hint = " If those are values, the header row is missing: add one." if has_header else ""
    return InputError(
        f"No column has a usual name for the {role}. Choose one of {listing(names)} with "
        f"{role}= (--{role}).{hint}"
    )
