"""Simulated worlds whose true scores are known, built on other lines than the arena's.

A score is a probit of the sum of the harness's tactics, the task's ease and its group's, each
tactic's own effect on that task and that group, and noise. Failures give the proposer no hint.
"""

import json
import random
from dataclasses import dataclass
from functools import cache
from math import sqrt
from statistics import NormalDist

import numpy as np
from simulator import tactics_in

from evo2.tasks.task import Grade

PROBIT = NormalDist().cdf
TASK, GROUP, ON_TASK = 1.0, 0.4, 0.15  # standard deviations


@dataclass
class Landscape:
    seed: int
    tasks: int = 200
    groups: int = 0  # none
    graded: bool = False
    start: float = -0.8
    helpful: float = 0.15  # the share of edits, and of the others, those that harm
    harmful: float = 0.5
    on_group: float = 0.0
    noise: float = 0.6
    rollout_tokens: int = 1000
    proposal_tokens: int = 3000

    def __post_init__(self):
        self.rng = random.Random(self.seed)
        self.group = np.arange(self.tasks) % (self.groups or self.tasks)
        self.ease = self.start + self.spread(np.random.default_rng(self.seed), TASK, GROUP)
        self.tactic = cache(self.tactic)
        self.rows = [
            {"id": n, "input": n, "answer": "1", "group": f"{self.seed}/{self.group[n]}"}
            for n in range(self.tasks)
        ]

    def spread(self, rng, on_task, on_group):
        return rng.normal(0, on_task, self.tasks) + rng.normal(0, on_group, self.tasks)[self.group]

    def tactic(self, name):
        """Its mean effect, and its effect on each task."""
        rng = np.random.default_rng([self.seed, int(name)])
        helps, harms = rng.random() < self.helpful, rng.random() < self.harmful
        effect = rng.exponential(0.2) if helps else -rng.exponential(0.3) * harms
        return effect, (effect + self.spread(rng, ON_TASK, self.on_group)).astype("float32")

    def propose(self, prompt):
        old = tactics_in(prompt)
        new = [*old, str(self.rng.randrange(10**9))]
        if old and self.rng.random() < 0.1:
            new = self.rng.sample(old, len(old) - 1)
        old, new = (f"TACTICS = {json.dumps(names)}" for names in (old, new))
        return f"harness.py\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"

    def execute(self, prompt):
        *names, task = prompt.split()[1:]
        skill = self.skill(names, int(task)) + self.rng.gauss(0, self.noise)
        return str(PROBIT(skill) if self.graded else int(skill > 0))

    def skill(self, names, task):
        return float(self.ease[task] + sum(self.tactic(name)[1][task] for name in names))

    async def grade(self, task, answer):
        return Grade(float(answer), "")

    def truth(self, names):
        """The mean score over endless new tasks in new groups."""
        variance = TASK**2 + GROUP**2 + len(names) * (ON_TASK**2 + self.on_group**2)
        mean = self.start + sum(self.tactic(name)[0] for name in names)
        return PROBIT(mean / sqrt(variance + self.noise**2 + self.graded))
