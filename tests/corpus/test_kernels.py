"""The reader's loops, both as they run on small logs and compiled."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlang import later
from actlang.corpus import kernels

CODES = st.lists(st.integers(0, 5), min_size=1).map(lambda codes: np.array(codes, np.int32))


@pytest.fixture(scope="module", autouse=True, params=[10**18, 0], ids=["python", "compiled"])
def _tier(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(later, "INTERPRETED_ITEMS", request.param)
        patch.setattr(kernels, "COMPILED_FROM", request.param)
        yield


@given(CODES)
def test_codes_are_counted_numbered_and_grouped(codes):
    order = list(dict.fromkeys(codes.tolist()))
    assert kernels.census(codes, 6)[0].tolist() == np.bincount(codes, minlength=6).tolist()
    used, places = kernels.renumbered(codes, 6)
    assert (used.tolist(), used[places].tolist()) == (order, codes.tolist())
    used, offsets, rows = kernels.group(codes, np.arange(len(codes) + 1), 6)
    assert (used.tolist(), offsets[-1]) == (order, len(codes))
    assert rows.tolist() == sorted(range(len(codes)), key=lambda row: order.index(codes[row]))


@pytest.mark.parametrize(("codes", "sound"), [([1, 0], True), ([2, 0], False), ([-1, 0], False)])
def test_a_code_outside_its_table_is_noticed(codes, sound):
    result = np.zeros(2, np.int16)
    assert kernels.recode(np.array(codes, np.int32), np.array([7, 9], np.int32), result) == sound
    assert result[1] == 7


def test_a_fingerprint_is_the_same_in_every_process():
    fnv_of_a = 0xAF63DC4C8601EC8C  # The published test vector.
    expected = (fnv_of_a ^ fnv_of_a >> 32) * 0x9E3779B97F4A7C15 % 2**64
    found = kernels.fingerprints(np.frombuffer(b"aba", np.uint8), np.arange(4, dtype=np.int32))
    assert found[0] == found[2] == expected != found[1]


def test_a_shuffle_makes_every_order_equally_likely():
    draws = np.random.default_rng(0).random(9000)
    values = kernels.shuffled(np.arange(9000, dtype=np.int32) % 3, np.arange(0, 9001, 3), draws)
    counts = np.unique(values.reshape(-1, 3), axis=0, return_counts=True)[1]
    assert counts == pytest.approx([500] * 6, abs=75)
