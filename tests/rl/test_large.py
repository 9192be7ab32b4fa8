from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from toys import MOVES, Bandit, HalfForbidden, Line, score

import actlang
from actlang import Embedding, InputError, rl
from actlang.embedding.approximate import Approximate, fastest_search
from actlang.embedding.search import Neighbours
from actlang.rl.dqn.targets import targets_of

TRUE_MOVES = Embedding(range(10, 111), MOVES[:, None])


class Shortlisted(gymnasium.Wrapper):
    """Offers ten candidates at each step, and takes no other action."""

    def reset(self, **options):
        result = super().reset(**options)
        self.listed = self.np_random.choice(101, 10, replace=False) + 10
        return result

    def step(self, action):
        assert action in self.listed
        self.listed = self.np_random.choice(101, 10, replace=False) + 10
        return super().step(action)

    def action_candidates(self):
        return self.listed


def test_the_index_has_the_recall_that_it_reports():
    random = np.random.default_rng(1)
    vectors = random.normal(size=(40_000, 12)).astype(np.float32)
    queries = random.normal(size=(500, 12)).astype(np.float32)
    index = fastest_search(vectors)
    assert isinstance(index, Approximate)
    exact = Neighbours(vectors, "euclidean").search(queries, 1)[0]
    assert 0.95 <= np.mean(index.search(queries, 1)[0] == exact) >= index.recall - 0.03


@pytest.mark.parametrize("kind", ["latent", "wolpertinger", "dqn"])
def test_candidate_lists_are_obeyed_in_training_and_in_use(kind):
    def make_env():
        return Shortlisted(Line())

    if kind == "dqn":
        agent = rl.EmbeddingDQN(make_env, TRUE_MOVES, gamma=0.8, learning_rate=2e-3).learn(3000)
    else:
        agent = rl.train(make_env, steps=8000 if kind == "latent" else 1200, method=kind)
    every = gymnasium.Wrapper(Line())
    every.action_masks = lambda: np.ones(101, bool)
    assert score(agent, every) > -2.5
    lists = [[10, 11, 12], [99]]
    actions, _ = agent.predict(np.zeros((2, 1)), action_candidates=lists)
    assert all(action in listed for action, listed in zip(actions, lists, strict=True))
    with pytest.raises(InputError, match="not all actions"):
        agent.predict(np.zeros(1), action_candidates=[3])


def test_the_critic_overrules_the_nearest_action():
    agent = rl.LatentAgent(Line, TRUE_MOVES, algorithm="td3", neighbours=101)
    points = agent.action_vectors()
    agent.model.critic = lambda _, action: (-torch.abs(action - float(points[42][0])),)
    assert agent.predict(np.zeros(1), deterministic=True)[0] == 42


def test_masks_cost_no_storage_for_each_action():
    def make_env():
        return HalfForbidden(gymnasium.make("actlang/GridWorld-v0", actuators=14))

    vectors = Embedding.random(range(2**14), 2)
    latent = rl.LatentAgent(make_env, vectors, states=Embedding.random(range(1600), 4)).learn(1024)
    assert latent.model.rollout_buffer.observations.shape[-1] == 4
    dqn = rl.EmbeddingDQN(make_env, vectors, k_exp=False, buffer_size=1000).learn(520)
    assert dqn.model.replay_buffer.columns["allowed"][0].nbytes < 2**14 / 8 / 4


def targets_with(agent, values):
    """Four one-step targets, from a target network whose last layer has these biases."""
    policy, buffer = agent.model.policy, agent.model.replay_buffer
    last = policy.q_net_target.q_net[-1]
    last.weight.zero_(), last.bias.copy_(values)
    slots = buffer.sequences(buffer.draw(4, recency=0), 1)
    states = torch.zeros(slots.size, dtype=torch.long)
    return targets_of(policy, buffer, slots, states, agent.settings)


@pytest.mark.parametrize("size", [100, 10_000])
def test_q_targets_see_only_allowed_actions(size):
    env = Bandit(np.zeros(size))
    env.step = lambda _: (0, 0.0, False, False, {})
    env.action_candidates = lambda: [5, 70]
    agent = rl.EmbeddingDQN(env, gamma=0.5, algorithm="paper").learn(8)
    assert targets_with(agent, torch.arange(size)).tolist() == [[35]] * 4


def test_q_targets_pass_over_untried_actions_where_a_mask_allows_many():
    env = Bandit(np.zeros(300))
    env.step = lambda _: (0, 0.0, False, False, {})
    env.action_masks = lambda: np.arange(300) < 250
    agent = rl.EmbeddingDQN(env, gamma=0.5, algorithm="paper", shortlist=128).learn(8)
    highest_tried = agent.model.replay_buffer.columns["choices"][:8].max()
    assert highest_tried < 249
    assert (targets_with(agent, torch.arange(300)) == highest_tried / 2).all()


def test_with_replay_by_error_q_targets_do_not_build_on_values_that_no_rewards_add_up_to():
    env = Bandit(np.zeros(3))
    env.step = lambda _: (0, 1.0, False, False, {})
    agent = rl.EmbeddingDQN(env, gamma=0.5, algorithm="paper", priority_share=0.5).learn(40)
    # The sums run from 1 to 2, so the ceiling is 3.
    assert targets_with(agent, torch.full((3,), 1e6)).tolist() == [[2.5]] * 4


def test_the_simulated_user_likes_what_followed_in_the_log():
    sessions = [["home", "cart"]] * 18 + [["home", "help"]] * 2
    envs = gymnasium.make_vec("actlang/Recommender-v0", 4000, sessions=sessions)
    for offer, chance in [(1, 18 / (18 + 1 + 1)), (2, 2 / (2 + 1 + 1)), (0, 0)]:
        envs.reset(seed=offer)
        items, rewards, *_ = envs.step(np.full(4000, offer))
        assert rewards.mean() == pytest.approx(chance, abs=0.03)
        assert (items[rewards == 1] == offer).all()
    assert np.mean(items == 1) == pytest.approx(0.9, abs=0.03)


def test_an_agent_learns_to_recommend_from_an_embedding_bound_by_item_name():
    from actlang.gym.envs.recommender import generated_sessions

    log, make_env = generated_sessions(), partial(gymnasium.make, "actlang/Recommender-v0")
    agent = rl.train(make_env, steps=12_000, demonstrations=log, action_features=actlang.fit(log))
    assert score(agent, make_env()) > 8  # A random offer earns 0.5.
