"""Writes a trained evolver, as an adapter or as whole weights, with a model card."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import jinja2

from evo2.errors import Evo2Error
from evo2.export.folder import short_name
from evo2.ledger.ledger import Ledger
from evo2.models.checkpoint import CONFIG, TRAINED_ON, WEIGHTS, base_and_adapter
from evo2.models.load import need_train_extra
from evo2.recipe import Recipe
from evo2.search.stages import with_newest_evolver


def export_evolver(ledger: Ledger, run: Path, out: Path, merged: bool) -> None:
    given = Recipe.model_validate(ledger.get("recipe"))
    evolver = with_newest_evolver(given, ledger, run).need_evolver()
    if not evolver.adapter or evolver.adapter == given.need_evolver().adapter:
        raise Evo2Error(f"{run} has trained no evolver, or has promoted none.")
    if any(out.glob("*")):
        raise Evo2Error(f"{out} is not empty. Choose a new folder for --out.")
    template = jinja2.Template(Path(__file__).with_name("evolver.j2").read_text(), trim_blocks=True)
    base = short_name(base_and_adapter(evolver)[0])
    card = template.render(base=base, merged=merged, stages=ledger.get("stages"))
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=".export-") as name:
        (new := Path(name, "new")).mkdir()
        if merged:
            need_train_extra("Merging weights")
            from evo2.models.local import load_tokenizer, load_weights

            load_weights(evolver).merge_and_unload().save_pretrained(new)
            load_tokenizer(evolver).save_pretrained(new)
        for file in (TRAINED_ON,) if merged else (TRAINED_ON, CONFIG, WEIGHTS):
            shutil.copy(evolver.adapter / file, new)
        (new / "README.md").write_text(card + "\n")
        new.replace(out)
