"""What atoms mean for a column: the states that it needs for them, and the states in which each is true.

An atom is a gate that tests one column. A column decides an atom if the atom is true or false throughout each
state. Refining a column splits its states until it decides some atoms.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from psddlogic.arguments import natural_key
from psddlogic.columns.column import BOOLEAN_WORDS, Column, Cut
from psddlogic.columns.values import bins_of
from psddlogic.errors import RuleError, UnknownVariableError, listing, suggestion
from psddlogic.logic.formula import ATOMS, Formula, Gate
from psddlogic.logic.kinds import DATE_ADVICE, with_kinds
from psddlogic.logic.relations import rewrite_all
from psddlogic.logic.terms import BEYOND_ATOMS, PATTERNS, is_binding


def refined_columns(
    formulas: Iterable[Formula], names: Sequence[str] | None, known: Iterable[Column]
) -> tuple[Column, ...]:
    """The coarsest columns that refine `known` and decide every atom, in the order that `Schema.of` describes."""
    atoms: dict[str, list[Gate]] = {}
    originals: dict[str, Column] = {}
    for column in known:
        atoms.setdefault(column.name, []).extend(_defining_atoms(column))
        if originals.setdefault(column.name, column).kind == "numeric" and bins_of(column.categories):
            originals[column.name] = column
    first, with_terms = list(atoms), list[Formula]()
    for formula in filter(is_binding, formulas):
        has_terms, required = False, set(formula.required())
        for gate in formula.gates:
            if gate.op == "blank" and gate.column in required:  # An empty cell there is not a value.
                atoms.setdefault(gate.column, [])
            elif gate.op in ATOMS:
                atoms.setdefault(gate.column, []).append(gate)
            elif gate.op in BEYOND_ATOMS:
                has_terms = True
                _declare(gate, formula, atoms)
        with_terms += [formula] * has_terms
    for name in {name for formula in with_terms for name in _in_arithmetic(formula)}:
        if name in originals and bins_of(originals[name].categories):
            atoms[name].append(Gate("number", data=name))
    if names is None:
        names = first + sorted(atoms.keys() - first, key=natural_key)
    elif absent := sorted(atoms.keys() - names):
        raise UnknownVariableError(
            f"The rules mention {listing(map(repr, absent))}, which `variables` does not list."
            + suggestion(absent[0], names)
        )
    columns = (originals.get(name) or Column(name) for name in names)
    found = tuple(_refined(column, atoms[column.name]) if column.name in atoms else column for column in columns)
    return _cut_for_relations(found, with_terms) if with_terms else found


def _in_arithmetic(formula: Formula) -> Iterator[str]:
    """The columns that a formula's terms use as numbers, and do not only equate with another column."""
    for op, args, data in formula.gates:
        names = [gate.column for arg in args if (gate := formula.gates[arg]).op == "column"]
        if not (op == "relation" and data in ("==", "!=") and len(names) == len(args)):
            yield from names


def _declare(gate: Gate, formula: Formula, atoms: dict[str, list[Gate]]) -> None:
    """Note the column that a term or a pattern names, or what a declaration says of its columns."""
    if gate.op == "column" or gate.op in PATTERNS:
        atoms.setdefault(gate.column, [])
    elif gate.op in ("boolean", "integer"):
        for name in (formula.gates[arg].column for arg in gate.args):
            atoms[name].append(Gate("var" if gate.op == "boolean" else "integer", data=name))


def _cut_for_relations(drafts: Sequence[Column], formulas: Sequence[Formula]) -> tuple[Column, ...]:
    """The columns with the kinds that relations give them, and with cuts for the relations on one column."""
    binned = {column.name: column for column in drafts if column.binned}
    numeric = {name: replace(column, kind="numeric", categories=()) for name, column in binned.items()}
    columns = with_kinds({column.name: column for column in drafts} | numeric, formulas)
    cuts: dict[str, set[Cut]] = {}
    for rewritten in rewrite_all(formulas, columns):
        for name, relation, number in (atom.data for atom in rewritten.formula.atoms() if atom.op == "compare"):
            cuts.setdefault(name, set()).add(columns[name].cut_at(number, relation in ("<=", ">")))
    return tuple(
        binned.get(name)
        or (replace(column, cuts=tuple(sorted(cuts[name].union(column.cuts)))) if name in cuts else column)
        for name, column in columns.items()
    )


