"""The tree of harnesses. The ledger holds all of it; this holds the part that is in play."""

import random
from collections import deque
from functools import lru_cache
from statistics import fmean

from evo2.ledger.records import Decision, Result, Trial
from evo2.recipe import Search
from evo2.rollout.evaluator import Evaluator
from evo2.search.ratings import Ratings

CONTENDERS = 32
RECENT = 256  # decisions
REFRESHED = 8  # contenders that are rated again after each decision


class Tree:
    def __init__(self, evaluator: Evaluator, settings: Search) -> None:
        self.evaluator, self.ledger, self.settings = evaluator, evaluator.ledger, settings
        self.searched = set(evaluator.tasks.search)
        self.seed: str = self.ledger.get("seed")
        self.roots = self.ledger.roots()
        self.size = self.ledger.count("decisions")
        self.recent = deque(self.ledger.decisions("id > ? ORDER BY id", self.size - RECENT), RECENT)
        self.contenders: dict[str, Decision] = {}  # the best children that won their races
        self.ratings = Ratings(self.ledger)
        self.odds = self.ratings.odds
        self.ancestors = lru_cache(CONTENDERS)(self._ancestors)
        self.rate_roots()
        self._recall()

    def _recall(self) -> None:
        """Rate the latest edits and the best ones again, oldest first."""
        best = self.ledger.decisions("child = ?", self.ledger.get("best", {}).get("id"))
        best += self.ledger.decisions(
            """id IN (SELECT id FROM decisions WHERE coalesce(level, label) IS NOT NULL
                      AND child IS NOT NULL ORDER BY level DESC, id DESC LIMIT ?)""",
            CONTENDERS,
        )
        edits = [d for _, d in sorted({d.id: d for d in (*best, *self.recent)}.items())]
        edits = [d for d in edits if (d.done or d.contends) and not self.crashed(d.child)]
        for decision in edits:
            self.ratings.rate(decision)
            self.ratings.learn_noise(decision)
        for decision in edits:  # again, now that later edits have told how hard its tasks are
            if decision.contends:
                self.ratings.rate(decision)
                self.admit(decision)

    def rate_roots(self) -> None:
        for root in self.roots:
            if results := self.results(root):
                scores = {trial.task: result.score for trial, result in results.items()}
                self.ratings.rate_root(root, scores, fmean(r.tokens for r in results.values()))
                if root == self.seed:
                    self.odds.seed_score = (sum(scores.values()) + 0.5) / (len(scores) + 1)

    def dice(self) -> random.Random:
        return random.Random(f"{self.settings.seed}/{self.size}")

    def add(self, decision: Decision) -> None:
        self.ledger.save(decision)
        self.recent.append(decision)
        self.size += 1

    def stored(self, where: str, *arguments: object) -> list[Decision]:
        """Decisions in order, as the objects that are in play where there are any."""
        live = {d.id: d for d in (*self.recent, *self.contenders.values())}
        found = self.ledger.decisions(f"{where} ORDER BY id", *arguments)
        return [live.get(decision.id, decision) for decision in found]

    def admit(self, decision: Decision) -> None:
        """Make a rated child a contender. The weakest makes room."""
        assert decision.child
        decision.level = self.ratings[decision.child].level.mean
        self.ledger.save_level(decision)
        self.contenders[decision.child] = decision
        if len(self.contenders) > CONTENDERS:
            del self.contenders[min(self.contenders, key=self.merit)]

    def learn(self, finished: Decision) -> None:
        """Its scores say how hard the leaders' tasks were, so they are rated again."""
        self.ratings.learn_noise(finished)
        leaders = sorted(self.contenders, key=self.merit)[-REFRESHED:]
        for decision in sorted((self.contenders[node] for node in leaders), key=lambda d: d.id):
            decision.level = self.ratings.rate(decision).level.mean
            self.ledger.save_level(decision)

    def results(self, node: str) -> dict[Trial, Result]:
        """On search tasks, without the repeats that confirm a winner."""
        return {
            trial: result
            for trial, result in self.evaluator.results(node).items()
            if trial.task in self.searched and trial.repeat >= 0
        }

    def crashed(self, node: str | None) -> bool:
        """Whether it has never given an answer."""
        return not node or all(result.crashed for result in self.evaluator.results(node).values())

    def has_won(self, node: str) -> bool:
        """Whether it is a root, or has ever been a contender."""
        made = None if node in self.contenders else self.ledger.made_by(node)
        return made is None or made.contends

    def score(self, node: str, deviations: float = 0) -> float:
        """The expected mean score, or a bound on it."""
        return self.odds.usual(self.ratings[node].level.at(deviations))

    def charge(self, node: str) -> float:
        """The score that the node's tokens are worth to the user."""
        return self.settings.cost * self.ratings[node].cost / max(self.ratings[self.seed].cost, 1)

    def merit(self, node: str, deviations: float = 0) -> float:
        return self.score(node, deviations) - self.charge(node)

    def advantage(self, decision: Decision, deviations: float = 0) -> float:
        """The child's gain less its added charge, in levels."""
        assert decision.child
        slope = self.odds.slope(self.ratings[decision.parent].level.mean)
        added = self.charge(decision.child) - self.charge(decision.parent)
        return self.ratings[decision.child].gain.at(deviations) - added / slope

    def ranked(self, deviations: float = 0) -> list[str]:
        """Roots and contenders, the best first."""
        nodes = [*self.roots, *self.contenders]
        return sorted(nodes, key=lambda node: -self.merit(node, deviations))

    def donors(self, node: str) -> list[Decision]:
        """Edits that helped on other branches, the best first."""
        others = [
            decision
            for other, decision in self.contenders.items()
            if other not in self.ancestors(node) and decision.parent != node
            if decision.role != "merger" and self.advantage(decision) > 0
        ]
        return sorted(others, key=self.advantage, reverse=True) if self.settings.graft else []

    def sources(self, node: str) -> set[str]:
        """The node, and the recent ones that it descends from or has taken an edit from."""
        nodes = {node}
        for edit in reversed(self.recent):
            if edit.child in nodes:
                merged = edit.donors if edit.role == "merger" else []
                nodes.update(filter(None, (edit.parent, edit.donor, *merged)))
        return nodes

    def _ancestors(self, node: str) -> set[str]:
        """With the node itself, and no further back than the oldest contender."""
        oldest, nodes = min((d.id for d in self.contenders.values()), default=0), {node}
        while (made := self.ledger.made_by(node)) and made.id > oldest:
            nodes.add(node := made.parent)
        return nodes
