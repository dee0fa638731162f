"""`check` and `repair` on random linear and mixed rules, against an oracle that asks Z3 about each row."""

import re
from fractions import Fraction
from itertools import combinations

import pandas as pd
import pytest
import z3
from theory_oracle import RELATIONS, Case, exact

from psddlogic import Constraints
from psddlogic.errors import UnsatisfiableError
from psddlogic.repair import linear_search, localisation

# Rows that lack the same cells are decided together when there are many, and one at a time when there are few.
FEW, MANY = (8, None), (300, 2)
TABLES = [pytest.param(seed, *FEW, id=f"few-{seed}") for seed in range(30)]
TABLES += [pytest.param(seed, *MANY, id=f"many-{seed}") for seed in range(100, 108)]
_STUDIED = 12  # Invalid rows of a table whose blame or repair is examined.
_NEAR, _FAR = Fraction(1, 10**4), 10**6


def status(case, row):
    if not case.possible(row, case.all_hold):
        return "invalid"
    return "undecided" if case.possible(row, case.some_fails) else "valid"


def verify_check(case, rows):
    report = Constraints.parse(case.text).check(case.frame(rows))
    for row, found in zip(rows, report.status, strict=True):
        assert found == status(case, row), row
    blamed = report.details.groupby("row")
    assert list(blamed.groups) == [position for position, found in enumerate(report.status) if found == "invalid"]
    for position, entries in list(blamed)[-_STUDIED:]:
        row, rules = rows[position], set(entries["rule"])
        if alone := {name for name, holds in case.holds.items() if not case.possible(row, holds)}:
            assert rules == alone and not entries["jointly"].any(), row
        else:
            assert entries["jointly"].all(), row
            assert not case.possible(row, *(case.holds[name] for name in rules)), row
            assert all(case.possible(row, *(case.holds[name] for name in rules - {spare})) for spare in rules), row


def without(row, names):
    return {name: cell for name, cell in row.items() if name not in names}


def least_cost(case, row, costs):
    """The cost of the cheapest set of cells that can be changed to make a row valid."""
    free = [name for name in costs if row[name] is not None]
    sets = [names for size in range(len(free) + 1) for names in combinations(free, size)]
    sets.sort(key=lambda names: sum(map(costs.get, names)))
    return next(sum(map(costs.get, names)) for names in sets if case.possible(without(row, names), case.all_hold))


def ranges(allowed):
    """Text such as `< 0 or 1 or >= 2 and < 3` as a list of (relation, number) for each range."""
    if allowed == "any number":
        return [[]]
    bounds = [
        [re.fullmatch(r"([<>]=? )?(\S+)", b).groups() for b in part.split(" and ")] for part in allowed.split(" or ")
    ]
    return [[((op or "==").strip(), exact(float(number))) for op, number in part] for part in bounds]


def verify_allowed(case, rest, name, allowed):
    """No possible value lies outside the ranges, and each end of a range is reached."""
    value, parts = case.values[name], ranges(allowed)

    def reached(*bounds):
        return case.possible(rest, case.all_hold, *(RELATIONS[op](value, z3.RealVal(number)) for op, number in bounds))

    inside = z3.Or(*(z3.And(*(RELATIONS[op](value, z3.RealVal(number)) for op, number in part)) for part in parts))
    assert not case.possible(rest, case.all_hold, z3.Not(inside)), (rest, name, allowed)
    step = 1 if case.kinds[name] == "integer" else _NEAR
    for part in parts:
        for op, number in part:
            near = {"<": (">=", number - step), ">": ("<=", number + step)}.get(op, ("==", number))
            assert reached((op, number), near), (rest, name, allowed)
        for side, far in (("<", (">", _FAR)), (">", ("<", -_FAR))):
            assert any(op[0] in (side, "=") for op, _ in part) or reached(far), (rest, name, allowed)
    assert [[op for op, _ in part] for part in parts] != [["=="]], (rest, name, allowed)