def _defining_atoms(column: Column) -> Iterator[Gate]:
    """Atoms from which `_refined` would make this very column. A scale is a gate too, and so is a cut of dates."""
    if column.kind == "boolean":
        yield Gate("var", data=column.name)
    if column.categories:
        yield Gate("in", data=(column.name, column.categories))
    if column.kind == "numeric":
        yield Gate("integer" if column.integer else column.scale, data=column.name)
    for number, above in column.cuts:
        op = "date" if column.scale == "date" else "compare"
        yield Gate(op, data=(column.name, "<=" if above else "<", number))
    if column.blank:
        yield Gate("blank", data=column.name)


def _refined(original: Column, atoms: Sequence[Gate]) -> Column:
    """The coarsest column that decides the atoms, with the name and spelling of `original`."""
    name, ops = original.name, {atom.op for atom in atoms}
    values = [original.as_category(value) for atom in atoms if atom.op == "in" for value in atom.data[1]]
    column = Column(name, blank="blank" in ops, labels=original.labels, typed=original.typed, density=original.density)
    if bins_of(original.categories) and not ops & {"date", "var"} and (original.binned or _is_compared(atoms, values)):
        column = replace(original, blank=column.blank, binned=True, integer=original.integer or "integer" in ops)
        for atom in (atom for atom in atoms if atom.op in ATOMS):
            list(true_states(column, atom))  # Raises on a threshold inside a bin.
        return column
    if "date" in ops:
        if ops & {"var", "in", "compare", "number", "integer"}:
            raise RuleError(f"{name!r} is a date, so it can be compared only with dates. {DATE_ADVICE}")
        dates = {Cut(atom.data[2], atom.data[1] == "<=") for atom in atoms if isinstance(atom.data, tuple)}
        return replace(column, kind="numeric", scale="date", cuts=tuple(sorted(dates)))
    if "var" in ops:
        if ops & {"number", "ordered"} and "compare" not in ops:
            raise RuleError(f"{name!r} is numeric, not Boolean. Compare it with a value.")
        for atom in atoms:
            if atom.op in ATOMS:
                list(true_states(column, atom))  # Raises on a comparison that no Boolean can meet.
        return column
    categories = tuple(dict.fromkeys(value for value in values if isinstance(value, str)))
    numbers = [value for value in values if not isinstance(value, str) and not ("integer" in ops and value % 1)]
    cuts = {Cut(number, above) for number in numbers for above in (False, True)}
    cuts |= {Cut(atom.data[2], atom.data[1] in ("<=", ">")) for atom in atoms if atom.op == "compare"}
    if categories and cuts:
        raise RuleError(
            f"{name!r} is compared both with text ({categories[0]!r}) and with a number "
            f"({min(cuts).number}). Put the numbers in quotes if they are codes."
        )
    if cuts or ops & {"number", "integer", "ordered"}:
        if categories:
            raise RuleError(f"{name!r} is numeric, so it is never {categories[0]!r}.")
        if "integer" in ops:
            column = replace(column, integer=True)
            cuts = {column.cut_at(*cut) for cut in cuts}
        is_number = cuts or ops & {"number", "integer"}
        return replace(column, kind="numeric", cuts=tuple(sorted(cuts)), scale="number" if is_number else "ordered")
    return replace(column, kind="categorical", categories=categories)


