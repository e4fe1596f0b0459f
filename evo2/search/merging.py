"""Brings edits that won side by side together, without asking the evolver."""

from collections import Counter

from evo2.evolver.merge import merge
from evo2.harness import Harness
from evo2.search.tree import Tree

TRIES = 2  # for one edit
DONORS = 8  # in one merge


class Merging:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.ledger = tree, tree.ledger
        self.leader = ""
        self.passed: set[str] = set()  # donors that have nothing for this leader

    def next(self) -> tuple[str, list[str], Harness] | None:
        """The leader, the best donors whose edits it lacks, and all of them merged."""
        merges = [decision for decision in self.tree.recent if decision.role == "merger"]
        if merges and not merges[-1].done:
            return None
        if (leader := self.tree.ranked()[0]) != self.leader:
            self.leader, self.passed = leader, set()
        tries = Counter(donor for decision in merges for donor in decision.donors)
        harness, donors = self.ledger.harness(leader), list[str]()
        for donor in self.tree.donors(leader):
            assert donor.child
            if donor.child in self.passed or tries[donor.child] >= TRIES or len(donors) == DONORS:
                continue
            self.passed.add(donor.child)
            base, theirs = map(self.ledger.harness, (donor.parent, donor.child))
            # A gain over a harness that lost says little.
            merged = self.tree.has_won(donor.parent) and merge(base, harness, theirs)
            if merged and merged.id != harness.id and not self.ledger.has(merged):
                harness = merged
                donors.append(donor.child)
        return (leader, donors, harness) if donors else None
