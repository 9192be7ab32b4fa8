"""Figure 3 of the joint-embedding paper: rl.train beside PPO for 4, 9 and 12 actuators.

Parts: "tuning" tries PPO's settings, "figure" is the race, "ablations" takes our agent apart.
"""

from functools import partial

import gymnasium
import numpy as np
import race
import runner

import actlang
from actlang import rl
from actlang.gym.curves import finished_episodes
from actlang.gym.envs.gridworld import displacements

GOAL = 0.85
STEPS = 80_000
SEEDS = 10
PPO_SEEDS = 3
PPO_SETTING = "long"
PPO_STEPS = {4: 150_000, 9: 400_000, 12: 400_000}
TIMED_STEPS = 50_000
TUNING_STEPS = 250_000
ABLATION_SEEDS = 5
ABLATION_STEPS = 60_000
COLLECTED = 12_000


def maze(actuators=9):
    return gymnasium.make("actlang/GridWorld-v0", actuators=actuators)


def distinct_moves():
    """The 9-actuator maze with one action for each of its 343 distinct moves."""
    _, kept = np.unique(displacements(9).round(9) + 0, axis=0, return_index=True)
    space = gymnasium.spaces.Discrete(len(kept))
    return gymnasium.wrappers.TransformAction(maze(9), kept.__getitem__, space)


def ablation(
    seed,
    make_env=maze,
    states=True,
    actions="learned",
    warm=True,
    architecture="tied",
    policy="explore",
    collected=COLLECTED,
):
    """What rl.train does, from its public parts, with some left out."""
    clock = race.Clock(GOAL)
    corpus = actlang.collect(make_env, steps=collected, seed=seed, policy=policy)
    embedded = joint = None
    if states or actions == "learned":
        # The literal model learns slowly, and gets six times as many gradient steps.
        iterations = 3000 if architecture == "literal" else None
        joint = rl.fit_joint(corpus, architecture=architecture, iterations=iterations, seed=seed)
    if actions == "learned":
        embedded = joint.actions
    elif actions == "true":
        embedded = actlang.Embedding(range(512), displacements(9))
    agent = rl.LatentAgent(make_env, embedded, states=joint.states if states else None, seed=seed)
    if warm:
        agent.warm_start(corpus)
    agent.model.num_timesteps = collected
    agent.learn(ABLATION_STEPS - collected, callback=clock)
    return clock.result(agent.steps, finished_episodes(corpus))


PAPER = {"policy": "random", "collected": 20_000, "warm": False}
ABLATIONS = {
    "everything": {},
    "literal model": {"architecture": "literal"},
    "states only": {"actions": None},
    "actions only": {"states": False},
    "true displacements": {"actions": "true"},
    "de-duplicated actions": {"make_env": distinct_moves},
    "PPO with our collection and warm start": {"states": False, "actions": None},
    "no warm start": {"warm": False},
    "random collection": {"policy": "random"},
    "the paper's protocol": {**PAPER, "architecture": "literal"},
    "the paper's protocol, tied model": PAPER,
}


def arms(part, device):
    if part == "ablations":
        return {
            name: (partial(ablation, **kept), ABLATION_SEEDS) for name, kept in ABLATIONS.items()
        }
    if part == "tuning":
        ppo = partial(race.ppo, partial(maze, 9), TUNING_STEPS, goal=GOAL)
        return {f"PPO {name}": (partial(ppo, name), 1) for name in race.PPO_SETTINGS}
    found = {}
    for actuators, steps in PPO_STEPS.items():
        env, size = partial(maze, actuators), 2**actuators
        found[f"actlang {size}"] = partial(race.ours, env, STEPS), SEEDS
        found[f"PPO {size}"] = (
            partial(race.ppo, env, steps, PPO_SETTING, goal=GOAL, device=device),
            PPO_SEEDS,
        )
    # A short run on the CPU gives PPO's speed, should its long runs be made on a GPU.
    found["PPO 4096, timed"] = partial(race.ppo, partial(maze, 12), TIMED_STEPS, PPO_SETTING), 1
    return found


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for axes, actuators in zip(figure.subplots(1, 3, sharey=True), PPO_STEPS, strict=True):
        names = [name for name in results if name.endswith(f" {2**actuators}")]
        runner.plot_curves(axes, {name: list(map(race.curve, results[name])) for name in names})
        axes.axhline(GOAL, color="grey", linestyle=":")
        axes.set(title=f"{actuators} actuators", ylim=(-3, 1.1))
        axes.xaxis.set_major_formatter(lambda steps, _: f"{steps / 1000:.0f}k")
        axes.label_outer()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = runner.parser(__doc__, "gridworld")
    parser.add_argument("part", choices=["figure", "ablations", "tuning"])
    parser.add_argument("--device", default="cpu", help="for PPO in the figure")
    options = parser.parse_args()
    results = runner.run(arms(options.part, options.device), options)
    race.print_table(results, GOAL)
    if options.part == "figure":
        plot(results, options.out / "gridworld.png")
