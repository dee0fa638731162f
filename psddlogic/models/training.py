"""Training data: its columns, its weights, and what becomes of rows that break the rules."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arguments import Variable, choice, names_of
from psddlogic.arrays import UNKNOWN, Flags, Floats, Offsets
from psddlogic.checking.prepared_rules import prepared_rules
from psddlogic.checking.verdicts import RowChecker, broken_rules, invalid_rows
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import OTHER, Column, Declaration
from psddlogic.columns.description import NO_VALUES, Description
from psddlogic.columns.kinds import QUANTITIES
from psddlogic.columns.survey import Survey
from psddlogic.compiler.compiled import CONTRADICTION, CompiledRules
from psddlogic.errors import (
    ArgumentError,
    DataError,
    InvalidRowsError,
    InvalidRowsWarning,
    UnsatisfiableError,
    listing,
    option,
    plural,
    warn,
)
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name
from psddlogic.models.tied.training import (
    Screened,
    agreeing_kinds,
    for_theory_atoms,
    patterned_columns,
    rules_broken,
    screened,
)
from psddlogic.models.weighting import Weighting, in_row_order
from psddlogic.repair.cheapest import repair_rows
from psddlogic.repair.repairer import refuse_faulty_rules
from psddlogic.tables.conversion import as_table
from psddlogic.tables.describing import DescribedColumn
from psddlogic.tables.encoding import Encoded, encode_leniently
from psddlogic.tables.inference import (
    UNMODELLED_KINDS,
    MostBins,
    announce_left_out,
    as_categories,
    choose_columns,
    infer_schema,
    sixteen_bins,
)
from psddlogic.tables.io.source import DataFile, open_table
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Table

FEW_ROWS = 100  # In a smaller table most values are rare, so none is pooled or drawn in.
ROWS_NAMED = 5  # The invalid rows that an error lists.


class Training(NamedTuple):
    """Rules over every modelled column, rows that are not invalid, and how much each counts.

    The `closed` columns can have no categories but their own. `descriptions` has the table's columns, modelled or not.
    `row_weights` has an entry for each row of the `table`, which is 0 unless the row was valid as it stood.
    `rare` is the threshold that was applied, which is 1 in a small table.
    """

    compiled: CompiledRules
    rows: Rows
    weighting: Weighting
    table: Table
    row_weights: Floats
    closed: frozenset[str] = frozenset()
    descriptions: Mapping[str, Description] | None = None
    target: str | None = None
    rare: int = 1
    surveys: Mapping[str, Survey] | None = None


class Features(NamedTuple):
    """Training data whose columns of 0 and 1 are numbers if it has others, since later rows may hold a 2 there."""

    data: Any


class InvalidRows(NamedTuple):
    """Which of `n` rows are invalid, and what is wrong with the first few. Others were `repaired`."""

    n: int
    positions: Offsets
    faults: list[str]
    repaired: int = 0


def prepare(
    data: Any,
    compiled: CompiledRules,
    *,
    columns: Iterable[Variable] | None = None,
    exclude: Iterable[Variable] = (),
    weights: Any = None,
    counts: Any = None,
    on_invalid: str = "raise",
    most_bins: MostBins = sixteen_bins,
    target: str | None = None,
    rare: int = 5,
) -> Training:
    """The training set of a structure learner, which models the data's columns as well as the rules'.

    `most_bins` gives the bins of a numeric column, from the numbers of rows and of such columns. `target` and `rare`
    are as for `learn`.
    """
    check_policy(on_invalid)
    listed, excluded = None if columns is None else names_of(columns), names_of(exclude)
    if are_features := isinstance(data, Features):
        data = data.data
    data = data if isinstance(data, str | os.PathLike | Table | DataFile) else as_table(data)
    positional = listed is None and not excluded and isinstance(data, Table) and not data.has_names
    table = open_table(data, compiled.schema, order=compiled.rules.order, numbered=not compiled.schema.names)
    weights, counts = in_row_order("weights", weights, table), in_row_order("counts", counts, table)
    given = None if weights is None and counts is None else Weighting.of(weights, counts).counts
    if given is not None:
        require_rows(float(given.sum()))
    target_position = None if target is None else _target_position(table, target, excluded)
    if listed is not None and target is not None and target_position not in table.find(listed):
        listed = (*listed, target)
    tied = screened(compiled, table, on_invalid == "repair")
    if on_invalid == "drop" and (tied is not None or (rare > 1 and compiled.rules.binding)):
        # Invalid rows have no say in the columns. A typing error would spoil the range, or pass for the extreme value.
        invalid = _rule_breakers(compiled, table) if tied is None else tied.invalid
        if invalid.any() and (valid := Weighting.of(weights, counts, len(invalid)).counts * ~invalid).any():
            given = valid
    source = table if tied is None else tied.table
    described = agreeing_kinds(compiled.rules, choose_columns(source, compiled.schema, listed, excluded, given))
    described = _as_asked(described, [*table.find(listed or ()), target_position], are_features)
    if target_position in described:
        target = described[target_position].column.name
    compiled, described = _without_unmodelled(compiled, described)
    n_rows = max((each.survey.n for each in described.values()), default=0)
    applied_rare = rare if n_rows >= FEW_ROWS else 1
    inferred = infer_schema(source, described, given, most_bins, applied_rare, target)
    if target is not None and target not in inferred.schema:
        raise DataError(
            f"The target {target!r} cannot be modelled: it has {inferred.left_out.get(target, NO_VALUES)}. If it holds "
            f"categories or numbers, declare that in a rule, as in category({quote_name(target)})."
        )
    announce_left_out(inferred, table, listed is not None, positional)
    if tied is not None:
        inferred = for_theory_atoms(compiled.rules, inferred, tied)
    columns_by_name, closed = dict(inferred.schema.by_name), inferred.closed
    columns_by_name |= _as_rules_read(compiled.rules, inferred.schema)
    if positional:  # A column of an array keeps its place, and only whether it is empty is modelled.
        columns_by_name |= {name: Column(name, "categorical", blank=True) for name in inferred.left_out}
        closed |= inferred.left_out.keys()
    order = dict.fromkeys([*(compiled.rules.order or ()), *inferred.descriptions])
    schema = Schema(tuple(columns_by_name[name] for name in order if name in columns_by_name))
    for name in (name for atom in compiled.rules.theory_atoms for name in atom.columns()):
        if schema.by_name[name].binned:
            raise DataError(
                f"Column {name!r} holds bins, so no rule can tie it to another column. Use the numbers before they "
                "were binned, or leave out that rule."
            )
    training = _training(table, compiled.with_schema(schema), weights, counts, on_invalid, tied)
    surveys = {each.column.name: each.survey for each in described.values()}
    if applied_rare < rare:
        warn_of_few_rows(n_rows)
    return training._replace(
        closed=closed, descriptions=inferred.descriptions, target=target, rare=applied_rare, surveys=surveys
    )


def warn_of_few_rows(n_rows: int) -> None:
    """Say that a model of a small table protects none of its values."""
    warn(
        f"A model of only {plural(n_rows, 'row')} shows them, in its file and its samples: under {FEW_ROWS} rows, "
        f"rare values are kept. If that does no harm, say so with {option('rare=1')}."
    )


def _target_position(table: Table, target: str, excluded: Sequence[str]) -> int:
    position = table.find([target])[0]  # Raises if the table lacks it.
    if any(position in places for places in table.matches(excluded).values()):
        raise ArgumentError(f"{option('exclude=')} cannot leave out the target, {target!r}.")
    return position


def _rule_breakers(compiled: CompiledRules, table: Table) -> Flags:
    rules = compiled.as_written
    return np.concatenate(list(map_batches(table, RowChecker(rules, blames=False).invalid, rules.schema.names)))


def _as_rules_read(rules: RuleSet, schema: Schema) -> dict[str, Column]:
    """The columns in which the rules overrule the table's habits.

    A required cell is never false for being empty. A pattern is met by a category's own letters, so results keep those.
    """
    columns = {name: replace(schema.by_name[name], empty_is_false=False) for name in rules.required_columns}
    for name in patterned_columns(rules):
        column = columns.get(name, schema.by_name[name])
        spaced = tuple((category, text) for category, text in column.spellings if text.strip() == category)
        columns[name] = replace(column, spellings=spaced)
    return columns


def _as_asked(
    described: dict[int, DescribedColumn], chosen: Sequence[int | None], are_features: bool
) -> dict[int, DescribedColumn]:
    """The columns as the call asks for them. A `chosen` one keeps text that repeats, whatever it looks like."""
    has_numbers = any(each.description.kind in ("integer", *QUANTITIES) for each in described.values())
    asked = dict(described)
    for position, each in described.items():
        description = each.description
        if position in chosen and not description.declared:
            asked[position] = as_categories(each, UNMODELLED_KINDS)
        if (
            are_features
            and has_numbers
            and each.column.kind == "categorical"
            and description.format in ("1/0", "1.0/0.0")
        ):
            asked[position] = each._replace(description=description._replace(kind="integer"))
    return asked


def _without_unmodelled(
    compiled: CompiledRules, described: dict[int, DescribedColumn]
) -> tuple[CompiledRules, dict[int, DescribedColumn]]:
    """The rules without the columns of free text and identifiers of which they say nothing but declarations."""
    rules = compiled.rules
    tied = {name for atom in rules.theory_atoms for name in atom.columns()}
    unmodelled = {
        position: each.column.name
        for position, each in described.items()
        if each.is_in_rules and each.description.kind in UNMODELLED_KINDS
        if len(each.column.states) == 1 and each.column.name not in tied
        if each.column.declared != Declaration()
    }
    if not unmodelled or compiled.given_vtree is not None:
        return compiled, described
    rest = replace(rules, formulas=rules.binding).restricted(dict.fromkeys(unmodelled.values(), OTHER))
    checks = {name: formula for name, formula in rules.formulas.items() if name not in rules.binding}
    compiled = CompiledRules(replace(rest, formulas={**rest.formulas, **checks}), compiled.budget)
    return compiled, described | {position: described[position]._replace(is_in_rules=False) for position in unmodelled}


def valid_rows(data: Any, compiled: CompiledRules, on_invalid: str = "raise") -> Training:
    """The training set over exactly the rules' columns."""
    check_policy(on_invalid)
    table = open_table(data, compiled.schema, order=compiled.rules.order)
    return _training(table, compiled, None, None, on_invalid, screened(compiled, table, on_invalid == "repair"))


