import subprocess
import sys

import pytest
from scripted import SEED, cli

import evo2
from evo2.errors import Evo2Error


def run_export(folder, server, *args, **options):
    """Without site-packages, so without evo2."""
    command = [sys.executable, "-S", folder / "run.py", "--base-url", server.url, *args]
    return subprocess.run(command, capture_output=True, text=True, cwd="/", env={}, **options)


def test_an_export_runs_without_evo2_and_has_a_card(project, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    project.harness("PREFIX = 'level'\n", "lib/words.py")
    project.harness("from lib.words import PREFIX\n" + SEED.replace('"level', '"{PREFIX}'))
    status = evo2.search(project.recipe, "executor.api_key_env=MY_KEY", out=project.out)
    folder = project.folder / "shipped"
    assert cli("export", project.out, "--out", folder).returncode == 0
    assert run_export(folder, server, "task 103").stdout == "key-103\n"
    assert run_export(folder, server, input="task 7\n").stdout == "key-7\n"
    card, test = (folder / "README.md").read_text(), status["test"]
    expected = [
        f"{test['interval'][0]:+.3f}",
        f"| seed | {test['seed']:.3f} | 10 | 1.0 |",
        "+LEVEL = 4",
        "`executor`",
        "`evolver`",
    ]
    assert all(part in card for part in expected)
    everything = b"".join(
        path.read_bytes() for path in folder.rglob("*") if path.suffix in (".py", ".md", ".json")
    )
    assert not any(
        secret in everything for secret in (b"sk-secret", b"key-1", bytes(project.folder))
    )


def test_an_export_refuses_shell_commands_unless_given_a_workspace(project, server):
    project.harness(SEED.replace("{task.input}", "{task.run('echo ' + task.input)}"))
    evo2.run(project.recipe, out=project.out)
    folder = project.out / "export"
    assert "give it a workspace" in run_export(folder, server, "task 3").stderr
    assert run_export(folder, server, "task 3", "--workspace", project.folder).stdout == "key-3\n"


def test_an_export_replaces_only_an_untouched_export(project, server):
    evo2.search(project.recipe, out=project.out)
    with pytest.raises(Evo2Error, match="overwrite"):
        evo2.export(project.out, out=project.folder)
    folder = evo2.export(project.out, out=project.folder / "shipped")
    run_export(folder, server, "task 3")
    evo2.export(project.out, out=folder)
    (folder / "harness/harness.py").write_text("# mine")
    with pytest.raises(Evo2Error, match="overwrite"):
        evo2.export(project.out, out=folder)
    assert (folder / "harness/harness.py").read_text() == "# mine"
