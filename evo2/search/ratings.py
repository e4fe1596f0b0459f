"""Each harness's level, pooled from its parent, its own rollouts and its children."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from statistics import fmean
from typing import Self

from evo2.ledger.ledger import Ledger
from evo2.ledger.records import Decision
from evo2.search.odds import Odds
from evo2.search.stats import standard_error


@dataclass(frozen=True, slots=True)
class Belief:
    """A normal distribution, in the form in which independent evidence adds up."""

    precision: float = 0
    pull: float = 0  # the mean times the precision

    @classmethod
    def of(cls, mean: float, variance: float) -> Self:
        return cls(1 / variance, mean / variance)

    @property
    def mean(self) -> float:
        return self.pull / self.precision

    @property
    def variance(self) -> float:
        return 1 / self.precision

    def at(self, deviations: float) -> float:
        return self.mean + deviations * sqrt(self.variance)

    def __add__(self, other: "Belief") -> "Belief":
        return Belief(self.precision + other.precision, self.pull + other.pull)

    def __sub__(self, other: "Belief") -> "Belief":
        return Belief(self.precision - other.precision, self.pull - other.pull)


NOTHING = Belief()
USUAL_GAIN = Belief.of(-0.1, 0.6)  # of an edit, in levels; about 0 for one that mostly replays
DOUBT = 0.25  # the variance of a seed's level, and of a stored one
MERGE_DOUBT = 0.1  # what moving an edit adds to the variance of its gain
VOTE = 0.8  # the weight of a child's word on its parent


@dataclass(slots=True)
class Rating:
    inherited: Belief
    cost: float  # tokens for a task
    prior: Belief = USUAL_GAIN  # of the gain
    gain: Belief = USUAL_GAIN  # over the parent
    own: Belief = NOTHING
    heard: Belief = NOTHING  # from children, which are much like their parent
    told: Belief = NOTHING  # to the parent

    @property
    def level(self) -> Belief:
        return self.inherited + self.own + self.heard


class Ratings(dict[str, Rating]):
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.odds = ledger, Odds()

    def __missing__(self, node: str) -> Rating:
        """A node from before a resume."""
        made = self.ledger.made_by(node)
        if made and made.level is None:
            return self.rate(made)
        level, cost = (made.level, made.cost) if made else (0, 0)
        return self.setdefault(node, Rating(Belief.of(level or 0, DOUBT), cost or 0))

    def rate_root(self, node: str, scores: Mapping[str, float], cost: float) -> None:
        self[node].cost = cost
        self.odds.enter(node, scores, 0)

    def rate(self, decision: Decision) -> Rating:
        """Take in all that the child has run. Doing so again replaces what was taken in before."""
        assert decision.child
        parent = self[decision.parent]
        if decision.child not in self:
            self[decision.child] = Rating(parent.level, parent.cost, self._prior(decision))
        rating = self[decision.child]
        base, prior, told = parent.level - rating.told, rating.prior, NOTHING
        scores = scores_of(decision)
        rating.own, rating.gain = NOTHING, prior
        if scores and decision.paired:
            prior = rating.gain = prior + self._paired_gain(decision, base.mean)
            if decision.contends:
                self.odds.enter(decision.child, scores, base.mean + prior.mean)
        elif scores:
            shift, mean, variance = self.odds.surprise(decision.child, scores, base.mean)
            rating.own = Belief.of(base.mean + mean, variance)
            rating.gain = prior + Belief.of(mean, variance + base.variance)
            told = Belief.of(rating.own.mean - prior.mean, variance / VOTE + prior.variance)
            self.odds.enter(decision.child, scores, base.mean + shift)
        rating.inherited = Belief.of(base.mean + prior.mean, base.variance + prior.variance)
        rating.cost = parent.cost if decision.cost is None else decision.cost
        parent.heard, rating.told = parent.heard - rating.told + told, told
        return rating

    def learn_noise(self, decision: Decision) -> None:
        if decision.child and not decision.paired:
            level = self[decision.child].level.mean
            self.odds.learn_noise(decision.child, scores_of(decision), level)

    def _prior(self, decision: Decision) -> Belief:
        if decision.role != "merger" or not decision.donors:
            return Belief(USUAL_GAIN.precision) if decision.paired else USUAL_GAIN
        gains = [self[donor].gain for donor in decision.donors]
        return Belief.of(sum(g.mean for g in gains), sum(g.variance + MERGE_DOUBT for g in gains))

    def _paired_gain(self, decision: Decision, level: float) -> Belief:
        """A shown task's answer may be copied, so mending it counts only if no other has failed."""
        suspect = decision.shown if met_new_failure(decision) else []
        differences = [
            min(after - before, 0) if task in suspect else after - before
            for task, _, before, after in decision.race + decision.panel
        ]
        slope = self.odds.slope(level)
        return Belief.of(fmean(differences) / slope, (standard_error(differences) / slope) ** 2)


def met_new_failure(decision: Decision) -> bool:
    """Whether the child has run a task that its parent failed and its prompt did not show."""
    pairs = decision.race + decision.panel
    return any(pair.before < 1 and pair.task not in decision.shown for pair in pairs)


def scores_of(decision: Decision) -> dict[str, float]:
    return {pair.task: pair.after for pair in decision.race + decision.panel}
