"""Comparing two tables. The real one sets the kinds of the columns, and the levels at which pairs are counted."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Words
from psddlogic.comparison import charts, findings
from psddlogic.comparison.coding import CategoryCoding, Coding
from psddlogic.comparison.counting import CodedRows, TableCounts, choose_codings, count_table, hash_rows, take_sample
from psddlogic.comparison.detection import detect
from psddlogic.comparison.exposure import exposure_findings, find_exposures
from psddlogic.comparison.findings import Discrepancy, Shares, evidence, evidence_needed
from psddlogic.comparison.nearness import closer_share, nearest_rows
from psddlogic.comparison.pairs import cramers_v, pair_tables, total_variation
from psddlogic.comparison.reading import POOLED
from psddlogic.comparison.relations import Side, difference_of, statements_about, worst_relation
from psddlogic.comparison.result import ColumnResult, ComparisonResult, PairResult
from psddlogic.comparison.selection import Selection, label, select_columns
from psddlogic.comparison.wording import percent

_PICTURED_PAIRS, _PICTURED_ANYWAY = 6, 2  # With a finding, and without.
_MISLED = 0.45  # An AUC can be a little under 0.5 merely because each column's values are followed closely.
_LEAST_CLOSER = 0.05  # Any model leans a little towards the rows that it learned.


class _CountedTable(NamedTuple):
    """What is known of one table."""

    counts: TableCounts
    hashes: Words
    sample: CodedRows

    @property
    def n(self) -> int:
        return len(self.hashes)


class _Pair(NamedTuple):
    """Two columns, their real and synthetic table of counts, what is wrong with them, and their gap in association."""

    first: Side
    second: Side
    tables: tuple[NDArray[Any], NDArray[Any]]
    finding: Discrepancy | None
    gap: float


def compare_tables(
    real_data: object, synthetic_data: object, names: Sequence[str] | None = None, holdout_data: object = None
) -> ComparisonResult:
    """The comparison of two tables in any form, on the columns with these names or else on all that they share."""
    chosen = select_columns(real_data, synthetic_data, names, holdout_data)
    codings = choose_codings(chosen.tables[0], chosen.columns[0])
    real, synthetic = _count(chosen, 0, codings), _count(chosen, 1, codings)
    distinct, repeats = np.unique(real.hashes, return_counts=True)
    is_copy = distinct.take(np.searchsorted(distinct, synthetic.hashes), mode="clip") == synthetic.hashes
    copies = Shares(repeats[repeats > 1].sum(), real.n, is_copy.sum(), synthetic.n)
    result = ComparisonResult(
        real=label(chosen.tables[0], "real"),
        synthetic=label(chosen.tables[1], "synthetic"),
        n_real=real.n,
        n_synthetic=synthetic.n,
        copied=float(is_copy.mean()),
        repeated=float(repeats[repeats > 1].sum() / real.n),
        left_out=chosen.left_out,
    )
    marginals = synthetic.counts.marginals
    result.exposed += find_exposures(codings, marginals, synthetic.counts.near_extremes, real.n)
    _add_columns(result, codings, real, synthetic)
    _add_pairs(result, codings, real, synthetic)
    numeric = [place for place, coding in enumerate(codings) if not isinstance(coding, CategoryCoding)]
    numbers = real.sample.codes[numeric], synthetic.sample.codes[numeric]
    result.differences += findings.sum_findings([codings[place].name for place in numeric], *numbers)
    result.differences.sort(key=lambda finding: -finding.size)
    # Repeated rows come at least in twos, so their share is noisier than a count of single rows.
    has_copies = result.copied > result.repeated and evidence(*copies) > 1.5 * evidence_needed(1)
    if holdout_data is None:
        result.detection = detect(real.sample, synthetic.sample, codings, has_copies)
    else:
        _add_holdout(result, chosen, codings, synthetic.sample, has_copies)
    result.leaks += _copy_findings(result, has_copies)
    exposures = exposure_findings(result.exposed, codings, marginals, real.n, synthetic.n)
    result.leaks += sorted(exposures, key=lambda finding: (finding.kind != "rare extreme", -finding.size))
    if (detection := result.detection) and detection.auc > 0.5 + detection.margin:
        text = f"boosted trees can tell its rows from real ones (AUC {detection.auc:.2f}, where 0.5 is guessing)"
        result.differences.append(Discrepancy("detection", (), 2 * detection.auc - 1, text))
    return result


def _count(chosen: Selection, place: int, codings: Sequence[Coding]) -> _CountedTable:
    table, columns = chosen.tables[place], chosen.columns[place]
    counts = count_table(table, columns, codings)
    hashes = np.concatenate(counts.hashes)
    counts.hashes.clear()
    return _CountedTable(counts, hashes, take_sample(table, columns, codings, hashes, seed=place))


def _add_holdout(
    result: ComparisonResult, chosen: Selection, codings: Sequence[Coding], synthetic: CodedRows, has_copies: bool
) -> None:
    table, columns = chosen.tables[2], chosen.columns[2]
    hashes = hash_rows(table, columns, codings)
    result.n_holdout = len(hashes)
    result.detection = detect(take_sample(table, columns, codings, hashes, seed=2), synthetic, codings, has_copies)
    in_real = nearest_rows(chosen.tables[0], chosen.columns[0], codings, synthetic)
    in_holdout = nearest_rows(table, columns, codings, synthetic)
    result.closer = closer_share(in_real, in_holdout, result.n_real, len(hashes))


def _copy_findings(result: ComparisonResult, has_copies: bool) -> Iterator[Discrepancy]:
    """The plainest sign, if there is any, that whole rows are copied."""
    detection, closer = result.detection, result.closer
    if has_copies:
        text = f"{percent(result.copied)} of its rows are copies of real rows, where chance would give about "
        yield Discrepancy("copies", (), result.copied - result.repeated, text + percent(result.repeated))
    elif closer and closer.share > 0.5 + max(closer.margin, _LEAST_CLOSER):
        text = f"{closer.share:.0%} of its rows are nearer to a real row than to a held-out one (50% is ideal)"
        yield Discrepancy("copies", (), 2 * closer.share - 1, text)
    elif detection and not closer and detection.auc < _MISLED - detection.margin:
        text = f"its rows seem to be near copies of real ones, as they mislead boosted trees (AUC {detection.auc:.2f})"
        yield Discrepancy("copies", (), 1 - 2 * detection.auc, text)


def _add_columns(
    result: ComparisonResult, codings: Sequence[Coding], real: _CountedTable, synthetic: _CountedTable
) -> None:
    needed = evidence_needed(len(codings))
    for place, coding in enumerate(codings):
        name, kind = coding.name, coding.kind
        before: Any = coding.real
        after: Any = synthetic.counts.marginals[place]
        if isinstance(coding, CategoryCoding):
            if after.counts[POOLED] and not before.counts[POOLED]:
                result.pooled.append(name)
            before, means = before.pooled_like(after), (math.nan, math.nan)
            result.charts.append(charts.bars(before, after))
            result.differences += findings.category_findings(name, before, after, needed)
        else:
            means = before.mean, after.mean
            result.charts.append(charts.histogram(before, after, kind == "date"))
            result.differences += findings.number_findings("values", (name,), kind, before, after, needed)
        if kind == "date":
            dates = real.sample.codes[place], synthetic.sample.codes[place]
            result.calendars[name] = charts.calendar(*dates)
            result.differences += findings.calendar_findings(name, *dates, needed)
        n_empty = real.n - before.n, synthetic.n - after.n
        empty = Shares(n_empty[0], real.n, n_empty[1], synthetic.n)
        result.differences += findings.gap_findings(name, empty, len(codings))
        missing = n_empty[0] / real.n, n_empty[1] / synthetic.n
        result.columns.append(ColumnResult(name, kind, before.distance(after), *means, *missing))


def _add_pairs(
    result: ComparisonResult, codings: Sequence[Coding], real: _CountedTable, synthetic: _CountedTable
) -> None:
    sides = list(map(Side, codings, map(statements_about, codings), real.sample.codes, synthetic.sample.codes))
    sizes = [coding.n_levels for coding in codings]
    all_tables = zip(pair_tables(real.counts.pairs, sizes), pair_tables(synthetic.counts.pairs, sizes), strict=True)
    needed = evidence_needed(math.comb(len(codings), 2))
    ranked = []
    for (first, second), tables in zip(combinations(sides, 2), all_tables, strict=True):
        filled = [table[1:, 1:] for table in tables]
        before, after = map(cramers_v, filled)
        difference = difference_of(first, second)
        apart = difference.real.distance(difference.synthetic) if difference else math.nan
        distance = float(np.fmax(total_variation(*filled), apart))
        pair = PairResult(first.coding.name, second.coding.name, before, after, abs(before - after), distance, apart)
        result.pairs.append(pair)
        finding = worst_relation(first, second, tables, difference, needed)
        ranked.append(_Pair(first, second, tables, finding, 0 if math.isnan(pair.gap) else pair.gap))
    result.pairs.sort(key=lambda pair: math.inf if math.isnan(pair.gap) else -pair.gap)
    ranked.sort(key=lambda pair: (pair.finding.size if pair.finding else 0, pair.gap), reverse=True)
    explained = set()  # Many columns may tell where one is empty, and the best of them says it all.
    for first, second, tables, finding, _ in ranked:
        if finding and finding.kind == "gaps":
            if finding.columns[1] in explained:
                continue
            explained.add(finding.columns[1])
        if finding:
            result.differences.append(finding)
        if len(result.pair_charts) < (_PICTURED_PAIRS if finding else _PICTURED_ANYWAY):
            result.pair_charts.append(charts.pair_chart(first, second, tables, finding))
