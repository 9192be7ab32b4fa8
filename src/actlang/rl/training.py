"""`train`: from an environment to a trained agent, by a method that suits the task."""

from __future__ import annotations

import warnings
from typing import Any

from numpy.typing import ArrayLike
from stable_baselines3.common.type_aliases import MaybeCallback

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_choice, check_int, check_seed
from actlang.explore.rewards import reward_signal
from actlang.files import PathLike, as_path, check_writable
from actlang.gym.curves import finished_episodes
from actlang.gym.pool import Environments, Pool
from actlang.rl.agent import METHODS, Agent, check_n_envs
from actlang.rl.callbacks import as_callback_list
from actlang.rl.dqn.agent import EmbeddingDQN
from actlang.rl.dqn.preparation import can_collect
from actlang.rl.evaluation import TrainingWarning
from actlang.rl.features import as_features
from actlang.rl.job import Job, as_collected
from actlang.rl.joint.fit import MIN_TRANSITIONS
from actlang.rl.latent.agent import LatentAgent
from actlang.rl.latent.preparation import gather_transitions
from actlang.rl.resuming import LOGGING, request_of, resume_job
from actlang.rl.runtime import Generators, check_device, make_logger
from actlang.rl.settings import AgentSettings, UnknownOption

MIN_STEPS = 100
PROBE_STEPS = 1000
"""This many random steps tell whether rewards are sparse. They are learned from afterwards."""


def train(
    make_env: Environments,
    *,
    steps: int = 200_000,
    seed: int | None = None,
    method: str = "auto",
    demonstrations: Corpus | None = None,
    action_features: ArrayLike | Embedding | None = None,
    transitions: Corpus | None = None,
    collect_steps: int | None = None,
    workers: int = 1,
    checkpoint: PathLike | None = None,
    resume: bool | PathLike = False,
    callback: MaybeCallback = None,
    device: str = "cpu",
    progress: bool = True,
    **options: Any,
) -> Agent:
    """Train an agent with at most `steps` calls of `env.step`, collection and tests included.

    Args:
        make_env: A Gymnasium id, a function that makes an environment, an environment, a
            Gymnasium vector environment or a VecEnv.
        seed: By default 0 or, when resuming, that of the checkpoint.
        method: "latent" acts in the space of action vectors, and "direct" chooses among the
            actions themselves. "auto" is latent unless the actions are few or have no structure.
            "wolpertinger" is latent, with a critic that picks among the nearest actions.
            "dqn", which "auto" takes for images, is EmbeddingDQN over the features or the log.
        demonstrations: A log of the environment's actions, which guides exploration.
        action_features: (actions, features) for a Discrete space, or an Embedding of its actions.
        transitions: A log with states and rewards, to start from in place of collecting.
        collect_steps: How many of `steps` go to collection.
        workers: The number of processes to run the environments on.
        checkpoint: A file to which the work is saved every minute, and however training ends.
        resume: Go on from `checkpoint`, if it exists, until `steps` are spent in all. Or name
            another file of an agent to go on from.
        options: The agent's settings, such as `gamma`, `algorithm` or `tensorboard_log`.
    """
    check_int("steps", steps, MIN_STEPS)
    check_choice("method", method, ("auto", *METHODS))
    as_callback_list(callback)
    if collect_steps is not None:
        check_int("collect_steps", collect_steps, MIN_TRANSITIONS, steps)
        if transitions is not None:
            raise InputError("With transitions= nothing is collected, so leave out collect_steps.")
    if checkpoint is not None:
        check_writable(checkpoint)
    elif resume is True:
        raise InputError("resume needs a checkpoint to go on from.")
    options = {name: value for name, value in options.items() if value is not None}
    with Generators(check_seed(seed or 0), check_device(device)).in_use():
        pool = Pool(make_env, workers=workers, seed=seed or 0)
        try:
            job = Job(
                pool=pool,
                steps=steps,
                method=method,
                options=options if seed is None else options | {"seed": seed},
                demonstrations=demonstrations,
                action_features=None
                if action_features is None
                else as_features(pool, action_features),
                collect_steps=collect_steps,
                transitions=None if transitions is None else as_collected(transitions, pool),
                device=device,
                progress=progress,
            )
            agent = _start(job, checkpoint, resume)
            left = max(steps - agent.steps, 0)
            agent.learn(left, callback=callback, checkpoint=checkpoint, progress=progress)
        except BaseException:
            pool.close()
            raise
    for warning in agent.evaluation.warnings if agent.evaluation else ():
        warnings.warn(warning, TrainingWarning, stacklevel=2)
    return agent


