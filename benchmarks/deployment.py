"""The time to choose one action: an exported agent beside stable-baselines3's `predict`.

The peer is the stock algorithm on the same environment, with its default network. Weights do not
change the time, so no agent is trained. Each figure is the median of turns that are taken in order.
"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO

import actlang
from actlang import rl
from actlang.rl.runtime import one_thread

TURNS, CALLS = 7, 200
MAZE = partial(gymnasium.make, "actlang/GridWorld-v0", actuators=12, observation="coordinates")
VECTORS = actlang.Embedding.random(range(4096), 2)


def taxi():
    name = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
    return gymnasium.make(name)


def with_joint_model(make_env):
    joint = rl.fit_joint(actlang.collect(make_env, steps=500, policy="random"), iterations=10)
    return rl.LatentAgent(make_env, joint)


# Name: the environment, our agent, and the peer's algorithm.
CASES = {
    "latent, 4,096 actions": (MAZE, lambda env: rl.LatentAgent(env, VECTORS), PPO),
    "latent, continuous": (partial(gymnasium.make, "Pendulum-v1"), with_joint_model, PPO),
    "direct, 4,096 actions": (MAZE, lambda env: rl.LatentAgent(env, None), PPO),
    "direct, Taxi with masks": (taxi, lambda env: rl.LatentAgent(env, None), MaskablePPO),
    "wolpertinger, 4,096 actions": (
        MAZE,
        lambda env: rl.LatentAgent(env, VECTORS, algorithm="sac", neighbours=10),
        PPO,
    ),
    "dqn, 4,096 actions": (MAZE, lambda env: rl.EmbeddingDQN(env, VECTORS), DQN),
    "dqn, CartPole": (partial(gymnasium.make, "CartPole-v1"), rl.EmbeddingDQN, DQN),
}


def microseconds(make_env, make_agent, algorithm, path):
    """For the exported agent, for the agent itself, and for the peer."""
    agent, peer = make_agent(make_env), algorithm("MlpPolicy", make_env(), device="cpu")
    agent.export(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    observation, info = make_env().reset(seed=0)
    masks = {"action_masks": info["action_mask"].astype(bool)} if "action_mask" in info else {}

    def exported():
        given = {"observation": observation, **masks}
        return session.run(None, {name: np.asarray(x)[None] for name, x in given.items()})[0][0]

    def predict(model):
        return model.predict(observation, deterministic=True, **masks)[0]

    np.testing.assert_allclose(exported(), predict(agent), atol=1e-5)
    calls = exported, partial(predict, agent), partial(predict, peer)
    turns = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(TURNS)]
    return np.median(turns, axis=0) / CALLS * 1e6


if __name__ == "__main__":
    print("| Agent | Exported | `agent.predict` | Peer | Its `predict` | Ratio |")
    print("|---|---|---|---|---|---|")
    with one_thread(), tempfile.TemporaryDirectory() as folder:
        for name, (make_env, make_agent, algorithm) in CASES.items():
            graph, own, peer = microseconds(
                make_env, make_agent, algorithm, Path(folder) / "a.onnx"
            )
            times = f"{graph:.0f} µs | {own:.0f} µs | {algorithm.__name__} | {peer:.0f} µs"
            print(f"| {name} | {times} | {peer / graph:.1f} |")
