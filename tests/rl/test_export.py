"""The exported graph acts as `predict` does, for every method and kind of space."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

import actlang
from actlang import Embedding, rl
from actlang.outputs import kind_of

ROWS = 10_000
VECTOR = spaces.Box(-2, 2, (3,), np.float64)
LISTED = spaces.Discrete(300, start=-5)
PARTS = spaces.MultiDiscrete([3, 4, 5], start=[1, 0, -2], dtype=np.int32)
NESTED = spaces.Tuple([spaces.Discrete(3, start=1), PARTS, spaces.Box(0, 1, (2, 2))])
WITH_MASK = spaces.Dict({"action_mask": spaces.MultiBinary(300), "x": VECTOR})
IMAGE = spaces.Box(0, 255, (2, 8, 8), np.uint8)


class Noise(gymnasium.Env):
    def __init__(self, observations, actions, masked=False):
        self.observation_space, self.action_space = observations, actions
        if masked:
            self.action_masks = lambda: np.ones(spaces.flatdim(actions), bool)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), float(np.sum(action)), False, False, {}


def vectors():
    """A third of them are equal to another, and a tenth were never tried."""
    points = np.random.default_rng(0).normal(size=(200, 3))[np.arange(300) % 200]
    return Embedding(range(-5, 295), points, frequencies=np.arange(300) % 10)


def joint(env):
    log = actlang.collect(env, steps=40, policy="random")
    return rl.fit_joint(log, iterations=4, action_dim=None if log.actions.ndim == 2 else 3)


def latent(env, **options):
    return rl.LatentAgent(env, vectors(), **options).retire_actions([0, 7])


AGENTS = {
    "latent": lambda: latent(Noise(VECTOR, LISTED)),
    "latent, masked": lambda: latent(Noise(NESTED, LISTED, True), algorithm="td3"),
    "latent, mask observed": lambda: latent(Noise(WITH_MASK, LISTED)),
    "latent, parts": lambda: rl.LatentAgent(env := Noise(VECTOR, PARTS, True), joint(env)),
    "latent, continuous": lambda: rl.LatentAgent(env := Noise(LISTED, VECTOR), joint(env)),
    "wolpertinger": lambda: latent(Noise(VECTOR, LISTED, True), algorithm="sac", neighbours=5),
    "direct": lambda: rl.LatentAgent(Noise(LISTED, LISTED), None),
    "direct, masked parts": lambda: rl.LatentAgent(Noise(VECTOR, PARTS, True), None),
    "direct, tuple": lambda: rl.LatentAgent(Noise(VECTOR, spaces.Tuple([LISTED, PARTS])), None),
    "dqn": lambda: rl.EmbeddingDQN(Noise(VECTOR, LISTED, True), vectors(), k_exp=False),
    "dqn, images": lambda: rl.EmbeddingDQN(Noise(IMAGE, PARTS), buffer_size=10),
}


def sample(space, random):
    """A batch of observations, and its arrays in the order of the graph's inputs."""
    if space is WITH_MASK:
        x, mask = sample(VECTOR, random)[0], masks(LISTED, random).astype(np.int8)
        return {"x": x, "action_mask": mask}, [x, mask]
    if isinstance(space, spaces.Tuple):
        parts = [sample(part, random)[0] for part in space]
        return tuple(parts), parts
    batched = batch_space(space, ROWS)
    batched.seed(int(random.integers(100)))
    batch = batched.sample().astype(space.dtype)
    return batch, [batch]


def masks(space, random):
    """Some allow half of the actions, and some only one or two."""
    sizes = np.ravel(getattr(space, "nvec", getattr(space, "n", None)))
    flags = random.random((ROWS, sizes.sum())) < random.choice([0.003, 0.5], (ROWS, 1))
    for first, size in zip(sizes.cumsum() - sizes, sizes, strict=True):
        flags[np.arange(ROWS), first + random.integers(20 * (size > 20), size, ROWS)] = True
    return flags


@pytest.mark.parametrize("name", AGENTS)
def test_the_graph_acts_as_predict_does(name, tmp_path):
    agent, random = AGENTS[name](), np.random.default_rng(0)
    with torch.no_grad():  # An untrained policy would hardly ever change its action.
        for weights in agent.model.policy.parameters():
            scale = weights.shape[-1] ** -0.5
            weights.copy_(torch.from_numpy(random.normal(0, scale, weights.shape)))
    agent.export(tmp_path / "agent.onnx")
    assert kind_of(tmp_path / "agent.onnx") == "onnx"
    observations, inputs = sample(agent.observation_space, random)
    flags = masks(agent.action_space, random) if agent.mask_source == "action_masks" else None
    inputs += [] if flags is None else [flags]
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    names = [given.name for given in session.get_inputs()]
    exported = session.run(None, dict(zip(names, inputs, strict=True)))
    expected = agent.predict(observations, deterministic=True, action_masks=flags)[0]
    parts = map(np.array, zip(*expected, strict=True)) if expected.dtype == object else [expected]
    for own, part in zip(exported, parts, strict=True):
        assert (own.dtype, own.shape) == (part.dtype, part.shape)
        np.testing.assert_allclose(own, part, atol=1e-5)
        assert len(np.unique(part, axis=0)) > 2
