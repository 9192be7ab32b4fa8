"""`collect`: transitions from an environment, using only `reset` and `step`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_float, check_int, check_seed
from actlang.explore import settings
from actlang.explore.explorer import Explorer
from actlang.explore.policies import POLICIES, GivenPolicy, Policy, RandomPolicy
from actlang.explore.recording import Recording
from actlang.explore.samplers import ActionSampler
from actlang.gym.observations import Observations
from actlang.gym.pool import Environments, Pool, derived_seed
from actlang.progress import progress_bar


def collect(
    make_env: Environments | Pool,
    *,
    steps: int = 20_000,
    seed: int = 0,
    policy: Any = "explore",
    workers: int = 1,
    demonstrations: Corpus | None = None,
    at_least: int | None = None,
    gamma: float | None = None,
    distinct: int | None = None,
    resume: Corpus | None = None,
    on_step: Callable[[int, Callable[[], Corpus]], object] | None = None,
    progress: bool = True,
) -> Corpus:
    """Take up to `steps` steps, and return them with their states and rewards.

    Observations other than Discrete are stored as flat vectors. Action masks are obeyed. Several
    environments step together, so the last few steps are left out if they do not make a round.

    Args:
        make_env: A Gymnasium id, a function that makes an environment, an environment, a vector
            environment, a VecEnv of stable-baselines3, or an open `Pool`, which stays open.
        policy: "explore" heads for the states tried least, "random" is a random walk, and "evenly"
            takes a Discrete space's actions in random order, each equally often. Or pass a
            function from an observation to an action, or an agent with `predict`.
        workers: Run this many environments, each in a process of its own.
        demonstrations: A log of actions, which "explore" imitates in most episodes.
        at_least: Let "explore" stop after this many steps, unless it is still in search of a
            sparse reward.
        gamma: The discount by which "explore" compares the paths to rewards; 0.97 by default.
        distinct: Try only this many actions of a Discrete space, so that each is tried often.
        resume: What an earlier call collected. It counts towards `steps`, and starts the result.
        on_step: Called after each round with the number of steps so far, and a function that
            returns them as a Corpus. That function still works after an error or an interrupt.
    """
    check_int("steps", steps, 1)
    check_seed(seed)
    name = policy if isinstance(policy, str) else None
    for_explorer = {"demonstrations": demonstrations, "at_least": at_least, "gamma": gamma}
    for option, value in for_explorer.items():
        if value is not None and name != "explore":
            raise InputError(f'{option} is for policy="explore", and no other.')
    at_least = steps if at_least is None else check_int("at_least", at_least, 1, steps)
    gamma = settings.GAMMA if gamma is None else check_float("gamma", gamma, 0, 1)
    if distinct is not None:
        check_int("distinct", distinct, 1)
    if isinstance(resume, Corpus) and resume.events:
        seed = derived_seed(seed + resume.events)  # The same seed would repeat the same steps.
    random = np.random.default_rng(seed)

    with _flat_pool(make_env, workers, seed) as pool:
        if steps < pool.size:
            raise InputError(f"steps must be at least the number of environments, {pool.size:,}.")
        if distinct is not None and not (pool.actions.single and name in POLICIES):
            raise InputError("distinct is for a Discrete space, with one of the built-in policies.")
        recording = Recording(pool.inputs, pool.actions, steps)
        if resume is not None:
            recording.load(resume)
        sampler = ActionSampler(pool.actions, random, evenly=name != "random", distinct=distinct)
        actor: Policy
        if name == "explore":
            actor = Explorer(pool, recording, sampler, demonstrations, at_least, gamma, random)
        else:
            actor = RandomPolicy(pool, sampler) if name in POLICIES else GivenPolicy(pool, policy)

        with progress_bar("Collecting", steps - recording.steps, progress) as advance:
            while recording.steps + pool.size <= steps:
                if isinstance(actor, Explorer) and actor.is_finished():
                    break
                states, actions, before = pool.observations, actor.act(), recording.steps
                step = pool.step(actions)
                recording.add(states, actions, step)
                actor.observe(actions, step)
                advance(recording.steps - before)
                if on_step is not None:
                    on_step(recording.steps, recording.corpus)
    return recording.corpus()


@contextmanager
def _flat_pool(envs: Environments | Pool, workers: int, seed: int) -> Iterator[Pool]:
    """Yield a freshly reset pool whose observations are numbers or flat vectors."""
    if not isinstance(envs, Pool):
        with Pool(envs, workers=workers, seed=seed) as pool:
            pool.read_with(Observations(pool.observation_space))
            yield pool
        return
    if workers != 1:
        raise InputError("An open pool has its workers already.")
    own_inputs = envs.inputs
    envs.reset(seed)
    envs.read_with(Observations(envs.observation_space))
    try:
        yield envs
    finally:
        envs.read_with(own_inputs)
