"""A fitted structure, with what is needed to fit it again and to say what it is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.likelihood import expected_counts, flows
from psddlogic.learning.parameters import choose_strengths, estimate
from psddlogic.learning.sample import Sample
from psddlogic.learning.scaffold import Scaffold
from psddlogic.models.parts import Part


@dataclass(frozen=True, eq=False)
class Candidate:
    """`log_theta` is counts shrunk toward `prior` with `strengths`. `score` is the held-out rows' mean."""

    circuit: Circuit
    prior: Floats
    strengths: Floats
    log_theta: Floats
    score: float

    @classmethod
    def fit(
        cls,
        scaffold: Scaffold,
        priors: list[Floats],
        train: Sample,
        held_out: Sample,
        strengths: Floats | None = None,
    ) -> Candidate:
        """Estimate from complete rows. The held-out ones choose the strengths, unless those are given."""
        circuit, prior = scaffold.to_circuit(priors)
        owners = circuit.owners()
        counts, held = (flows(circuit, sample.rows, sample.weights)[0] for sample in (train, held_out))
        if strengths is None:
            strengths = choose_strengths(counts, held * (held_out is not train), prior, owners)
        log_theta = estimate(counts, prior, owners, strengths)
        return cls(circuit, prior, strengths, log_theta, float(held @ log_theta) / held_out.total)

    def refit(self, sample: Sample) -> Candidate:
        """Estimate from other rows, with one step of EM if cells are missing."""
        counts, _ = expected_counts(self.circuit, self.log_theta, sample.rows, sample.weights)
        return replace(self, log_theta=estimate(counts, self.prior, self.circuit.owners(), self.strengths))

    def part(self, share: float = 1.0) -> Part:
        """The candidate as a model's only part, or as a mixture's part with this share."""
        return Part(self.circuit, self.log_theta, float(np.log(share)))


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
