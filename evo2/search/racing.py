"""Runs a child on tasks, and records how it compares with its parent."""

import time
from collections.abc import Collection
from itertools import islice
from statistics import fmean

from evo2.hashing import digest
from evo2.ledger.records import Decision, Pair, Trial, mean_gain
from evo2.rollout.evaluator import affordable
from evo2.search.best import note_best
from evo2.search.tree import Tree

REPLAYED = 0.2  # the effort of a rollout with no paid call


class Racing:
    def __init__(self, tree: Tree, labels: bool) -> None:
        self.tree, self.evaluator, self.settings = tree, tree.evaluator, tree.settings
        self.order = sorted(tree.searched, key=lambda task: digest(self.settings.seed, task))
        self.panel_size = max(1, min(self.settings.panel, len(self.order) // 3))
        # Races leave the end of the order alone, for panels and for confirming the winner.
        spared = min(self.panel_size * (2 if labels else 1), len(self.order) // 3)
        self.tasks = self.order[: len(self.order) - spared]
        self.labels = labels

    async def baseline(self, count: int) -> None:
        """Run the seed on a few tasks: to see that it works, how fast, and for the first traces."""
        seed, start = self.tree.seed, time.monotonic()
        known = len(self.evaluator.results(seed))
        await self.evaluator.check_seed(seed, list(map(Trial, self.order)))
        self.tree.rate_roots()
        note_best(self.tree)
        await affordable(self.evaluator.score(seed, Trial(task)) for task in self.tasks[:count])
        if not known:
            hours = (time.monotonic() - start) / 3600
            self.tree.ledger.set("hours_per_rollout", hours / len(self.evaluator.results(seed)))
        self.tree.rate_roots()
        note_best(self.tree)

    async def lap(self, decision: Decision, tasks: list[str]) -> float:
        """Add tasks to a race. Returns the effort, in paid rollouts.

        A child that mostly replays its parent's calls shares the parent's luck, so both run each
        task. Any other is compared with all that have run the task, and so is one whose parent
        lost, since a loser's own rating is rough."""
        assert decision.child
        trials, before = list(map(Trial, tasks)), self.evaluator.results(decision.parent)
        effort = 0.0
        if not decision.race:
            await self.evaluator.scores(decision.child, trials)
            close = self.settings.cost > 0 or self._replays(decision, trials)
            decision.paired = close and self.tree.has_won(decision.parent)
        if decision.paired:
            effort += sum(trial not in before for trial in trials)
            decision.race += await self.evaluator.pairs(decision.parent, decision.child, trials)
        results = await self.evaluator.scores(decision.child, trials)
        if not decision.paired:
            decision.race += [
                Pair(*trial, self._expected(decision.parent, trial), result.score)
                for trial, result in zip(trials, results, strict=True)
            ]
        self._record(decision)
        return effort + self.effort(decision.child, trials)

    def effort(self, child: str, trials: list[Trial]) -> float:
        results = self.evaluator.results(child)
        return sum(1 if results[trial].paid_tokens else REPLAYED for trial in trials)

    def panel(self, parent: str, seen: Collection[str] = ()) -> list[Trial]:
        """A uniform sample of tasks that did not select the parent, which siblings share.
        Where too few are left, the rest are repeats that the parent has not been judged on."""
        made = self.tree.ledger.made_by(parent)
        selecting = made.race + made.panel if made else []
        used = {pair.task for pair in selecting}.union(seen)
        fresh = 1 + max((pair.repeat for pair in selecting), default=0)
        unused = (Trial(task) for task in reversed(self.order) if task not in used)
        trials = list(islice(unused, self.panel_size))
        again = (Trial(task, fresh) for task in reversed(self.order) if task in used)
        return trials + list(islice(again, self.panel_size - len(trials)))

    def hidden(self, parent: str) -> set[str]:
        """A trace gives its answer away, so the panel that will label the edit is not shown."""
        panel = {trial.task for trial in self.panel(parent)}
        return panel if len(panel) < len(self.tree.searched) else set()

    async def label(self, decision: Decision, panel: list[Trial] | None = None) -> None:
        assert decision.child
        seen = [*decision.shown, *(pair.task for pair in decision.race)]
        panel = panel or self.panel(decision.parent, seen)
        decision.panel = await self.evaluator.pairs(decision.parent, decision.child, panel)
        decision.paired &= self.tree.has_won(decision.parent)
        self._record(decision)
        if not self.is_idle(decision):
            decision.label = mean_gain(decision.panel)

    def common(self, decision: Decision) -> list[Trial]:
        """The child's trials that its parent has run too."""
        before = self.evaluator.results(decision.parent)
        trials = (Trial(pair.task, pair.repeat) for pair in decision.race + decision.panel)
        return [trial for trial in trials if trial in before]

    def is_idle(self, decision: Decision) -> bool:
        """Whether the child has been seen to change no request and no answer."""
        assert decision.child
        common = self.common(decision)
        alike = self.evaluator.behave_alike(decision.parent, decision.child, common)
        unpaired = len(common) < len(decision.race + decision.panel)
        return bool(common) and alike and not (unpaired and decision.rollout_tokens)

    def _expected(self, node: str, trial: Trial) -> float:
        if trial in (results := self.evaluator.results(node)):
            return results[trial].score
        if self.tree.crashed(node):
            return 0
        return self.tree.odds.forecast(trial.task, self.tree.ratings[node].level.mean).score

    def _replays(self, decision: Decision, trials: list[Trial]) -> bool:
        assert decision.child
        before, after = map(self.evaluator.results, (decision.parent, decision.child))
        results = [after[trial] for trial in trials if trial in before]
        paid, all_tokens = sum(r.paid_tokens for r in results), sum(r.tokens for r in results)
        return bool(results) and paid <= all_tokens / 2

    def _record(self, decision: Decision) -> None:
        assert decision.child
        decision.gain = mean_gain(decision.race + decision.panel)
        before, after = self.evaluator.results(decision.parent), self.tree.results(decision.child)
        decision.rollout_tokens = sum(result.paid_tokens for result in after.values())
        decision.cost = fmean(result.tokens for result in after.values())
        if decision.paired:  # tasks differ in length, so the ratio is the steadier measure
            common = self.common(decision)
            if parents := sum(before[trial].tokens for trial in common):
                ratio = sum(after[trial].tokens for trial in common) / parents
                decision.cost = ratio * self.tree.ratings[decision.parent].cost
        if not self.tree.crashed(decision.child):
            self.tree.ratings.rate(decision)
        self.tree.ledger.save(decision)
