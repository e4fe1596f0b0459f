"""The end of a run: confirm one winner, then open the sealed test for it and the seed."""

from statistics import fmean
from typing import Any

from evo2.hashing import digest
from evo2.ledger.records import Pair, Trial
from evo2.recipe import Search
from evo2.rollout.evaluator import Evaluator, affordable
from evo2.search.policy import CLEAR
from evo2.search.stats import estimate
from evo2.search.tree import Tree, standard_error

FINALISTS = 3
MARGIN = 1.2  # on the test's expected cost
ROUNDS = 5
WAVES = 4


def note_best(tree: Tree, best: str | None = None) -> None:
    """Record the leader, and set aside what it would cost to test it."""
    ledger, evaluator = tree.ledger, tree.evaluator
    best, seed = best or tree.leaders(1)[0], ledger.get("seed")
    if not (tree.results(seed) and tree.results(best)):
        return
    score, gain = fmean(r.score for r in tree.results(seed).values()), tree.value(best)
    ledger.set("best", {"id": best, "score": min(max(score + gain, 0), 1), "gain": gain})
    costs = [
        fmean(r.tokens for r in tree.results(node).values()) for node in dict.fromkeys((seed, best))
    ]
    tasks = len(evaluator.tasks.test) * MARGIN
    paid = ledger.spending().get("executor", {"usd": 0, "tokens": 0})
    slowdown = sum(max(cost / max(costs[0], 1), 1) for cost in costs)
    evaluator.budget.for_test = {
        "tokens": tasks * sum(costs),
        "usd": tasks * sum(costs) * paid["usd"] / max(paid["tokens"], 1),
        "hours": tasks * slowdown * ledger.get("hours_per_rollout", 0),
    }


async def confirm(tree: Tree, settings: Search) -> None:
    """The leaders and the seed run fresh repeats. The worst drops out after each round, but the
    last two go on while it is close."""
    evaluator = tree.evaluator
    scores: dict[str, list[float]] = {node: [] for node in tree.leaders(FINALISTS)}
    repeat = -1 - len(tree.decisions)  # no search uses it, and no earlier confirmation has
    seen = {trial.task for node in scores for trial in tree.evidence(node)}
    tasks = sorted(tree.searched, key=lambda t: (t in seen, digest(settings.seed, repeat, t)))
    tasks = tasks[: ROUNDS * settings.panel]

    async def row(task: str) -> list[float]:
        return [(await evaluator.score(node, Trial(task, repeat))).score for node in scores]

    def standing(node: str) -> float:
        return sum(scores[node]) + tree.value(node) * min(settings.panel, len(tree.searched) / 2)

    while len(scores) > 1:
        batch, tasks = tasks[: settings.panel], tasks[settings.panel :]
        for values in (rows := await affordable(map(row, batch))):
            for node, value in zip(scores, values, strict=True):
                scores[node].append(value)
        first, *_, last = sorted(scores, key=standing, reverse=True)
        gaps = [a - b for a, b in zip(scores[first], scores[last], strict=True)]
        if len(scores) > 2 or not rows or fmean(gaps) > CLEAR * standard_error(gaps):
            del scores[last]
    note_best(tree, *scores)


async def open_test(evaluator: Evaluator) -> None:
    """Each winner that meets the test is one opening, counted before its first rollout."""
    ledger, tasks = evaluator.ledger, evaluator.tasks
    seed, best = ledger.get("seed"), ledger.get("best")["id"]
    openings = list(dict.fromkeys([*ledger.get("openings", []), best]))
    ledger.set("openings", openings)
    await ledger.commit()
    jobs = (evaluator.pair(seed, best, Trial(task)) for task in tasks.test)
    # In waves, so that a budget that runs out leaves whole pairs.
    pairs = await affordable(jobs, at_once=min(len(tasks.test) // WAVES + 1, evaluator.concurrency))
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
