import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from actlang import InputError, read

EPISODES = [["open", "pay"], ["quit"]]
ROWS = [{"session": n, "action": a} for n, episode in enumerate(EPISODES) for a in episode]
TIMED = [{"session": r["session"], "type": r["action"], "ts": at} for at, r in enumerate(ROWS)]


def lines(values):
    return "\n".join(map(json.dumps, values))


def listed(key):
    return [[{key: a, "ts": at} for at, a in enumerate(episode)] for episode in EPISODES]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + lines(ROWS),
        json.dumps({"version": 2, "data": {"rows": ROWS}}, indent=2),
        json.dumps({"page": 1, "timestamp": 9, "events": TIMED[::-1][1:] + TIMED[2:]}),
        lines({"url": "/", "events": events} for events in listed("type")),
        lines([{"batch": ROWS[:1]}, {"batch": ROWS[1:]}]),
        lines({"id": 1, "steps": events} for events in listed("action")),
        lines({"events": events[::-1], "tags": [{"a": 1}]} for events in listed("type")),
        lines(listed("action")),
        json.dumps(listed("action")),
        lines(row | {"items": [{"item_id": "x"}], "a/b~": {"K": 1, "k": 2}} for row in ROWS),
        pd.DataFrame(ROWS).to_json(),
        json.dumps(pd.DataFrame(ROWS).to_dict("list")),
    ],
)
def test_every_layout_gives_the_same_episodes(write, text):
    assert list(read(write("log.json", text))) == EPISODES


def test_lists_of_records_in_parquet_and_frames(tmp_path):
    for table in (pa.table({"steps": listed("action")}), pa.table({"rows": [ROWS]})):
        pq.write_table(table, tmp_path / "log.parquet")
        assert list(read(table)) == list(read(tmp_path / "log.parquet")) == EPISODES


def test_a_field_of_listed_records_is_named_with_or_without_its_list(write):
    log = write("log.json", lines({"steps": events} for events in listed("what")))
    with pytest.raises(InputError, match=r"'steps\.what'") as refusal:
        read(log)
    assert "header" not in str(refusal.value)
    assert list(read(log, action="steps.what")) == list(read(log, action="what")) == EPISODES


def test_a_field_counts_however_late_it_first_appears(write):
    rows = [{"session": 0, "action": "a"}] * 30_000 + [{"session": 1, "action": "b", "won": "yes"}]
    assert read(write("log.jsonl", lines(rows))).attributes["won"].tolist() == [None, "yes"]


def test_an_encoding_is_obeyed(write):
    log = write("log.json", '["café"]'.encode("utf-16"))
    assert list(read(log, encoding="utf-16")) == [["café"]]
