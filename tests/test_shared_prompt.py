"""The shared-prompt update equals TRL's own, in float32 and with gradient checkpointing."""

import subprocess

import pytest
import shared_prompt_check
from scripted import TWO_PROCESSES
from shared_prompt_check import check


@pytest.mark.parametrize(
    ("kind", "extra", "settings"),
    [
        ("llama", {}, {}),
        ("qwen2", {}, {"per_device_train_batch_size": 8}),  # two prompts in one pass
        ("qwen3", {}, {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}),
        ("smollm3", {}, {"beta": 0.1}),
        ("mistral", {"sliding_window": 6}, {}),
    ],
)
def test_loss_and_gradients_match_on_fewer_tokens(kind, extra, settings):
    assert check(kind, extra, **settings) < 0.7


def test_another_architecture_takes_the_plain_path_and_says_so(caplog):
    assert check("gemma", {}) == 1 and "runs its prompt again" in caplog.text


def test_they_match_on_two_processes(tmp_path):
    subprocess.run([*TWO_PROCESSES, shared_prompt_check.__file__, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 2
