"""Supervised fine-tuning on the best replies."""

import logging
from pathlib import Path
from typing import Any

import datasets
import trl

from evo2.models.local import LocalModel, load_tokenizer, prompt_ids, reply_ids
from evo2.recipe import Recipe
from evo2.search.stages import Ending
from evo2.train import lora
from evo2.train.examples import Example

log = logging.getLogger("evo2")
IGNORED = -100


def tokenized(tokenizer: Any, example: Example) -> dict[str, list[int]]:
    """Only the reply carries loss."""
    prompt = prompt_ids(tokenizer, example.request)
    reply = reply_ids(tokenizer, example.request, example.reply)
    return {"input_ids": prompt + reply, "labels": [IGNORED] * len(prompt) + reply}


async def sft(recipe: Recipe, examples: list[Example], out: Path, fit: lora.Fit) -> Ending:
    policy = LocalModel.without_weights(recipe.need_evolver())
    rows = [tokenized(policy.tokenizer, example) for example in examples]
    rows = [row for row in rows if len(row["input_ids"]) <= policy.window]
    if len(rows) < len(examples):
        log.warning(f"Left out {len(examples) - len(rows)} examples that exceed the context.")
    if not rows:
        return Ending("skipped: no example fits the model's context")
    if not (losses := await fit(_trainer, recipe, out, rows)):
        return Ending("skipped: no time was left")
    note = f"{len(losses)} steps on {len(rows)} replies, loss {losses[0]:.2f} to {losses[-1]:.2f}"
    return Ending(note, out)


def _trainer(recipe: Recipe, out: Path, rows: list[dict[str, list[int]]]) -> Any:
    settings = recipe.train.sft
    config = lora.arguments(
        trl.SFTConfig,
        recipe,
        out,
        num_train_epochs=settings.epochs,
        gradient_accumulation_steps=settings.batch,
        learning_rate=settings.learning_rate,
        save_steps=20,
        max_length=None,  # the default would cut long examples silently
    )
    datasets.disable_progress_bars()
    return trl.SFTTrainer(
        lora.trainable(recipe),
        config,
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=load_tokenizer(recipe.need_evolver()),
    )