def _training(
    table: Table, compiled: CompiledRules, weights: Any, counts: Any, on_invalid: str, tied: Screened | None
) -> Training:
    encoded = encode_leniently(table if tied is None else tied.table, compiled.schema)
    weighting = Weighting.of(weights, counts, encoded.rows.n)
    invalid = invalid_rows(compiled.relaxed, encoded.rows)
    if (invalid if tied is None else tied.invalid).all():
        compiled.relaxed.satisfiable_circuit()
        if tied is not None and not (own := prepared_rules(compiled.as_written)).solver().satisfiable(own.holds):
            raise UnsatisfiableError(CONTRADICTION)
    is_usable = (weighting.counts > 0) & ~invalid & ~encoded.any_unreadable()
    if tied is not None:
        is_usable &= ~tied.invalid & ~tied.repaired
    row_weights = np.zeros(len(is_usable))
    row_weights[is_usable] = weighting.kept(is_usable).totals
    rows, weighting, found_invalid = screen(compiled, encoded, weighting, invalid, on_invalid, tied)
    announce(compiled, table, [found_invalid], on_invalid)
    require_rows(float(weighting.counts.sum()))
    return Training(compiled, rows, weighting, table, row_weights)


def check_policy(on_invalid: str) -> None:
    """Refuse an unknown way of treating invalid rows."""
    choice("on_invalid", on_invalid, "raise", "drop", "repair")


