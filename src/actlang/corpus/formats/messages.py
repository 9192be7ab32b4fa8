"""The tool calls in one conversation, in the message formats of the vendors and frameworks."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from actlang.errors import InputError

Json: TypeAlias = Any
"""A value as `json.loads` gives it, which may be of any shape."""
Message: TypeAlias = dict[str, Json]

CALLERS = ("assistant", "model", "ai", "gpt", "function_call", "aimessage", "aimessagechunk")
RESULTS = ("tool", "function", "observation", "ipython", "toolmessage", "functionmessage")
OTHERS = ("system", "developer", "user", "human", "systemmessage", "humanmessage")
NEVER_CALLING = frozenset([*RESULTS, *OTHERS])
SPEAKERS = NEVER_CALLING.union(CALLERS)
"""Who speaks: a message's `role`, LangChain's `type` or ShareGPT's `from`."""
BODIES = frozenset(["content", "parts", "tool_calls", "toolCalls", "function_call"])
FRAMEWORK_FIELDS = frozenset(["data", "kwargs", "tool_call_metadata"])
WRAPPERS = ("message", "content", "payload", "item")
"""Fields in which a log line, a completion's choice or Gemini's candidate holds its message."""
DEFINITIONS = ("tools", "functions")
"""Fields that list the tools on offer."""
RESPONSES_CALL = re.compile(
    "(function|custom_tool|mcp|web_search|file_search|computer|code_interpreter|image_generation"
    "|local_shell|shell|apply_patch|tool_search)_call"
)
"""The types of the items of OpenAI's Responses API that call a tool."""
CALL_WORDS = re.compile(r"(?i)(tool|function)[_-]?(call|use|invocation)s?")
CALL_TYPE = re.compile(rf"{CALL_WORDS.pattern}$|_call$")
NOT_A_CALL = re.compile(r"(?i)result|output|response|reference|list_tools|approval")
NAME_KEYS = ("name", "toolName", "tool_name", "function")
ID_KEYS = ("call_id", "id", "toolUseId", "toolCallId")
TAGGED_CALL = re.compile(r"(<tool_call>|<function_calls>|\[TOOL_CALLS\])(?=\s*[<{\[])|<function=")
KNOWN_SHAPES = (
    "actlang reads the messages of OpenAI, Anthropic, Gemini, Bedrock, LangChain and ShareGPT, "
    "and OpenTelemetry's GenAI spans."
)


class Call(NamedTuple):
    """One call of a tool."""

    name: str
    id: str
    """Empty if the log gives none."""


class UnknownShape(InputError):
    """A log has tool calls that cannot be read without guessing."""

    def __init__(self, what: str) -> None:
        super().__init__(f"It has tool calls of an unknown shape: {what}. {KNOWN_SHAPES}")


def speaker(message: Message) -> str:
    """Return who speaks in a message, in lower case."""
    return str(message.get("role") or message.get("from") or message.get("type")).lower()


def message_of(item: Json) -> Message | None:
    """Return the message that an item of a list is, or that it wraps."""
    if not isinstance(item, dict) or "messages" in item:
        return None
    if not FRAMEWORK_FIELDS.isdisjoint(item):
        item = _from_framework(item)
    if _is_message(item):
        return item
    return next(filter(_is_message, map(item.get, WRAPPERS)), None)


def _from_framework(item: Message) -> Message:
    """Return a framework's record of a message in the vendors' form, and any other as it is."""
    if isinstance(item.get("data"), dict) and speaker(item) in SPEAKERS:  # LangChain's dictionaries
        return {**item["data"], "role": speaker(item)}
    if isinstance(item.get("kwargs"), dict) and isinstance(item.get("id"), list) and item["id"]:
        return {**item["kwargs"], "role": item["id"][-1]}  # LangChain's serialised objects
    if isinstance(about := item.get("tool_call_metadata"), dict):
        # OpenHands copies the model's whole reply into each action and each observation.
        call = {"name": about.get("function_name"), "id": about.get("tool_call_id")}
        return {"role": "assistant" if "action" in item else "tool", "tool_calls": [call]}
    return item


