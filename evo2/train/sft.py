"""Supervised fine-tuning on the best replies."""

import logging
from pathlib import Path
from typing import Any

import datasets
import trl

from evo2.models.local import context_of, load_tokenizer, prompt_ids
from evo2.recipe import Recipe
from evo2.rollout.budget import Budget
from evo2.search.stages import Ending
from evo2.train import lora
from evo2.train.examples import Example

log = logging.getLogger("evo2")
IGNORED = -100


def tokenized(tokenizer: Any, example: Example) -> dict[str, list[int]]:
    """Only the reply carries loss. It ends the way a sampled one would."""
    prompt = prompt_ids(tokenizer, example.request)
    end = "\n" if example.request.get("prefill") else tokenizer.eos_token
    reply = tokenizer.encode(example.reply + end, add_special_tokens=False)
    return {"input_ids": prompt + reply, "labels": [IGNORED] * len(prompt) + reply}


async def sft(
    recipe: Recipe, examples: list[Example], tasks: set[str], out: Path, budget: Budget
) -> Ending:
    settings, tokenizer = recipe.train.sft, load_tokenizer(recipe.need_evolver())
    model = lora.trainable(recipe)
    rows = [tokenized(tokenizer, example) for example in examples]
    rows = [row for row in rows if len(row["input_ids"]) <= context_of(model)]
    if len(rows) < len(examples):
        log.warning(f"Left out {len(examples) - len(rows)} examples that exceed the context.")
    if not rows:
        return Ending("skipped: no example fits the model's context")
    config = trl.SFTConfig(
        **lora.arguments(recipe, out),
        num_train_epochs=settings.epochs,
        gradient_accumulation_steps=settings.batch,
        learning_rate=settings.learning_rate,
        save_steps=20,
        max_length=None,  # the default would cut long examples silently
    )
    datasets.disable_progress_bars()
    trainer = trl.SFTTrainer(
        model, config, train_dataset=datasets.Dataset.from_list(rows), processing_class=tokenizer
    )
    steps = await lora.fit(trainer, out, budget)
    if not steps:
        return Ending("skipped: no time was left")
    lora.save(model, recipe, out, tasks)
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    note = f"{steps} steps on {len(rows)} replies, loss {losses[0]:.2f} to {losses[-1]:.2f}"
    return Ending(note, out)
