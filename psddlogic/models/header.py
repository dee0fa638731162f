"""The columns and rules in a model file's header. What makes no sense is refused here, and not by some later query."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any, get_args

from psddlogic.columns.column import DECLARED_KINDS, HIGHEST, LOWEST, Column, Cut, Declaration, Kind, Scale
from psddlogic.columns.description import Description
from psddlogic.columns.parsing import as_truth
from psddlogic.columns.piecewise import CLOCK_TYPES, DATE_TYPES, NUMBER_TYPES, Density
from psddlogic.columns.values import bins_of
from psddlogic.errors import FileError
from psddlogic.logic.connectives import CONNECTIVES
from psddlogic.logic.declarations import DECLARING_FUNCTIONS, check_date_format
from psddlogic.logic.formula import DECLARATIONS, Formula, Gate
from psddlogic.logic.limits import check_pattern, refuse_misplaced
from psddlogic.logic.operators import OPERATORS, RELATIONS
from psddlogic.logic.refinement import true_states
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import schema_of, warnings_of
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import PATTERNS, TERMS, constant_of, has_terms

_EARLIEST, _LATEST = -6.22e10, 2.54e11  # In seconds: the years 1 to 9999, with room for rounding.


def require(holds: object, fault: str) -> None:
    """Refuse a header with a sentence on its fault."""
    if not holds:
        raise FileError(fault)


def rule_set_of(header: dict[str, Any]) -> RuleSet:
    """The rules, over their columns."""
    schema = Schema(tuple(map(column_of, header["columns"])))
    require(len(schema.by_name) == len(schema.columns), "Two columns have the same name.")
    require(type(header["ordered"]) is bool, "'ordered' is neither true nor false.")
    formulas = {name: _formula(name, gates) for name, gates in header["rules"].items()}
    rules = RuleSet(formulas, schema, header["ordered"])
    # Each of these raises if the rules name a column that is absent, or that cannot decide them.
    for atom in {atom for formula in rules.binding.values() for atom in formula.atoms()}:
        list(true_states(schema.column(atom.column), atom))
    warnings_of(formulas)
    with_terms = {name: formula for name, formula in rules.binding.items() if has_terms(formula)}
    if with_terms:
        needed = schema_of(with_terms, schema.names, schema.columns)
        require(
            list(map(_nature, needed.columns)) == list(map(_nature, schema.columns)),
            "A rule does not suit its columns.",
        )
        # Before version 3, only the rules held the declarations.
        pairs = zip(schema.columns, needed.columns, strict=True)
        rules = replace(rules, schema=Schema(tuple(replace(saved, declared=new.declared) for saved, new in pairs)))
    return rules


def _nature(column: Column) -> tuple[object, ...]:
    return column.kind, column.scale, column.integer


def column_of(fields: dict[str, Any]) -> Column:
    """A column, from its fields."""
    cuts, pieces = tuple(Cut(*cut) for cut in fields.pop("cuts")), fields.pop("density", None)
    density = None if pieces is None else Density(**{key: _tuples(value) for key, value in pieces.items()})
    declared = Declaration(*fields.pop("declared", ()))
    column = Column(
        cuts=cuts, density=density, declared=declared, **{key: _tuples(value) for key, value in fields.items()}
    )
    is_numeric, categories, labels = column.kind == "numeric", column.categories, column.labels
    flags = column.blank, column.typed, column.integer, column.binned, declared.exact, declared.optional
    sound = {
        "name": _is_name(column.name),
        "kind": column.kind in get_args(Kind),
        "flags": all(type(flag) is bool for flag in (*flags, *(cut.above for cut in cuts))),
        "declaration": declared.kind in (None, *DECLARED_KINDS) and _suits_format(declared.kind, declared.format),
        "format": column.learned_format is None or _is_text(column.learned_format),
        "scale": column.scale in (get_args(Scale) if is_numeric and not column.integer else ["number"]),
        "categories": _all_are(_is_text, categories)
        and len(set(categories)) == len(categories)
        and (column.kind == "categorical" or not categories),
        "bins": bool(bins_of(categories)) if column.binned else is_numeric or not column.integer,
        "labels": labels is None or (_all_are(_is_text, labels) and list(map(as_truth, labels)) == [False, True]),
        "reading of empty cells": column.empty_is_false is False
        or (column.empty_is_false is True and column.is_plain_boolean),
        "spellings": _all_are(lambda pair: _is_tuple(pair, _is_text, _is_name), column.spellings),
        "cuts": all(is_numeric and _is_number(cut.number) and cut == column.cut_at(*cut) for cut in cuts)
        and all(low < high for low, high in pairwise((LOWEST, *cuts, HIGHEST))),
        "density": density is None or (is_numeric and _suits(density, column.scale)),
    }
    for field, is_sound in sound.items():
        require(is_sound, f"Column {column.name!r} has a fault in its {field}.")
    if column.scale == "date":
        dates = *(cut.number for cut in cuts), *(density.range if density else ())
        require(all(_EARLIEST < date < _LATEST for date in dates), f"Column {column.name!r} has a date out of range.")
    if density and density.zone is not None:
        is_known = column.scale == "date" and _is_zone(density.zone)
        require(is_known, f"Column {column.name!r} has the unknown time zone {density.zone!r}.")
    return column


def descriptions_of(header: dict[str, Any]) -> dict[str, Description] | None:
    """The description of each column of the table that the model learned. Versions 1 and 2 have none."""
    if header.get("descriptions") is None:
        return None
    descriptions = {name: Description(*fields) for name, fields in header["descriptions"].items()}
    for name, (kind, cell_format, missing, declared, reason) in descriptions.items():
        is_sound = kind in DECLARED_KINDS and (cell_format is None or _is_text(cell_format)) and _is_text(reason)
        is_sound = is_sound and _is_number(missing) and 0 <= missing <= 1 and type(declared) is bool
        require(is_sound and _is_name(name), f"Column {name!r} has a fault in its description.")
    return descriptions


def _suits(density: Density, scale: Scale) -> bool:
    numbers = *density.edges, *density.masses, *density.scales, density.step
    types = {"number": NUMBER_TYPES, "date": DATE_TYPES, "time": CLOCK_TYPES, "duration": CLOCK_TYPES}
    return all(map(_is_number, numbers)) and density.dtype in types.get(scale, ())


def _suits_format(kind: str | None, date_format: Any) -> bool:
    if _is_text(date_format):
        check_date_format(date_format)
    return date_format is None or (kind == "date" and _is_text(date_format))


def _is_zone(zone: Any) -> bool:
    import pandas as pd

    try:
        return _is_name(zone) and pd.Timestamp(0, tz=zone).tz is not None
    except (LookupError, ValueError, OSError):
        return False


def _formula(name: str, gates: list[Any]) -> Formula:
    read = tuple(_gate(*gate) for gate in gates)
    for position, gate in enumerate(read):
        is_in_order = not gate.args or all(type(arg) is int and 0 <= arg < position for arg in gate.args)
        if not is_in_order or not _is_sound(gate, read):
            raise FileError(f"Rule {name!r} has a faulty gate {gate.op!r}.")
    require(read and read[-1].op not in TERMS, f"Rule {name!r} is no formula.")
    formula = Formula(read)
    refuse_misplaced(formula)
    return formula


def _gate(op: str, args: list[int], data: Any) -> Gate:
    if op in ("boolean", "integer") and data is None:  # Before version 3, each of these was a gate of its own.
        return Gate("declare", tuple(args), (op, None))
    return Gate(op, tuple(args), _tuples(data))


def _is_sound(gate: Gate, gates: tuple[Gate, ...]) -> bool:
    """Whether a gate has the arguments and the data that the table in `logic/formula.py` lists."""
    op, args, data = gate
    if op in _LEAVES:
        if op == "matches":
            check_pattern(data[1])
        return not args and _LEAVES[op](data)
    if op in (*DECLARATIONS, "unique"):
        has_data = data[0] in DECLARING_FUNCTIONS and _suits_format(*data) if op == "declare" else data is None
        return has_data and bool(args) and all(gates[arg].op == "column" for arg in args)
    if op not in _ARITIES:
        return False
    least, most = _ARITIES[op]
    takes_terms = op == "relation" or (op in TERMS and op != "indicator")
    if not least <= len(args) <= most or any((gates[arg].op in TERMS) != takes_terms for arg in args):
        return False
    if op == "count":
        return _is_tuple(data, _is_count, _is_count)
    return data in RELATIONS if op == "relation" else data is None


def _is_text(value: Any) -> bool:
    return type(value) is str


def _is_name(value: Any) -> bool:
    return type(value) is str and value != ""


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _all_are(test: Callable[[Any], bool], values: Any) -> bool:
    return type(values) is tuple and all(map(test, values))


def _is_tuple(values: Any, *tests: Callable[[Any], bool]) -> bool:
    return type(values) is tuple and len(values) == len(tests) and all(map(operator.call, tests, values))


def _are_values(values: Any) -> bool:
    return _all_are(lambda value: _is_text(value) or _is_number(value), values)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


# For each gate without arguments, a test of its data.
_LEAVES: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("var", "blank", "column"), _is_name),
    **dict.fromkeys(PATTERNS, lambda data: _is_tuple(data, _is_name, _is_text)),
    "in": lambda data: _is_tuple(data, _is_name, _are_values),
    "compare": lambda data: _is_tuple(data, _is_name, ("<", "<=", ">", ">=").__contains__, _is_number),
    **dict.fromkeys(("number", "clock"), _is_number),
    "date": lambda data: _is_number(float(constant_of(Gate("date", data=data)))),
}
# The least and the most arguments of the other gates.
_ARITIES: dict[str, tuple[int, float]] = {
    **CONNECTIVES,
    **{op: entry.arity for op, entry in OPERATORS.items()},
    "warn": (1, 1),
    "indicator": (1, 1),
    "relation": (2, 2),
}
