"""Every question to the rules, against trying all rows."""

from contextlib import suppress
from itertools import combinations
from random import Random

import pandas as pd
import pytest
import z3
from finite_rules import COLUMNS, DOMAINS, FiniteRules, having
from theory_oracle import CELLS, Case, exact

from psddlogic import Constraints, ImpossibleEvidenceError, RuleError, SomeOf, UnsatisfiableError
from psddlogic.checking import solver
from psddlogic.checking.theory import lazy, smt
from psddlogic.errors import BudgetError
from psddlogic.reasoning import optimum, problem

SEEDS = range(12)
KINDS = pytest.mark.parametrize("kind", COLUMNS)
NO_ROW = ImpossibleEvidenceError, UnsatisfiableError


@pytest.fixture(params=["usual", "z3 alone", "highs first"])
def method(request, monkeypatch):
    """Each way to an answer, though these questions are too easy to need any but the first."""
    if request.param == "z3 alone":
        monkeypatch.setattr(lazy, "_REFUSALS", -1)
    if request.param == "highs first":
        decide, exactly = problem.Problem._decide, optimum.Optimiser._exactly

        def by_program(self, nodes):
            self.is_linear = True
            return decide(self, nodes)

        def only_patiently(self, clock):
            if clock is None:
                raise BudgetError("too hard")
            return exactly(self, clock)

        monkeypatch.setattr(problem.Problem, "_decide", by_program)
        monkeypatch.setattr(optimum.Optimiser, "_exactly", only_patiently)


def cases(kind, seeds=SEEDS):
    for seed in seeds:
        case = FiniteRules(kind, seed)
        yield case, Constraints(case.rules, case.names)


def listed(name, options):
    """The values of a finite column that some options stand for. None may lie outside its domain."""
    values = []
    for option in options:
        values += range(option.left, option.right + 1) if isinstance(option, pd.Interval) else [option]
    assert len(values) == len(set(values)) and set(values) <= set(DOMAINS[name])
    return set(values)


@KINDS
def test_solve_gives_a_valid_row_and_a_best_one(kind, method):
    for case, rules in cases(kind):
        choices, term = case.choices(case.rng.randint(0, 2)), case.term()
        if not (rows := having(case.valid, choices)):
            with pytest.raises(ImpossibleEvidenceError if case.valid else UnsatisfiableError):
                rules.solve(choices)
            continue
        assert rules.solve(choices) in rows
        for keyword, extreme in ("minimize", min), ("maximize", max):
            best = rules.solve(choices, **{keyword: term})
            assert best in rows and best.value == eval(term, {}, best) == extreme(eval(term, {}, row) for row in rows)
        costs = {name: case.rng.randint(-5, 9) for name in case.booleans}
        totals = [
            sum(cost * row[name] for name, cost in costs.items())
            for row in (rules.solve(choices, minimize=costs), *rows)
        ]
        assert totals[0] == min(totals[1:])


@KINDS
def test_options_are_the_values_of_the_valid_rows(kind, method):
    for case, rules in cases(kind):
        for choices in case.choices(1), {}, case.choices(2):
            if rows := having(case.valid, choices):
                options = {name: listed(name, values) for name, values in rules.options(choices).items()}
                assert options == {name: {row[name] for row in rows} for name in case.names}
            else:
                with pytest.raises(NO_ROW):
                    rules.options(choices)


@KINDS
def test_an_explanation_is_minimal_and_has_the_smallest_corrections(kind, method):
    n_conflicts = 0
    for case, rules in cases(kind):
        choices = case.choices(4)
        explanation = rules.explain(choices)
        assert explanation.possible == bool(having(case.valid, choices))
        if explanation.possible:
            assert (explanation.choices, explanation.rules, explanation.corrections) == ({}, [], [])
            continue
        n_conflicts += 1
        blamed, names = explanation.choices, explanation.rules
        assert blamed.items() <= choices.items() and not case.passing(names, blamed)
        assert all(case.passing(names, {k: v for k, v in blamed.items() if k != name}) for name in blamed)
        if case.ranges.keys().isdisjoint(names) and kind == "boolean":  # Brute force knows no row outside the ranges.
            assert all(case.passing(set(names) - {name}, blamed) for name in names)
        mending = []
        for given_up in (set(keys) for size in range(1, 5) for keys in combinations(choices, size)):
            rest = {name: value for name, value in choices.items() if name not in given_up}
            if having(case.valid, rest) and not any(smaller <= given_up for smaller in mending):
                mending.append(given_up)
        assert list(map(set, explanation.corrections)) == mending
    assert n_conflicts > 3


