"""What a page holds of people."""

import json

import pytest

import actlang
from actlang import Corpus, InputError, report

PEOPLE = [
    f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di") for last in ("Xu", "Yee", "Zito")
]
STEPS = [["open", "pay", "close"], ["open", "read", "close"]]


def address(n):
    return f"person{n}@example.org"


@pytest.fixture
def log(write):
    """A log of 200 visits with the given columns, each a function of the visit's number."""

    def log(**columns):
        columns = {
            "session": lambda n: f"s{n}",
            "plan": lambda n: ["free", "paid"][n % 2],
        } | columns
        lines = [",".join(["action", "time", *columns])]
        for n in range(200):
            cells = [str(column(n)) for column in columns.values()]
            lines += [",".join([a, str(t), *cells]) for t, a in enumerate(STEPS[n % 2])]
        return write("log.csv", "\n".join(lines))

    return log


def test_many_valued_and_personal_columns_go_in_only_when_named(log, cli, tmp_path):
    path = log(
        email=lambda n: address(n % 15),
        **{"full name": lambda n: PEOPLE[n % 12]},
        contact=lambda n: f"boss{n % 3}@example.org",
        owner=lambda n: PEOPLE[n % 3],
        phone=lambda n: 5550100 + n,
        remark=lambda n: f"secret {n % 14}",
        amount=lambda n: n * 1.5,
    )
    page = tmp_path / "page.html"
    printed = cli("report", path, "-o", page)
    assert "Included  plan, amount\n" in printed
    assert "email (looks personal)" in printed and "remark (many values)" in printed
    for private in ("example.org", "55501", "secret", *PEOPLE):
        assert private not in page.read_text()

    named = ["--with-column", "contact", "--with-column", "Remark"]
    result = json.loads(cli("report", path, "-o", page, *named, "--json"))
    assert set(result["columns"]) == {"contact", "remark", "plan", "amount"}
    assert set(result["withheld"]) == {"email", "full name", "owner", "phone"}
    assert "boss1@example.org" in page.read_text() and "secret 1" in page.read_text()
    assert address(1) not in page.read_text()
    assert "Did you mean" in cli("report", path, "-o", page, "--with-column", "emial", fails=True)


@pytest.mark.parametrize(
    "spell",
    [address, lambda n: f"10.0.0.{n}", lambda n: f"{PEOPLE[n % 12]}{'abcdefghijklmnopq'[n // 12]}"],
)
def test_personal_episode_ids_become_numbers(log, contents, spell):
    corpus = actlang.read(log(session=spell))
    page = report(corpus, episodes=[spell(7)])
    assert contents(page)["episodes"]["ids"] == [f"#{n}" for n in range(200)]
    assert not any(spell(n) in page.html for n in range(200))
    assert list(page.withheld) == ["session"]
    named = contents(report(corpus, columns="session"))
    assert set(named["episodes"]["ids"]) == set(map(spell, range(200)))


def test_addresses_in_actions_are_masked_and_stay_apart(contents):
    steps = [
        "open",
        f"/reset?to={address(1)}&x",
        f"mail\n{address(2)}",
        "b%40example.org",
        "v@1.2.3",
    ]
    corpus = Corpus.from_episodes([steps] * 80 + [steps[::-1]])
    page = report(corpus)
    assert "example.org" not in page.html
    assert len(set(contents(page)["names"])) == 5 and "v@1.2.3" in contents(page)["names"]
    assert "example.org" not in report(actlang.fit(corpus)).html
    assert set(contents(report(corpus, columns=["action"]))["names"]) == set(steps)


def test_what_cannot_be_included_is_refused(tickets):
    with pytest.raises(InputError, match="no episode with the id '600'"):
        report(tickets, episodes=[600])
    with pytest.raises(InputError, match="only with the log"):
        report(actlang.fit(tickets), episodes=[1])
    with pytest.raises(InputError, match="Did you mean"):
        report(tickets, outcome="reopn")
