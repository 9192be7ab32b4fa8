import gzip
import random

import pytest

from actlang import InputError, read
from actlang.corpus.formats.shards import MIN_FILES


@pytest.mark.parametrize("seed", range(24))
def test_no_row_is_lost_to_titles_line_breaks_or_line_ends(write, seed):
    draw = random.Random(seed)
    separator = draw.choice(",;\t")
    ends = draw.sample(["\n", "\r\n", "\r"], draw.choice([1, 1, 2, 3]))

    def cell(plain):
        broken = '"' + plain + draw.choice(["\n", "\r\n"]) + 'more"'
        return draw.choice([plain, plain, f'"{plain}{separator} ""x"""', broken])

    titles = [cell("Export") for _ in range(draw.randrange(3))]
    actions = [draw.choice("abc") for _ in range(draw.randrange(1, 6))]
    rows = [["session", "action", cell("note")], *(["1", a, cell("x")] for a in actions)]
    text = "".join(line + draw.choice(ends) for line in [*titles, *map(separator.join, rows)])
    corpus = read(write("log.csv", text))
    assert list(corpus) == [actions]
    assert ("above the header" in str(corpus.source.get("notes"))) == bool(titles)


def test_threads_keep_the_order_of_a_long_file(write):
    rows = (f"{n // 1000},{'x' * 50},{n % 1000}\n" for n in range(400_000))
    corpus = read(write("log.csv", "session,note,action\n" + "".join(rows)), threads=4)
    assert list(corpus.episode_ids) == list(map(str, range(400)))
    assert corpus.actions.tolist() == list(range(1000)) * 400


STRAY = 'session,query,action\n1,"red,open\n1,x,search\n2,15",pay\n2,x,close\n'


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_stray_quotes_swallow_no_rows(write, pack):
    episodes = [["open", "search"], ["pay", "close"]]
    assert list(read(write("log.tsv", pack(STRAY.replace(",", "\t").encode())))) == episodes
    log = write("log.csv", pack(STRAY.encode()))
    with pytest.raises(InputError, match="Line 2: a quote"):
        read(log)
    assert list(read(log, quotes=False)) == episodes
    assert list(read(log, quotes=True)) == [["pay"], ["close"]]


def test_a_stray_quote_may_close_in_another_column(write):
    with pytest.raises(InputError, match="Line 2: a quote"):
        read(write("log.csv", 'session,action,a,b\n1,open,"x,y\n1,pay,x,15"\n'))


def test_a_cell_may_look_like_rows_among_true_cells_of_several_lines(write):
    text = 'session,action,note\n1,a,"Hi\nyes, no, maybe"\n1,b,"Hi\nthere"\n'
    assert list(read(write("log.csv", text))) == [["a", "b"]]


@pytest.mark.parametrize(
    "text", ["who,what,n\n1,open,2\nuser,action,3\n1,pay,4\n", "1,a\n1,b\nsession,action\n2,c\n"]
)
def test_a_data_row_is_not_taken_for_the_header(write, text):
    with pytest.raises(InputError, match="action"):
        read(write("log.csv", text))


def test_a_joined_file_may_order_its_columns_differently(write):
    text = '"session","action"\n1,a\n\ufeff"action","session"\nb,1\n'
    assert list(read(write("log.csv", text))) == [["a", "b"]]


BODIES = [
    "{0},a,\n{0},b,x\n",
    '"{0}","a",""\r\n"{0}","b","x, y"',
    '{0},a\n\n  \n{0},b,"two\nlines"\n',
    "",
]


def test_many_small_files_read_as_they_do_one_by_one(write, tmp_path, monkeypatch):
    for number in range(MIN_FILES):
        write(f"{number}.csv", "episode,action,note\n" + BODIES[number % 4].format(number // 2))
    for options in ({}, {"episode": "filename"}):
        joined = read(tmp_path, **options)
        with monkeypatch.context() as patch:
            patch.setattr("actlang.corpus.formats.shards.MIN_FILES", MIN_FILES + 1)
            apart = read(tmp_path, **options)
        assert (list(joined), list(joined.episode_ids)) == (list(apart), list(apart.episode_ids))
        assert joined.events == MIN_FILES // 4 * 6


def test_each_of_many_files_without_ids_is_an_episode(write, tmp_path):
    for number in range(MIN_FILES):
        write(f"{number}.csv", "step,action\n1,b\n0,a\n")
    assert list(read(tmp_path)) == [["a", "b"]] * MIN_FILES


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"9,1,a,b", r"7\.csv: Line 3"),
        (b"9,1,", r"row 2 of \S+7\.csv"),
        (b"9,1,caf\xe9", r"7\.csv: .*encoding"),
        (b"7,1,b\n6,0,a\n6,1,b", "starts over"),
    ],
)
def test_a_fault_among_many_files_is_traced(write, tmp_path, row, message):
    for number in range(MIN_FILES):
        last = row if number == 7 else b"%d,1,b" % number
        write(f"{number}.csv", b"episode,step,action\n%d,0,a\n%s\n" % (number, last))
    with pytest.raises(InputError, match=message):
        read(tmp_path)
