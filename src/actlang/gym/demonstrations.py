"""Logs of play, by a person at the keyboard or by an environment's own script."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from typing import Any

import gymnasium
import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_float, check_int, check_seed, require
from actlang.gym.choices import Choices
from actlang.gym.making import MakeEnv, make
from actlang.gym.masks import MaskedEnv
from actlang.labels import Label

NAVIGATE = "actlang/Navigate-v0"
ARROWS = {"up": "forward", "left": "left", "right": "right"}
REPEAT_MILLISECONDS = (180, 90)
"""A held key acts again after the first, and then at intervals of the second."""
REDRAW_MILLISECONDS = 200


def demonstrate(
    make_env: MakeEnv = NAVIGATE, *, episodes: int = 10, slips: float = 0.05, seed: int = 0
) -> Corpus:
    """Play episodes by the environment's `scripted_action()`, with a share of random `slips`."""
    check_int("episodes", episodes, 1)
    check_float("slips", slips, 0, 0.5)
    random = np.random.default_rng(check_seed(seed))
    played: list[list[Label]] = []
    with make(make_env) as env:
        if not env.has_wrapper_attr("scripted_action"):
            raise InputError(f"This environment has no scripted player. {NAVIGATE} has one.")
        choices, script = Choices(env), env.get_wrapper_attr("scripted_action")
        masked = MaskedEnv(env)
        for episode in range(episodes):
            masked.reset(seed=None if episode else seed)
            played.append([])
            ended = False
            while not ended:
                if random.random() < slips:
                    number = random.choice(np.flatnonzero(choices.among(masked.mask())))
                else:
                    number = choices.number(script())[0]
                played[-1].append(choices.namings[0][number])
                ended = any(masked.step(choices.values[number])[2:4])
    return Corpus.from_episodes(played)


def record_keyboard(
    make_env: MakeEnv = NAVIGATE, keys: Mapping[str, Any] = ARROWS, *, seed: int | None = None
) -> Corpus:
    """Open a window, and log a step for each key press until Escape, Ctrl-C or its closing.

    A key does nothing while the environment's mask forbids its action.

    Args:
        make_env: An id, or an environment whose `render_mode` is "rgb_array".
        keys: The action label for each of pygame's key names.
    """
    pygame = require("pygame", "play")
    seed = None if seed is None else check_seed(seed)
    played: list[list[Label]] = [[]]
    with make(make_env, render_mode="rgb_array") as env, suppress(KeyboardInterrupt):
        if env.render_mode != "rgb_array":
            raise InputError("To be played, the environment needs render_mode='rgb_array'.")
        choices = Choices(env)
        numbers = dict(zip(keys, choices.find(list(keys.values())), strict=True))
        masked = MaskedEnv(env)
        masked.reset(seed=seed)
        with closing(_presses(pygame, env, list(keys))) as presses:
            for key in presses:
                if not choices.among(masked.mask())[numbers[key]]:
                    continue
                played[-1].append(choices.namings[0][numbers[key]])
                if any(masked.step(choices.values[numbers[key]])[2:4]):
                    masked.reset()
                    played.append([])
    if not played[0]:
        raise InputError("Nothing was recorded: no key of the game was pressed.")
    return Corpus.from_episodes(filter(None, played))


def _presses(pygame: Any, env: gymnasium.Env, keys: list[str]) -> Generator[str, None, None]:
    """Show the environment, and yield the name of each of `keys` as it is pressed."""
    try:
        pygame.display.init()
        if pygame.display.get_driver() == "offscreen":
            raise pygame.error("there is no display")
        screen = pygame.display.set_mode(np.asarray(env.render()).shape[1::-1])
        pygame.display.set_caption(f"Keys: {', '.join(keys)}. Escape ends the recording.")
        pygame.key.set_repeat(*REPEAT_MILLISECONDS)
        names = {pygame.key.key_code(name): name for name in keys}
    except (pygame.error, ValueError) as error:
        pygame.display.quit()
        raise InputError(f"Cannot start the game's window: {error}.") from error
    try:
        while True:
            frame = np.asarray(env.render()).swapaxes(0, 1)
            screen.blit(pygame.surfarray.make_surface(frame), (0, 0))
            pygame.display.flip()
            for event in [pygame.event.wait(REDRAW_MILLISECONDS), *pygame.event.get()]:
                key = event.key if event.type == pygame.KEYDOWN else None
                if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                    return
                if key in names:
                    yield names[key]
    finally:
        pygame.display.quit()
