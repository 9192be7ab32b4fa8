"""The episodes that a page holds: their steps, their map, and what is odd in some."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from actlang.analysis.episodes import episode_vectors, group_episodes
from actlang.analysis.maps import Colouring
from actlang.analysis.odd import unusual
from actlang.analysis.report.subject import (
    MANY_ACTIONS,
    Part,
    Subject,
    colourings_part,
    in_unit_square,
    regions_part,
    rounded,
)
from actlang.analysis.usage import at_hand
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import concatenate, renumber
from actlang.embedding import geometry
from actlang.errors import InputError
from actlang.labels import label_text
from actlang.limits import PAGE_ALL_STEPS, PAGE_EPISODES, PAGE_STEPS
from actlang.prediction.faults import Unusual

ODD_SHARE, FEWEST_ODD, MOST_ODD = 0.05, 10, 200
"""At most this share of the episodes is marked as odd, within these bounds."""
JUDGED_EVENTS, JUDGED_EVENTS_OF_MANY = 1_500_000, 100_000
"""Odd episodes are sought among so many events, and among fewer if the actions are many."""
GRID = 100
"""Episodes are one dot if they lie in the same cell of a grid with so many cells a side."""


def episodes_in_memory(log: Corpus, wanted: Sequence[str], seed: int) -> tuple[Corpus, list[int]]:
    """Return the log, or a sample if it is large, and the positions there of the `wanted` ids."""
    corpus = at_hand(log, seed)
    if wanted and log.large and corpus.episode_ids is None:
        raise InputError("This log is large and its episodes have no ids, so none can be named.")
    missing = set(wanted) - _positions_of(corpus, wanted).keys()
    if missing and log.large:
        found = (part.select(list(_positions_of(part, missing).values())) for part in log.parts())
        corpus = replace(concatenate([corpus, *found]), source=corpus.source)
    positions = _positions_of(corpus, wanted)
    if missing := set(wanted) - positions.keys():
        raise InputError(f"The log has no episode with the id {min(missing)!r}.")
    return corpus, list(positions.values())


def _positions_of(corpus: Corpus, ids: Sequence[str] | set[str]) -> dict[str, int]:
    wanted = set(ids)
    listed = map(corpus.episode_id, range(len(corpus) if wanted else 0))
    return {name: position for position, name in enumerate(listed) if name in wanted}


class Episodes:
    """Chooses the episodes for the page: the `needed` ones, the odd ones, and others at random.

    `log` is the whole log, and `corpus` is what is in memory of it.
    """

    def __init__(self, subject: Subject, log: Corpus, corpus: Corpus, needed: list[int]) -> None:
        self._subject = subject
        self._log = log
        self._corpus = corpus
        mixed = np.random.default_rng(subject.seed).permutation(len(corpus))
        self._most_odd = int(np.clip(ODD_SHARE * len(corpus), FEWEST_ODD, MOST_ODD))
        self._judged, self.odd = self._find_odd(mixed)
        """The oddest episodes, by their positions in the corpus."""
        self.has_all_odd = self._judged == len(log) and len(self.odd) < self._most_odd
        self._paths: list[tuple[np.ndarray, int, int]] = []
        """The distinct paths: the codes that are kept, how many come before them, and all."""
        path_of = self._choose([*needed, *self.odd], mixed.tolist())
        self._shown = np.array(sorted(path_of))
        self._path = [path_of[episode] for episode in self._shown.tolist()]

    def position(self, episode: int) -> int:
        """Return the position on the page of an episode that was needed or is odd."""
        return int(np.searchsorted(self._shown, episode))

    def name(self, episode: int) -> str:
        """Return what the page calls an episode: its id or, failing that, its position."""
        hidden = self._subject.privacy.hides_ids
        if self._log.large and (hidden or self._corpus.episode_ids is None):
            return f"sample #{episode}"  # A position in the sample is none in the log.
        return f"#{episode}" if hidden else self._corpus.episode_id(episode)

    def part(self) -> Part:
        """The episodes' ids, paths and map, and the odd ones."""
        subject, corpus = self._subject, self._corpus
        kept = [codes for codes, _, _ in self._paths]
        positions = subject.positions(corpus.labels, np.concatenate(kept))
        steps = np.split(positions, np.cumsum(list(map(len, kept)))[:-1])
        return {
            "ids": list(map(self.name, self._shown.tolist())),
            "path": self._path,
            "paths": [
                {"steps": own.tolist(), "skipped": skipped, "length": length}
                for own, (_, skipped, length) in zip(steps, self._paths, strict=True)
            ],
            "odd": [
                {"episode": self.position(episode), "step": one.step, "reason": one.reason}
                for episode, one in self.odd.items()
            ],
            "oddNote": self._odd_note(),
            **self._notes(),
            **self._map(),
        }

    def _find_odd(self, mixed: np.ndarray) -> tuple[int, dict[int, Unusual]]:
        """Return how many episodes were judged, and the oddest by their positions."""
        if not self._subject.may_have_order:
            return 0, {}
        events = JUDGED_EVENTS if len(self._log.labels) <= MANY_ACTIONS else JUDGED_EVENTS_OF_MANY
        enough = np.searchsorted(np.cumsum(self._corpus.lengths[mixed]), events) + 1
        judged = np.sort(mixed[:enough])
        found: list[Unusual] = unusual(renumber(self._corpus.select(judged)), self._most_odd)
        if len(judged) < len(self._log):  # What a sample has never seen, the log may well have.
            found = [one for one in found if one.fault != "unknown"]
        return len(judged), {int(judged[one.episode]): one for one in found}

    def _choose(self, needed: list[int], others: list[int]) -> dict[int, int]:
        """Take episodes until the page is full, and return the number of each one's path."""
        actions, offsets = self._corpus.actions, self._corpus.offsets
        numbers: dict[tuple[bytes, int], int] = {}
        path_of: dict[int, int] = {}
        stored = 0
        for turn, episode in enumerate([*needed, *others[:PAGE_EPISODES]]):
            if turn >= len(needed) and (stored >= PAGE_ALL_STEPS or len(path_of) >= PAGE_EPISODES):
                break
            codes = actions[offsets[episode] : offsets[episode + 1]]
            middle = self.odd[episode].step if episode in self.odd else 0
            skipped = max(min(middle - PAGE_STEPS // 2, len(codes) - PAGE_STEPS), 0)
            path_of[episode] = numbers.setdefault((codes.tobytes(), skipped), len(numbers))
            if len(numbers) > len(self._paths):
                self._paths.append((codes[skipped : skipped + PAGE_STEPS], skipped, len(codes)))
                stored += min(len(codes), PAGE_STEPS)
        return path_of

    def _odd_note(self) -> str:
        note = "Each episode is judged by what the others do, and the oddest come first."
        if len(self.odd) == self._most_odd:
            note += f" These are the first {self._most_odd}; actlang unusual lists more."
        if self._judged < len(self._log):
            note += (
                f" Only {self._judged:,} random episodes were judged here; "
                "actlang unusual judges all."
            )
        return note

    def _notes(self) -> Part:
        note = (
            "Episodes that use similar actions lie together, and a dot's area is its number of "
            "episodes. A group is named by the actions that set it apart."
        )
        left_out = []
        if self._subject.privacy.hides_ids:
            left_out.append("Episodes are numbered, as their ids look personal.")
        if len(self._shown) < len(self._log):
            share = f"{len(self._shown):,} of {len(self._log):,} episodes"
            note = f"A sample: {share}, at random but for the odd ones and examples. {note}"
            left_out.append(
                f"The page holds {share}. To add one, make it again with --with-episode ID."
            )
        return {"note": note, "leftOut": " ".join(left_out)}

    def _map(self) -> Part:
        subject, sample = self._subject, renumber(self._corpus.select(self._shown))
        vectors = episode_vectors(sample, subject.embedding)
        points = in_unit_square(geometry.project(vectors, "pca", 2, subject.seed))
        cells = np.rint(points * GRID) @ [GRID + 1, 1]
        _, firsts, dots, sizes = np.unique(
            cells, return_index=True, return_inverse=True, return_counts=True
        )
        largest_first = np.argsort(-sizes, kind="stable")  # So that small dots are drawn on top.
        found = group_episodes(sample, subject.embedding, seed=subject.seed)
        names = [
            f"Group {number}: {', '.join(map(label_text, typical[:2])) or 'nothing special'}"
            for number, typical in enumerate(found.typical, 1)
        ]
        colourings = {"group of similar episodes": Colouring(names, found.of_episode)}
        for name, groups in subject.privacy.attributes.items():
            colourings[name] = groups._replace(codes=groups.codes[self._shown])
        brief = Colouring([name.partition(":")[0] for name in names], found.of_episode)
        return {
            "x": rounded(points[firsts[largest_first], 0], 4),
            "y": rounded(points[firsts[largest_first], 1], 4),
            "dot": np.argsort(largest_first)[dots].tolist(),
            "colourings": colourings_part(colourings),
            "regions": regions_part(points, brief),
        }
