import itertools
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from actlang import InputError
from actlang.corpus.strokes import STROKES
from actlang.gym.envs import ENVIRONMENTS, maze, seek_avoid

every_environment = pytest.mark.parametrize("name", [f"actlang/{n}-v0" for n in ENVIRONMENTS])
FORWARD, LEFT, RIGHT = range(3)


@every_environment
def test_passes_the_gymnasium_checker(name):
    env = gymnasium.make(name, render_mode="rgb_array").unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env)
    env.reset(seed=0)
    for _ in range(3):
        env.step(env.action_space.sample())
    assert np.ptp(env.render()) > 0


@every_environment
def test_a_vector_of_one_equals_the_single_environment(name):
    single = gymnasium.make(name, max_episode_steps=30)
    vector = gymnasium.make_vec(name, 1, max_episode_steps=30)
    np.testing.assert_array_equal(single.reset(seed=3)[0], vector.reset(seed=3)[0][0])
    single.action_space.seed(0)
    ended = False
    while not ended:
        action = single.action_space.sample()
        alone, together = single.step(action)[:4], vector.step([action])[:4]
        for value, values in zip(alone, together, strict=True):
            np.testing.assert_array_equal(value, values[0])
        ended = any(alone[2:])
    observations, *rest, _ = vector.step([action])
    assert not np.any(rest) and observations[0] in single.observation_space


@pytest.mark.parametrize(("limit", "length"), [(None, 20), (3, 3), (45, 45)])
def test_max_episode_steps_shortens_and_lengthens_episodes(limit, length):
    options = {} if limit is None else {"max_episode_steps": limit}
    name = "actlang/SlotMachine-v0"
    for env, action in (
        (gymnasium.make(name, **options), 0),
        (gymnasium.make_vec(name, **options), [0]),
    ):
        env.reset(seed=0)
        assert [bool(env.step(action)[3]) for _ in range(length)].index(True) == length - 1


def test_reset_mask_resets_only_those_copies():
    vector = gymnasium.make_vec("actlang/DrawSquare-v0", 3)
    vector.reset()
    vector.step([0, 0, 0])
    observations, _ = vector.reset(options={"reset_mask": np.array([False, True, False])})
    assert observations.any(axis=1).tolist() == [True, False, True]


@every_environment
def test_minari_accepts_it(name, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gymnasium.make(name, max_episode_steps=3))
    # A dataset keeps the spec as JSON, from which it makes the environment again.
    saved = gymnasium.envs.registration.EnvSpec.from_json(env.env.spec.to_json())
    assert gymnasium.make(saved).spec.max_episode_steps == 3


@pytest.mark.parametrize("name", ["DrawSquare", "GridWorld", "Navigate", "SeekAvoid"])
def test_copies_in_a_batch_do_not_affect_each_other(name):
    actions = np.random.default_rng(0).integers(3, size=(8, 3))
    seen = []
    for others in (0, 1):
        vector = gymnasium.make_vec(f"actlang/{name}-v0", 3)
        vector.reset(seed=1)
        actions[:, [0, 2]] = others
        seen.append(np.array([vector.step(row)[0] for row in actions]))
    np.testing.assert_array_equal(seen[0][:, 1], seen[1][:, 1])
    assert (seen[0][:, 2] != seen[1][:, 2]).any()


@pytest.mark.parametrize(
    ("name", "options"),
    [("DrawSquare", {"side": 42}), ("Navigate", {"walls": 577}), ("SeekAvoid", {"pixels": 0})],
)
def test_bad_options_are_refused(name, options):
    with pytest.raises(InputError, match=next(iter(options))):
        gymnasium.make(f"actlang/{name}-v0", **options)


def draw(strokes):
    env = gymnasium.make("actlang/DrawSquare-v0", side=5 * len(strokes))
    env.reset()
    steps = [env.step(STROKES.index(stroke)) for stroke in strokes]
    assert [step[1:4] for step in steps[:-1]] == [(0, False, False)] * (len(strokes) - 1)
    assert steps[-1][2:4] == (True, False)
    return steps[-1][1]


@pytest.mark.parametrize(
    ("strokes", "reward"),
    [
        ("right right down down left left up up", 1),
        ("down down down right right right up up up left left left", 1),
        ("right right-down down down-left left left-up up up", (30 + 3 * 40) / 160),
        ("right right right right right down left up", (40 + 3 * 20) / 160),
        ("right right down down right right down down", -0.1),
        ("right right down down left left left left", -0.1),
        ("right down left up right right right right", -0.1),
        ("right left down down left left up up", -0.1),
    ],
)
def test_drawing_rewards(strokes, reward):
    assert draw(strokes.split()) == pytest.approx(reward)


