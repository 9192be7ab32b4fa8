import json
from pathlib import Path

import pytest

from actlang import InputError, read

INPUTS = Path(__file__).parents[2] / "inputs"
USER = {"role": "user", "content": "Hi."}


def openai(*names):
    calls = [{"type": "function", "function": {"name": n, "arguments": "{}"}} for n in names]
    return [
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "name": "x", "content": ""},
    ]


def legacy(*names):
    return [{"role": "assistant", "function_call": {"name": name}} for name in names]


def responses(*names):
    return [{"type": "function_call", "name": name, "arguments": "{}"} for name in names]


def anthropic(*names):
    decoy = {"type": "tool_use", "name": "quoted"}
    calls = [{"type": "tool_use", "name": name, "input": decoy} for name in names]
    return [
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, *calls]},
        {"role": "user", "content": [{"type": "tool_result", "content": [decoy]}]},
    ]


def gemini(*names):
    return [
        {"role": "model", "parts": [{"functionCall": {"name": n, "args": {}}} for n in names]},
        {"role": "user", "parts": [{"functionResponse": {"name": n}} for n in names]},
    ]


def bedrock(*names):
    uses = [{"toolUse": {"toolUseId": f"t{at}", "name": n}} for at, n in enumerate(names)]
    return [
        {"role": "assistant", "content": [{"text": "Looking."}, *uses]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "t0", "content": []}}]},
    ]


def langchain(*names):
    calls = [{"name": name, "args": {}, "id": name, "type": "tool_call"} for name in names]
    extra = {"tool_calls": openai(*names)[0]["tool_calls"]}
    return [
        {"type": "human", "content": "Hi."},
        {"type": "ai", "content": "", "tool_calls": calls, "additional_kwargs": extra},
        {"type": "tool", "content": "", "name": "x", "tool_call_id": "x"},
    ]


def langchain_dicts(*names):
    return [{"type": one["type"], "data": one | {"tool_calls": []}} for one in langchain(*names)]


def langchain_objects(*names):
    classes = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}
    return [
        {"lc": 1, "type": "constructor", "id": ["langchain", classes[one["type"]]], "kwargs": one}
        for one in langchain(*names)
    ]


def sharegpt(*names):
    calls = [{"from": "function_call", "value": json.dumps({"name": name})} for name in names]
    return [{"from": "human", "value": "Hi."}, *calls]


VENDORS = [openai, legacy, responses, anthropic, gemini, bedrock, sharegpt]
VENDORS += [langchain, langchain_dicts, langchain_objects]


@pytest.mark.parametrize("vendor", VENDORS)
def test_every_layout_of_traces_gives_the_same_episodes(write, vendor):
    episodes = [["find", "read"], ["quit"]]
    talks = [vendor(*names) for names in episodes]
    runs = [{"tools": [{"name": "unused"}], "messages": talk} for talk in talks]
    stream = [{"sessionId": n, "message": m} for n, talk in enumerate(talks) for m in talk]
    texts = [json.dumps(value, indent=1) for value in (runs, talks, {"runs": runs})]
    texts += ["\r\n".join(map(json.dumps, lines)) for lines in (runs, talks, stream)]
    for text in texts:
        assert list(read(write("log.json", "\ufeff" + text))) == episodes
    files = [write(f"run{n}.json", json.dumps(talk)) for n, talk in enumerate(talks)]
    silent = {"tools": [{"name": "unused"}], "messages": [{"role": "user", "content": "Hi."}]}
    corpus = read([write("silent.json", json.dumps(silent)), *files])
    assert (list(corpus), corpus.source["empty"]) == (episodes, 1)


def test_runs_keep_their_outcome_and_silent_ones_are_counted():
    corpus = read(INPUTS / "nested_tool_calls.json")
    assert corpus.attributes["reward"].tolist() == ["1", "0"]
    assert corpus.source["empty"] == 1


def test_rival_conversations_must_be_chosen_between(write):
    log = write("log.json", json.dumps({"chosen": openai("a"), "rejected": openai("b")}))
    with pytest.raises(InputError, match="'chosen', 'rejected'"):
        read(log)
    assert list(read(log, action="rejected")) == [["b"]]


def test_a_table_with_a_role_column_is_no_trace(write):
    rows = [{"session": 1, "role": "user", "content": "hi", "action": a} for a in "ab"]
    assert list(read(write("log.json", json.dumps(rows)))) == [["a", "b"]]
    rows = [row | {"role": "assistant", "type": "tool_call"} for row in rows]
    assert list(read(write("log.json", json.dumps(rows)))) == [["a", "b"]]


def lines(*values):
    return "\n".join(map(json.dumps, values))


