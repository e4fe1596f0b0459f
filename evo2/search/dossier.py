"""The history and the traces that a coding agent may browse. It reads search tasks only."""

import json
from collections.abc import Iterator

from evo2.evolver.diffs import fenced
from evo2.evolver.prompts import outcome
from evo2.ledger.records import Decision
from evo2.search.racing import Racing

EDITS = 32  # the latest
TRACES = 64  # of one harness


def dossier(racing: Racing, room: int, decision: Decision) -> dict[str, bytes]:
    """Files by name, of `room` bytes at most. The most useful come first."""
    files = {}
    for name, content in _files(racing, decision):
        if len(content) <= room:
            files[name], room = content, room - len(content)
    return files


def _files(racing: Racing, decision: Decision) -> Iterator[tuple[str, bytes]]:
    tree, ledger = racing.tree, racing.tree.ledger
    edits = [edit for edit in tree.recent if edit.done and edit.action != "keep"][-EDITS:]
    edits += [made for made in map(ledger.made_by, (decision.parent, *decision.donors)) if made]
    hidden = racing.hidden(decision.parent)
    yield from _traces(racing, decision.parent, hidden, "traces")
    for edit in {edit.id: edit for edit in reversed(edits)}.values():
        folder, before = f"history/{edit.id}", ledger.made_by(edit.parent)
        origin = f"An edit of {f'history/{before.id}' if before else 'the seed'}."
        if edit.child in decision.donors:
            origin += f" This is donor {decision.donors.index(edit.child) + 1}."
        elif edit.child == decision.parent:
            origin += " It made the harness that you edit."
        text = "\n\n".join([f"{origin} {outcome(edit)}", edit.reply or fenced(edit.diff, "diff")])
        yield f"{folder}/edit.md", text.encode(errors="replace")
        if edit.child and edit.child != decision.parent:
            for name, content in ledger.harness(edit.child).texts.items():
                yield f"{folder}/harness/{name}", content.encode()
            yield from _traces(racing, edit.child, hidden, f"{folder}/traces")


def _traces(
    racing: Racing, harness: str, hidden: set[str], folder: str
) -> Iterator[tuple[str, bytes]]:
    tree = racing.tree
    results = [item for item in tree.results(harness).items() if item[0].task not in hidden]
    for number, (trial, result) in enumerate(results[-TRACES:], 1):
        task = tree.evaluator.tasks.by_id[trial.task]
        trace = {"input": task.input, "score": result.score} | vars(
            tree.ledger.trace(harness, trial)
        )
        text = json.dumps(trace, indent=1, ensure_ascii=False)
        yield f"{folder}/{number}.json", text.encode(errors="replace")
