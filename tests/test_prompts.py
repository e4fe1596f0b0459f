"""Rule 9: one prompt builder. Its token ids are compared in test_training.py."""

import json
import re

import pytest
from scripted import SEED, block, completion, decisions, level_in, set_level, text_of

import evo2
from evo2.errors import Evo2Error


def test_instructions_then_the_verbatim_harness_then_what_varies(project, server):
    project.harness("Use ```fences```:\n```\n{{ braces }}\n```\n", "notes.md")
    server.evolver = lambda body: block("LEVEL = 1", "LEVEL = 0")
    evo2.search(project.recipe, "budget.proposals=2", out=project.out)
    first, second = server.asked("evolver")
    parts = [
        "# How to edit",
        SEED,
        "{{ braces }}\n```\n````",
        "no idea",
        "expected: key-",
        "+LEVEL = 0",
        "Gain -",
    ]
    places = [second.index(part) for part in parts]
    assert places == sorted(places) and first[: places[2]] == second[: places[2]]


def test_traces_shrink_to_fit_and_the_code_never_does(project, server):
    server.executor = lambda body: "word " * 20_000
    project.harness(source := SEED + "# padding\n" * 200)
    evo2.search(project.recipe, "evolver.context=2800", out=project.out)
    (prompt,) = server.asked("evolver")
    assert source in prompt and "[...]" in prompt and len(prompt) / 3 < 2100


def test_a_harness_that_cannot_fit_is_refused_before_any_call(project, server):
    project.harness(SEED + "# padding\n" * 2000)
    with pytest.raises(Evo2Error, match=r"evolver\.context"):
        evo2.search(project.recipe, "evolver.context=2800", out=project.out)
    assert not server.served


def test_prompts_shrink_when_the_server_finds_them_too_long(project, server):
    usual, execute = server.evolver, server.executor
    server.executor = lambda body: execute(body).replace("no idea", "word " * 1000)
    server.evolver = lambda body: (400, b"too long") if len(text_of(body)) > 8000 else usual(body)
    assert evo2.search(project.recipe, "budget.proposals=5", out=project.out)["test"]["gain"] > 0


def test_an_evolver_that_rejects_everything_stops_the_run(project, server):
    server.evolver = lambda body: (400, b"no such model")
    with pytest.raises(Evo2Error, match="no such model"):
        evo2.search(project.recipe, out=project.out)


def test_prefill_is_refused_where_the_endpoint_lacks_it(project, server):
    with pytest.raises(Evo2Error, match="can prefill"):
        evo2.search(project.recipe, "evolver.edits=unit", out=project.out)
    project.harness("def solve(task, model):\n    return model('q', prefill='A:')")
    assert "cannot prefill" in evo2.eval(project.recipe)["first_error"] and not server.served


@pytest.mark.parametrize("owner", ["vllm", "llamacpp"])
def test_unit_edits_through_an_endpoint_that_prefills(project, server, owner):
    def continue_the_line(body):
        prefill = body["messages"][-1]
        assert prefill["role"] == "assistant" and body["stop"] == ["\n"]
        assert body.get("continue_final_message", False) == (owner == "vllm")
        echo = prefill["content"] * (owner == "llamacpp")
        return 200, completion({"content": echo + " 4"})

    project.harness(SEED.replace("    return", "    if LEVEL:\n        return"))  # constants only
    server.models = {"data": [{"id": "evolver", "owned_by": owner}]}
    server.evolver = continue_the_line
    status = evo2.search(
        project.recipe, "evolver.edits=unit", "budget.proposals=12", out=project.out
    )
    assert status["test"]["best"] == 1 and "+LEVEL = 4" in json.dumps(status["best"])
    assert {decision.reply for decision in decisions(project.out)} == {" 4"}


def test_an_edit_that_outgrows_the_context_is_refused(project, server):
    server.evolver = lambda body: block("LEVEL = 1", "LEVEL = 4" + "\n# padding" * 2000)
    evo2.search(project.recipe, "evolver.context=2800", out=project.out)
    assert "too long" in decisions(project.out)[0].refusal


def test_the_reflector_sees_the_hypothesis_the_flips_and_the_lines_that_never_ran(project, server):
    guard = '    """Why."""\n    if not task:\n        print(1)\n        print(2)\n    return'
    edit = block("LEVEL = 1", "LEVEL = 4") + block("    return", guard)
    server.evolver = lambda body: f"**Hypothesis:** too low.\n{edit}"
    evo2.search(project.recipe, "budget.proposals=2", "search.reflect=true", out=project.out)
    job = server.asked("evolver")[1].partition("# Your job: reflect")[2]
    assert "Hypothesis: too low.\n```diff" in job and "- 0.00 to 1.00: task " in job
    assert "never ran:\n```text\nharness.py: print(1)\nharness.py: print(2)\n```" in job
    searching = [body for body in server.served if body["model"] == "executor"]
    last = max(n for n, body in enumerate(server.served) if body["model"] == "evolver")
    assert len(set(map(text_of, searching[: last - 1]))) == last - 1  # watching paid for nothing


def test_a_rare_kind_of_failure_gets_a_trace(project, server):
    inputs = [f"Why {n}?" for n in range(9)] + ["When?", "Why crash?"]
    project.rows([{"input": input, "answer": "a"} for input in inputs])
    project.harness(SEED.replace("    return", "    assert 'crash' not in task.input\n    return"))
    settings = "tasks.test=0", "search.panel=1", "search.seed=1"
    evo2.search(project.recipe, *settings, out=project.out)
    (prompt,) = server.asked("evolver")
    assert "Input: When?" in prompt and "Input: Why crash?" in prompt


def test_a_prompt_tells_how_the_harness_does_and_what_was_tried_elsewhere(project, server):
    project.rows(
        [{"input": f"task {n}", "answer": f"key-{n}", "context": [{"n": 7}] * 9} for n in range(24)]
    )
    server.evolver = lambda body: f"Hypothesis: try.\n{set_level(body, level_in(body) + 1)}"
    evo2.search(project.recipe, "budget.proposals=3", out=project.out)
    first, *_, last = server.asked("evolver")
    assert "model, executor." in first and "such as [{'n': 7}, {'n': 7}, ...]" in first
    assert re.search(r"It scored 0\.\d\d on \d+ tasks, with 10 tokens.*\n- [01]\.00: task", first)
    assert "# Ideas tried on other versions\nHypothesis: try.\nGain +" in last


def test_the_reflector_also_sees_what_still_fails(project, server):
    project.tasks(60)
    server.evolver = lambda body: set_level(body, 2)
    evo2.search(project.recipe, "budget.proposals=2", "search.reflect=true", out=project.out)
    prompt = server.asked("evolver")[1]
    assert prompt.count("After the edit") == prompt.count("\nScore: 0.00") == 2
