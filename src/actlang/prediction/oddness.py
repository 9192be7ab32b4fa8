"""How odd each episode is, by a next-action model.

Every figure here is a log likelihood ratio: a loose guess that knows no rules, against the model.
In a log without rules the two agree, so none of its episodes is odd.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from actlang.prediction.model import Model
from actlang.prediction.steps import Episodes, Steps, Uses
from actlang.threads import thread_map

ODD = float(np.log(10))
"""An episode with a score over this is unusual."""
SHORT_EPISODE, LENGTH_ALLOWANCE = 20, 0.5
"""A longer episode has more chances of a surprising step, so its odds are divided by this power of
how many times longer it is."""
RARE = 0.2
"""The loose guess gives every action at least this much of an even share, so that one which is
hardly ever seen is nearly as odd as one that never was."""
FEWEST_REPEATS = 4
"""An action that comes this often in one episode may be a loop."""
LOOP_DISCOUNT = 0.5
"""Real counts have a heavier tail than the geometric one that judges them."""
EXPECTED_SHARE = 0.9
"""An action that this share of episodes holds is missed where it is absent."""
MOST_EXPECTED = 50
LEAST_PROBABILITY = 1e-12


class Oddness(NamedTuple):
    """The scores of a log, and the evidence that they are made of."""

    scores: np.ndarray
    """(episodes,): the strongest evidence, be it of a step, a loop or a missing action."""
    steps: np.ndarray
    """(steps,): how much likelier each is by its frequency alone than by the model."""
    unknown: np.ndarray
    """(steps,): whether the model had never seen the action."""
    loops: np.ndarray
    """(episodes,): the evidence that an action comes too often."""
    loop_codes: np.ndarray
    """(episodes,): that action."""
    absent_codes: np.ndarray
    """(episodes,): the expected action whose absence is the most surprising."""


def oddness(model: Model, episodes: Episodes, *, leave_out: bool) -> Oddness:
    """Score episodes. With `leave_out`, the model counted them and each is judged by the rest."""
    steps, unknown = _step_surprises(model, episodes, leave_out)
    uses, lengths = episodes.uses(), np.diff(episodes.offsets)
    loops, loop_codes = _loops(model, uses, len(lengths), leave_out)
    absences, absent_codes = _absences(model, uses, lengths, leave_out)
    worst_steps = np.maximum.reduceat(steps, episodes.offsets[:-1])
    worst_steps -= LENGTH_ALLOWANCE * np.log(np.maximum(lengths / SHORT_EPISODE, 1))
    scores = np.max([worst_steps, loops, absences], axis=0)
    return Oddness(scores, steps, unknown, loops, loop_codes, absent_codes)


def expected_codes(model: Model) -> np.ndarray:
    """Find the actions that nearly every episode holds."""
    codes = np.flatnonzero(model.episodes[:-1] >= EXPECTED_SHARE * model.episodes[model.end])
    return codes[np.argsort(-model.episodes[codes], kind="stable")[:MOST_EXPECTED]]


def _step_surprises(
    model: Model, episodes: Episodes, leave_out: bool
) -> tuple[np.ndarray, np.ndarray]:
    total = model.frequencies.sum()
    shares = np.maximum(model.frequencies / total, RARE / len(model.frequencies))
    # Good and Turing's estimate: a new action is about as likely as one that was seen just once.
    new_action = (np.count_nonzero(model.frequencies == 1) + 1) / (total + 1)
    surprises = np.empty(len(episodes.codes), np.float32)
    unknown = np.empty(len(episodes.codes), bool)

    def score(steps: Steps) -> None:
        guesses = model.guesses(steps, leave_out=leave_out)
        probabilities = np.maximum(guesses.mixed(model.weights), LEAST_PROBABILITY)
        new = (guesses.probabilities[0] == 0) & (steps.taken != model.end)
        ratios = np.where(new, 1 / new_action, shares[steps.taken] / probabilities)
        # If no other episode has ended, nothing is known of ends.
        ratios[(guesses.probabilities[0] == 0) & ~new] = 1
        surprises[steps.positions], unknown[steps.positions] = np.log(ratios), new

    with thread_map(None) as run:
        list(run(score, episodes.batches()))
    return surprises, unknown


def _loops(model: Model, uses: Uses, size: int, leave_out: bool) -> tuple[np.ndarray, np.ndarray]:
    """Weigh each action's count in an episode against its counts in the others."""
    episode, code, count = (column[uses.times >= FEWEST_REPEATS] for column in uses)
    holders, events = model.episodes[code], model.frequencies[code]
    if leave_out:
        holders, events = holders - 1, events - count
    # The chance of so many or more, if each use is the last with one unknown chance.
    again, last = events - holders + 1, holders + 1
    tail = special.betaln(again + count - 1, last) - special.betaln(again, last)
    evidence = LOOP_DISCOUNT * -tail - np.log(count)
    loops, codes = np.full(size, -np.inf), np.zeros(size, np.int32)
    np.maximum.at(loops, episode, evidence)
    worst = evidence == loops[episode]
    codes[episode[worst]] = code[worst]
    return loops, codes


def _absences(
    model: Model, uses: Uses, lengths: np.ndarray, leave_out: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh the chance of lacking an action in so many random steps against how many lack it."""
    absences, codes = np.full(len(lengths), -np.inf), np.zeros(len(lengths), np.int32)
    expected, total = expected_codes(model), model.episodes[model.end]
    kept = np.isin(uses.code, expected)
    holder, held = uses.episode[kept], uses.code[kept]
    for code in expected:
        others_lacking = max(total - model.episodes[code] - (1 if leave_out else 0), 0)
        at_random = lengths * np.log1p(-model.frequencies[code] / model.frequencies.sum())
        evidence = at_random - np.log((others_lacking + 1) / total * len(expected))
        evidence[holder[held == code]] = -np.inf
        codes[evidence > absences] = code
        np.maximum(absences, evidence, out=absences)
    return absences, codes
