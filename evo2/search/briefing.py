"""Chooses what the evolver is shown. It reads search tasks only."""

import random
from dataclasses import replace
from typing import Any, NamedTuple

from evo2.evolver.evolver import Evolver
from evo2.evolver.prompts import Attempt, Brief, Case
from evo2.evolver.units import Unit
from evo2.harness import Harness
from evo2.ledger.records import Decision, Role, Trial
from evo2.models.model import Request
from evo2.search.racing import Racing
from evo2.search.tree import Tree

TRIED = 8
DONORS = 2
WIN = 5  # working edits that a winning one is worth
PRIOR_EDITS = 6
EDIT_TOKENS = 50  # the cost of sampling a line from a cached prompt


class Question(NamedTuple):
    role: Role
    parent: str
    request: Request
    unit: Unit | None
    donors: list[Decision]


class Briefing:
    def __init__(self, tree: Tree, evolver: Evolver, racing: Racing) -> None:
        self.tree, self.evolver, self.racing, self.ledger = tree, evolver, racing, tree.ledger
        self.evaluator, self.tasks = tree.evaluator, tree.evaluator.tasks

    def propose(self, parent: str, rng: random.Random) -> Question:
        hidden, results = self._hidden(parent), self.tree.results(parent)
        failures = sorted(t for t in results if results[t].score < 1 and t.task not in hidden)
        # Siblings in time see the same traces, so that the server's prefix cache holds them.
        steady = random.Random(f"{parent}/{len(self.tree.tried[parent]) // 32}")
        picker = steady if self.evolver.by_unit else rng
        shown = picker.sample(failures, min(len(failures), self.evolver.settings.traces))
        cases = [Case(self.tasks.by_id[t.task].input, self._attempt(parent, t)) for t in shown]
        unit, hint = self._choose_unit(parent, rng) if self.evolver.by_unit else None, None
        if unit and shown:
            near_misses = [trial for trial in failures if results[trial].score > 0]
            hint = self.ledger.trace(parent, rng.choice(near_misses or failures))
        question = self._question(parent, unit, cases=cases, hint=hint)
        if unit and self.evolver.in_process:
            question.request["distinct"] = f"{unit.name}={unit.value}"
        return question

    def reflect(self, subject: Decision, rng: random.Random) -> Question:
        """Show the tasks that the edit broke and fixed most, in turns."""
        assert subject.child
        hidden = self._hidden(subject.child)
        pairs = [pair for pair in subject.race + subject.panel if pair.task not in hidden]
        pairs.sort(key=lambda pair: pair.after - pair.before)
        in_turns = dict.fromkeys(
            pair for ends in zip(pairs, pairs[::-1], strict=True) for pair in ends
        )
        cases = [
            Case(
                self.tasks.by_id[task].input,
                self._attempt(subject.child, Trial(task, repeat)),
                self._attempt(subject.parent, Trial(task, repeat)),
            )
            for task, repeat, _, _ in list(in_turns)[: self.evolver.settings.traces]
        ]
        donors, unit = self.tree.donors(subject.child, DONORS), None
        if self.evolver.by_unit:
            donors = [donor for donor in donors if donor.unit][:1]
            wanted = (donors[0] if donors and rng.random() < 0.5 else subject).unit
            units = self.evolver.units(self.ledger.harness(subject.child))
            unit = next((u for u in units if [u.file, u.name] == wanted), rng.choice(units))
            donors = [donor for donor in donors if donor.unit == [unit.file, unit.name]]
        return self._question(subject.child, unit, cases=cases, donors=donors, subject=subject)

    def check(self, harness: Harness) -> None:
        """Raise unless the evolver could be asked to edit this harness."""
        units = self.evolver.units(harness) if self.evolver.by_unit else []
        longest = max(units, key=lambda unit: len(unit.head or ""), default=None)
        self.evolver.prompt(self._brief(harness, longest))

    def again(self, decision: Decision, rng: random.Random) -> Question:
        if decision.role == "proposer":
            return self.propose(decision.parent, rng)
        return self.reflect(self.tree.made_by[decision.parent], rng)

    def _question(self, parent: str, unit: Unit | None, **shown: Any) -> Question:
        tried = [d for d in self.tree.tried[parent] if d.done and d.action != "keep"]
        tried = [d for d in tried if unit is None or d.unit == [unit.file, unit.name]]
        brief = self._brief(self.ledger.harness(parent), unit)
        brief = replace(brief, tried=tried[-TRIED:], **shown)
        role: Role = "reflector" if brief.subject else "proposer"
        return Question(role, parent, self.evolver.prompt(brief), unit, brief.donors)

    def _brief(self, harness: Harness, unit: Unit | None) -> Brief:
        limits, executor = self.evaluator.sandbox.limits, self.evaluator.gateway.model
        return Brief(
            harness, self.tasks.description, limits, executor.can_prefill, [], [], unit=unit
        )

    def _hidden(self, parent: str) -> set[str]:
        """A trace gives its answer away, so the panel that will label the edit is not shown."""
        panel = {trial.task for trial in self.racing.panel(parent)}
        return panel if len(panel) < len(self.tree.searched) else set()

    def _attempt(self, harness: str, trial: Trial) -> Attempt:
        score = self.evaluator.results(harness)[trial].score
        return Attempt(score, self.ledger.trace(harness, trial))

    def _edits_of(self, unit: Unit) -> list[Decision]:
        return [d for d in self.tree.decisions if d.unit == [unit.file, unit.name]]

    def _works(self, edit: Decision) -> bool:
        results = self.evaluator.results(edit.child).values() if edit.child else ()
        return not all(result.crashed for result in results)

    def _cost(self, unit: Unit) -> int:
        """Tokens spent on a unit, plus a prior. Edits of what `solve` returns mostly replay."""
        prior = PRIOR_EDITS * EDIT_TOKENS * (1 if unit.name == "solve" else 5)
        return prior + sum(edit.rollout_tokens + EDIT_TOKENS for edit in self._edits_of(unit))

    def is_costly(self, unit: Unit) -> bool:
        return self._cost(unit) > 2 * EDIT_TOKENS * (len(self._edits_of(unit)) + PRIOR_EDITS)

    def _choose_unit(self, parent: str, rng: random.Random) -> Unit:
        """Favour the units that have given the most working edits, and wins, for their cost."""

        def promise(unit: Unit) -> float:
            edits = self._edits_of(unit)
            worth = sum(self._works(edit) for edit in edits)
            worth += WIN * sum((edit.label or 0) > 0 for edit in edits)
            return ((worth + 1) / self._cost(unit)) ** 2

        units = self.evolver.units(self.ledger.harness(parent))
        return rng.choices(units, [promise(unit) for unit in units])[0]
