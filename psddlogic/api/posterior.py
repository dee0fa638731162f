"""The result of `Constraints.posterior` and `Model.posterior`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from psddlogic.api.result import Overview, written
from psddlogic.arguments import choice
from psddlogic.errors import plural
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable, detached
from psddlogic.models.virtual_evidence import RowPrior, VirtualEvidence
from psddlogic.tables.memory import ArrowBatch
from psddlogic.tables.partitions import joined
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd


class Posterior(Immutable):
    """What rules or a model make of a table of probabilities. Get one from their `posterior`.

    Each member has a row for each row of the table, and a frame's index. `marginals` and `most_probable` are computed
    on first use, for which a file or a Dask frame is read again.
    """

    _prior: RowPrior
    _source: VirtualEvidence | Table
    _log_prob: pd.Series[float]

    @property
    def log_prob(self) -> pd.Series[float]:
        """The log probability that independent draws obey the rules or, under a model, equal a draw from it.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a or b").posterior({"a": [0.5, 1], "b": [0.5, 0]}).log_prob.round(2).tolist()
            [-0.29, 0.0]
        """
        return detached(self._log_prob)

    @property
    def marginals(self) -> pd.DataFrame:
        """Given that, the probability that each Boolean variable is true, and of each `column=value` of the others.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a or b").posterior({"a": [0.5], "b": [0.5]}).marginals.round(2).to_dict("records")
            [{'a': 0.67, 'b': 0.67}]
        """
        return detached(self._marginals)

    @property
    def most_probable(self) -> pd.DataFrame:
        """The best valid row. For a mixture this raises `IntractableError`, unless `approximate` was true.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a or b").posterior({"a": [0.2], "b": [0.3]}).most_probable.to_dict("records")
            [{'a': False, 'b': True}]
        """
        self._prior.require_tractable()
        return detached(self._most_probable)

    @cached_property
    def _marginals(self) -> pd.DataFrame:
        return self._joined(self._prior.marginals)

    @cached_property
    def _most_probable(self) -> pd.DataFrame:
        return self._joined(self._prior.most_probable)

    def _joined(self, answer: Callable[[VirtualEvidence], pd.DataFrame]) -> pd.DataFrame:
        source = self._source
        return joined(source, self._prior.map(source, answer)) if isinstance(source, Table) else answer(source)

    def __repr__(self) -> str:
        return f"<Posterior: {plural(len(self._log_prob), 'row')}, {plural(len(self._prior.schema.names), 'variable')}>"


def posterior(prior: RowPrior, probabilities: Any, what: str, output: PathLike | None) -> Posterior | Overview:
    """Read and check the whole table, so that bad input is reported at once. One that is in memory is copied."""
    choice("what", what, "marginals", "most_probable", "log_prob")
    table = prior.open(probabilities)
    if output is not None:
        return _written_member(prior, table, what, output)
    if isinstance(table, Batch):
        (evidence,) = prior.map(table, lambda evidence: evidence)
        return Posterior._of(_prior=prior, _source=evidence, _log_prob=evidence.log_prob)
    return Posterior._of(_prior=prior, _source=table, _log_prob=joined(table, prior.map(table, attrgetter("log_prob"))))


def _written_member(prior: RowPrior, table: Table, what: str, output: PathLike) -> Overview:
    import pyarrow as pa

    if what == "most_probable":
        prior.require_tractable()
        return written(prior.map(table, prior.most_probable), output, "Found the best valid values in", prior.schema)
    if what == "marginals":
        frames, done = prior.map(table, prior.marginals), "Found the marginals in"
    else:
        frames, done = prior.map(table, lambda evidence: evidence.log_prob.to_frame()), "Found the log probability in"
    # Floats are written many times faster from Arrow than from pandas.
    batches = (ArrowBatch(pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)) for frame in frames)
    return written(batches, output, done)
