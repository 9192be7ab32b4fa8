"""Training steps per second of the paper's Algorithm 1 and of stable-baselines3's own DQN.

Both get the same environment, encoder, batches, update rate and exploration rate. They take turns
on one thread, timed by CPU time. The ratio is the median over the turns, with its range.
"""

import time
from functools import partial

import gymnasium
import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

import actlang
from actlang import rl
from actlang.rl.dqn.inputs import CNNS, Cnn
from actlang.rl.runtime import one_thread

TURNS = 5
SETTINGS = {
    "batch_size": 64,
    "train_freq": 4,
    "learning_starts": 64,
    "buffer_size": 10_000,
    "target_update_interval": 250,
    "exploration_initial_eps": 0.1,
    "exploration_final_eps": 0.1,
    "learning_rate": 2.5e-4,
    "seed": 0,
    "device": "cpu",
}
GRID = partial(gymnasium.make, "actlang/GridWorld-v0", observation="coordinates")


def seek_avoid():
    return actlang.MacroActions(gymnasium.make("actlang/SeekAvoid-v0"), 3)


# Name: the environment, and the steps in a turn.
CASES = {
    "CartPole, 2 actions": (partial(gymnasium.make, "CartPole-v1"), 600),
    "GridWorld, 512 actions": (partial(GRID, actuators=9), 600),
    "GridWorld, 4,096 actions": (partial(GRID, actuators=12), 400),
    "Seek-Avoid, 80 x 80 pixels, 27 actions": (seek_avoid, 68),
}


class SameCnn(BaseFeaturesExtractor):
    """Our encoder, for images that stable-baselines3 gives with their channels first."""

    def __init__(self, space):
        super().__init__(space, CNNS["paper"][1])
        self.cnn = Cnn(np.empty(space.shape).transpose(1, 2, 0), "paper")

    def forward(self, images):
        return self.cnn(images.permute(0, 2, 3, 1))


def compare(make_env, steps):
    env = make_env()
    ours = rl.EmbeddingDQN(
        make_env,
        actlang.Embedding.random(range(env.action_space.n), 5),
        algorithm="paper",
        test_share=0,
        **SETTINGS,
    )
    policy = {}
    if len(env.observation_space.shape) == 3:
        policy = {"features_extractor_class": SameCnn, "net_arch": []}
    stock = DQN("MlpPolicy", env, policy_kwargs=policy, **SETTINGS)
    learners = (
        partial(ours.learn, steps, progress=False),
        partial(stock.learn, steps, reset_num_timesteps=False),
    )
    rates = np.empty((TURNS + 1, 2))
    for turn, at in np.ndindex(rates.shape):
        started = time.process_time()
        learners[at]()
        rates[turn, at] = steps / (time.process_time() - started)
    return rates[1:]  # The first turn warms up.


def main():
    print("| Task | EmbeddingDQN, steps/s | Stock DQN, steps/s | Ratio |\n|---|---|---|---|")
    for name, case in CASES.items():
        with one_thread():
            rates = compare(*case)
        (ours, stock), ratios = np.median(rates, axis=0), rates[:, 0] / rates[:, 1]
        print(
            f"| {name} | {ours:,.0f} | {stock:,.0f} | {np.median(ratios):.2f} "
            f"({ratios.min():.2f} to {ratios.max():.2f}) |"
        )


if __name__ == "__main__":
    main()