def _is_message(item: Json) -> bool:
    if not isinstance(item, dict):
        return False
    has_body = not BODIES.isdisjoint(item) or ("from" in item and "value" in item)
    if has_body and speaker(item) in SPEAKERS:
        return True
    # Gemini's role is optional.
    return item.keys() == {"parts"} or bool(RESPONSES_CALL.fullmatch(str(item.get("type"))))


def is_conversation(value: Json) -> TypeGuard[list[Json]]:
    """Whether a value is a list with a message in it."""
    return isinstance(value, list) and any(map(message_of, value))


def decoded(value: Json) -> Json:
    """Return the list or object that a text spells in JSON. Any other value stays as it is."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def calls_in(items: list[Json]) -> list[Call]:
    """Return a conversation's calls in order. Definitions and results of tools are not calls."""
    calls: list[Call] = []
    unanswered: list[Json] = []
    for item in items:
        message = message_of(item) or (item if isinstance(item, dict) else {})
        found = [] if speaker(message) in NEVER_CALLING else _calls_of(message)
        for raw in found:
            call = _call(raw)
            # A log may hold one reply twice. Some servers use an id again once it is answered.
            if call.id in ("", call.name) or raw not in unanswered:
                calls.append(call)
        unanswered = found
    return calls


def _calls_of(message: Message) -> list[Json]:
    """Some frameworks store a call in two vendors' forms, so only the first form found counts."""
    if "value" in message and speaker(message) == "function_call":  # ShareGPT
        return _as_list(decoded(message["value"]))
    if calls := _call_fields(message):
        return calls
    extra = message.get("additional_kwargs")  # Older versions of LangChain keep OpenAI's form here.
    blocks = _as_list(message.get("content")) + _as_list(message.get("parts"))
    return (
        [call for block in [message, *blocks] for call in _call_blocks(block, message)]
        or _call_fields(extra if isinstance(extra, dict) else {})
        or _refuse_text([*blocks, message.get("value")])
    )


def _call_fields(record: Message) -> list[Json]:
    """Return what is under a key such as `tool_calls`, `toolUse` or `functionCall`."""
    for key in _call_keys(tuple(record)):
        if calls := _as_list(decoded(record[key])):
            return calls
    return []


@lru_cache(maxsize=256)  # The messages of a log have only a few different sets of keys.
def _call_keys(keys: tuple[str, ...]) -> list[str]:
    return sorted(filter(CALL_WORDS.fullmatch, keys), reverse=True)


def _call_blocks(block: Json, message: Message) -> Iterator[Json]:
    if not isinstance(block, dict):
        return
    kind = str(block.get("type", ""))
    if calls := _call_fields(block):
        yield from calls
    elif CALL_TYPE.search(kind):
        yield block
    elif block.get("executableCode") or block.get("executable_code"):  # Gemini's own tool
        yield {"name": "code_execution"}
    elif "tool" in kind and not NOT_A_CALL.search(kind) and block is not message:
        raise UnknownShape(f"a part of a message has the type {kind!r}")


def _refuse_text(blocks: list[Json]) -> list[Json]:
    for block in blocks:
        text = block.get("text") if isinstance(block, dict) else block
        if isinstance(text, str) and (tag := TAGGED_CALL.search(text)):
            raise UnknownShape(f"they are written into the text, after {tag[0]!r}")
    return []


def _as_list(value: Json) -> list[Json]:
    return list(filter(None, value if isinstance(value, list) else [value]))


def _call(raw: Json) -> Call:
    if isinstance(raw, str):
        return Call(raw.strip(), "")
    if isinstance(raw, dict):
        call_id = str(next(filter(None, map(raw.get, ID_KEYS)), ""))
        for holder in (raw.get("function"), raw.get("custom"), raw):
            for name in map(holder.get, NAME_KEYS) if isinstance(holder, dict) else ():
                if isinstance(name, str) and name.strip():
                    return Call(name.strip(), call_id)
        kind = str(raw.get("type"))
        if kind.endswith("_call") and not re.search("function|tool_call|mcp", kind):
            return Call(kind.removesuffix("_call"), call_id)  # One of the vendor's own tools
    raise UnknownShape(f"no name is found in {json.dumps(raw):.80}")
