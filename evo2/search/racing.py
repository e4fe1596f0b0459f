"""Measures a child against its parent: first a race, then a panel if it wins."""

import time
from collections.abc import Collection

from evo2.hashing import digest
from evo2.ledger.records import Decision, Trial, mean_gain
from evo2.recipe import Search
from evo2.rollout.evaluator import affordable
from evo2.search import policy
from evo2.search.final import note_best
from evo2.search.tree import Tree

LAPS = (2, 4, 6)  # tasks in the first laps; later ones take LAP
LAP = 12


class Racing:
    def __init__(self, tree: Tree, settings: Search) -> None:
        self.tree, self.evaluator, self.settings = tree, tree.evaluator, settings
        self.order = sorted(tree.searched, key=lambda task: digest(settings.seed, task))
        self.panel_size = max(1, min(settings.panel, len(self.order) // 3))

    def panel(self, parent: str, raced: Collection[str] = ()) -> list[Trial]:
        """A uniform sample of tasks that did not select the parent, which siblings share.
        Where too few are left, the rest are repeats that the parent has not been judged on."""
        evidence = self.tree.evidence(parent)
        used = {trial.task for trial in evidence}.union(raced)
        fresh = 1 + max((trial.repeat for trial in evidence), default=0)
        # From the end of the order, since races start at its front.
        tasks = sorted(self.order, key=lambda task: task not in used)[-self.panel_size :]
        return [Trial(task, fresh if task in used else 0) for task in tasks]

    async def baseline(self, seed: str) -> None:
        """Run the seed on a few tasks: to see that it works, how fast, and for the first traces."""
        results, start = self.evaluator.results(seed), time.monotonic()
        known = len(results)
        await self.evaluator.check_seed(seed, [Trial(task) for task in self.order])
        note_best(self.tree)
        trials = map(Trial, self.order[: self.panel_size])
        await affordable(self.evaluator.score(seed, trial) for trial in trials)
        if not known:
            hours = (time.monotonic() - start) / 3600
            self.tree.ledger.set("hours_per_rollout", hours / len(results))
        note_best(self.tree)

    async def race(self, decision: Decision) -> bool:
        """Run laps until the policy has a verdict. Tasks that the parent has run come first."""
        assert decision.child
        known, panel = self.evaluator.results(decision.parent), set(self.panel(decision.parent))
        trials = [trial for trial in map(Trial, self.order) if trial not in panel] or list(panel)
        trials = sorted(trials, key=lambda trial: trial not in known)[: self.settings.race]
        laps, count = iter(LAPS), 0
        while True:
            count += next(laps, LAP)
            decision.race = await self.evaluator.pairs(
                decision.parent, decision.child, trials[:count]
            )
            self._record(decision)
            results = [self.evaluator.results(decision.child)[t] for t in trials[:count]]
            differences = [pair.after - pair.before for pair in decision.race]
            if all(result.crashed for result in results) or (
                decision.unit and policy.gives_up(differences, self.changed(decision))
            ):
                return False
            paid = sum(result.paid_tokens > 0 for result in results)
            won = policy.verdict(differences, paid, last=count >= len(trials))
            if won is not None:
                return won

    async def label(self, decision: Decision, panel: list[Trial] | None = None) -> None:
        assert decision.child
        panel = panel or self.panel(decision.parent, [pair.task for pair in decision.race])
        decision.panel = await self.evaluator.pairs(decision.parent, decision.child, panel)
        if self.changed(decision):
            decision.label = mean_gain(decision.panel)
            self.tree.contenders.add(decision.child)
        self._record(decision)

    def changed(self, decision: Decision) -> int:
        """Rollouts in which the child's requests or answer differ from the parent's."""
        assert decision.child
        before, after = map(self.evaluator.results, (decision.parent, decision.child))
        trials = [Trial(pair.task, pair.repeat) for pair in decision.race + decision.panel]
        return sum(before[trial].behaviour != after[trial].behaviour for trial in trials)

    def _record(self, decision: Decision) -> None:
        assert decision.child
        decision.gain = mean_gain(decision.race + decision.panel)
        results = self.evaluator.results(decision.child).values()
        decision.rollout_tokens = sum(result.paid_tokens for result in results)
        self.tree.ledger.save(decision)