def _start(job: Job, checkpoint: PathLike | None, resume: bool | PathLike) -> Agent:
    """The agent that is to learn: the checkpoint's, or a new one."""
    logs = AgentSettings.of({name: job.options.get(name) for name in LOGGING})
    earlier = resume or None
    if isinstance(earlier, bool):
        earlier = checkpoint if checkpoint is not None and as_path(checkpoint).exists() else None
    if earlier is not None and (agent := resume_job(job, earlier)):
        agent.model.set_logger(make_logger(logs.tensorboard_log, logs.verbose, resume=True))
        return agent
    job.options.setdefault("seed", 0)
    job.request = request_of(job)
    kinds = _possible_kinds(job)
    check_n_envs(job.pool, job.options.get("n_envs"))
    job.logger = make_logger(logs.tensorboard_log, logs.verbose, earlier is not None)
    with job.saving_to(checkpoint):
        agent = _choose_kind(job, kinds).prepare(job)
    agent.model.set_logger(job.logger)
    agent.notes, agent.request = job.notes, job.request | {"method": job.notes["method"]}
    if job.collected is not None:
        agent.model.num_timesteps, agent.episodes = job.spent, finished_episodes(job.collected)
    return agent


def _possible_kinds(job: Job) -> list[type[Agent]]:
    """The kinds of agent that take the job's method and options. No step has been taken yet."""
    kinds = dict.fromkeys(METHODS.values()) if job.method == "auto" else [METHODS[job.method]]
    refusals: dict[type[Agent], InputError] = {}
    for kind in kinds:
        try:
            kind.check_options(job)
        except InputError as error:
            refusals[kind] = error
    if len(refusals) < len(kinds):
        return [kind for kind in kinds if kind not in refusals]
    # The reason that helps is that of a kind which at least knows all the options.
    errors = sorted(refusals.values(), key=lambda error: isinstance(error, UnknownOption))
    raise errors[0]


def _choose_kind(job: Job, kinds: list[type[Agent]]) -> type[Agent]:
    """Return the kind of agent that suits the task best. It may take some steps to find out.

    Q-learning makes the most of each step where rewards come often, or go on coming once they are
    found. Where a goal must be searched for, or the states can be counted, the latent agent's
    planning on the graph of its transitions is far quicker.
    """
    pool = job.pool
    if len(kinds) == 1:
        return kinds[0]
    if not can_collect(pool):
        return EmbeddingDQN
    if pool.inputs.discrete:
        return LatentAgent
    sample = job.transitions
    if sample is None:
        sample = job.collect(
            min(job.collect_steps or job.steps // 10, PROBE_STEPS), policy="evenly"
        )
    job.has_sparse_rewards = reward_signal(sample).sparse
    job.notes["rewards"] = "sparse" if job.has_sparse_rewards else "dense"
    # With masks, the allowed action nearest to a latent agent's point may be nothing like it.
    if not job.has_sparse_rewards or pool.masks is not None:
        return EmbeddingDQN
    if job.demonstrations is not None:  # Its warm start imitates what the log has led to.
        return LatentAgent
    job.transitions = gather_transitions(job)
    return EmbeddingDQN if reward_signal(job.transitions).recurring else LatentAgent
