"""The tool calls among OpenTelemetry's spans, from OTLP exporters or the SDK's console."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

from actlang.corpus.formats.csv import open_csv
from actlang.corpus.formats.messages import Json, UnknownShape
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError

SIGN = re.compile(r'"(resourceSpans|resource_spans|scopeSpans|gen_ai\.operation\.name)"')
CONTAINERS = ("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "spans")
TOOL_NAMES = ("gen_ai.tool.name", "tool.name")


def open_spans(values: list[Json], file: LogFile, opening: Opening) -> Table | None:
    """Return a row for each tool span, so that a trace may go on in another file.

    None if the values are not spans, but rows of a table that has their attributes as columns.
    """
    calls: dict[tuple[str, str], tuple[str, str]] = {}
    conversations: dict[str, str] = {}
    for number, span in enumerate(_spans(values)):
        attributes = _attributes(span)
        trace = _field(span, "traceId", "trace_id")
        conversation = str(attributes.get("gen_ai.conversation.id") or "")
        conversations[trace] = conversations.get(trace) or conversation
        if name := _tool(span, attributes):
            start = _field(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")
            # An exporter that retries sends a span twice.
            calls[trace, _field(span, "spanId", "span_id") or str(number)] = start, name
    if not conversations:
        return None
    if silent := len(conversations.keys() - {trace for trace, _ in calls}):
        opening.notes.append(f"{silent:,} of the traces in {file.name} have no execute_tool span.")
    copy = opening.scratch_path()
    with copy.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out:
        rows = csv.writer(out)
        rows.writerow(["trace", "timestamp", "tool"])
        rows.writerows((conversations[trace] or trace, *call) for (trace, _), call in calls.items())
    return open_csv(LogFile(file.name, copy, copy.stat().st_size, "csv"), opening.rewritten())


def _spans(values: list[Json]) -> Iterator[dict[str, Json]]:
    for value in values:
        if isinstance(value, list):
            yield from _spans(value)
        elif isinstance(value, dict):
            if _field(value, "traceId", "trace_id") and "attributes" in value:
                yield value
            else:
                yield from _spans([value[key] for key in CONTAINERS if key in value])


def _field(span: dict[str, Json], *keys: str) -> str:
    """Return the first of these fields that a span, or its context, has."""
    context = span.get("context")
    fields = context | span if isinstance(context, dict) else span
    return next((str(fields[key]) for key in keys if fields.get(key)), "")


def _attributes(span: dict[str, Json]) -> dict[str, Json]:
    given = span["attributes"] or {}
    if isinstance(given, dict):
        return given
    try:
        return {pair["key"]: next(iter(pair.get("value", {}).values()), None) for pair in given}
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError("A span's attributes are not keys with values.") from error


def _tool(span: dict[str, Json], attributes: dict[str, Json]) -> str:
    """Return the name of the tool that a span executes, or nothing for any other span."""
    operation = attributes.get("gen_ai.operation.name")
    if operation is None and attributes.get("openinference.span.kind") != "TOOL":
        return str(attributes.get(TOOL_NAMES[0]) or "")
    if operation not in (None, "execute_tool"):
        return ""
    titled = str(span.get("name", "")).removeprefix("execute_tool").strip()
    if name := next(filter(None, map(attributes.get, TOOL_NAMES)), titled):
        return str(name)
    raise UnknownShape("an execute_tool span has no gen_ai.tool.name")
