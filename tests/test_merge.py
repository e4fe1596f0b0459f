"""Carrying an edit over to another harness."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evo2.evolver.merge import merge
from evo2.harness import Harness

SOLVE = "def solve(task, model):\n    return model(task.input)\n"


def harness(source, **others):
    files = {"harness.py": f"{source}\n{SOLVE}"} | {f"{k}.py": v for k, v in others.items()}
    return Harness({name: text.encode() for name, text in files.items()})


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("A = 1\nB = 1", "A = 2\nB = 1", "A = 1\nB = 2", "A = 2\nB = 2"),
        ("A = 1", "A = 1\nB = 1", "A = 1\nC = 1", "A = 1\nB = 1\nC = 1"),
        ("R = ['a']", "R = ['a', 'b']", "R = ['a', 'c']", "R = ['a', 'b', 'c']"),
        ("R = ['a', 'b']", "R = ['a', 'b', 'c']", "R = ['b']", "R = ['b', 'c']"),
        ("R = []", "R = ['a', 'b']", "R = ['a']", "R = ['a', 'b']"),
        ("A = 1", "A = 2", "A = 3", None),
        ("R = [1, 2]", "R = [1, 3]", "R = [4, 2]", None),
        ("A = 1\nB = 1\nC = 1", "B = 1\nC = 1", "A = 1\nB = 1\nC = A", None),
    ],
)
def test_edits_merge_or_clash(base, ours, theirs, merged):
    assert merge(*map(harness, (base, ours, theirs))) == (merged and harness(merged))


def test_new_files_carry_over_unless_both_made_one():
    base, ours = harness("A = 1"), harness("A = 2", tools="T = 1\n")
    assert merge(base, ours, harness("A = 1", notes="N = 1\n")) == harness(
        "A = 2", tools="T = 1\n", notes="N = 1\n"
    )
    assert merge(base, ours, harness("A = 1", tools="T = 2\n")) is None


@given(st.lists(st.sampled_from(["", "ours", "theirs"]), min_size=1, max_size=12))
def test_no_change_is_lost_and_merging_twice_adds_nothing(owners):
    def version(*sides):
        return harness("\n".join(f"V{n} = {int(o in sides)}" for n, o in enumerate(owners)))

    base, theirs, both = version(), version("theirs"), version("ours", "theirs")
    assert merge(base, version("ours"), theirs) in (both, None)
    assert merge(base, both, theirs) in (both, None)
    assert merge(base, base, theirs) == theirs
