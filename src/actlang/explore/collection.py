"""`collect`: transitions from an environment, using only `reset` and `step`."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_int, check_seed
from actlang.explore.explorer import Explorer
from actlang.explore.recording import Recording
from actlang.explore.samplers import ActionSampler, BigramModel
from actlang.explore.settings import PATIENCE
from actlang.gym.actions import Actions
from actlang.gym.choices import Choices
from actlang.gym.making import MakeEnv, make, mask_source
from actlang.gym.observations import Observations
from actlang.progress import progress_bar


def collect(
    make_env: MakeEnv,
    *,
    steps: int = 20_000,
    seed: int = 0,
    policy: Any = "explore",
    demonstrations: Corpus | None = None,
    at_least: int | None = None,
    distinct: int | None = None,
    progress: bool = True,
) -> Corpus:
    """Take `steps` steps, and return them with their states and rewards.

    Observations other than Discrete are stored as flat vectors. Action masks are obeyed.

    Args:
        policy: "explore" heads for the states tried least; "random" is uniform. Or pass a function
            from an observation to an action, or an agent with `predict`.
        demonstrations: A log of actions whose order "explore" follows in most episodes.
        at_least: Let "explore" stop after this many steps, once it has seen some success.
        distinct: Try only this many actions of a Discrete space, so that each is tried often.
    """
    check_int("steps", steps, 1)
    random = np.random.default_rng(check_seed(seed))
    env = make(make_env)
    observations, actions = Observations(env.observation_space), Actions(env.action_space)
    recording = Recording(observations, actions, steps)
    most = None if distinct is None else check_int("distinct", distinct, 1)
    sampler = ActionSampler(actions, random, most)
    guide = None if demonstrations is None else _guide(env, actions, demonstrations, random)
    planned = steps if at_least is None else check_int("at_least", at_least, 1, steps)
    explorer = (
        Explorer(recording, actions, sampler, guide, planned, random)
        if policy == "explore"
        else None
    )
    if guide is not None and explorer is None:
        raise InputError('demonstrations guide policy="explore", and no other.')
    choose = None if explorer else _chooser(policy, actions, sampler)
    masks, over = mask_source(env), True
    with progress_bar("Collecting", steps, progress) as advance:
        for step in range(steps):
            if over:
                observation, _ = env.reset(seed=None if step else seed)
                state = observations.plain(observation)
                recording.starts.append(step)
                if explorer:
                    explorer.begin()
            mask = None if masks is None else actions.check_masks(masks(), 1)[0]
            action = explorer.act(state, mask) if explorer else choose(observation, mask)  # type: ignore[misc]
            observation, reward, terminated, truncated, _ = env.step(
                actions.native(action[None])[0]
            )
            following = observations.plain(observation)
            recording.add(state, action, float(reward), following, terminated)
            state = following
            if terminated or truncated:
                recording.finished.append(len(recording.starts) - 1)
            over = terminated or truncated or bool(explorer and explorer.idle > PATIENCE)
            advance(1)
            if explorer and recording.steps >= explorer.planned:
                break
    if isinstance(make_env, str):
        env.close()
    return recording.corpus()


def _guide(env: Any, actions: Actions, log: Corpus, random: np.random.Generator) -> BigramModel:
    if not isinstance(log, Corpus) or actions.continuous or log.actions.ndim != 1:
        raise InputError("Demonstrations must be a Corpus, of discrete actions.")
    if actions.single:  # These may go by the names that the environment gives them.
        return BigramModel(log, Choices(env).find(log.labels)[:, None], random)
    return BigramModel(log, actions.from_labels(log.labels), random)


def _chooser(policy: Any, actions: Actions, sampler: ActionSampler) -> Any:
    """A function from an observation and a mask to a plain action."""
    if policy == "random":
        return lambda _, mask: sampler.draw(mask)
    if not callable(policy) and not hasattr(policy, "predict"):
        raise InputError(
            f'policy must be "explore", "random", a function or an agent, not {policy!r}.'
        )

    def choose(observation: Any, mask: np.ndarray | None) -> np.ndarray:
        if hasattr(policy, "predict"):
            options = {} if mask is None else {"action_masks": mask}
            action, _ = policy.predict(observation, **options)
        else:
            action = policy(observation)
        plain = np.ravel(action) if actions.continuous else actions.from_labels([action])[0]
        if not actions.allows(mask, plain):
            raise InputError(f"The policy chose {action!r}, which the environment's mask forbids.")
        return plain

    return choose
