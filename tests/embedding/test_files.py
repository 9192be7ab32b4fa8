import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import actlang
from actlang import Embedding, InputError, archive

LABELS = ["ER Triage", "ER_Triage", "=1+2", "tab\tand\nline", "🙂", "", 3, ("a", 1)]


@st.composite
def embeddings(draw):
    plain = st.text(st.characters(codec="utf-8")) | st.integers()
    label = st.recursive(plain, lambda part: st.lists(part, max_size=3).map(tuple), max_leaves=4)
    labels = draw(st.lists(label, min_size=1, max_size=6, unique=True))
    numbers = st.floats(allow_nan=False, allow_infinity=False, width=32)
    return Embedding(labels, draw(arrays(np.float32, (len(labels), 2), elements=numbers)))


@pytest.fixture
def awkward():
    return Embedding.random(LABELS, 3)


def test_a_saved_embedding_opens_whole(grouped, awkward, tmp_path):
    for embedding in (awkward, actlang.fit(grouped)):
        embedding.save(tmp_path / "model")
        loaded = actlang.load(tmp_path / "model")
        assert (loaded.labels, loaded.settings) == (embedding.labels, embedding.settings)
        np.testing.assert_array_equal(loaded.vectors, embedding.vectors)
    assert actlang.loss(loaded, grouped) == actlang.loss(embedding, grouped)
    assert loaded.frequencies.sum() == grouped.events


def test_a_file_of_format_1_opens():
    embedding = actlang.load(Path(__file__).parents[1] / "stored/embedding-v1.actlang")
    assert embedding.labels == ("open", "read", "close")
    assert embedding.frequencies.tolist() == [40, 20, 20]
    assert embedding.similar("read", 1) == [("close", pytest.approx(1))]
    assert embedding.factors.scores().shape == (3, 3)


