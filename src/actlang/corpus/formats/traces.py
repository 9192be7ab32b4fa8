"""Tool calls of language-model agents, in OpenAI's and Anthropic's message formats."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import without_empty
from actlang.corpus.formats.paths import open_text
from actlang.corpus.schema import columns
from actlang.corpus.schema.columns import Options
from actlang.errors import InputError, listing
from actlang.limits import MAX_ATTRIBUTES

HEAD_CHARACTERS = 2**22
SEARCH_DEPTH = 6
SIGNS = (
    re.compile(r'"role"\s*:\s*"(?:assistant|user|system|developer)"|"function_call"'),
    re.compile(r'"(?:content|tool_calls|function_call)"'),
)
ROLES = ("system", "developer", "user", "assistant", "tool", "function")
CALL_TYPES = (
    "tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call", "mcp_call",
)  # fmt: skip
TURNS = ("messages", "input", "prompt", "choices", "output", "completion")
"""Fields of one run that continue each other, in this order."""


class Run(NamedTuple):
    """The tools that one conversation called, and the plain fields around it."""

    calls: list[str]
    fields: dict[str, Any]


def read_traces(path: Path, options: Options) -> Corpus | None:
    """An episode for each run that calls a tool; None if the file is not of conversations."""
    with open_text(path, "utf-8") as file:
        text = file.read(HEAD_CHARACTERS)
        if not all(sign.search(text) for sign in SIGNS):
            return None
        text += file.read()
    values = list(_values(text))
    runs = list(_runs(values, {}, options, SEARCH_DEPTH))
    if not any(run.calls for run in runs) and (not runs or _names_actions(values)):
        return None
    if named := [role for role in ("time", "state", "reward") if options.named(role)]:
        raise InputError(f"A trace is read in the order of its messages: leave out {named[0]}=.")
    # If each run has keys of its own, a column for every key would take quadratic memory.
    uses = Counter(name for run in runs for name in run.fields)
    names = [n for at, n in enumerate(uses) if at < MAX_ATTRIBUTES or 2 * uses[n] >= len(runs)]
    attributes = {name: [run.fields.get(name) for run in runs] for name in names}
    corpus = Corpus.from_episodes((run.calls for run in runs), attributes=attributes)
    ids = _ids(corpus, path, options)
    return without_empty(
        replace(corpus, episode_ids=ids, source={"order": "tool calls in message order"})
    )


def _values(text: str) -> Iterator[Any]:
    """The JSON values that follow each other in a file: one, or one a line."""
    decoder, filled, at = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := filled.search(text, at):
        try:
            value, at = decoder.raw_decode(text, start.start())
        except ValueError as error:
            raise InputError(f"The file is not valid JSON: {error}.") from error
        except RecursionError as error:
            raise InputError("Its JSON nests too deeply.") from error
        yield value


def _names_actions(value: Any) -> bool:
    """Whether the first record has labels in a field with a usual name for actions."""
    while isinstance(value, list) and value:
        value = value[0]
    fields = value.items() if isinstance(value, dict) else ()
    firsts = {key: one[0] if isinstance(one, list) and one else one for key, one in fields}
    return bool(columns.usual("action", [k for k, v in firsts.items() if isinstance(v, str | int)]))


def _runs(value: Any, fields: dict[str, Any], options: Options, depth: int) -> Iterator[Run]:
    """Conversations wherever they are: alone, listed, or in a field of each record."""
    if depth == 0 or not isinstance(value, list | dict):
        return
    if _is_conversation(value):
        if not options.action:
            yield from _sessions(value, fields, options)
        return
    if isinstance(value, dict):
        own = _plain(value)
        talks = {key: inner for key, inner in value.items() if _is_conversation(inner)}
        if options.action:
            talks = {key: talks[key] for key in options.named("action") if key in talks}
        if talks:
            yield Run(_calls_of_record(talks, bool(options.action)), fields | own)
            return
        if len(own) <= MAX_ATTRIBUTES:  # More are an index of the runs, and describe none of them.
            fields = fields | own
    for inner in value.values() if isinstance(value, dict) else value:
        yield from _runs(inner, fields, options, depth - 1)


def _calls_of_record(talks: dict[str, list[Any]], chosen: bool) -> list[str]:
    calls = {key: found for key, talk in talks.items() if (found := _calls(talk))}
    if len(calls) > 1 and not chosen:
        if not set(calls) <= set(TURNS):
            raise InputError(
                f"A run has tool calls in each of {listing(calls)}. "
                "Choose the field with action= (--action)."
            )
        calls = {key: calls[key] for key in TURNS if key in calls}
    return [name for found in calls.values() for name in found]


def _sessions(messages: list[Any], fields: dict[str, Any], options: Options) -> Iterator[Run]:
    """A bare stream of messages is one run, unless its messages name their sessions."""
    records = [item for item in messages if isinstance(item, dict)]
    names = list(dict.fromkeys(name for item in records for name in item))
    keys = [names[at] for at in columns.find("episode", names, options)]
    sessions: defaultdict[tuple[str, ...], list[Any]] = defaultdict(list)
    for item in filter(_message, records):
        sessions[tuple(str(item.get(key, "")) for key in keys)].append(item)
    for session, items in sessions.items():
        yield Run(_calls(items), fields | dict(zip(keys, session, strict=True)))


def _message(item: Any) -> dict[str, Any] | None:
    """The message that an item is, or that it wraps as a log line or a completion's choice does."""
    for found in (item, item.get("message")) if isinstance(item, dict) else ():
        if isinstance(found, dict):
            speaks = found.keys() & {"content", "tool_calls", "function_call"}
            if (speaks and found.get("role") in ROLES) or found.get("type") == "function_call":
                return found
    return None


