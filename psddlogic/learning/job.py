"""What the steps of one call of `learn` share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.candidate import History
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.proposals import VtreeProposal, propose
from psddlogic.learning.workers import Workers


@dataclass(frozen=True, eq=False)
class LearningJob:
    """`default` is the user's vtree, or else the rules' own. `base` is the rules compiled on it."""

    compiled: CompiledRules
    default: VtreeProposal
    base: Circuit
    workers: Workers
    rng: np.random.Generator
    history: History

    def seed(self) -> int:
        """A seed for one task. Seeds are drawn before tasks start, so the number of workers changes no result."""
        return int(self.rng.integers(1 << 63))

    def proposals(self, sample: Sample) -> list[VtreeProposal]:
        """The vtrees worth trying for some complete rows, or none if time is up."""
        task = partial(propose, self.compiled, self.default, sample, self.workers.deadline)
        return self.workers.run_here(task) or []
