"""What `rl.train` does before a latent agent learns: collecting, and choosing how to act."""

from __future__ import annotations

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.rl.job import Job
from actlang.rl.joint.fit import JointModel
from actlang.rl.latent.catalogue import MAX_CATALOGUE
from actlang.rl.latent.settings import LatentSettings

NEIGHBOURS = 10
"""How many actions the critic of "wolpertinger" picks among."""
STEPS_FOR_AN_ACTION = 5
FEWEST_COLLECTED, USUALLY_COLLECTED, MOST_COLLECTED = 10_000, 30_000, 100_000
"""Ten thousand steps cover a few thousand states. Collection goes past the second figure only for
a long run, or while it has seen no success."""
MOST_COLLECTED_SHARE = 0.4
EXTRA_SHARE, EXTRA_SHARE_WITH_DEMONSTRATIONS = 0.02, 0.25
TRIES_OF_AN_ACTION = 4
"""Without features, one try says little about an action. It is better to know some of them well."""
MIN_DISTINCT = 4096
FEATURE_DIM = 16
FEW_ACTIONS = 32
"""Up to this many, a policy learns each action's worth as fast as it would learn their geometry."""
MAX_AUTO_DIRECT, MAX_AUTO_DIRECT_WITH_MASKS = 8192, 1024
"""A direct policy's cost grows with the actions, and its rollouts hold every mask."""
WELL_EXPLAINED = 0.3


def job_settings(job: Job) -> LatentSettings:
    """The settings for a job's method."""
    implied = {"algorithm": "sac", "neighbours": NEIGHBOURS} if job.method == "wolpertinger" else {}
    return LatentSettings.of(implied | job.options)


def gather_transitions(job: Job) -> Corpus:
    """The caller's transitions, or enough to cover the states and try each action a few times."""
    if job.transitions is not None:
        return job.transitions
    least = most = job.collect_steps
    if least is None or most is None:
        guided = job.demonstrations is not None
        extra = job.steps * (EXTRA_SHARE_WITH_DEMONSTRATIONS if guided else EXTRA_SHARE)
        for_actions = STEPS_FOR_AN_ACTION * job.pool.actions.mask_size
        most = min(int(MOST_COLLECTED_SHARE * job.steps), MOST_COLLECTED)
        least = min(int(np.clip(for_actions, FEWEST_COLLECTED, USUALLY_COLLECTED) + extra), most)
    distinct = None
    if job.action_features is None and job.pool.actions.single:
        distinct = max(least // TRIES_OF_AN_ACTION, MIN_DISTINCT)
    return job.collect(
        most,
        at_least=least,
        distinct=distinct,
        demonstrations=job.demonstrations,
        gamma=job.options.get("gamma"),
    )


def choose_method(job: Job, settings: LatentSettings, joint: JointModel) -> str:
    """The job's own method or, for "auto", whether to act through the vectors or directly."""
    actions = job.pool.actions
    if job.method != "auto":
        return job.method
    if actions.continuous or settings.off_policy:
        return "latent"
    if actions.count <= FEW_ACTIONS or (not actions.single and actions.count > MAX_CATALOGUE):
        return "direct"
    widest = MAX_AUTO_DIRECT if job.pool.masks is None else MAX_AUTO_DIRECT_WITH_MASKS
    return "latent" if _explains(joint) or actions.mask_size > widest else "direct"


def choose_vectors(job: Job, joint: JointModel) -> JointModel | Embedding:
    """The joint model or, if the transitions taught it nothing about the features, those."""
    features = job.action_features
    if features is None or _explains(joint):
        return joint
    return Embedding(features.labels, features.project(dim=min(features.dim, FEATURE_DIM)))


def _explains(joint: JointModel) -> bool:
    return max(joint.report["state_explained"], joint.report["reward_explained"]) >= WELL_EXPLAINED