@pytest.mark.parametrize("kind", ["boolean", "categorical"])
def test_counts_given_a_dict_or_a_formula(kind):
    for case, rules in cases(kind):
        choices, (text, python) = case.choices(1), case.formula(1)
        for given, rows in (
            (choices, having(case.valid, choices)),
            (text, [r for r in case.valid if eval(python, {}, r)]),
        ):
            assert rules.count(given) == len(rows)
            counts = rules.counts(given)
            assert [counts[name] for name in case.booleans] == [sum(row[n] for row in rows) for n in case.booleans]
            if kind == "categorical":
                assert counts["colour=red"] == len(having(rows, {"colour": "red"})) and counts["colour=OTHER"] == 0
                assert counts["pets=BLANK"] == len(having(rows, {"pets": None}))


@KINDS
def test_diff_entails_or_and_not(kind):
    for case, rules in cases(kind):
        text, python = case.formula(1)
        dropped = case.rng.choice(list(case.tests))
        other = Constraints({name: rule for name, rule in case.rules.items() if name != dropped} | {"new": text})
        others = [row for row in case.passing(case.tests.keys() - {dropped}) if eval(python, {}, row)]
        lost, gained = (
            [row for row in case.valid if row not in others],
            [row for row in others if row not in case.valid],
        )
        difference = rules.diff(other)
        assert difference.lost in (lost or [None]) and difference.gained in (gained or [None])
        assert difference.rules == ([dropped] * bool(gained), ["new"] * bool(lost))
        assert bool(difference) == bool(lost or gained) and rules.entails(other) == (not lost)
        table = pd.DataFrame(case.rows)
        assert ((rules | other).check(table).status == "valid").tolist() == [
            r in case.valid + others for r in case.rows
        ]
        assert ((~rules).check(table).status == "valid").tolist() == [row not in case.valid for row in case.rows]


@KINDS
def test_examples_are_valid_and_have_every_named_value(kind):
    for case, rules in cases(kind):
        choices = case.choices(1)
        if rows := having(case.valid, choices):
            frame = rules.examples(60, given=choices, seed=1)
            made = frame.astype(object).where(frame.notna(), None).to_dict("records")
            assert len(made) == 60 and all(row in rows for row in made)
            for name in set(case.names) - {"x", "y"}:
                assert {row[name] for row in made} == {row[name] for row in rows}


def is_among(cell, options):
    return any(cell in option if isinstance(option, pd.Interval) else cell == option for option in options)


@pytest.mark.parametrize("seed", range(30))
def test_rules_on_real_numbers_against_another_encoding(seed):
    case = Case(seed)
    rules = Constraints.parse(case.text)
    if not case.possible({}, case.all_hold):
        with pytest.raises(UnsatisfiableError):
            rules.solve()
        return
    assert rules.check([rules.solve()]).n_valid == 1 and rules.check(rules.examples(20, seed=0)).n_valid == 20
    options = rules.options()
    for name in (name for name, kind in case.kinds.items() if kind in ("real", "integer")):
        if rules._compiled.schema.column(name).kind != "numeric":  # It is only equated with another column.
            continue
        for cell in CELLS[case.kinds[name]]:
            is_possible = case.possible({name: cell}, case.all_hold)
            assert rules.explain({name: cell}).possible == is_possible
            if options[name] and isinstance(options[name][0], SomeOf):
                assert cell in options[name][0].range or not is_possible
            else:
                assert is_among(cell, options[name]) == is_possible
        with suppress(RuleError):  # It may have no least value.
            least = z3.RealVal(exact(rules.solve(minimize=name)[name]))
            assert case.possible({}, case.all_hold, case.values[name] == least)
            assert not case.possible({}, case.all_hold, case.values[name] < least, *case._present(name))


