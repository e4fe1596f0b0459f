"""Writes a known change as the reply that an evolver would have given."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher

from evo2.errors import Refused
from evo2.evolver.diffs import fenced
from evo2.evolver.replies import CODE, interpret
from evo2.harness import Harness
from evo2.ledger.records import Decision


def reply_for(parent: Harness, child: Harness, reason: str) -> str | None:
    """The briefest that gives the child's text files back. No reply can delete a file."""
    for context in (1, 4, None):
        edit = "\n".join(_parts(parent, child, context))
        for said in (reason, CODE.sub("", reason), ""):  # code in it would pass for an edit
            reply = f"{said}\n\n{edit}".lstrip()
            with suppress(Refused):
                made = interpret(Decision("proposer", "", "", reply=reply), parent, []).child
                if made and all(_lines(made, name) == _lines(child, name) for name in child.texts):
                    return reply
    return None


def _parts(parent: Harness, child: Harness, context: int | None) -> Iterator[str]:
    for name, text in child.texts.items():
        if text == parent.texts.get(name):
            continue
        old, new = _lines(parent, name), _lines(child, name)
        if context is None or not old:
            yield f"{name}\n{fenced(text, name)}\n"
            continue
        for group in SequenceMatcher(None, old, new).get_grouped_opcodes(context):
            before, after = old[group[0][1] : group[-1][2]], new[group[0][3] : group[-1][4]]
            yield "\n".join(
                [name, "<<<<<<< SEARCH", *before, "=======", *after, ">>>>>>> REPLACE\n"]
            )


def _lines(harness: Harness, name: str) -> list[str]:
    text = harness.texts.get(name, "").removesuffix("\n")
    return text.split("\n") if text else []
