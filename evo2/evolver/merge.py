"""Carries an edit over to another harness, with no model: a three-way merge."""

import ast
import re
from contextlib import suppress
from difflib import SequenceMatcher
from typing import NamedTuple

from evo2.errors import Refused
from evo2.evolver.edits import checked
from evo2.evolver.units import SYNTAX_ERRORS
from evo2.harness import Harness

LIST = re.compile(r"([^\[]*= *)(\[.*\])(\s*)", re.DOTALL)


class Hunk(NamedTuple):
    start: int  # lines of the base
    end: int
    lines: list[str]
    ours: bool


def merge(base: Harness, ours: Harness, theirs: Harness) -> Harness | None:
    """`ours` with the changes from `base` to `theirs`, or None if they clash with its own."""
    texts = {}
    try:
        for name, text in theirs.texts.items():
            old, own = base.texts.get(name), ours.texts.get(name)
            if text in (old, own):
                continue
            if own != old and (old is None or own is None):
                return None
            texts[name] = _merge_file(old or "", own or "", text)
        merged = ours.edited(texts)
        return ours if merged.id == ours.id else checked(ours, merged)
    except Refused:
        return None


def _merge_file(base: str, ours: str, theirs: str) -> str:
    lines = base.splitlines(keepends=True)
    hunks = sorted(_hunks(lines, ours, True) + _hunks(lines, theirs, False))
    text, done = "", 0
    while hunks:
        group = [hunks.pop(0)]
        start, end = group[0][:2]
        while hunks and (hunks[0].start < end or hunks[0].end == start):
            group.append(hunks.pop(0))
            end = max(end, group[-1].end)
        sides = ([hunk for hunk in group if hunk.ours == side] for side in (True, False))
        versions = (_patched(lines, start, end, side) for side in ([], *sides))
        text += "".join(lines[done:start]) + _merge_part(*versions)
        done = end
    return text + "".join(lines[done:])


def _hunks(base: list[str], text: str, ours: bool) -> list[Hunk]:
    lines = text.splitlines(keepends=True)
    changes = SequenceMatcher(None, base, lines).get_opcodes()
    return [Hunk(a, b, lines[c:d], ours) for tag, a, b, c, d in changes if tag != "equal"]


def _patched(lines: list[str], start: int, end: int, hunks: list[Hunk]) -> str:
    patched = lines[start:end]
    for hunk in reversed(hunks):
        patched[hunk.start - start : hunk.end - start] = hunk.lines
    return "".join(patched)


def _merge_part(base: str, ours: str, theirs: str) -> str:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if not base:  # both add lines in one place
        return ours if f"\n{theirs}" in f"\n{ours}" else ours + theirs
    return _merge_list(base, ours, theirs)


def _merge_list(base: str, ours: str, theirs: str) -> str:
    """One list, of rules or examples, say, to which `theirs` only adds or from which it only
    removes. A replaced item may mean something by its place, so that is a clash."""
    (name, old, _), (own_name, own, end), (their_name, new, _) = map(_items, (base, ours, theirs))
    added, removed = [item for item in new if item not in old], set(old) - set(new)
    if not name == own_name == their_name or bool(added) == bool(removed):
        raise Refused
    items = [item for item in own if item not in removed]
    items += [item for item in added if item not in own]
    return ours if items == own else f"{name}[{', '.join(items)}]{end}"


def _items(assignment: str) -> tuple[str, list[str], str]:
    with suppress(*SYNTAX_ERRORS):
        if found := LIST.fullmatch(assignment):
            name, source, end = found.groups()
            if isinstance(value := ast.parse(source, mode="eval").body, ast.List):
                return name, [ast.get_source_segment(source, e) or "" for e in value.elts], end
    raise Refused
