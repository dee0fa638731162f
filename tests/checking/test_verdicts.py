import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from checking_oracle import World, as_frame, pigeons
from oracle import all_bits, holds, names, random_formula

from psddlogic.api.constraints import Constraints
from psddlogic.checking import prepared_rules, solver, verdicts
from psddlogic.checking.network import Network, Program
from psddlogic.checking.verdicts import broken_rules, invalid_rows
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, BudgetError, DataError
from psddlogic.logic.formula import FormulaBuilder
from psddlogic.logic.schema import Schema

CHAIN = "first: a -> b\nsecond: b -> c\nother: d or a"


def assert_exact(world, rows):
    report = world.rules.check(as_frame(rows))
    assert list(report.status) == [world.status(row) for row in rows]
    blamed = report.violations.groupby("row")["rule"].agg(set)
    every, undecided = set(world.rules._compiled.rules.formulas), dict.fromkeys(world.rules._compiled.rules.formulas, 0)
    for position, row in enumerate(rows):
        outcomes, named = world.outcomes(row), blamed.get(position, set())
        possible = set().union(*outcomes)
        for rule in possible - set.intersection(*outcomes):
            undecided[rule] += 1
        if possible != every or every in outcomes:
            assert named == every - possible
        else:
            assert not any(named <= kept for kept in outcomes)
            assert all(any(named - {rule} <= kept for kept in outcomes) for rule in named)
    summary = report.summary.set_index("rule")
    assert summary["undecided"].to_dict() == undecided
    assert summary["violations"].to_dict() == {rule: (report.violations["rule"] == rule).sum() for rule in every}
    return report


@pytest.mark.parametrize("way", ["solver", "shortcuts", "circuit"])
def test_statuses_and_minimal_sets_equal_brute_force(way, monkeypatch):
    monkeypatch.setattr(verdicts, "_FEW_ROWS", 0 if way == "shortcuts" else 10**9)
    monkeypatch.setattr(verdicts, "_SOLVER_WORK", -1 if way == "circuit" else 10**12)
    monkeypatch.setattr(prepared_rules, "_LARGE", 8 if way == "shortcuts" else 10**9)
    joint = 0
    for seed in range(10 if way == "circuit" else 60):
        rng = np.random.default_rng([seed, len(way)])
        world = World.random(rng)
        joint += assert_exact(world, world.random_rows(rng, 70, missing=0.4)).n_joint
    assert joint > 10


@pytest.mark.parametrize("seed", range(20))
def test_the_network_evaluates_every_connective(seed):
    formula = random_formula(np.random.default_rng(seed), names(6), gates=12)
    network, bits = Network(12), all_bits(6)
    outputs = network.include(Schema.boolean(names(6)).lower(formula))
    fails, passes = unpack(Program(network, outputs).run(Rows.from_bits(bits).literals), len(bits))
    expected = [holds(formula, dict(zip(names(6), row, strict=True))) for row in bits]
    assert passes.tolist() == expected
    assert (~fails).tolist() == expected


@pytest.mark.parametrize(("n", "k"), [(7, 2), (64, 32), (113, 5), (200, 100)])
def test_wide_counts_with_missing_cells(n, k):
    rng = np.random.default_rng(n)
    cells = (rng.random((500, n)) < k / n).astype(float)
    cells[rng.random(cells.shape) < 1 / n] = np.nan
    least, unknown = np.nansum(cells, axis=1), np.isnan(cells).sum(axis=1)
    expected = np.where((least > k) | (least + unknown < k), "invalid", np.where(unknown, "undecided", "valid"))
    rules = Constraints(f"exactly({k}, {', '.join(names(n))})", variables=names(n))
    assert list(rules.check(cells).status) == expected.tolist()


def test_a_count_conflicts_with_another_rule():
    listed = ", ".join(names(40))
    rules = Constraints({"many": f"at_least(21, {listed})", "none": " and ".join(f"not {x}" for x in names(19))})
    rows = [dict.fromkeys(names(40)), {**dict.fromkeys(names(40)), "x40": False}]
    assert list(rules.check(rows).status) == ["undecided", "invalid"]


def test_a_row_that_no_single_rule_rejects():
    report = Constraints.parse(CHAIN).check([{"a": 1, "b": None, "c": 0, "d": None}])
    assert report.violations.to_numpy().tolist() == [[0, "first"], [0, "second"]]
    assert report.details["jointly"].all()
    assert "together with 'second'" in str(report)


def test_a_conflict_found_in_one_row_settles_only_the_rows_with_its_cells():
    world = World(Constraints(["a xor d", 'pet != "dog" or a or not d', "d or (a -> not c)"]))
    cells = [(None, True, None, "dog"), (False, True, None, "dog"), (False, None, None, "dog")]
    rows = [dict(zip(("a", "c", "d", "pet"), row, strict=True)) for row in cells]
    assert assert_exact(world, rows).n_joint == 3


def test_the_minimal_set_does_not_depend_on_other_rows():
    rng = np.random.default_rng(3)
    rules = Constraints([f"x{i} -> x{j}" for i, j in itertools.combinations(range(1, 9), 2) if j - i < 3])
    cells = np.where(rng.random((300, 8)) < 0.7, -1, rng.integers(2, size=(300, 8))).astype(np.int8)
    forward = broken_rules(rules._compiled, Rows.from_bits(cells))
    assert forward == broken_rules(rules._compiled, Rows.from_bits(cells[::-1]))[::-1]
    assert [bool(found) for found in forward] == invalid_rows(rules._compiled, Rows.from_bits(cells)).tolist()
    assert max(map(len, forward)) > 2


