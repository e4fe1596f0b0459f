"""Rule 8: edits apply whole or not at all."""

import re
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import SEED, block, completion, decisions, rows, text_of

import evo2
from evo2.errors import Refused
from evo2.evolver.memorising import Memorising
from evo2.evolver.replies import interpret
from evo2.evolver.units import units_of
from evo2.harness import Harness
from evo2.ledger.records import Decision
from evo2.tasks.task import Task

HELPER = "def tidy(text):\n    text = text.strip()\n    text = text.strip()\n    return text\n"
PARENT = Harness({"harness.py": SEED.encode(), "lib/help.py": HELPER.encode(), "logo.bin": b"\xff"})
RAISED = block("LEVEL = 1", "LEVEL = 2")


def outcome(reply, role="proposer", parent=PARENT, donors=(), lenient=False, **fields):
    decision = Decision(role, "", "", reply=reply, **fields)
    return interpret(decision, parent, list(donors), lenient)


@pytest.mark.parametrize(
    "reply",
    [
        RAISED,
        RAISED.replace("\n", "\r\n"),
        RAISED.removeprefix("harness.py\n"),
        f"Raise it.\n\n```python\n{RAISED}```\nDone.",
        "**harness.py**\n```\n" + RAISED.removeprefix("harness.py\n") + "```",
        block("LEVEL = 1  ", "LEVEL = 2"),
        block("= 1", "= 2"),
        f"The line\n```python\nLEVEL = 1\n```\nis too low.\n{RAISED}",
        f"harness.py\n```python\n{SEED.replace('= 1', '= 2')}```",
        f"```python\n{SEED.replace('= 1', '= 2')}```",
        "### `harness.py`\n```python\nLEVEL = 2\n```",
        "```python\nLEVEL = 2\n```",
        f"<think>\n{block('LEVEL = 1', 'LEVEL = 9')}</think>\n{RAISED}",
        f"hm\n{block('LEVEL = 1', 'LEVEL = 9')}</think>\n{RAISED}",
    ],
)
def test_every_form_gives_the_same_child(reply):
    assert outcome(reply).child == PARENT.edited({"harness.py": SEED.replace("= 1", "= 2")})


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("It could be better.", "no edit"),
        ("```diff\n-LEVEL = 1\n+LEVEL = 5\n```\nhurt, so:\n```python\nLEVEL = x\n```", "undefined"),
        ("```\n<<<<<<< SEARCH\nLEVEL = 1\n=======\n```\nLEVEL = 2", "truncated"),
        ("```\n<<<<<<< SEARCH\nLEVEL = 1\n=======\nLEVEL = 2\n```\nx\n```\n```", "truncated"),
        pytest.param("```python\n" * 50_000, "fences", id="a loop"),
        (f"<think>\n{RAISED}</think>\nI am not sure.", "no edit"),
        (f"<think>\n{RAISED}", "no edit"),
        (RAISED + block("LEVL = 7", "x = 1"), "does not match"),
        (block("LEVEL=1", "LEVEL = 2"), "nearest line is 'LEVEL = 1'"),
        (block("    text = text.strip()", "    pass", "lib/help.py"), "ambiguous"),
        ("```python\nLEVEL = 2\n```\nor\n```python\nLEVEL = 3\n```", "ambiguous"),
        ("```python\nimport re\nx = 1\n```", "ambiguous"),
        (block("LEVEL = 1", "LEVEL = 1"), "unchanged"),
        (block("LEVEL = 1", "LEVEL = 1  # better"), "unchanged"),
        (RAISED + RAISED.removesuffix(">>>>>>> REPLACE\n"), "truncated"),
        ("harness.py\n```python\nLEVEL = 2\n", "truncated"),
        (block("LEVEL = 1", "LEVEL = ("), "syntax error"),
        (block("LEVEL = 1", "LEVEL = missing"), "undefined name missing"),
        (block("def solve(", "def answer("), "must define solve"),
        (block("", "x = 1"), "empty SEARCH"),
        (RAISED + "../evil.py\n```python\nx = 1\n```", "outside"),
        ("/tmp/evil.py\n```python\nx = 1\n```", "outside"),
        (block("", "x = 1", "lib/../../evil.py"), "outside"),
        ("harness.py/x.py\n```python\nx = 1\n```", "both a file and a folder"),
    ],
)
def test_refusals_name_the_reason(reply, reason):
    with pytest.raises(Refused, match=reason):
        outcome(reply, lenient=True)


