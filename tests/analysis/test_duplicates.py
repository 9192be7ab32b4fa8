import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

import actlang
from actlang import Corpus
from actlang.analysis import duplicates, explain


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(0)

    def visit(number):
        pick = random.choice
        add, look = pick(["add_to_cart", "AddToCart"]), pick(["view", "show_product"])
        steps = ["home"]
        for _ in range(random.integers(1, 5)):
            steps += [pick(["search", "serach"], p=[0.9, 0.1]), "list", look, add]
        steps += ["basket" if number < 400 else "cart_page", "checkout", pick(["card", "cash"])]
        paid = random.random() < 0.8
        return [*steps, "pay", *(["purchase", "receipt"] if paid else ["payment_error", "help"])]

    return replace(Corpus.from_episodes(map(visit, range(800))), start_times=np.arange(800))


def test_each_kind_of_duplicate_is_found_and_nothing_else(shop):
    found = {frozenset(one[:2]): one.reason for one in duplicates(shop)}
    assert len(found) == 4
    assert "only in case" in found[frozenset({"add_to_cart", "AddToCart"})]
    assert "names are alike" in found[frozenset({"search", "serach"})]
    assert "keeps to one" in found[frozenset({"view", "show_product"})]
    assert "begins when the other stops" in found[frozenset({"basket", "cart_page"})]


def test_duplicates_substitutes_and_alternatives_are_told_apart(shop):
    relations = {
        pair: explain(shop, *pair).relation
        for pair in itertools.combinations(sorted(shop.labels), 2)
    }
    assert [pair for pair in relations if relations[pair] == "substitutes"] == [("card", "cash")]
    assert relations["payment_error", "purchase"] == "alternatives"
    assert relations["AddToCart", "add_to_cart"] == "duplicates"


@pytest.mark.parametrize(
    "pair",
    [
        ("Release A", "Release B"),
        ("item_1", "item_11"),
        ("step 1.1", "step 11"),
        ("move 1", "move -1"),
        ("lock", "unlock"),
        ("light on", "light off"),
        ("a", "A"),
        ("learn C", "learn C++"),
    ],
)
def test_substitutes_with_names_that_tell_them_apart_are_no_duplicates(pair):
    assert duplicates([["start", action, "stop"] for action in pair * 30]) == []


def test_the_sides_of_a_game_have_no_duplicates(data):
    corpus = actlang.read(data / "sc2/commands.parquet")
    assert duplicates(corpus) == []


def test_command(cli, write):
    log = write("log.txt", "open Log_In\n" * 20 + "open login\n")
    (only,) = json.loads(cli("duplicates", log, "--json"))
    assert (only["first"], only["second"], only["events"]) == ("Log_In", "login", [20, 1])
