"""What every model can do, written once over its parts."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from psddlogic.arguments import Seed, choice, generator, real_number, whole_number
from psddlogic.arrays import Floats
from psddlogic.constraints import Constraints, as_constraints
from psddlogic.errors import plural
from psddlogic.events import Event, assignment_of
from psddlogic.files import PathLike
from psddlogic.logic.text import to_text
from psddlogic.models import estimation, imputation, parts, queries
from psddlogic.models.parts import Part
from psddlogic.models.training import check_policy
from psddlogic.models.verification import verify
from psddlogic.tables.encoding import decode, encode_pieces
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.source import open_table
from psddlogic.tables.table import Batch, Table
from psddlogic.vtrees.vtree import Vtree

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from psddlogic.logic.schema import Schema
    from psddlogic.pictures.picture import Picture


class Model(ABC):
    """A distribution that is positive on exactly the valid rows of `constraints`.

    An event, also as `given`, is a dict of values, a SymPy formula or a string in the rule language.
    """

    def __init__(self, constraints: Constraints, pieces: Sequence[Part], history: Any = None) -> None:
        self._constraints = constraints
        self.parts = tuple(pieces)
        self.records: list[dict[str, Any]] = (
            history.to_dict("records") if hasattr(history, "to_dict") else list(history or ())
        )

    @classmethod
    @abstractmethod
    def from_parts(cls, constraints: Constraints, pieces: Sequence[Part], history: Any = None) -> Self:
        """The model of this class with these parts."""

    @property
    def constraints(self) -> Constraints:
        """The rules that hold in exactly the rows of positive probability."""
        return self._constraints

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns, in order."""
        return self.constraints.variables

    @property
    def vtree(self) -> Vtree:
        """The vtree over the columns."""
        return self.constraints.schema.unsplice(self.parts[0].circuit.tree)

    @property
    def n_elements(self) -> int:
        """The size of the circuit, counting two elements for a true terminal."""
        return sum(part.circuit.n_elements for part in self.parts)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, which leaves out those that the rules fix."""
        sums = sum(part.circuit.root - part.circuit.unit for part in self.parts)
        return self.n_elements - sums + len(self.parts) - 1

    @property
    def history(self) -> pd.DataFrame:
        """What `learn` tried and chose, or the iterations of EM in `fit`."""
        import pandas as pd

        return pd.DataFrame(self.records)

    def log_prob(self, data: Any) -> Floats:
        """The log probability of each row. Missing cells are summed out, and an invalid row is `-inf`."""
        score = partial(_score, self.parts, self.constraints.schema)
        scores = list(map_batches(self._open(data), score, self.variables))
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def probability(self, event: Any, given: Any = None) -> float:
        """The probability of an event, given another."""
        schema = self.constraints.schema
        return queries.probability(self, Event.asked(event, schema), None if given is None else Event(given, schema))

    def marginals(self, given: Any = None) -> pd.Series[float]:
        """The probability that each Boolean variable is true, and of each `column=value` of the others."""
        import pandas as pd

        labels, values = self.constraints.schema.labels, queries.marginals(self, self._event(given))
        return pd.Series(values, index=pd.Index(labels), name="probability")

    def most_probable(
        self, given: Any = None, *, k: int = 1, approximate: bool = False
    ) -> list[tuple[dict[str, Any], float]]:
        """The `k` most probable rows with their probabilities given the evidence, best first."""
        self.require_tractable("The most probable row", approximate)
        rows, chances = queries.most_probable(self, self._event(given), whole_number("k", k, least=1))
        schema = self.constraints.schema
        return [(assignment_of(bits, schema), chance) for bits, chance in zip(rows, chances.tolist(), strict=True)]

    def sample(self, n: int, *, given: Any = None, seed: Seed = None) -> pd.DataFrame:
        """`n` independent rows, drawn exactly and without rejection."""
        n = whole_number("n", n)
        queries.require_room(n, self.constraints.schema.n_bits)
        pieces, evidence = queries.narrowed(self, self._event(given))
        return decode(parts.sample(pieces, n, evidence, generator(seed)), self.constraints.schema)

    def impute(self, data: Any, *, sample: bool = False, seed: Seed = None, approximate: bool = False) -> pd.DataFrame:
        """The table with each row's missing cells filled by its most probable completion, or a sampled one.

        All else stays as it was. A row that has missing cells and no valid completion is an error.
        """
        from psddlogic.tables.frames import gather

        table = self._open(data)
        return gather(table, (batch for batch, _ in imputation.impute(self, table, sample, seed, approximate)))

    def condition(self, event: Any) -> Self:
        """The model given an event. It keeps all variables, and its constraints gain the event."""
        evidence = self._event(event)
        constraints = self.constraints.with_rules({"evidence": evidence.formula})
        return self.from_parts(constraints, queries.conditioned(self, evidence))

    def multiply(self, other: Model) -> Model:
        """The renormalised product with another model on the same vtree."""
        pieces = queries.product(self, other)
        constraints = self.constraints.with_rules(other.constraints.formulas)
        return (other if len(other.parts) > len(self.parts) else self).from_parts(constraints, pieces)

    def entropy(self, *, approximate: bool = False, seed: Seed = 0) -> float:
        """The entropy in nats. A mixture's is estimated from a sample."""
        self.require_tractable("The entropy", approximate)
        return queries.entropy(self, generator(seed))

    def kl_divergence(self, other: Model, *, approximate: bool = False, seed: Seed = 0) -> float:
        """KL(self, other) in nats, for a model on the same vtree. With a mixture it is estimated from a sample.

        It is infinite where `other` misses part of this model's support.
        """
        theirs = queries.aligned(self, other)
        for model in (self, other):
            model.require_tractable("The KL divergence", approximate)
        return queries.kl_divergence(self, theirs, generator(seed))

    def require_tractable(self, query: str, approximate: bool) -> None:  # noqa: B027
        """Refuse a query that this kind of model can only approximate, unless that is allowed."""

    def fit(
        self,
        data: Any,
        *,
        weights: Iterable[float] | None = None,
        counts: Iterable[float] | None = None,
        smoothing: float = 0.1,
        on_invalid: str = "raise",
        max_iterations: int = estimation.MAX_ITERATIONS,
        tolerance: float = estimation.TOLERANCE,
    ) -> Self:
        """The same structure with parameters estimated from data: in closed form, or by EM if cells are missing.

        Args:
            data: The table.
            weights: Each row's relative weight, as in a survey. Their scale changes nothing.
            counts: How many times each row occurs.
            smoothing: Added to the count of every possible element.
            on_invalid: "raise", "drop" or "repair", for rows that break the rules.
            max_iterations: The most iterations of EM, which starts from this model's parameters.
            tolerance: EM stops when an iteration gains no more than this many nats a row.
        """
        check_policy(on_invalid)
        settings = (
            real_number("smoothing", smoothing, most=1e100),
            whole_number("max_iterations", max_iterations, 1),
        )
        tally = estimation.tally_table(self.parts, self.constraints, self._open(data), weights, counts, on_invalid)
        fitted, course = estimation.estimate(self.parts, tally, *settings, real_number("tolerance", tolerance))
        return self.from_parts(self.constraints, fitted, course)

    def bic(self, data: Any, *, weights: Iterable[float] | None = None, counts: Iterable[float] | None = None) -> float:
        """The total log-likelihood, less `ln(rows) / 2` for each free parameter. Higher is better.

        `weights` and `counts` are those of `fit`. Under weights, `rows` is the effective sample size.
        """
        advice = "Their probability is zero, so there is no BIC."
        tally = estimation.tally_table(self.parts, self.constraints, self._open(data), weights, counts, "raise", advice)
        return self.penalised(estimation.total_log_likelihood(self.parts, tally), tally.total)

    def penalised(self, log_likelihood: float, n_rows: float) -> float:
        """The BIC that goes with a total log-likelihood: equation 7 of Mattei et al."""
        return log_likelihood - math.log(n_rows) / 2 * self.n_parameters

    def verify(self, constraints: Any = None) -> bool:
        """Prove that the circuit is well formed, and positive on exactly the valid rows.

        Returns True, or raises `VerificationError` with a counterexample as its `row`.
        """
        verify(
            self.parts,
            self.constraints,
            self.constraints if constraints is None else as_constraints(constraints),
        )
        return True

    def contexts(self) -> pd.DataFrame:
        """Each parameter as the probability of a prime given its context, in the rule language."""
        from psddlogic.models.contexts import contexts

        return contexts(self)

    def to_networkx(self) -> nx.DiGraph[Any]:
        """The circuit as a graph, with edges from each node to its elements and on to their primes and subs."""
        from psddlogic.models.graph import to_networkx

        return to_networkx(self)

    def draw(self, path: PathLike | None = None, *, what: str = "circuit", given: Any = None) -> Picture:
        """A picture of the "circuit", "vtree" or "marginals" (`given` an event), saved if there is a path."""
        if choice("what", what, "circuit", "vtree", "marginals") == "marginals":
            from psddlogic.pictures.charts import marginals_chart

            evidence = None if given is None else to_text(self._event(given).formula)
            return marginals_chart(self.marginals(given), evidence).saved(path)
        if what == "vtree":
            return self.vtree.draw(path)
        from psddlogic.pictures.graphs import draw_circuit

        model = self if given is None else self.condition(given)
        caption = (
            f"{len(self.variables):,} variables, {model.n_elements:,} elements, {model.n_parameters:,} parameters."
        )
        return draw_circuit(model.parts, self.constraints.schema, caption).saved(path)

    def save(self, path: PathLike) -> None:
        """Write the names, rules, vtree and parameters to one file, which `load` reads."""
        from psddlogic.models.storage import save

        save(self, path)

    @abstractmethod
    def export(self, path: PathLike, *, two_parameter: bool = False) -> None:
        """Write the field's `.psdd` text format, and a `.vtree` file beside it."""

    def _open(self, data: Any) -> Table:
        return open_table(data, self.constraints.schema, order=self.constraints.order)

    def _event(self, event: Any) -> Event:
        return Event(event, self.constraints.schema)

    def __repr__(self) -> str:
        components = f"{len(self.parts)} components, " if len(self.parts) > 1 else ""
        counts = len(self.variables), len(self.constraints.formulas), self.n_parameters
        sizes = ", ".join(map(plural, counts, ("variable", "rule", "parameter")))
        return f"<{type(self).__name__}: {components}{sizes}>"


def _score(pieces: Sequence[Part], schema: Schema, batch: Batch) -> Floats:
    scores = []
    for piece in encode_pieces(batch, schema):
        scores.append(parts.log_prob(pieces, piece.rows))
        for flags in piece.unreadable.values():
            scores[-1][flags] = -np.inf
    return scores[0] if len(scores) == 1 else np.concatenate(scores)