def test_one_reply_edits_and_creates_several_files():
    reply = (
        RAISED
        + "lib/help.py\n```python\ndef tidy(text):\n    return text.lower()\n```\n"
        + "prompts/new.md\n````\n```\nnested\n```\n````"
    )
    child = outcome(reply).child
    assert child.texts["lib/help.py"] == "def tidy(text):\n    return text.lower()\n"
    assert child.texts["prompts/new.md"] == "```\nnested\n```\n"
    assert "LEVEL = 2" in child.texts["harness.py"] and child.files["logo.bin"] == b"\xff"


@pytest.mark.parametrize(
    "text", ["x</think>y", "\n<reasoning>\nwhy\n</reasoning>\n", "a</think>\n"]
)
def test_code_about_reasoning_tags_is_still_code(text):
    line = f'NOTE = """{text}"""'
    for edit in (block('NOTE = "a"', line), f"harness.py\n```python\n{line}\n```\n"):
        child = outcome(f"<think>hm</think>\n{edit}{RAISED}").child.texts["harness.py"]
        assert line in child and "LEVEL = 2" in child


def test_a_windows_file_keeps_its_line_endings():
    parent = Harness({"harness.py": SEED.replace("\n", "\r\n").encode("utf-8-sig")})
    child = outcome(RAISED, parent=parent).child
    assert child.files["harness.py"] == SEED.replace("= 1", "= 2").replace("\n", "\r\n").encode()


def test_a_unit_is_prefilled_up_to_its_equals_sign_or_last_return():
    heads = {unit.name: unit.head for unit in units_of(PARENT)}
    assert heads["LEVEL"] == "LEVEL =" and heads["tidy"] == HELPER.removesuffix(" text\n")
    child = outcome(" text[:5]", unit=["lib/help.py", "tidy"]).child
    assert child.texts["lib/help.py"] == HELPER.replace("return text", "return text[:5]")


@pytest.mark.parametrize(
    ("reply", "unit", "action"),
    [
        ("It helped.\nAction: keep", None, "keep"),
        ("It helped:\n```python\nLEVEL = 1\n```\n**Action:** Keep.", None, "keep"),
        (f"Action: revise\n{RAISED}", None, "revise"),
        (f"<think>\nAction: keep\n</think>\n`Action: graft 1`\n{RAISED}", None, "graft"),
        (" 1", ["harness.py", "LEVEL"], "keep"),
        (" 3", ["harness.py", "LEVEL"], "revise"),
        (" 2", ["harness.py", "LEVEL"], "graft"),
    ],
)
def test_a_reflectors_action(reply, unit, action):
    donor = outcome(RAISED).child
    result = outcome(reply, "reflector", donors=[donor], unit=unit)
    assert result.action == action and (result.child is None) == (action == "keep")
    assert result.donor == (donor if action == "graft" else None)


@pytest.mark.parametrize(
    "reply", [f"Action: keep\n{RAISED}", f"Action: graft 3\n{RAISED}", "Action: revise", "Hm."]
)
def test_an_unclear_reflection_is_refused(reply):
    with pytest.raises(Refused):
        outcome(reply, "reflector")


PIECES = [
    *RAISED.split("\n"),
    "```",
    "```python",
    "```diff",
    "-LEVEL = 1",
    "+LEVEL = 2",
    "@@",
    "<think>",
    "</think>",
    "../x.py",
    "Action: graft",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=12), max_size=14), st.booleans())
def test_any_reply_is_refused_or_gives_a_sound_harness(lines, reflecting):
    try:
        child = outcome(
            "\n".join(lines), "reflector" if reflecting else "proposer", lenient=True
        ).child
    except Refused:
        return
    assert child != PARENT and not any(".." in name.split("/") for name in child.files)
    compile(child.texts["harness.py"], "harness.py", "exec")


@given(st.lists(st.text("ab ", max_size=3), min_size=1, max_size=8), st.data())
def test_a_block_changes_its_lines_and_nothing_else(texts, data):
    lines = [f"<{number}> {text}" for number, text in enumerate(texts)]
    start = data.draw(st.integers(0, len(lines) - 1))
    end = data.draw(st.integers(start + 1, len(lines)))
    parent = Harness({"notes.txt": "\n".join([*lines, ""]).encode()})
    child = outcome(block("\n".join(lines[start:end]), r"new \1", "notes.txt"), parent=parent).child
    assert child.texts["notes.txt"].split("\n") == [*lines[:start], r"new \1", *lines[end:], ""]


