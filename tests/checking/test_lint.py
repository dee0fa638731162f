import itertools
import json
import pickle
from random import Random

import numpy as np
import pytest
import z3
from checking_oracle import World, pigeons
from oracle import holds
from theory_oracle import Case

from psddlogic.api.constraints import Constraints
from psddlogic.checking import lint, rule_blocks, solver
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.compiler.budget import Budget
from psddlogic.errors import BudgetError, TooLargeError


def found(text):
    return {(f.kind, f.rule or f.variables, f.because) for f in Constraints.parse(text).lint()}


def denial(world, finding):
    """The test that a row passes when it contradicts a finding."""
    formulas = world.rules._compiled.rules.formulas
    if finding.kind == "premise":
        formula = formulas[finding.rule]
        return lambda row: holds(formula.part(formula.gates[-1].args[0]), row)
    return {
        "contradiction": lambda row: True,
        "redundant": lambda row: not holds(formulas[finding.rule], row),
        "never": lambda row: row[finding.variables[0]],
        "always": lambda row: not row[finding.variables[0]],
        "equal": lambda row: len({row[name] for name in finding.variables}) > 1,
    }[finding.kind]


def test_findings_equal_brute_force_and_their_reasons_are_minimal():
    kinds = set()
    for seed in range(250):
        rng = np.random.default_rng(seed)
        world = World.random(rng, None if seed % 2 else list("abcd"), most_rules=4)
        formulas, booleans = (
            world.rules._compiled.rules.formulas,
            [c.name for c in world.rules._compiled.with_required_blanks.schema.columns if c.is_plain_boolean],
        )
        findings = [
            finding
            for finding in world.rules.lint()
            if not (finding.kind in ("never", "always") and finding.variables[0] not in booleans)
            and "the premise on" not in finding.message
        ]
        for finding in findings:
            denying = [kept for row, kept in world.table if denial(world, finding)(row)]
            because = set(finding.because)
            assert not any(because <= kept for kept in denying)
            assert all(any(because - {rule} <= kept for kept in denying) for rule in because)
        kinds |= {finding.kind for finding in findings}
        claims = {(f.kind, f.rule or f.variables) for f in findings}
        if not world.valid:
            assert claims == {("contradiction", ())}
            continue
        expected = set()
        for name, formula in formulas.items():
            if not any(kept == formulas.keys() - {name} for _, kept in world.table):
                expected.add(("redundant", name))
            op, args, _ = formula.gates[-1]
            if op == "implies" and not any(holds(formula.part(args[0]), row) for row in world.valid):
                expected.add(("premise", name))

        def pattern(name, world=world):
            return [row[name] for row in world.valid]

        for values, group in itertools.groupby(sorted(booleans, key=pattern), pattern):
            group = tuple(group)
            if len(set(values)) == 1:
                expected |= {("always" if values[0] else "never", (name,)) for name in group}
            elif len(group) > 1:
                stated = any(formula.gates[-1].op == "equivalent" for formula in formulas.values())
                if not stated or ("equal", group) in claims:
                    expected.add(("equal", group))
        assert claims == expected
    assert kinds == {"contradiction", "never", "always", "equal", "premise", "redundant"}


def test_findings_on_linear_rules_equal_the_oracles_and_their_reasons_are_minimal():
    kinds = set()
    for seed in range(60):
        case = Case(seed)
        findings = Constraints.parse(case.text).lint()
        truths = {name: case.values[name] for name, kind in case.kinds.items() if kind == "boolean"}
        truths = {name: value for name, value in truths.items() if name not in case.blanks}
        denials = {("contradiction", ()): z3.BoolVal(True)}
        denials |= {("redundant", name): z3.Not(holds) for name, holds in case.holds.items()}
        denials |= {("premise", name): rule.premise for name, rule in case.rules.items() if rule.premise is not None}
        denials |= {("never", (name,)): value for name, value in truths.items()}
        denials |= {("always", (name,)): z3.Not(value) for name, value in truths.items()}

        def follows(claim, rules, case=case, denials=denials):
            return not case.possible({}, denials[claim], *(case.holds[name] for name in rules))

        claims = set()
        for finding in findings:
            assert finding.kind != "unknown" and set(finding.variables) <= case.kinds.keys(), case.text
            claim, because = (finding.kind, finding.rule or finding.variables), set(finding.because)
            if finding.kind == "equal":
                values = [truths[name] for name in finding.variables]
                assert not case.possible({}, case.all_hold, z3.Or(values), z3.Not(z3.And(values))), case.text
            elif (claim in denials and "the premise on" not in finding.message) or finding.kind == "redundant":
                assert follows(claim, because), case.text
                assert not any(follows(claim, because - {spare}) for spare in because), case.text
                claims.add(claim)
        expected = {
            (kind, about)
            for kind, about in denials
            if follows((kind, about), case.rules.keys() - {about if kind == "redundant" else None})
            if kind != "redundant" or about not in Constraints.parse(case.text)._compiled.rules.required
        }
        assert claims == (expected & {("contradiction", ())} or expected), case.text
        kinds |= {kind for kind, _ in claims}
    assert kinds == {"contradiction", "never", "always", "premise", "redundant"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p: x < y\nq: y < z\nr: z < x\ns: x > 0", {("contradiction", (), ("p", "q", "r"))}),
        ("p: x + y == t\nq: y >= 0\nr: x <= t", {("redundant", "q", ("p", "r")), ("redundant", "r", ("p", "q"))}),
        ("p: 2 * x + 2 * y == 3", set()),
        ("p: 2 * x + 2 * y == 3\nq: integer(x, y)", {("contradiction", (), ("p",))}),
        ("p: 0 < x < 1\nq: integer(x)", {("contradiction", (), ("p",))}),
        (
            "p: days(left - came) >= 10\nq: came >= 2020-01-01\nr: left < 2020-01-11",
            {("contradiction", (), ("p", "q", "r"))},
        ),
        ("p: days(left - came) >= 10\nq: came >= 2020-01-01\nr: left <= 2020-01-11", set()),
        ("p: came <= left\nq: days(left - came) < 0 -> odd", {("premise", "q", ("p",)), ("redundant", "q", ("p",))}),
        ("p: boolean(a, b)\nq: a == b", set()),
        ("p: x > y\nq: x < z\nr: y > 1\ns: z < 3", set()),  # A column that stands for an atom is always true here.
        ("p: x > y <-> a\nq: a <-> y > z", set()),
    ],
)
def test_rules_across_columns(text, expected):
    assert found(text) == expected


