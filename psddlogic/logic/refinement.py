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
from psddlogic.columns.column import BOOLEAN_WORDS, Column, Cut, Declaration, Scale
from psddlogic.columns.parsing import category_key
from psddlogic.columns.values import bins_of
from psddlogic.errors import RuleError, UnknownVariableError, listing, suggestion
from psddlogic.logic.declarations import declarations_in, merged
from psddlogic.logic.formula import ATOMS, DECLARATIONS, Formula, Gate
from psddlogic.logic.kinds import ADVICE, with_kinds
from psddlogic.logic.operators import TIME_UNITS
from psddlogic.logic.relations import rewrite_all
from psddlogic.logic.terms import BEYOND_ATOMS, PATTERNS, is_binding


def refined_columns(
    formulas: Iterable[Formula], names: Sequence[str] | None, known: Iterable[Column]
) -> tuple[Column, ...]:
    """The coarsest columns that refine `known` and decide every atom, in the order that `Schema.of` describes."""
    atoms: dict[str, list[Gate]] = {}
    originals: dict[str, Column] = {}
    known, formulas = list(known), list(filter(is_binding, formulas))
    declared = _declared(known, formulas)
    for column in known:
        as_labels = column.name in declared and declared[column.name].taken_for == "category"
        atoms.setdefault(column.name, []).extend(_defining_atoms(_as_labels(column) if as_labels else column))
        if originals.setdefault(column.name, column).kind == "numeric" and bins_of(column.categories):
            originals[column.name] = column
    first, with_terms = list(atoms), list[Formula]()
    for formula in formulas:
        has_terms, required = False, set(formula.required())
        for gate in formula.gates:
            if gate.op == "blank" and gate.column in required:  # An empty cell there is not a value.
                atoms.setdefault(gate.column, [])
            elif gate.op in ATOMS:
                atoms.setdefault(gate.column, []).append(gate)
            elif gate.op in BEYOND_ATOMS:
                has_terms = True
                _note_columns(gate, formula, atoms)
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
    columns = (replace(c, declared=declared[c.name]) if c.name in declared else c for c in columns)
    drafts = tuple(_refined(column, atoms[column.name]) if column.name in atoms else column for column in columns)
    return _cut_for_relations(drafts, with_terms) if with_terms else drafts


def _declared(known: Iterable[Column], formulas: Iterable[Formula]) -> dict[str, Declaration]:
    """The declarations of the columns that have any."""
    parts: dict[str, list[Declaration]] = {}
    for column in known:
        if any(column.declared):
            parts.setdefault(column.name, []).append(column.declared)
    for formula in formulas:
        for name, declaration in declarations_in(formula):
            parts.setdefault(name, []).append(declaration)
    return {name: merged(name, declarations) for name, declarations in parts.items()}


def _as_labels(column: Column) -> Column:
    """A column that earlier rules have only equated with numbers, with those as its categories."""
    numbers = dict.fromkeys(cut.number for cut in column.cuts)
    if column.scale != "number" or column.density or not numbers or len(column.cuts) != 2 * len(numbers):
        return column
    return replace(column, kind="categorical", categories=tuple(map(str, numbers)), cuts=())


def _in_arithmetic(formula: Formula) -> Iterator[str]:
    """The columns that a formula's terms use as numbers, and do not only equate with another column."""
    for gate in formula.gates:
        names = formula.bare_columns(gate)
        is_equation = gate.op == "relation" and gate.data in ("==", "!=") and len(names) == 2
        if not is_equation and gate.op not in DECLARATIONS:
            yield from names


def _note_columns(gate: Gate, formula: Formula, atoms: dict[str, list[Gate]]) -> None:
    """Note the column that a term or a pattern names, and the columns that stand alone in a unit such as `hours`."""
    if gate.op == "column" or gate.op in PATTERNS:
        atoms.setdefault(gate.column, [])
    elif gate.op in TIME_UNITS and gate.op != "days":
        for name in formula.bare_columns(gate):
            atoms[name].append(Gate("elapsed", data=name))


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
    """Atoms from which `_refined` would make this very column.

    Some are markers that no formula holds: a gate named after the column's scale, or "integer", says that it is such a
    column. If its data is a comparison, it is a cut of dates, times or durations, in seconds.
    """
    if column.kind == "boolean":
        yield Gate("var", data=column.name)
    if column.categories:
        yield Gate("in", data=(column.name, column.categories))
    if column.kind == "numeric":
        yield Gate("integer" if column.integer else column.scale, data=column.name)
    for number, above in column.cuts:
        op = column.scale if column.scale in ADVICE else "compare"
        yield Gate(op, data=(column.name, "<=" if above else "<", number))
    if column.blank:
        yield Gate("blank", data=column.name)


