"""XES, the XML format of process mining. It is flattened to a table, as pm4py names the columns."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import IO, Any
from xml.parsers import expat

from actlang.corpus.corpus import Corpus
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.formats.paths import open_bytes
from actlang.corpus.formats.table import path_literal
from actlang.corpus.large import read_tables
from actlang.corpus.schema.columns import ROLES
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError
from actlang.limits import MAX_COLUMNS, MAX_GROWTH, MAX_LINE_BYTES, MAX_NESTING, SMALL_TABLE_BYTES

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
LIFECYCLE = "lifecycle:transition"
BLOCK_BYTES = 2**20
LOG, TRACE, EVENT, EVENT_ATTRIBUTE = range(1, 5)
"""How deep each element lies. A trace's attributes are as deep as its events."""


def read_xes(file: LogFile, opening: Opening) -> Corpus:
    """Read each trace as an episode, whatever other traces or files call theirs."""
    rows = opening.scratch_path()
    with open_bytes(file.path) as xml, rows.open("w", encoding="utf-8") as out:
        log = _Flattener(out)
        log.parse(xml)
    if not log.events:
        raise InputError("The log is empty: no <trace> holds an <event>.")
    kinds = ", ".join(f"{column}: 'VARCHAR'" for column in log.columns.values())
    scan = f"""read_json({path_literal(rows)}, format = 'newline_delimited', columns = {{{kinds}}},
        hive_partitioning = false, maximum_object_size = {MAX_LINE_BYTES})"""
    types = ["VARCHAR"] * len(log.columns)
    table = Table(file.name, scan, list(log.columns), types, path=rows, size=log.events)

    standard: dict[str, Any] = dict.fromkeys(ROLES, False)
    standard |= {"episode": CASE, "action": _classifier(log)}
    if log.timed == log.events:
        standard["time"] = TIME
    options = opening.options
    options = replace(options, **{r: n for r, n in standard.items() if getattr(options, r) is None})
    if 0 < log.timed < log.events and opening.options.time is None:
        untimed = log.events - log.timed
        opening.notes.append(f"{untimed:,} events of {file.name} have no time, so none is moved.")
    if {"start", "complete"} <= log.transitions:
        opening.notes.append(_about_lifecycle(options.named("action")))
    corpus = read_tables(opening.connection, [table], options, opening.workers)
    return corpus.with_source({"empty": log.empty})


def _classifier(log: _Flattener) -> list[str]:
    """Return the keys of the first classifier that tells what was done, rather than by whom."""
    for text in log.classifiers:
        keys = _keys(text, list(log.columns))
        if log.transitions <= {"complete"}:  # Then it tells no two events apart.
            keys = [key for key in keys if key != LIFECYCLE]
        is_of_people = all(key.lower().startswith(("org:", "resource", LIFECYCLE)) for key in keys)
        if not is_of_people and all(key in log.columns for key in keys):
            return keys
    return [ACTIVITY]


def _keys(text: str, known: list[str]) -> list[str]:
    """Split a classifier's keys. One with a space is quoted, or else known from the events."""
    spaced = [re.escape(key) for key in sorted(known, key=len, reverse=True) if " " in key]
    pattern = "|".join(["'[^']*'", *spaced, r"\S+"])
    return [key.strip("'") for key in re.findall(pattern, text)]


def _about_lifecycle(keys: list[str]) -> str:
    both = "The log has both start and complete events"
    if LIFECYCLE in keys:
        return f"{both}, which are separate actions. action={ACTIVITY!r} gives them one name."
    return f"{both}, so a task occurs twice. action={[*keys, LIFECYCLE]} tells the two apart."