def verify_repair(case, rows):
    rng, rules, frame = case.rng, Constraints.parse(case.text), case.frame(rows)
    locked = [name for name in case.kinds if rng.random() < 0.2]
    costs = {name: rng.choice([1, 1, 1, 2, 3, 0.5]) for name in case.kinds if name not in locked}
    if not case.possible({}, case.all_hold):
        with pytest.raises(UnsatisfiableError):
            rules.repair(frame, costs=costs, locked=locked)
        return
    repair = rules.repair(frame, costs=costs, locked=locked)
    after = [
        {name: None if pd.isna(cell) else cell for name, cell in row.items()} for row in repair.data.to_dict("records")
    ]
    changes = dict(list(repair.changes.groupby("row")))
    invalid = [position for position, row in enumerate(rows) if not case.possible(row, case.all_hold)]
    assert sorted([*changes, *repair.unrepaired]) == invalid, (costs, locked)
    assert [position for position, row in enumerate(rows) if row != after[position]] == list(changes)
    assert [p for p, found in enumerate(rules.check(repair.data).status) if found == "invalid"] == repair.unrepaired
    for position in invalid[-_STUDIED:]:
        row, new, where = rows[position], after[position], (rows[position], after[position], costs, locked)
        if position not in changes:
            # With blank(), a repair is also withheld if it would invent an answer or excuse a blank.
            assert case.blanks or not case.possible(without(row, costs), case.all_hold), where
            continue
        changed = changes[position]
        assert set(changed["column"]) == {name for name in row if row[name] != new[name]} <= costs.keys(), where
        assert case.possible(new, case.all_hold), where
        if not case.blanks:
            assert sum(map(costs.get, changed["column"])) == least_cost(case, row, costs), where
        for name, allowed, or_instead in changed[["column", "allowed", "or_instead"]].to_numpy():
            spare = set(changed["column"]) - {name}
            others = (n for n in costs.keys() - spare - {name} if row[n] is not None or n in case.blanks)
            swaps = {
                n for n in others if costs[n] <= costs[name] and case.possible(without(row, {*spare, n}), case.all_hold)
            }
            assert set(or_instead) == swaps or case.possible(without(row, spare), case.all_hold), (name, where)
            if case.kinds[name] in ("real", "integer") and name not in case.blanks:
                rest = without(new, [name])
                if new[name] is not None:
                    assert not case.possible(rest, case.all_hold, case.values[name] != z3.RealVal(exact(new[name]))), (
                        where
                    )
                elif not allowed.startswith("any value"):  # Columns that are tied only by == or != hold any values.
                    verify_allowed(case, rest, name, allowed)


@pytest.mark.parametrize(("seed", "n", "patterns"), TABLES)
def test_statuses_and_blame_equal_the_oracles(seed, n, patterns):
    case = Case(seed)
    verify_check(case, case.rows(n, patterns))


@pytest.mark.parametrize("way", ["together", "alone", "MIP"])
@pytest.mark.parametrize(("seed", "n", "patterns"), TABLES)
def test_repairs_are_the_cheapest_and_invent_nothing(seed, n, patterns, way, monkeypatch):
    monkeypatch.setattr(localisation, "FEW_MISSING", 99 if way == "together" else -1)
    for limit in "MOST_CELLS", "_FEW_CELLS":
        monkeypatch.setattr(linear_search, limit, 0 if way == "MIP" else 99)
    case = Case(seed)
    verify_repair(case, case.rows(n, patterns))


def test_the_retailers_survey(shared_data):
    rules, path = Constraints.read(shared_data / "edits" / "sbs2000.rules"), shared_data / "edits" / "sbs2000.csv"
    report = rules.check(path)
    assert (report.n_valid, report.n_undecided, report.n_invalid, report.n_joint) == (10, 28, 22, 1)
    repair = rules.repair(path)
    assert (len(repair.changes), repair.changes["row"].nunique(), repair.unrepaired) == (32, 22, [])
    assert rules.check(repair.data).ok