@pytest.mark.parametrize(
    ("vendor", "field", "reply"),
    [
        (openai, "messages", lambda a, b: {"choices": [{"message": a[0]}, {"message": b[0]}]}),
        (responses, "input", lambda a, _: {"output": a}),
        (anthropic, "messages", lambda a, _: a[0] | {"type": "message"}),
        (gemini, "contents", lambda a, b: {"candidates": [{"content": a[0]}, {"content": b[0]}]}),
        (bedrock, "messages", lambda a, _: {"output": {"message": a[0]}}),
    ],
)
def test_a_log_of_requests_gives_each_call_once(write, vendor, field, reply):
    def record(history, name):
        return {"response": reply(vendor(name), vendor("other")), "request": {field: history}}

    records = [record([USER], "find"), record([USER, *vendor("find")], "read")]
    records.append(record([USER | {"content": "Bye."}], "find"))
    corpus = read(write("log.jsonl", lines(*records)))
    assert list(corpus) == [["find", "read"], ["find"]]
    assert "Left out 1 of the records" in corpus.source["notes"][0]


def test_runs_that_only_begin_alike_are_all_kept(write):
    runs = [{"messages": [USER, *openai("a")]}, {"messages": [USER, *openai("a"), *openai("b")]}]
    assert list(read(write("log.jsonl", lines(*runs)))) == [["a"], ["a", "b"]]


def test_a_reply_logged_twice_is_one_call_but_an_id_used_again_is_two(write):
    call = {"role": "assistant", "tool_calls": [{"id": "call_0", "function": {"name": "a"}}]}
    result = {"role": "tool", "content": "", "tool_calls": call["tool_calls"]}
    assert list(read(write("log.json", json.dumps([call, call, result, call])))) == [["a", "a"]]


def test_definitions_of_tools_are_never_calls(write):
    log = write("log.json", json.dumps({"tools": ["find", "read"], "messages": [USER]}))
    with pytest.raises(InputError, match="empty"):
        read(log)
    with pytest.raises(InputError, match="may define tools"):
        read(write("log.json", json.dumps({"tools": [{"name": "find"}], "question": "Hi?"})))


def test_messages_may_be_stored_as_text(write):
    assert list(read(write("log.json", lines({"messages": json.dumps(openai("a"))})))) == [["a"]]


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ([{"role": "assistant", "content": '<tool_call>{"name": "a"}</tool_call>'}], "<tool_call>"),
        ([{"role": "assistant", "parts": [{"type": "tool-weather"}]}], "tool-weather"),
        ([{"role": "assistant", "tool_calls": [{"label": "a"}]}], "label"),
        ([{"role": "assistant", "content": "a()"}, {"role": "tool", "content": "1"}], "results"),
        ({"choices": [{"delta": {"tool_calls": [{"function": {"name": "a"}}]}}]}, "tool_calls"),
    ],
)
def test_an_unknown_shape_is_refused_by_name(write, value, named):
    with pytest.raises(InputError, match=f"unknown shape.*{named}"):
        read(write("log.json", json.dumps(value)))


def span(trace, start, tool, operation="execute_tool"):
    about = {"gen_ai.operation.name": operation, "gen_ai.tool.name": tool}
    return {
        "traceId": trace,
        "spanId": f"{trace}{start}",
        "startTimeUnixNano": str(1_700_000_000_000_000_000 + start),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in about.items()],
    }


def test_spans_are_ordered_and_joined_across_files(write):
    def export(*spans):
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})

    first = export(span("t", 3, "c"), span("t", 1, "a"), span("t", 1, "a"))
    second = export(span("t", 2, "b"), span("t", 0, "x", "chat"), span("u", 5, "a"))
    assert list(read([write("1.json", first), write("2.json", second)])) == [list("abc"), ["a"]]


def test_spans_from_the_console_are_grouped_by_conversation(write):
    about = {"gen_ai.operation.name": "execute_tool", "gen_ai.conversation.id": "c"}
    spans = [
        {
            "name": f"execute_tool {tool}",
            "context": {"trace_id": f"0x{at}", "span_id": f"0x{at}"},
            "start_time": f"2025-01-01T10:00:0{at}.000000Z",
            "attributes": about,
        }
        for at, tool in enumerate("ab")
    ]
    text = "\n".join(json.dumps(one, indent=4) for one in spans)
    assert list(read(write("console.log", text))) == [["a", "b"]]


def test_real_traces(data):
    corpus = read(data / "logs/tau_airline.json")
    counts = len(corpus), corpus.source["empty"], corpus.events, len(corpus.labels)
    assert counts == (182, 18, 1164, 14)
    assert set(corpus.attributes["reward"]) == {"0", "1"}