class _Flattener:
    """Writes a line of JSON for each event, with its trace's attributes as `case:<key>`."""

    def __init__(self, out: IO[str]) -> None:
        self.columns = {CASE: "c0", ACTIVITY: "c1"}
        self.classifiers: list[str] = []
        self.transitions: set[str] = set()
        self.events = self.timed = self.empty = 0
        self._out = out
        self._bytes_read = self._bytes_copied = 0
        self._open: list[str] = []
        self._scope = "event"
        self._defaults: dict[str, dict[str, str]] = {"trace": {}, "event": {}}
        self._case_names: set[str] = set()
        self._trace: dict[str, str] = {}
        self._events: list[dict[str, str]] = []

    def parse(self, file: IO[bytes]) -> None:
        """Read a whole file."""
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = _refuse_definitions
        try:
            while block := file.read(BLOCK_BYTES):
                self._bytes_read += len(block)
                parser.Parse(block, False)
            parser.Parse(b"", True)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"The file is not well-formed XML: {error}.") from error

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        path, tag = self._open, tag.rpartition(":")[2]
        path.append(tag)
        depth = len(path)
        if depth > MAX_NESTING:
            raise InputError(f"Its elements nest more than {MAX_NESTING} levels deep, the limit.")
        if depth < EVENT or path[1] != "trace":
            self._outside_traces(tag, attributes)
        elif depth == EVENT and tag == "event":
            self._events.append({})
        elif "key" in attributes and "value" in attributes:
            if depth == EVENT:
                self._trace[self._column(f"case:{attributes['key']}")] = attributes["value"]
            elif depth == EVENT_ATTRIBUTE and path[2] == "event":
                self._events[-1][self._column(attributes["key"])] = attributes["value"]

    def _outside_traces(self, tag: str, attributes: dict[str, str]) -> None:
        depth = len(self._open)
        if depth == LOG and tag != "log":
            raise InputError(f"It is not XES: its root element is <{tag}>, not <log>.")
        if depth == TRACE:
            self._scope = "trace" if attributes.get("scope") == "trace" else "event"
            if tag == "event":
                raise InputError("It has an <event> outside any <trace>, whose case is unknown.")
            if tag == "classifier" and self._scope == "event":
                self.classifiers.append(attributes.get("keys", ""))
        elif depth == EVENT and self._open[1] == "global" and {"key", "value"} <= attributes.keys():
            key = f"case:{attributes['key']}" if self._scope == "trace" else attributes["key"]
            if key not in (CASE, TIME):  # Such defaults would merge cases, and misplace events.
                self._defaults[self._scope][self._column(key)] = attributes["value"]

    def _end(self, tag: str) -> None:
        if self._open.pop() != "trace" or len(self._open) != LOG:
            return
        numbered = f"trace {len(self._case_names) + 1}"
        name = self._trace.get("c0", "").strip() or numbered
        while name in self._case_names:
            name += f" ({numbered})"
        self._case_names.add(name)
        trace = self._defaults["trace"] | self._trace | {"c0": name}
        shared = self._defaults["event"] | trace
        self._bytes_copied += len(json.dumps(shared)) * len(self._events)
        if self._bytes_copied > max(SMALL_TABLE_BYTES, MAX_GROWTH * self._bytes_read):
            raise InputError(
                f"With its traces' attributes on each event, it grows over {MAX_GROWTH}-fold, the "
                "limit. Remove the longest attributes."
            )
        rows = [shared | event | trace for event in self._events]
        self._out.writelines(json.dumps(row) + "\n" for row in rows)
        time, lifecycle = self.columns.get(TIME), self.columns.get(LIFECYCLE, "")
        self.transitions.update(row[lifecycle].lower() for row in rows if lifecycle in row)
        self.timed += sum(time in row for row in rows)
        self.events += len(rows)
        if not rows:
            self.empty += 1
        self._trace, self._events = {}, []

    def _column(self, key: str) -> str:
        if key not in self.columns:
            if len(self.columns) == MAX_COLUMNS:
                raise InputError(f"It has over {MAX_COLUMNS:,} kinds of attribute, the limit.")
            self.columns[key] = f"c{len(self.columns)}"
        return self.columns[key]


def _refuse_definitions(name: str, system: str | None, public: str | None, inline: bool) -> None:
    if system or inline:
        raise InputError(
            "Its DOCTYPE can define XML entities, which XES does not use and actlang does not "
            "expand. Remove the DOCTYPE."
        )
