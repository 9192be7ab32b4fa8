from functools import partial

import gymnasium
import numpy as np
import pytest
from toys import MOVES, Line, score

import actlang
from actlang import Corpus, Embedding, InputError, rl

BY_LENGTH = np.argsort(np.abs(MOVES))
SHORT, ALL = 20, 101
FEATURES = np.column_stack([3 * MOVES[BY_LENGTH] + 1, np.random.default_rng(0).random(ALL)])


def line(size):
    """The `size` shortest moves."""
    space = gymnasium.spaces.Discrete(size)
    return gymnasium.wrappers.TransformAction(Line(), lambda a: BY_LENGTH[a] + 10, space)


def trained(kind):
    moves = Embedding(range(SHORT), MOVES[BY_LENGTH[:SHORT], None])
    if kind == "dqn":
        return rl.EmbeddingDQN(partial(line, SHORT), moves, gamma=0.8, learning_rate=2e-3).learn(
            2500
        )
    return rl.LatentAgent(partial(line, SHORT), moves, learning_rate=4e-3).learn(6000)


@pytest.mark.parametrize(
    ("kind", "source"), [("ppo", "features"), ("ppo", "transitions"), ("dqn", "features")]
)
def test_better_actions_are_taken_up_in_unchanged_coordinates(kind, source, tmp_path):
    agent, grown = trained(kind), partial(line, ALL)
    before, old = score(agent, line(SHORT)), agent.action_vectors()
    if source == "features":
        agent.add_actions(grown, features=FEATURES)
    else:
        agent.add_actions(grown, transitions=actlang.collect(grown, steps=1500))
    assert agent.action_vectors().select(old.labels).vectors.tolist() == old.vectors.tolist()
    assert score(agent, grown()) >= before
    after = score(agent.learn(12_000), grown())
    assert after > before + 2
    agent.save(tmp_path / "agent")
    assert score(rl.load(tmp_path / "agent", grown), grown()) == after


@pytest.mark.parametrize("kind", ["ppo", "dqn"])
def test_a_retired_action_is_never_taken_again(kind, tmp_path):
    agent, states = trained(kind), np.linspace(-1, 1, 50)[:, None]
    favourites = set(agent.predict(states[[0, -1]], deterministic=True)[0].tolist())
    agent.retire_actions(favourites).add_actions(partial(line, SHORT + 5), features=FEATURES[:25])
    agent.save(tmp_path / "agent")

    def strict():
        def check(action):
            assert action not in favourites
            return action

        env = line(SHORT + 5)
        return gymnasium.wrappers.TransformAction(env, check, env.action_space)

    loaded = rl.load(tmp_path / "agent", strict).learn(700)
    assert not favourites & set(loaded.predict(states)[0].tolist())
    with pytest.raises(InputError, match="no action"):
        loaded.predict(states[0], action_candidates=list(favourites))


def test_what_cannot_grow_is_refused():
    agent = rl.LatentAgent(partial(line, SHORT), Embedding.random(range(SHORT), 2))
    with pytest.raises(InputError, match="extend Discrete"):
        agent.add_actions(partial(line, 5), features=FEATURES[:5])
    with pytest.raises(InputError, match="features= or transitions="):
        agent.add_actions(partial(line, ALL))
    with pytest.raises(InputError, match='method="latent"'):
        rl.LatentAgent(Line, None).retire_actions([10])


def test_a_new_log_places_new_actions_beside_their_like(grouped, tmp_path):
    new = {"3.0", "7.4"}
    earlier = Corpus.from_episodes(e for e in ([a for a in e if a not in new] for e in grouped))
    fitted = actlang.fit(earlier)
    fitted.save(tmp_path / "model")
    extended = actlang.extend(actlang.load(tmp_path / "model"), grouped.select(range(200)))
    np.testing.assert_array_equal(extended.vectors[: len(fitted)], fitted.vectors)
    assert set(extended.labels[len(fitted) :]) == new
    for label in new:
        assert {other.split(".")[0] for other, _ in extended.similar(label, 4)} == {label[0]}


def test_features_place_new_actions_on_a_curve():
    angles = np.linspace(0, 6, 200)
    truth = Embedding(range(200), np.column_stack([np.cos(angles), np.sin(angles)]))
    known = truth.select([label for label in range(200) if label % 10 != 5])
    extended = actlang.extend(known, Embedding(range(200), angles[:, None]))
    assert extended.select(range(200)).vectors == pytest.approx(truth.vectors, abs=0.05)
