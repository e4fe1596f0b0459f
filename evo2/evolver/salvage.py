"""Finds the edit that a malformed reply plainly meant."""

import re
from collections.abc import Iterator
from textwrap import indent

from evo2.errors import Refused
from evo2.evolver.edits import Edit, apply_edits, find_edits
from evo2.harness import Harness

DIFF = re.compile(r"(?ms)^(`{3,})(?:diff|patch|udiff)[ \t]*\n(.*?)^\1[ \t]*$")
HEADER = re.compile(
    r"(?m)^(?:(?:diff --git|index|new file) .*\n){0,4}--- .*\n\+\+\+ (?:b/)?(\S+).*\n"
)
UNCLOSED = re.compile(  # a block that the reply's last fence ends, with no REPLACE line
    r"(?m)^(```\w*\n(?:[^\n<`]*\n)?<{7} SEARCH\n(?:(?!```|>{7}|<{7}).*\n)*+)"
    r"(?<!=======\n)(?=```[^`]*\Z)"
)


def salvage(reply: str, harness: Harness) -> Harness | None:
    """Like any edit, it applies whole or not at all."""
    reply = UNCLOSED.sub(r"\1>>>>>>> REPLACE\n", reply.replace("\r\n", "\n"))
    diffs = [reply] if HEADER.match(reply) else [diff for _, diff in DIFF.findall(reply)]
    try:
        # Beside any other code, a diff may be a quotation.
        edits = find_edits(reply, harness) or [edit for diff in diffs for edit in _hunks(diff)]
        return apply_edits(harness, [_reindented(edit, harness) for edit in edits])
    except Refused:
        return None


def _hunks(diff: str) -> Iterator[Edit]:
    """A unified diff's, placed by their text, since models miscount lines."""
    parts = [None, *HEADER.split(diff)]
    for file, body in zip(parts[::2], parts[1::2], strict=True):
        for hunk in filter(str.strip, re.split(r"(?m)^@@.*\n", body or "")):
            lines = [line or " " for line in hunk.rstrip("\n").split("\n") if line[:1] != "\\"]
            if any(line[0] not in " +-" for line in lines):
                raise Refused
            old, new = ("".join(f"{x[1:]}\n" for x in lines if x[0] != other) for other in "+-")
            yield Edit(file, old, new)


def _reindented(edit: Edit, harness: Harness) -> Edit:
    """Shift both sides, if the lines to replace occur once at another depth."""
    if not (edit.old and edit.old.strip()):
        return edit
    if edit.new.strip() and _depth(edit.old) != _depth(edit.new):
        return edit
    lines = [line for line in f"{edit.old}{edit.new}".split("\n") if line.strip()]
    margin = min(map(_depth, lines), key=len)
    old, new = (re.sub(f"(?m)^{margin}", "", text) for text in (edit.old, edit.new))
    texts = [text for name, text in harness.texts.items() if edit.file in (None, name)]
    depths = {depth for text in texts for depth in re.findall(r"(?m)^[ \t]*", text)}
    fitting = [d for d in depths for text in texts if f"\n{indent(old, d)}" in f"\n{text}"]
    if len(fitting) != 1 or any(f"\n{edit.old}" in f"\n{text}" for text in texts):
        return edit
    return Edit(edit.file, indent(old, fitting[0]), indent(new, fitting[0]))


def _depth(text: str) -> str:
    return text[: -len(text.lstrip())].rpartition("\n")[2]
