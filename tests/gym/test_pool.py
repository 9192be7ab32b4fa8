import multiprocessing
import os
import signal
from copy import deepcopy
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

from actlang import ActionHistory, Embedding, InputError, MacroActions, MergedActions
from actlang.gym.actions import Actions
from actlang.gym.masks import masks_for_predict
from actlang.gym.observations import Observations
from actlang.gym.pool import Pool
from actlang.gym.spaces import describe, rebuild, same_space


class Counter(gymnasium.Env):
    """Observes its step count t, in an array that it reuses, and forbids the action t % 4.

    Action 3 terminates an episode, and the fifth step truncates it.
    """

    action_space = spaces.Discrete(4)

    def __init__(self, masks=None):
        self.masks, self.array, self.flags = masks, np.zeros(1, np.float32), np.ones(4, np.int8)
        self.observation_space = spaces.Box(0, 9, (1,))
        if masks == "observation":
            parts = {"t": self.observation_space, "action_mask": spaces.MultiBinary(4)}
            self.observation_space = spaces.Dict(parts)
        elif masks == "action_masks":
            self.action_masks = lambda: self.flags
        elif masks == "action_candidates":
            self.action_candidates = lambda: np.flatnonzero(self.flags).tolist()

    def observe(self):
        self.array[0], self.flags[:] = self.t, np.arange(4) != self.t % 4
        if self.masks == "observation":
            return {"t": self.array, "action_mask": self.flags}, {}
        return self.array, {"action_mask": self.flags} if self.masks == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe()

    def step(self, action):
        assert self.masks is None or self.flags[action], "a forbidden action was sent"
        self.t += 1
        observation, info = self.observe()
        return observation, float(self.t), action == 3, self.t == 5, info


def copying(make):
    """Vector environments that reset in the same step need arrays that are not reused."""
    return lambda: gymnasium.wrappers.TransformObservation(make(), deepcopy, None)


def vec_env(make):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

    return VecMonitor(DummyVecEnv([make] * 3))


KINDS = {
    "function": lambda make: Pool(make, size=3),
    "workers": lambda make: Pool(make, size=3, workers=2),
    "sync": lambda make: Pool(SyncVectorEnv([make] * 3)),
    "wrapped": lambda make: Pool(VectorWrapper(SyncVectorEnv([make] * 3))),
    "async": lambda make: Pool(AsyncVectorEnv([make] * 3)),
    "disabled": lambda make: Pool(
        VectorWrapper(SyncVectorEnv([make] * 3, autoreset_mode=AutoresetMode.DISABLED))
    ),
    "same step": lambda make: Pool(
        VectorWrapper(SyncVectorEnv([copying(make)] * 3, autoreset_mode=AutoresetMode.SAME_STEP))
    ),
    "vec env": lambda make: Pool(vec_env(copying(make))),
}
SOURCES = ["action_masks", "action_candidates", "info", "observation"]


def walk(pool, steps=40):
    """Yield each step of a random walk, with the observations and actions that it started from."""
    random = np.random.default_rng(0)
    for _ in range(steps):
        before, masks = pool.observations, pool.masks
        actions = pool.actions.sample(random, pool.size) if masks is None else masks.sample(random)
        yield before, actions, pool.step(actions)


@pytest.mark.parametrize("masks", [None, *SOURCES])
@pytest.mark.parametrize("kind", KINDS)
def test_no_transition_spans_a_reset_and_masks_belong_to_their_states(kind, masks):
    with KINDS[kind](partial(Counter, masks)) as pool:
        assert (pool.size, pool.mask_source) == (3, masks)
        ended = []
        for before, actions, step in walk(pool):
            real = step.real
            assert real.all() or kind == "wrapped"
            assert (step.observations[real] == before[real] + 1).all()
            assert (step.rewards[real] == step.observations[real, 0]).all()
            assert (step.terminated[real] == (actions[real, 0] == 3)).all()
            going = real & ~step.terminated & ~step.truncated
            if masks:
                assert (step.masks.flags().argmin(1) == step.observations[:, 0] % 4)[going].all()
            if masks and kind != "wrapped":
                assert (pool.masks.flags().argmin(1) == pool.observations[:, 0] % 4).all()
            ended += step.episodes
        assert len(ended) > 20
        assert all(total == length * (length + 1) / 2 for _, length, total in ended)


@pytest.mark.parametrize("kind", ["function", "workers", "async", "disabled"])
def test_one_environment_can_be_restarted(kind):
    with KINDS[kind](Counter) as pool:
        pool.step(np.zeros((3, 1), int))
        pool.restart([2])
        assert pool.step(np.zeros((3, 1), int)).rewards.tolist() == [2, 2, 1]


def test_it_makes_only_the_environments_that_it_uses_and_closes_only_those():
    made, closed = [], []

    def make():
        made.append(Counter())
        made[-1].close = partial(closed.append, made[-1])
        return made[-1]

    with Pool(make, size=2) as pool:
        pool.resize(5)
        pool.resize(1)
        pool.resize(3)
        assert (len(made), len(closed), len(pool.observations)) == (5, 0, 3)
    assert len(closed) == 5
    with Pool(make(), size=4) as pool:
        pool.resize(2)
        assert pool.size == 1
    assert len(closed) == 5


