"""The stages of a run: their shares of the budget, and which are done."""

import asyncio
import ctypes
import gc
import logging
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evo2.ledger.ledger import Ledger
from evo2.recipe import Recipe
from evo2.rollout.budget import Amounts, Budget

log = logging.getLogger("evo2")
WEIGHTS = {"search": 8, "sft": 1, "grpo": 3, "promote": 3}  # SFT takes only time
# More of the hours, since a search's last calls end after its share does.
FOR_CONFIRMING = {"tokens": 0.04, "usd": 0.04, "hours": 0.08, "proposals": 0}
UNFINISHED = "unfinished"  # in a checkpoint's folder: the trainer's state, until the stage ends


class Ending(NamedTuple):
    note: str
    adapter: Path | None = None


def shares(plan: list[str], stage: str) -> Amounts | None:
    """How far into the budget a stage may go. What one leaves passes to the next."""
    if stage == "test":
        return None

    def share(unit: str) -> float:
        kinds = [name.split()[0] for name in plan]
        weights = [WEIGHTS.get(kind, 0) * (kind != "sft" or unit == "hours") for kind in kinds]
        reached = sum(weights[: plan.index(stage) + 1]) / sum(weights)
        return reached * (1 - FOR_CONFIRMING[unit] * (stage != "confirm"))

    return {unit: share(unit) for unit in FOR_CONFIRMING}


def stages_left(ledger: Ledger, recipe: Recipe, plan: list[str]) -> list[str]:
    """A new plan or budget reopens the last search and all that follows it."""
    signature = {"stages": plan, "budget": recipe.budget.model_dump()}
    done = ledger.get("stages", {})
    if ledger.get("plan", signature) != signature:
        done = {stage: entry for stage, entry in done.items() if stage not in plan[-3:]}
        ledger.set("stages", done)
        ledger.set("test", None)
    ledger.set("plan", signature)
    return [stage for stage in plan if stage not in done]


def with_newest_evolver(
    recipe: Recipe, ledger: Ledger, folder: Path, *, promoted: bool = False
) -> Recipe:
    """The recipe with the adapter that the run in `folder` trained last and has not turned down,
    or with the last that it `promoted`."""
    newest = proven = None
    for stage, entry in ledger.get("stages", {}).items():
        if stage.startswith("promote"):
            newest = proven = entry["adapter"] or proven
        newest = entry["adapter"] or newest
    if not (adapter := proven if promoted else newest):
        return recipe
    evolver = recipe.need_evolver().model_copy(update={"adapter": folder / adapter})
    return recipe.model_copy(update={"evolver": evolver})


async def run_stage(
    budget: Budget, folder: Path, stage: str, work: Callable[[], Awaitable[Ending]]
) -> None:
    log.info(f"{stage}: started")
    ledger, budget.stage = budget.ledger, stage
    ledger.set("stage", stage)
    await ledger.commit()
    clock = asyncio.create_task(budget.keep_time())
    try:
        note, adapter = await work()
    finally:
        clock.cancel()
        budget.tick()
    entry = {"note": note, "adapter": adapter and str(adapter.relative_to(folder))}
    ledger.set("stages", ledger.get("stages", {}) | {stage: entry})
    await ledger.commit()
    if adapter:
        shutil.rmtree(adapter / UNFINISHED, ignore_errors=True)
    _release_memory()
    log.info(f"{stage}: {note}")


def _release_memory() -> None:
    """Free the stage's models. glibc would keep their pages for the thread that used them."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
