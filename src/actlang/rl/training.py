"""`train`: collect, embed, warm up and learn, with settings chosen from the environment."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.type_aliases import MaybeCallback

from actlang.act2vec.fit import fit
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_choice, check_int
from actlang.explore.collection import collect
from actlang.files import PathLike, check_writable
from actlang.gym.actions import Actions
from actlang.gym.curves import finished_episodes
from actlang.gym.making import MakeEnv, make, mask_source
from actlang.rl.agent import Agent, load
from actlang.rl.dqn.agent import EmbeddingDQN
from actlang.rl.dqn.networks import has_image
from actlang.rl.joint.fit import MIN_TRANSITIONS, JointModel, fit_joint
from actlang.rl.latent.agent import ALGORITHMS, OFF_POLICY, LatentAgent
from actlang.rl.latent.decoders import MAX_CATALOGUE, as_features
from actlang.rl.runtime import check_device

METHODS = ("auto", "latent", "direct", "wolpertinger", "dqn")
MIN_STEPS = 100
FEATURE_DIM = 16
NEIGHBOURS = 10
TRIES_OF_AN_ACTION = 4
MIN_DISTINCT = 4096
MAX_COLLECTED = 100_000
FEW_ACTIONS = 32
MAX_AUTO_DIRECT = 8192
WELL_EXPLAINED = 0.3


def train(
    make_env: MakeEnv,
    *,
    steps: int = 200_000,
    seed: int = 0,
    method: str = "auto",
    algorithm: str | None = None,
    demonstrations: Corpus | None = None,
    action_features: Any = None,
    collect_steps: int | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    callback: MaybeCallback = None,
    device: str = "cpu",
    progress: bool = True,
    **options: Any,
) -> Agent:
    """Train an agent with at most `steps` calls of `env.step`, collection included.

    Args:
        method: "latent" acts in the space of action vectors, and "direct" chooses among the
            actions themselves. "auto" is latent unless the actions are few or have no structure.
            "wolpertinger" is latent, with a critic that picks among the nearest actions.
            "dqn", which "auto" takes for images, is EmbeddingDQN over the features or the log.
        algorithm: "ppo" (the default), "a2c", "sac" (the default for "wolpertinger") or "td3".
        demonstrations: A log of the environment's actions, whose habits guide exploration.
        action_features: (actions, features) for a Discrete space, or an Embedding of its actions.
        collect_steps: How many of `steps` go to collection.
        checkpoint: A file to which the agent is saved every minute, on Ctrl-C and at the end.
        resume: Go on from `checkpoint`, if it exists, until `steps` are spent in all.
        options: For LatentAgent and stable-baselines3, such as `n_envs` or `tensorboard_log`.
    """
    check_int("steps", steps, MIN_STEPS)
    check_choice("method", method, METHODS)
    if method == "wolpertinger":
        options.setdefault("neighbours", NEIGHBOURS)
    algorithm = algorithm or ("sac" if method == "wolpertinger" else "ppo")
    check_choice("algorithm", algorithm, ALGORITHMS)
    check_device(device)
    learning: dict[str, Any] = {
        "callback": callback,
        "checkpoint": checkpoint,
        "progress": progress,
    }
    if checkpoint is not None:
        check_writable(checkpoint)
        if resume and Path(checkpoint).expanduser().exists():
            agent: Agent = load(checkpoint, make_env, device=device)
            return agent.learn(max(steps - agent.steps, 0), **learning)
    elif resume:
        raise InputError("resume needs a checkpoint to go on from.")

    env = make(make_env)
    actions = Actions(env.action_space)
    if action_features is not None:
        action_features = as_features(env, action_features)
    if method == "dqn" or (method == "auto" and has_image(env.observation_space)):
        if collect_steps is not None or algorithm != "ppo":
            raise InputError("collect_steps and algorithm do not apply to DQN, which images need.")
        if action_features is None and demonstrations is not None:
            action_features = fit(demonstrations, seed=seed, progress=progress)
        options.setdefault("q_embedding", actions.count > FEW_ACTIONS)
        agent = EmbeddingDQN(make_env, action_features, seed=seed, device=device, **options)
        agent.notes = {"method": "dqn", "algorithm": "dqn"}
        agent.close_spare(env)
        return agent.learn(steps, **learning)
    if collect_steps is None:
        least, most = _collection_size(actions, steps, demonstrations is not None)
    else:
        least = most = check_int("collect_steps", collect_steps, MIN_TRANSITIONS, steps)

    # Without features, one try says little about an action. Better to know some of them well.
    distinct = max(least // TRIES_OF_AN_ACTION, MIN_DISTINCT) if action_features is None else None
    corpus = collect(
        env,
        steps=most,
        at_least=least,
        distinct=distinct if actions.single else None,
        seed=seed,
        demonstrations=demonstrations,
        progress=progress,
    )
    joint = fit_joint(
        corpus, action_features=action_features, seed=seed, device=device, progress=progress
    )
    if method == "auto":
        masked = mask_source(env) is not None
        method = "latent" if algorithm in OFF_POLICY else _choose(actions, joint, masked)
    embedding: Any = None if method == "direct" else joint
    if embedding is not None and action_features is not None and not _explains(joint):
        # The transitions taught nothing about the features, so they serve as they are.
        dim = min(action_features.dim, FEATURE_DIM)
        embedding = Embedding(action_features.labels, action_features.project(dim=dim))
    agent = LatentAgent(
        make_env, embedding, states=joint.states, algorithm=algorithm,
        seed=seed, device=device, **options,
    ).warm_start(corpus)  # fmt: skip
    agent.model.num_timesteps, agent.episodes = corpus.events, finished_episodes(corpus)
    agent.notes = {"method": method, "algorithm": algorithm, **joint.report}
    agent.close_spare(env)
    return agent.learn(steps - corpus.events, **learning)


def _collection_size(actions: Actions, steps: int, guided: bool) -> tuple[int, int]:
    """Enough to cover a few thousand states and to try each action several times; and the most."""
    wanted = np.clip(5 * actions.sizes.sum(), 10_000, 30_000) + steps // (4 if guided else 50)
    most = min(2 * steps // 5, MAX_COLLECTED)
    return int(min(wanted, most)), most


def _explains(joint: JointModel) -> bool:
    return max(joint.report["state_explained"], joint.report["reward_explained"]) >= WELL_EXPLAINED


def _choose(actions: Actions, joint: JointModel, masked: bool) -> str:
    if actions.continuous:
        return "latent"
    if actions.count <= FEW_ACTIONS or (not actions.single and actions.count > MAX_CATALOGUE):
        return "direct"
    too_wide = actions.sizes.sum() > (MAX_AUTO_DIRECT // 8 if masked else MAX_AUTO_DIRECT)
    return "latent" if _explains(joint) or too_wide else "direct"
