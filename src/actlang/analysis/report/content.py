"""What a report's page shows, as JSON values. An action is its position in one list of names."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from actlang.analysis import episodes, maps
from actlang.analysis.comparison import MOST_VALUES, attributes_of, categories, compare_groups
from actlang.analysis.explanation import END, START
from actlang.analysis.maps import Colouring
from actlang.analysis.neighbours import pair_cosines
from actlang.analysis.odd import unusual
from actlang.analysis.profiles import Side
from actlang.analysis.relations import RELATIONS, evidence
from actlang.analysis.usage import at_hand, codes_of_rows, rare_actions, tokens_for, totals
from actlang.analysis.verdict import STABLE, Evaluation
from actlang.corpus.corpus import Corpus
from actlang.embedding import geometry
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import nearest_others
from actlang.errors import InputError
from actlang.labels import label_text
from actlang.limits import MIN_EVENTS, PAGE_ACTIONS, PAGE_ATTRIBUTES, PAGE_EPISODES, PAGE_STEPS

UNUSUAL = 20
SHARED = 3
MOSTLY = 0.8
"""An action takes the colour of a group of episodes that has this share of its rate of use."""


class Content:
    """The parts of the page for an embedding and, if there is one, its log."""

    def __init__(self, embedding: Embedding, corpus: Corpus | None, seed: int) -> None:
        self._embedding, self._whole, self._seed = embedding, corpus, seed
        self._corpus = corpus = None if corpus is None else at_hand(corpus, seed)
        self._rows = maps.by_importance(embedding, seed)[:PAGE_ACTIONS]
        self._positions = {embedding.labels[row]: at for at, row in enumerate(self._rows)}
        self.names = list(map(label_text, self._positions))
        """The actions on the map, then every other name that the page mentions."""
        self._attributes = {} if corpus is None else _usable_attributes(corpus)

    def actions(self, found: Evaluation | None, labels: Any) -> dict[str, Any]:
        """The map of actions. `found` is an evaluation of this embedding, if there is one."""
        embedding, rows = self._embedding, self._rows
        points, method = maps.place(embedding, rows, self._seed)
        seen = embedding.frequencies
        rare = np.zeros(len(embedding), bool) if seen is None else seen < MIN_EVENTS
        colours = {"cluster": maps.cluster_colours(embedding, rows, self._seed)}
        if labels is not None:
            colours = {"your labels": maps.kind_colours(embedding, rows, labels)} | colours
        metric, k = maps.metric_of(embedding), 8 if len(rows) <= 5000 else 5
        near, scores = nearest_others(embedding.vectors, k, rows, metric)
        known = near >= 0
        first, second = np.broadcast_to(rows[:, None], near.shape)[known], near[known]
        pairs = {"action": self._refer(embedding.labels, second), "score": _round(scores[known], 2)}
        stability = None
        if found is not None:
            cosines = np.array([pair_cosines(half, first, second) for half in found.halves])
            pairs |= {"low": _round(cosines.min(axis=0), 2), "high": _round(cosines.max(axis=0), 2)}
            values = np.array([found.stability.get(embedding.labels[r], -1.0) for r in rows])
            codes = np.where(values < 0, -1, values < STABLE)
            colours["stability"] = Colouring(["stable", "unstable"], codes, "not checked")
            stability = _round(values, 2)
        if self._corpus is not None and self._whole is not None:
            tokens = tokens_for(self._corpus, embedding)
            rare_here, seen = rare_actions(self._whole, embedding)
            rare = rare_here if found is not None else rare
            pairs |= self._evidence(tokens, first, second)
            colours |= self._action_colours()
        note = method
        if len(rows) < len(embedding):
            which = "chosen at random" if embedding.frequencies is None else "the most frequent"
            note = f"A sample: {len(rows):,} of {len(embedding):,} actions, {which}. {method}"
        return {
            **_map(points, colours), "note": note, "metric": metric, "stability": stability,
            "seen": None if seen is None else seen[rows].tolist(),
            "rare": (rare[rows] * 1).tolist(),
            "pairs": pairs | {"rare": (rare[second] * 1).tolist()},
            "starts": np.concatenate([[0], known.sum(axis=1).cumsum()]).tolist(),
            "relations": list(RELATIONS.items()),
        }  # fmt: skip

    def episodes(self) -> dict[str, Any]:
        """The map of episodes, each one's steps, and the most unusual."""
        corpus, embedding = self._corpus, self._embedding
        assert corpus is not None
        steps = self._steps
        faults = {one.episode: one for one in unusual(steps, UNUSUAL)}
        odd = list(faults)
        others = np.random.default_rng(self._seed).permutation(len(corpus))
        shown = np.sort(np.r_[np.array(odd, int), others[~np.isin(others, odd)]][:PAGE_EPISODES])
        sample = corpus.select(shown)
        points = geometry.project(episodes.episode_vectors(sample, embedding), "pca", 2, self._seed)
        groups = episodes.group_episodes(sample, embedding, seed=self._seed)
        names = [", ".join(map(label_text, own[:2])) or "the plainest" for own in groups.typical]
        colours = {"group": Colouring(names, groups.of_episode)}
        colours |= {k: v._replace(codes=v.codes[shown]) for k, v in self._attributes.items()}

        used, positions = np.unique(steps.select(shown).actions), np.zeros(len(steps.labels), int)
        positions[used] = self._refer(steps.labels, used)
        listed = []
        for episode in shown.tolist():
            start, stop = steps.offsets[episode : episode + 2].tolist()
            fault = faults.get(episode)
            worst = None if fault is None else min(fault.step, stop - start - 1)
            usual = None if fault is None or fault.usual not in steps.labels else fault.usual
            skip = max(min((worst or 0) - PAGE_STEPS // 2, stop - start - PAGE_STEPS), 0)
            listed.append({
                "id": corpus.episode_id(episode), "length": stop - start, "skipped": skip,
                "score": 0 if fault is None else round(fault.score, 1),
                "steps": positions[steps.actions[start + skip : stop][:PAGE_STEPS]].tolist(),
                "odd": None if worst is None else worst - skip,
                "usual": None if usual is None else int(positions[steps.labels.index(usual)]),
            })  # fmt: skip
        note = "Episodes that use like actions lie together (PCA)."
        if len(shown) < len(corpus):
            share = f"{len(shown):,} of {len(corpus):,} episodes"
            share += " drawn from the log" * (corpus is not self._whole)
            note = f"A sample: {share}, at random but for the most unusual. {note}"
        oddest = np.searchsorted(shown, odd).tolist()
        return {**_map(points, colours), "note": note, "list": listed, "unusual": oddest}

    def comparisons(self) -> list[dict[str, Any]]:
        """One for each attribute, those with the most differences first."""
        found = []
        for name, (values, codes, _) in self._attributes.items():
            assert self._corpus is not None
            with suppress(InputError):
                found.append(compare_groups(self._corpus, name, values, codes, 12))
        return [
            {"by": one.by, "verdict": one.verdict, "header": one.header, "rows": one.table()}
            for one in sorted(found, key=lambda one: -one.clear / one.tested)
        ]

    @cached_property
    def _steps(self) -> Corpus:
        assert self._corpus is not None
        steps = episodes.steps_for(self._corpus, self._embedding)
        return replace(steps, episode_ids=self._corpus.episode_ids)

    def _refer(self, labels: Any, codes: np.ndarray) -> list[int]:
        """The position in `names` of each code's label; a code of -1 stays."""
        distinct, inverse = np.unique(codes, return_inverse=True)
        positions = []
        for code in distinct.tolist():
            row = self._embedding.index.find(labels[code])
            label = labels[code] if row < 0 else self._embedding.labels[row]
            if code >= 0 and label not in self._positions:
                self._positions[label] = len(self.names)
                self.names.append(label_text(label))
            positions.append(self._positions[label] if code >= 0 else -1)
        return np.array(positions, int)[inverse].tolist()

    def _evidence(self, tokens: Corpus, first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
        codes = codes_of_rows(tokens, self._embedding)
        logged = (codes[first] >= 0) & (codes[second] >= 0)
        if not logged.any():
            return {}
        found = evidence(tokens, np.maximum(codes[first], 0), np.maximum(codes[second], 0), SHARED)

        def shared(side: Side, edge: str) -> list[list[int]]:
            """For each pair, the name and two percentages of each shared action, end to end."""
            sizes = 3 * (side.codes >= 0).sum(axis=1) * logged
            cells = np.dstack([self._refer([*tokens.labels, edge], side.codes), 100 * side.shares])
            flat = np.rint(cells).astype(int).reshape(len(sizes), -1).tolist()
            return [row[:size] for row, size in zip(flat, sizes.tolist(), strict=True)]

        return {
            "relation": (found.relations * logged).tolist(),
            "together": np.rint(100 * found.together * logged).astype(int).tolist(),
            "before": shared(found.before, START),
            "after": shared(found.after, END),
        }

    def _action_colours(self) -> dict[str, Colouring]:
        """For each attribute, the group of episodes that an action belongs to, if any."""
        codes, colours = codes_of_rows(self._steps, self._embedding)[self._rows], {}
        for name, (values, groups, _) in self._attributes.items():
            rates = totals(self._steps, groups, len(values)).events
            rates = (rates / np.maximum(rates.sum(axis=1, keepdims=True), 1))[:, codes]
            own = (rates.max(axis=0) > MOSTLY * rates.sum(axis=0)) & (codes >= 0)
            if own.any():
                found = np.where(own, rates.argmax(axis=0), -1)
                colours[f"episodes' {name}"] = Colouring(values, found, "shared")
        return colours


def _usable_attributes(corpus: Corpus) -> dict[str, Colouring]:
    """Those that part the episodes into a few groups. Ids, dates and free text do not."""
    usable: dict[str, Colouring] = {}
    for name, values in attributes_of(corpus).items():
        names, codes = categories(values)
        scattered = 2 * np.sum(codes == MOST_VALUES - 1) > np.sum(codes >= 0)
        if 1 < len(names) <= len(corpus) / 2 and not scattered:
            usable[name] = Colouring(names, codes)
        if len(usable) == PAGE_ATTRIBUTES:
            break
    return usable


def _map(points: np.ndarray, colours: dict[str, Colouring]) -> dict[str, Any]:
    x, y = (points / max(np.abs(points).max(), 1e-30)).T
    listed = [
        {"by": by, "names": one.names, "codes": one.codes.tolist(), "rest": one.rest}
        for by, one in colours.items()
    ]
    return {"x": _round(x, 5), "y": _round(y, 5), "colours": listed}


def _round(values: np.ndarray, digits: int) -> list[float]:
    return values.astype(float).round(digits).tolist()
