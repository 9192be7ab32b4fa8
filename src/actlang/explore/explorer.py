"""A policy for collection that covers an environment from its own start states.

A random walk stays near the start. The explorer replays known actions to reach the states where
it has tried least, and tries new ones there. Some episodes instead follow the best path known, so
that a reward, once found, is found again by other routes.

With demonstrations, most episodes draw their new actions from a model of that log, or of the
explorer's own best episodes. Observations may hide what matters, and then no plan over them helps.
So guided episodes ignore the plans once no new states turn up, and some episodes repeat the actions
of the best one without looking.
"""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.explore import settings
from actlang.explore.guides import Guide, best_episodes
from actlang.explore.planner import NO_CELL, Planner
from actlang.explore.recording import Recording
from actlang.explore.rewards import measure
from actlang.explore.samplers import ActionSampler
from actlang.gym.masks import Mask
from actlang.gym.pool import Pool, Step


@dataclass(slots=True)
class _Episode:
    """How one environment's present episode is played, and how far it has come."""

    seeks_reward: bool
    uses_plans: bool
    holds_actions: bool
    guide: Guide | None
    loosely: bool
    """Whether the guide is followed loosely; see `Guide.draw`."""
    script: np.ndarray | None
    """The actions of an earlier episode that this one repeats."""
    history: array[int] = field(default_factory=lambda: array("i"))
    """The actions so far, in the guide's codes."""
    length: int = 0
    cell: int = NO_CELL
    start_value: float = -np.inf
    steps_since_new_cell: int = 0
    held: np.ndarray | None = None
    steps_to_hold: int = 0
    tried: bool = True
    """Whether the latest action was an experiment, as opposed to one that followed a plan."""