@pytest.mark.parametrize("seed", range(6))
def test_a_sum_too_large_for_a_diagram(seed, method, monkeypatch):
    monkeypatch.setattr("psddlogic.logic.boolean_sums._diagram", lambda weights, least: None)
    monkeypatch.setattr(smt, "_FEW_STEPS", smt._FEW_STEPS if seed % 2 else 3_000)
    rng, names = Random(seed), [f"p{i}" for i in range(9)]
    prices, worth = ({name: rng.randint(100, 999) for name in names} for _ in range(2))
    total, relation = " + ".join(f"{price} * {name}" for name, price in prices.items()), ["<=", ">", "<"][seed % 3]
    limit = f"{total} {relation} {2_000 if relation == '>' else 1_300}"
    rivals = [f"not ({one} and {other})" for one, other in combinations(names[:4], 2)]
    rules = Constraints([f"boolean({', '.join(names)})", limit, *rivals, "p4 or p5"])
    rows = [dict(zip(names, (bool(bits >> i & 1) for i in range(9)), strict=True)) for bits in range(512)]
    rows = [row for row in rows if all(eval(rule, {}, row) for rule in (limit, *rivals, "p4 or p5"))]
    assert rules.options() == {name: sorted({row[name] for row in rows}) for name in names}
    assert rules.solve(maximize=worth).value == max(sum(worth[n] * row[n] for n in names) for row in rows)
    assert all(row in rows for row in rules.examples(10, seed=0).to_dict("records"))
    assert rules.explain({"p6": True, "p7": False}).possible == bool(having(rows, {"p6": True, "p7": False}))
    with pytest.raises(RuleError, match="too many different subtotals"):
        rules.count()


@pytest.mark.parametrize("seed", range(10))
def test_dimacs(seed, tmp_path):
    rng = Random(seed)
    clauses = [[v * rng.choice([-1, 1]) for v in rng.sample(range(1, 9), rng.randint(2, 3))] for _ in range(14)]
    lines = [f"c {v} part{v}" for v in range(1, 9)] + ["p cnf 8 14"] + [" ".join(map(str, [*c, 0])) for c in clauses]
    (tmp_path / "f.cnf").write_text("\n".join(lines))
    rules, rows = (
        Constraints.read(tmp_path / "f.cnf"),
        [{f"part{v + 1}": bool(b >> v & 1) for v in range(8)} for b in range(256)],
    )

    def passing(names, choices):
        some = [clauses[int(name.split()[1]) - 1] for name in names]
        return [r for r in having(rows, choices) if all(any(r[f"part{abs(v)}"] == (v > 0) for v in c) for c in some)]

    choices = {f"part{v}": rng.random() < 0.5 for v in range(1, 7)}
    explanation = rules.explain(choices)
    assert explanation.possible == bool(passing(rules.rules, choices))
    if not explanation.possible:
        names, blamed = explanation.rules, explanation.choices
        assert not passing(names, blamed) and all(passing(set(names) - {name}, blamed) for name in names)
        shown = [line.split(": ")[1] for line in str(explanation).splitlines() if line.startswith("  clause")]
        assert Constraints(shown).equivalent([rules.rules[name] for name in names])


def test_compiled_rules_answer_what_defeats_the_sat_solver(monkeypatch):
    monkeypatch.setattr(solver, "_SLICE", 10)
    names = [f"x{i}" for i in range(40)]
    shuffled = Random(0).sample(names, 40)
    rules = Constraints([f"odd <-> ({' xor '.join(names)})", f"same <-> ({' xor '.join(shuffled)})"])
    assert rules.count() == 2**40
    assert rules.options({"odd": True})["same"] == [True]
