"""Very many actions, masks, and actions that arrive after training, beside PPO and MaskablePPO."""

import resource
from functools import partial

import gymnasium
import numpy as np
import race
import runner
from gridworld import GOAL, PPO_SETTING, maze

import actlang
from actlang import rl
from actlang.gym.curves import running_mean
from actlang.gym.envs.gridworld import displacements

SEEDS = 5
STEPS = 100_000
MASKABLE_STEPS = 200_000
SPEED_STEPS = 1024
OLD_ACTIONS, ALL_ACTIONS, STEPS_BEFORE, STEPS_AFTER, COLLECTED = 102, 512, 60_000, 7500, 5000


class HalfForbidden(gymnasium.Wrapper):
    """A fresh random half of the actions is forbidden at each step. Sending one is an error."""

    def reset(self, **options):
        result = super().reset(**options)
        self.mask = self.np_random.random(self.action_space.n) < 0.5
        return result

    def step(self, action):
        if not self.mask[action]:
            raise RuntimeError(f"The forbidden action {action} was sent.")
        self.mask = self.np_random.random(self.action_space.n) < 0.5
        return super().step(action)

    def action_masks(self):
        return self.mask


def half_forbidden():
    return HalfForbidden(maze(12))


def with_features(actuators, seed):
    """An action's features are which actuators it uses."""
    bits = (
        np.arange(2**actuators, dtype=np.int32)[:, None] >> np.arange(actuators, dtype=np.int32)
    ) & 1
    result = race.ours(
        partial(maze, actuators), STEPS, seed, action_features=bits.astype(np.float32)
    )
    return result | {"peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def growing(source, seed):
    """The agent first has only short moves. Then it gets five times as many, up to the longest."""
    lengths = np.linalg.norm(displacements(9), axis=1)
    random = np.random.default_rng(seed)
    old = random.choice(np.flatnonzero(lengths <= np.median(lengths)), OLD_ACTIONS, replace=False)
    order = np.r_[old, np.setdiff1d(np.arange(ALL_ACTIONS), old)]

    def make_env(size):
        space = gymnasium.spaces.Discrete(size)
        return gymnasium.wrappers.TransformAction(maze(9), order.__getitem__, space)

    def play():
        log = actlang.collect(make_env(agent.action_space.n), steps=2500, seed=seed, policy=agent)
        returns = np.bincount(log.episode_of_event(), log.rewards)[list(log.source["finished"])]
        return float(returns.mean()), float(np.mean(log.actions >= OLD_ACTIONS))

    agent = rl.train(partial(make_env, OLD_ACTIONS), steps=STEPS_BEFORE, seed=seed, method="latent")
    grown, spent, measured = partial(make_env, ALL_ACTIONS), 0, {"before": play()}
    if source == "features":
        agent.add_actions(grown, features=(order[:, None] >> np.arange(9)) & 1)
    else:
        spent = COLLECTED
        agent.add_actions(grown, transitions=actlang.collect(grown, steps=spent, seed=seed))
    measured["at once"], first = play(), len(agent.episodes)
    agent.learn(STEPS_AFTER - spent)
    measured["after 7,500 steps"] = play()
    return measured | {"lowest": float(running_mean(agent.episodes)[1][first:].min())}


def main():
    parser = runner.parser(__doc__, "large_spaces")
    parser.add_argument("--device", default="cpu", help="for the baselines")
    options = parser.parse_args()
    baseline = partial(race.ppo, device=options.device)
    races = {
        **{f"actlang, 2^{n} actions": (partial(with_features, n), SEEDS) for n in (9, 16, 20)},
        "PPO, 2^16 actions": (
            partial(baseline, partial(maze, 16), SPEED_STEPS, "short"),
            SEEDS,
        ),
        "actlang, half forbidden": (partial(race.ours, half_forbidden, STEPS, goal=GOAL), SEEDS),
        "MaskablePPO, half forbidden": (
            partial(baseline, half_forbidden, MASKABLE_STEPS, PPO_SETTING, goal=GOAL, masks=True),
            SEEDS,
        ),
    }
    results = runner.run(races, options)
    race.print_table(results, GOAL)
    for name, runs in results.items():
        speed = runner.show([run["steps"] / run["seconds"] for run in runs], ",.0f")
        print(f"{name}: {speed} steps/s, {max(run.get('peak_mib', 0) for run in runs):.0f} MiB")

    arms = {f"growing, from {s}": (partial(growing, s), SEEDS) for s in ("features", "transitions")}
    for name, runs in runner.run(arms, options).items():
        lowest = [run.pop("lowest") for run in runs]
        falls = [
            min(run["at once"][0], low) / run["before"][0] - 1
            for run, low in zip(runs, lowest, strict=True)
        ]
        print(f"{name}: worst change in return, by seed: {np.round(falls, 3)}")
        for moment in runs[0]:
            returns, shares = np.transpose([run[moment] for run in runs])
            print(f"  {moment}: return {runner.show(returns)}, new {runner.show(shares)}")


if __name__ == "__main__":
    main()
