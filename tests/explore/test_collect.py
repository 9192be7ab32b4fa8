from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import TransformReward
from toys import MOVES, Bandit, HalfForbidden, Line

import actlang
from actlang import InputError
from actlang.explore.rewards import reward_signal
from actlang.explore.value_iteration import Graph
from actlang.gym.curves import finished_episodes
from actlang.gym.pool import Pool

MAZE = partial(gymnasium.make, "actlang/GridWorld-v0", actuators=12)


def check_line(corpus):
    """Each transition is one that Line makes, and each episode is one unbroken walk."""
    moves = MOVES[np.concatenate(list(corpus)) - 10]
    expected = np.clip(corpus.states[:, 0] + moves, -1, 1)
    assert corpus.next_states[:, 0] == pytest.approx(expected, abs=1e-6)
    assert corpus.rewards == pytest.approx(-abs(expected), abs=1e-6)
    goes_on = np.diff(corpus.episode_of_event()) == 0
    assert (corpus.states[1:] == corpus.next_states[:-1])[goes_on].all()
    assert (corpus.lengths[list(corpus.source["finished"])] == 10).all()


def test_transitions_are_those_that_happened():
    env = Line()
    corpus = actlang.collect(env, steps=1005, seed=1)
    assert (env.calls, corpus.events, len(corpus)) == (1005, 1005, 101)
    check_line(corpus)
    assert list(actlang.collect(Line, steps=1005, seed=1)) == list(corpus)


@pytest.mark.parametrize("policy", ["explore", "random", lambda seen: 10 + int(50 * abs(seen[0]))])
def test_every_policy_runs_on_several_environments(policy):
    on_workers = actlang.collect(Line, steps=700, workers=3, policy=policy)
    check_line(on_workers)
    assert on_workers.events == 699
    assert list(actlang.collect(SyncVectorEnv([Line] * 3), steps=700, policy=policy)) == list(
        on_workers
    )
    # Behind a wrapper, each reset takes a round of its own, which is no transition.
    wrapped = actlang.collect(VectorWrapper(SyncVectorEnv([Line] * 3)), steps=700, policy=policy)
    check_line(wrapped)
    assert wrapped.events == 699


def test_an_open_pool_stays_open_and_as_it_was():
    with Pool(Line, size=2) as pool:
        inputs = pool.inputs
        check_line(actlang.collect(pool, steps=100))
        assert pool.inputs is inputs
        assert [env.calls for env in pool.envs] == [50, 50]


def test_an_interrupted_collection_is_handed_over_and_goes_on():
    handed = []

    def fail_at_777(steps, corpus_so_far):
        handed[:] = [corpus_so_far]
        if steps == 777:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        actlang.collect(Line, steps=1500, on_step=fail_at_777)
    first, env = handed[0](), Line()
    whole = actlang.collect(env, steps=1500, resume=first)
    assert (first.events, whole.events, env.calls) == (777, 1500, 723)
    assert list(whole)[: len(first)] == list(first)
    assert whole.states[777] != whole.states[0]
    check_line(whole)


def test_random_is_a_random_walk():
    actions = actlang.collect(Bandit([0] * 4), steps=4000, policy="random").actions
    assert np.mean(actions[1:] == actions[:-1]) == pytest.approx(1 / 4, abs=0.03)
    assert len(np.unique(actlang.collect("CliffWalking-v1", policy="random").states)) >= 37


def test_evenly_tries_each_action_equally_often():
    assert set(actlang.collect(Line, steps=303, policy="evenly").frequencies()) == {3}


def test_a_recurrent_agent_keeps_its_state_within_each_episode():
    class Counts:
        def predict(self, observation, state=None, episode_start=None):
            assert episode_start.tolist() == [state is None]
            return 10 + (state or 0), (state or 0) + 1

    corpus = actlang.collect(SyncVectorEnv([Line] * 2), steps=60, policy=Counts())
    assert list(corpus) == [list(range(10, 20))] * 6


def test_the_action_that_is_logged_is_the_clipped_one():
    corpus = actlang.collect(partial(Line, actions="box"), steps=5, policy=lambda _: [99.0])
    assert corpus.actions.tolist() == [[7]] * 5


def test_returns_under_macro_actions_are_undiscounted():
    env = actlang.MacroActions(gymnasium.make("MountainCar-v0"), 4, gamma=0.5)
    assert finished_episodes(actlang.collect(env, steps=110)) == [(50, -200), (100, -200)]


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "random", "at_least": 5},
        {"policy": "random", "gamma": 0.5},
        {"policy": lambda _: 10, "distinct": 5},
        {"resume": actlang.Corpus.from_episodes([[10]])},
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused(options):
    with pytest.raises(InputError, match=list(options)[-1]):
        actlang.collect(Line, steps=10, **options)


def test_exploring_covers_more_of_the_maze_than_a_random_walk():
    explored, walked = (
        actlang.collect(MAZE, steps=15_000, policy=p) for p in ("explore", "random")
    )
    assert len(np.unique(explored.states)) > 1450 > len(np.unique(walked.states)) + 200
    assert explored.terminated.sum() > 10
    assert explored.frequencies().min() > 0


@pytest.mark.parametrize("bonus", [0, 0.02])
def test_collection_goes_on_until_something_succeeds(bonus):
    maze = TransformReward(MAZE(), lambda reward: reward + bonus)
    corpus = actlang.collect(maze, steps=30_000, at_least=600, seed=1)
    assert 600 < corpus.events < 30_000
    assert corpus.terminated.any()