def test_workers_give_what_one_process_gives():
    with Pool("CartPole-v1", size=5, seed=3) as here, Pool("CartPole-v1", workers=2) as there:
        there.resize(5, seed=3)
        for (*_, first), (*_, second) in zip(walk(here), walk(there), strict=True):
            np.testing.assert_array_equal(first.observations, second.observations)


def test_workers_pass_on_errors_and_leave_no_process():
    before = set(multiprocessing.active_children())
    with pytest.raises(InputError, match="Cannot make"):
        Pool("NoSuch-v0", workers=2)
    with Pool(partial(Counter, "info"), workers=2) as pool:
        with pytest.raises(AssertionError, match="forbidden"):
            pool.step(np.zeros((2, 1), int))
        pool.reset()
        workers = set(multiprocessing.active_children()) - before
        for worker in workers:
            os.kill(worker.pid, signal.SIGINT)
        assert pool.step(np.ones((2, 1), int)).rewards.tolist() == [1, 1]
        workers.pop().kill()
        with pytest.raises(RuntimeError, match="process ended"):
            pool.reset()
    assert set(multiprocessing.active_children()) == before


def test_nan_is_refused():
    wrappers = gymnasium.wrappers
    with pytest.raises(InputError, match="reward that is NaN"):
        Pool(wrappers.TransformReward(Counter(), lambda _: np.nan)).step(np.zeros((1, 1), int))
    with pytest.raises(InputError, match="observation holds NaN"):
        Pool(wrappers.TransformObservation(Counter(), lambda seen: seen * np.nan, None))


@pytest.mark.parametrize("masks", SOURCES)
def test_a_mask_follows_the_wrappers_that_change_the_actions(masks):
    vectors = Embedding(range(4), [[0.0], [1], [9], [10]])
    for wrap, expected in [
        (lambda env: gymnasium.wrappers.TransformAction(env, lambda a: 3 - a, None), [1, 1, 1, 0]),
        (lambda env: MacroActions(env, [[0, 1], [1, 2], [2, 2]]), [0, 1, 1]),
        (lambda env: MergedActions(env, vectors, tolerance=2), [1, 1]),
        (lambda env: ActionHistory(env, vectors, replace=True), [0, 1, 1, 1]),
    ]:
        pool = Pool(wrap(Counter(masks)))
        assert pool.masks.flags().tolist() == [expected]
        assert sum(len(step.episodes) for *_, step in walk(pool)) > 5


def test_a_mask_is_found_in_a_flattened_observation():
    env = gymnasium.wrappers.FlattenObservation(Counter("observation"))
    assert Pool(gymnasium.wrappers.TimeLimit(env, 3)).masks.flags().tolist() == [[0, 1, 1, 1]]


def test_a_mask_that_cannot_follow_is_refused_or_switched_off():
    env = gymnasium.Wrapper(Counter("action_masks"))
    env.action_space = spaces.Discrete(4, start=1)
    with pytest.raises(InputError, match="lies behind Wrapper"):
        Pool(env)
    env.action_masks = None
    assert Pool(env).masks is None


def test_candidates_stay_lists():
    env = Counter()
    env.action_space, env.action_candidates = spaces.Discrete(10**6, start=5), lambda: [7, 900_005]
    assert Pool(env).masks.candidates().tolist() == [[2, 900_000]]
    masks = masks_for_predict(Actions(env.action_space), 2, candidates=[[5, 6], [9]])
    assert masks.candidates().tolist() == [[0, 1], [4, -1]]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Tuple([spaces.Discrete(3, start=2), spaces.Tuple([spaces.MultiBinary(2)])]),
        spaces.Box(np.array([-100, 0]), np.array([100, 10]), dtype=np.int8),
        spaces.MultiDiscrete([4, 5], dtype=np.int16),
    ],
)
def test_actions_keep_their_form_and_type(space):
    assert rebuild(describe(space)) == space
    actions = Actions(rebuild(describe(space)))
    plain = actions.every()
    own = actions.native(plain)
    assert all(action in space for action in own)
    np.testing.assert_array_equal(actions.plain(own), plain)
    assert len(set(actions.labels(plain))) == actions.count
    assert same_space(spaces.MultiDiscrete([4, 5], dtype=np.int16), spaces.MultiDiscrete([4, 5]))


@pytest.mark.parametrize(
    ("shape", "plain", "pixel"),
    [
        ((20, 30), (20, 30, 1), (5, 7)),
        ((20, 30, 3), (20, 30, 3), (5, 7, 2)),
        ((4, 20, 30), (20, 30, 4), (3, 5, 7)),
        ((4, 20, 30, 3), (20, 30, 12), (3, 5, 7, 2)),
    ],
)
def test_images_become_channels_last(shape, plain, pixel):
    picture = np.zeros(shape, np.uint8)
    picture[pixel] = 200
    inputs = Observations(spaces.Box(0, 255, shape, np.uint8), images=True)
    batch, single = inputs.batch(picture)
    assert (batch.shape[1:], single, batch[0, 5, 7, -1]) == (plain, True, 200)


def test_the_mask_is_no_input_except_for_stored_agents():
    space = Counter("observation").observation_space
    assert (Observations(space).size, Observations(space, format_version=1).size) == (1, 5)
