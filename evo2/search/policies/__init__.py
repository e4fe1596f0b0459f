"""A policy chooses parents and says how a child is measured. All share the loop, the evaluator,
the budget and the final pick."""

from evo2.search.policies.best_of_n import BestOfN
from evo2.search.policies.dgm import Dgm
from evo2.search.policies.evo2 import Evo2
from evo2.search.policies.gea import Gea
from evo2.search.policies.hgm import Hgm
from evo2.search.policies.paper import Paper
from evo2.search.policies.policy import Policy
from evo2.search.policies.sica import Sica

POLICIES: dict[str, type[Policy]] = {
    "evo2": Evo2,
    "hgm": Hgm,
    "dgm": Dgm,
    "sica": Sica,
    "gea": Gea,
    "best-of-n": BestOfN,
    "paper": Paper,
}
