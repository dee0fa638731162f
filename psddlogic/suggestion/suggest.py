"""The steps of `suggest`: mine a sample, choose among the rules, and count their exceptions in all rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.checking.check import check
from psddlogic.checking.reports.output import LineNumbers
from psddlogic.checking.reports.store import EXAMPLES
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import unpack
from psddlogic.columns.column import Column
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.formula import Formula
from psddlogic.suggestion.admission import Admission
from psddlogic.suggestion.blanks import blank_columns, guarded, scope
from psddlogic.suggestion.candidate import CandidateRule
from psddlogic.suggestion.categories import dependencies, value_sets
from psddlogic.suggestion.conjunctions import Miner
from psddlogic.suggestion.features import features_of
from psddlogic.suggestion.implications import implications
from psddlogic.suggestion.numbers import number_rules
from psddlogic.suggestion.result import Suggestion, Suggestions
from psddlogic.suggestion.sample import SampledRows, take_sample
from psddlogic.suggestion.selection import compiled_rules, select
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table


class _Counts(NamedTuple):
    """Of `n` rows, those to which each rule applies, those that break it, and the first few of these."""

    n: int
    applies: Offsets
    broken: Offsets
    firsts: list[list[int]]


def suggest(table: Table, names: Sequence[str] | None, tolerance: float, max_rules: int) -> Suggestions:
    """The rules that a table suggests, on all its columns or those named."""
    sample, notes = take_sample(table, names), list[str]()
    if sample.values.n < sample.n_rows:
        notes.append(f"The rules were found in a sample of {sample.values.n:,} rows, and counted in all.")
    chosen = select(list(_mine(sample, tolerance, notes)), sample.columns, max_rules, notes)
    blank = blank_columns(own.formula for own in chosen)
    formulas = [guarded(own.formula, blank) for own in chosen]
    counts = _count(table, formulas, [scope(own.formula, blank) for own in chosen], sample.columns)
    numbers = LineNumbers(table)
    lines = {row: numbers(row) for row in sorted({row for rows in counts.firsts for row in rows})}
    numbers.close()
    rules: dict[str, Suggestion] = {}
    for own, formula, applies, broken, rows in zip(
        chosen, formulas, counts.applies.tolist(), counts.broken.tolist(), counts.firsts, strict=True
    ):
        if broken <= tolerance * applies * (own.kind != "constant") + 1e-9:
            name, number = own.name, 1
            while name in rules:
                name = f"{own.name}_{(number := number + 1)}"
            rules[name] = Suggestion(formula, own.kind, applies, broken, {row: lines[row] for row in rows}, own.note)
    for attempt in count():
        named = blank_columns(own.formula for own in rules.values())
        columns = [own for own in sample.columns if own.name in named or own.name not in sample.left_out]
        compiled = compiled_rules({name: own.formula for name, own in rules.items()}, columns)
        result = check(compiled, table) if rules else None
        if result is None or result.n_joint <= tolerance / 2 * result.n_rows:
            break
        # Each rule was judged where its cells are known. Together they can leave a missing cell no value.
        blamed = {own.rule: own.jointly for own in result.ranking()}
        worst = sorted(filter(blamed.get, rules), key=lambda name: (rules[name].kind != "values", blamed[name]))
        for name in worst[-(2**attempt) :]:  # Doubling keeps the passes over the table few.
            del rules[name]
    n_invalid = 0 if result is None else result.n_invalid
    return Suggestions(compiled, rules, table.label, sample.n_rows, n_invalid, tolerance, sample.left_out, notes)


def _mine(sample: SampledRows, tolerance: float, notes: list[str]) -> Iterator[CandidateRule]:
    """The rules that hold in the sample. Those that come first have the first claim on the rows that may fail."""
    features, admission = list(features_of(sample)), Admission(sample.values.n, tolerance)
    fixing = list(dependencies(features, tolerance, notes))
    whole = [rule for *_, rule in fixing]
    whole += [*number_rules(sample.columns, sample.values, tolerance, notes), *value_sets(features, tolerance)]
    yield from (admitted := list(admission.candidates(own for own in whole if own.kind != "constant")))
    yield from admission.constants(features, [own for own in whole if own.kind == "constant"])
    # A column that only renames another would repeat each of its rules.
    copies = {other for _, other, is_mutual, rule in fixing if is_mutual and rule in admitted}
    miner = Miner([own for own in features if own not in copies], sample.values.n, tolerance)
    for found in miner.pairs(), miner.triples():
        yield from implications(admission.conjunctions(miner, found), tolerance)
    notes += miner.notes


def _count(table: Table, formulas: list[Formula], scopes: list[Formula], columns: Sequence[Column]) -> _Counts:
    """What `check` makes of each rule alone. A rule that denies a scope is broken by the rows in that scope."""
    total = _Counts(0, np.zeros(len(formulas), np.int64), np.zeros(len(formulas), np.int64), [[] for _ in formulas])
    every = [*formulas, *(Formula.of("not", own) for own in scopes)]
    compiled: CompiledRules = compiled_rules({str(place): own for place, own in enumerate(every)}, columns)
    checker = RowChecker(compiled)
    for parts in map_batches(table, partial(_count_batch, checker), checker.prepared.needed.names) if formulas else ():
        for n, applies, broken, firsts in parts:
            for rows, more in zip(total.firsts, firsts, strict=True):
                rows += [total.n + row for row in more[: EXAMPLES - len(rows)]]
            total = _Counts(total.n + n, total.applies + applies, total.broken + broken, total.firsts)
    return total


def _count_batch(checker: RowChecker, batch: Batch) -> list[_Counts]:
    counts = []
    for piece in checker.prepared.encode(batch):
        verdicts, n = checker.decide(piece.rows, jointly=False), piece.rows.n
        broken, applies = np.split(verdicts.broken, 2)
        if verdicts.open is not None:
            applies = applies & ~verdicts.open[: len(broken)] | broken
        firsts: list[list[int]] = [
            np.flatnonzero(unpack(words, n))[:EXAMPLES].tolist() if words.any() else [] for words in broken
        ]
        sizes = (np.bitwise_count(words).sum(axis=1, dtype=np.int64) for words in (applies, broken))
        counts.append(_Counts(n, next(sizes), next(sizes), firsts))
    return counts
