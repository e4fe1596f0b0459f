"""Rule 4: the test split is sealed."""

import json
import random
import re

import pytest
from scripted import block, cli, rows, tasks_of, text_of

import evo2
from evo2.errors import Evo2Error
from evo2.search.stats import estimate


def numbers_in(texts):
    return {f"t{n}" for text in texts for n in re.findall(r"(?:task |key-)(\d+)", text)}


def test_the_split_follows_groups_whatever_the_seed_order_or_additions(project):
    table = [{"id": n, "input": f"q{n}", "answer": "a", "group": f"g{n // 3}"} for n in range(900)]
    project.rows(table[:600])
    tasks = tasks_of(project.recipe)
    groups = [{tasks.by_id[id].group for id in side} for side in (tasks.search, tasks.test)]
    assert not groups[0] & groups[1] and 0.2 < len(tasks.test) / 600 < 0.4
    project.rows(table[::-1])
    later = tasks_of(project.recipe, "search.seed=5")
    assert set(tasks.test) == set(later.test) & set(tasks.by_id)


def test_a_copy_of_a_search_task_is_never_a_test_task(project):
    project.rows([{"id": n, "input": f"q{n % 30}", "answer": "a"} for n in range(60)])
    tasks = tasks_of(project.recipe)
    inputs = [{tasks.by_id[id].input for id in side} for side in (tasks.search, tasks.test)]
    assert inputs[1] and not inputs[0] & inputs[1]


def test_test_tasks_run_last_for_two_harnesses_and_reach_no_prompt(project, server):
    test = set(tasks_of(project.recipe).test)
    settings = "budget.proposals=5", "search.reflect=true", "evolver.traces=50"
    status = evo2.search(project.recipe, *settings, out=project.out)
    assert numbers_in(server.asked("evolver")) and not numbers_in(server.asked("evolver")) & test
    is_test = [bool(numbers_in([text_of(body)]) & test) for body in server.served]
    assert is_test == sorted(is_test) and sum(is_test) == 2 * len(test)
    tested = {
        h for h, task in rows(project.out, "SELECT harness, task FROM rollouts") if task in test
    }
    assert tested == {status["seed"], status["best"]["id"]} and status["nodes"] > 2
    assert status["test"]["n"] == len(test) and status["test"]["gain"] > 0


def test_eval_leaves_the_test_alone_unless_told(project, server):
    test = set(tasks_of(project.recipe).test)
    assert evo2.eval(project.recipe)["n"] == 24 - len(test)
    assert not numbers_in(server.asked("executor")) & test
    assert evo2.eval(project.recipe, split="test")["n"] == len(test)


def test_openings_are_counted_and_shown(project, server):
    server.evolver = lambda body: block("LEVEL = 1", "LEVEL = 2")
    assert evo2.search(project.recipe, out=project.out)["test"]["openings"] == 1
    server.evolver = lambda body: "harness.py\n```python\nLEVEL = 4\n```"
    assert (
        evo2.search(project.recipe, "budget.proposals=3", out=project.out)["test"]["openings"] == 2
    )
    assert "opened 2 times" in cli("status", project.out).stdout


def test_a_gain_on_search_tasks_alone_is_not_claimed(project, server):
    test = tasks_of(project.recipe).test
    usual = server.executor
    server.executor = lambda body: "no" if numbers_in([text_of(body)]) & set(test) else usual(body)
    done = cli("search", project.recipe, "--out", project.out)
    assert "includes 0" in done.stdout and not evo2.status(project.out)["test"]["significant"]


def test_no_test_split_is_labelled_unsealed(project):
    done = cli("search", project.recipe, "--out", project.out, "tasks.test=0")
    assert "unsealed" in done.stdout and evo2.status(project.out)["test"] is None


def test_an_evolver_trained_on_test_tasks_is_refused(project, server):
    tasks = tasks_of(project.recipe)
    (adapter := project.folder / "adapter").mkdir()
    (adapter / "adapter_model.safetensors").touch()
    (adapter / "trained_on.json").write_text(json.dumps([tasks.hashes[tasks.test[0]]]))
    with pytest.raises(Evo2Error, match="trained on 1 of the run's test tasks"):
        evo2.search(project.recipe, f"evolver.adapter={adapter}", out=project.out)
    assert not server.served


def test_locomo_splits_by_conversation(data):
    path = f"tasks.path={data}/locomo/locomo10.json"
    tasks = tasks_of("locomo", path, "tasks.per_group=null", "tasks.categories=[1,2,3,4,5]")
    groups = [{tasks.by_id[id].group for id in side} for side in (tasks.search, tasks.test)]
    assert (
        len(tasks.by_id) == 1986 and not groups[0] & groups[1] and len(groups[0] | groups[1]) == 10
    )
    contexts = {task.group: task.context for task in tasks.by_id.values()}
    assert sum(map(len, contexts.values())) == 5882


def test_few_groups_give_an_interval_by_task(project):
    project.rows([{"input": f"task {n}", "answer": f"key-{n}", "group": n % 7} for n in range(14)])
    assert "for these groups only" in cli("eval", project.recipe, "--split", "all").stdout


@pytest.mark.parametrize(("groups", "size"), [(10, 20), (40, 1)])
def test_the_interval_covers_the_truth_with_correlated_groups(groups, size):
    rng, covered = random.Random(0), 0
    for _ in range(1000):
        leans = [rng.uniform(-0.3, 0.3) for _ in range(groups)]
        values = [
            (rng.random() < 0.5 + x) - (rng.random() < 0.4) for x in leans for _ in range(size)
        ]
        low, high = estimate(values, [str(i // size) for i in range(len(values))], -1).interval
        covered += low <= 0.1 <= high
    assert 930 <= covered <= 985


def test_mbpp_has_its_official_split(data):
    tasks = tasks_of("mbpp", f"tasks.path={data}/mbpp/sanitized-mbpp.json")
    assert (len(tasks.test), len(tasks.search)) == (257, 170)
    assert all((11 <= int(id) <= 510) == (id in tasks.test) for id in tasks.by_id)


def test_an_official_test_stays_whole_and_its_copies_leave_the_search(project):
    problem = {"code": "def f(): pass", "test_list": ["assert f()"]}
    prompts = {10: "a", 11: "b", 510: "c", 511: "c"}
    project.rows([problem | {"task_id": id, "prompt": text} for id, text in prompts.items()])
    tasks = tasks_of("mbpp", f"tasks.path={project.folder / 'tasks.jsonl'}")
    assert sorted(tasks.test) == ["11", "510"] and tasks.search == ["10"]
    project.tasks(5)
    with pytest.raises(Evo2Error, match="table format has no official split"):
        tasks_of(project.recipe, "tasks.test=official")
