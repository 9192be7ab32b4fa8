"""Each target damages a good input, opens it, and uses the result as a caller would."""

import bz2
import gzip
import io
import json
import lzma
import struct
import zipfile
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from gymnasium import spaces
from mutations import damage_archive, damage_bytes, damage_value, damage_xml

import actlang
from actlang.analysis.neighbours import purity
from actlang.corpus.formats.shards import MIN_FILES
from actlang.prediction.loading import load_predictor

TESTS = Path(__file__).parents[1] / "tests"
EPISODES = [["open", "read", "close"], ["open", "close"], ["read", "open", "read"]] * 4
XES = """<?xml version="1.0" encoding="UTF-8"?>
<log><global><string key="k" value="v"/></global><classifier keys="concept:name k"/>
<trace><string key="concept:name" value="1"/><int key="cost" value="5"/>
<event><string key="concept:name" value="a"/><date key="time:timestamp" value="2021-05-01T10:00"/>
</event><event><string key="concept:name" value="b"/><list key="l"><int key="i" value="1"/></list>
<date key="time:timestamp" value="2021-05-01T09:00"/></event></trace></log>"""
CALL = {"type": "function", "function": {"name": "find", "arguments": "{}"}}
OPENAI = [{"role": "user", "content": "Hi."}, {"role": "assistant", "tool_calls": [CALL, CALL]}]
ANTHROPIC = [{"role": "assistant", "content": [{"type": "tool_use", "name": "read"}]}]
SPAN = {
    "traceId": "a",
    "startTimeUnixNano": "1",
    "attributes": [{"key": "gen_ai.tool.name", "value": {"stringValue": "find"}}],
}
TRACES = [
    [{"id": 1, "meta": {"model": "m"}, "messages": OPENAI}, {"id": 2, "messages": ANTHROPIC}],
    [{"sessionId": n, "message": m} for n in (1, 2) for m in OPENAI + ANTHROPIC],
    [{"input": OPENAI, "output": [{"type": "function_call", "name": "quit"}]}],
    [OPENAI, [{"role": "assistant", "function_call": {"name": "old"}}]],
    [{"request": {"messages": OPENAI}, "response": {"choices": [{"message": OPENAI[1]}]}}] * 2,
    [{"contents": [{"role": "model", "parts": [{"functionCall": {"name": "find"}}]}]}],
    [{"role": "assistant", "content": [{"toolUse": {"name": "find", "toolUseId": "1"}}]}],
    [{"id": ["AIMessage"], "kwargs": {"tool_calls": [CALL]}}, {"type": "ai", "data": OPENAI[1]}],
    [{"conversations": [{"from": "human", "value": ""}, {"from": "function_call", "value": "a"}]}],
    [{"resourceSpans": [{"scopeSpans": [{"spans": [SPAN, SPAN | {"spanId": "2"}]}]}]}],
]
RECORDS = [
    [
        {"session": n // 2, "event": {"type": a}, "time": n, "won": True}
        for n, a in enumerate("aba")
    ],
    [{"episode": n, "actions": ["a", "b"], "states": [0, 1, 2], "rewards": [0, 1]} for n in (1, 2)],
    [{"episode": 1, "action": a, "state": [0.5, 1], "reward": 1} for a in "ab"],
    [["a", "b"], ["c"]],
    [{"session": n, "events": [{"type": "a", "ts": 1}, {"type": "b", "ts": 2}]} for n in (1, 2)],
    [{"events": [{"session": 1, "action": "a"}, {"session": 1, "action": "b"}]}],
    [{"session": {"0": 1, "1": 1}, "action": {"0": "a", "1": "b"}}],
]
TABLES = [
    "episode,action,state,reward,note\n1,a,s,0,x\n1,b,t,1.5,x\n2,a,s,0,y\n",
    'Export of May\n\nCase ID;Activity;Date;Time\n1;"a;b";2021-05-01;09:00\n1;c;2021-05-01;10:00\n',
    "episode\tactions\n1\t['a', 'b']\n2\t['c']\n",
]
TIMES = [
    ("1620000000", "1620000100"),
    ("1.234,5", "2,5"),
    ("1e3", "0.5"),
    ("9:30 am", "1:05:09 pm"),
    ("2021-05-01 10:00:00", "2021-05-01 11:00:00"),
    ("13/04/2021 10:00", "14/04/2021 09:00"),
    ("2021-05-01T10:00:00.5+01:00", "2021-05-01T10:00Z"),
    ("Mon, 3rd May 2021", "4 Sept 21"),
]
FORMATS = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M"]
DRAWINGS = [{"key_id": "7", "drawing": [[[0, 255, 255], [0, 0, 255], [0, 1, 2]], [[5], [5]]]}] * 2
BINARY = struct.pack("<Q2sbIHH", 7, b"GB", 1, 0, 1, 3) + bytes([0, 255, 255, 0, 0, 255])


def xes(random, folder):
    data = XES.replace("</trace>", "</trace>" + XES[XES.index("<trace>") : -len("</log>")])
    for _ in range(changes := random.choice([0, 1, 2, 4])):
        data = damage_xml(random, data)
    options = random.choice([{}, {}, {"skip_blank": True}, {"gap": "1min"}])
    _read(random, folder / "log.xes", data.encode() if changes else _bytes(random, data), **options)


def traces(random, folder):
    options = random.choice([{}, {}, {"episode": "id"}, {"action": "messages"}])
    _read(random, folder / "log.json", _json(random, random.choice(TRACES)), **options)


def json_tables(random, folder):
    _read(random, folder / "log.json", _json(random, random.choice(RECORDS)))


def tables(random, folder):
    samples = [path.read_bytes() for path in sorted((TESTS / "inputs").glob("*.?sv"))]
    options = random.choice([{}, {}, {"skip_blank": True}, {"encoding": "cp1252"}])
    _read(
        random, folder / "log.csv", _bytes(random, random.choice(TABLES * 3 + samples)), **options
    )


def parquet(random, folder):
    """Arrow and DuckDB parse it, but actlang's compiled loops use the codes that they give."""
    table, path = pa.Table.from_pylist(random.choice(RECORDS[:3]) * 9), folder / "log.parquet"
    if "event" in table.column_names and random.random() < 0.8:
        table = table.flatten().rename_columns({"event.type": "action"})
    pq.write_table(table, path, compression="none", row_group_size=10, store_schema=False)
    data = bytearray(path.read_bytes())
    for _ in range(random.choice([1, 2, 4])):
        data[random.randrange(len(data))] = random.choice([0, 1, 127, 255, random.randrange(256)])
    path.write_bytes(data)
    _use(actlang.read(path))


def workbooks(random, folder):
    """The XML inside is damaged, so that the archive's checksums still hold."""
    with zipfile.ZipFile(_workbook()) as good, zipfile.ZipFile(folder / "log.xlsx", "w") as bad:
        chosen = random.choice([*good.namelist(), *["xl/worksheets/sheet1.xml"] * 9])
        for name in good.namelist():
            data = good.read(name)
            bad.writestr(name, _bytes(random, data) if name == chosen else data)
    _use(actlang.read(folder / "log.xlsx"))


def archives(random, folder):
    pack = random.choice([bz2.compress, lzma.compress, _zstd, _zip, _zip])
    data = pack(random.choice(TABLES).encode())
    (folder / "log.dat").write_bytes(_bytes(random, data) if random.random() < 0.9 else data)
    _use(actlang.read(folder / "log.dat"))


def small_files(random, folder):
    """Enough files to be joined, one of them damaged below the header."""
    (folder / "files").mkdir(exist_ok=True)
    header, _, rows = TABLES[0].encode().partition(b"\n")
    for number in range(MIN_FILES):
        body = _bytes(random, rows) if number == 7 else rows
        (folder / f"files/{number}.csv").write_bytes(header + b"\n" + body)
    _use(actlang.read(folder / "files"))


def text(random, folder):
    _read(random, folder / "log.txt", _bytes(random, "open read close\nopen close\n\nread\n"))


def times(random, folder):
    first, second = random.choice(TIMES)
    options = random.choice([{}, {}, {}, {"gap": "1h"}, {"time_format": _text(random, *FORMATS)}])
    first = _text(random, first).replace('"', '""')
    second = random.choice([first, second])
    rows = f'episode,action,time\n1,a,"{first}"\n1,b,"{second}"\n'
    _read(random, folder / "log.csv", rows.encode(), **options)


def gap(random, folder):
    rows = 'episode,action,time\n1,a,"{}"\n1,b,"{}"\n'.format(*random.choice(TIMES))
    _read(random, folder / "log.csv", rows.encode(), gap=_text(random, "30min", "1.5e3 s", "50"))


def quickdraw(random, folder):
    if random.random() < 0.3:
        path = _write(random, folder / "a.bin", _bytes(random, BINARY * 2))
    else:
        path = _write(random, folder / "a.ndjson", _json(random, DRAWINGS))
    _use(actlang.read_quickdraw(path))


def labels(random, folder):
    data = _bytes(random, 'action,kind\nopen,start\n"read",work\nclose,work\nclose,end\n')
    found = purity(_fitted(), _write(random, folder / "kinds.csv", data))
    assert 0 <= found.value <= 1


def embedding(random, folder):
    path = folder / "model.actlang"
    _fitted().save(path)
    path.write_bytes(_archive(random, path.read_bytes()))
    loaded = actlang.load(path)
    assert all(np.isfinite(cosine) for _, cosine in loaded.similar(loaded.labels[0]))
    loaded.save(path)
    assert actlang.load(path).labels == loaded.labels
    loaded.export(folder / random.choice(["vectors.txt", "projector"]))
    actlang.loss(loaded, actlang.Corpus.from_episodes(EPISODES))


def counts(random, folder):
    corpus = actlang.Corpus.from_episodes(EPISODES, states=EPISODES)
    made = actlang.count(corpus, **random.choice([{}, {"ngram": 2}, {"given_state": True}]))
    made.save(path := folder / "log.counts")
    path.write_bytes(_archive(random, path.read_bytes()))
    loaded = actlang.Counts.load(path)
    actlang.fit(loaded, dim=2, iterations=random.choice([None, 3])).save(folder / "model.actlang")
    actlang.load(folder / "model.actlang")
    (loaded + actlang.count(corpus.select([0]), **made.settings)).save(path)


def predictor(random, folder):
    actlang.fit_predictor(EPISODES).save(path := folder / "predictor.actlang")
    path.write_bytes(_archive(random, path.read_bytes()))
    loaded = load_predictor(path)
    assert all(0 <= chance <= 1 for _, chance in loaded.next(["open"]))
    loaded.unusual([["open", "close", "read"]])


def agent(random, folder):
    _use_agent(random, folder, random.choice(_agents(folder)["LatentAgent"]))


def dqn(random, folder):
    _use_agent(random, folder, random.choice(_agents(folder)["EmbeddingDQN"]))


LOGS = [xes, traces, json_tables, tables, parquet, text, times, gap, quickdraw, labels]
LOGS += [workbooks, archives, small_files]
TARGETS = {target.__name__: target for target in (*LOGS, counts, embedding, predictor, agent, dqn)}


def _bytes(random, data):
    data = data if isinstance(data, bytes) else data.encode()
    for _ in range(random.choice([1, 1, 2, 4])):
        data = damage_bytes(random, data)[: 2**20]
    return data


def _text(random, *texts):
    return _bytes(random, random.choice(texts)).decode(errors="replace")


def _json(random, value):
    for _ in range(changes := random.choice([0, 1, 1, 2, 3])):
        value = damage_value(random, value)
    lines = value if isinstance(value, list) and random.random() < 0.7 else [value]
    data = "\n".join(map(json.dumps, lines)).encode()
    return data if changes else _bytes(random, data)


def _archive(random, data):
    return damage_bytes(random, data) if random.random() < 0.05 else damage_archive(random, data)


def _zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def _zip(data):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("logs/log.csv"), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


@cache
def _workbook():
    book = openpyxl.Workbook()
    for row in (["session", "action", "time"], [1, "a", 1.5], [None, "b", 2]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(out := io.BytesIO())
    return out


def _write(random, path, data):
    if random.random() < 0.1:
        path, data = path.with_name(f"{path.name}.gz"), gzip.compress(data, mtime=0)
        data = damage_bytes(random, data) if random.random() < 0.5 else data
    path.write_bytes(data)
    return path


def _read(random, path, data, **options):
    _use(actlang.read(_write(random, path, data), **options))


def _use(corpus):
    assert sum(map(len, corpus)) == corpus.events > 0
    json.dumps(actlang.summarize(corpus))


@cache
def _fitted():
    return actlang.fit(EPISODES, dim=3, progress=False)


class _Still(gymnasium.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, **_):
        return self.observation_space.sample(), {}


@cache
def _agents(folder):
    """The stored agents, and new ones with the algorithms and spaces that those lack."""
    from actlang import rl

    mixed = spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3]), spaces.Discrete(2)])
    picture = spaces.Dict({"view": spaces.Box(0, 255, (8, 8, 1), np.uint8), "rest": mixed})
    five, vectors = spaces.Discrete(5), actlang.Embedding.random(range(5), 2)
    small = {"policy_kwargs": {"net_arch": [4], "n_critics": 2}, "buffer_size": 100}
    made = [
        rl.LatentAgent(_Still(mixed, five), vectors, algorithm="sac", neighbours=2, **small),
        rl.LatentAgent(_Still(five, spaces.Box(-1, 1, (2,))), None, algorithm="td3", **small),
        rl.LatentAgent(_Still(five, spaces.MultiDiscrete([2, 3])), None, algorithm="a2c"),
        rl.EmbeddingDQN(_Still(picture, spaces.MultiBinary(2)), buffer_size=100),
    ]
    files = {"LatentAgent": [], "EmbeddingDQN": []}
    for one in (*made, *map(rl.load, sorted((TESTS / "stored").glob("*agent*")))):
        one.save(folder / "agent.actlang")
        files[type(one).__name__].append((folder / "agent.actlang").read_bytes())
    return files


def _use_agent(random, folder, data):
    from actlang import rl

    path = folder / "agent.actlang"
    path.write_bytes(_archive(random, data))
    loaded = rl.load(path)
    loaded.observation_space.seed(0)
    for deterministic in (True, False) * 4:
        action, _ = loaded.predict(loaded.observation_space.sample(), deterministic=deterministic)
        assert action in loaded.action_space, action
    loaded.save(path)
