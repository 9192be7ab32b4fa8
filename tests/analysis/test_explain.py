import json

import numpy as np
import pytest

from actlang import Corpus, InputError
from actlang.analysis import explain


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(0)
    return Corpus.from_episodes(
        [
            "cart",
            random.choice(["card", "cash"]),
            "paid",
            *random.permutation(["mail", "pack"]),
            "sent",
        ]
        + ["refund"] * (visit < 2)
        for visit in range(200)
    )


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ("card", "cash", "substitutes"),
        ("mail", "pack", "companions"),
        ("card", "sent", "loose"),
        ("sent", "refund", "too rare"),
    ],
)
def test_relations(shop, first, second, relation):
    assert (
        explain(shop, first, second).relation == explain(shop, second, first).relation == relation
    )


def test_shared_company_by_hand(shop):
    found = explain(shop, "card", "cash")
    assert [(a, round(p, 9), round(q, 9)) for a, p, q in found.predecessors] == [("cart", 1, 1)]
    assert [shared.action for shared in found.successors] == ["paid"]
    assert (found.together, found.likeness, sum(found.events)) == (0, pytest.approx(1), 200)
    with pytest.raises(InputError, match="Did you mean 'cash'"):
        explain(shop, "card", "csh")


def test_substitutes_may_share_long_episodes_and_be_seldom_seen(grouped):
    for corpus in (grouped, grouped.select(range(40))):
        assert {explain(corpus, f"{g}.0", f"{g}.1").relation for g in range(12)} == {"substitutes"}


def test_two_that_repeat_and_alternate_are_no_substitutes():
    log = Corpus.from_episodes([list("xaaaabbbbaaaabbbby"), list("xppppppppppppppppy")] * 50)
    assert explain(log, "a", "b").relation == "companions"


def test_a_random_log_has_no_relations():
    log = Corpus.from_episodes(np.random.default_rng(0).integers(12, size=(200, 30)))
    assert {explain(log, a, a + 1).relation for a in range(11)} == {"loose"}


def test_command(cli, write):
    log = write("log.txt", "a x\nb x\n" * 20)
    found = json.loads(cli("explain", log, "--pair", "a", "b", "--json"))
    assert (found["relation"], found["predecessors"][0]["action"]) == ("substitutes", "(start)")
