"""Finds the edits in a reply and applies them, all or none."""

import ast
import difflib
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedName

from evo2.errors import Refused
from evo2.evolver.units import SYNTAX_ERRORS, Unit, parse, units_in, units_of
from evo2.harness import MAX_BYTES, MAX_FILES, Harness, is_ignored

SEARCH = re.compile(r"\s*<{5,9} ?SEARCH\s*")
DIVIDER = re.compile(r"={5,9}\s*")
REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
FENCE = re.compile(r"(`{3,})([^`]*)")
FILE_NAME = re.compile(r"(?i)[#*`\s]*(?:(?:file(?:name)?|path):[*`\s]*)?([^\s*`:]+)[*`:\s]*")
UNCHANGED = "unchanged: the edit leaves the code as it was"


class Edit(NamedTuple):
    file: str | None
    old: str | None  # None: `new` is a whole file, or a unit
    new: str


class Outline(NamedTuple):
    code: str  # without comments and layout
    undefined: set[str]
    solves: bool


def find_edits(reply: str, harness: Harness) -> list[Edit]:
    return list(_scan(reply.replace("\r\n", "\n").split("\n"), harness, None))


def _scan(lines: list[str], harness: Harness, file: str | None) -> Iterator[Edit]:
    rest = iter(lines)
    named = False  # a fence needs its own name; a SEARCH block may share the last one

    def until(end: re.Pattern[str], what: str) -> list[str]:
        taken: list[str] = []
        for line in rest:
            if end.fullmatch(line):
                return taken
            taken.append(line)
        raise Refused(f"the reply is truncated: {what} is missing")

    for line in rest:
        if SEARCH.fullmatch(line):
            body = until(REPLACE, "a >>>>>>> REPLACE line")
            dividers = [i for i, line in enumerate(body) if DIVIDER.fullmatch(line)]
            if len(dividers) != 1 or any(map(SEARCH.fullmatch, body)):
                raise Refused("each SEARCH block needs exactly one ======= line and one REPLACE")
            yield Edit(file, _join(body[: dividers[0]]), _join(body[dividers[0] + 1 :]))
            named = False
        elif fence := FENCE.fullmatch(line):
            body = until(re.compile(rf"{fence[1]}`*\s*"), "a closing fence")
            if any(map(SEARCH.fullmatch, body)):
                yield from _scan(body, harness, file)
            elif named or fence[2].strip() in ("", "py", "python"):
                yield Edit(file if named else None, None, _join(body))
            named = False
        elif line.strip():
            name = _file_name(line, harness)
            file, named = name or file, bool(name)


def _join(lines: list[str]) -> str:
    return "".join(line + "\n" for line in lines)


def _file_name(line: str, harness: Harness) -> str | None:
    match = FILE_NAME.fullmatch(line)
    name = (match[1] if match else line.strip("#*`: ")).removeprefix("./")
    is_file = name in harness.files or (match and re.search(r"\.[A-Za-z]\w*$|/\w+$", name))
    return name if is_file else None


def apply_edits(harness: Harness, edits: list[Edit]) -> Harness:
    if any(edit.old is not None or edit.file for edit in edits):
        edits = [edit for edit in edits if edit.old is not None or edit.file]  # the rest is quoted
    if not edits:
        raise Refused("the reply holds no edit")
    child, replaced = harness, set()
    for edit in edits:
        if edit.file is not None:
            _check_name(edit.file, child)
        if edit.old is not None:
            child = child.edited(_search_and_replace(child, edit))
            continue
        unit = _target_unit(child, edit)
        target = (unit.file, unit.name) if unit else (_target_file(edit), None)
        if target in replaced:
            raise Refused(f"ambiguous: the reply has two versions of {target[1] or target[0]}")
        replaced.add(target)
        child = replace_unit(child, unit, edit.new) if unit else child.edited({target[0]: edit.new})
    return checked(harness, child)


def replace_unit(harness: Harness, unit: Unit, source: str) -> Harness:
    text = harness.texts[unit.file]
    return harness.edited({unit.file: text[: unit.start] + source.strip() + text[unit.end :]})


def _check_name(name: str, harness: Harness) -> None:
    path = PurePosixPath(name)
    if (
        path.is_absolute()
        or str(path) != name
        or len(name.encode()) > 200
        or not name.isprintable()
        or "\\" in name
        or any(map(is_ignored, path.parts))
    ):
        raise Refused(f"{name!r:.80} is outside the harness's folder, or hidden")
    if any(f.startswith(name + "/") or name.startswith(f + "/") for f in harness.files):
        raise Refused(f"{name} would be both a file and a folder")


