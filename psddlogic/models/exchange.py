"""Opening any model file, and exchanging models with other programs."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from psddlogic.arguments import Variable
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.decompile import rules_of
from psddlogic.constraints import Constraints
from psddlogic.errors import ArgumentError
from psddlogic.files import PathLike, as_path
from psddlogic.formats.psdd import read_psdd, write_psdd
from psddlogic.formats.vtree import numbered_schema, with_vtree
from psddlogic.models import storage
from psddlogic.models.mixture import Mixture
from psddlogic.models.psdd import PSDD


def load(
    path: PathLike, variables: Iterable[Variable] | None = None, *, budget: Budget | None = None
) -> PSDD | Mixture:
    """The model in a file that `save` wrote, or in the field's .psdd text format.

    Args:
        path: The file.
        variables: Names for a .psdd file's variables 1, 2, and so on. They default to x1, x2, and so on.
        budget: What proving a .psdd file deterministic may take, and each later compilation. A saved model
            otherwise keeps the budget that it had.
    """
    if _is_archive(path):
        if variables is not None:
            raise ArgumentError(f"{path} holds its own names. `variables` is for .psdd text files.")
        return storage.read(path, None if budget is None else as_budget(budget))
    circuit, log_theta = read_psdd(path, as_budget(budget))
    schema = numbered_schema(circuit.n_bits, variables)
    rules = rules_of(circuit, schema.names)
    constraints = Constraints.from_formulas(rules, schema, schema.unsplice(circuit.tree), budget=budget)
    return PSDD(constraints, circuit, log_theta)


def export(model: PSDD, path: PathLike, two_parameter: bool) -> None:
    """Write a .psdd file and the .vtree file beside it."""
    labels = model.constraints.schema.labels
    with with_vtree(path, model.circuit.tree, labels):
        write_psdd(path, model.circuit, model.log_theta, labels, two_parameter=two_parameter)


def _is_archive(path: PathLike) -> bool:
    with suppress(OSError), as_path(path).open("rb") as file:  # The text reader reports a file that will not open.
        return file.read(2) == b"PK"
    return False
