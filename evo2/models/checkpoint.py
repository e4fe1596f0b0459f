"""What can be known of a PEFT checkpoint without loading it."""

import hashlib
import json
from pathlib import Path

from evo2.errors import Evo2Error
from evo2.recipe import Model

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
TRAINED_ON = "trained_on.json"  # hashes of the tasks behind the training data


def base_and_adapter(settings: Model) -> tuple[str, Path | None]:
    """`model` may name a checkpoint, which knows its base."""
    base, adapter = settings.model, settings.adapter
    if (config := Path(base, CONFIG)).is_file():
        base, adapter = (
            json.loads(config.read_bytes())["base_model_name_or_path"],
            adapter or Path(base),
        )
    if adapter and not (adapter / WEIGHTS).is_file():
        raise Evo2Error(f"{adapter} is not a PEFT adapter: it has no {WEIGHTS}.")
    return base, adapter


def weights_name(settings: Model) -> str:
    base, adapter = base_and_adapter(settings)
    if adapter is None:
        return base
    with (adapter / WEIGHTS).open("rb") as file:
        return f"{base}+{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"


def trained_on(settings: Model) -> set[str]:
    """An adapter knows its tasks, and so do merged weights."""
    files = [Path(folder, TRAINED_ON) for folder in base_and_adapter(settings) if folder]
    return {task for file in files if file.is_file() for task in json.loads(file.read_bytes())}
