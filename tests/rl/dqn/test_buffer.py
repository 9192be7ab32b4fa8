import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from actlang.gym.actions import Actions
from actlang.rl.dqn.buffer import ReplayBuffer
from actlang.rl.dqn.horizons import HorizonChoice
from actlang.rl.dqn.parts import ActionParts
from actlang.rl.dqn.targets import lambda_returns


def make_buffer(size, actions=5, masked=False):
    parts = ActionParts(Actions(spaces.Discrete(actions)), listed=False)
    return ReplayBuffer(spaces.Discrete(10**6), parts, masked, size, 6, np.random.default_rng(0))


def count_in_two_environments(buffer, steps):
    """One environment counts up from 0, and the other from 1,000."""
    states = np.array([0, 1000])
    slots = buffer.add_states(states, None)
    for _ in range(steps):
        reached = buffer.add_states(states + 1, None)
        buffer.record(slots, reached, rewards=states)
        states, slots = states + 1, reached


@given(st.integers(1, 40), st.integers(1, 100), st.integers(1, 40))
def test_sequences_stay_in_their_environment_through_wrapping_and_saving(size, steps, new_size):
    buffer, restored = make_buffer(size), make_buffer(new_size)
    count_in_two_environments(buffer, steps)
    restored.restore(buffer.pack())
    for each in (buffer, restored):
        slots = each.sequences(each.draw(20, recency=1), 5)
        states, acted = each.observations(slots), each.columns["acted"][slots]
        assert acted[0].all() and (np.diff(states, axis=0) == acted[:-1]).all()
        assert (each.columns["rewards"][slots][acted] == states[acted]).all()


@pytest.mark.parametrize(("recency", "newer_half"), [(0, 1 / 2), (1, 3 / 4)])
def test_recency(recency, newer_half):
    buffer = make_buffer(2000)
    count_in_two_environments(buffer, 500)
    steps = buffer.observations(buffer.draw(5000, recency)) % 1000
    assert np.mean(steps >= 250) == pytest.approx(newer_half, abs=0.03)


def test_a_draw_by_error_follows_the_errors():
    buffer = make_buffer(2000)
    count_in_two_environments(buffer, 100)
    assert len(set(buffer.draw_by_error(500, recency=0))) > 150  # No error is known yet.
    buffer.errors[[10, 20]] = 1, 3
    drawn = np.concatenate([buffer.draw_by_error(100, recency=0) for _ in range(40)])
    assert set(drawn) == {10, 20} and np.mean(drawn == 20) == pytest.approx(0.75, abs=0.04)


def test_a_long_mask_is_kept_as_a_sample_of_what_it_allows():
    buffer, flags = make_buffer(10, actions=20_000, masked=True), np.zeros((2, 20_000), bool)
    flags[0, ::7], flags[1, [3, 9]] = True, True
    many, few = buffer.allowed(buffer.add_states(np.arange(2), flags))
    assert len(set(many)) == 32 and not (many % 7).any()
    assert set(few) == {3, 9, -1}


def test_a_saved_buffer_that_points_outside_itself_is_refused():
    buffer = make_buffer(10)
    count_in_two_environments(buffer, 3)
    arrays = buffer.pack()
    arrays["following"][0] = 12
    with pytest.raises(ValueError, match="outside"):
        make_buffer(10).restore(arrays)


def test_lambda_returns_run_from_one_step_targets_to_whole_returns():
    rewards, discounts, values = np.array([1.0, 2, 4]), np.array([0.5, 0.5, 0]), np.full(3, 10.0)
    assert lambda_returns(rewards, discounts, values, np.zeros(3)).tolist() == [6, 7, 4]
    assert lambda_returns(rewards, discounts, values, np.ones(3)).tolist() == [3, 4, 4]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (50, -1e4)])
def test_the_horizon_that_overtakes_becomes_the_leader(scale, offset):
    random = np.random.default_rng(0)
    choice, leaders = HorizonChoice(2, 1, random), []
    for episode in range(1, 301):
        horizon = choice.draw(episode / 300)
        earned = (1.0, episode / 150)[horizon] + random.normal(0, 0.1)
        choice.record(horizon, earned * scale + offset, episode * 100)
        leaders.append(choice.leader)
    assert set(leaders[30:110]) == {0} and set(leaders[230:]) == {1}


def test_a_long_horizon_that_trails_a_little_is_favoured_until_time_runs_out():
    choice = HorizonChoice(2, 1, np.random.default_rng(0))
    for step, (horizon, earned) in enumerate([(0, 0), (1, 0), (0, 10), (1, 8)]):
        choice.record(horizon, earned, step=10**step)
    assert (choice.leader, choice.favourite(0.3), choice.favourite(0.9)) == (0, 1, 0)
    assert (choice.loss_weights(0.3).argmax(), choice.loss_weights(0.9).argmax()) == (1, 0)


def test_the_other_horizons_get_less_as_the_run_goes_on():
    choice = HorizonChoice(3, 2, np.random.default_rng(0))
    early, late = (np.mean([choice.draw(spent) != 2 for _ in range(2000)]) for spent in (0, 0.9))
    assert (early, late) == pytest.approx((0.3, 0.03), abs=0.025)
    assert choice.loss_weights(0)[2] < 0.7 < 0.99 < choice.loss_weights(0.9)[2]
