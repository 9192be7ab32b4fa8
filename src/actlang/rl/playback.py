"""`evaluate`: playing an agent's deterministic policy on fresh episodes, and filming it."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np

from actlang.errors import InputError, check_int, check_seed, require
from actlang.files import PathLike, as_path, atomic, check_writable
from actlang.gym.pool import Environments, Pool
from actlang.rl.agent import Agent
from actlang.rl.evaluation import Evaluation, Played, Policy, undiscounted
from actlang.rl.runtime import Generators, one_thread
from actlang.rl.storage import check_spaces

MAX_FRAMES = 1000
MAX_VIDEO_BYTES = 2**29
"""The frames are held in memory until the video is written."""
DEFAULT_FPS, MAX_FPS = 30, 50
"""Browsers slow down a GIF that asks for over 50 frames a second."""


def evaluate(
    agent: Agent,
    make_env: Environments,
    episodes: int = 20,
    *,
    seed: int = 10_000,
    max_steps: int = 10_000,
    workers: int = 1,
    video: PathLike | None = None,
) -> Evaluation:
    """Play `episodes` with the agent's deterministic policy, and as many at random.

    Masks are found and obeyed as in training. The agent does not change.

    Args:
        seed: The first episode's. Each later one takes the next number, for both policies.
        max_steps: An episode that has not ended by then is cut, with a warning.
        video: A .gif file for the agent's first episodes. The environment must have been made
            with render_mode="rgb_array".
    """
    check_int("episodes", episodes, 1)
    check_int("max_steps", max_steps, 1)
    if video is not None:
        check_video(video)
    with ExitStack() as stack:
        stack.enter_context(Generators(check_seed(seed)).in_use())
        stack.enter_context(one_thread())
        pool = make_env
        if not isinstance(pool, Pool):
            pool = stack.enter_context(Pool(make_env, workers=workers))
        check_spaces((agent.observation_space, agent.action_space), pool)
        pool.read_with(agent.pool.inputs)
        film = None if video is None else _Film(pool, agent.policy())
        own = _play_seeded(pool, film or agent.policy(), episodes, seed, max_steps)
        if film is not None and video is not None:
            film.write(video)
        random = _play_seeded(pool, agent.random_policy(seed), episodes, seed, max_steps)
    return Evaluation.judge(own, random.returns, agent.warnings())


def check_video(path: PathLike) -> None:
    """Refuse, before any episode is played, a video that cannot be written."""
    if as_path(path).suffix.lower() != ".gif":
        raise InputError(f"A video is written as a GIF, so its name must end in .gif: not {path}.")
    require("PIL", "rl")
    check_writable(path)


def _play_seeded(pool: Pool, policy: Policy, episodes: int, seed: int, max_steps: int) -> Played:
    """Play in rounds, one seeded episode in each environment, so that `workers` changes nothing."""
    returns: list[float] = []
    cut_after = None
    for first in range(0, episodes, pool.size):
        pool.reset(seed + first)
        totals = np.zeros(pool.size)
        running = np.arange(first, first + pool.size) < episodes
        wanted = np.count_nonzero(running)
        for _ in range(max_steps):
            step = pool.step(policy(pool))
            totals[running] += undiscounted(step)[running]
            running &= ~(step.terminated | step.truncated)
            if not running.any():
                break
        else:
            cut_after = max_steps
        returns += totals[:wanted].tolist()
    return Played(returns, cut_after)


class _Film:
    """A policy that first takes a picture of the first environment, while there is room."""

    def __init__(self, pool: Pool, policy: Policy) -> None:
        if not pool.envs or pool.envs[0].render_mode != "rgb_array":
            raise InputError(
                'A video needs an environment with render_mode="rgb_array", and no workers.'
            )
        self._env, self._policy = pool.envs[0], policy
        self._frames: list[np.ndarray] = []

    def __call__(self, pool: Pool) -> np.ndarray:
        frames = self._frames
        if not frames or len(frames) < min(MAX_FRAMES, MAX_VIDEO_BYTES // frames[0].nbytes):
            frames.append(np.array(self._env.render(), np.uint8))
        return self._policy(pool)

    def write(self, path: PathLike) -> None:
        """Write the pictures as an animated GIF."""
        image = require("PIL.Image", "rl")
        fps = min(self._env.metadata.get("render_fps") or DEFAULT_FPS, MAX_FPS)
        # This way of choosing a GIF's 256 colours is many times faster than the default.
        first, *rest = (
            image.fromarray(frame).quantize(method=image.Quantize.FASTOCTREE)
            for frame in self._frames
        )
        with atomic(path) as temporary:
            first.save(
                temporary, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0
            )
