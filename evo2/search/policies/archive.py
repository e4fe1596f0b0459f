"""What the baselines share: one suite of tasks, and an archive of every child that runs."""

from functools import cache
from statistics import fmean

from evo2.ledger.records import Decision, Trial
from evo2.search.policies.policy import Policy
from evo2.search.racing import Racing


class Archive(Policy):
    """By default a child runs the whole suite, which has `search.race` tasks."""

    gate = 0.0  # the score on the first ten tasks that earns the rest

    def __init__(self, racing: Racing) -> None:
        super().__init__(racing)
        self.suite = racing.tasks[: self.settings.race]
        self.baseline, self.scores = len(self.suite), cache(self._scores)
        self.made = {d.child: d for d in self.tree.stored("level IS NOT NULL") if d.child}

    @property
    def nodes(self) -> list[str]:
        """The oldest first."""
        return [*self.tree.roots, *self.made]

    def _scores(self, node: str) -> dict[str, float]:
        results, trials = self.tree.evaluator.results(node), map(Trial, self.suite)
        return {trial.task: results[trial].score for trial in trials if trial in results}

    def accuracy(self, node: str) -> float:
        return fmean(self.scores(node).values() or [0])

    async def race(self, decision: Decision) -> bool:
        assert decision.child
        await self.run(decision, self.suite[:10])
        if self.tree.crashed(decision.child):
            return False
        if self.accuracy(decision.child) >= self.gate:
            await self.run(decision, self.suite)
        return self.keep(decision)

    def keep(self, decision: Decision) -> bool:
        """Archive a child, unless it has only crashed or done as its parent did."""
        assert decision.child
        if not (self.tree.crashed(decision.child) or self.racing.is_idle(decision)):
            self.made[decision.child] = decision
        return decision.child in self.made

    async def run(self, decision: Decision, tasks: list[str]) -> None:
        raced = {pair.task for pair in decision.race}
        if tasks := [task for task in tasks if task not in raced]:
            await self.racing.lap(decision, tasks)
            self.scores(decision.child).update((pair.task, pair.after) for pair in decision.race)