def _search_and_replace(harness: Harness, edit: Edit) -> dict[str, str]:
    """Whole lines match whatever their trailing space. Part of a line must match exactly."""
    assert edit.old is not None
    if not edit.old.strip():
        if edit.file is None or harness.files.get(edit.file, b"").strip():
            raise Refused("an empty SEARCH only creates a file, and needs the new file's name")
        return {edit.file: edit.new}
    if edit.file is not None and edit.file not in harness.texts:
        raise Refused(f"the harness has no text file {edit.file}")
    texts = {edit.file: harness.texts[edit.file]} if edit.file else harness.texts
    lines = [re.escape(line.rstrip()) for line in edit.old[:-1].split("\n")]
    whole_lines = "(?m)^" + "[ \t]*\n".join(lines) + r"[ \t]*(?:\n|\Z)"
    for pattern, new in ((whole_lines, edit.new), (re.escape(edit.old[:-1]), edit.new[:-1])):
        found = [
            (file, match.span(1))
            for file, text in texts.items()
            for match in re.finditer(f"(?m)(?=({pattern.removeprefix('(?m)')}))", text)
        ]
        if len(found) > 1:
            raise Refused(f"ambiguous: {edit.old.strip()!r:.120} occurs {len(found)} times")
        if found:
            file, (start, end) = found[0]
            return {file: texts[file][:start] + new + texts[file][end:]}
    known = [line for text in texts.values() for line in text.split("\n")]
    missing = next((x for x in edit.old.split("\n") if x not in known), edit.old.split("\n")[0])
    nearest = difflib.get_close_matches(missing[:200], known, n=1)
    hint = f"; the nearest line is {nearest[0]!r:.120}" if nearest else ""
    raise Refused(f"the SEARCH text does not match at {missing!r:.120}{hint}")


def _target_unit(harness: Harness, edit: Edit) -> Unit | None:
    """The existing unit that a block replaces, if the block holds that and nothing else."""
    if edit.file and not edit.file.endswith(".py"):
        return None
    if len(_parsed(edit.file or "the code", edit.new).body) != 1:
        return None
    names = [unit.name for unit in units_in("", edit.new)]
    units = [u for u in units_of(harness) if u.name in names and edit.file in (None, u.file)]
    if len(units) > 1:
        raise Refused(f"ambiguous: several files define {names[0]}; name the file")
    return units[0] if units else None


def _target_file(edit: Edit) -> str:
    if edit.file is None and not _defines_solve(parse(edit.new)):
        raise Refused("ambiguous: name the file on the line above each code block")
    return edit.file or "harness.py"


def checked(parent: Harness, child: Harness) -> Harness:
    """Refuse what is plainly broken, or no change, before a rollout is spent on it."""
    if len(child.files) > MAX_FILES or sum(map(len, child.files.values())) > MAX_BYTES:
        raise Refused("the harness would be too large")
    changed = False
    for name, text in child.texts.items():
        old = parent.texts.get(name)
        if text == old or not name.endswith(".py"):
            changed |= text != old
            continue
        try:
            after = _outline(text)
        except RecursionError:
            raise Refused(f"{name} is nested too deeply") from None
        except SYNTAX_ERRORS as error:
            raise Refused(f"{name} has a syntax error: {error}") from None
        try:
            before = _outline(old or "")
        except SYNTAX_ERRORS:
            before = _outline("")
        changed |= old is None or after.code != before.code
        if undefined := after.undefined - before.undefined:
            raise Refused(f"{name} uses the undefined name {min(undefined)}")
        if name == "harness.py" and before.solves and not after.solves:
            raise Refused("harness.py must define solve(task, model)")
    if not changed:
        raise Refused(UNCHANGED)
    return child


def _parsed(name: str, text: str) -> ast.Module:
    try:
        return parse(text)
    except SYNTAX_ERRORS as error:
        raise Refused(f"{name} has a syntax error: {error}") from None


@lru_cache(64)  # a parent is checked for each of its children
def _outline(text: str) -> Outline:
    tree = parse(text)
    code, messages = ast.dump(tree), Checker(tree).messages
    undefined = {m.message_args[0] for m in messages if isinstance(m, UndefinedName)}
    return Outline(code, undefined, _defines_solve(tree))


def _defines_solve(tree: ast.Module) -> bool:
    """By def, by assignment or by import."""
    bound = (getattr(n, field, None) for n in ast.walk(tree) for field in ("name", "asname", "id"))
    return not {"solve", "*"}.isdisjoint(bound)
