"""What the loop asks of a policy."""

import random
from abc import ABC, abstractmethod
from typing import NamedTuple

from evo2.ledger.records import Decision, Trial
from evo2.search.racing import Racing


class Failure(NamedTuple):
    harness: str
    trial: Trial


class Policy(ABC):
    width: int | None = None  # decisions under way at once; None keeps the endpoint busy
    merges = False  # whether edits move to the leader without the evolver
    baseline: int  # tasks that the seed runs first

    def __init__(self, racing: Racing) -> None:
        self.racing, self.tree, self.settings = racing, racing.tree, racing.settings

    @abstractmethod
    def parent(self, rng: random.Random) -> str: ...

    @abstractmethod
    async def race(self, decision: Decision) -> bool:
        """Measure the child, and say whether it becomes a contender."""

    def failures(self, parent: str, rng: random.Random) -> list[Failure]:
        """Those that the evolver may see, the most useful first."""
        results = self.tree.results(parent)
        failed = [Failure(parent, trial) for trial in sorted(results) if results[trial].score < 1]
        return rng.sample(failed, len(failed))

    def reflects(self, decision: Decision, rng: random.Random) -> bool:
        return False
