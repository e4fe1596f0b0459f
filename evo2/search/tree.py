"""The tree of harnesses. It is rebuilt from the ledger, and holds nothing that the ledger lacks."""

from collections import defaultdict
from collections.abc import Callable
from math import sqrt
from statistics import fmean
from typing import NamedTuple

import networkx as nx

from evo2.ledger.records import Decision, Result, Trial
from evo2.rollout.evaluator import Evaluator

USUAL_GAIN = 0.07  # the prior's standard deviation for one edit


class Belief(NamedTuple):
    mean: float
    deviation: float


def standard_error(differences: list[float]) -> float:
    """With one more difference of the typical size, so that it is never 0."""
    mean, n = fmean(differences), len(differences)
    sizes = [abs(difference) for difference in differences if difference]
    typical = fmean(sizes) if sizes else 0.5
    return sqrt(sum((difference - mean) ** 2 for difference in differences) + typical**2) / n


class Tree:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.ledger = evaluator, evaluator.ledger
        self.searched = set(evaluator.tasks.search)
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(self.ledger.harness_ids())
        self.decisions: list[Decision] = []
        self.tried: defaultdict[str, list[Decision]] = defaultdict(list)  # by parent
        self.made_by: dict[str, Decision] = {}
        self._gains: dict[str, tuple[tuple[int, int], Belief]] = {}
        for decision in self.ledger.decisions():
            self.add(decision)
        self.roots: list[str] = [node for node in self.graph if node not in self.made_by]
        self.contenders = {d.child for d in self.decisions if d.child and d.label is not None}

    def add(self, decision: Decision) -> None:
        self.decisions.append(decision)
        self.tried[decision.parent].append(decision)
        self.grow(decision)

    def grow(self, decision: Decision) -> None:
        if decision.child:
            self.made_by[decision.child] = decision
            self.graph.add_edge(decision.parent, decision.child)

    def lineage(self, node: str) -> list[str]:
        """From the node up to its root."""
        nodes = [node]
        while nodes[-1] in self.made_by:
            nodes.append(self.made_by[nodes[-1]].parent)
        return nodes

    def results(self, node: str) -> dict[Trial, Result]:
        """On search tasks, without the repeats that confirm a winner."""
        return {
            trial: result
            for trial, result in self.evaluator.results(node).items()
            if trial.task in self.searched and trial.repeat >= 0
        }

    def evidence(self, node: str) -> dict[Trial, float]:
        """Child minus parent, wherever both have run. This is what selects a node."""
        if node not in self.made_by:
            return {}
        before, after = self.results(self.made_by[node].parent), self.results(node)
        return {
            trial: after[trial].score - before[trial].score for trial in after if trial in before
        }

    def gain(self, node: str) -> Belief:
        """What the edit that made this node is worth, shrunk toward 0."""
        results = self.evaluator.results
        stamp = len(results(node)), len(results(self.made_by[node].parent))
        if node not in self._gains or self._gains[node][0] != stamp:
            belief = Belief(0, USUAL_GAIN)
            if differences := list(self.evidence(node).values()):
                error = standard_error(differences)
                trust = USUAL_GAIN**2 / (USUAL_GAIN**2 + error**2)
                belief = Belief(trust * fmean(differences), error * sqrt(trust))
            self._gains[node] = stamp, belief
        return self._gains[node][1]

    def value(self, node: str, gain: Callable[[str], float] | None = None) -> float:
        """The gain over the root, summed along the lineage."""
        return sum(map(gain or (lambda n: self.gain(n).mean), self.lineage(node)[:-1]))

    def leaders(self, count: int) -> list[str]:
        """The best of the nodes that have run a whole panel, then the roots."""
        ahead = [node for node in sorted(self.contenders) if self.value(node) > 0]
        return sorted(ahead, key=self.value, reverse=True)[:count] + self.roots

    def donors(self, node: str, count: int) -> list[Decision]:
        """The best edits on other branches."""
        own = {*self.lineage(node), *self.roots, *nx.descendants(self.graph, node)}
        others = [other for other in sorted(self.contenders - own) if self.gain(other).mean > 0]
        others.sort(key=lambda other: -self.gain(other).mean)
        return [self.made_by[other] for other in others[:count]]
