"""The search as a whole, against the scripted endpoint."""

import asyncio
import itertools
import re
import threading

from scripted import SEED, block, decisions, level_in, set_level, text_of

import evo2


def is_reflection(body):
    return "# Your job: reflect" in text_of(body)


def test_the_search_climbs_and_the_test_confirms_it(project, server):
    project.tasks(80)
    server.evolver = lambda body: set_level(body, level_in(body) + 1)
    status = evo2.search(project.recipe, "budget.proposals=5", out=project.out)
    assert status["finished"] and status["test"]["best"] == 1 and status["test"]["significant"]
    assert len(status["best"]["lineage"]) == 3


def test_the_reflector_revises_then_keeps(project, server):
    def evolver(body):
        if not is_reflection(body):
            return block("    return", "    assert LEVEL > 1, 'TOO LOW'\n    return")
        return "Action: keep" if level_in(body) == 4 else "Action: revise\n" + set_level(body, 4)

    server.evolver = evolver
    status = evo2.search(
        project.recipe, "budget.proposals=3", "search.reflect=true", out=project.out
    )
    edit, revision, keep = decisions(project.out)
    assert [d.action for d in (edit, revision, keep)] == ["edit", "revise", "keep"]
    assert revision.parent == edit.child and revision.gain == 1 and keep.gain == 0
    assert all(part in server.asked("evolver")[1] for part in ("Before the edit", "Error: TOO LOW"))
    assert status["best"]["id"] == revision.child


def test_the_reflector_grafts_from_another_branch_across_files(project, server):
    project.tasks(60)
    project.harness("EVEN = False\n", "even.py")
    project.harness("ODD = False\n", "odd.py")
    project.harness("""
from even import EVEN
from odd import ODD
def solve(task, model):
    return model(f"level {4 * (ODD if int(task.input[5:]) % 2 else EVEN)}: {task.input}")
""")
    names = itertools.cycle(["EVEN", "ODD"])

    def switch_on(name):
        return block(f"{name} = False", f"{name} = True", f"{name.lower()}.py")

    def evolver(body):
        if not is_reflection(body):
            return switch_on(next(names))
        donor = re.search(r"Donor 1.*?\+(\w+) = True", text_of(body), re.DOTALL)
        return "Action: graft 1\n" + switch_on(donor[1]) if donor else "Action: keep"

    server.evolver = evolver
    settings = "budget.proposals=4", "search.reflect=true", "search.siblings=2"
    status = evo2.search(project.recipe, *settings, out=project.out)
    first, second, *_ = made = decisions(project.out)
    (graft,) = [decision for decision in made if decision.action == "graft" and decision.child]
    assert {graft.parent, graft.donor} == {first.child, second.child}
    assert status["best"]["id"] == graft.child and status["test"]["best"] == 1


def test_a_slow_proposal_holds_up_no_other(project, server):
    project.tasks(60)
    numbers, grandchild = itertools.count(), threading.Event()
    waited = []

    def evolver(body):
        if next(numbers) == 1:
            waited.append(grandchild.wait(60))
        if level_in(body) > 1:
            grandchild.set()
        return set_level(body, level_in(body) + 1)

    server.evolver = evolver
    evo2.search(project.recipe, "budget.proposals=6", "search.concurrency=16", out=project.out)
    assert waited == [True]


def test_a_harmful_edit_is_dropped_early_and_the_seed_stays(project, server):
    project.tasks(200)
    project.harness(SEED.replace("= 1", "= 4"))
    server.evolver = lambda body: set_level(body, 0)
    status = evo2.search(project.recipe, "tasks.test=0.05", out=project.out)
    assert len(decisions(project.out)[0].race) <= 6
    assert status["best"]["id"] == status["seed"] and status["test"]["interval"] == [0, 0]


def test_the_random_control_edits_only_constants(project, server):
    status = evo2.search(
        project.recipe,
        "evolver.kind=random",
        "search.reflect=true",
        "budget.proposals=20",
        out=project.out,
    )
    assert {decision.unit[1] for decision in decisions(project.out)} <= {"LEVEL", "NOTE"}
    assert status["test"]["gain"] > 0 and not server.asked("evolver")


def test_a_closed_model_runs_without_training_also_inside_a_notebooks_loop(project):
    async def cell():
        return evo2.run(project.recipe, out=project.out)

    assert list(asyncio.run(cell())["stages"]) == ["search 1", "confirm", "test"]
    assert "LEVEL = 4" in (project.out / "export/harness/harness.py").read_text()
