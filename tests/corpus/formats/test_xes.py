import pytest

from actlang import InputError, read


def attribute(key, value, inner=""):
    return f'<string key="{key}" value="{value}">{inner}</string>'


def event(name, more=""):
    return f"<event>{attribute('concept:name', name)}{more}</event>"


def xes(*traces):
    return "<log>" + "".join(f"<trace>{trace}</trace>" for trace in traces) + "</log>"


def test_xes_traces_stay_apart_and_keep_their_attributes(write):
    named = attribute("concept:name", "1")
    decoys = attribute("Action", "x") + attribute("note", "n", attribute("concept:name", "inner"))
    text = xes(named + event("a", decoys) + event("b") + attribute("won", "yes"), named, event("c"))
    corpus = read(
        [write("a.xes", text), write("b.xes", xes(named + event("d"), named + event("e")))]
    )
    assert list(corpus) == [["a", "b"], ["c"], ["d"], ["e"]]
    assert corpus.attributes["case:won"].tolist() == ["yes", None, None, None]
    assert corpus.source["empty"] == 1


def test_xes_traces_stay_apart_whatever_their_names(write):
    names = ["a", "a", "a (trace 2)", "", "trace 4"]
    text = xes(*(attribute("concept:name", name) + event("x") for name in names))
    assert len(read(write("log.xes", text))) == len(names)


def test_xes_takes_the_options_of_a_table(write):
    def step(name, phase, clock):
        time = f'<date key="time:timestamp" value="2021-05-01T{clock}"/>'
        return event(name, attribute("phase", phase) + time)

    steps = step("a", "end", "10:30:00+01:00") + step("a", "go", "09:00:00Z")
    log = write("log.xes", xes(steps + step("b", "go", "18:00:00Z")))
    found = read(log, action=["concept:name", "phase"], gap="1h")
    assert list(found) == [["a+go", "a+end"], ["b+go"]]


def test_xml_entities_are_never_expanded(write):
    secret = write("secret.txt", "classified")
    for definition in ('[<!ENTITY e "text">]', f'[<!ENTITY e SYSTEM "{secret.as_uri()}">]'):
        with pytest.raises(InputError, match="entities"):
            read(write("log.xes", f"<!DOCTYPE log {definition}>" + xes(event("&e;"))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xes(event("a"))[:-4], "not well-formed"),
        ("<html/>", "not XES"),
        (xes(""), "is empty"),
        (xes("<list>" * 100), "nest more than 64"),
        (xes(event("a") + "<event/>"), "'concept:name' is blank"),
    ],
)
def test_bad_xes(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write("log.xes", text))


def step(name, transition):
    return event(name, attribute("lifecycle:transition", transition))


def with_head(head, *traces):
    return xes(*traces).replace("<log>", f"<log>{head}")


BOTH = '<classifier name="Both" keys="concept:name lifecycle:transition"/>'


def test_the_first_classifier_of_activities_is_obeyed(write):
    people = '<classifier name="Who" keys="org:resource"/>'
    log = write("a.xes", with_head(people + BOTH, step("a", "start") + step("a", "complete")))
    assert list(read(log)) == [["a+start", "a+complete"]]
    assert list(read(log, action="concept:name")) == [["a", "a"]]
    assert list(read(write("b.xes", with_head(BOTH, step("a", "complete"))))) == [["a"]]


@pytest.mark.parametrize("keys", ["'task name' kind", "task name kind"])
def test_a_key_of_a_classifier_may_hold_a_space(write, keys):
    trace = event("x", attribute("task name", "a") + attribute("kind", "b"))
    assert list(read(write("a.xes", with_head(f'<classifier keys="{keys}"/>', trace)))) == [["a+b"]]


def test_start_and_complete_events_are_pointed_out(write):
    corpus = read(write("a.xes", xes(step("a", "START") + step("a", "COMPLETE"))))
    assert list(corpus) == [["a", "a"]]
    assert "both start and complete" in corpus.source["notes"][0]


def test_globals_fill_what_is_missing_but_merge_no_cases(write):
    events = attribute("concept:name", "idle") + attribute("lifecycle:transition", "complete")
    traces = attribute("concept:name", "case") + attribute("won", "no")
    head = f'<global>{events}</global><global scope="trace">{traces}</global>{BOTH}'
    text = with_head(head, step("a", "start") + event("a"), attribute("won", "yes") + "<event/>")
    corpus = read(write("a.xes", text))
    assert list(corpus) == [["a+start", "a+complete"], ["idle+complete"]]
    assert corpus.attributes["case:won"].tolist() == ["no", "yes"]


def test_threads_are_obeyed(write, monkeypatch):
    from actlang.corpus.formats import xes as module

    used, read_tables = [], module.read_tables
    monkeypatch.setattr(
        module, "read_tables", lambda *given: used.append(given[3].threads) or read_tables(*given)
    )
    read(write("a.xes", xes(event("a"))), threads=7)
    assert used == [7]


@pytest.mark.parametrize(
    ("name", "counts"), [("bpic2012", (13_087, 262_200, 36)), ("helpdesk", (4580, 21_348, 14))]
)
def test_real_logs(data, name, counts):
    corpus = read(data / f"logs/{name}.xes.gz")
    assert (len(corpus), corpus.events, len(corpus.labels)) == counts
