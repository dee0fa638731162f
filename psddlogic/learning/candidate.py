"""A structure with fitted parameters, and the record of the candidates that were tried."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.circuits.queries.likelihood import expected_counts, flows
from psddlogic.circuits.rows import Rows
from psddlogic.learning.growth.parameters import choose_strengths, shrunk_log_theta
from psddlogic.learning.sample import Sample
from psddlogic.models.components import Component

# What sets the strengths of shrinkage: held-out rows to choose them on, or strengths that were chosen before.
Tuning: TypeAlias = Sample | Floats


@dataclass(frozen=True, eq=False)
class Candidate:
    """A circuit whose parameters `log_theta` are counts shrunk toward `prior` (see `growth.parameters`).

    `score` is the mean log-likelihood of the held-out rows, or NaN if there were none.
    """

    circuit: Circuit
    prior: Floats
    strengths: Floats
    log_theta: Floats
    score: float

    @classmethod
    def fit(cls, layered: LayeredCircuit, priors: list[Floats], train: Sample, tuning: Tuning) -> Candidate:
        """Estimate from complete rows. `priors` has a probability for each element of each level."""
        circuit, prior = layered.to_circuit(), layered.flatten(priors)
        owners, (counts, _) = circuit.owners(), flows(circuit, train.rows, train.weights)
        if not isinstance(tuning, Sample):
            return cls(circuit, prior, tuning, shrunk_log_theta(counts, prior, owners, tuning), np.nan)
        held, _ = flows(circuit, tuning.rows, tuning.weights)
        # Training rows would always choose the least shrinkage, so they count for nothing here.
        strengths = choose_strengths(counts, held * (not tuning.same_as(train)), prior, owners)
        log_theta = shrunk_log_theta(counts, prior, owners, strengths)
        return cls(circuit, prior, strengths, log_theta, float(held @ log_theta) / tuning.total)

    def refit(self, rows: Rows, weights: Floats) -> Candidate:
        """Estimate from other rows, with one step of EM if cells are missing."""
        counts, _ = expected_counts(self.circuit, self.log_theta, rows, weights)
        return replace(self, log_theta=shrunk_log_theta(counts, self.prior, self.circuit.owners(), self.strengths))

    def component(self, share: float = 1.0) -> Component:
        """The candidate as a model's only component, or as one with this share of a mixture."""
        return Component(self.circuit, self.log_theta, float(np.log(share)))


class History:
    """What was tried, as the rows of `model.history`."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []

    def add(self, vtree: str, contexts: int, elements: int, score: float, components: int = 1) -> int:
        """Note one candidate, and return its row."""
        self.records.append(
            {
                "vtree": vtree,
                "contexts": contexts,
                "components": components,
                "elements": elements,
                "score": score,
                "chosen": False,
            }
        )
        return len(self.records) - 1

    def choose(self, row: int) -> None:
        """Mark one row as the result."""
        for index, record in enumerate(self.records):
            record["chosen"] = index == row
