"""GRPO on measured gains. TRL takes the steps; the driver samples and scores each group."""

import asyncio
import os
from pathlib import Path
from typing import Any

import datasets
import trl

from evo2.ledger.records import Decision
from evo2.models.checkpoint import weights_name
from evo2.models.local import LocalModel, load_tokenizer, prompt_ids
from evo2.recipe import Recipe
from evo2.search.loop import Search
from evo2.search.setup import open_evolver
from evo2.search.stages import Ending
from evo2.search.tree import Tree
from evo2.train import lora
from evo2.train.examples import rewards
from evo2.train.groups import Groups


def batch(prompt: list[int], group: list[Decision]) -> dict[str, Any]:
    """Replies cut off by the length limit are masked here. TRL's own mask would also take every
    reply that stopped at a newline."""
    replies = [decision.token_ids or [0] for decision in group]
    return {
        "prompt_ids": [prompt] * len(group),
        "completion_ids": replies,
        "logprobs": None,
        "env_mask": [
            [int(decision.finish_reason == "stop")] * len(reply)
            for decision, reply in zip(group, replies, strict=True)
        ],
        "earned": rewards(group),
    }


def gain(earned: list[float], **_: Any) -> list[float]:
    return earned


async def grpo(recipe: Recipe, tree: Tree, out: Path) -> Ending:
    settings, evolver_settings = recipe.train.grpo, recipe.need_evolver()
    tokenizer, model = load_tokenizer(evolver_settings), lora.trainable(recipe)
    name, budget, loop = (
        weights_name(evolver_settings),
        tree.evaluator.budget,
        asyncio.get_running_loop(),
    )
    policy = LocalModel(model, tokenizer, name)
    async with open_evolver(evolver_settings, tree, settings.group, policy) as evolver:
        groups = Groups(Search(tree, evolver), settings.group)
        stream = groups.with_signal(skip=lora.last_checkpoint(out)[0])

        async def next_batch(step: int) -> dict[str, Any]:
            policy.reweigh(f"{name}, {budget.stage}, step {step}")
            model.eval()
            group = await anext(stream, None)
            model.train()
            if group is None:
                raise lora.Stop
            return batch(prompt_ids(tokenizer, tree.ledger.request(group[0].request)), group)

        def sample(_: list[str], trainer: Any) -> dict[str, Any]:
            job = next_batch(trainer.state.global_step)
            return asyncio.run_coroutine_threadsafe(job, loop).result()

        config = trl.GRPOConfig(
            **lora.arguments(recipe, out),
            max_steps=settings.steps,
            num_generations=settings.group,
            gradient_accumulation_steps=settings.group,
            learning_rate=settings.learning_rate,
            lr_scheduler_type="constant",
            save_steps=1,
            beta=0.0,
            scale_rewards="none",
            loss_type="dr_grpo",
            max_completion_length=evolver.reply_tokens,
            mask_truncated_completions=False,
        )
        os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
        trainer = trl.GRPOTrainer(
            model,
            gain,
            config,
            # Placeholders: each prompt depends on the tree as it stands at that step.
            train_dataset=datasets.Dataset.from_dict({"prompt": [""] * settings.steps}),
            processing_class=tokenizer,
            rollout_func=sample,
        )
        steps = await lora.fit(trainer, out, budget)
        await stream.aclose()  # or it would keep the model in memory
    if not steps:
        reason = f"none of {groups.sampled} groups had rewards that differ"
        return Ending(f"skipped: {reason if groups.sampled > steps else 'no budget was left'}")
    lora.save(model, recipe, out, set(tree.ledger.get("searched")))
    return Ending(f"{steps} steps; {groups.silent} of {groups.sampled} groups had no signal", out)
