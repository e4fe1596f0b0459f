"""Scores a recipe's harness as it is."""

from statistics import fmean
from typing import Any, Literal

from evo2.errors import Evo2Error
from evo2.ledger.ledger import open_ledger
from evo2.ledger.records import Trial
from evo2.recipe import Recipe
from evo2.rollout.evaluator import affordable
from evo2.rollout.setup import Job, open_evaluator
from evo2.search.stats import estimate

Split = Literal["search", "test", "all"]


async def score(recipe: Recipe, split: Split) -> dict[str, Any]:
    job = Job.read(recipe)
    tasks = {"search": job.tasks.search, "test": job.tasks.test, "all": list(job.tasks.by_id)}[
        split
    ]
    if not tasks:
        raise Evo2Error("The recipe has no test tasks: tasks.test is 0.")
    with open_ledger(None, write=True) as ledger:
        async with open_evaluator(job, ledger) as evaluator:
            await affordable(
                (evaluator.score(job.seed.id, Trial(task)) for task in tasks),
                2 * evaluator.concurrency,
            )
        results = ledger.results(job.seed.id)
        crashes = [trial for trial, result in results.items() if result.crashed]
        first_error = ledger.trace(job.seed.id, crashes[0]).error if crashes else None
    if not results:
        raise Evo2Error("The budget does not pay for one rollout. Raise it.")
    groups = [job.tasks.by_id[trial.task].group for trial in results]
    mean, interval, by_group = estimate([result.score for result in results.values()], groups, 0)
    return {
        "score": mean,
        "n": len(results),
        "interval": list(interval),
        "by_group": by_group,
        "planned": len(tasks),
        "split": split,
        "synthetic": job.tasks.synthetic,
        "crashes": len(crashes),
        "first_error": first_error,
        "tokens_per_task": fmean(result.tokens for result in results.values()),
        "calls_per_task": fmean(result.calls for result in results.values()),
    }
