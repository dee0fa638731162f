"""Named rules over columns, and what can be asked of them without a probability."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from psddlogic.api.vtree import Vtree, public_vtree, tree_of
from psddlogic.arguments import Seed, Variable, generator, names_of, whole_number
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.foreign import is_sdd_node
from psddlogic.errors import ArgumentError, plural
from psddlogic.files import PathLike
from psddlogic.formats.rule_files import read_rules
from psddlogic.immutable import Immutable
from psddlogic.logic.events import Event, assignment_of, is_assignment, states_of
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import RuleReader, schema_of
from psddlogic.logic.text import to_text

# Methods import what they need, so that checking complete rows loads neither Numba nor SymPy.
if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.api.findings import Findings
    from psddlogic.api.repair import Repair
    from psddlogic.api.report import Report

_RULES_SHOWN = 8


class Constraints(Immutable):
    """Rules that every valid row satisfies. They compile on first need.

    Args:
        rules: A SymPy formula or a string in the rule language, an iterable of them, or `{name: formula}`. Or a
            PySDD node, whose variable `i` is the `i`th of `variables`, by default `xi`.
        variables: The variables in order, which may add free ones. By default the names sort naturally.
        vtree: The vtree to compile on. By default one is chosen from the structure of the rules.
        budget: The time and memory that one compilation may take.
    """

    _compiled: CompiledRules
    _originals: Mapping[Formula, Any] = MappingProxyType({})  # The user's own SymPy form of some formulas.

    def __init__(
        self,
        rules: Any = (),
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
    ) -> None:
        if is_sdd_node(rules):
            from psddlogic.formats.diagrams import rules_of_node

            self._set(_compiled=rules_of_node(rules, variables, tree_of(vtree), budget))
            return
        reader = RuleReader()
        formulas = reader.named(rules)
        schema = schema_of(formulas, None if variables is None else names_of(variables))
        rule_set = RuleSet(formulas, schema, variables is not None, frozenset(reader.compared))
        self._set(_compiled=CompiledRules(rule_set, as_budget(budget), tree_of(vtree)), _originals=reader.originals)

    @staticmethod
    def parse(
        text: str,
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
    ) -> Constraints:
        """The rules in a text in the rule language, one to a line."""
        if not isinstance(text, str):
            raise ArgumentError(f"parse takes text, not {type(text).__name__}. Constraints.read takes a path.")
        return Constraints(text, variables, vtree=vtree, budget=budget)

    @staticmethod
    def read(
        path: PathLike,
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
        encoding: str | None = None,
    ) -> Constraints:
        """The rules in a file in the rule language or in DIMACS, or an .sdd file. `encoding` defaults to UTF-8."""
        return Constraints._of(_compiled=read_rules(path, variables, tree_of(vtree), budget, encoding))

    def export(self, path: PathLike) -> None:
        """Write the compiled rules as an .sdd file that PySDD reads, and a .vtree file beside it.

        Variable `i` is the `i`th of `variables`, where a column that is not Boolean counts once for each value.
        """
        from psddlogic.formats.diagrams import export_rules

        export_rules(self._compiled, path)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns, in order."""
        return self._compiled.schema.names

    @property
    def rules(self) -> dict[str, Any]:
        """Each rule's SymPy formula, by name."""
        return dict(self._symbolic)

    @cached_property
    def _symbolic(self) -> dict[str, Any]:
        from psddlogic.logic.symbolic import to_sympy

        given = self._originals
        return {name: given[f] if f in given else to_sympy(f) for name, f in self._compiled.rules.formulas.items()}

    @property
    def vtree(self) -> Vtree:
        """The vtree that the rules compile on."""
        return public_vtree(self._compiled.vtree)

    def is_satisfiable(self) -> bool:
        """Whether any row is valid."""
        return self._compiled.circuit().n_elements > 0

    def count(self) -> int:
        """The exact number of valid rows. Each named value, each interval and OTHER count once."""
        from psddlogic.circuits.queries.logical import count

        return count(self._compiled.circuit())

    def entails(self, event: Any) -> bool:
        """Whether every valid row has the event: a dict of values, a SymPy formula or a string."""
        return self._compiled.entails(event)

    def models(self) -> Iterator[dict[str, Any]]:
        """Each valid row as a dict, lazily."""
        from psddlogic.circuits.queries.logical import models

        return (assignment_of(bits, self._compiled.schema) for bits in models(self._compiled.circuit()))

    def restrict(self, evidence: Mapping[Any, Any]) -> Constraints:
        """The constraints on the other variables, once the values in a dict are filled in.

        The rules are simplified, and those that became true are dropped. The other columns keep their states.
        """
        if not is_assignment(evidence):
            raise ArgumentError("restrict takes a dict of values. Add a formula as a rule with &.")
        return Constraints._of(_compiled=self._compiled.restricted(states_of(evidence, self._compiled.schema)))

    def sample(self, n: int, *, given: Any = None, seed: Seed = None) -> pd.DataFrame:
        """`n` rows drawn uniformly from the valid rows that have the event `given`."""
        from psddlogic.models import queries
        from psddlogic.models.distribution import Distribution

        uniform = Distribution.uniform(self._compiled, self._compiled.support())
        return queries.sample(uniform, whole_number("n", n), Event(given, uniform.schema), generator(seed))

    def check(self, data: Any, *, tolerance: float | str = 0) -> Report:
        """Which rows of a table are valid, invalid or undecided, and which rules they break.

        `tolerance` is the number (an integer) or share (a float) of invalid rows at which the report is still ok.
        """
        from psddlogic.api.report import Report
        from psddlogic.checking.check import check

        return Report._of(_result=check(self._compiled, data, tolerance=tolerance))

    def repair(
        self,
        data: Any,
        *,
        model: Any = None,
        costs: Mapping[Any, float] | None = None,
        locked: Iterable[Variable] = (),
        blank: bool = False,
        approximate: bool = False,
    ) -> Repair:
        """The table with the cheapest change made to each invalid row.

        Args:
            data: The table.
            model: Chooses the most probable among equally cheap changes.
            costs: The cost of changing a cell, by column. The default is 1.
            locked: Columns that may not change.
            blank: Empty the offending cells instead of giving them new values.
            approximate: Allow a `Mixture` as the model, whose most probable row is hard to find.
        """
        from psddlogic.api.repair import repair

        return repair(self._compiled, data, model, costs, locked, blank, approximate)

    def lint(self) -> Findings:
        """Contradictions, near spellings, redundant rules, forced values and dead premises in the rules themselves."""
        from psddlogic.api.findings import Findings
        from psddlogic.checking.lint import lint

        return Findings(lint(self._compiled))

    def __and__(self, other: Any) -> Constraints:
        """These rules and more: other constraints, or anything that the constructor takes."""
        if not isinstance(other, Constraints):
            reader = RuleReader()
            return self._extended(self._compiled.rules.with_rules(reader.named(other), compared=reader.compared))
        # A space goes first, to keep its vtree and methods.
        first, second = sorted((self, other), key=lambda side: type(side) is Constraints)
        more = second._compiled.rules
        combined = first._extended(first._compiled.rules.with_rules(more.formulas, more.schema.columns, more.compared))
        if first._compiled.budget != Budget():
            return combined
        return combined._with(replace(combined._compiled, budget=second._compiled.budget))

    __rand__ = __and__

    def _extended(self, rules: RuleSet) -> Self:
        """A copy with a rule set that holds this one's."""
        return self._with(self._compiled.for_rules(rules))

    def _with(self, compiled: CompiledRules) -> Self:
        """A copy around other compiled rules. It keeps its class, so that a space stays a space."""
        return self._of(**self.__getstate__() | {"_compiled": compiled, "_originals": dict(self._originals)})

    def __getstate__(self) -> dict[str, Any]:
        # SymPy cannot pickle deep formulas, and they can be made again.
        return {key: value for key, value in vars(self).items() if key not in ("_originals", "_symbolic")}

    def __repr__(self) -> str:
        formulas = self._compiled.rules.formulas
        lines = [
            f"{type(self).__name__}: {plural(len(formulas), 'rule')} over {plural(len(self.variables), 'variable')}"
        ]
        for name, formula in list(formulas.items())[:_RULES_SHOWN]:
            text = to_text(formula, 100)
            lines.append(f"  {text}" if text == name else f"  {name}: {text}")
        if len(formulas) > _RULES_SHOWN:
            lines.append(f"  and {len(formulas) - _RULES_SHOWN:,} more")
        return "\n".join(lines)


def as_constraints(constraints: Any) -> Constraints:
    """The constraints that an argument stands for."""
    return constraints if isinstance(constraints, Constraints) else Constraints(constraints)
