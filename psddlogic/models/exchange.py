"""Opening any model file, and exchanging models with other programs."""

from __future__ import annotations

from collections.abc import Iterable

from psddlogic.arguments import Variable
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.decompile import rules_of
from psddlogic.errors import ArgumentError
from psddlogic.files import PathLike, is_zip
from psddlogic.formats.psdd import read_psdd, write_psdd
from psddlogic.formats.vtree import numbered_schema, with_vtree
from psddlogic.logic.rule_set import RuleSet
from psddlogic.models import storage
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution


def read_model(path: PathLike, variables: Iterable[Variable] | None, budget: Budget | None) -> Distribution:
    """The model in a file that `save` wrote, or in the field's .psdd text format."""
    if is_zip(path):
        if variables is not None:
            raise ArgumentError(f"{path} holds its own names. `variables` is for .psdd text files.")
        return storage.read(path, None if budget is None else as_budget(budget))
    circuit, log_theta = read_psdd(path, as_budget(budget))
    schema = numbered_schema(circuit.n_bits, variables)
    rules = rules_of(circuit, schema.names)
    compiled = CompiledRules(RuleSet(rules, schema), as_budget(budget), schema.column_vtree(circuit.tree))
    return Distribution(compiled, (Component(circuit, log_theta),))


def export_model(model: Distribution, path: PathLike, two_parameter: bool) -> None:
    """Write a .psdd file and the .vtree file beside it."""
    labels, (circuit, log_theta, _) = model.schema.labels, model.components[0]
    with with_vtree(path, circuit.tree, labels):
        write_psdd(path, circuit, log_theta, labels, two_parameter=two_parameter)