def _is_conversation(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and any(map(_message, value))


def _calls(messages: list[Any]) -> list[str]:
    """Names of the tools called. Results, arguments and definitions of tools are not calls."""
    calls: list[Any] = []
    for item in messages:
        message = _message(item) or (item if isinstance(item, dict) else {})
        content, listed = message.get("content"), message.get("tool_calls")
        blocks = [message, *(content if isinstance(content, list) else ())]
        typed = [b for b in blocks if isinstance(b, dict) and b.get("type") in CALL_TYPES]
        # Some frameworks store one call in both vendors' forms, so the first form found counts.
        listed = listed if isinstance(listed, list) else [listed]
        calls += list(filter(None, listed)) or typed or filter(None, [message.get("function_call")])
    return [_name(call) for call in calls]


def _name(call: Any) -> str:
    holders = (call.get("function"), call.get("custom"), call) if isinstance(call, dict) else ()
    for holder in holders:
        if isinstance(holder, dict) and isinstance(holder.get("name"), str):
            return holder["name"].strip()
    raise InputError(f"A tool call has no name: {json.dumps(call):.80}")


def _plain(record: dict[str, Any]) -> dict[str, Any]:
    """Fields that hold one value, also one level down, as `metadata.model`."""
    flat = dict(record)
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value  # 1.0 is 1.
        for key, value in flat.items()
        if isinstance(value, str | int | float)
    }


def _ids(corpus: Corpus, path: Path, options: Options) -> np.ndarray:
    """The named fields; else a field with a usual name that tells runs apart; else numbers."""
    fields, names = corpus.attributes, list(corpus.attributes)
    if options.episode:
        parts = [fields[names[at]] for at in columns.find("episode", names, options)]
        return np.array(["+".join(map(str, row)) for row in zip(*parts, strict=True)], object)
    for at in (*columns.usual("episode", names), *columns.matching("id", names)):
        if len(set(fields[names[at]]) - {None}) == len(corpus):
            return fields[names[at]]
    return np.array([f"{path.stem}#{number}" for number in range(len(corpus))], object)
