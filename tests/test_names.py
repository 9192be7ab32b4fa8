import pickle

import pandas as pd
import pytest

import actlang
from actlang import Embedding, InputError
from actlang.labels import label_text
from actlang.names import with_names

FILMS = Embedding([1, 2, 3], [[1, 0], [1, 0.1], [0, 1]], frequencies=[30, 20, 10])
TITLES = {1: "Heat", "2": "Ronin, The"}


def test_a_named_action_prints_its_title_and_is_found_by_title_or_id():
    films = FILMS.with_names(TITLES)
    for asked in ("Heat", 1, "1"):
        ((nearest, _),) = films.similar(asked, 1)
        assert (nearest, nearest.id, f"{nearest:>11}") == (2, 2, " Ronin, The")
    assert FILMS[films.labels[1]].tolist() == FILMS[2].tolist()
    with pytest.raises(InputError, match="Did you mean 'Heat'"):
        films.similar("heta")


def test_a_selection_keeps_titles_and_ids():
    chosen = FILMS.with_names(TITLES).select(["2", "Heat", 3]).labels
    assert (chosen, list(map(str, chosen))) == (("2", 1, 3), ["Ronin, The", "Heat", "3"])


def test_titles_survive_a_save_and_a_copy_to_another_process(tmp_path):
    pairs = actlang.fit([["1", "2", "3", "1", "3", "2"]], ngram=2, names=TITLES)
    pairs.save(tmp_path / "model")
    for labels in (
        actlang.load(tmp_path / "model").labels,
        pickle.loads(pickle.dumps(pairs.labels)),
    ):
        assert (labels[0], label_text(labels[0])) == (("1", "2"), "Heat+Ronin, The")


@pytest.mark.parametrize(
    "text",
    [
        'id,title,year\n1,Heat,1995\n2,"Ronin, The",1998\n3,,\n',
        "\ufeff1;Heat\r\n2;Ronin, The\r\n",
        "1\tHeat\n2\tRonin, The\n9\tUp\n",
    ],
)
def test_names_come_from_a_file(text, write):
    named = with_names(FILMS.labels, write("names.csv", text))
    assert list(map(str, named)) == ["Heat", "Ronin, The", "3"]


def test_a_title_never_reads_as_another_action():
    named = with_names(["1", "2", "3"], pd.Series({"1": "2", "2": "Two", "3": None}))
    assert list(map(str, named)) == ["2 (1)", "Two", "3"]


@pytest.mark.parametrize("names", [{9: "Up"}, ["Heat"], "absent.csv"])
def test_names_that_name_nothing_are_refused(names):
    with pytest.raises(InputError, match="names"):
        FILMS.with_names(names)


def test_results_turn_into_frames_with_titles():
    films = FILMS.with_names(TITLES)
    assert films.similar(3).to_frame()["action"].tolist() == ["Ronin, The", "Heat"]
    assert films.to_frame().iloc[0].to_dict() == {
        "action": "Heat",
        "id": "1",
        "frequency": 30,
        "v0": 1,
        "v1": 0,
    }