def test_unrelated_columns_neither_hide_nor_compile(monkeypatch):
    monkeypatch.setattr(CompiledRules, "circuit", None)
    rules = Constraints.parse(CHAIN, variables=["free", "a", "b", "c", "d", "absent"])
    rows = [
        {"a": 1, "b": 0, "c": None, "d": None, "free": "text", "id": 1},
        {"a": 1, "b": 1, "c": 1, "id": 2},
    ]
    assert list(rules.check(rows).status) == ["invalid", "valid"]
    with pytest.raises(DataError, match="'c'"):
        rules.check([{"a": 1, "b": 1, "d": 1}])


def test_rules_that_do_not_compile_are_still_checked(monkeypatch):
    def refuse(*_):
        raise BudgetError("Out of time.")

    monkeypatch.setattr(CompiledRules, "circuit", refuse)
    monkeypatch.setattr(verdicts, "_SOLVER_WORK", 0)
    rows = [{"a": 1, "b": None, "c": 0, "d": 1}, {"a": 1, "b": None, "c": None, "d": 1}]
    assert list(Constraints.parse(CHAIN).check(rows).status) == ["invalid", "undecided"]


def test_the_circuit_answers_what_is_too_hard_for_the_solver(monkeypatch):
    monkeypatch.setattr(solver, "MOST_CONFLICTS", 10)
    monkeypatch.setattr(solver, "_SLICE", 10)
    rules = pigeons(8, budget=Budget(seconds=60))
    report = rules.check([dict.fromkeys(rules.variables)])
    assert list(report.status) == ["invalid"]
    assert len(report.violations) == 15


def test_a_rule_that_is_a_whole_diagram():
    n, width, rng = 60, 700, np.random.default_rng(0)
    successors = rng.integers(width, size=(n, width, 2))
    builder = FormulaBuilder()
    level = [builder.constant(node % 2 == 0) for node in range(width)]
    for name, table in reversed(list(zip(names(n), successors.tolist(), strict=True))):
        x = builder.add("var", data=name)
        sides = builder.add("not", [x]), x
        level = [
            builder.add("or", [builder.add("and", [sides[value], level[pair[value]]]) for value in (0, 1)])
            for pair in table
        ]
    formula = builder.build(level[0])
    assert len(formula.gates) > 40_000
    cells = np.where(rng.random((300, n)) < 0.02, np.nan, rng.integers(2, size=(300, n)))
    expected = []
    for row in cells:
        nodes = np.zeros(1, int)
        for table, cell in zip(successors, row, strict=True):
            nodes = np.unique(table[nodes] if np.isnan(cell) else table[nodes, int(cell)])
        expected.append("invalid" if (nodes % 2).all() else "undecided" if (nodes % 2).any() else "valid")
    rules = Constraints({"diagram": formula}, variables=names(n))
    assert list(rules.check(cells).status) == expected


def test_contradictory_rules_reject_every_row_and_say_so():
    rules = Constraints.parse("fine: c or a\nup: a -> b\ndown: b -> not a\nstart: a")
    report = rules.check([{"a": 1, "b": 1, "c": 0}, {"a": None, "b": None, "c": None}])
    assert list(report.status) == ["invalid", "invalid"]
    assert "contradict each other" in report.notes[0]
    assert "'up', 'down', 'start'" in report.notes[0]


@pytest.mark.parametrize(
    ("tolerance", "ok"),
    [
        (0, False),
        (28, False),
        (29, True),
        (0.29, True),
        (0.289, False),
        ("29%", True),
        ("28.9%", False),
        ("29", True),
    ],
)
def test_tolerance(tolerance, ok):
    assert Constraints("a").check(pd.DataFrame({"a": np.arange(100) >= 29}), tolerance=tolerance).ok is ok


@pytest.mark.parametrize("tolerance", [-1, 1.0, 1.5, float("nan"), True, None, "many", "101%", "-1"])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(ArgumentError, match="tolerance"):
        Constraints("a").check([{"a": 1}], tolerance=tolerance)


def test_status_keeps_the_index_and_rows_are_positions():
    frame = pd.DataFrame({"a": [True, False, True]}, index=[7, 0, 1])
    report = pickle.loads(pickle.dumps(Constraints({"yes": "a"}).check(frame)))
    assert frame[report.status == "invalid"].index.tolist() == [0]
    assert report.violations.to_dict("list") == {"row": [1], "rule": ["yes"]}


def test_no_rules_accept_every_row():
    report = Constraints([]).check(pd.DataFrame({"a": [1, 0]}))
    assert list(report.status) == ["valid", "valid"]
    assert report.violations.empty and report.summary.empty and report.details.empty


def test_soybean(shared_data):
    rules = Constraints('`leafspots-halo` == "absent" -> `leafspot-size` == "dna"')
    report = rules.check(shared_data / "tables" / "soybean.csv")
    assert report.status.value_counts().to_dict() == {"valid": 598, "undecided": 84, "invalid": 1}
    assert report.details[["row", "line"]].to_numpy().tolist() == [[77, 79]]
