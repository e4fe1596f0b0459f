"""From a recipe to a working evaluator."""

import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple, Self

from evo2.errors import Evo2Error
from evo2.harness import Harness, is_ignored
from evo2.ledger.ledger import Ledger
from evo2.models.load import open_model
from evo2.recipe import Recipe
from evo2.rollout.budget import Budget
from evo2.rollout.evaluator import Evaluator
from evo2.rollout.gateway import Gateway
from evo2.rollout.rollout import RUNTIME
from evo2.sandbox.bubblewrap import Sandbox
from evo2.tasks.table import GRADERS, grader_file
from evo2.tasks.taskset import TaskSet


class Job(NamedTuple):
    """What a recipe names, read and checked before any model is touched."""

    recipe: Recipe
    seed: Harness
    tasks: TaskSet
    sandbox: Sandbox
    grader: Path | None

    @classmethod
    def read(cls, recipe: Recipe, out: Path | None = None, seed: Harness | None = None) -> Self:
        name = recipe.tasks.grader
        grader = grader_file(name)[0] if name and name not in GRADERS else None
        private = [path.resolve() for path in (recipe.tasks.path, grader, out) if path]
        for path in private:
            inside = path.is_relative_to(recipe.harness) and seed is None
            if inside and not any(map(is_ignored, path.relative_to(recipe.harness).parts)):
                raise Evo2Error(
                    f"{path} lies in the harness folder, where evolved code could read it. "
                    "Give the harness a folder of its own."
                )
        seed = seed or Harness.read(recipe.harness)
        sandbox = Sandbox(recipe.limits, [*private, Path.cwd(), Path.home()])
        return cls(recipe, seed, TaskSet(recipe, sandbox), sandbox, grader)


def need_price(recipe: Recipe, role: str) -> None:
    if recipe.budget.usd and getattr(recipe, role).price is None:
        raise Evo2Error(
            f"budget.usd needs the {role}'s price in dollars for a million tokens: "
            f"set {role}.price.input and {role}.price.output."
        )


@asynccontextmanager
async def open_evaluator(job: Job, ledger: Ledger) -> AsyncIterator[Evaluator]:
    recipe, concurrency = job.recipe, job.recipe.search.concurrency
    need_price(recipe, "executor")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a rollout takes four
    with closing(job.sandbox):
        await job.sandbox.check(RUNTIME)
        ledger.add_harness(job.seed)
        budget = Budget(recipe.budget, ledger)
        async with open_model(recipe.executor, "executor") as model:
            gateway = Gateway("executor", model, recipe.executor, budget, concurrency)
            evaluator = Evaluator(job.tasks, job.sandbox, gateway, concurrency)
            try:
                await evaluator.check_import(job.seed.id)
                yield evaluator
            finally:
                await evaluator.rollouts.cancel()
                await gateway.calls.cancel()
                budget.tick()
