import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit
from hypothesis import given
from hypothesis import strategies as st

import actlang
from actlang import ActionHistory, Embedding, InputError, KExp, MacroActions, MergedActions
from actlang.gym.envs.gridworld import displacements
from actlang.gym.history import VectorActionHistory


class Echo(gymnasium.Env):
    """Observes and pays the action, which is 10, 11 or 12. The action 12 ends the episode."""

    action_names = ("a", "b", "end")

    def __init__(self):
        self.action_space = spaces.Discrete(3, start=10)
        self.observation_space = spaces.Discrete(13)
        self.played = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.played.append(int(action))
        return int(action), float(action), action == 12, False, {}


class NoRepeats(Echo):
    def action_masks(self):
        return np.arange(10, 13) != (self.played or [0])[-1]


def play(env, sequence):
    env.reset()
    return env.step(env.sequences.index(tuple(sequence.split())))


def test_macros_discount_inside_and_stop_at_the_end():
    env = MacroActions(Echo(), 3, gamma=0.5)
    assert env.action_space.n == 27
    info = {"macro_steps": 3, "macro_reward": 31}
    assert play(env, "a b a") == (10, 10 + 11 / 2 + 10 / 4, False, False, info)
    assert play(env, "b end a") == (12, 17, True, False, {"macro_steps": 2, "macro_reward": 23})
    assert play(MacroActions(TimeLimit(Echo(), 1), 2), "b a")[:4] == (11, 11, False, True)


@given(st.lists(st.integers(0, 13), min_size=1, max_size=6), st.floats(0.1, 1))
def test_the_discounted_return_is_that_of_the_primitive_steps(actions, gamma):
    inner = gymnasium.wrappers.TransformAction(Echo(), lambda a: 10 + a, spaces.Discrete(2))
    env = MacroActions(inner, 3, shorter=True, gamma=gamma)
    env.reset()
    total, discount = 0, 1
    for action in actions:
        _, reward, _, _, info = env.step(action)
        total, discount = total + discount * reward, discount * gamma ** info["macro_steps"]
    assert total == pytest.approx(np.polyval(env.unwrapped.played[::-1], gamma))


def test_macros_obey_masks():
    env = MacroActions(NoRepeats(), [["a", "a", "b"], ["b", "a"]])
    assert play(env, "a a b")[4]["macro_steps"] == 1
    assert env.action_masks().tolist() == [False, True]
    assert not MacroActions(Echo(), 2).has_wrapper_attr("action_masks")


@pytest.mark.parametrize("labels", [("a", "b", "end"), ("10", "11", "12")])
def test_frequent_sequences_and_their_vectors(labels):
    a, b, end = labels
    corpus = actlang.Corpus.from_episodes([[b, a, b, a, b, a, a, end]] * 20)
    env = MacroActions.frequent(Echo(), corpus, 2, top=2)
    assert env.sequences == (("a",), ("b",), ("end",), ("b", "a"), ("a", "b"))
    embedding = env.embed(corpus, dim=2)
    pairs = actlang.fit(corpus, ngram=2, dim=2)
    np.testing.assert_allclose(embedding["b", "a"], [0, 0, 0, *pairs[b, a], 0.5], atol=1e-6)
    with pytest.raises(InputError, match="Unknown label"):
        MacroActions(Echo(), 2).embed(corpus)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MacroActions(Echo(), 32), "limit is 65,536"),
        (lambda: MacroActions(Echo(), [["a", "c"]]), "'c' is not one"),
        (lambda: MacroActions(Echo(), [["a"], ["a"]]), "twice"),
        (lambda: MacroActions(Echo(), [[]]), "length"),
        (lambda: MacroActions(Echo(), 2).step(-1), "action must"),
        (lambda: MacroActions(gymnasium.make("Pendulum-v1"), 2), "discrete actions"),
        (lambda: ActionHistory(Echo(), Embedding.one_hot(["a", "b"])), "actions 'end'"),
        (lambda: ActionHistory(Echo(), Embedding.one_hot(range(3))), "no vector"),
        (lambda: ActionHistory(Echo(), np.eye(3)), "needs labels"),
        (lambda: KExp(Echo(), VECTORS, clusters=4), "clusters"),
        (lambda: KExp(Echo(), VECTORS).sample([0, 0, 0]), "no action"),
        (lambda: MergedActions(Echo(), VECTORS), "either"),
        (lambda: MacroActions(MacroActions(Echo(), 2), 2), "nested"),
        # Vectors of the wrapped actions must not bind to the new actions' numbers.
        (lambda: KExp(MergedActions(Table(), TWELVE, clusters=3), TWELVE), "wrapper's own"),
        (lambda: KExp(MacroActions(Table(), [[3, 4], [5, 6]]), TWELVE), "no vector"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


VECTORS = Embedding(["end", "b", "a"], [[0, 9], [0, 1], [1, 0]])
TWELVE = Embedding.random(range(12))


@pytest.mark.parametrize("embedding", [VECTORS, Embedding(["12", "11", "10"], VECTORS.vectors)])
def test_history_binds_by_label(embedding):
    for last, expected in ((None, [2, 1]), (2, [0, 1, 1, 0]), (4, [0, 1, 1, 0, 1, 0, 0, 0])):
        env = ActionHistory(Echo(), embedding, last=last, replace=True)
        for _ in range(2):
            start = env.reset()[0]
            assert [env.step(action)[0] for action in (10, 10, 11)][-1].tolist() == expected
            assert not start.any()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "actlang/SeekAvoid-v0"])
