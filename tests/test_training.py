"""Rule 10, and every stage on the real 135M model."""

import json
import signal
import subprocess

import peft
import pytest
import transformers
from safetensors.torch import load_file
from scripted import EVO2, SMOL, block, cli, decisions, level_in, rows, set_level, wait_until

import evo2
from evo2.errors import Evo2Error
from evo2.ledger.ledger import open_ledger
from evo2.ledger.records import Decision, Trial
from evo2.models.engine import Sequence
from evo2.recipe import Sft
from evo2.search.editing import DUPLICATE
from evo2.train import grpo, sft
from evo2.train.examples import best_replies, rewards

# LEVEL is the only unit. Any level but 0 helps, so that some edits are good.
SHORT = """LEVEL = 0


def solve(task, model):
    if task.input:
        return model(f"level {LEVEL}: {task.input}")
"""
SMALL = [
    "evolver.traces=0",
    "search.panel=6",
    "search.race=6",
    "train.gradient_checkpointing=false",
    "train.sft={examples: 2, epochs: 1, batch: 1}",
    "train.grpo={steps: 2, group: 4}",
]
LOCAL = [*SMALL, f"evolver.model={SMOL}", "evolver.base_url=null"]


def decision(diff="", label=None, refusal="", **fields):
    return Decision("proposer", "", "", "", "", diff=diff, label=label, refusal=refusal, **fields)


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")


def test_an_unusable_reply_ranks_below_every_usable_one():
    group = [
        decision("+good", 0.3),
        decision("+awful", -0.9),
        decision("", 0.0, action="keep"),
        decision("+good", 0.3, DUPLICATE),
        decision("+idle", refusal="the edit changed no request and no answer"),
        decision(refusal="the reply holds no edit"),
    ]
    assert rewards(group) == [0.3, -0.9, 0, 0.3, -1, -1]


def test_only_replies_cut_off_by_the_limit_are_masked():
    group = grpo.Group([1], [[5, 6], [5, 6]], [0, 1], whole=[True, False])
    assert grpo.batch(group)["env_mask"] == [[1, 1], [0, 0]]


def test_sft_learns_from_both_roles_and_only_from_what_gained(project, server):
    def evolver(body):
        if "Your job: reflect" not in body["messages"][0]["content"]:
            return set_level(body, 3 if level_in(body) == 1 else 0)
        return "Action: keep" if level_in(body) == 4 else "Action: revise\n" + set_level(body, 4)

    project.tasks(80)
    server.evolver = evolver
    settings = "budget.proposals=4", "search.reflect=true", "search.label=true"
    evo2.search(project.recipe, *settings, out=project.out)
    made = decisions(project.out)
    with open_ledger(project.out) as ledger:
        replies = [example.reply for example in best_replies([ledger], Sft())]
    assert sorted(replies) == sorted(d.reply for d in made[:3]) and made[3].gain < 0


def test_with_nothing_to_learn_sft_says_so_and_writes_no_adapter(project, server):
    server.evolver = lambda body: block("LEVEL = 1", "LEVEL = 0")
    evo2.search(project.recipe, out=project.out)
    done = cli(
        "train", "sft", project.out, "--out", project.folder / "sft", f"evolver.model={SMOL}"
    )
    assert done.returncode == 0 and "nothing to learn" in done.stdout
    assert not list((project.folder / "sft").glob("adapter*"))


