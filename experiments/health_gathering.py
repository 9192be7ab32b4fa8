"""The Seek-Avoid agents, with the same vectors and settings, in a real 3D game.

This is ViZDoom's Health Gathering Supreme, and needs the [vizdoom] extra. The agents train on +1
for a medical kit and -1 for poison. They are scored by the game's own reward: +1 for each frame
alive, up to 2,100, and -100 for dying.
"""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import runner
import seek_avoid
from PIL import Image
from seek_avoid import BASELINE, FRAMES, MIXED, PIXELS

import actlang
from actlang.errors import require

STEPS, SEEDS = 18_000, 3
ACID = 8
"""The most health that the floor takes in one step."""


class HealthGathering(gymnasium.Wrapper):
    """Three buttons, each held for 10 frames, and a small picture."""

    action_names = ("forward", "right", "left")  # The game's actions 1 to 3; its 0 does nothing.

    def __init__(self, shaped):
        vizdoom = require("vizdoom", "vizdoom")
        game = gymnasium.make(
            "vizdoom.gymnasium_wrapper:VizdoomHealthGatheringSupreme-v1",
            frame_skip=FRAMES,
            screen_resolution=vizdoom.ScreenResolution.RES_160X120,
        )
        super().__init__(game)
        self.shaped = shaped
        self.action_space = gymnasium.spaces.Discrete(3)
        self.observation_space = gymnasium.spaces.Box(0, 255, (PIXELS, PIXELS, 3), np.uint8)

    def look(self, observation):
        self.health = observation["gamevariables"][0]
        return np.array(Image.fromarray(observation["screen"]).resize((PIXELS, PIXELS), Image.BOX))

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        return self.look(observation), info

    def step(self, action):
        before = self.health
        observation, reward, terminated, truncated, info = self.env.step(action + 1)
        picture = self.look(observation)
        if self.shaped:
            change = 0 if terminated or truncated else self.health - before
            reward = int(change > 0) - int(change < -ACID)
        return picture, reward, terminated, truncated, info


def run_arm(corpus, arm, steps, seed):
    # The game writes its settings into the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_scored = partial(HealthGathering, shaped=False)
        if arm != "random":
            make_shaped = partial(HealthGathering, shaped=True)
            return seek_avoid.train(
                make_shaped, corpus, arm, steps, False, seed, make_test_env=make_scored
            )
        with actlang.MacroActions(make_scored(), 1) as env:
            env.action_space.seed(seed)
            return {"test": seek_avoid.play(lambda _: env.action_space.sample(), env)}


def main():
    parser = runner.parser(__doc__, "health-gathering")
    parser.add_argument("--log", type=Path, default="../shared/data/navigation/human.txt")
    parser.add_argument("--steps", type=int, default=STEPS, help="steps of 10 frames")
    options = parser.parse_args()
    options.out /= str(options.steps)
    corpus = actlang.read(options.log)
    arms = {
        arm: (partial(run_arm, corpus, arm, options.steps), SEEDS)
        for arm in ("random", BASELINE, MIXED)
    }
    for name, runs in runner.run(arms, options).items():
        print(f"{name:<28} {runner.show([run['test'] for run in runs], '.0f')}")


if __name__ == "__main__":
    main()
