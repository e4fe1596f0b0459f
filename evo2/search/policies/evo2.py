"""The default policy: spend each rollout where it may change a decision."""

import random
from collections import Counter
from heapq import nlargest
from itertools import chain, islice
from math import log

from evo2.ledger.records import Decision, Trial
from evo2.search.policies.policy import Failure, Policy
from evo2.search.ratings import met_new_failure

DARING = 0.5  # the scale of Thompson sampling's draws
FOCUS = 2.5  # how much the prompt prefers failures that could go either way
LAP = 3
LONGEST_LAP = 12  # for replays
SHOWN = 4  # of the prompt's tasks in the first lap
POOL = 200  # tasks that races choose from; it moves on by one for every two decisions
JITTER = 0.5
LENGTH = 14  # paid rollouts in a whole race, if a proposal costs as much as two
LEAST_EFFORT = 2
MERGE_LENGTH = 3
CLEAR = 2.2  # standard deviations that end a race early
BAR = -0.15  # the gain that a contender needs; its children will tell more about it
PATIENCE = 12  # tasks on which a child may score exactly as its parent did
FREE_REFLECTIONS = 8


class Evo2(Policy):
    merges = True
    baseline = 32

    def parent(self, rng: random.Random) -> str:
        """Thompson sampling. A rating holds what the node's parent and children scored too."""
        nodes = [*self.tree.roots, *self.tree.contenders]
        return max(nodes, key=lambda node: self.tree.merit(node, rng.gauss(0, DARING)))

    def failures(self, parent: str, rng: random.Random) -> list[Failure]:
        level = self.tree.ratings[parent].level.mean

        def wait(failure: Failure) -> float:
            information = self.tree.odds.forecast(failure.trial.task, level).information
            return float(rng.expovariate(1) / information**FOCUS)

        return sorted(super().failures(parent, rng), key=wait)

    async def race(self, decision: Decision) -> bool:
        assert decision.child
        rng = random.Random(f"{self.settings.seed}/{decision.child}")
        effort = self.racing.effort(decision.child, [Trial(pair.task) for pair in decision.race])
        while tasks := self._next_lap(decision, rng)[: self.settings.race - len(decision.race)]:
            effort += await self.racing.lap(decision, tasks)
            if self.tree.crashed(decision.child) or self._changes_no_score(decision):
                return False
            if (won := self._verdict(decision, effort)) is not None:
                return won
        return not self.tree.crashed(decision.child) and self.tree.advantage(decision) > _bar(
            decision
        )

    def reflects(self, decision: Decision, rng: random.Random) -> bool:
        """On a winner, a crash, or a loser that mended what it aimed at; and only about as often
        as reflecting has won more for its tokens than proposing."""
        won = decision.contends and self.tree.advantage(decision) > 0
        if decision.unit:  # a small model mends nothing
            return won
        aimed = [pair.after > pair.before for pair in decision.race if pair.task in decision.shown]
        if not (won or self.tree.crashed(decision.child) or 2 * sum(aimed) >= max(len(aimed), 1)):
            return False
        made, wins, tokens = Counter[str](), Counter[str](), Counter[str]()
        for past in self.tree.recent:
            made[past.role] += past.done
            wins[past.role] += past.contends and (past.gain or 0) > 0
            tokens[past.role] += past.tokens + past.rollout_tokens
        reflecting, proposing = (
            rng.gammavariate(wins[role] + 1, 1) / (tokens[role] + 1)
            for role in ("reflector", "proposer")
        )
        return made["reflector"] < FREE_REFLECTIONS or reflecting > proposing

    def _verdict(self, decision: Decision, effort: float) -> bool | None:
        """None while it is open. The dearer a new proposal is, the longer this one may run and
        the further it may fall behind."""
        price, bar = self._proposal_price(decision), _bar(decision)
        length = MERGE_LENGTH if decision.role == "merger" else LENGTH * (price / 2) ** 0.3
        slack = max(0.15 + 0.13 * log(price), 0) * max(1 - effort / length, 0)
        if self.tree.advantage(decision) <= bar - slack:
            harmless = decision.paired and all(pair.after >= pair.before for pair in decision.race)
            # Replays cost next to nothing, and a few graded differences can mislead.
            return None if effort < (length if harmless else LEAST_EFFORT) else False
        if decision.paired and not met_new_failure(decision):
            return None
        clear = len(decision.race) >= 8 and self.tree.advantage(decision, -CLEAR) > 0
        has_a_failure = any(pair.after < 1 for pair in decision.race)  # to show to the evolver
        return True if (clear or effort >= length) and has_a_failure else None

    def _changes_no_score(self, decision: Decision) -> bool:
        """Replays are cheap enough to look for a rare gain, but a small model's edits are too."""
        if self.settings.cost or (decision.paired and not decision.unit):
            return False
        common = {trial.task for trial in self.racing.common(decision)}
        patience = PATIENCE // 2 if self.racing.is_idle(decision) else PATIENCE
        same = (pair.after == pair.before for pair in decision.race if pair.task in common)
        return len(common) >= patience and all(same)

    def _proposal_price(self, decision: Decision) -> float:
        """In rollouts: by dollars where both models have a price, else by tokens."""
        budget = self.tree.evaluator.budget
        price = budget.usual("evolver", "tokens") / max(self.tree.ratings[decision.parent].cost, 1)
        if budget.token_price("evolver") and budget.token_price("executor"):
            price *= budget.token_price("evolver") / budget.token_price("executor")
        return min(max(price, 0.25), 64)

    def _next_lap(self, decision: Decision, rng: random.Random) -> list[str]:
        """First what the edit aimed at, then the tasks that tell the most."""
        raced = {pair.task for pair in decision.race}
        known = [trial.task for trial in self.tree.results(decision.parent) if not trial.repeat]
        if not raced:
            tasks = decision.shown[:SHOWN]
            if not set(tasks) & set(known):  # to see whether the child replays its parent
                tasks += self._most_telling(known, decision, rng)[:1]
            others = (
                [task for task in self._pool() if task not in tasks] if len(tasks) < LAP else []
            )
            return tasks + self._most_telling(others, decision, rng)[: LAP - len(tasks)]
        if decision.paired:  # any task may show the difference, and the parent's are free
            size = LAP if decision.rollout_tokens else min(len(raced), LONGEST_LAP)
            spared = {trial.task for trial in self.racing.panel(decision.parent)}
            free = [task for task in rng.sample(known, len(known)) if task not in spared]
            others = self._pool() + self.racing.order[-POOL:]
            tasks = [t for t in free if t not in raced] or [t for t in others if t not in raced]
            return list(dict.fromkeys(tasks))[:size]
        return self._most_telling([t for t in self._pool() if t not in raced], decision, rng)

    def _pool(self) -> list[str]:
        tasks = self.racing.tasks
        start = self.tree.size // 2 % len(tasks) if len(tasks) > POOL else 0
        return list(islice(chain(tasks[start : start + POOL], tasks), min(POOL, len(tasks))))

    def _most_telling(self, tasks: list[str], decision: Decision, rng: random.Random) -> list[str]:
        level, forecast = self.tree.ratings[decision.parent].level.mean, self.tree.odds.forecast
        return nlargest(
            LAP, tasks, key=lambda t: forecast(t, level).information * (1 + JITTER * rng.random())
        )


def _bar(decision: Decision) -> float:
    return 0 if decision.paired else BAR