def test_every_stage_runs_on_a_real_evolver_with_one_prompt_builder(project, monkeypatch):
    asked, tuned, reinforced = [], [], []

    def spy(target, name, note):
        original = getattr(target, name)

        def wrapper(*args):
            note(result := original(*args), *args)
            return result

        monkeypatch.setattr(target, name, wrapper)

    spy(Sequence, "__post_init__", lambda _, sequence: asked.append(sequence.prompt))
    spy(sft, "tokenized", lambda row, *_: tuned.append(row))
    spy(grpo, "batch", lambda batch, *_: reinforced.append(batch))
    project.harness(SHORT)
    settings = *LOCAL, "budget.proposals=100", "search.siblings=6", "search.reflect=true"
    settings += ("train.promotion={parents: 2, replies: 4}",)
    status = evo2.run(project.recipe, *settings, out=project.out)

    assert list(status["stages"]) == [
        "search 1",
        "sft 1",
        "grpo 1",
        "promote 1",
        "search 2",
        "confirm",
        "test",
    ]
    assert status["test"]["gain"] > 0 and (project.out / "export/harness/harness.py").exists()
    first, second = (project.out / "checkpoints" / name for name in ("sft-1", "grpo-1"))
    assert any(tensor.any() for name, tensor in weights(first).items() if "lora_B" in name)
    assert any((tensor != weights(first)[name]).any() for name, tensor in weights(second).items())
    base = transformers.AutoModelForCausalLM.from_pretrained(SMOL)
    assert peft.PeftModel.from_pretrained(base, second).peft_config["default"].r == 16

    by_stage = {
        name: [d for d in decisions(project.out) if d.stage == name and d.done]
        for name in status["stages"]
    }
    assert {d.weights for d in by_stage["search 1"]} == {SMOL}
    promoted = status["promotions"]["promote 1"]["promoted"]
    assert {d.weights.startswith(f"{SMOL}+") for d in by_stage["search 2"]} == {promoted}
    assert {d.role for d in by_stage["grpo 1"]} == {"proposer", "reflector"}

    # Rule 9: training sees the token ids that the search's model saw.
    prompts = [row["input_ids"][: row["labels"].count(sft.IGNORED)] for row in tuned]
    assert prompts and all(any(ids[: len(p)] == p for ids in asked) for p in prompts)
    assert reinforced and all(batch["prompt_ids"][0] in asked for batch in reinforced)

    # Rule 10: GRPO's rewards are the evaluator's stored scores, and its children are in the tree.
    with open_ledger(project.out) as ledger:
        for d in (d for d in by_stage["grpo 1"] if d.child):
            before, after = ledger.results(d.parent), ledger.results(d.child)
            trials = [Trial(pair.task, pair.repeat) for pair in d.panel]
            gain = sum(after[t].score - before[t].score for t in trials) / len(trials)
            assert d.refusal or d.label == pytest.approx(gain)
            assert d.child in ledger.harness_ids()


def test_training_alone_on_a_closed_models_log_survives_a_kill(project, server):
    project.harness(SHORT)
    server.models = {"data": [{"id": "evolver", "owned_by": "vllm"}]}
    server.evolver = lambda body: (
        " 2" if body["messages"][-1]["content"].endswith("=") else " reply"
    )
    evo2.search(project.recipe, *SMALL, "evolver.edits=unit", "budget.proposals=4", out=project.out)
    before = (project.out / "ledger.sqlite").read_bytes()
    first, second = project.folder / "sft", project.folder / "grpo"
    with pytest.raises(Evo2Error, match=r"evolver\.model"):
        evo2.train("sft", project.out, out=first)
    evo2.train(
        "sft", project.out, f"evolver.model={SMOL}", "train.gradient_checkpointing=true", out=first
    )

    settings = (
        f"evolver.model={first}",
        "evolver.traces=0",
        "budget.proposals=200",
        "train.grpo.steps=3",
    )
    with subprocess.Popen(
        [*EVO2, "train", "grpo", project.out, "--out", second, *settings]
    ) as driver:
        wait_until(
            lambda: driver.poll() or list(second.glob("unfinished/*/trainer_state.json")), 300
        )
        driver.send_signal(signal.SIGKILL)
    replies = [(d.id, d.reply) for d in decisions(second) if d.reply is not None]
    status = evo2.train("grpo", project.out, *settings, out=second)

    assert status["stages"]["grpo"]["note"].startswith("3 steps")
    assert set(replies) <= {(d.id, d.reply) for d in decisions(second)}
    children = [d for d in decisions(second) if d.stage == "grpo" and d.child]
    assert children and all(d.panel for d in children)
    assert rows(second, "SELECT calls FROM spending WHERE role = 'executor'")
    assert any((tensor != weights(first)[name]).any() for name, tensor in weights(second).items())
    assert (
        json.loads((second / "adapter_config.json").read_text())["base_model_name_or_path"] == SMOL
    )
    assert (project.out / "ledger.sqlite").read_bytes() == before
    with pytest.raises(Evo2Error, match="test tasks"):
        evo2.search(
            project.recipe,
            f"evolver.adapter={second}",
            "tasks.test=0.8",
            out=project.folder / "next",
        )


def test_a_real_model_is_executor_and_evolver_at_once(tmp_path):
    settings = (
        f"evolver.model={SMOL}",
        "tasks.conversations=3",
        "search.siblings=2",
        "search.panel=2",
        "search.race=2",
    )
    status = evo2.search("quickstart", *settings, "budget.proposals=2", out=tmp_path)
    assert status["finished"] and status["decisions"] == 2 and status["test"]["seed_tokens"] > 50
