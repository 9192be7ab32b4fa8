"""One call of `rl.train`, as the agent that prepares itself for it sees it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger

from actlang.archive import open_archive, write_archive
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.explore.collection import collect
from actlang.files import PathLike
from actlang.gym.choices import Choices
from actlang.gym.curves import finished_episodes
from actlang.gym.pool import Pool
from actlang.gym.spaces import describe, rebuild
from actlang.rl.checkpoints import checkpoints
from actlang.rl.joint.fit import JointModel, fit_joint
from actlang.rl.storage import check_spaces
from actlang.rl.values import from_json, to_json

LOGGED_GRADIENT_STEPS = 10
"""TensorBoard gets the joint model's loss once in this many steps."""
COLLECTED_ARRAYS = ("actions", "offsets", "states", "next_states", "rewards", "terminated")


@dataclass(kw_only=True)
class Job:
    """The arguments of `rl.train`, and the phases that come before an agent exists.

    `collect` and `fit_joint` write to the run's logs. What is collected goes to the checkpoint,
    counts towards `steps`, and begins the agent's learning curve.
    """

    pool: Pool
    steps: int
    method: str
    options: dict[str, Any]
    """The agent's settings that the caller gave, with the seed."""
    demonstrations: Corpus | None
    action_features: Embedding | None
    collect_steps: int | None
    transitions: Corpus | None
    """What to start from, with no more collecting. Actions are labelled as `collect` does it."""
    device: str
    progress: bool
    logger: Logger = field(default_factory=lambda: Logger(None, []))
    request: dict[str, Any] = field(default_factory=dict)
    """What the caller asked for, in the form that is saved."""
    collected: Corpus | None = None
    """All that has been collected, by an earlier run too if this one resumes it."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What was chosen and measured, for `agent.notes`."""
    has_sparse_rewards: bool = False
    """Whether random play has been seen to find too few rewards to learn from."""
    random_returns: list[float] = field(default_factory=list)
    """The returns of the collected episodes, if they were played at random."""
    _collected_so_far: Callable[[], Corpus | None] = lambda: None
    _save_if_due: Callable[[], None] = lambda: None

    @property
    def seed(self) -> int:
        """The run's seed."""
        return self.options["seed"]

    @property
    def spent(self) -> int:
        """The steps that collection has taken."""
        return 0 if self.collected is None else self.collected.events

    def collect(self, steps: int, **options: Any) -> Corpus:
        """Collect until there are `steps` transitions in all. `options` go to `actlang.collect`."""
        logged = self.spent

        def on_step(_: int, so_far: Callable[[], Corpus]) -> None:
            self._collected_so_far = so_far
            self._save_if_due()

        self.collected = collect(
            self.pool,
            steps=max(steps, self.spent, self.pool.size),
            seed=self.seed,
            resume=self.collected,
            on_step=on_step,
            progress=self.progress,
            **options,
        )
        self._collected_so_far = lambda: self.collected
        for step, total in finished_episodes(self.collected) if self.logger.dir else ():
            if step > logged:
                self._log("collection/return", total, step)
        return self.collected

    def fit_joint(self, corpus: Corpus, **options: Any) -> JointModel:
        """Fit the joint model, with the job's features. Its report goes to `notes`."""
        gradient_steps = itertools.count()

        def log_loss(loss: float) -> None:
            if (step := next(gradient_steps)) % LOGGED_GRADIENT_STEPS == 0:
                self._log("joint_model/loss", loss, step)

        joint = fit_joint(
            corpus,
            action_features=self.action_features,
            seed=self.seed,
            device=self.device,
            progress=self.progress,
            on_loss=log_loss if self.logger.dir else None,
            **options,
        )
        self.notes |= joint.report
        for name, value in joint.report.items():
            self.logger.record(f"joint_model/{name}", value)
        self.logger.dump(self.spent)
        return joint

    def _log(self, name: str, value: float, step: int) -> None:
        self.logger.record(name, value, exclude="stdout")
        self.logger.dump(step)

    @contextmanager
    def saving_to(self, checkpoint: PathLike | None) -> Iterator[None]:
        """Keep what is collected in the checkpoint, until the agent's own takes its place."""
        with checkpoints(checkpoint, self._save) as self._save_if_due:
            yield

    def _save(self, path: PathLike) -> None:
        corpus = self._collected_so_far()
        if corpus is None or not corpus.events:
            return
        arrays = {name: getattr(corpus, name) for name in COLLECTED_ARRAYS}
        arrays["labels"] = np.array(corpus.labels, np.int64)
        header = {
            "collected": to_json(dict(corpus.source), {}),
            "spaces": [describe(self.pool.observation_space), describe(self.pool.action_space)],
            "request": to_json(self.request, {}),
        }
        write_archive(path, "agent", header, arrays)


def open_collected(path: PathLike, pool: Pool) -> tuple[Corpus, dict[str, Any]] | None:
    """The transitions and the request in a `Job`'s checkpoint, or None if it holds an agent."""
    with open_archive(path, "agent") as (header, arrays):
        if "collected" not in header:
            return None
        check_spaces(tuple(map(rebuild, header["spaces"])), pool)
        labels = arrays["labels"].tolist()
        columns: dict[str, Any] = {name: arrays[name] for name in COLLECTED_ARRAYS}
        corpus = Corpus(
            labels=tuple(labels if pool.actions.single else map(tuple, labels)),
            state_labels=pool.inputs.labels(),
            source=from_json(header["collected"], {}),
            **columns,
        )
        return corpus, dict(from_json(header["request"], {}))


def as_collected(log: Corpus, pool: Pool) -> Corpus:
    """A log of transitions with rewards, with its actions labelled by the environment's values."""
    if not isinstance(log, Corpus):
        raise InputError(f"transitions must be a Corpus, from read or collect, not {log!r:.80}.")
    if log.rewards is None:
        raise InputError("The transitions need rewards. Pass reward= to read, to name the column.")
    actions = pool.actions
    if log.actions.ndim == 1 and actions.single:
        numbers = Choices(pool).find(log.labels).astype(np.int32)
        log = replace(log, labels=actions.labels(actions.every()), actions=numbers[log.actions])
    elif log.actions.ndim == 1 and not actions.continuous:
        log = replace(log, labels=actions.labels(actions.from_labels(log.labels)))
    data = log.transitions()
    actions.in_corpus(data)
    pool.inputs.in_corpus(data)
    return log
