"""Group-Evolving Agents: edit the two harnesses that are best and most
unlike the others, and show each the other's failures too."""

import random
from itertools import zip_longest

import numpy as np

from evo2.search.policies.archive import Archive
from evo2.search.policies.policy import Failure

NEIGHBOURS = 4


class Gea(Archive):
    width = 2
    gate = 0.1
    turn = 0

    def parent(self, rng: random.Random) -> str:
        group, self.turn = self._group(), self.turn + 1
        return group[self.turn % len(group)]

    def failures(self, parent: str, rng: random.Random) -> list[Failure]:
        partner = next((node for node in self._group() if node != parent), None)
        theirs = super().failures(partner, rng) if partner else []
        in_turns = zip_longest(super().failures(parent, rng), theirs)
        return [failure for both in in_turns for failure in both if failure]

    def _group(self) -> list[str]:
        if len(nodes := self.nodes) <= 2:
            return nodes
        solved = np.array([[s.get(t, 0) for t in self.suite] for s in map(self.scores, nodes)])
        lengths = np.linalg.norm(solved, axis=1)
        distances = 1 - solved @ solved.T / (np.outer(lengths, lengths) + 1e-8)
        np.fill_diagonal(distances, np.inf)
        novelty = np.sort(distances)[:, : min(NEIGHBOURS, len(nodes) - 1)].mean(axis=1)
        worth = np.array([self.accuracy(node) for node in nodes]) * np.sqrt(novelty.clip(0))
        return [nodes[index] for index in np.argsort(-worth, kind="stable")[:2]]