def test_messages_name_the_users_columns_dates_and_whole_numbers():
    text = "p: x + y <= 1\nq: (x + y > 2 and a -> b) and (b -> c)"
    (finding,) = Constraints.parse(text).lint()
    assert str(finding) == "premise: the premise on 'x', 'y', 'a' in 'q' never holds, given the rule 'p'."
    assert finding.variables == ("x", "y", "a")
    (finding,) = Constraints.parse("p: x < y\nq: y < x + 1\nr: integer(x, y)").lint()
    assert finding.message == "no row is valid, given the rules 'p', 'q', with whole numbers in 'x', 'y'."
    findings = Constraints.parse("p: came >= 2020-01-01\nq: came <= left\nr: a -> left < 2020-01-01").lint()
    assert "'left' is always >= 2020-01-01, given the rules 'p', 'q'." in [finding.message for finding in findings]


def test_declarations_keys_and_warnings_are_never_redundant():
    text = "integer(x)\ninteger(x, y) and x + y >= 0\nboolean(a)\nunique(x)\nunique(x, y)\nwarn(x + y > -5)"
    assert found(f"{text}\nwarn(x + y < -5)\nx + y > 1 or a and x + y > 0") == set()


def test_non_linear_rules_and_patterns_give_only_certain_findings():
    assert found('p: x * y > 1\nq: x * y > 2\nr: matches(s, "a+")\nt: matches(s, "a*")\nu: has(s, "b") -> c') == set()
    assert found("p: x * y > 1\nq: not (x * y > 1)") == {("contradiction", (), ("p", "q"))}
    assert found('p: not matches(s, "a+")\nq: matches(s, "a+") -> x ** 2 > 1') == {
        ("premise", "q", ("p",)),
        ("redundant", "q", ("p",)),
    }


def test_linear_rules_that_are_too_hard_are_unknown_and_not_compiled(monkeypatch):
    def give_up(self, nodes):
        raise BudgetError("Too hard.")

    rules = Constraints.parse("p: x < y\nq: y < x")
    monkeypatch.setattr(type(PreparedRules(rules._compiled).solver()), "satisfiable", give_up)
    assert [finding.kind for finding in rules.lint()] == ["unknown"]


def test_the_work_on_unconnected_rules_is_in_proportion_to_their_number(monkeypatch):
    solvers, start = [], solver.Solver.__init__
    monkeypatch.setattr(solver.Solver, "__init__", lambda self, *args: solvers.append(self) or start(self, *args))

    def work(n):
        solvers.clear()
        forms = [f"blank(x{i}) or x{i} in {{1, 2}}\nx{i} != 1 -> blank(y{i})\nx{i} != 3" for i in range(n)]
        declaration = f"integer({', '.join(f'x{i}' for i in range(n))})"
        assert [finding.kind for finding in Constraints.parse("\n".join([*forms, declaration])).lint()] == [
            "redundant"
        ] * n
        return sum(each.work for each in solvers)

    assert work(80) < 5 * work(20)


def test_a_cycle_of_prerequisites_forces_equal_courses():
    text = "p: a -> b\nq: b -> c\nr: c -> a\ns: d -> a"
    assert found(text) == {("equal", ("a", "b", "c"), ("p", "q", "r"))}


def test_separate_contradictions_are_all_listed():
    text = "p: a\nq: not a\nfine: c\nr: age > 5\ns: age < 3"
    assert found(text) == {("contradiction", (), ("p", "q")), ("contradiction", (), ("r", "s"))}