class Explorer:
    """Chooses actions for all of a pool's environments, from one shared map.

    Args:
        recording: The transitions so far. The caller adds each step to it before `observe`.
        at_least: The number of steps after which collection may stop; see `is_finished`.
    """

    def __init__(
        self,
        pool: Pool,
        recording: Recording,
        sampler: ActionSampler,
        demonstrations: Corpus | None,
        at_least: int,
        gamma: float,
        random: np.random.Generator,
    ) -> None:
        self._pool, self._recording, self._sampler = pool, recording, sampler
        self._gamma, self._random = gamma, random
        self._planner = Planner(recording, gamma)
        self._guides: list[Guide] = []
        """The demonstrations' guide, and later also that of the best episodes."""
        if demonstrations is not None:
            self._guides.append(Guide.of_demonstrations(demonstrations, pool))
        self._best: list[np.ndarray] = []
        """The actions of the best episodes so far. They are kept only with demonstrations."""
        self._planned = at_least
        """The number of steps after which to stop, which grows while a reward is searched for."""
        self._episodes = [self._new_episode() for _ in range(pool.size)]

    def act(self) -> np.ndarray:
        """Return a plain action for each environment."""
        if self._planner.update():
            self._review_length()
            self._review_best_episodes()
        cells, first_new = self._planner.locate(self._pool.observations)
        masks, actions = self._pool.masks, []
        for copy, (episode, cell) in enumerate(zip(self._episodes, cells, strict=True)):
            episode.cell = cell
            episode.steps_since_new_cell += 1
            if cell >= first_new:
                episode.steps_since_new_cell = 0
            actions.append(self._choose(episode, None if masks is None else masks[copy]))
        return np.array(actions)

    def observe(self, actions: np.ndarray, step: Step) -> None:
        """Take in what the actions led to, and abandon the episodes that seem to be trapped."""
        trapped = []
        for copy, episode in enumerate(self._episodes):
            if step.real[copy]:
                self._planner.note(episode.cell, actions[copy], tried=episode.tried)
            episode.length += 1
            if episode.guide is not None:
                episode.history.append(episode.guide.code(actions[copy]))
            if step.terminated[copy] or step.truncated[copy]:
                self._episodes[copy] = self._new_episode()
            elif episode.steps_since_new_cell > settings.PATIENCE and self._pool.can_restart:
                self._episodes[copy] = self._new_episode()
                self._recording.abandon(copy)
                trapped.append(copy)
        if trapped:
            self._pool.restart(trapped)

    def is_finished(self) -> bool:
        """Whether `at_least` steps were taken, and more would not be worth their cost."""
        if self._recording.steps >= self._planned:
            self._review_length()
        return self._recording.steps >= self._planned

    def _review_length(self) -> None:
        """Where rewards are sparse, plan to go on for a while after the first success.

        Without a success, go on for as long as there is something left to try.
        """
        past, steps = self._recording, self._recording.steps
        signal = measure(
            past.rewards[:steps], past.terminated[:steps], past.episodes[:steps], self._gamma
        )
        if signal.first_gain is not None:
            milestone = signal.first_gain
        elif not signal.sparse:
            return
        else:  # A log offers new sequences even if every single action has been tried.
            milestone = steps if self._guides else self._planner.last_new_move
        wanted = int(settings.AFTER_SUCCESS * (milestone + 1))
        self._planned = max(self._planned, min(wanted, past.capacity))

    def _review_best_episodes(self) -> None:
        """With demonstrations, learn the second guide anew if the best episodes have changed."""
        if not self._guides:
            return
        best = best_episodes(self._recording, settings.BEST_EPISODES)
        if best and list(map(bytes, best)) != list(map(bytes, self._best)):
            self._best = best
            self._guides[1:] = [Guide.of_episodes(best, self._pool.actions)]

    def _new_episode(self) -> _Episode:
        random, steps = self._random, self._recording.steps
        seeks_reward = random.random() < settings.REWARD_EPISODES * steps / self._planned
        guide = script = None
        if self._guides and random.random() < settings.GUIDED_EPISODES:
            guide = self._guides[random.integers(len(self._guides))]
        if self._best and seeks_reward and random.random() < settings.REPEATING_EPISODES:
            script = self._best[0]
        if seeks_reward and self._best:
            uses_plans = True
        else:
            uses_plans = guide is None or steps < settings.STALE * self._planner.last_new_cell
        loosely = guide is not None and random.random() < settings.LOOSE_EPISODES
        holds_actions = random.random() < settings.HOLDING_EPISODES
        return _Episode(seeks_reward, uses_plans, holds_actions, guide, loosely, script)

    def _choose(self, episode: _Episode, mask: Mask | None) -> np.ndarray:
        if episode.length == 0:
            episode.start_value = self._planner.value(episode.cell)
        if episode.steps_to_hold:
            known = episode.held
            episode.steps_to_hold -= 1
        else:
            known = self._known_action(episode)
        if known is not None and self._pool.actions.allows(mask, known):
            episode.tried = episode.steps_to_hold > 0
            return known
        episode.tried, episode.steps_to_hold = True, 0
        return self._new_action(episode, mask)

    def _known_action(self, episode: _Episode) -> np.ndarray | None:
        """Return the action of the episode's script or plan, or None to try something new."""
        script, planner = episode.script, self._planner
        if script is not None and episode.length < len(script):
            strays = self._random.random() < settings.CHANGES_IN_A_REPEAT / len(script)
            return None if strays else script[episode.length]
        if not episode.uses_plans or self._random.random() < settings.STRAY:
            return None
        if not episode.seeks_reward:
            return planner.toward_novelty(episode.cell)
        # Where nothing known is as good as the start, there is nothing worth following.
        promising = planner.value(episode.cell) >= episode.start_value
        return planner.toward_reward(episode.cell) if promising else None

    def _new_action(self, episode: _Episode, mask: Mask | None) -> np.ndarray:
        """Draw from the episode's guide, or else an action that is untried in its cell."""
        if episode.guide is not None:
            for _ in range(settings.DRAWS):
                action = episode.guide.draw(episode.history, self._random, loosely=episode.loosely)
                if self._pool.actions.allows(mask, action):
                    return action
        for _ in range(settings.DRAWS):
            action = self._sampler.draw(mask)
            if self._planner.is_untried(episode.cell, action):
                break
        cells = self._planner.cells
        if episode.holds_actions and cells is not None and not cells.exact:
            duration = min(int(self._random.zipf(settings.HOLD_EXPONENT)), settings.MAX_HOLD)
            episode.held, episode.steps_to_hold = action, duration - 1
        return action