def require_rows(total: float) -> None:
    """Refuse data that has no weight."""
    if not total:
        raise DataError("The data is empty: it has no valid row of positive weight.")


def invalid_rows_of(
    compiled: CompiledRules, encoded: Encoded, invalid: Flags, table: Table | None = None
) -> InvalidRows:
    """An account of the rows that a mask marks as invalid. Only their `table` shows which theory atoms they break."""
    positions = np.flatnonzero(invalid)
    first = positions[:ROWS_NAMED]
    if len(first) and table is not None and compiled.rules.theory_atoms:
        broken = rules_broken(compiled, table, first)
    else:
        broken = broken_rules(compiled.relaxed, encoded.rows.take(first)) if len(first) else []
    faults = [listing([*encoded.faults(row), *map(repr, rules)]) for row, rules in zip(first, broken, strict=True)]
    lacking = missing_required(compiled.rules, encoded.rows.take(first))
    for place, fault in enumerate(faults):
        requiring = listing(repr(rule) for rule, flags in lacking.items() if flags[place])
        faults[place] = fault or requiring or "no valid values were found"
    return InvalidRows(encoded.rows.n, positions, faults)


def missing_required(rules: RuleSet, rows: Rows) -> dict[str, Flags]:
    """For each rule that requires some cells, the rows that lack one."""
    missing = {name: rules.schema.unpack(rows, rules.schema.index(name)) == UNKNOWN for name in rules.required_columns}
    return {rule: np.any([missing[name] for name in names], axis=0) for rule, names in rules.required.items()}


