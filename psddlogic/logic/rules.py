"""Named formulas, from whatever users give as rules."""

from __future__ import annotations

import os
import re
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psddlogic.arguments import is_collection
from psddlogic.columns.column import Column
from psddlogic.errors import RuleError
from psddlogic.logic.faults import raise_all
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula, parse_lines
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import is_binding
from psddlogic.logic.text import to_text

MAX_NAME = 100  # An unnamed rule is called by its text, or past this length by its number.

_FILE_NAME = re.compile(r"[^\s&|^<>=]+\.(?:rules|cnf|dimacs|sdd)")  # It would parse as one variable.


class RuleReader:
    """Turns strings and SymPy expressions into formulas. The caller passes `compared` to `refuse_blank`."""

    def __init__(self) -> None:
        self.originals: dict[Formula, Any] = {}  # The SymPy expression that each formula came from.
        self.compared: set[str] = set()  # The columns in SymPy's own comparisons.

    def formula(self, rule: Any) -> Formula:
        """One rule or event."""
        if isinstance(rule, Formula):
            return rule
        if isinstance(rule, str):
            return parse_formula(rule)
        if isinstance(rule, bool | np.bool_):
            from psddlogic.logic.atoms import PYTHON_BOOL

            raise RuleError(PYTHON_BOOL)
        if not is_sympy(rule):
            raise RuleError(f"Expected a SymPy formula or a string in the rule language, not {type(rule).__name__}.")
        from psddlogic.logic.symbolic import from_sympy

        formula, compared = from_sympy(rule)
        self.compared |= compared
        return formula

    def named(self, rules: Any) -> dict[str, Formula]:
        """The formulas of one rule, an iterable of them or a mapping from names."""
        if isinstance(rules, os.PathLike) or (isinstance(rules, str) and _FILE_NAME.fullmatch(rules)):
            raise RuleError(f"{str(rules)!r} is the name of a file, not a rule. Open it with Constraints.read.")
        faults: list[str] = []
        entries: list[tuple[str | None, Formula]] = []
        if isinstance(rules, Mapping):
            for name, rule in rules.items():
                entries += self._labelled(str(name), rule, faults)
        else:
            listed = list(rules) if is_collection(rules) else [rules]
            if isinstance(rules, set | frozenset):  # A set's own order changes from run to run.
                listed.sort(key=lambda rule: [repr(formula.gates) for _, formula in self._labelled(0, rule, [])])
            for number, rule in enumerate(listed, 1):
                if isinstance(rule, str):
                    entries += parse_lines(rule, f"Rule {number}" if len(listed) > 1 else "", faults)
                else:
                    entries += self._labelled(number, rule, faults)
        raise_all(faults)
        return name_rules(entries)

    def _labelled(self, label: str | int, rule: Any, faults: list[str]) -> list[tuple[str | None, Formula]]:
        """The rule under its name or number, or nothing if it is faulty."""
        try:
            formula = self.formula(rule)
        except RuleError as error:
            faults.append(f"Rule {label!r}: {error}")
            return []
        if is_sympy(rule):
            self.originals[formula] = rule
        return [(label if isinstance(label, str) else None, formula)]


def schema_of(rules: Mapping[str, Formula], names: Sequence[str] | None = None, known: Sequence[Column] = ()) -> Schema:
    """`Schema.of`, with an error that names the rules which disagree on the kind of each column."""
    warnings_of(rules)  # A faulty warning is refused at once, and not when a table is checked.
    return _schema_of(rules, names, known)


def warnings_of(rules: Mapping[str, Formula]) -> tuple[dict[str, Formula], Schema]:
    """The formulas inside the `warn` rules, and their columns. The other rules add to what is known of their kinds."""
    inside = {name: f.part(f.gates[-1].args[0]) for name, f in rules.items() if f.gates[-1].op == "warn"}
    if not inside:
        return {}, Schema()
    mentioned = {name for formula in inside.values() for name in formula.columns()}
    known = [replace(c, blank=False) for c in _schema_of({**rules, **inside}).columns if c.name in mentioned]
    return inside, _schema_of(inside, known=known)


def _schema_of(
    rules: Mapping[str, Formula], names: Sequence[str] | None = None, known: Sequence[Column] = ()
) -> Schema:
    try:
        return Schema.of(rules.values(), names, known)
    except RuleError:
        rules = {name: formula for name, formula in rules.items() if is_binding(formula)}
        uses: dict[str, list[tuple[str, Formula]]] = {}
        for name, formula in rules.items():
            for gate in formula.gates:
                for column in (formula.gates[arg] for arg in gate.args if gate.op == "declare"):
                    uses.setdefault(column.column, []).append((name, Formula((column, gate._replace(args=(0,))))))
            for atom in formula.atoms():
                uses.setdefault(atom.column, []).append((name, Formula((atom,))))
        raise_all([clash for of_column in uses.values() if (clash := _clash(of_column))])
        if clash := _clash(list(rules.items())):
            raise_all([clash])
        raise  # The clash is with a known column.


def _clash(uses: list[tuple[str, Formula]]) -> str:
    """A message on the first two of some rules or atoms that need different kinds of column, or nothing."""

    def fault(some: list[tuple[str, Formula]]) -> str:
        try:
            Schema.of(atom for _, atom in some)
        except RuleError as error:
            return str(error)
        return ""

    if not fault(uses):
        return ""
    second = bisect_left(range(len(uses)), True, key=lambda last: bool(fault(uses[: last + 1])))
    if alone := fault([uses[second]]):
        return f"Rule {uses[second][0]!r}: {alone}"
    first = bisect_left(range(second), True, key=lambda last: bool(fault([*uses[: last + 1], uses[second]])))
    one, other = uses[first][0], uses[second][0]
    where = f"Rule {one!r}" if one == other else f"Rules {one!r} and {other!r}"
    return f"{where}: {fault([uses[first], uses[second]]) or fault(uses[: second + 1])}"


def refuse_blank(compared: Iterable[str], schema: Schema) -> None:
    """Refuse SymPy's own comparisons on columns that can be blank."""
    for name in sorted(compared):
        if name in schema and schema.column(name).blank:
            raise RuleError(
                f"{name!r} can be blank, and SymPy rewrites its own comparisons as if it could not. Use Is "
                "or Compare from psddlogic, or write the rule as a string."
            )


def is_sympy(value: object) -> bool:
    """Whether a value is a SymPy expression, found without importing SymPy."""
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Basic)


def name_rules(entries: Iterable[tuple[str | None, Formula]]) -> dict[str, Formula]:
    """The formulas under distinct names."""
    named: dict[str, Formula] = {}
    repeats: Counter[str] = Counter()
    for number, (given, formula) in enumerate(entries, 1):
        stem = given or to_text(formula, MAX_NAME)
        if not given and stem.endswith("…"):
            stem = f"rule {number}"
        name = stem
        while name in named:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        named[name] = formula
    return named
