"""Brings edits that won side by side together, without asking the evolver."""

from evo2.evolver.merge import merge
from evo2.harness import Harness
from evo2.search.tree import Tree

TRIES = 2  # for one edit


class Merging:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.ledger = tree, tree.ledger
        self.leader = ""
        self.passed: set[str] = set()  # donors that have nothing for this leader

    def next(self) -> tuple[str, str, Harness] | None:
        """The leader, the best donor whose edit it lacks, and the two merged."""
        merges = [decision for decision in self.tree.recent if decision.role == "merger"]
        if merges and not merges[-1].done:
            return None
        if (leader := self.tree.ranked()[0]) != self.leader:
            self.leader, self.passed = leader, set()
        for donor in self.tree.donors(leader):
            assert donor.child
            if donor.child in self.passed or sum(m.donor == donor.child for m in merges) >= TRIES:
                continue
            self.passed.add(donor.child)
            if not self.tree.has_won(donor.parent):  # its gain is over a harness that lost
                continue
            merged = merge(*map(self.ledger.harness, (donor.parent, leader, donor.child)))
            if merged and not self.ledger.has(merged):
                return leader, donor.child, merged
        return None
