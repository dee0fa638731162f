"""Named formulas, from whatever users give as rules."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from psddlogic.arguments import is_collection
from psddlogic.errors import RuleError
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula, parse_rules
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text

MAX_NAME = 100  # An unnamed rule is called by its text, or past this length by its number.

_FILE_NAME = re.compile(r"[^\s&|^<>=]+\.(?:rules|cnf|dimacs|sdd)")  # It would parse as one variable.


class RuleReader:
    """Turns strings and SymPy expressions into formulas, and remembers what it must check afterwards."""

    def __init__(self) -> None:
        self.originals: dict[Formula, Any] = {}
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
        if isinstance(rules, Mapping):
            return name_rules([(str(name), self._labelled(str(name), rule)) for name, rule in rules.items()])
        if isinstance(rules, os.PathLike) or (isinstance(rules, str) and _FILE_NAME.fullmatch(rules)):
            raise RuleError(f"{str(rules)!r} is the name of a file, not a rule. Open it with Constraints.read.")
        listed = list(rules) if is_collection(rules) else [rules]
        if isinstance(rules, set | frozenset):  # A set's own order changes from run to run.
            listed.sort(key=lambda rule: repr(self.formula(rule).gates))
        entries: list[tuple[str | None, Formula]] = []
        for number, rule in enumerate(listed, 1):
            if isinstance(rule, str):
                entries += parse_rules(rule, f"Rule {number}" if len(listed) > 1 else "")
            else:
                entries.append((None, self._labelled(number, rule)))
        return name_rules(entries)

    def _labelled(self, label: str | int, rule: Any) -> Formula:
        try:
            formula = self.formula(rule)
        except RuleError as error:
            raise RuleError(f"Rule {label!r}: {error}") from None
        if is_sympy(rule):
            self.originals[formula] = rule
        return formula


def refuse_blank(compared: Iterable[str], schema: Schema) -> None:
    """Refuse SymPy's own comparisons on columns that can be blank."""
    for name in sorted(compared):
        if name in schema and schema.columns[schema.index(name)].blank:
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
