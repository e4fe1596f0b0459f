"""`evolver.kind=command`, with shell scripts for agents."""

import json
import os
import re
import shlex
import tempfile
from pathlib import Path

import pytest
from scripted import decisions, rows, tasks_of

import evo2
from evo2.agent.relay import usage
from evo2.errors import Evo2Error

RAISE = "sed -i 's/LEVEL = 1/LEVEL = 3/' harness/harness.py"
CLIENT = """
import json, os, sys, urllib.request
def ask(route="chat/completions", **body):
    body = {"model": "dear", "messages": [{"role": "user", "content": "hi"}]} | body
    try:
        url = f"{os.environ['OPENAI_BASE_URL']}/{route}"
        return urllib.request.urlopen(url, json.dumps(body).encode()).status
    except urllib.error.HTTPError as error:
        return error.code
"""


def python(source):
    return f"python3 -c {shlex.quote(CLIENT + source)}"


def search(project, command, *settings):
    evolver = json.dumps({"kind": "command", "command": command})
    return evo2.search(project.recipe, f"evolver={evolver}", *settings, out=project.out)


@pytest.fixture
def mount():
    """Outside /tmp, which a sandbox has for itself."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def test_a_change_becomes_a_reply_and_a_reflector_keeps_or_revises(project):
    script = f"""
    if grep -q 'job: propose'; then
        {RAISE}; echo 'X = 1' > harness/more.py
        printf 'Hypothesis: low.\\nharness.py\\n```\\nLEVEL = 3\\n```\\n' > reply.md
        touch harness/.hidden; printf '\\377' > harness/binary
    elif grep -q 'Hypothesis: low' history/1/edit.md && [ ! -e history/2 ]; then
        sed -i 's/LEVEL = 3/LEVEL = 4/' harness/harness.py
    fi"""
    status = search(project, script, "search.reflect=true", "budget.proposals=3")
    first, *_ = made = decisions(project.out)
    assert [(d.action, d.refusal) for d in made] == [("edit", ""), ("revise", ""), ("keep", "")]
    assert first.reply.startswith("Hypothesis: low.") and "<<<<<<< SEARCH" in first.reply
    assert re.findall(r"\+\+\+ b/(.*)", first.diff) == ["harness.py", "more.py"]
    assert first.weights == "command evolver" and status["test"]["best"] == 1
    ((stored,),) = rows(project.out, f"SELECT body FROM requests WHERE key = '{first.request}'")
    assert "SEARCH" in stored and "/workspace" not in stored  # as training will ask


def test_the_agent_sees_search_traces_but_no_test_task_and_no_key(project, mount, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    (project.folder / "tasks.jsonl").rename(tasks := mount / "tasks.jsonl")
    (mount / "bin").mkdir()
    look = f"env; cat {tasks} prompt.md traces/*; find history {mount}/run"
    (mount / "bin/look").write_text(f"#!/bin/sh\n({look}) > reply.md")
    (mount / "bin/look").chmod(0o755)
    project.out = mount / "run"
    settings = f"tasks.path={tasks}", f"evolver.mounts=[{mount}]", "evolver.api_key_env=MY_KEY"
    search(project, "look; true", *settings)
    seen, split = decisions(project.out)[0].reply, tasks_of(project.recipe, settings[0])
    numbers = {f"t{number}" for number in re.findall(r"(?:task |key-)(\d+)", seen)}
    assert len(numbers) > 4 and numbers <= set(split.search)
    assert "sk-secret" not in seen and "ledger" not in seen
    assert "/workspace/harness" in seen and "SEARCH" not in seen


def test_the_relay_adds_the_key_counts_tokens_and_keeps_the_network_out(
    project, server, monkeypatch
):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    server.evolver = lambda body: "Hello."
    script = """
