"""A fitted structure, with what is needed to fit it again and to say what it is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.circuits.queries.likelihood import expected_counts, flows
from psddlogic.circuits.rows import Rows
from psddlogic.learning.growth.parameters import choose_strengths, estimate
from psddlogic.learning.sample import Sample
from psddlogic.models.components import Component


@dataclass(frozen=True, eq=False)
class Candidate:
    """`log_theta` is counts shrunk toward `prior` with `strengths`. `score` is the held-out rows' mean."""

    circuit: Circuit
    prior: Floats
    strengths: Floats
    log_theta: Floats
    score: float

    @classmethod
    def fit(cls, scaffold: LayeredCircuit, priors: list[Floats], train: Sample, judge: Sample | Floats) -> Candidate:
        """Estimate from complete rows. `judge` is held-out rows that choose the strengths, or else the strengths."""
        circuit, prior = scaffold.to_circuit(), scaffold.flatten(priors)
        owners, (counts, _) = circuit.owners(), flows(circuit, train.rows, train.weights)
        if not isinstance(judge, Sample):
            return cls(circuit, prior, judge, estimate(counts, prior, owners, judge), np.nan)
        held, _ = flows(circuit, judge.rows, judge.weights)
        strengths = choose_strengths(counts, held * (not judge.same_as(train)), prior, owners)
        log_theta = estimate(counts, prior, owners, strengths)
        return cls(circuit, prior, strengths, log_theta, float(held @ log_theta) / judge.total)

    def refit(self, rows: Rows, weights: Floats) -> Candidate:
        """Estimate from other rows, with one step of EM if cells are missing."""
        counts, _ = expected_counts(self.circuit, self.log_theta, rows, weights)
        return replace(self, log_theta=estimate(counts, self.prior, self.circuit.owners(), self.strengths))

    def part(self, share: float = 1.0) -> Component:
        """The candidate as a model's only part, or as a mixture's part with this share."""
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
