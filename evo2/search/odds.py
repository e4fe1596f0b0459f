"""What every harness so far has scored on each task, and so what the next one should score.

A harness's *level* shifts the log odds of every task by the same amount; the seed's is about 0.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import exp, log
from typing import NamedTuple

WINDOW = 64  # harnesses that a task remembers
PRIOR = 0.6  # rollouts that the guess for an unseen task is worth
SPREAD = 0.45  # tasks differ in difficulty, so the mean's log odds move less than one task's
SMOOTHING = 0.25
LEAST_NOISE = 0.05


def shifted(score: float, shift: float) -> float:
    """The score whose log odds are higher by `shift`."""
    score, factor = min(max(score, 1e-4), 1 - 1e-4), exp(min(max(shift, -30), 30))
    return score * factor / (score * factor + 1 - score)


class Forecast(NamedTuple):
    score: float
    trust: float  # from 0 for an unknown task to 1

    @property
    def information(self) -> float:
        """Low for a task that all pass, all fail, or nobody has run."""
        return self.score * (1 - self.score) * self.trust


class Surprise(NamedTuple):
    """How far scores lie above their forecasts, in levels."""

    shift: float  # smoothed toward 0
    mean: float
    variance: float


class Record:
    """One task's latest scores, and the levels of the harnesses that earned them."""

    def __init__(self) -> None:
        self.entries: dict[str, tuple[float, float]] = {}
        self.scores = self.levels = 0.0  # sums

    def enter(self, node: str, score: float, level: float) -> None:
        old = self.entries.get(node, (0, 0))
        if node not in self.entries and len(self.entries) == WINDOW:
            old = self.entries.pop(next(iter(self.entries)))
        self.entries[node] = score, level
        self.scores += score - old[0]
        self.levels += level - old[1]


class Odds:
    def __init__(self) -> None:
        self.records: defaultdict[str, Record] = defaultdict(Record)
        self.seed_score = 0.5
        self.errors = self.coin_errors = 2.0  # squared: as seen, and as coin tosses would give
        self.noise = 1.0  # their ratio: less for graded scores and for repeatable replies

    def usual(self, level: float) -> float:
        """The mean score over all tasks."""
        return shifted(self.seed_score, SPREAD * level)

    def slope(self, level: float) -> float:
        """What one more level adds to that."""
        score = self.usual(level)
        return SPREAD * max(score * (1 - score), 0.1)

    def forecast(self, task: str, level: float, without: str = "") -> Forecast:
        record, prior = self.records[task], PRIOR * self.noise
        own_score, own_level = record.entries.get(without, (0, 0))
        count = len(record.entries) - (without in record.entries)
        theirs = (record.levels - own_level) / count if count else level
        score = (record.scores - own_score + prior * self.usual(theirs)) / (count + prior)
        return Forecast(shifted(score, level - theirs), 1 - 1 / (count + prior + 1))

    def surprise(self, node: str, scores: Mapping[str, float], level: float) -> Surprise:
        """The Mantel-Haenszel log odds ratio of a node's scores to the forecasts for a level."""
        above = below = information = 0.0
        for task, score in scores.items():
            expected, trust = self.forecast(task, level, node)
            above += score * (1 - expected) * trust
            below += (1 - score) * expected * trust
            information += expected * (1 - expected) * trust
        shift = log((above + SMOOTHING) / (below + SMOOTHING))
        return Surprise(shift, shift * (1 + SMOOTHING / information), self.noise / information)

    def enter(self, node: str, scores: Mapping[str, float], level: float) -> None:
        for task, score in scores.items():
            self.records[task].enter(node, score, level)

    def learn_noise(self, node: str, scores: Mapping[str, float], level: float) -> None:
        for task, score in scores.items():
            forecast = self.forecast(task, level, node)
            self.errors += (score - forecast.score) ** 2 * forecast.trust
            self.coin_errors += forecast.information
        self.noise = min(max(self.errors / self.coin_errors, LEAST_NOISE), 1)