def screen(
    compiled: CompiledRules,
    encoded: Encoded,
    weighting: Weighting,
    invalid: Flags,
    on_invalid: str,
    tied: Screened | None = None,
) -> tuple[Rows, Weighting, InvalidRows]:
    """The rows that count, with the invalid ones repaired or left out, and an account of those.

    A row with an unreadable cell, or without a required one, is invalid too. Its repair is to leave that cell missing.
    Under theory atoms, `tied` has the verdicts of all the rules, and the table that was `encoded`.
    """
    keep, rows, repaired = weighting.counts > 0, encoded.rows, np.zeros(encoded.rows.n, np.bool_)
    invalid = np.any([invalid, encoded.any_unreadable(), *missing_required(compiled.rules, rows).values()], 0) & keep
    if on_invalid == "repair" and invalid.any():
        rows = repair_rows(compiled.relaxed, rows)
        repaired, invalid = invalid, invalid & invalid_rows(compiled.relaxed, rows)
    if tied is not None:
        repaired, invalid = repaired | tied.repaired, invalid | tied.invalid & keep
    keep &= ~invalid
    account = invalid_rows_of(compiled, encoded, invalid, None if tied is None else tied.table)
    return rows.take(keep), weighting.kept(keep), account._replace(repaired=int(np.count_nonzero(repaired & keep)))


def announce(
    compiled: CompiledRules, table: Table, batches: Sequence[InvalidRows], on_invalid: str, advice: str | None = None
) -> None:
    """Raise about a table's invalid rows, or say how many were dropped or repaired."""
    if any(batch.repaired for batch in batches) and not compiled.rules.theory_atoms:  # Those were judged on the way.
        # The rules alone tell the values that they name from those that only the data has.
        formulas = compiled.rules.binding
        rules = RuleSet(formulas, Schema.of(formulas.values()), locked=compiled.rules.locked)
        refuse_faulty_rules(
            CompiledRules(rules, compiled.budget), table, "Correct the rule, or repair the table first."
        )
    n_invalid, n = sum(len(batch.positions) for batch in batches), sum(batch.n for batch in batches)
    if not n_invalid or on_invalid == "drop":
        if handled := n_invalid or sum(batch.repaired for batch in batches):
            why = "breaking the rules" if compiled.rules.binding else "unreadable cells"
            message = f"{'Dropped' if n_invalid else 'Repaired'} {handled:,} of {n:,} rows for {why}."
            warn(message, InvalidRowsWarning)
        return
    if (purpose := compiled.rules.repair_purpose) and advice is None:
        advice = (
            f'To {purpose}, set {option("on_invalid")} to "repair".'
            if on_invalid == "raise"
            else f"No repair can {purpose}. Loosen the rule, or leave out these rows."
        )
    elif on_invalid == "repair":
        advice = (
            f'No repair exists without inventing a value. Correct such rows, or set {option("on_invalid")} to "drop".'
        )
    named: list[tuple[int, str]] = []
    offset = 0
    for batch in batches:
        named += zip((batch.positions[:ROWS_NAMED] + offset).tolist(), batch.faults, strict=True)
        offset += batch.n
    lines = [f"  {table.locate(row)}: {fault}" for row, fault in named[:ROWS_NAMED]]
    if n_invalid > ROWS_NAMED:
        lines.append(f"  and {n_invalid - ROWS_NAMED:,} more, which check lists")
    advice = advice or f'To go on, set {option("on_invalid")} to "drop" or "repair".'
    if any("which is not" in fault for _, fault in named):
        advice += f" If such a cell stands for a missing value, say so with {option('read_table(missing=)')}."
        advice += " If the column holds labels, declare it with category(...) in a rule."
    ruled = {name for formula in compiled.rules.binding.values() for name in formula.columns()}
    if flags := [column.name for column in compiled.schema.columns if column.empty_is_false and column.name in ruled]:
        advice += (
            f" Empty cells of {listing(map(repr, flags))} count as false, since all other training cells are true."
        )
    forms = ("breaks the rules", "break the rules")
    if not compiled.rules.binding:
        forms = ("has an unreadable cell", "have unreadable cells")
    raise InvalidRowsError("\n".join([f"{n_invalid:,} of {plural(n, 'row')} {forms[n_invalid > 1]}:", *lines, advice]))
