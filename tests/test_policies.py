"""The default policy, the baselines and `compare`."""

import itertools
import json
import random
import re
import threading

import pytest
from scripted import SEED, block, cli, decisions, level_in, rows, set_level, wait_until

import evo2
from evo2.errors import Evo2Error
from evo2.ledger.ledger import open_ledger
from evo2.recipe import Sft
from evo2.search.odds import Odds
from evo2.search.policies import POLICIES
from evo2.train.examples import best_replies

SWITCHES = """EVEN = False

ODD = False


def solve(task, model):
    level = 4 * (ODD if int(task.input[5:]) % 2 else EVEN)
    return model(f"level {level}: {task.input} {EVEN} {ODD}")
"""


@pytest.fixture
def switches(project, server):
    """Two edits that each solve half of the tasks."""
    project.tasks(60)
    project.harness(SWITCHES)
    names = itertools.cycle(["EVEN", "ODD"])
    server.evolver = lambda body: block(f"{(name := next(names))} = False", f"{name} = True")
    return "budget.proposals=2", "evolver.traces=0", "search.siblings=2"


def test_edits_that_win_side_by_side_are_merged_without_the_evolver(project, server, switches):
    status = evo2.search(project.recipe, *switches, out=project.out)
    assert status["test"]["best"] == 1 and status["decisions"] == len(server.asked("evolver")) == 2
    with open_ledger(project.out) as ledger:
        assert len(best_replies([ledger], Sft())) == 2
    card = (evo2.export(project.out, out=project.folder / "best") / "README.md").read_text()
    assert "+EVEN = True" in card and "+ODD = True" in card


def test_without_grafts_they_stay_apart(project, switches):
    status = evo2.search(project.recipe, *switches, "search.graft=false", out=project.out)
    assert status["nodes"] == 3 and 0 < status["test"]["best"] < 1


def test_a_late_reply_moves_to_the_new_leader(project, server, switches):
    usual, calls = server.evolver, itertools.count()

    def evolver(body):
        reply = usual(body)
        if next(calls) == 1:
            wait_until(lambda: rows(project.out, "SELECT 1 FROM decisions WHERE level"))
        return reply

    server.evolver = evolver
    evo2.search(project.recipe, *switches, out=project.out)
    first, second = sorted(decisions(project.out), key=lambda decision: decision.level)
    assert second.parent == first.child and second.diff.count("= True") >= 1


def test_the_search_widens_to_fill_a_slow_endpoint(project, server):
    together = threading.Barrier(12, timeout=60)

    def evolver(body):
        together.wait()
        return "Nothing."

    server.evolver = evolver
    settings = "budget.proposals=72", "search.concurrency=12"
    assert evo2.search(project.recipe, *settings, out=project.out)["decisions"] == 72


@pytest.mark.parametrize(("cost", "cheaper"), [(0, False), (0.3, True)])
def test_a_cost_term_prefers_the_cheaper_of_equals(project, server, cost, cheaper):
    project.tasks(60)
    project.harness(SEED.replace("    return", "    model('ponder')\n    return"))
    server.evolver = lambda body: block("    model('ponder')\n", "")
    status = evo2.search(project.recipe, f"search.cost={cost}", out=project.out)
    assert (status["test"]["best_tokens"] == 10) == cheaper and status["test"]["gain"] == 0
    assert ("Tokens count too" in server.asked("evolver")[0]) == cheaper


def test_status_shows_the_front(project, server):
    server.evolver = lambda body: (
        set_level(body, 4) + block("    return", "    model('x')\n    return")
    )
    front = evo2.search(project.recipe, out=project.out)["front"]
    assert [node["tokens"] for node in front] == [10, 20] and front[0]["score"] < front[1]["score"]
    assert re.search(r"10  the seed\n.* 20  the best", cli("status", project.out).stdout)


def test_tasks_that_all_pass_or_all_fail_tell_little():
    odds, rng = Odds(), random.Random(0)
    for node in range(30):
        odds.enter(str(node), {"easy": 1, "hard": 0, "even": rng.random() < 0.5}, 0)
    easy, hard, unseen, even = (
        odds.forecast(task, 0).information for task in ("easy", "hard", "unseen", "even")
    )
    assert max(easy, hard) < unseen < even
    assert odds.surprise("new", {"hard": 1}, 0).shift > odds.surprise("new", {"even": 1}, 0).shift


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_improves_and_resumes(project, server, policy):
    levels = itertools.chain([0, 3, 2], itertools.count(4))
    server.evolver = lambda body: set_level(body, next(levels))
    for proposals in (2, 5):
        settings = f"search.policy={policy}", f"budget.proposals={proposals}"
        status = evo2.search(project.recipe, *settings, out=project.out)
    assert status["decisions"] == 5 and status["test"]["gain"] > 0
    parents = {decision.parent for decision in decisions(project.out)}
    assert policy != "best-of-n" or parents == {status["seed"]}


def test_compare_gives_every_variant_the_same_protocol_and_resumes(project, server):
    server.evolver = lambda body: set_level(body, level_in(body) + 2)
    line = "compare", project.recipe, "--out", project.out, "--vary", "search.policy=best-of-n,sica"
    done = cli(*line, "--seeds", 2, "budget.proposals=2")
    assert "search.policy=sica" in done.stdout and "95% intervals" in done.stdout, done.stderr
    calls = len(server.served)
    facts = json.loads(cli(*line, "--seeds", 2, "budget.proposals=2", "--json").stdout)
    flat, deep = facts["variants"]
    assert len(server.served) == calls and flat["score"] < deep["score"] == 1
    assert deep["difference"]["mean"] == pytest.approx(1 - flat["score"])
    assert [run["test"]["openings"] for run in flat["runs"] + deep["runs"]] == [1] * 4
    assert "search.policy=sica" in (project.out / "comparison.svg").read_text()
    assert "other settings" in cli(*line, "budget.proposals=3").stderr


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        ("search.policy=evo2", "at least two"),
        ("search.policy", "Cannot read"),
        ("search.policy=evo2,{", "Cannot read"),
        ("search.policy=evo2,hmg", "hgm"),
        ("search.reflect=true,True", "the same"),
        ("budget.proposals=1,2", "share `budget`"),
        ("search.seed=1,2", "--seeds"),
    ],
)
def test_a_bad_comparison_is_refused_before_anything_runs(project, server, vary, cause):
    with pytest.raises(Evo2Error, match=cause):
        evo2.compare(project.recipe, vary=vary, out=project.out)
    assert not server.served and not project.out.exists()