def test_damage_is_reported_or_harmless(awkward, write, tmp_path):
    awkward.save(tmp_path / "model")
    whole = (tmp_path / "model").read_bytes()
    for length in range(0, len(whole), 7):
        with pytest.raises(InputError, match="truncated, damaged"):
            actlang.load(write("cut", whole[:length]))
    for at in range(len(whole)):
        try:
            loaded = actlang.load(
                write("bit", whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
            )
        except InputError:
            continue
        assert loaded.labels == awkward.labels
        np.testing.assert_array_equal(loaded.vectors, awkward.vectors)


def test_a_newer_version_asks_for_an_upgrade(awkward, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", archive.VERSION + 1)
        awkward.save(tmp_path / "model")
    with pytest.raises(InputError, match="Upgrade actlang"):
        actlang.load(tmp_path / "model")


def test_pickled_arrays_are_refused(awkward, tmp_path):
    awkward.save(tmp_path / "model")
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    with zipfile.ZipFile(tmp_path / "model", "a") as file:
        file.writestr("extra.npy", pickled.getvalue())
    with pytest.raises(InputError, match="does not hold numbers"):
        actlang.load(tmp_path / "model")


@pytest.mark.parametrize("value", [{1}, np.zeros(2), json.loads("[" * 70 + "]" * 70)])
def test_settings_that_could_not_be_read_back_are_not_saved(value, tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        Embedding(["a"], [[1]], settings={"odd": value}).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@given(embeddings())
def test_any_labels_and_numbers_survive_a_save(tmp_path_factory, embedding):
    embedding.save(path := tmp_path_factory.getbasetemp() / "any.actlang")
    loaded = actlang.load(path)
    assert loaded.labels == embedding.labels
    assert loaded.vectors.tobytes() == embedding.vectors.tobytes()


@settings(max_examples=20)
@example(Embedding(["\ud83d", "\0", "\x1c", "\x85"], np.eye(4)))
@given(embeddings())
def test_every_export_has_a_row_for_any_label(tmp_path_factory, embedding):
    folder = tmp_path_factory.getbasetemp() / "any"
    for path in (folder, folder / "vectors.txt", folder / "vectors.parquet"):
        embedding.export(path)
    keyed = KeyedVectors.load_word2vec_format(folder / "vectors.txt")
    table = pd.read_parquet(folder / "vectors.parquet")
    projector = np.loadtxt(folder / "vectors.tsv", np.float32, ndmin=2)
    for vectors in (keyed.vectors, np.stack(table["vector"]), projector):
        np.testing.assert_array_equal(vectors, embedding.vectors)
    lines = (folder / "metadata.tsv").read_text("utf-8").splitlines()
    assert [line.count("\t") for line in lines] == [1] * (len(embedding) + 1)


def test_gensim_loads_the_word2vec_export(awkward, tmp_path):
    awkward.export(tmp_path / "vectors.txt")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "vectors.txt")
    np.testing.assert_array_equal(loaded.vectors, awkward.vectors)
    np.testing.assert_array_equal(loaded["ER_Triage"], awkward["ER_Triage"])


def test_parquet_export_keeps_labels_exactly(awkward, tmp_path):
    awkward.export(tmp_path / "vectors.parquet")
    table = pd.read_parquet(tmp_path / "vectors.parquet")
    assert table["label"].tolist() == [*LABELS[:6], "3", "a+1"]
    np.testing.assert_array_equal(np.stack(table["vector"]), awkward.vectors)


def test_tensorboard_export_has_a_line_for_each_label(awkward, tmp_path):
    from google.protobuf import text_format
    from tensorboard.plugins.projector import ProjectorConfig

    awkward.export(tmp_path)
    config = text_format.Parse((tmp_path / "projector_config.pbtxt").read_text(), ProjectorConfig())
    (files,) = config.embeddings
    assert np.loadtxt(tmp_path / files.tensor_path) == pytest.approx(awkward.vectors)
    lines = (tmp_path / files.metadata_path).read_text().splitlines()
    assert (len(lines), lines[3]) == (len(LABELS) + 1, "'=1+2\t0")


def test_csv_export_is_exact_and_no_label_runs_in_a_spreadsheet(tmp_path):
    embedding = Embedding.random(["=1+2", "a;=b", 'say "hi",\nthen', -3], 3)
    embedding.with_names({-3: "@home"}).export(tmp_path / "vectors.csv")
    table = pd.read_csv(tmp_path / "vectors.csv")
    assert table["action"].tolist() == ["'=1+2", "a;=b", 'say "hi", then', "'@home"]
    assert table["id"].tolist()[-1] == "-3"
    assert '"a;=b"' in (tmp_path / "vectors.csv").read_text()
    np.testing.assert_array_equal(table[["v0", "v1", "v2"]].astype("f4"), embedding.vectors)


@pytest.mark.parametrize(
    ("output", "file"),
    [("v.csv", "v.csv"), ("v.txt", "v.txt"), ("v.parquet", "v.parquet"), ("tb", "tb/metadata.tsv")],
)
def test_the_export_command_replaces_only_an_earlier_export(output, file, cli, write, tmp_path):
    Embedding.random([1, 2], 3).save(model := tmp_path / "model")
    command = ["export", model, "-o", tmp_path / output, "--names", write("names", "1,Heat")]
    log = write(file, "episode,action\n1,open\n")
    assert "not replaced" in cli(*command, fails=True)
    log.unlink()
    assert cli(*command) == cli(*command)


def test_the_similar_command_lists_trusted_neighbours_first(cli, write, tmp_path):
    vectors = [[1, 0], [1, 0.1], [1, 0.5], [0, 1]]
    Embedding([1, 2, 3, 4], vectors, frequencies=[50, 2, 50, 50]).save(model := tmp_path / "model")
    names = write("names.csv", "1,Heat\n3,Ronin\n")
    found = json.loads(cli("similar", model, "Heat", "--names", names, "--json"))
    assert [(row["label"], row["id"], row["rare"]) for row in found] == [
        ("Ronin", "3", False),
        ("4", "4", False),
        ("2", "2", True),
    ]
