"""What every model can do, written once over its parts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from psddlogic.api.constraints import Constraints, as_constraints
from psddlogic.api.vtree import Vtree, public_vtree
from psddlogic.arguments import Seed, choice, generator, real_number, whole_number
from psddlogic.arrays import Floats
from psddlogic.errors import ArgumentError, plural
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.logic.events import Event, assignment_of
from psddlogic.logic.formula import Formula
from psddlogic.logic.text import to_text
from psddlogic.models import estimation, imputation, queries
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution
from psddlogic.models.training import check_policy
from psddlogic.models.verification import verify
from psddlogic.tables.io.source import open_table
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Table

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from psddlogic.pictures.picture import Picture


class Model(Immutable):
    """A distribution that is positive on exactly the valid rows of `constraints`.

    An event, also as `given`, is a dict of values, a SymPy formula or a string in the rule language.
    """

    _distribution: Distribution
    _constraints: Constraints

    def __init__(self, *_: object) -> None:
        raise ArgumentError("Get a model from learn, search, load or PSDD.compressed.")

    @classmethod
    def _around(cls, distribution: Distribution, constraints: Constraints | None = None) -> Self:
        """The model of a distribution. Its constraints are of the class of `constraints`, which may be a space."""
        compiled = distribution.compiled
        own = Constraints._of(_compiled=compiled) if constraints is None else constraints._with(compiled)
        return cls._of(_distribution=distribution, _constraints=own)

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
        return public_vtree(self._distribution.vtree)

    @property
    def n_elements(self) -> int:
        """The size of the circuit, counting two elements for a true terminal."""
        return self._distribution.n_elements

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, which leaves out those that the rules fix."""
        return self._distribution.n_parameters

    @property
    def history(self) -> pd.DataFrame:
        """What `learn` tried and chose, or the iterations of EM in `fit`."""
        import pandas as pd

        return pd.DataFrame(list(self._distribution.history))

    def log_prob(self, data: Any) -> Floats:
        """The log probability of each row. Missing cells are summed out, and an invalid row is `-inf`."""
        scores = list(map_batches(self._open(data), self._distribution.log_prob, self.variables))
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def probability(self, event: Any, given: Any = None) -> float:
        """The probability of an event, given another."""
        schema = self._distribution.schema
        return queries.probability(
            self._distribution, Event.asked(event, schema), None if given is None else Event(given, schema)
        )

    def marginals(self, given: Any = None) -> pd.Series[float]:
        """The probability that each Boolean variable is true, and of each `column=value` of the others."""
        import pandas as pd

        labels, values = self._distribution.schema.labels, queries.marginals(self._distribution, self._event(given))
        return pd.Series(values, index=pd.Index(labels), name="probability")

    def most_probable(
        self, given: Any = None, *, k: int = 1, approximate: bool = False
    ) -> list[tuple[dict[str, Any], float]]:
        """The `k` most probable rows with their probabilities given the evidence, best first."""
        self._distribution.require_tractable("The most probable row", approximate)
        rows, chances = queries.most_probable(self._distribution, self._event(given), whole_number("k", k, least=1))
        schema = self._distribution.schema
        return [(assignment_of(bits, schema), chance) for bits, chance in zip(rows, chances.tolist(), strict=True)]

    def sample(self, n: int, *, given: Any = None, seed: Seed = None) -> pd.DataFrame:
        """`n` independent rows, drawn exactly and without rejection."""
        return queries.sample(self._distribution, whole_number("n", n), self._event(given), generator(seed))

    def impute(self, data: Any, *, sample: bool = False, seed: Seed = None, approximate: bool = False) -> pd.DataFrame:
        """The table with each row's missing cells filled by its most probable completion, or a sampled one.

        All else stays as it was. A row that has missing cells and no valid completion is an error.
        """
        from psddlogic.tables.frames import gather

        table = self._open(data)
        return gather(
            table, (batch for batch, _ in imputation.impute(self._distribution, table, sample, seed, approximate))
        )

    def condition(self, event: Any) -> Self:
        """The model given an event. It keeps all variables, and its constraints gain the event."""
        evidence = self._event(event)
        return self._under(
            self._constraints, {"evidence": evidence.formula}, queries.conditioned(self._distribution, evidence)
        )

    def multiply(self, other: Model) -> Model:
        """The renormalised product with another model on the same vtree."""
        theirs = distribution_of(other)
        larger = other if len(theirs.components) > len(self._distribution.components) else self
        return larger._under(
            self._constraints, theirs.compiled.rules.formulas, queries.product(self._distribution, theirs)
        )

    def _under(self, constraints: Constraints, more: Mapping[str, Formula], parts: Sequence[Component]) -> Self:
        """A model of this kind with other parts, whose support is that of some constraints and more rules."""
        compiled = constraints._extended(constraints._compiled.rules.with_rules(more))._compiled
        return self._around(Distribution(compiled, tuple(parts), self._distribution.is_mixture), constraints)

    def entropy(self, *, approximate: bool = False, seed: Seed = 0) -> float:
        """The entropy in nats. A mixture's is estimated from a sample."""
        self._distribution.require_tractable("The entropy", approximate)
        return queries.entropy(self._distribution, generator(seed))

    def kl_divergence(self, other: Model, *, approximate: bool = False, seed: Seed = 0) -> float:
        """KL(self, other) in nats, for a model on the same vtree. With a mixture it is estimated from a sample.

        It is infinite where `other` misses part of this model's support.
        """
        theirs = queries.aligned(self._distribution, distribution_of(other))
        for model in (self, other):
            model._distribution.require_tractable("The KL divergence", approximate)
        return queries.kl_divergence(self._distribution, theirs, generator(seed))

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
        tally = estimation.tally_table(
            self._distribution.components, self._distribution.compiled, self._open(data), weights, counts, on_invalid
        )
        fitted, course = estimation.estimate(
            self._distribution.components, tally, *settings, real_number("tolerance", tolerance)
        )
        return self._around(
            replace(self._distribution, components=tuple(fitted), history=tuple(course)), self._constraints
        )

    def bic(self, data: Any, *, weights: Iterable[float] | None = None, counts: Iterable[float] | None = None) -> float:
        """The total log-likelihood, less `ln(rows) / 2` for each free parameter. Higher is better.

        `weights` and `counts` are those of `fit`. Under weights, `rows` is the effective sample size.
        """
        advice = "Their probability is zero, so there is no BIC."
        tally = estimation.tally_table(
            self._distribution.components,
            self._distribution.compiled,
            self._open(data),
            weights,
            counts,
            "raise",
            advice,
        )
        return self._distribution.bic(
            estimation.total_log_likelihood(self._distribution.components, tally), tally.total
        )

    def verify(self, constraints: Any = None) -> bool:
        """Prove that the circuit is well formed, and positive on exactly the valid rows.

        Returns True, or raises `VerificationError` with a counterexample as its `row`.
        """
        claimed = self._constraints if constraints is None else as_constraints(constraints)
        verify(self._distribution.components, self._distribution.compiled, claimed._compiled)
        return True

    def contexts(self) -> pd.DataFrame:
        """Each parameter as the probability of a prime given its context, in the rule language."""
        from psddlogic.models.contexts import contexts

        return contexts(self._distribution)

    def to_networkx(self) -> nx.DiGraph[Any]:
        """The circuit as a graph, with edges from each node to its elements and on to their primes and subs."""
        from psddlogic.models.graph import to_networkx

        return to_networkx(self._distribution)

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
        return draw_circuit(model._distribution.components, self._distribution.schema, caption).saved(path)

    def save(self, path: PathLike) -> None:
        """Write the names, rules, vtree and parameters to one file, which `load` reads."""
        from psddlogic.models.storage import save

        save(self._distribution, path)

    def export(self, path: PathLike, *, two_parameter: bool = False) -> None:
        """Write the field's `.psdd` text format, and a `.vtree` file beside it.

        Variable `i` is the `i`th label of `marginals()`. `two_parameter` writes terminals as hahaXD/psdd needs.
        """
        from psddlogic.models.exchange import export_model

        if self._distribution.is_mixture:
            raise ArgumentError("A .psdd file holds one PSDD. Export each of .components, or save the whole mixture.")
        export_model(self._distribution, path, two_parameter)

    def _open(self, data: Any) -> Table:
        return open_table(data, self._distribution.schema, order=self._distribution.compiled.rules.order)

    def _event(self, event: Any) -> Event:
        return Event(event, self._distribution.schema)

    def __repr__(self) -> str:
        components = (
            f"{len(self._distribution.components)} components, " if len(self._distribution.components) > 1 else ""
        )
        counts = len(self.variables), len(self._distribution.compiled.rules.formulas), self.n_parameters
        sizes = ", ".join(map(plural, counts, ("variable", "rule", "parameter")))
        return f"<{type(self).__name__}: {components}{sizes}>"


def distribution_of(model: object) -> Distribution:
    """The distribution in an argument that must be a model."""
    if not isinstance(model, Model):
        raise ArgumentError(f"Expected a PSDD or a Mixture, not {type(model).__name__}.")
    return model._distribution
