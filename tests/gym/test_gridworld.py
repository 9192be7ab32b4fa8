import gymnasium
import numpy as np
import pytest

from actlang import InputError
from actlang.gym.envs.gridworld import displacements

RIGHT, UP, LEFT, DOWN = 1, 2, 4, 8
STEP = 0.18 / np.sqrt(2)


def walk(actions):
    env = gymnasium.make("actlang/GridWorld-v0", actuators=4, observation="coordinates")
    env.reset()
    return [env.step(action) for action in actions][-1][:3]


@pytest.mark.parametrize(("actuators", "distinct"), [(4, 9), (9, 343), (12, 361), (16, 6561)])
def test_many_actions_coincide(actuators, distinct):
    moves = displacements(actuators)
    assert len(np.unique(moves.round(8) + 0, axis=0)) == distinct
    assert np.linalg.norm(moves, axis=1).max() == pytest.approx(0.18)


@pytest.mark.parametrize(
    ("actions", "position", "reward", "ends"),
    [
        ([RIGHT], (0.3 + STEP, 0.1), -0.01, False),
        ([DOWN], (0.3, 0), -0.06, False),
        ([UP] * 3, (0.3, 0.375), -0.06, False),
        ([UP] * 3 + [DOWN], (0.3, 0.375 - STEP), -0.01, False),
        ([RIGHT] * 2 + [UP] * 6 + [LEFT] * 3 + [DOWN] * 2, (0.3 - STEP, 0.675), 0.99, True),
    ],
)
def test_known_walks(actions, position, reward, ends):
    assert walk(actions) == (pytest.approx(position, abs=1e-5), pytest.approx(reward), ends)


def test_walls_cannot_be_jumped():
    envs = gymnasium.make_vec("actlang/GridWorld-v0", 500, observation="coordinates")
    envs.reset(seed=0)
    random, beyond = np.random.default_rng(0), np.zeros(500, bool)
    for _ in range(149):
        x, y = envs.step(random.integers(512, size=500))[0].T
        beyond |= y > 0.75 - 0.18  # within a step of the way round
        assert not ((x < 0.5) & (y > 0.375) & ~beyond).any()
    assert beyond.any()


def test_an_action_outside_the_space_is_refused():
    with pytest.raises(InputError, match="not in the action space"):
        walk([16])


def test_the_slot_machine_pays_for_equal_symbols():
    env = gymnasium.make("actlang/SlotMachine-v0")
    state, _ = env.reset(seed=0)
    turns = (np.array([2, 2, 1, 4]) - np.unravel_index(state, (6,) * 4)) % 6  # to four sixes
    assert env.step(np.ravel_multi_index(turns, (6,) * 4))[1] == 24
    assert env.step(1)[1] == 18
    assert env.step(6)[1] == 0
