"""Rows with many wrong cells, or many missing ones, under long sums."""

import itertools
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import z3

from psddlogic import Budget, BudgetError, Constraints
from psddlogic.interrupts import deferred_interrupt
from psddlogic.repair import linear_search


def subtotals(n, rng, wrong):
    """Rules and a row with `n` subtotals of three items each, and one wrong cell in each that `wrong` names."""
    row, rules = {}, []
    for i in range(n):
        row |= {f"{item}{i}": int(rng.integers(1, 1000)) for item in "abc"}
        row[f"s{i}"] = sum(row[f"{item}{i}"] for item in "abc")
        rules.append(f"a{i} + b{i} + c{i} == s{i}")
    row["total"] = sum(row[f"s{i}"] for i in range(n))
    rules.append(" + ".join(f"s{i}" for i in range(n)) + " == total")
    return (
        rules,
        row | {f"{name}{i}": row[f"{name}{i}"] + int(rng.integers(1, 100)) for i, name in enumerate(wrong)},
        row,
    )


@pytest.mark.parametrize("more", ["", "{} >= 0", "integer({0}) and required({0})"])
def test_thirty_wrong_subtotals_get_their_true_values_back(more):
    rules, row, truth = subtotals(30, np.random.default_rng(0), "s" * 30)
    repair = Constraints(rules + [more.format(name) for name in row if more]).repair([row])
    assert repair.data.iloc[0].to_dict() == truth


@pytest.mark.parametrize("seed", range(6))
def test_the_cost_is_that_of_the_subset_sum(seed):
    """With one change for each subtotal, the changed subtotals must also mend the total. If not, it takes one more."""
    rng = np.random.default_rng(seed)
    rules, row, _ = subtotals(8, rng, rng.choice(["a", "s"], 8))
    row["total"] -= int(rng.integers(60))
    gaps = [sum(row[f"{item}{i}"] for item in "abc") - row[f"s{i}"] for i in range(8)]
    needed = row["total"] - sum(row[f"s{i}"] for i in range(8))
    is_reached = any(np.dot(flags, gaps) == needed for flags in itertools.product((0, 1), repeat=8))
    repair = Constraints(rules).repair([row])
    assert len(repair.changes) == 9 - is_reached and Constraints(rules).check(repair.data).ok


def test_a_sum_lapses_when_its_condition_changes():
    rules, row, _ = subtotals(8, np.random.default_rng(1), "s" * 8)
    conditional = Constraints([f"on -> {rule}" for rule in rules])
    assert conditional.repair([row | {"on": True}], costs={"on": 7}).changes["column"].tolist() == ["on"]
    assert len(conditional.repair([row | {"on": True}], costs={"on": 9}).changes) == 8


def test_a_row_whose_cells_are_locked_has_no_repair():
    rules, row, _ = subtotals(12, np.random.default_rng(2), "s" * 12)
    row["total"] += 10**6
    assert Constraints(rules).repair([row], locked=[name for name in row if name[0] in "abct"]).unrepaired == [0]


@pytest.mark.parametrize("scale", [1, 0.01, 1 / 3])
def test_rows_with_many_missing_cells_cost_what_z3_finds(scale):
    rng = np.random.default_rng(3)
    items = pd.DataFrame(rng.integers(0, 50, (25, 30))).add_prefix("i")
    sums = {f"t{k}": list(rng.choice(items.columns, 6, replace=False)) for k in range(14)}
    table = items.assign(**{total: items[terms].sum(axis=1) for total, terms in sums.items()})
    table = table.mask(rng.random(table.shape) < 0.08, table * 9 + 1).mask(rng.random(table.shape) < 0.25)
    rules = Constraints(
        [f"{name} >= 0" for name in items] + [f"{' + '.join(t)} == {total}" for total, t in sums.items()]
    )
    repair = rules.repair(table * scale, costs=dict.fromkeys(table, 1))
    least = []
    for row in table.to_dict("records"):
        optimiser = z3.Optimize()
        optimiser.add(*(z3.Real(name) >= 0 for name in items))
        optimiser.add(*(z3.Sum(list(map(z3.Real, terms))) == z3.Real(total) for total, terms in sums.items()))
        goal, *_ = (optimiser.add_soft(z3.Real(name) == int(cell)) for name, cell in row.items() if cell == cell)
        optimiser.check()
        least.append(goal.value().as_long())
    assert np.bincount(repair.changes["row"], minlength=len(table)).tolist() == least and max(least) >= 4
    assert rules.check(repair.data).ok


def test_the_search_for_one_row_heeds_the_budget(monkeypatch):
    rules, row, _ = subtotals(30, np.random.default_rng(0), "as" * 15)
    monkeypatch.setattr(linear_search, "_FEW_CELLS", 99)  # Without the MIP solver, this row takes hours.
    with pytest.raises(BudgetError, match=r"row's cheapest repair needs more than its budget of 0\.2 s"):
        Constraints(rules, budget=Budget(seconds=0.2)).repair([row])


def test_an_interrupt_waits_for_the_end_of_a_block():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    steps = []
    with pytest.raises(KeyboardInterrupt), deferred_interrupt():
        signal.raise_signal(signal.SIGINT)
        steps.append("went on")
    assert steps == ["went on"] and signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("huge", [10**4, 10**8, 10**11])
def test_one_huge_error_does_not_hide_small_ones(huge):
    rules = [f"a{i} + b{i} == s{i}" for i in range(5)] + ["s0 + s1 + s2 + s3 + s4 == total"]
    row = {"total": 102}
    for i, subtotal in enumerate([huge + 20, 23, 16, 22, 16]):
        row |= {f"a{i}": 10, f"b{i}": 10, f"s{i}": subtotal}
    assert len(Constraints(rules).repair([row]).changes) == 5


def test_sums_that_depend_on_one_of_their_own_cells():
    rules, row, truth = subtotals(20, np.random.default_rng(0), "s" * 20)
    conditional = [f"a{i} > 0 -> {rule}" for i, rule in enumerate(rules[:-1])] + rules[-1:]
    assert Constraints(conditional).repair([row]).data.iloc[0].to_dict() == truth