def test_the_scale_of_rewards_changes_nothing():
    tiny = TransformReward(MAZE(), lambda reward: reward * 2**-20)
    first, second = (actlang.collect(env, steps=30_000, at_least=600) for env in (MAZE, tiny))
    assert list(first) == list(second)


@pytest.mark.parametrize(
    "env",
    [
        Line,
        "CartPole-v1",
        partial(gymnasium.make, "CartPole-v1", sutton_barto_reward=True),
        partial(Bandit, [0] * 5),
    ],
)
def test_collection_stops_where_more_would_not_help(env):
    assert actlang.collect(env, steps=5000, at_least=600).events == 600


@pytest.mark.parametrize("scale", [1, 1e-6])
@pytest.mark.parametrize(
    ("name", "sparse"),
    [
        ("actlang/GridWorld-v0", True),
        ("actlang/DrawSquare-v0", True),
        ("FrozenLake8x8-v1", True),
        ("Taxi-v4", True),
        ("CartPole-v1", False),
        ("actlang/SlotMachine-v0", False),
    ],
)
def test_a_short_random_walk_tells_sparse_rewards_from_dense(name, sparse, scale):
    env = TransformReward(gymnasium.make(name), lambda reward: reward * scale)
    assert reward_signal(actlang.collect(env, steps=1000, policy="random")).sparse == sparse


class Corridor(gymnasium.Env):
    """Action 0 ends the episode, and pays 1 at the start. Four steps of action 1 pay 3."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        self.at += action
        return self.at, {0: 1, 4: 3}.get(self.at, 0), action == 0 or self.at == 4, False, {}


def test_gamma_decides_which_reward_is_sought():
    def late_first_actions(gamma):
        corpus = actlang.collect(Corridor, steps=3000, gamma=gamma)
        return corpus.actions[corpus.offsets[-300:-1]].mean()

    assert late_first_actions(1) > late_first_actions(0.3) + 0.25


class Password(gymnasium.Env):
    """Shows only the step's number, and pays for one sequence."""

    observation_space, action_space = spaces.Discrete(7), spaces.Discrete(40)
    secret = (1, 4, 10, 22, 7, 15)

    def reset(self, *, seed=None, options=None):
        self.played = ()
        return 0, {}

    def step(self, action):
        self.played += (action,)
        steps = len(self.played)
        return steps, float(self.played == self.secret), steps == 6, False, {}


def test_a_log_leads_to_a_hidden_sequence_which_is_then_repeated():
    """In the log, action a is followed by 2a + 1, 2a + 2 or 2a + 3, modulo 40."""
    log = np.zeros((500, 7), int)
    for step, offsets in enumerate(np.random.default_rng(0).integers(1, 4, (6, 500))):
        log[:, step + 1] = (2 * log[:, step] + offsets) % 40
    log = [episode for episode in map(tuple, log[:, 1:].tolist()) if episode != Password.secret]
    corpus = actlang.collect(
        Password, steps=40_000, at_least=5000, demonstrations=actlang.Corpus.from_episodes(log)
    )
    assert corpus.events < 40_000
    assert corpus.rewards[-1800:].sum() > 300 / 10


def test_a_given_policy_is_followed():
    corpus = actlang.collect(
        partial(Line, actions="multi"), steps=30, policy=lambda _: np.array([-3, 2])
    )
    assert corpus.labels == ((-3, 2),)


@pytest.mark.parametrize("policy", ["explore", "random"])
def test_masks_are_obeyed(policy):
    assert actlang.collect(HalfForbidden(Line()), steps=2000, policy=policy).events == 2000


def test_a_mask_in_the_info_is_obeyed():
    assert actlang.collect("Taxi-v4", steps=1500).rewards.min() == -1


def test_a_state_with_no_allowed_action_is_an_error():
    env = HalfForbidden(Line())
    env.action_masks = lambda: np.zeros(101, bool)
    with pytest.raises(InputError, match="allows no action"):
        actlang.collect(env, steps=10)


def test_demonstrations_bind_by_label_and_shape_the_order():
    log = actlang.Corpus.from_episodes([["110", "10"] * 5] * 20)
    episodes = list(actlang.collect(Line, steps=500, demonstrations=log))
    assert np.mean([episode == [110, 10] * 5 for episode in episodes]) > 0.5
    with pytest.raises(InputError, match="'3' is not one of the environment's actions"):
        actlang.collect(Line, steps=10, demonstrations=actlang.Corpus.from_episodes([["3"]]))


def test_demonstrations_bind_by_name_in_a_vector_and_on_workers():
    name, log = "actlang/Navigate-v0", actlang.Corpus.from_episodes([["left"] * 50])
    for envs, workers in (gymnasium.make_vec(name, 4), 1), (name, 4):
        corpus = actlang.collect(envs, workers=workers, steps=80, demonstrations=log)
        assert [1] * 20 in list(corpus)


def test_value_iteration_averages_a_move_and_takes_the_best():
    # From cell 0: action 0 ends with 0 or 4; action 1 leads to cell 1, which ends with 10.
    graph = Graph(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 0]), np.array([-1, -1, 1, -1]), 2)
    values, best, qs = graph.solve_rewards(np.array([0.0, 4, -1, 10]), 0.5, 10)
    assert (values.tolist(), best.tolist(), qs.tolist()) == ([4, 10], [2, 3], [2, 2, 4, 10])


def test_value_iteration_needs_no_discount():
    graph = Graph(np.array([0, 0]), np.array([0, 1]), np.array([1, -1]), 2)
    values, best, _ = graph.solve_rewards(np.array([-1.0, -1]), 1, 10)
    assert (values[0], best[0]) == (-1, 1)
