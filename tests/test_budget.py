"""Rule 7: a budget is a cap."""

import itertools
import time

import pytest
from scripted import TOKENS, block, cli, level_in

import evo2
from evo2.errors import Evo2Error
from evo2.search.stages import shares


@pytest.fixture(autouse=True)
def endless_edits(server):
    levels = itertools.count(2)
    server.evolver = lambda body: block(f"LEVEL = {level_in(body)}", f"LEVEL = {next(levels)}")


def test_tokens_cap_both_models_across_resumes_and_leave_room_for_the_test(project, server):
    for cap in (700, 1400):
        settings = f"budget={{tokens: {cap}, proposals: null}}", "search.concurrency=32"
        status = evo2.search(project.recipe, *settings, out=project.out)
        assert 0.7 * cap < TOKENS * len(server.served) == status["tokens"] <= cap
        assert status["test"]["n"] == status["test"]["planned"] and server.asked("evolver")


def test_a_test_that_the_budget_cannot_pay_for_is_cut_and_says_so(project, server):
    project.tasks(100)
    done = cli("search", project.recipe, "--out", project.out, "budget.tokens=200")
    assert TOKENS * len(server.served) <= 200 and "The budget paid for" in done.stdout
    assert evo2.status(project.out)["test"]["n"] >= 2


def test_proposals_count_both_roles(project, server):
    status = evo2.search(
        project.recipe, "budget.proposals=3", "search.reflect=true", out=project.out
    )
    assert status["decisions"] == len(server.asked("evolver")) == 3


def test_dollars_need_prices(project, server):
    settings = ["budget={usd: 0.5, proposals: null}", "executor.price={input: 1000, output: 1000}"]
    with pytest.raises(Evo2Error, match=r"evolver\.price"):
        evo2.search(project.recipe, *settings, out=project.out)
    evo2.search(
        project.recipe, *settings, "evolver.price={input: 5000, output: 0}", out=project.out
    )
    spent = 0.01 * len(server.asked("executor")) + 0.035 * len(server.asked("evolver"))
    assert 0.3 < spent <= 0.5 and evo2.status(project.out)["usd"] == pytest.approx(spent)


def test_hours_end_a_search(project):
    start = time.monotonic()
    status = evo2.search(project.recipe, "budget={hours: 0.001, proposals: null}", out=project.out)
    assert status["finished"] and 0 < status["hours"] * 3600 <= time.monotonic() - start


def test_each_stage_has_a_share():
    plan = ["search 1", "sft 1", "grpo 1", "search 2", "confirm", "test"]
    first, sft, grpo, second, confirm = (shares(plan, stage) for stage in plan[:-1])
    assert (
        first["tokens"]
        == sft["tokens"]
        < grpo["tokens"]
        < second["tokens"]
        < confirm["tokens"]
        == 1
    )
    assert first["hours"] < sft["hours"] and second["proposals"] == 1


def test_proposals_do_not_pile_up_on_the_seed_while_the_first_shows_the_price(project, server):
    usual, calls = server.evolver, itertools.count()
    server.evolver = lambda body: time.sleep(1 if next(calls) == 0 else 0) or usual(body)
    settings = "budget={usd: 0.3, proposals: null}", "executor.price={input: 0, output: 0}"
    status = evo2.search(
        project.recipe, *settings, "evolver.price={input: 5000, output: 0}", out=project.out
    )
    assert status["proposals"] == status["decisions"] == 8
