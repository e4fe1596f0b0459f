"""Rule 3: an outage is not a score."""

import itertools
import os
import signal
import time
from pathlib import Path

import pytest
from scripted import SEED, completion, execute, rows, text_of

import evo2
from evo2.errors import Outage
from evo2.sandbox.process import descendants

CATCHER = """
def solve(task, model):
    try:
        return model(f"level 1: {task.input}")
    except BaseException:
        return "caught"
"""
SCORES = "SELECT harness, task, repeat, score FROM rollouts ORDER BY 1, 2, 3"


def test_twenty_seconds_of_http_500_change_no_score(project, server):
    calm = evo2.search(project.recipe, out=project.folder / "calm")
    numbers, began = itertools.count(), []

    def stormy(body):
        if next(numbers) >= 10 and not began:
            began.append(time.monotonic())
        return (500, b"boom") if began and time.monotonic() < began[0] + 20 else execute(body)

    server.executor = stormy
    storm = evo2.search(project.recipe, "limits.seconds=5", out=project.out)
    assert time.monotonic() - began[0] > 20
    assert rows(project.out, SCORES) == rows(project.folder / "calm", SCORES)
    assert storm["test"] == calm["test"] and calm["test"]["gain"] > 0


@pytest.mark.parametrize(
    "fault",
    [
        (429, b"slow down"),
        (500, b""),
        (200, b"<html>"),
        (200, {"choices": []}),
        (401, b"bad key"),
        (400, b"no credit"),
    ],
)
def test_a_lasting_fault_pauses_even_if_the_harness_catches_errors(project, server, fault):
    project.harness(CATCHER)
    numbers = itertools.count()
    server.executor = lambda body: execute(body) if next(numbers) < 3 else fault
    with pytest.raises(Outage, match=f"HTTP {fault[0]}"):
        evo2.search(project.recipe, "executor.patience=1", out=project.out)
    assert not rows(project.out, "SELECT * FROM rollouts WHERE crashed OR trace LIKE '%caught%'")
    assert len(rows(project.out, "SELECT * FROM calls")) <= 3
    server.executor, server.evolver = execute, lambda body: "No edit."
    assert evo2.search(project.recipe, out=project.out)["finished"]


def test_a_refused_key_pauses_at_once_and_is_not_echoed(project, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    tries = []
    server.executor = lambda body: tries.append(1) or (401, b"wrong key sk-secret")
    with pytest.raises(Outage, match="refused the key") as error:
        evo2.search(project.recipe, "executor.api_key_env=MY_KEY", out=project.out)
    assert len(tries) == 1 and "sk-secret" not in str(error.value)


def test_a_flaky_endpoint_changes_no_score(project, server):
    project.tasks(8)
    numbers = itertools.count()
    server.executor = lambda body: (500, b"") if next(numbers) % 2 else execute(body)
    result = evo2.eval(project.recipe, "tasks.test=0", "search.concurrency=1")
    assert (result["score"], result["crashes"]) == (0.25, 0)


@pytest.mark.parametrize(("status", "error"), [(400, "HTTP 400"), (500, "while others succeed")])
def test_a_request_that_always_fails_is_the_harnesss_fault(project, server, status, error):
    project.tasks(8)
    server.executor = lambda body: (status, b"") if "task 4" in text_of(body) else execute(body)
    result = evo2.eval(project.recipe, "tasks.test=0")
    assert (result["score"], result["crashes"]) == (0.125, 1) and error in result["first_error"]


def test_the_clock_stops_while_a_call_waits(project, server):
    project.tasks(1)
    server.delay = 2.5
    assert evo2.eval(project.recipe, "tasks.test=0", "limits.seconds=1.5")["score"] == 1


def test_a_crash_scores_zero_and_is_shown_to_the_evolver(project, server):
    project.harness(
        SEED.replace("    return", "    assert int(task.input[5:]) % 2, 'EVEN'\n    return")
    )
    evo2.search(project.recipe, "evolver.traces=20", out=project.out)
    assert "AssertionError: EVEN" in server.asked("evolver")[0]
    assert rows(project.out, "SELECT DISTINCT score FROM rollouts WHERE crashed") == [(0,)]


def test_a_reasoning_model_works_as_executor(project, server):
    def reasoner(body):
        for option in ("max_tokens", "temperature"):
            if option in body:
                return 400, {"error": {"message": f"Unsupported parameter: '{option}'"}}
        assert body["max_completion_tokens"] == 50
        text = f"<think>\nmaybe key-99\n</think>\n\n{execute(body)}"
        return 200, completion({"role": "assistant", "content": text}, usage=False)

    server.executor = reasoner
    result = evo2.eval(
        project.recipe, "executor.options={max_tokens: 50, temperature: 0}", split="all"
    )
    assert result["score"] == 0.25 and result["tokens_per_task"] > 0


def kill_the_fork_server():
    """The first Python under bubblewrap. The others are its forks."""
    for pid in descendants(os.getpid())[1:]:
        if Path(f"/proc/{pid}/comm").read_text().startswith("python"):
            return os.kill(pid, signal.SIGKILL)
    raise AssertionError("no fork server")


def kill_bubblewrap():
    os.kill(descendants(os.getpid())[1], signal.SIGKILL)


@pytest.mark.parametrize("kill", [kill_the_fork_server, kill_bubblewrap])
def test_sandboxes_killed_from_outside_are_run_again(project, server, kill):
    project.tasks(8)
    numbers = itertools.count()

    def killer(body):
        if next(numbers) == 0:
            kill()
            time.sleep(0.5)
        return execute(body)

    server.executor = killer
    result = evo2.eval(project.recipe, "tasks.test=0")
    assert (result["score"], result["crashes"], len(server.served)) == (0.25, 0, 8)
    assert descendants(os.getpid()) == [os.getpid()]
