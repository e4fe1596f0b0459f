"""`import-git`, on real repositories."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import SEED, SMOL, cli, decisions, tasks_of

import evo2
from evo2.errors import Evo2Error
from evo2.evolver.writing import reply_for
from evo2.harness import Harness
from evo2.ledger.ledger import open_ledger
from evo2.recipe import Sft
from evo2.train.examples import best_replies


@pytest.fixture
def git(project):
    def git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *identity, *arguments], cwd=project.folder, check=True)

    git("init", "-qb", "main")
    return git


@pytest.fixture
def commit(project, git):
    def commit(message, source=None, folder="harness"):
        if source:
            (project.folder / folder / "harness.py").write_text(source)
        git("add", folder)
        git("commit", "-qm", message)

    return commit


@pytest.fixture
def history(project, git, commit):
    project.tasks(60)
    (project.folder / "harness").rename(project.folder / "old agent")
    commit("A draft", "import missing\n" + SEED, "old agent")
    commit("Start", SEED, "old agent")
    commit("Raise the level", two := SEED.replace("= 1", "= 2"), "old agent")
    git("mv", "old agent", "harness")
    commit("Rename the folder")
    git("checkout", "-qb", "side")
    commit("Ask politely", two.replace('input}"', 'input} please"'))
    git("checkout", "-q", "main")
    commit("Break it", two.replace("= 2", "= 1 / 0"))
    commit("Mend it, and go higher\n\n```\nLEVEL = 9\n```", two.replace("= 2", "= 3"))
    git("merge", "-q", "side", "-m", "Merge the side")
    commit("Unrelated", folder="tasks.jsonl")


def test_commits_become_labelled_decisions_that_sft_learns_from(project, server, history):
    done = cli("import-git", project.recipe, "--out", project.out)
    assert done.returncode == 0 and "4 commits scored, of which 2 gained" in done.stderr, (
        done.stderr
    )
    assert "(A draft)" in done.stderr and "(Break it): it does not run: ZeroDiv" in done.stderr
    first, second = gains = [d for d in decisions(project.out) if (d.label or 0) > 0 and d.reply]
    assert second.parent == first.child and "-LEVEL = 2\n+LEVEL = 3" in second.diff
    assert first.reply.startswith("Raise the level") and first.weights.endswith(" Test")
    test = {f"task {id[1:]}" for id in tasks_of(project.recipe).test}
    assert not any(
        ask.split(": ")[1].removesuffix(" please") in test for ask in server.asked("executor")
    )
    with open_ledger(project.out) as ledger:
        assert {example.reply for example in best_replies([ledger], Sft())} == {
            d.reply for d in gains
        }
    assert not server.asked("evolver")

    settings = f"evolver.model={SMOL}", "train.sft={examples: 1, epochs: 1}"
    trained = evo2.train("sft", project.out, *settings, out=project.folder / "sft")
    assert trained["stages"]["sft"]["adapter"]


def test_it_resumes_and_takes_new_commits(project, server, history, commit):
    partly = evo2.import_git(project.recipe, "budget.tokens=450", out=project.out)
    assert "the budget left out" in partly["stages"]["import"]["note"]
    evo2.import_git(project.recipe, out=project.out)
    calls, count = len(server.served), len(decisions(project.out))
    commit("The highest", SEED.replace("= 1", "= 4"))
    assert evo2.import_git(project.recipe, out=project.out)["finished"]
    assert len(decisions(project.out)) == count + 1
    assert len(server.served) == calls + len(decisions(project.out)[-1].panel)
    with pytest.raises(Evo2Error, match="imported history"):
        evo2.search(project.recipe, out=project.out)


def test_a_folder_with_no_history_is_refused(project, git, commit):
    commit("Only the tasks", folder="tasks.jsonl")
    with pytest.raises(Evo2Error, match="No commit"):
        evo2.import_git(project.recipe, out=project.out)


LINES = st.lists(st.sampled_from(["a", "b", "", "=======", "```", "  c"]), min_size=1, max_size=12)


@given(LINES, LINES)
def test_any_change_of_a_text_can_be_written_as_a_reply(old, new):
    parent, child = (
        Harness({"notes.txt": "\n".join([name, *lines, ""]).encode()})
        for name, lines in (("old", old), ("new", new))
    )
    assert reply_for(parent, child, "Why.")


def test_tasks_that_once_lay_beside_the_harness_reach_no_prompt(project, git, commit):
    (project.folder / "copy.txt").write_text("SECRET")
    (project.folder / "harness/harness.py").unlink()
    commit("Start", SEED, ".")
    commit("Raise the level", SEED.replace("= 1", "= 2"), ".")
    git("mv", "harness.py", "harness/harness.py")
    commit("Move")
    evo2.import_git(project.recipe, out=project.out)
    with open_ledger(project.out) as ledger:
        files = {name for id in ledger.harness_ids() for name in ledger.harness(id).files}
    assert files == {"harness.py"} and decisions(project.out)[0].label > 0


def test_deleting_a_file_is_scored(project, git, commit):
    project.harness("LEVEL = 1\n", "cap.py")
    capped = "LEVEL = 4\ntry:\n    from cap import LEVEL\nexcept ImportError:\n    pass"
    commit("Start", SEED.replace("LEVEL = 1", capped))
    git("rm", "-q", "harness/cap.py")
    commit("Lift the cap")
    evo2.import_git(project.recipe, out=project.out)
    assert decisions(project.out)[0].label > 0
