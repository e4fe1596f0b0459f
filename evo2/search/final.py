"""The end of a run: confirm one winner, then open the sealed test for it and the seed."""

import asyncio
from statistics import fmean
from typing import Any

from evo2.hashing import digest
from evo2.ledger.records import Pair, Trial
from evo2.recipe import Search
from evo2.rollout.budget import Amounts
from evo2.rollout.evaluator import Evaluator, affordable
from evo2.search.stats import estimate
from evo2.search.tree import Tree

FINALISTS = 3
MARGIN = 1.2  # on the test's expected cost
SEARCH_WEIGHT = 48  # fresh rollouts that a search's estimate counts as


def note_best(tree: Tree, best: str | None = None) -> None:
    """Record the leader, and set aside what it would cost to test it."""
    ledger, evaluator = tree.ledger, tree.evaluator
    best, seed = best or tree.leaders(1)[0], ledger.get("seed")
    if not (tree.results(seed) and tree.results(best)):
        return
    score, gain = fmean(r.score for r in tree.results(seed).values()), tree.value(best)
    ledger.set("best", {"id": best, "score": min(max(score + gain, 0), 1), "gain": gain})
    tokens = sum(fmean(r.tokens for r in tree.results(node).values()) for node in {seed, best})
    tokens *= len(evaluator.tasks.test) * MARGIN
    paid = ledger.spending().get("executor", {"usd": 0, "tokens": 0})
    reserve: Amounts = {
        "tokens": tokens,
        "usd": tokens * paid["usd"] / max(paid["tokens"], 1),
        "hours": tokens * ledger.get("hours_per_token", 0),
    }
    evaluator.budget.for_test = reserve


async def confirm(tree: Tree, settings: Search) -> None:
    """The leaders and the seed run fresh repeats, and the worst drops out after each round."""
    evaluator, finalists = tree.evaluator, tree.leaders(FINALISTS)
    repeat = -1 - len(tree.decisions)  # no search uses it, and no earlier confirmation has
    seen = {trial.task for node in finalists for trial in tree.evidence(node)}
    tasks = sorted(
        tree.searched, key=lambda task: (task in seen, digest(settings.seed, repeat, task))
    )
    totals = {node: SEARCH_WEIGHT * tree.value(node) for node in finalists}

    async def scores(task: str) -> list[float]:
        results = await asyncio.gather(*(evaluator.score(n, Trial(task, repeat)) for n in totals))
        return [result.score for result in results]

    while len(totals) > 1:
        batch, tasks = tasks[: settings.panel], tasks[settings.panel :]
        for row in await affordable(map(scores, batch)):
            totals = {node: totals[node] + score for node, score in zip(totals, row, strict=True)}
        del totals[min(reversed(totals), key=totals.__getitem__)]
    note_best(tree, *totals)


async def open_test(evaluator: Evaluator) -> None:
    """Each winner that meets the test is one opening, counted before its first rollout."""
    ledger, tasks = evaluator.ledger, evaluator.tasks
    seed, best = ledger.get("seed"), ledger.get("best")["id"]
    openings = list(dict.fromkeys([*ledger.get("openings", []), best]))
    ledger.set("openings", openings)
    await ledger.commit()
    pairs = await affordable(evaluator.pair(seed, best, Trial(task)) for task in tasks.test)
    if pairs:
        ledger.set("test", _summary(evaluator, seed, best, pairs) | {"openings": len(openings)})


def _summary(evaluator: Evaluator, seed: str, best: str, pairs: list[Pair]) -> dict[str, Any]:
    groups = [evaluator.tasks.by_id[pair.task].group for pair in pairs]
    gain = estimate([pair.after - pair.before for pair in pairs], groups, lowest=-1)
    low, high = (0.0, 0.0) if best == seed else gain.interval
    summary = {
        "harness": best,
        "gain": gain.mean,
        "interval": [low, high],
        "significant": low > 0 or high < 0,
        "by_group": gain.by_group,
        "n": len(pairs),
        "planned": len(evaluator.tasks.test),
        "groups": len(set(groups)),
    }
    for name, harness in (("seed", seed), ("best", best)):
        results = [evaluator.results(harness)[Trial(pair.task)] for pair in pairs]
        summary[name] = fmean(result.score for result in results)
        summary[f"{name}_tokens"] = fmean(result.tokens for result in results)
        summary[f"{name}_calls"] = fmean(result.calls for result in results)
    return summary