def test_stated_ranges_and_equivalences_are_not_findings():
    assert found('major in {"CS", "Maths"}\nage >= 0\nstatus != "retired"\na <-> b') == set()


def test_values_that_other_columns_rule_out():
    text = 'p: major == "Art" -> paid\nq: major == "Art" -> not paid\nr: paid -> age > 5\ns: not paid -> age > 5'
    findings = Constraints.parse(text).lint()
    assert [str(finding) for finding in findings[:2]] == [
        "never: 'major' is never \"Art\", given the rules 'p', 'q'.",
        "always: 'age' is always > 5, given the rules 'r', 's'.",
    ]


def test_a_nested_premise_counts_the_ones_before_it():
    assert ("premise", "p", ()) in found("p: a -> (not a -> b)")
    assert found("p: (a -> b) and (c and d -> b)\nq: not (c and d)") == {("premise", "p", ("q",))}


def test_what_is_too_hard_for_the_solver_is_compiled_or_reported(monkeypatch):
    monkeypatch.setattr(solver, "MOST_CONFLICTS", 10)
    monkeypatch.setattr(solver, "_SLICE", 10)
    assert [(finding.kind, len(finding.because)) for finding in pigeons(8).lint()] == [("contradiction", 15)]
    assert [finding.kind for finding in pigeons(30, budget=Budget(seconds=0.2)).lint()] == ["unknown"]


def test_wide_counts_are_easy():
    listed = ", ".join(f"x{i}" for i in range(200))
    assert found(f"p: exactly(100, {listed})") == set()


def test_too_many_rules_are_refused(monkeypatch):
    monkeypatch.setattr(lint, "MOST_RULES", 1)
    with pytest.raises(TooLargeError, match="at most 1 rules"):
        Constraints(["a", "b"]).lint()


def test_findings_print_pickle_and_serialise():
    findings = pickle.loads(pickle.dumps(Constraints.parse("p: a -> b\nq: a -> b or c").lint()))
    assert str(findings) == "redundant: the rule 'q' always holds, given the rule 'p'.\n1 finding."
    assert json.loads(findings.to_json())["findings"][0]["because"] == ["p"]
    assert not findings.ok
    assert repr(Constraints([]).lint()) == "No findings."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('p: a -> city == "Lisbon"\nq: b -> city != "Lisbn"', {(("city",), ("p", "q"))}),
        ('p: city == "Oslo"\nq: city == "oslo"', {(("city",), ("p", "q"))}),
        ('p: job in {"baker", "maker"}\nq: a -> job == "baker"\nr: b -> job == "maker"', set()),
        ('p: a -> sex == "male"\nq: b -> sex == "female"\nr: c -> other == "mole"', set()),
        ("p: smoker -> a\nq: smokr -> b", {(("smoker", "smokr"), ("p", "q"))}),
        ("p: turnover + a > b\nq: turnovr < 2 * c", {(("turnover", "turnovr"), ("p", "q"))}),
        ("p: Age > 3\nq: age < 9", {(("Age", "age"), ("p", "q"))}),
        ("p: height > 3\nq: weight < 9\nr: COS333 or a\ns: COS333I or b", set()),
    ],
)
def test_near_spellings_between_rules(text, expected):
    assert {(about, because) for kind, about, because in found(text) if kind == "spelling"} == expected


def test_ranges_that_one_rule_states_for_several_columns_are_no_findings():
    assert Constraints("a >= 0 and b >= 0 and a + b < c").lint().ok
    [finding] = Constraints(["a >= 0 and a < b", "b < 0 -> a < 5"]).lint()[:1]
    assert (finding.kind, finding.variables) == ("always", ("b",))


@pytest.mark.parametrize("seed", range(8))
def test_rules_in_blocks_give_the_same_findings(seed, monkeypatch):
    rng, names = Random(seed), [f"x{i}" for i in range(12)]
    literals = [
        [f"{rng.choice(['', 'not '])}{name}" for name in rng.choices(names, k=rng.randint(2, 4))] for _ in range(26)
    ]
    rules = Constraints(
        {f"r{i}": " or ".join(own) for i, own in enumerate(literals)} | ({"order": "x0 -> p < q"} if seed % 2 else {})
    )
    expected = [(finding.kind, finding.rule, finding.variables) for finding in rules.lint()]
    monkeypatch.setattr(rule_blocks, "_FEW_RULES", 0)
    monkeypatch.setattr(rule_blocks, "_FRESH_AFTER", 3)
    findings = rules.lint()
    assert expected and [(finding.kind, finding.rule, finding.variables) for finding in findings] == expected
    for finding in (finding for finding in findings if finding.kind == "redundant"):
        reasons = [
            Constraints([rules.rules[name] for name in finding.because if name != left], names)
            for left in (None, *finding.because)
        ]
        assert [reason.entails(rules.rules[finding.rule]) for reason in reasons] == [True] + [False] * len(
            finding.because
        )