def test_refused_edits_cost_no_rollout_are_logged_and_fed_back(project, server):
    cut_off = 200, completion({"content": block("LEVEL = 1", "LEVEL = 4")}, "length")
    worse = block("LEVEL = 1", "LEVEL = 0")
    replies = iter([*[cut_off] * 3, block("LEVEL = 7", "LEVEL = 4"), worse, worse, "Nothing."])
    server.evolver = lambda body: next(replies)
    evo2.search(project.recipe, "budget.proposals=5", out=project.out)
    reasons = [decision.refusal for decision in decisions(project.out)]
    assert [reason[:9] for reason in reasons] == [
        "truncated",
        "the SEARC",
        "",
        "duplicate",
        "the reply",
    ]
    assert all(reason in server.asked("evolver")[-1] for reason in reasons[:4])
    assert len(rows(project.out, "SELECT DISTINCT harness FROM rollouts")) == 2


RETURN = 'return model(f"level {LEVEL}: {task.input}")'


@pytest.mark.parametrize(
    "reply",
    [
        f"```diff\n--- a/harness.py\n+++ b/harness.py\n@@ -9,1 +9,2 @@\n def solve(task, model):\n"
        f"-    {RETURN}\n+    if task:\n+        return 1\n```",
        f"--- harness.py\n+++ harness.py\n@@\n-    {RETURN}\n+    if task:\n+        return 1\n",
        f"```diff\n-{RETURN}\n+if task:\n+    return 1\n```",
        f"harness.py\n```python\n<<<<<<< SEARCH\n    {RETURN}\n=======\n"
        "    if task:\n        return 1\n```",
        block(f"        {RETURN}", "        if task:\n            return 1"),
    ],
)
def test_a_malformed_edit_is_salvaged_but_not_for_a_reward(reply):
    wanted = SEED.replace(RETURN, "if task:\n        return 1")
    assert outcome(reply, lenient=True).child.texts["harness.py"] == wanted
    with pytest.raises(Refused):
        outcome(reply)


@pytest.mark.parametrize("prefills", [False, True])
def test_a_truncated_reply_is_continued(project, server, prefills):
    whole = block("LEVEL = 1", "LEVEL = 4")

    def evolver(body):
        if len(body["messages"]) == 1:
            return 200, completion({"content": whole[:-20]}, "length")
        assert len(body["messages"]) == (2 if prefills else 3)
        return whole.removeprefix(body["messages"][1]["content"])

    server.evolver = evolver
    settings = ["evolver.prefill=vllm"] * prefills
    assert evo2.search(project.recipe, *settings, out=project.out)["test"]["best"] == 1
    assert [(d.reply, d.tokens) for d in decisions(project.out)] == [(whole, 20)]


TASKS = [
    Task("conv-26/3", "When did Ann move?", "the week before 9 June 2023", ""),
    Task("1", "Where does Bo live?", "Lisbon", ""),
    Task("2", "What does Bo play at the weekend?", ["cello", "the cello"], ""),
    *(Task(f"s{n}", f"review {n}", ["positive", "negative"][n % 2], "") for n in range(6)),
]


@pytest.mark.parametrize(
    ("note", "copied"),
    [
        ("Say: The week before 9 June, 2023.", "the answer 'the week before"),
        ("what does Bo play at the weekend", "the input"),
        ("Example:\nWhat does Bo play at the weekend?\nok", "the input"),
        ("conv-26/3", "the id"),
        ("Lisbon or cello", "'lisbon' and the answer 'cello'"),
        ("Name a city, such as Lisbon.", None),
        ("Answer positive or negative in 1 or 2 words, as in the week before.", None),
    ],
)
def test_copying_tasks_is_refused_and_common_words_are_not(note, copied):
    child = outcome(block('NOTE = "a"', f"NOTE = {note!r}")).child
    with pytest.raises(Refused, match=copied) if copied else nullcontext():
        Memorising(TASKS).check(PARENT, child, [task.id for task in TASKS])
    Memorising(TASKS).check(child, child.edited({"new.txt": "more"}), [])


def test_a_memorising_edit_runs_no_task_and_the_evolver_hears_why(project, server):
    def evolver(body):
        answers = re.findall(r"expected: (key-\d+)", text_of(body))
        return block("    return model", f"    return {answers} and model")

    server.evolver = evolver
    evo2.search(project.recipe, "budget.proposals=2", out=project.out)
    assert "Refused: memorising" in server.asked("evolver")[1]
    assert len(rows(project.out, "SELECT DISTINCT harness FROM rollouts")) == 1