def test_every_short_drawing_gets_the_papers_reward_and_its_observation_decides_it():
    drawings = np.array(list(itertools.product(range(12), repeat=4)))
    vector = gymnasium.make_vec("actlang/DrawSquare-v0", len(drawings), side=20)
    vector.reset()
    steps = [vector.step(column) for column in drawings.T]
    compass, outcomes = ["right", "down", "left", "up"], {}
    for drawing, before, reward in zip(drawings, steps[2][0], steps[3][1], strict=True):
        halves = [compass.index(STROKES[s].split("-")[end]) for s in drawing for end in (0, -1)]
        headings, runs = zip(*((h, 10 * len(list(g))) for h, g in itertools.groupby(halves)))  # noqa: B905
        square = len(runs) == 4 and set(np.diff(headings) % 4) in ({1}, {3})
        assert abs(reward - (sum(min(20, run) for run in runs) / 80 if square else -0.1)) < 1e-9
        assert outcomes.setdefault((before.tobytes(), drawing[3]), reward) == reward


@given(st.integers(4, 25), st.floats(0, 1), st.integers(0, 99))
def test_walls_have_two_faces_and_cut_no_cell_off(cells, share, seed):
    count = round(share * (cells - 1) ** 2)
    walls = maze.random_walls(cells, count, np.random.default_rng(seed))
    assert walls.sum() == 2 * count + 4 * cells
    assert (walls[:-1, :, 0] == walls[1:, :, 2]).all()
    assert (walls[:, :-1, 1] == walls[:, 1:, 3]).all()
    assert maze.distances(walls, 0, 0).min() == 0


def test_the_player_never_crosses_a_wall():
    vector = gymnasium.make_vec("actlang/Navigate-v0", 8, cells=9, walls=64, goals=9)
    vector.reset(seed=0)
    state, crossings = vector.dynamics, 0
    for actions in np.random.default_rng(0).choice([FORWARD, FORWARD, LEFT], (600, 8)):
        before = state.poses[:, :2].astype(int)
        vector.step(actions)
        for walls, old, new in zip(state.walls, before, state.poses.astype(int), strict=True):
            moves = np.abs(new[:2] - old).sum()
            assert moves == 0 or maze.distances(walls, *old)[new[0], new[1]] == moves
            crossings += moves
    assert crossings > 200


def test_navigation_senses_and_rewards_goals_in_order():
    env = gymnasium.make("actlang/Navigate-v0", cells=5, walls=0, goals=2)
    env.reset(seed=0)
    state = env.unwrapped.dynamics
    state.poses[0], state.goals[0] = (0.6, 0.5, 0), [(2, 0), (1, 0)]
    observation, reward, *_ = env.step(FORWARD)
    assert reward == 0  # The second goal does not count yet.
    assert observation[[4, 8]] * 5 == pytest.approx([3.9, 0.5 / np.sin(np.radians(100))])
    assert observation[9:] == pytest.approx([1.4 / 50**0.5, 0, 0])
    assert [env.step(FORWARD)[1] for _ in range(2)] == [0, 1]
    assert [env.step(LEFT)[1:3] for _ in range(7)] == [(0, False)] * 7
    assert env.step(FORWARD)[1:3] == (1, True)


def facing(fruit, distance, heading=0.0):
    env = gymnasium.make("actlang/SeekAvoid-v0")
    env.reset(seed=0)
    state = env.unwrapped.dynamics
    state.present[0] = np.isin(np.arange(23), [fruit, 14])
    state.poses[0] = *(seek_avoid.FRUIT[fruit] - (distance, 0)), heading
    return env, state


@pytest.mark.parametrize(("fruit", "reward"), [(0, 1), (15, -1)])
def test_fruit_is_picked_up_once(fruit, reward):
    env, _ = facing(fruit, 100)
    assert [env.step(FORWARD)[1] for _ in range(4)] == [0, reward, 0, 0]


def test_turning_left_moves_an_apple_to_the_right_of_the_picture():
    env, _ = facing(14, 200, np.radians(-25))
    for angle in (0, 25):
        picture = env.step(LEFT)[0].astype(int)
        columns = np.nonzero((picture[..., 0] > 160) & (picture[..., 1] < 30))[1]
        assert columns.mean() + 0.5 == pytest.approx(40 + 40 * np.tan(np.radians(angle)), abs=0.5)


def test_the_last_apple_restarts_the_map_but_not_the_clock():
    env, state = facing(14, 60)
    assert env.step(FORWARD)[1:4] == (1, False, False)
    assert state.present.all() and tuple(state.poses[0, :2]) == seek_avoid.START
    assert [env.step(FORWARD)[3] for _ in range(119)] == [False] * 118 + [True]
    assert (seek_avoid.ROOM[0] < state.poses[0, :2]).all()
    assert (seek_avoid.ROOM[1] > state.poses[0, :2]).all()
