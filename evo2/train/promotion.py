"""A new checkpoint replaces the evolver only if it does better on parents that no training has
edited, and on tasks that none has seen."""

from contextlib import suppress
from dataclasses import asdict

from evo2.errors import OutOfBudget
from evo2.ledger.records import Decision
from evo2.recipe import Evolver, Promotion, Recipe
from evo2.search.loop import Search
from evo2.search.setup import open_evolver
from evo2.search.stages import Ending
from evo2.search.tree import Tree
from evo2.train.audition import Outcome, audition, questions, summary, unseen_parents

UNITS = ("tokens", "usd", "hours")
SHARES = {"usable": "usable", "no_op": "no-ops", "keep": "keep"}


async def promote(recipe: Recipe, old: Evolver, tree: Tree) -> Ending:
    """The recipe holds the new checkpoint."""
    new, settings = recipe.need_evolver(), recipe.train.promotion
    if new.adapter == old.adapter:
        return Ending("skipped: there is no new checkpoint")
    before = await _try(old, tree, settings, settings.parents, share=0.5)
    after = await _try(new, tree, settings, len(before), share=1) if before else []
    if not after:
        return Ending("not promoted: no unseen parent, or no budget, was left to try it on")
    was, now = summary(before[: len(after)]), summary(after)
    ahead = (now["best_gain"], now["distinct"]) > (was["best_gain"], was["distinct"])
    wins = ahead and now["distinct"] > 0  # the old one's gain may be below 0
    report = {"promoted": wins, "old": was, "new": now}
    stage, ledger = tree.evaluator.budget.stage, tree.ledger
    ledger.set("promotions", ledger.get("promotions", {}) | {stage: report})
    changes = [
        f"best-of-{settings.replies} gain {was['best_gain']:+.3f} to {now['best_gain']:+.3f}",
        *(f"{name} {was[key]:.0%} to {now[key]:.0%}" for key, name in SHARES.items()),
    ]
    note = f"{'promoted' if wins else 'not promoted'} on {len(after)} parents: {', '.join(changes)}"
    return Ending(note, new.adapter if wins else None)


async def _try(
    evolver: Evolver, tree: Tree, settings: Promotion, most: int, share: float
) -> list[list[Outcome]]:
    """Prompt after prompt, until a share of what the stage has left is spent."""
    budget, tried = tree.evaluator.budget, []
    floors = {unit: (1 - share) * budget.left(unit) for unit in UNITS if unit in budget.caps}
    async with open_evolver(evolver, tree, tree.settings.concurrency) as opened:
        search = Search(tree, opened)
        with suppress(OutOfBudget):
            for asked in (await _questions(search, settings.parents))[:most]:
                if any(budget.left(unit) <= floor for unit, floor in floors.items()):
                    break
                tasks = tree.evaluator.tasks.validation
                tried.append(await audition(search, asked, settings.replies, tasks))
    return tried


async def _questions(search: Search, count: int) -> list[Decision]:
    """The same for both evolvers, and after a resume."""
    ledger, name = search.ledger, f"questions of {search.budget.stage}"
    if ledger.get(name) is None:
        asked = await questions(search, unseen_parents(search.tree, count))
        ledger.set(name, list(map(asdict, asked)))
    return [Decision(**fields) for fields in ledger.get(name)]
