"""Rules to and from other programs' SDDs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from psddlogic.arguments import Variable, names_of
from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.decompile import rules_of
from psddlogic.compiler.foreign import circuit_of_node
from psddlogic.files import PathLike
from psddlogic.formats.sdd import read_sdd, write_sdd
from psddlogic.formats.vtree import numbered_schema, read_vtree, vtree_beside, with_vtree
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.tree import ColumnTree


def rules_of_node(
    node: Any, variables: Iterable[Variable] | None, vtree: ColumnTree | None, budget: Budget | None
) -> CompiledRules:
    """The rules of a PySDD node."""
    names = None if variables is None else names_of(variables)
    return _rules_of_circuit(circuit_of_node(node, as_budget(budget)), names, vtree, budget)


def read_sdd_rules(
    path: PathLike, variables: Iterable[Variable] | None, vtree: ColumnTree | None, budget: Budget | None
) -> CompiledRules:
    """The rules in an .sdd file, over the variables of the .vtree file beside it if there is one."""
    names = None if variables is None else names_of(variables)
    beside = vtree_beside(path)
    n_bits = len(names or (vtree.leaves if vtree else ()))
    circuit = read_sdd(path, read_vtree(beside) if beside.exists() else None, n_bits=n_bits, budget=as_budget(budget))
    return _rules_of_circuit(circuit, names, vtree, budget)


def export_rules(compiled: CompiledRules, path: PathLike) -> None:
    """Write an .sdd file and the .vtree file beside it."""
    circuit, labels = compiled.circuit(), compiled.schema.labels
    with with_vtree(path, circuit.tree, labels):
        write_sdd(path, circuit, labels, compiled.budget)


def _rules_of_circuit(
    circuit: Circuit, names: tuple[str, ...] | None, vtree: ColumnTree | None, budget: Budget | None
) -> CompiledRules:
    """The rules of a canonical circuit. Any names beyond its bits become variables that no rule mentions."""
    schema = numbered_schema(circuit.n_bits, names and names[: circuit.n_bits])
    whole, rules = Schema.boolean(names or schema.names), rules_of(circuit, schema.names)
    if vtree is not None:
        return CompiledRules(RuleSet(rules, whole), as_budget(budget), vtree)
    return CompiledRules.of_circuit(RuleSet(rules, schema), as_budget(budget), circuit).with_schema(whole)
