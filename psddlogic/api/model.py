"""The calls that PSDDs and mixtures share. Below this class, a PSDD is a mixture of one component."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from psddlogic.api.constraints import Constraints, as_constraints
from psddlogic.api.posterior import Posterior, posterior
from psddlogic.api.result import Overview, write_rows, written
from psddlogic.api.vtree import Vtree, public_vtree
from psddlogic.arguments import Seed, Variable, choice, generator, name_of, real_number, whole_number
from psddlogic.arrays import Floats
from psddlogic.columns.description import description_frame, from_model
from psddlogic.errors import ArgumentError, listing, plural
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.logic.events import Event
from psddlogic.logic.formula import Formula
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text
from psddlogic.models import estimation, imputation, queries, synthesis
from psddlogic.models.distribution import Distribution
from psddlogic.models.prediction import Predictor
from psddlogic.models.refining import refined_corrections, refined_for, with_finer_schema
from psddlogic.models.training import check_policy
from psddlogic.models.verification import verify
from psddlogic.models.virtual_evidence import RowPrior
from psddlogic.pictures.picture import Picture, saved
from psddlogic.tables.io.source import open_table
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

SAMPLE_CELLS = 20_000_000  # Bytes drawn for an output at a time. Changing it changes what a seed draws.


class Model(Immutable):
    """A distribution that is positive on exactly the valid rows of `constraints`.

    This is the base class of `PSDD` and `Mixture`. Get one from `learn`, `search` or `load`.
    """

    _distribution: Distribution
    _constraints: Constraints

    def __init__(self, *_: object, **__: object) -> None:
        raise ArgumentError("Get a model from learn, search, load or PSDD.compressed.")

    @classmethod
    def _around(cls, distribution: Distribution, constraints: Constraints | None = None) -> Self:
        """The model of a distribution. Its constraints are of the class of `constraints`, which may be a space."""
        compiled = distribution.compiled
        rules = Constraints._of(_compiled=compiled) if constraints is None else constraints._with(compiled)
        return cls._of(_distribution=distribution, _constraints=rules)

    @property
    def constraints(self) -> Constraints:
        """The rules that hold in exactly the rows of positive probability.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").constraints.count()
            3
        """
        return self._constraints

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns, in order.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").variables
            ('a', 'b')
        """
        return self.constraints.variables

    @property
    def columns(self) -> pd.DataFrame:
        """What `describe` gave for the table that the model learned, with the columns that it left out.

        Any other model, and one saved in format 1 or 2, lists its own columns, with NaN as the share `missing`.

        Example:
            >>> from psddlogic import learn
            >>> learn({"smokes": ["Y", "N", "N"], "age": [19, 33, 41]}).columns["kind"].to_dict()
            {'smokes': 'boolean', 'age': 'integer'}
        """
        model = self._distribution
        return description_frame(model.descriptions or {c.name: from_model(c) for c in model.schema.columns})

    @property
    def vtree(self) -> Vtree:
        """The vtree over the columns. For a mixture it is that of the first component, and the others' may differ.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> PSDD.compressed("a -> b", Vtree.from_nested(("b", "a"))).vtree
            Vtree.from_nested(('b', 'a'))
        """
        return public_vtree(self._distribution.vtree)

    @property
    def n_elements(self) -> int:
        """The size of the circuit, counting two elements for a true terminal.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> PSDD.compressed("a -> b", Vtree.from_nested(("a", "b"))).n_elements
            4
        """
        return self._distribution.n_elements

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, which leaves out those that the rules fix.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").n_parameters
            2
        """
        return self._distribution.n_parameters

    @property
    def history(self) -> pd.DataFrame:
        """A new data frame of what `learn` tried and chose, or of the iterations of EM in `fit`.

        Example:
            >>> from psddlogic import learn
            >>> int(learn({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}).history["chosen"].sum())
            1
        """
        import pandas as pd

        return pd.DataFrame(list(self._distribution.history))

    def info(self) -> Overview:
        """The model's kind and sizes, its variables and its rules.

        Returns:
            An `Overview`. It names any numeric variables, and otherwise counts the valid rows unless rules tie columns.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").info().facts["valid_rows"]
            3
        """
        from psddlogic.circuits.queries.logical import count

        distribution = self._distribution
        facts: dict[str, Any] = {
            "kind": type(self).__name__,
            "components": len(distribution.components),
            "variables": list(self.variables),
            "rules": list(distribution.compiled.rules.formulas),
            "parameters": self.n_parameters,
            "elements": self.n_elements,
        }
        if distribution.has_densities:  # Then the valid rows are endless.
            facts["numeric_variables"] = [column.name for column in distribution.schema.columns if column.density]
        elif not distribution.compiled.rules.theory_atoms:
            facts["valid_rows"] = count(distribution.components[0].circuit)
        return Overview(facts)

    def log_prob(self, data: Any) -> Floats:
        """The log probability of each row. Missing cells are summed out, and an invalid row is `-inf`.

        Categories, whole numbers and days count by their probability, and other numbers by their density.

        Args:
            data: The table.

        Returns:
            An array with a natural logarithm for each row.

        Raises:
            DataError, FileError: The table cannot be read, or lacks a column.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").log_prob({"a": [1, 1, None], "b": [1, 0, 1]}).round(2).tolist()
            [-1.1, -inf, -0.41]
        """
        scores = list(map_batches(self._open(data), self._distribution.log_prob, self.variables))
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def probability(self, event: Any, given: Any = None) -> float:
        """The probability of an event, given another.

        Args:
            event: A dict of values, a SymPy formula or a string in the rule language.
            given: The evidence: another event, if any.

        Returns:
            A number from 0 to 1.

        Raises:
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.

        Example:
            >>> from psddlogic import PSDD
            >>> round(PSDD.compressed("a -> b").probability("a", given="b"), 2)
            0.5
        """
        return queries.probability(self._distribution, event, given)

    def expectation(self, column: Variable, given: Any = None) -> Any:
        """The mean of a column. Booleans count as 0 and 1. Blank cells and unknown categories are left out.

        Args:
            column: A column of numbers, dates, Booleans, or categories that are numbers.
            given: An event to condition on, as in `probability`.

        Returns:
            A float, or a `pandas.Timestamp`, a time or a `timedelta` for a column of those.

        Raises:
            ArgumentError: The column holds text, is known only by its intervals, or is always blank.
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: The column is unknown, or the event does not suit the columns.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("stars in {1, 2, 6}").expectation("stars", given="stars > 1")
            4.0
        """
        return queries.expectation(self._distribution, name_of(column), self._event(given))

    def marginals(self, given: Any = None) -> pd.Series[float]:
        """The probability that each Boolean variable is true, and of each `column=value` of the others.

        Args:
            given: An event to condition on, as in `probability`.

        Returns:
            A Series of probabilities, indexed by those labels.

        Raises:
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").marginals(given="b").round(2).to_dict()
            {'a': 0.5, 'b': 1.0}
        """
        import pandas as pd

        labels, values = self._distribution.schema.labels, queries.marginals(self._distribution, self._event(given))
        return pd.Series(values, index=pd.Index(labels), name="probability")

    def most_probable(
        self, given: Any = None, *, k: int = 1, approximate: bool = False
    ) -> list[tuple[dict[str, Any], float]]:
        """The most probable complete rows.

        A number is the mode of its bin, and no two rows have all the same bins. Under rules that tie columns together,
        the rows found are then moved to valid ones nearby.

        Args:
            given: An event to condition on, as in `probability`.
            k: How many rows to find.
            approximate: Allow a mixture, for which the best of its components' best rows are returned.

        Returns:
            At most `k` pairs of a row, as a dict, and its probability given the evidence, best first. That is the
            exponential of `condition(given).log_prob` of the row, so with real numbers it is a density and may pass 1.

        Raises:
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.
            IntractableError: The model is a mixture, and `approximate` is false.
            TooLargeError: `k` rows would have more than 20,000,000 cells.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic import PSDD
            >>> model = PSDD.compressed("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]})
            >>> [(row, round(probability, 1)) for row, probability in model.most_probable()]
            [({'a': False, 'b': False}, 0.5)]
        """
        k = whole_number("k", k, least=1)
        self._distribution.require_tractable("The most probable row", approximate)
        return queries.most_probable(self._distribution, self._event(given), k)

    @overload
    def sample(
        self, n: int, *, given: Any = None, complete: bool = False, seed: Seed = None, output: None = None
    ) -> pd.DataFrame: ...
    @overload
    def sample(
        self, n: int, *, given: Any = None, complete: bool = False, seed: Seed = None, output: PathLike
    ) -> Overview: ...
    def sample(
        self, n: int, *, given: Any = None, complete: bool = False, seed: Seed = None, output: PathLike | None = None
    ) -> pd.DataFrame | Overview:
        """Independent rows that break no rule, with cells empty as often as in the data and in the same kinds of row.

        Args:
            n: The number of rows.
            given: An event to condition on, as in `probability`. The columns that it names have no gaps.
            complete: Whether to leave out the gaps.
            seed: An integer or a NumPy generator. None gives another result each time.
            output: A file to write the rows to, a batch at a time. Past the first batch, a seed then draws other rows.

        Returns:
            A data frame with the columns of the table that was learned, in which identifiers are fresh and free text
            is empty. With an `output`, an `Overview`.

        Raises:
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.
            TooLargeError: The table would have more than 4,000,000,000 cells, and there is no `output`.
            FileError: The output cannot be written.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").sample(3, given="a", seed=0)["b"].tolist()
            [True, True, True]
        """
        distribution, n, event, rng = self._distribution, whole_number("n", n), self._event(given), generator(seed)
        if output is None:
            return synthesis.sample(distribution, n, event, rng, complete)
        size = max(1, SAMPLE_CELLS // synthesis.row_cells(distribution))
        starts = range(0, n or 1, size)
        frames = (synthesis.sample(distribution, min(size, n - start), event, rng, complete, start) for start in starts)
        return written(frames, output, "Drew", distribution.schema)

    @overload
    def impute(
        self, data: Any, *, sample: bool = False, seed: Seed = None, approximate: bool = False, output: None = None
    ) -> pd.DataFrame: ...
    @overload
    def impute(
        self, data: Any, *, sample: bool = False, seed: Seed = None, approximate: bool = False, output: PathLike
    ) -> Overview: ...
    def impute(
        self,
        data: Any,
        *,
        sample: bool = False,
        seed: Seed = None,
        approximate: bool = False,
        output: PathLike | None = None,
    ) -> pd.DataFrame | Overview:
        """The table with its missing cells filled, in a way that breaks no rule.

        In a model with numbers, a category gets its most probable value and a number its mean, given the row's known
        cells. In any other model, a row gets its most probable completion.

        Args:
            data: The table.
            sample: Draw each completion at random, by its probability.
            seed: An integer or a NumPy generator. None gives another result each time.
            approximate: Allow a mixture without numbers, as in `most_probable`.
            output: A file to write the table to, a batch at a time. It may be the one that is read.

        Returns:
            A data frame in which only the missing cells have changed. With an `output`, an `Overview`.

        Raises:
            DataError, FileError: The table cannot be read or written, or lacks a column.
            InvalidRowsError: A row has missing cells and no valid completion.
            IntractableError: The model is a mixture without numbers, and neither `sample` nor `approximate` is true.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").impute({"a": [True, False], "b": [None, False]})["b"].tolist()
            [True, False]
        """
        from psddlogic.tables.frames import gather

        table, schema, counts = self._open(data), self._distribution.schema, []

        def filled() -> Iterator[Batch]:
            for batch, n_cells in imputation.impute(self._distribution, table, sample, seed, approximate):
                counts.append(n_cells)
                yield batch

        if output is None:
            return gather(table, filled())
        write_rows(filled(), output, source=table, schema=schema)
        text = f"Filled {plural(sum(counts), 'missing cell')}, and saved the table as {output}."
        unfilled = [repr(column.name) for column in schema.columns if column.blank]
        if unfilled:
            text += f" An empty cell is a value where a rule has blank(), so none was filled in {listing(unfilled)}."
        return Overview({"output": str(output), "filled": sum(counts)}, text)

    @overload
    def predict_proba(self, data: Any, column: Variable, *, output: None = None) -> pd.DataFrame: ...
    @overload
    def predict_proba(self, data: Any, column: Variable, *, output: PathLike) -> Overview: ...
    def predict_proba(self, data: Any, column: Variable, *, output: PathLike | None = None) -> pd.DataFrame | Overview:
        """The probability of each value of a column, given each row's other known cells.

        Args:
            data: The table. It need not have the column, whose own cells are ignored.
            column: The column to predict.
            output: A file to write the result to, a batch at a time.

        Returns:
            A data frame with the table's index, and a column for each value or, for a number, each bin. A row sums
            to one, or is NaN if its other cells are impossible. With an `output`, an `Overview`.

        Raises:
            UnknownVariableError: The model has no such column.
            DataError, FileError: The table cannot be read or written, or lacks another column.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").predict_proba({"a": [True, False]}, "b")[True].tolist()
            [1.0, 0.5]
        """
        predictor = Predictor(self._distribution, name_of(column))
        if output is None:
            return predictor.joined(data, predictor.probabilities)
        frames = predictor.map(predictor.open(data), predictor.probabilities)
        headed = (frame.set_axis(predictor.headings, axis=1) for frame in frames)
        return written(headed, output, f"Predicted {predictor.column.name} in")

    @overload
    def predict(self, data: Any, column: Variable, *, output: None = None) -> pd.Series[Any]: ...
    @overload
    def predict(self, data: Any, column: Variable, *, output: PathLike) -> Overview: ...
    def predict(self, data: Any, column: Variable, *, output: PathLike | None = None) -> pd.Series[Any] | Overview:
        """The most probable value of a column, or the mean of a number, given each row's other known cells.

        Args:
            data: The table. It need not have the column, whose own cells are ignored.
            column: The column to predict.
            output: A file to write the result to, a batch at a time.

        Returns:
            A Series with the table's index. It is empty where a row's other cells are impossible.
            With an `output`, an `Overview`.

        Raises:
            UnknownVariableError: The model has no such column.
            DataError, FileError: The table cannot be read or written, or lacks another column.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").predict({"b": [False]}, "a").tolist()
            [False]
        """
        predictor = Predictor(self._distribution, name_of(column))
        if output is None:
            return predictor.joined(data, predictor.predictions)
        frames = (series.to_frame() for series in predictor.map(predictor.open(data), predictor.predictions))
        return written(frames, output, f"Predicted {predictor.column.name} in", Schema((predictor.column,)))

    @overload
    def posterior(
        self, probabilities: Any, *, approximate: bool = False, what: str = "marginals", output: None = None
    ) -> Posterior: ...
    @overload
    def posterior(
        self, probabilities: Any, *, approximate: bool = False, what: str = "marginals", output: PathLike
    ) -> Overview: ...
    def posterior(
        self, probabilities: Any, *, approximate: bool = False, what: str = "marginals", output: PathLike | None = None
    ) -> Posterior | Overview:
        """The model as the prior, times independent probabilities such as a classifier's, in each row of a table.

        Args:
            probabilities: A table as for `Constraints.posterior`. An empty cell is summed out, and a number counts
                only by its bin.
            approximate: Allow `most_probable` of the result for a mixture: the best of its components' best rows.
            what: Which member of the result goes to `output`: "marginals", "most_probable" or "log_prob".
            output: A file to write that to, a batch at a time.

        Returns:
            The `Posterior`: the log probability that independent draws equal a draw from the model, and given that,
            the marginals and the best row. With an `output`, an `Overview`.

        Raises:
            DataError, FileError: The table cannot be read, lacks a column, or has a cell that is no probability.
            ImpossibleEvidenceError: A row gives every valid row probability zero.

        Example:
            >>> from psddlogic import PSDD
            >>> model = PSDD.compressed("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}, smoothing=0)
            >>> model.posterior({"a": [0.9], "b": [None]}).marginals.round(2).to_dict("records")
            [{'a': 0.75, 'b': 0.83}]
        """
        return posterior(RowPrior(self._distribution, approximate), probabilities, what, output)

    def outliers(self, data: Any, *, k: int = 100) -> pd.DataFrame:
        """The cells of a table that the rest of their rows make most suspicious, worst first.

        A cell that is unreadable or breaks a rule has probability 0, scores infinity, and counts as missing for the
        others. A row's second cell scores only as high as it does without the first. Files are read in batches.

        Args:
            data: The table.
            k: How many cells to give.

        Returns:
            A data frame with each cell's `row` (a position from 0), `column`, `value`, the `expected` value (of
            numbers, the median), the value's `probability` given the rest of its row (a density where `log_prob` gives
            one), its `score`, a `reason` in words and, for a file, its `line`.

        Raises:
            DataError, FileError: The table cannot be read, or lacks a column.
            ArgumentError: `k` is not a whole number of 0 or more.

        Example:
            >>> from psddlogic import learn
            >>> table = {"pet": ["cat"] * 200 + ["dog"] * 201, "says": ["meow"] * 201 + ["woof"] * 200}
            >>> learn(table).outliers(table, k=1)["row"].tolist()
            [200]
        """
        from psddlogic.models.outliers.search import outliers

        return outliers(self._distribution, self._open(data), whole_number("k", k))[0]

    def condition(self, event: Any) -> Self:
        """The model given an event. It keeps all variables, and its constraints gain the event.

        Args:
            event: A dict of values, a SymPy formula or a string in the rule language.

        Returns:
            A new model of the same class.

        Raises:
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.
            TooLargeError: The new circuit would be too large.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").condition("b").constraints.count()
            2
        """
        evidence = self._event(event)
        finer = self._constraints._with(with_finer_schema(self._constraints._compiled, evidence.schema))
        model, named = self._distribution, set(map(evidence.schema.index, evidence.formula.columns()))
        corrections = refined_corrections(model, evidence.schema)
        corrections = corrections._replace(gaps=tuple(gap for gap in corrections.gaps if gap.place not in named))
        components = tuple(queries.conditioned(model, evidence))
        conditioned = replace(model, components=components, corrections=corrections)
        return self._under(finer, {"evidence": evidence.formula}, conditioned)

    def multiply(self, other: Model) -> Model:
        """The renormalised product with another model on the same vtree.

        Args:
            other: A model on the same vtree.

        Returns:
            A new model, under the rules of both.

        Raises:
            VtreeError: The models, or a mixture's components, differ in their vtrees or in a column's states.
            UnsatisfiableError: No row is possible in both.
            TooLargeError: The product would be too large.
            ArgumentError: `other` is not a model, or either model has a density.

        Example:
            >>> from psddlogic import PSDD
            >>> model = PSDD.compressed("a -> b")
            >>> other = PSDD.compressed("b -> a", model.vtree)
            >>> model.multiply(other).constraints.count()
            2
        """
        theirs = distribution_of(other)
        # The product has the class of the side with more components, so it is a mixture if it needs to be.
        larger = other if len(theirs.components) > len(self._distribution.components) else self
        components, is_mixture = tuple(queries.product(self._distribution, theirs)), larger._distribution.is_mixture
        product = replace(self._distribution, components=components, is_mixture=is_mixture)
        return larger._under(self._constraints, theirs.compiled.rules.formulas, product)

    def _under(self, constraints: Constraints, more: Mapping[str, Formula], distribution: Distribution) -> Self:
        """A model of this class for a distribution whose support is where `constraints` and `more` both hold."""
        compiled = constraints._extended(constraints._compiled.rules.with_rules(more))._compiled
        return self._around(replace(distribution, compiled=compiled, history=()), constraints)

    def entropy(self, *, approximate: bool = False, seed: Seed = 0) -> float:
        """The entropy of the distribution over complete rows: the mean of `-log_prob`.

        Args:
            approximate: Allow a mixture, for which the result is estimated from a sample.
            seed: An integer or a NumPy generator, for that sample.

        Returns:
            The entropy in nats.

        Raises:
            IntractableError: The model is a mixture, and `approximate` is false.
            ArgumentError: The rules tie columns together.

        Example:
            >>> from psddlogic import PSDD
            >>> round(PSDD.compressed("a -> b").entropy(), 3)  # The logarithm of 3.
            1.099
        """
        self._distribution.require_tractable("The entropy", approximate)
        return queries.entropy(self._distribution, generator(seed))

    def kl_divergence(self, other: Model, *, approximate: bool = False, seed: Seed = 0) -> float:
        """The Kullback-Leibler divergence KL(self, other).

        Args:
            other: A model of the same columns. Two PSDDs must also share their vtree.
            approximate: Allow a mixture, for which the result is estimated from a sample.
            seed: An integer or a NumPy generator, for that sample.

        Returns:
            The divergence in nats. It is infinite if `other` gives zero to a row that this model allows.

        Raises:
            VtreeError: The models differ in a column's states or density, or are PSDDs on different vtrees.
            IntractableError: Either model is a mixture, and `approximate` is false.
            TooLargeError: The circuits have too many pairs of nodes.
            ArgumentError: `other` is not a model, or the rules tie columns together.

        Example:
            >>> from psddlogic import PSDD
            >>> model = PSDD.compressed("a -> b")
            >>> round(model.condition("a").kl_divergence(model), 3)
            1.099
        """
        theirs = distribution_of(other)
        for model in (self, other):
            model._distribution.require_tractable("The KL divergence", approximate)
        return queries.kl_divergence(self._distribution, theirs, generator(seed))

    def equivalent(self, other: Model, *, tolerance: float = 1e-9, seed: Seed = 0) -> bool:
        """Whether two models are the same distribution, whatever their vtrees and the order of their columns.

        Their supports are compared exactly, and their posteriors at random points, which include a complete row
        through every parameter of each. True is no proof: it misses a difference that none of those points shows.

        Args:
            other: Any model.
            tolerance: The greatest difference between two log probabilities that counts as none.
            seed: An integer or a NumPy generator, for the points.

        Returns:
            False if the models differ in their variables, their supports or some row's `log_prob`.

        Raises:
            ArgumentError: An argument has the wrong type or is out of range, or the answer depends on rules that tie
                columns together and are not written alike.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> model = PSDD.compressed("a -> b", Vtree.from_nested(("a", "b")))
            >>> model.equivalent(PSDD.compressed("not b -> not a", Vtree.from_nested(("b", "a"))))
            True
        """
        from psddlogic.models.equivalence import equivalent

        theirs = distribution_of(other)
        return equivalent(self._distribution, theirs, real_number("tolerance", tolerance), generator(seed))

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

        The bins of numbers, and their densities inside each bin, stay as they are.

        Args:
            data: The table.
            weights: Each row's relative weight, as in a survey. Their scale changes nothing.
            counts: How many times each row occurs.
            smoothing: Added to the count of every possible element.
            on_invalid: "raise", "drop" or "repair", for rows that break the rules.
            max_iterations: The most iterations of EM, which starts from this model's parameters.
            tolerance: EM stops when an iteration gains no more than this many nats a row.

        Returns:
            A new model. After EM, its `history` lists the iterations.

        Raises:
            DataError, FileError: The table cannot be read or is empty, or a parameter would be zero without smoothing.
            InvalidRowsError: Rows break the rules, and are not dropped or repaired.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic import PSDD
            >>> model = PSDD.compressed("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}, smoothing=0)
            >>> round(model.probability("a"), 2)
            0.25
        """
        check_policy(on_invalid)
        settings = (
            real_number("smoothing", smoothing, most=1e100),
            whole_number("max_iterations", max_iterations, 1),
        )
        statistics = estimation.table_statistics(
            self._distribution.components, self._distribution.compiled, self._open(data), weights, counts, on_invalid
        )
        fitted, iterations = estimation.estimate(
            self._distribution.components, statistics, *settings, real_number("tolerance", tolerance)
        )
        return self._around(
            replace(self._distribution, components=tuple(fitted), history=tuple(iterations)), self._constraints
        )

    def bic(self, data: Any, *, weights: Iterable[float] | None = None, counts: Iterable[float] | None = None) -> float:
        """The Bayesian information criterion: the total log-likelihood, less `ln(rows) / 2` for each free parameter.

        Under `weights`, `rows` is the effective sample size.

        Args:
            data: The table.
            weights: Each row's relative weight, as in a survey. Their scale changes nothing.
            counts: How many times each row occurs.

        Returns:
            The score. Higher is better.

        Raises:
            DataError, FileError: The table cannot be read, or lacks a column.
            InvalidRowsError: Rows break the rules.

        Example:
            >>> from psddlogic import PSDD
            >>> round(PSDD.compressed("a -> b").bic({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}), 2)
            -5.78
        """
        advice = "Their probability is zero, so there is no BIC."
        statistics = estimation.table_statistics(
            self._distribution.components,
            self._distribution.compiled,
            self._open(data),
            weights,
            counts,
            "raise",
            advice,
            score_numbers=self._distribution.has_densities,
        )
        return self._distribution.bic(
            estimation.total_log_likelihood(self._distribution.components, statistics), statistics.total
        )

    def verify(self, constraints: Any = None) -> bool:
        """Prove that the circuit is well formed, and positive on exactly the valid rows.

        Args:
            constraints: The rules that say which rows are valid. By default, the model's own.

        Returns:
            True.

        Raises:
            VerificationError: The proof fails. The error's `row` is a counterexample.
            BudgetError: The proof passes the budget of the rules.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").verify("not b -> not a")
            True
        """
        claimed = self._constraints if constraints is None else as_constraints(constraints)
        model = refined_for(self._distribution, claimed._compiled.rules)
        verify(model.components, model.compiled, claimed._compiled)
        return True

    def contexts(self) -> pd.DataFrame:
        """The parameters in words: each is the probability of a prime, given the context of its node.

        Returns:
            A data frame with each parameter's `prime`, `context` and `probability`, and a `text` that joins them.

        Raises:
            TooLargeError: The model has numbers or wide categories, and more than 200,000 elements.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> model = PSDD.compressed("a -> b", Vtree.from_nested(("a", "b")))
            >>> model.contexts()["text"].tolist()
            ['Pr(not a) = 0.6667', 'Pr(a) = 0.3333', 'Pr(b given not a) = 0.5']
        """
        from psddlogic.models.contexts import contexts

        return contexts(self._distribution)

    def to_networkx(self) -> nx.DiGraph[Any]:
        """The circuit as a graph, with edges from each node to its elements and on to their primes and subs.

        Returns:
            A new `networkx.DiGraph`.

        Raises:
            TooLargeError: The model has numbers or wide categories, and more than 200,000 elements.

        Example:
            >>> import networkx as nx
            >>> from psddlogic import PSDD
            >>> nx.is_directed_acyclic_graph(PSDD.compressed("a -> b").to_networkx())
            True
        """
        from psddlogic.models.graph import to_networkx

        return to_networkx(self._distribution)

    def draw(self, path: PathLike | None = None, *, what: str = "circuit", given: Any = None) -> Picture:
        """A picture of the model.

        Args:
            path: A file to save it in, if any: .svg, .png, .pdf or, for a circuit or a vtree, .dot.
            what: "circuit", "vtree" or "marginals".
            given: An event on which to condition the circuit or the marginals.

        Returns:
            The `Picture`, which shows in a notebook.

        Raises:
            ArgumentError: `what` or the suffix of the path is unknown.
            MissingDependencyError: The format needs the Graphviz program `dot`, which is absent.
            FileError: The file cannot be written.
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.

        Example:
            >>> from psddlogic import PSDD
            >>> picture = PSDD.compressed("a -> b").draw(what="marginals")
            >>> "<svg" in picture.svg
            True
        """
        if choice("what", what, "circuit", "vtree", "marginals") == "marginals":
            from psddlogic.pictures.charts import columns_chart, marginals_chart

            event = self._event(given)
            evidence = None if given is None else to_text(event.formula)
            if not self._distribution.is_plain:
                chances = queries.state_marginals(self._distribution, event)
                return saved(columns_chart(event.schema.columns, chances, evidence), path)
            return saved(marginals_chart(self.marginals(given), evidence), path)
        if what == "vtree":
            return self.vtree.draw(path)
        from psddlogic.pictures.graphs import draw_circuit

        model = self if given is None else self.condition(given)
        caption = (
            f"{len(self.variables):,} variables, {model.n_elements:,} elements, {model.n_parameters:,} parameters."
        )
        return saved(draw_circuit(model._distribution.components, model._distribution.schema, caption), path)

    def save(self, path: PathLike) -> None:
        """Write the names, rules, vtree and parameters to one file, which `load` reads.

        Args:
            path: The file to write.

        Raises:
            FileError: The file cannot be written.

        Example:
            >>> from psddlogic import PSDD, load
            >>> PSDD.compressed("a -> b").save("small.model")
            >>> load("small.model").constraints.count()
            3
        """
        from psddlogic.models.storage import save

        save(self._distribution, path)

    def export(self, path: PathLike, *, two_parameter: bool = False) -> None:
        """Write the field's `.psdd` text format, and a `.vtree` file beside it.

        Variable `i` is the `i`th label of `marginals()`. The format holds the bins of numbers, but not their densities.

        Args:
            path: The file to write.
            two_parameter: Write both probabilities of each terminal, as the program hahaXD/psdd needs.

        Raises:
            ArgumentError: The model is a mixture, or one of its terminals needs `two_parameter`.
            FileError: A file cannot be written, or another circuit's .vtree file is in the way.

        Example:
            >>> from psddlogic import PSDD, load
            >>> PSDD.compressed("a -> b").export("small.psdd")
            >>> load("small.psdd", ["a", "b"]).verify("a -> b")
            True
        """
        from psddlogic.models.exchange import export_model

        if self._distribution.is_mixture:
            raise ArgumentError("A .psdd file holds one PSDD. Export each of .components, or save the whole mixture.")
        export_model(self._distribution, path, two_parameter)

    def _open(self, data: Any) -> Table:
        return open_table(data, self._distribution.schema, order=self._distribution.compiled.rules.order)

    def _event(self, event: Any) -> Event:
        return self._distribution.event(event)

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
