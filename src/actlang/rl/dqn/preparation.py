"""What `rl.train` does before a Q-learner starts: collecting, and finding vectors for actions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from actlang.act2vec.fit import fit
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.explore.rewards import reward_signal
from actlang.gym.choices import Choices
from actlang.gym.curves import finished_episodes
from actlang.gym.observations import MAX_FLAT_OBSERVATION, has_image
from actlang.gym.pool import Pool
from actlang.rl.dqn.networks import KEY_DIM
from actlang.rl.dqn.settings import WIDE_OBSERVATION, has_many_choices
from actlang.rl.dqn.tables import ChoiceVectors
from actlang.rl.job import Job
from actlang.rl.joint.fit import MIN_TRANSITIONS

VECTOR_DIM = 8
"""Spare dimensions do no harm here, since the keys learn which ones matter."""
FEWEST_COLLECTED = 3000
TRIES_OF_A_CHOICE = 1.25
MOST_COLLECTED_SHARE = 0.1
RARE_GAINS, PRIORITY_SHARE = 0.05, 0.5
"""Where under this share of the steps earn more than usual, half of the replay goes by error, so
that those few steps are learned. Elsewhere that would only make surprises seem likelier."""
GUIDED_SHARE = 0.2
"""Collection may take this share of the steps to follow a log, or to search for a reward."""


def can_collect(pool: Pool) -> bool:
    """Whether the observations fit in a Corpus, which holds no images."""
    fits = pool.inputs.discrete or pool.inputs.size <= MAX_FLAT_OBSERVATION
    return fits and not has_image(pool.observation_space)


def gather_transitions(job: Job) -> Corpus | None:
    """Return the caller's transitions, or collect enough to try each choice."""
    if job.transitions is not None or not can_collect(job.pool):
        return job.transitions
    tries = TRIES_OF_A_CHOICE * job.pool.actions.sizes.max() if job.action_features is None else 0
    wanted = min(max(FEWEST_COLLECTED, tries), MOST_COLLECTED_SHARE * job.steps)
    least = job.collect_steps or max(int(wanted), job.spent, MIN_TRANSITIONS + job.pool.size)
    most = job.collect_steps or max(int(GUIDED_SHARE * job.steps), least)
    if job.demonstrations is not None:
        return job.collect(most, demonstrations=job.demonstrations)
    if job.has_sparse_rewards:
        job.notes["collection"] = "explore"
        return job.collect(most, at_least=least)
    job.notes["collection"] = "random"
    corpus = job.collect(least, policy="evenly")
    job.random_returns = [total for _, total in finished_episodes(corpus)]
    return corpus


def find_vectors(job: Job, corpus: Corpus | None) -> Embedding | ChoiceVectors | None:
    """Return the caller's features or, for many actions, vectors from the dynamics or the log."""
    pool = job.pool
    if job.action_features is not None:
        job.notes["vectors"] = "features"
        return job.action_features
    asked_for = any(job.options.get(name) for name in ("q_embedding", "k_exp", "clusters"))
    is_narrow = pool.inputs.discrete or pool.inputs.size <= WIDE_OBSERVATION
    is_useful = has_many_choices(pool) and job.options.get("q_embedding", True)
    if corpus is not None and is_narrow and (asked_for or is_useful):
        job.notes["vectors"] = "learned"
        return learn_vectors(job, corpus.transitions())
    if job.demonstrations is not None and (pool.actions.single or corpus is None):
        job.notes["vectors"] = "log"
        logged = fit(job.demonstrations, context="actions", seed=job.seed, progress=job.progress)
        choices = Choices(pool)
        labels = choices.namings[-1]
        found = Embedding([labels[row] for row in choices.find(logged.labels)], logged.vectors)
        return found.select(labels, missing="mean")
    job.notes["vectors"] = "none"
    return None


def implied_options(job: Job, corpus: Corpus | None) -> dict[str, Any]:
    """Return the settings that follow from the job, unless the caller says otherwise."""
    is_paper = job.options.get("algorithm") == "paper"
    # Noise on the values spreads exploration over the vectors, and needs no clustering.
    has_noise = has_many_choices(job.pool) and not is_paper
    options: dict[str, Any] = {
        "k_exp": not has_noise or "clusters" in job.options,
        "q_embedding": job.action_features is not None or job.pool.actions.count > KEY_DIM,
    }
    if corpus is not None and not is_paper and _has_rare_rewards(corpus):
        options["priority_share"] = PRIORITY_SHARE
    return options


def _has_rare_rewards(corpus: Corpus) -> bool:
    if corpus.terminated is None:
        return False
    signal = reward_signal(corpus)
    return signal.sparse or 0 < signal.gains < RARE_GAINS


def learn_vectors(job: Job, data: Corpus) -> ChoiceVectors:
    """Fit the joint model to each part of the action by itself, as if it were the whole action."""
    actions = job.pool.actions
    plain = actions.in_corpus(data).astype(np.int32)
    vectors, known = np.zeros((actions.mask_size, VECTOR_DIM)), np.ones(actions.mask_size, bool)
    explained = dict.fromkeys(("state_explained", "reward_explained"), 0.0)
    for part, (first, size) in enumerate(zip(actions.firsts, actions.sizes, strict=True)):
        if size <= KEY_DIM < actions.sizes.max():
            continue  # So few choices are told apart by their free rows.
        alone = replace(data, labels=tuple(range(size)), actions=plain[:, part])
        joint = job.fit_joint(alone, action_dim=VECTOR_DIM)
        assert isinstance(joint.actions, Embedding)
        vectors[first : first + size] = joint.actions.vectors
        known[first : first + size] = alone.frequencies() > 0
        for name in explained:
            explained[name] += max(joint.report[name], 0)
    job.notes |= explained | {"actions": len(known), "actions_seen": int(known.sum())}
    return ChoiceVectors(vectors, known)
