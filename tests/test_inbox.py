"""`ask` and `tell`: the evolver is outside evo2."""

import subprocess
from contextlib import contextmanager, suppress

import pytest
from scripted import EVO2, SEED, block, cli, decisions, wait_until

import evo2
from evo2.errors import Evo2Error

SETTINGS = "evolver.kind=inbox", "search.concurrency=16", "budget={proposals: 3, tokens: 100000}"


@contextmanager
def searching(project, *settings):
    command = [*EVO2, "search", project.recipe, "--out", project.out, *SETTINGS, *settings]
    with subprocess.Popen(command) as driver:
        try:
            yield driver
        finally:
            driver.kill()


def prompts(project, count):
    def ready():
        with suppress(Evo2Error):
            return len(evo2.ask(project.out)) == count

    wait_until(ready)
    return evo2.ask(project.out)


def reply(project, name, text, encoding="utf-8"):
    (path := project.folder / name).write_text(text, encoding)
    return path


def test_replies_come_in_several_at_a_time_and_across_a_restart(project, server):
    with searching(project, "search.reflect=true"):
        first, second = prompts(project, 2)
    assert first.name == "1.prompt.md" and "LEVEL = 1" in second.read_text()
    good = reply(
        project, "1.reply.md", block("LEVEL = 1", "LEVEL = 4").replace("\n", "\r\n"), "utf-8-sig"
    )
    assert cli("tell", project.out, good, "--author", "one model").returncode == 0
    assert cli("ask", project.out).stdout == f"{second}\n"

    with searching(project, "search.reflect=true") as driver:
        assert "Your job: reflect" in prompts(project, 2)[1].read_text()
        files = reply(project, "2.reply.md", "No idea."), reply(project, "3.txt", "Action: keep")
        assert evo2.tell(project.out, *files, author="another") == [2, 3]
        assert driver.wait(60) == 0
    made = [(d.weights, d.action, d.refusal) for d in decisions(project.out)]
    assert made == [
        ("one model", "edit", ""),
        ("another", None, "the reply holds no edit"),
        ("another", "keep", ""),
    ]
    assert evo2.status(project.out)["test"]["best"] == 1 and not server.asked("evolver")
    assert "finished" in cli("ask", project.out).stderr


def test_one_bad_file_keeps_all_out_and_no_reply_is_replaced(project):
    with searching(project):
        prompt, _ = prompts(project, 2)
    good = reply(project, "1.reply.md", "Fine.")
    for bad, cause in [
        (prompt, "not a reply"),
        (reply(project, "reply.md", "Fine."), "not a reply"),
        (reply(project, "9.reply.md", "Fine."), "9 is not waiting"),
        (good, "1 is not waiting"),
        (reply(project, "2.reply.md", " \n"), "empty"),
        (reply(project, "2.reply.txt", "Fine.", "utf-16"), "not UTF-8"),
    ]:
        with pytest.raises(Evo2Error, match=cause):
            evo2.tell(project.out, good, bad, author="a model")
    evo2.tell(project.out, good, author="a model")
    with pytest.raises(Evo2Error, match="not waiting"):
        evo2.tell(project.out, good, author="a model")


def test_hours_end_the_wait_and_other_runs_take_no_replies(project):
    status = evo2.search(project.recipe, *SETTINGS, "budget.hours=0.001", out=project.out)
    assert status["finished"] and evo2.ask(project.out) == []
    evo2.search(project.recipe, out=project.folder / "other")
    with pytest.raises(Evo2Error, match="kind=inbox"):
        evo2.ask(project.folder / "other")


def test_replies_are_taken_in_any_order(project):
    with searching(project):
        prompts(project, 2)
        evo2.tell(project.out, reply(project, "2.reply.md", "Nothing."), author="a model")
        wait_until(lambda: decisions(project.out)[1].done)
    assert decisions(project.out)[0].reply is None


def test_after_a_restart_new_prompts_do_not_wait_for_old_ones(project):
    with searching(project):
        prompts(project, 2)
    evo2.tell(project.out, reply(project, "2.reply.md", "No idea."), author="one")
    with searching(project):
        assert [path.name for path in prompts(project, 2)] == ["1.prompt.md", "3.prompt.md"]


def test_a_unit_edit_is_the_rest_of_the_prompts_last_line(project):
    project.harness(
        SEED.replace('NOTE = "a"', "").replace("    return", "    if 1:\n        return")
    )
    with searching(project, "evolver.edits=unit", "budget.proposals=1") as driver:
        (prompt,) = prompts(project, 1)
        assert prompt.read_text().endswith("its last line.\n```python\nLEVEL =")
        evo2.tell(project.out, reply(project, "1.reply.md", "\n4\nThat is all."), author="one")
        assert driver.wait(60) == 0
    (decision,) = decisions(project.out)
    assert decision.reply == " 4" and decision.gain > 0