def _is_compared(atoms: Sequence[Gate], values: Sequence[str | float]) -> bool:
    """Whether some atoms, which name these values, treat their column as a number."""
    has_number = not all(isinstance(value, str) for value in values)
    return has_number or any(atom.op in ("compare", "number", "integer", "ordered") for atom in atoms)


def bins_above(column: Column, cut: Cut) -> list[bool]:
    """For each category of a column of intervals, whether it lies above a cut. Raises if the cut is inside one."""
    above, own = [], column.cut_at(*cut)
    for category, span in zip(column.categories, bins_of(column.categories), strict=True):
        low, high = (column.cut_at(*end) if math.isfinite(end.number) else end for end in span)
        if low < own < high:
            raise RuleError(
                f"Comparing {column.name!r} with {cut.number} in this way splits its bin {category}, inside which "
                "nothing is known. Compare it at an edge, on the side where the bins meet, or use the numbers "
                "before they were binned."
            )
        above.append(own <= low)
    return above


def true_states(column: Column, atom: Gate) -> Iterator[int]:
    """The positions of the states in which an atom holds. Raises if the column cannot decide it."""
    name = column.name
    if atom.op == "blank":
        if column.blank:
            yield len(column.states) - 1
    elif atom.op == "var":
        if column.kind != "boolean":
            raise RuleError(f"{name!r} is {column.kind}, not Boolean. Compare it with a value.")
        yield 1
    elif atom.op == "compare" and bins_of(column.categories):
        _, relation, number = atom.data
        sides = bins_above(column, Cut(number, relation in ("<=", ">")))
        yield from (state for state, is_above in enumerate(sides) if is_above == (relation[0] == ">"))
    elif atom.op == "compare":
        _, relation, number = atom.data
        boundary = _boundary(column, Cut(number, relation in ("<=", ">")))
        yield from range(boundary) if relation[0] == "<" else range(boundary, len(column.cuts) + 1)
    else:
        yield from (state for value in atom.data[1] for state in _named_states(column, value))


def _boundary(column: Column, cut: Cut) -> int:
    """The number of the column's spans that lie below a cut."""
    if column.kind != "numeric":
        known = f" Name its values with == or in: {listing(map(repr, column.categories), 8)}." * bool(column.categories)
        raise RuleError(f"{column.name!r} is {column.kind}, so it cannot be compared with {cut.number}.{known}")
    own = column.cut_at(*cut)
    place = bisect_left(column.cuts, own) + 1
    if column.cuts[place - 1 : place] != (own,):
        raise RuleError(
            f"Comparing {column.name!r} with {column.number_text(cut.number)} splits its interval "
            f"{column.texts[place - 1]}, inside which nothing is known. Make the comparison in a rule, or bin the "
            "column there."
        )
    return place


def _named_states(column: Column, value: str | float) -> Sequence[int]:
    """The position of the state that holds this value and no other. An integer column has none for a fraction."""
    if column.kind == "boolean":
        truth = BOOLEAN_WORDS.get(value.casefold()) if isinstance(value, str) else value
        if truth is None or truth not in (0, 1):
            raise RuleError(f"{column.name!r} is Boolean, so it is never {value!r}.")
        return [int(truth)]
    if not isinstance(value := column.as_category(value), str):
        if column.integer and value % 1:
            return []
        if bins_of(column.categories):
            sides = zip(*(bins_above(column, Cut(value, above)) for above in (False, True)), strict=True)
            return [state for state, (reaches, passes) in enumerate(sides) if reaches and not passes]
        end = _boundary(column, Cut(value, above=True))
        return range(_boundary(column, Cut(value, above=False)), end)
    if column.kind == "numeric":
        raise RuleError(f"{column.name!r} is numeric, so it is never {value!r}.")
    if value not in column.positions:
        raise RuleError(
            f"{value!r} is not one of the known values of {column.name!r} "
            f"({listing(map(repr, column.categories), 8)}).{suggestion(value, column.categories)}"
        )
    return [column.positions[value]]
