"""Dicts from courses to their and/or requirements."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from typing import Any

from psddlogic.arguments import in_stable_order, is_collection
from psddlogic.errors import ArgumentError, RuleError
from psddlogic.logic.formula import Formula
from psddlogic.logic.rules import RuleReader, is_sympy
from psddlogic.spaces.space import Items, distinct, item_name

MOST_NESTED = 100  # Requirements are read by recursion, which must stay well inside Python's limit.

_OPERATORS = {"and": "and", "all": "and", "or": "or", "any": "or"}
# A string with an operator or a bracket is a rule, and any other is the name of a course.
_RULE = re.compile(r"[&|~^`(<>=]|\b(and|or|not|xor)\b")


def read_requirements(requirements: Mapping[Hashable, Any]) -> tuple[Items, dict[str, Formula]]:
    """The courses, which are the keys and then all others that are required, and each key's rule."""
    names = dict(zip(requirements, Items(requirements).names, strict=True))
    courses = {name: course for course, name in names.items()}
    reader = RuleReader()

    def variable(course: Hashable) -> Formula:
        if course not in names:
            name = item_name(course)
            if name in courses and not (is_sympy(course) or is_sympy(courses[name])):
                name = distinct([*courses, name])[-1]
            names[course] = name
            courses.setdefault(name, course)
        return Formula.of("var", data=names[course])

    def read(need: Any, depth: int, op: str) -> Formula:
        """A requirement, in which a plain list means `op`."""
        if depth > MOST_NESTED:
            raise RuleError(f"It is nested more than {MOST_NESTED} deep. Write it in the rule language.")
        if _is_key(need, requirements) or getattr(need, "is_Symbol", False):
            return variable(need)
        is_rule_text = isinstance(need, str) and not depth and _RULE.search(need)
        if isinstance(need, bool | Formula) or is_sympy(need) or is_rule_text:
            formula = reader.formula(need)
            for name in (atom.column for atom in formula.atoms() if atom.op == "var"):
                if name not in courses:
                    variable(name)
            return formula
        if not is_collection(need):
            if need is None or not isinstance(need, Hashable) or need != need:
                raise RuleError(f"{need!r} is not a course.")
            return variable(need)
        op, operands = _operation(need, op)
        formulas = [read(operand, depth + 1, "or" if op == "and" else "and") for operand in operands]
        if not formulas and op == "or":
            raise RuleError("A list of alternatives is empty.")
        return formulas[0] if len(formulas) == 1 else Formula.of(op, *formulas)

    rules = {}
    for course, need in requirements.items():
        try:
            formula = None if need is None or (isinstance(need, str) and not need) else read(need, 0, "and")
        except RuleError as error:
            raise RuleError(f"The requirement of {course!r}: {error}") from None
        if formula is not None and formula != Formula.of("and"):
            rules[names[course]] = Formula.of("implies", variable(course), formula)
    return Items(courses.values(), "course", tuple(courses)), rules


def predecessors(graph: Any) -> dict[Hashable, list[Hashable]]:
    """For each node of a directed graph, those with an edge to it."""
    import networkx as nx

    if not isinstance(graph, nx.DiGraph):
        raise ArgumentError(f"Expected a directed graph (networkx.DiGraph) or a dict, not {type(graph).__name__}.")
    return {node: list(graph.predecessors(node)) for node in graph}


def _is_key(value: Any, mapping: Mapping[Hashable, Any]) -> bool:
    try:
        return value in mapping
    except TypeError:
        return False


def _operation(need: Any, default: str) -> tuple[str, list[Any]]:
    """The operator and operands of a list, of `{"or": [...]}`, or of a list that starts with an operator."""
    if isinstance(need, Mapping):
        word, operands = next(iter(need.items()), ("", ""))
        if len(need) != 1 or word not in _OPERATORS or not is_collection(operands):
            raise RuleError(f'A dict is either {{"and": [...]}} or {{"or": [...]}}, but this has the keys {[*need]}.')
        return _OPERATORS[word], in_stable_order(operands)
    operands = in_stable_order(need)
    if operands and isinstance(operands[0], str) and operands[0] in ("and", "or"):
        return operands[0], operands[1:]
    return default, operands
