"""Small environments with known answers."""

import gymnasium
import numpy as np
from gymnasium import spaces

LEVELS = 101
MOVES = np.random.default_rng(0).permutation(np.linspace(-0.3, 0.3, LEVELS))


class Line(gymnasium.Env):
    """Walk from either end to the middle of [-1, 1]. Ids are shuffled, and do not start at zero.

    The best return is about -1; standing still gets -9. The observation array is reused.
    """

    def __init__(self, states="box", actions="discrete"):
        self.observation_space = {
            "box": spaces.Box(-1, 1, (1,)),
            "discrete": spaces.Discrete(41, start=5),
            "dict": spaces.Dict({"x": spaces.Box(-1, 1, (1,)), "side": spaces.Discrete(2)}),
        }[states]
        self.action_space = {
            "discrete": spaces.Discrete(LEVELS, start=10),
            "box": spaces.Box(1, 7, (1,)),
            "binary": spaces.MultiBinary(6),
            "multi": spaces.MultiDiscrete([7, 7], start=[-3, -3]),
        }[actions]
        self.kinds, self.array, self.calls = (states, actions), np.zeros(1, np.float32), 0
        self.cells = np.random.default_rng(1).permutation(41) + 5

    def observe(self):
        self.array[0] = self.x
        return {
            "box": self.array,
            "discrete": self.cells[round((self.x + 1) * 20)],
            "dict": {"x": self.array, "side": int(self.x > 0)},
        }[self.kinds[0]]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = float(self.np_random.choice([-1, 1]) * self.np_random.uniform(0.8, 1)), 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        match self.kinds[1]:
            case "discrete":
                move = MOVES[action - 10]
            case "box":
                move = (action[0] - 4) / 10
            case "binary":
                move = (action[:3].sum() - action[3:].sum()) / 10
            case "multi":
                move = action.sum() / 20
        self.x, self.t, self.calls = (
            float(np.clip(self.x + move, -1, 1)),
            self.t + 1,
            self.calls + 1,
        )
        return self.observe(), -abs(self.x), False, self.t == 10, {}


class HalfForbidden(gymnasium.Wrapper):
    """A fresh random half of a Discrete space is forbidden at each step."""

    def reset(self, **options):
        result = super().reset(**options)
        self.draw()
        return result

    def step(self, action):
        assert self.mask[action - self.action_space.start], "a forbidden action was sent"
        self.draw()
        return super().step(action)

    def draw(self):
        self.mask = self.np_random.random(self.action_space.n) < 0.5

    def action_masks(self):
        return self.mask


class Bandit(gymnasium.Env):
    """One state, so only rewards tell actions apart."""

    observation_space = spaces.Discrete(1)

    def __init__(self, payouts):
        self.payouts, self.action_space = payouts, spaces.Discrete(len(payouts))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.payouts[action]), True, False, {}


class MaskGivenIn(gymnasium.Env):
    """`HalfForbidden(Line())`, with its mask in the "info" or in a Dict "observation"."""

    def __init__(self, place):
        self.line, self.place = HalfForbidden(Line()), place
        self.action_space, self.observation_space = self.line.action_space, spaces.Box(-1, 1, (1,))
        if place == "observation":
            parts = {"x": self.observation_space, "action_mask": spaces.MultiBinary(LEVELS)}
            self.observation_space = spaces.Dict(parts)

    def show(self, x):
        mask = {"action_mask": self.line.mask.astype(np.int8)}
        return (x, mask) if self.place == "info" else ({"x": x, **mask}, {})

    def reset(self, *, seed=None, options=None):
        return self.show(self.line.reset(seed=seed)[0])

    def step(self, action):
        x, reward, terminated, truncated, _ = self.line.step(action)
        observation, info = self.show(x)
        return observation, reward, terminated, truncated, info


class Failing(Line):
    """Calls `fail` in place of the step at which all copies together have taken `after` steps."""

    def __init__(self, calls, after=None, fail=None):
        super().__init__()
        self.all_calls, self.after, self.fail = calls, after, fail

    def step(self, action):
        if len(self.all_calls) == self.after:
            self.fail()
        self.all_calls.append(action)
        return super().step(action)


def score(agent, env, episodes=10):
    """The mean return of deterministic play."""
    total = 0
    for seed in range(episodes):
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            mask = env.action_masks() if hasattr(env, "action_masks") else None
            action, _ = agent.predict(observation, deterministic=True, action_masks=mask)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + reward, terminated or truncated
    return total / episodes
