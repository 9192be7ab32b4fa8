"""Logs of language-model agents. A run is one conversation, and its episode is its tool calls."""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import without_empty
from actlang.corpus.formats import messages, spans
from actlang.corpus.formats.messages import Call, Json, is_conversation, message_of, speaker
from actlang.corpus.formats.opening import LogFile, Opening, refuse_columns
from actlang.corpus.formats.paths import open_text
from actlang.corpus.schema import columns
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError, listing
from actlang.limits import MAX_ATTRIBUTES

SEARCH_DEPTH = 6
# A file is parsed as messages only if its start has such signs. Their quotes may be escaped.
SPEAKER_SIGN = re.compile(
    r'"role\\?"\s*:\s*\\?"(assistant|user|system|developer|model)'
    r'|"(type|from)\\?"\s*:\s*\\?"(ai|human|gpt)\\?"'
)
BODY_SIGN = re.compile(r'"(content|parts|from)\\?"')
CALL_SIGN = re.compile(
    r'"(tool_?[cC]alls?|tool_?[uU]se|function_?[cC]all|tool_call_metadata)"\s*:\s*(?:\[\s*)?\{'
    rf'|"{messages.RESPONSES_CALL.pattern}"|"HumanMessage"'
)
REQUESTS = ("request", "body", "inputs", "messages", "contents", "input", "prompt")
ALTERNATIVES = ("choices", "candidates")
REPLIES = ("response", "outputs", *ALTERNATIVES, "output", "completion", "message")
TURNS = (*REQUESTS, *REPLIES)
"""Fields of one run that continue each other, in this order."""
UNIQUE_ID_CHARACTERS = 16
"""A call's id of this length is taken to be random, so that no other run has it by chance."""


@dataclass(frozen=True)
class Run:
    """One conversation, and the plain fields around it."""

    messages: list[Json]
    calls: list[Call]
    fields: dict[str, Json]
    has_request: bool = True
    has_reply: bool = False
    """Whether it is the record of one call of a model, whose answer is in a field of its own."""

    @property
    def is_traceable(self) -> bool:
        """Whether a later run that begins in the same way is surely this one, continued."""
        return self.has_reply or any(len(call.id) >= UNIQUE_ID_CHARACTERS for call in self.calls)


def read_traces(file: LogFile, head: str, opening: Opening) -> Corpus | Table | None:
    """Read an episode for each run that calls a tool. None if the file is not an agent's log."""
    options = opening.options
    has_spans, call_sign = spans.SIGN.search(head), CALL_SIGN.search(head)
    if not (has_spans or call_sign or (SPEAKER_SIGN.search(head) and BODY_SIGN.search(head))):
        return None
    with open_text(file.path, "utf-8") as text:
        values = list(_values(text.read()))
    if has_spans and (table := spans.open_spans(values, file, opening)):
        return table
    try:
        runs = list(_runs(values, {}, options, SEARCH_DEPTH))
    except messages.UnknownShape:
        if _names_actions(values, has_conversations=True):
            return None  # These are rows that name their tools in a column.
        raise
    if not any(run.calls for run in runs):
        if _names_actions(values, bool(runs)) or (options.action and not runs):
            return None
        _refuse_unknown_calls(runs, call_sign)
        if not runs:
            return None
    refuse_columns(options, "A trace", allowed=("episode", "action"))
    _refuse_repeated_replies(runs)
    last = _without_earlier_requests(runs)
    if len(last) < len(runs):
        opening.notes.append(
            f"Left out {len(runs) - len(last):,} of the records in {file.name}, whose "
            "conversations go on in later ones."
        )
    return _corpus(last, file, options)


def _corpus(runs: list[Run], file: LogFile, options: Options) -> Corpus:
    # If each run has keys of its own, a column for every key would take quadratic memory.
    uses = Counter(name for run in runs for name in run.fields)
    names = [n for at, n in enumerate(uses) if at < MAX_ATTRIBUTES or 2 * uses[n] >= len(runs)]
    attributes = {name: [run.fields.get(name) for run in runs] for name in names}
    episodes = ([call.name for call in run.calls] for run in runs)
    corpus = Corpus.from_episodes(episodes, attributes=attributes)
    source = {"order": "tool calls in message order"}
    return without_empty(replace(corpus, episode_ids=_ids(corpus, file, options), source=source))


def _values(text: str) -> Iterator[Json]:
    """Yield the JSON values that follow each other in a file: one, or one on each line."""
    decoder, filled, at = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := filled.search(text, at):
        try:
            value, at = decoder.raw_decode(text, start.start())
        except ValueError as error:
            raise InputError(f"The file is not valid JSON: {error}.") from error
        except RecursionError as error:
            raise InputError("Its JSON nests too deeply.") from error
        yield value


def _names_actions(value: Json, has_conversations: bool) -> bool:
    """Whether the first record has labels in a field with a usual name for actions."""
    while isinstance(value, list) and value:
        value = value[0]
    names = []
    fields = value | _plain_fields(value) if isinstance(value, dict) else {}
    for key, field in fields.items():
        first = field[0] if isinstance(field, list) and field else field
        if isinstance(first, str | int) and not (has_conversations and key in messages.DEFINITIONS):
            names.append(key)
    return bool(columns.usual("action", names))


def _refuse_unknown_calls(runs: list[Run], call_sign: re.Match[str] | None) -> None:
    """No call was recognised. Refuse the file if it shows that tools were called all the same."""
    found = filter(None, (message_of(item) for run in runs for item in run.messages))
    if any(speaker(message) in messages.RESULTS for message in found):
        raise messages.UnknownShape("there are results of tools, but no call is found before them")
    if call_sign and call_sign[1]:
        raise messages.UnknownShape(f"the field {call_sign[1]!r} is not in a whole message")