def _refined(original: Column, atoms: Sequence[Gate]) -> Column:
    """The coarsest column that decides the atoms, with the name and spelling of `original`."""
    name, declared = original.name, original.declared
    ops = {atom.op for atom in atoms} | {"var" if declared.taken_for == "boolean" else declared.taken_for}
    values = [original.as_category(value) for atom in atoms if atom.op == "in" for value in atom.data[1]]
    column = Column(
        name,
        blank="blank" in ops,
        labels=original.labels,
        typed=original.typed,
        density=original.density,
        declared=declared,
        empty_is_false=original.empty_is_false and "var" in ops and "blank" not in ops,
        spellings=original.spellings,
    )
    if declared.taken_for == "category":
        if ops - {"category", "in", "blank"}:
            refused = "true or false. Compare it with a value" if "var" in ops else "ordered or used in arithmetic"
            raise RuleError(f"{name!r} is declared {declared.kind}, so it cannot be {refused}.")
        return replace(column, kind="categorical", categories=tuple(dict.fromkeys(map(str, values))))
    if not ops.isdisjoint({*ADVICE, "elapsed"}):
        return _timed(column, atoms)
    is_number = declared.taken_for in ("number", "integer") or _is_compared(atoms, values)
    if bins_of(original.categories) and "var" not in ops and (original.binned or is_number):
        column = replace(original, blank=column.blank, binned=True, integer=original.integer or "integer" in ops)
        for atom in (atom for atom in atoms if atom.op in ATOMS):
            list(true_states(column, atom))  # Raises on a threshold inside a bin.
        return column
    if "var" in ops:
        if declared.taken_for == "number" or (ops & {"number", "ordered"} and "compare" not in ops):
            raise RuleError(f"{name!r} is numeric, not Boolean. Compare it with a value.")
        for atom in atoms:
            if atom.op in ATOMS:
                list(true_states(column, atom))  # Raises on a comparison that no Boolean can meet.
        return replace(column, declared=declared._replace(kind="boolean")) if declared.kind else column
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
        scale: Scale = "number" if cuts or ops & {"number", "integer"} else "ordered"
        return replace(column, kind="numeric", cuts=tuple(sorted(cuts)), scale=scale)
    return replace(column, kind="categorical", categories=categories)


def _timed(column: Column, atoms: Sequence[Gate]) -> Column:
    """A column of dates, times of day or durations, with the cuts that it is known to have."""
    ops = {column.declared.taken_for, *(atom.op for atom in atoms)}
    scales: list[Scale] = [scale for scale in ("date", "time", "duration") if scale in ops] or ["duration"]
    if len(scales) > 1:
        raise RuleError(f"{column.name!r} is used both as a {scales[0]} and as a {scales[1]}.")
    scale = scales[0]
    constants = {atom.data[2] for atom in atoms if atom.op == "compare"}
    constants.update(value for atom in atoms if atom.op == "in" for value in atom.data[1])
    # A duration of zero needs no unit.
    if ops & {"var", "boolean", "number", "integer"} or constants - ({0} if scale == "duration" else set()):
        raise RuleError(f"{column.name!r} is a {scale}, so it can be compared only with {scale}s. {ADVICE[scale]}")
    thresholds = (atom.data for atom in atoms if atom.op in (scale, "compare") and isinstance(atom.data, tuple))
    cuts = {Cut(number, relation in ("<=", ">")) for _, relation, number in thresholds}
    cuts.update(Cut(0, above) for above in (False, True) if "in" in ops)
    return replace(column, kind="numeric", scale=scale, cuts=tuple(sorted(cuts)))


def _is_compared(atoms: Sequence[Gate], values: Sequence[str | float]) -> bool:
    """Whether some atoms, which name these values, treat their column as a number."""
    has_number = not all(isinstance(value, str) for value in values)
    return has_number or any(atom.op in ("compare", "number", "integer", "ordered") for atom in atoms)


def bins_above(column: Column, cut: Cut) -> list[bool]:
    """For each category of a column of intervals, whether it lies above a cut. Raises if the cut is inside one."""
    above, boundary = [], column.cut_at(*cut)
    for category, span in zip(column.categories, bins_of(column.categories), strict=True):
        low, high = (column.cut_at(*end) if math.isfinite(end.number) else end for end in span)
        if low < boundary < high:
            raise RuleError(
                f"Comparing {column.name!r} with {cut.number} in this way splits its bin {category}, inside which "
                "nothing is known. Compare it at an edge, on the side where the bins meet, or use the numbers "
                "before they were binned."
            )
        above.append(boundary <= low)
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
    boundary = column.cut_at(*cut)
    place = bisect_left(column.cuts, boundary) + 1
    if column.cuts[place - 1 : place] != (boundary,):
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
    value = column.as_category(value)
    if not isinstance(value, str):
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
        alike = [state for text, state in column.positions.items() if category_key(text) == category_key(value)]
        if len(alike) == 1 and not column.declared.exact:
            return alike
        raise RuleError(
            f"{value!r} is not one of the known values of {column.name!r} "
            f"({listing(map(repr, column.categories), 8)}).{suggestion(value, column.categories)}"
        )
    return [column.positions[value]]
