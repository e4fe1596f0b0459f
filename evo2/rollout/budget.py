"""One cap on what both models spend, across resumes."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evo2 import recipe
from evo2.errors import OutOfBudget
from evo2.ledger.ledger import Ledger

Amounts = dict[str, float]  # by unit: tokens, usd, hours, proposals
MOST_FOR_TEST = 0.5
UNPRICED = 200_000  # the tokens that a call may take, for all we know before the first reply


class Budget:
    def __init__(self, caps: recipe.Budget, ledger: Ledger) -> None:
        self.caps: Amounts = caps.model_dump(exclude_none=True)
        self.ledger = ledger
        self.stage = ""
        self.shares: Amounts | None = None  # how far this stage may go into what the test leaves
        self.for_test: Amounts = {}
        self.spent = ledger.spent()
        self.observed = ledger.spending()
        self.in_flight: Counter[str] = Counter()
        self.clock = time.monotonic()

    def tick(self) -> None:
        """Count the time since the last tick."""
        self.clock, last = time.monotonic(), self.clock
        self.spent["hours"] += (self.clock - last) / 3600
        self.ledger.set("hours", self.spent["hours"])

    async def keep_time(self) -> None:
        """Store the time spent, and all that is uncommitted, even while nothing is paid for."""
        while True:
            await asyncio.sleep(2)
            self.tick()
            await self.ledger.commit()

    def left(self, unit: str) -> float:
        """What this stage may still spend, after the expected cost of the calls in flight."""
        cap = self.caps.get(unit, float("inf"))
        if self.shares is not None and unit in self.caps:
            cap = self.shares[unit] * (cap - min(self.for_test.get(unit, 0), MOST_FOR_TEST * cap))
        if unit == "hours":
            return cap - self.spent[unit] - (time.monotonic() - self.clock) / 3600
        flying = sum(count * self.usual(role, unit) for role, count in self.in_flight.items())
        return cap - self.spent[unit] - flying

    def check(self, role: str) -> None:
        """Raise unless one more usual call fits."""
        for unit in ("tokens", "usd", "hours"):
            left = self.left(unit)
            if left <= 0 or left < self.usual(role, unit):
                raise OutOfBudget(unit)

    def affords(self, **calls: float) -> float:
        """How many times the stage can still pay for that many usual calls of each role."""
        prices = {
            unit: sum(count * self.usual(role, unit) for role, count in calls.items())
            for unit in ("tokens", "usd")
        } | {"proposals": calls.get("evolver", 0)}
        times = (self.left(unit) / price for unit, price in prices.items() if price)
        return min(times, default=float("inf"))

    def take_proposals(self, wanted: int) -> int:
        self.check("evolver")
        granted = int(min(wanted, self.left("proposals") + 1e-9))
        if granted <= 0:
            raise OutOfBudget("proposals")
        self.spent["proposals"] += granted
        self.ledger.set("proposals", self.spent["proposals"])
        return granted

    @asynccontextmanager
    async def reserve(self, role: str, cautious: bool) -> AsyncIterator[None]:
        while cautious and role not in self.observed and self._could_overrun(self.in_flight[role]):
            await asyncio.sleep(0.01)
        self.check(role)
        self.in_flight[role] += 1
        try:
            yield
        finally:
            self.in_flight[role] -= 1

    def charge(self, role: str, tokens: int, usd: float, calls: int = 1) -> None:
        self.ledger.charge(self.stage, role, tokens, usd, calls)
        self.observed = self.ledger.spending()
        self.spent["tokens"] += tokens
        self.spent["usd"] += usd
        self.tick()

    def _could_overrun(self, unpriced: int) -> bool:
        tight = "usd" in self.caps or (unpriced + 1) * UNPRICED > self.left("tokens")
        return unpriced > 0 and tight

    def token_price(self, role: str) -> float:
        """In dollars."""
        return self.usual(role, "usd") / max(self.usual(role, "tokens"), 1)

    def usual(self, role: str, unit: str) -> float:
        seen = self.observed.get(role)
        return float(seen.get(unit, 0) / max(seen["calls"], 1)) if seen else 0.0