def test_wrappers_pass_the_gymnasium_checker(name):
    inner = gymnasium.make(name)
    vectors = Embedding.random(range(inner.action_space.n), 3)
    env = ActionHistory(inner, vectors)
    for wrapped in (env, MacroActions(inner, 2), MergedActions(inner, vectors, clusters=2)):
        check_env(wrapped, skip_render_check=True)
    env.reset(seed=0)
    seen = env.step(1)[0]
    assert (seen[4:] if name == "CartPole-v1" else seen["action_history"]) == pytest.approx(
        vectors[1]
    )


def test_vector_history_equals_wrapping_each_copy():
    vectors = Embedding.random(range(2), 3)
    whole = VectorActionHistory(gymnasium.make_vec("CartPole-v1", 3, "sync"), vectors, last=2)
    each = gymnasium.make_vec(
        "CartPole-v1", 3, "sync", wrappers=[lambda env: ActionHistory(env, vectors, last=2)]
    )
    whole.reset(seed=0), each.reset(seed=0)
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        np.testing.assert_array_equal(whole.step(actions)[0], each.step(actions)[0])


@pytest.mark.parametrize(
    ("mask", "expected"),
    [(None, [1 / 4, 1 / 4, 1 / 2]), ([0, 1, 1], [0, 1 / 2, 1 / 2]), ([1, 1, 0], [1 / 2, 1 / 2, 0])],
)
def test_k_exp_picks_a_cluster_and_then_an_action(mask, expected):
    explore = KExp(Echo(), VECTORS, clusters=2)
    assert explore.probabilities(mask) == pytest.approx(expected)
    counts = np.bincount([explore.sample(mask) - 10 for _ in range(2000)], minlength=3)
    assert counts / 2000 == pytest.approx(expected, abs=0.03)


def test_k_exp_on_a_factored_space():
    bits = Embedding([(1, 1), (0, 0), (0, 1), (1, 0)], [[9], [0], [0], [0]])
    explore = KExp(spaces.MultiBinary(2), bits, clusters=2)
    assert explore.probabilities() == pytest.approx([1 / 6, 1 / 6, 1 / 6, 1 / 2])
    assert explore.sample([0, 1, 1, 0]).tolist() == [1, 0]


def test_merged_actions_play_their_allowed_members():
    env = MergedActions(Echo(), VECTORS, tolerance=2)
    assert env.groups == (("a", "b"), ("end",))
    assert ActionHistory(env, env.embedding, replace=True).step(0)[0].tolist() == [0.5, 0.5]
    env.reset(seed=0)
    assert np.mean([env.step(0)[0] for _ in range(400)]) == pytest.approx(10.5, abs=0.08)
    env = MergedActions(NoRepeats(), VECTORS, clusters=2)
    env.step(1)
    assert env.action_masks().tolist() == [True, False]
    assert np.diff([env.step(0)[0] for _ in range(20)]).all()


@given(st.floats(1e-6, 0.1))
def test_no_group_is_wider_than_the_tolerance(tolerance):
    moves = Embedding(range(512), displacements(9))
    env = MergedActions(gymnasium.make("actlang/GridWorld-v0"), moves, tolerance=tolerance)
    assert len(env.groups) <= 343
    for group in env.groups:
        points = moves.vectors[list(group)]
        assert np.linalg.norm(points[:, None] - points, axis=2).max() <= tolerance + 1e-7


class Table(gymnasium.Env):
    action_space = spaces.Discrete(12)
    observation_space = spaces.Discrete(8)


def optimal_values(transitions, rewards, gamma=0.9):
    values = np.zeros(len(rewards))
    for _ in range(300):
        values = rewards + gamma * (transitions @ values).max(axis=1)
    return values


@pytest.mark.parametrize("seed", range(3))
def test_lemma_1_merging_similar_actions_loses_little_value(seed):
    """12 actions are 4 kinds, each blurred by epsilon. The vectors are learned from a log."""
    random = np.random.default_rng(seed)
    kinds = random.permutation(12) % 4
    base, blur = random.dirichlet([0.3] * 8, (8, 4)), random.dirichlet([0.3] * 8, (8, 12))
    rewards, losses = random.random(8), []
    for epsilon in (0, 0.02, 0.1):
        transitions = (1 - epsilon) * base[:, kinds] + epsilon * blur
        states, actions = random.integers(8, size=30_000), random.integers(12, size=30_000)
        after = (transitions[states, actions].cumsum(1) < random.random((30_000, 1))).sum(1)
        corpus = actlang.Corpus(
            labels=tuple(range(12)),
            actions=actions,
            offsets=np.arange(30_001),
            state_labels=tuple(range(8)),
            states=states,
            next_states=after,
        )
        learned = actlang.fit(corpus, context="next_state", given_state=True, dim=4, l2=5)
        best = optimal_values(transitions, rewards)
        lost = []
        for embedding in (learned, Embedding.random(range(12), 4, seed=seed)):
            groups = MergedActions(Table(), embedding, clusters=4).groups
            merged = np.stack([transitions[:, group].mean(axis=1) for group in groups], axis=1)
            lost.append((best - optimal_values(merged, rewards)).max())
        # Merged transitions are within 2 epsilon in total, so the simulation lemma applies.
        assert lost[0] <= 0.9 * epsilon / (1 - 0.9) ** 2 + 1e-9
        assert lost[0] < lost[1] / 3
        losses.append(lost[0] / best.max())
    assert losses[0] < 1e-9 < losses[1] < losses[2] < 0.03
