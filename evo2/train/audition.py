"""Tries an evolver on given parents and tasks. Its edits are scored, but join no tree."""

import random
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any, Literal, NamedTuple

from evo2.errors import Refused, Rejected, TooLong
from evo2.evolver.edits import UNCHANGED
from evo2.hashing import digest, fraction
from evo2.ledger.records import Decision, Trial
from evo2.rollout.evaluator import all_paid
from evo2.search.loop import Search
from evo2.search.tree import Tree

Kind = Literal["usable", "keep", "no_op", "unusable"]
REFLECTING = 4  # one prompt in this many is the reflector's
WAVE = 4  # replies at once; a small model's later ones are steered away from the earlier


class Outcome(NamedTuple):
    kind: Kind
    child: str = ""
    gains: tuple[float, ...] = ()  # by task


def unseen_parents(tree: Tree, count: int) -> list[str]:
    """Harnesses that run and that no prompt has asked to edit. The best come first."""
    leaves = tree.stored("child IS NOT NULL AND child NOT IN (SELECT parent FROM decisions)")
    leaves = [d for d in leaves if d.done and not d.refusal and d.gain is not None]
    leaves.sort(key=lambda d: (not d.contends, -(d.gain or 0)))
    return [d.child for d in leaves if d.child and not tree.crashed(d.child)][:count]


async def questions(search: Search, parents: list[str]) -> list[Decision]:
    """As the search would put them."""
    reflects = search.settings.reflect and search.evolver.settings.kind != "random"
    asked = []
    for number, parent in enumerate(parents, 1):
        rng, made = random.Random(f"{search.settings.seed}/{parent}"), search.ledger.made_by(parent)
        question = search.briefing.propose(parent, rng)
        if reflects and made and made.role != "merger" and number % REFLECTING == 0:
            with suppress(TooLong):
                question = await search.briefing.reflect(made, rng)
        asked.append(Decision(question.role, search.budget.stage, parent))
        search.editing.pose(asked[-1], question)
    return asked


async def audition(
    search: Search, asked: Decision, replies: int, tasks: list[str]
) -> list[Outcome]:
    """Replies and rollouts are stored, so a repeat costs nothing."""
    model, request = search.evolver.model, search.ledger.request(asked.request)
    if "distinct" in request:
        request["distinct"] = f"{asked.request}/{request['distinct']}"

    async def answer(number: int) -> Decision:
        seed = {"seed": int(fraction(asked.request, number) * 2**31)}
        key = digest("audition", model.weights, asked.request, number)
        own = request | seed if search.evolver.in_process else request
        try:
            reply, _ = await search.evolver.gateway.call(key, own)
        except Rejected:
            return replace(asked, reply="", finish_reason="length")
        return replace(asked, reply=reply.text, finish_reason=reply.finish_reason)

    answers = []
    for start in range(0, replies, WAVE):
        answers += await all_paid([answer(n) for n in range(start, min(start + WAVE, replies))])
    return await all_paid([_judge(search, one, list(map(Trial, tasks))) for one in answers])


async def _judge(search: Search, decision: Decision, trials: list[Trial]) -> Outcome:
    evaluator = search.tree.evaluator
    try:
        child = search.editing.child_of(decision, salvage=True)
    except Refused as refused:
        return Outcome("no_op" if str(refused) == UNCHANGED else "unusable")
    if child.id == decision.parent:
        return Outcome("keep")
    evaluator.guests[child.id] = child
    pairs = await evaluator.pairs(decision.parent, child.id, trials)
    if all(evaluator.results(child.id)[trial].crashed for trial in trials):
        return Outcome("unusable")
    if evaluator.behave_alike(decision.parent, child.id, trials):
        return Outcome("no_op")
    return Outcome("usable", child.id, tuple(pair.after - pair.before for pair in pairs))


def best_gain(outcomes: list[Outcome]) -> float:
    """What a search would get from these replies. Half of the tasks choose an edit, or the parent,
    and the other half score it, and then the other way round. So luck earns nothing."""
    edits = [outcome.gains for outcome in outcomes if outcome.gains]

    def scored(half: int) -> float:
        chosen = max(edits, key=lambda gains: sum(gains[half::2]), default=())
        return fmean(chosen[1 - half :: 2]) if sum(chosen[half::2]) > 0 else 0.0

    return (scored(0) + scored(1)) / 2


def summary(prompts: list[list[Outcome]]) -> dict[str, Any]:
    """Shares are of all replies. `distinct` counts a prompt's identical edits once."""
    outcomes = [outcome for replies in prompts for outcome in replies]
    gains = [fmean(outcome.gains) for outcome in outcomes if outcome.gains]
    kinds = [outcome.kind for outcome in outcomes]
    distinct = sum(len({o.child for o in replies if o.child}) for replies in prompts)
    return {kind: kinds.count(kind) / len(kinds) for kind in ("usable", "keep", "no_op")} | {
        "distinct": distinct / len(kinds),
        "mean_gain": fmean(gains) if gains else 0.0,
        "best_gain": fmean(map(best_gain, prompts)),
        "prompts": len(prompts),
    }
