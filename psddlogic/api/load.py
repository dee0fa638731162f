"""Opening a model's file."""

from __future__ import annotations

from collections.abc import Iterable

from psddlogic.api.mixture import Mixture, public_model
from psddlogic.api.psdd import PSDD
from psddlogic.arguments import Variable
from psddlogic.compiler.budget import Budget
from psddlogic.files import PathLike
from psddlogic.models.exchange import read_model


def load(
    path: PathLike, variables: Iterable[Variable] | None = None, *, budget: Budget | None = None
) -> PSDD | Mixture:
    """The model in a file that `save` wrote, or in the field's .psdd text format.

    Args:
        path: The file.
        variables: Names for a .psdd file's variables 1, 2, and so on. They default to x1, x2, and so on.
        budget: What proving a .psdd file deterministic may take, and each later compilation. A saved model
            otherwise keeps the budget that it had.

    Returns:
        A `PSDD` or a `Mixture`, whichever the file holds.

    Raises:
        FileError: The file cannot be read, is damaged, or is not a model.
        ArgumentError: `variables` or `budget` does not suit the file.
        BudgetError: Proving a .psdd file deterministic passes the budget.

    Example:
        >>> from psddlogic import PSDD, load
        >>> PSDD.compressed("a -> b").save("small.model")
        >>> load("small.model").variables
        ('a', 'b')
    """
    return public_model(read_model(path, variables, budget))