def _runs(value: Json, fields: dict[str, Json], options: Options, depth: int) -> Iterator[Run]:
    """Find the conversations wherever they are: alone, listed, or in a field of each record."""
    if depth == 0 or not isinstance(value, list | dict):
        return
    if is_conversation(value):
        if not options.action:
            yield from _sessions(value, fields, options)
        return
    if isinstance(value, dict):
        own = _plain_fields(value)
        parts = _conversations(value, depth)
        if options.action:
            chosen = options.named("action")
            parts = {path: parts[path] for key in chosen for path in parts if key in path}
        if parts:
            yield _run_of_record(parts, fields | own, bool(options.action))
            return
        if len(own) <= MAX_ATTRIBUTES:  # More are an index of the runs, and describe none of them.
            fields = fields | own
    for inner in value.values() if isinstance(value, dict) else value:
        yield from _runs(inner, fields, options, depth - 1)


def _conversations(record: dict[str, Json], depth: int) -> dict[tuple[str, ...], list[Json]]:
    """Return a record's lists of messages by their paths, also inside its request and response."""
    found: dict[tuple[str, ...], list[Json]] = {}
    for key, stored in record.items():
        value = messages.decoded(stored) if key in (*TURNS, "conversations") else stored
        if is_conversation(value):
            found[key,] = value[:1] if key in ALTERNATIVES else value
        elif key in TURNS and message_of(value):
            found[key,] = [value]
        elif key in TURNS and isinstance(value, dict) and depth:
            found |= {(key, *path): part for path, part in _conversations(value, depth - 1).items()}
    return found


def _run_of_record(
    parts: dict[tuple[str, ...], list[Json]], fields: dict[str, Json], is_chosen: bool
) -> Run:
    paths = list(parts)
    if not is_chosen and all(path[-1] in TURNS for path in paths):
        paths.sort(key=lambda path: list(map(TURNS.index, path)))
    elif not is_chosen and len(paths) > 1:
        calling = [path for path in paths if messages.calls_in(parts[path])]
        if len(calling) > 1:
            raise InputError(
                f"A run has tool calls in each of {listing(map('.'.join, calling))}. "
                "Choose the field with action= (--action)."
            )
        paths = calling or paths
    items = [item for path in paths for item in parts[path]]
    replies = [path[0] in REPLIES for path in paths]
    return Run(items, messages.calls_in(items), fields, not all(replies), any(replies))


def _sessions(items: list[Json], fields: dict[str, Json], options: Options) -> Iterator[Run]:
    """A bare stream of messages is one run, unless its messages name their sessions."""
    records = [item for item in items if isinstance(item, dict)]
    names = list(dict.fromkeys(name for item in records for name in item))
    keys = [names[at] for at in columns.find("episode", names, options)]
    sessions: defaultdict[tuple[str, ...], list[Json]] = defaultdict(list)
    for item in records:
        if not keys or message_of(item):
            sessions[tuple(str(item.get(key, "")) for key in keys)].append(item)
    for session, own in sessions.items():
        yield Run(own, messages.calls_in(own), fields | dict(zip(keys, session, strict=True)))


def _refuse_repeated_replies(runs: list[Run]) -> None:
    for first, second in itertools.pairwise(runs):
        is_repeat = not first.has_request and first.messages == second.messages
        if is_repeat and first.calls and first.calls[0].id:
            raise messages.UnknownShape(f"two records hold the call {first.calls[0].id!r}")


def _without_earlier_requests(runs: list[Run]) -> list[Run]:
    """A log of requests repeats a conversation's history in each. Keep only the last of them."""
    if not any(run.is_traceable for run in runs):
        return runs
    lengths: dict[int, int] = {}  # The most messages of a later run that begins in the same way
    kept = []
    for run in reversed(runs):
        starts = [hash(repr(_first_question(run)))]
        for call in run.calls:
            starts.append(hash((starts[-1], call)))
        if not run.is_traceable or lengths.get(starts[-1], 0) <= len(run.messages):
            kept.append(run)
        for start in starts:
            lengths[start] = max(lengths.get(start, 0), len(run.messages))
    return kept[::-1]


def _first_question(run: Run) -> Json:
    found = filter(None, map(message_of, run.messages))
    return next((message for message in found if speaker(message) in ("user", "human")), None)


def _plain_fields(record: dict[str, Json]) -> dict[str, Json]:
    """Return the fields that hold one value, also one level down, such as `metadata.model`."""
    flat = dict(record)
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value  # 1.0 is 1.
        for key, value in flat.items()
        if isinstance(value, str | int | float)
    }


def _ids(corpus: Corpus, file: LogFile, options: Options) -> np.ndarray:
    """Use the named fields, else a field with a usual name that tells runs apart, else numbers."""
    fields, names = corpus.attributes, list(corpus.attributes)
    if options.episode:
        parts = [fields[names[at]] for at in columns.find("episode", names, options)]
        return np.array(["+".join(map(str, row)) for row in zip(*parts, strict=True)], object)
    for at in (*columns.usual("episode", names), *columns.matching("id", names)):
        if len(set(fields[names[at]]) - {None}) == len(corpus):
            return fields[names[at]]
    stem = PurePath(file.name).stem
    return np.array([f"{stem}#{number}" for number in range(len(corpus))], object)
