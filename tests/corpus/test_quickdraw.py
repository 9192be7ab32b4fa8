import gzip
import http.server
import json
import struct
import threading

import gymnasium
import pytest

import actlang
from actlang import InputError
from actlang.corpus.quickdraw import STROKES, download_quickdraw

SQUARE = [[0, 255, 255, 0, 0], [0, 0, 255, 255, 0]]
CLOCKWISE = [0, 0, 1, 1, 2, 2, 3, 3]


def ndjson(*drawings):
    return "".join(json.dumps({"key_id": "7", "drawing": lines}) + "\n" for lines in drawings)


def binary(*lines):
    body = b"".join(struct.pack("<H", len(x)) + bytes(x + y) for x, y in lines)
    return struct.pack("<Q2sbIH", 7, b"GB", 1, 0, len(lines)) + body


def test_the_three_formats_give_the_same_strokes(write):
    raw = [[100.5 + 3 * x for x in SQUARE[0]], [-9 + 3 * y for y in SQUARE[1]], [0, 5, 9, 12, 20]]
    for name, content in {
        "simple.ndjson": ndjson([SQUARE]),
        "raw.ndjson": ndjson([raw]),
        "packed.ndjson.gz": gzip.compress(ndjson([SQUARE]).encode()),
        "square.bin": binary(SQUARE),
    }.items():
        assert list(actlang.read_quickdraw(write(name, content), size=40)) == [CLOCKWISE]


def test_a_drawn_square_replays_in_the_environment(write):
    (episode,) = actlang.read_quickdraw(write("a.ndjson", ndjson([SQUARE])), size=60)
    env = gymnasium.make("actlang/DrawSquare-v0", side=60)
    env.reset()
    assert sum(env.step(label)[1] for label in episode) == 1


def test_corners_dots_and_lifts_of_the_pen(write):
    corner, dot, dash = [[0, 0, 30], [30, 0, 0]], [[5], [5]], [[30, 10], [30, 30]]
    path = write("a.ndjson", ndjson([corner, dot, dash], [dot], [], [dash]) + "\n")

    def names(**options):
        corpus = actlang.read_quickdraw(path, size=30, **options)
        return [[STROKES[label] for label in episode] for episode in corpus]

    assert names() == [["up", "up-right", "right"], ["left"], ["left", "left"]]
    assert names(single_stroke=True) == [["left", "left"]]
    assert len(names(limit=1)) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ndjson", ndjson([SQUARE]) + '{"drawing": [[[1', "Line 2"),
        ("a.ndjson", ndjson([[[1, 2], [3]]]), "Line 1"),
        ("a.ndjson", ndjson([[[1, None], [3, 4]]]), "Line 1"),
        ("a.ndjson", "[1, 2]", "Line 1"),
        ("a.ndjson", b"\xff\xfe{", "Cannot read"),
        ("a.ndjson", "", "None of the 0"),
        ("a.ndjson", ndjson([[[0, 1e-320], [0, 0]]]), "None of the 1"),
        ("a.bin", binary(SQUARE)[:-1], "truncated"),
        ("a.bin", ndjson([SQUARE]), "not a Quick"),
    ],
)
def test_bad_files_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        actlang.read_quickdraw(write(name, content))


def test_real_drawings(data):
    folder = data / "quickdraw"
    assert len(actlang.read_quickdraw(folder / "square.ndjson", single_stroke=True)) == 333
    assert actlang.read_quickdraw(folder / "one_record.bin").source["drawings"] == 1

    def sides_and_length(name):
        corpus = actlang.read_quickdraw(folder / name, single_stroke=True)
        counts = sorted(len({s for s in episode if s < 4}) for episode in corpus)
        return counts[len(counts) // 2], corpus.events / len(corpus)

    for name in ("square.ndjson", "square_raw.ndjson"):
        assert sides_and_length(name) == (4, pytest.approx(4 * 255 / 20, rel=0.15))


@pytest.fixture
def server():
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if "missing" in self.path:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(binary(SQUARE)) + ("short" in self.path))
            self.send_header("Content-Type", "text/html" if "portal" in self.path else "a/b")
            self.end_headers()
            self.wfile.write(binary(SQUARE))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


def test_a_category_is_downloaded_once(server, tmp_path):
    url, requests = server
    for _ in range(2):
        path = download_quickdraw("hot dog", cache=tmp_path, url=url)
        assert list(actlang.read_quickdraw(path, size=40)) == [CLOCKWISE]
    assert requests == ["/binary/hot%20dog.bin"]


@pytest.mark.parametrize(
    ("category", "message"),
    [("missing", "404"), ("short", "closed early"), ("portal", "web page"), ("../a", "category")],
)
def test_a_failed_download_leaves_nothing_in_the_cache(server, tmp_path, category, message):
    with pytest.raises(InputError, match=message):
        download_quickdraw(category, cache=tmp_path, url=server[0])
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