image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "link"}}]}]
tools = [{"type": "web_search"}, {"type": "function", "function": {"name": "own"}}]
codes = ask(tools=tools, mcp_servers=[]), ask("files"), ask(messages=image), ask(), ask()
open("reply.md", "w").write(str(codes))"""
    search(project, python(script), "evolver.api_key_env=MY_KEY", "evolver.limits.calls=4")
    (decision,) = decisions(project.out)
    assert decision.reply == "(200, 400, 400, 200, 400)" and decision.tokens == 20
    first = next(body for body in server.served if body["model"] == "evolver")
    assert [tool["type"] for tool in first["tools"]] == ["function"] and "mcp_servers" not in first
    assert "Bearer sk-secret" in server.keys


def test_an_endless_agent_stops_at_the_budget_and_its_calls_are_charged(project, server):
    server.evolver = lambda body: "Hello."
    search(
        project,
        f"for n in 1 2 3; do {python('while True: ask()')} & done; wait",
        "budget.tokens=900",
    )
    ((charged,),) = rows(project.out, "SELECT sum(tokens) FROM spending")
    assert server.asked("evolver") and charged == 10 * len(server.served) <= 900


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        (f"{RAISE}; sleep 60", ""),
        ("echo 'def (' >> harness/harness.py", "syntax error"),
        ("rm -r harness", "holds no edit"),
        (f"{RAISE}; echo text > harness/PROMPT", "harness.py, PROMPT"),
        ("grep -ho 'key-[0-9]' traces/* > harness/keys.txt", "memorising"),
        (python("ask(); sys.exit('no luck')"), "exit code 1. It printed: no luck"),
    ],
)
def test_what_an_agent_leaves_meets_the_usual_checks(project, server, command, refusal):
    server.evolver = lambda body: "Hello."
    search(project, command, "evolver.limits.seconds=2", "evolver.traces=0")
    (decision,) = decisions(project.out)
    assert refusal in decision.refusal and bool(decision.child) == (not refusal)


def test_an_agent_that_cannot_work_pauses_the_run_and_loses_no_decision(project, server):
    with pytest.raises(Evo2Error, match=r"no-such-agent.*not found"):
        search(project, "no-such-agent > reply.md")
    for status, cause in [(401, "refused the key"), (404, "HTTP 404"), (503, "HTTP 503")]:
        server.evolver = lambda body, status=status: (status, {})
        with pytest.raises(Evo2Error, match=cause):
            search(project, python("ask()"), "evolver.patience=0")
    replies = iter(["Hello.", (400, b"credit is too low")])
    server.evolver = lambda body: next(replies)
    with pytest.raises(Evo2Error, match="credit"):
        search(project, f"{RAISE}; {python('ask(); sys.exit(ask())')}")
    assert rows(project.out, "SELECT tokens FROM spending WHERE role = 'evolver'") == [(10,)]
    search(project, RAISE)
    assert [decision.action for decision in decisions(project.out)] == ["edit"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/no/such", "does not exist"), ("~", "whole"), ("/opt", "whole"), ("/tmp", "its own /tmp")],
)
def test_a_bad_mount_is_named_before_anything_is_paid(project, server, path, cause):
    with pytest.raises(Evo2Error, match=cause):
        search(project, RAISE, f"evolver.mounts=['{path}']")
    assert not server.served


def test_usage_counts_cached_tokens_once():
    anthropic = {"input_tokens": 1, "cache_read_input_tokens": 20, "output_tokens": 1}
    events = {"message": {"usage": anthropic}}, {"usage": anthropic | {"output_tokens": 9}}
    assert usage("".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)) == (21, 9)
    openai = {"input_tokens": 21, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": 9}
    assert usage(json.dumps({"usage": openai})) == (21, 9)
    assert usage("data: [DONE]") is None


@pytest.mark.parametrize("kind", ["command", "model"])
def test_a_garbled_response_does_not_give_the_key_away(project, server, monkeypatch, kind):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    server.evolver = lambda body: (99, b"")  # no status has two digits
    settings = "evolver.api_key_env=MY_KEY", "evolver.patience=0"
    with pytest.raises(Evo2Error, match="ClientResponseError") as paused:
        if kind == "command":
            search(project, python("ask()"), *settings)
        evo2.search(project.recipe, *settings, out=project.out)
    assert "sk-secret" not in str(paused.value)
