"""Rule 5: gains are paired."""

import itertools
import json
import random
import re

import pytest
from scripted import SEED, TOKENS, block, completion, decisions, level_in, rows, set_level

import evo2

NOISY = SEED.replace("def solve", "import random\ndef solve").replace(
    '{task.input}")', '{task.input} {random.random()} {set(task.input)}")'
)


def test_unchanged_behaviour_gains_exactly_zero_and_is_free(project, server):
    project.harness(NOISY)
    server.executor = lambda body: f"key-{random.randrange(24)}"
    server.evolver = lambda body: block('NOTE = "a"', 'NOTE = "b"')
    status = evo2.search(project.recipe, out=project.out)
    (decision,) = decisions(project.out)
    assert len(decision.race) > 6 and all(pair.before == pair.after for pair in decision.race)
    assert decision.gain == 0 and "changed no request" in decision.refusal
    assert len(set(server.asked("executor"))) == len(server.asked("executor"))
    assert status["tokens"] == TOKENS * len(server.served)
    reported = f"SELECT DISTINCT calls, tokens FROM rollouts WHERE harness = '{decision.child}'"
    assert rows(project.out, reported) == [(1, TOKENS)]


def test_a_majority_vote_gets_different_samples(project, server):
    numbers = itertools.count()
    server.executor = lambda body: str(next(numbers))
    project.harness(
        SEED.replace(
            'return model(f"level {LEVEL}: {task.input}")', "return [model('x') for _ in 'abc']"
        )
    )
    project.tasks(2)
    server.evolver = lambda body: block("for _ in 'abc'", "for _ in 'abcd'")
    evo2.search(project.recipe, "tasks.test=0", out=project.out)
    query = "SELECT trace FROM rollouts WHERE repeat = 0 ORDER BY calls"
    votes = [json.loads(json.loads(trace)["answer"]) for (trace,) in rows(project.out, query)]
    assert all(len(set(vote)) == len(vote) for vote in votes)
    assert len(votes[-1]) == 4 and votes[-1][:3] in votes


def test_replays_count_in_a_harnesss_limits(project, server):
    server.evolver = lambda body: block("    return", "    model('extra')\n    return")
    evo2.search(project.recipe, "limits.tokens=15", out=project.out)
    child = decisions(project.out)[0].child
    assert rows(
        project.out, f"SELECT DISTINCT crashed FROM rollouts WHERE harness = '{child}'"
    ) == [(1,)]


def test_labels_come_from_tasks_that_did_not_select_the_parent(project, server):
    project.tasks(200)
    server.evolver = lambda body: set_level(body, level_in(body) + 2)
    settings = "budget.proposals=2", "search.panel=12", "search.label=true", "tasks.test=0"
    evo2.search(project.recipe, *settings, out=project.out)
    first, second = decisions(project.out)
    assert second.parent == first.child and len(first.panel) == len(second.panel) == 12
    selecting = {pair.task for pair in first.race + first.panel + second.race}
    assert not selecting & {pair.task for pair in second.panel}
    assert second.label == sum(pair.after - pair.before for pair in second.panel) / 12


def test_a_lucky_child_loses_on_fresh_repeats(project, server):
    seen, usual = set(), server.executor

    def lucky_once(body):
        text = body["messages"][0]["content"]
        first = text not in seen
        seen.add(text)
        if "level 4" in text:
            return f"key-{text.split()[-1]}" if first and int(text.split()[-1]) % 8 < 7 else "no"
        return usual(body | {"messages": [{"content": text.replace("level 1", "level 3")}]})

    project.tasks(48)
    server.executor = lucky_once
    status = evo2.search(project.recipe, "tasks.test=0", out=project.out)
    assert decisions(project.out)[0].contends
    assert status["best"]["id"] == status["seed"]


def test_evolver_calls_are_not_replayed_within_a_run(project, server):
    server.evolver = lambda body: "Nothing."
    evo2.search(project.recipe, "budget.proposals=3", "search.siblings=3", out=project.out)
    assert len(server.asked("evolver")) == 3 and len(set(server.asked("evolver"))) == 1


def test_memorising_the_traces_wins_no_race(project, server):
    def memorise(body):
        shown = re.findall(r"Input: task (\d+)", body["messages"][0]["content"])
        known = f"(n := task.input[5:]) in {shown} and 'key-' + n"  # in a form that is not refused
        return block("    return model", f"    return {known} or model")

    server.evolver = memorise
    status = evo2.search(project.recipe, "budget.proposals=2", "evolver.traces=50", out=project.out)
    assert decisions(project.out)[0].gain > 0 and not decisions(project.out)[0].contends
    assert status["best"]["id"] == status["seed"]


@pytest.mark.parametrize(("tasks", "solved"), [(3, 0), (40, 0), (30, 27)])
def test_a_fix_that_only_replays_wins_however_dear_or_few_the_tasks(project, server, tasks, solved):
    def executor(body):
        number = int(body["messages"][0]["content"].split()[-1])
        content = f"key-{number}" + " I think" * (number >= solved)
        usage = {"usage": {"prompt_tokens": 9000, "completion_tokens": 9}}
        return 200, completion({"role": "assistant", "content": content}) | usage

    project.tasks(tasks)
    server.executor = executor
    server.evolver = lambda body: block('input}")', 'input}").split()[0]')
    status = evo2.search(project.recipe, "tasks.test=0", out=project.out)
    assert status["best"]["id"] == decisions(project.out)[0].child
