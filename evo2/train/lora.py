"""What SFT and GRPO share: the adapter, the trainer's settings, resuming and saving."""

import asyncio
import json
import threading
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from evo2.models.checkpoint import TRAINED_ON, WEIGHTS, trained_on
from evo2.models.local import load_weights
from evo2.recipe import Recipe
from evo2.rollout.budget import Budget
from evo2.search.stages import UNFINISHED


def trainable(recipe: Recipe) -> Any:
    """The evolver with its adapter, or with a new one."""
    transformers.set_seed(recipe.search.seed % 2**32)
    model = load_weights(recipe.need_evolver(), trainable=True)
    if isinstance(model, peft.PeftModel):
        return model
    rank = recipe.train.rank
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear"
    )
    return peft.get_peft_model(model, config)


def arguments(recipe: Recipe, out: Path) -> dict[str, Any]:
    gpu = torch.cuda.is_available()
    return {
        "output_dir": str(out / UNFINISHED),
        "per_device_train_batch_size": 1,
        "activation_checkpointing": recipe.train.gradient_checkpointing,
        "bf16": gpu,
        "use_cpu": not gpu,
        "seed": recipe.search.seed % 2**32,
        "save_total_limit": 2,
        "logging_steps": 1,
        "report_to": "none",
        "disable_tqdm": True,
    }


def last_checkpoint(out: Path) -> tuple[int, str | None]:
    """The step to resume from. The trainer writes its state file last."""
    states = [path for path in out.glob(f"{UNFINISHED}/*/trainer_state.json") if _is_whole(path)]
    steps = [(int(state.parent.name.rpartition("-")[2]), str(state.parent)) for state in states]
    return max(steps, default=(0, None))


def _is_whole(state: Path) -> bool:
    return state.read_bytes().endswith(b"}\n")


class Stop(Exception):
    """Ends training between two steps."""


async def fit(trainer: Any, out: Path, budget: Budget) -> int:
    """Train in a thread, so that the driver keeps serving. Returns the steps taken."""
    cancelled = threading.Event()

    class Watch(transformers.TrainerCallback):  # type: ignore[misc]
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            if cancelled.is_set() or budget.left("hours") <= 0:
                raise Stop

    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(Watch())
    try:
        await asyncio.to_thread(trainer.train, resume_from_checkpoint=last_checkpoint(out)[1])
    except Stop:
        pass
    finally:
        cancelled.set()
    return int(trainer.state.global_step)


def save(model: Any, recipe: Recipe, out: Path, tasks: set[str]) -> None:
    """Write a standard PEFT adapter, weights last, with the tasks that it has learned from."""
    staging = out / UNFINISHED / "adapter"
    model.save_pretrained(str(staging))
    (staging / TRAINED_ON).write_text(json.dumps(sorted(tasks | trained_on(recipe.need_evolver()))))
    for file in sorted(staging.iterdir(), key=lambda file: file.name == WEIGHTS):
        file.replace(out / file.name)
