"""Environments that others wrote, with discrete actions. They need the `[tasks]` extra.

`TASKS` were used to develop the defaults of `rl.train`. `HELD_OUT` were chosen beforehand and run
only afterwards.
"""

import os
from dataclasses import dataclass
from functools import lru_cache, partial

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, TransformAction

os.environ.setdefault("MUJOCO_GL", "disable")  # Nothing is drawn, so no display is needed.


def levels_of(space, levels):
    """Evenly spaced values for each joint of a Box, as an array of (joints, levels)."""
    return np.linspace(space.low, space.high, levels, axis=1, dtype=np.float32)


@lru_cache
def shuffled_torques(name, levels):
    """Every combination of the joints' levels, in random order. Environments share this table."""
    grids = np.meshgrid(*levels_of(gymnasium.make(name).action_space, levels), indexing="ij")
    return np.random.default_rng(0).permutation(np.stack(grids, axis=-1).reshape(-1, len(grids)))


def listed(name, levels):
    """A continuous task whose actions are all combinations of levels, numbered at random.

    The environment's `torques` holds the true meaning of each action.
    """
    torques = shuffled_torques(name, levels)
    env = TransformAction(gymnasium.make(name), torques.__getitem__, spaces.Discrete(len(torques)))
    env.torques = torques
    return env


def control(name):
    """A task of the DeepMind Control Suite, in which each joint takes one of three levels."""
    import shimmy

    gymnasium.register_envs(shimmy)
    env = FlattenObservation(gymnasium.make(f"dm_control/{name}-v0"))
    levels = levels_of(env.action_space, 3)
    joints = np.arange(len(levels))
    space = spaces.MultiDiscrete([3] * len(joints))
    return TransformAction(env, lambda choices: levels[joints, choices], space)


def recommender(name):
    """A task of SARDINE: recommend one of 1,000 items to a user whose true state is observed."""
    from sardine.wrappers import IdealState

    env = IdealState(gymnasium.make(f"sardine/{name}-v0"))
    items = spaces.Discrete(int(env.action_space.nvec[0]))
    return TransformAction(env, lambda item: np.array([item]), items)


def inventory():
    """OR-Gym's supply chain, in which each of three stages orders a whole number of units."""
    from or_gym_inventory.inventory_management import InvManagementBacklogEnv

    env = InvManagementBacklogEnv()
    return TransformAction(env, np.int64, spaces.MultiDiscrete(env.action_space.high + 1))


class Network(gymnasium.ActionWrapper):
    """A NASim scenario, simulated in memory. Its mask allows the actions on discovered hosts."""

    def __init__(self, name):
        import nasim

        env = nasim.make_benchmark(name, seed=0, fully_obs=True, flat_actions=True, flat_obs=True)
        super().__init__(env)
        self.action_space = spaces.Discrete(env.action_space.n)
        self.hosts = list(env.network.address_space)
        targets = [env.action_space.get_action(at).target for at in range(env.action_space.n)]
        self.host_of_action = np.array([self.hosts.index(target) for target in targets])

    def action(self, action):
        return int(action)

    def action_masks(self):
        discovered = [self.env.current_state.host_discovered(host) for host in self.hosts]
        return np.array(discovered, bool)[self.host_of_action]


@dataclass(frozen=True)
class Task:
    make: object
    steps: int
    test_episodes: int


TASKS = {
    "cheetah": Task(partial(listed, "HalfCheetah-v5", 4), 100_000, 5),
    "hopper": Task(partial(listed, "Hopper-v5", 11), 100_000, 10),
    "reacher": Task(partial(listed, "Reacher-v5", 45), 50_000, 50),
    "run": Task(partial(control, "cheetah-run"), 100_000, 5),
    "walk": Task(partial(control, "walker-walk"), 100_000, 5),
    "static": Task(partial(recommender, "SingleItem-Static"), 60_000, 200),
    "bored": Task(partial(recommender, "SingleItem-BoredInf"), 60_000, 200),
    "network": Task(partial(Network, "medium"), 50_000, 100),
    "network_large": Task(partial(Network, "pocp-1-gen"), 100_000, 5),
    "inventory": Task(inventory, 100_000, 50),
    "lander": Task(partial(gymnasium.make, "LunarLander-v3"), 100_000, 30),
    "spin": Task(partial(control, "finger-spin"), 50_000, 5),
}
HELD_OUT = {
    "walker2d": Task(partial(listed, "Walker2d-v5", 4), 100_000, 10),
    "catch": Task(partial(control, "ball_in_cup-catch"), 50_000, 10),
    "acrobot": Task(partial(gymnasium.make, "Acrobot-v1"), 50_000, 30),
}
