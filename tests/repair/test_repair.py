import math
import pickle

import numpy as np
import pandas as pd
import pytest
from checking_oracle import World, as_frame, as_rows

from psddlogic import PSDD, Constraints, Mixture
from psddlogic.circuits.rows import Rows
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import (
    ArgumentError,
    DataError,
    IntractableError,
    RuleError,
    UnknownVariableError,
    UnsatisfiableError,
)
from psddlogic.repair.cheapest import repair_rows
from psddlogic.tables import encoding


def satisfiable_worlds(count, salt):
    for seed in range(10 * count):
        rng = np.random.default_rng([seed, salt])
        world = World.random(rng, most_rules=3)
        if not world.rules._compiled.rules.required and 0 < len(world.valid) < 0.8 * len(world.table):
            yield rng, world
            if not (count := count - 1):
                return


@pytest.mark.parametrize("blank", [False, True])
def test_costs_equal_brute_force(blank):
    seen = set()
    for rng, world in satisfiable_worlds(30, blank):
        rows = world.random_rows(rng, 40, missing=0.15)
        costs = {name: float(rng.choice([0, 0.1, 0.2, 0.3, 1, 2.5])) for name in world.columns}
        locked = [name for name in world.columns if rng.random() < 0.2]
        result = world.rules.repair(as_frame(rows), costs=costs, locked=locked, blank=blank)
        costs |= dict.fromkeys(locked, math.inf)
        listed = {(row, column): rest for row, column, *rest in result.changes.itertuples(index=False)}
        for position, (row, new) in enumerate(zip(rows, as_rows(result.data), strict=True)):
            changed = [name for name in row if row[name] != new[name]]
            least = min(world.cost(row, target, costs, blank) for target in world.valid)
            blanks = [name for name in world.blank if row[name] is None and name not in locked]
            # A cheapest repair may need a guess, in a cell that may not be empty.
            cheapest = [target for target in world.valid if world.cost(row, target, costs, blank) == least]
            may_be_stuck = any(target[name] not in (None, row[name]) for target in cheapest for name in world.blank)
            if world.status(row) != "invalid" or position in result.unrepaired:
                assert not changed
                assert position not in result.unrepaired or least == math.inf or blanks or may_be_stuck
                continue
            answers = [
                world.cost(row | {name: target[name] for name in blanks}, target, costs, blank)
                for target in world.valid
            ]
            assert (
                sum(costs[name] for name in changed if name not in blanks) == pytest.approx(min(answers))
                or may_be_stuck
            )
            assert sum(costs[name] for name in changed) == pytest.approx(least) or may_be_stuck
            assert world.status(new) != "invalid"
            for name in changed:
                old, value, allowed, why, or_instead = listed.pop((position, name))
                assert (old, value) == (row[name], new[name])
                assert old is not None or name in world.blank
                assert (allowed is not None) == (why == "its value is not known")
                options = {full[name] for full in world.completions(new, [name])}
                if value is None:
                    assert (options == {None}) == (why == "it must be empty")
                else:
                    assert not blank and options == {value} and why == "the only valid value"
                others = [other for other in world.known(row) if other not in changed and costs[other] <= costs[name]]
                flipped = {other: new[other] for other in changed if other != name and other in "abcd"}
                rest = [other for other in changed if other != name and other not in flipped]
                assert or_instead == [other for other in others if world.completions(row | flipped, [*rest, other])]
                assert world.status({**new, name: old}) == "invalid"
                seen.add((name, value is None))
        assert not listed
    assert {("age", True), ("colour", True), ("pet", True), ("a", blank)} <= seen


def fitted(rng, text, variables):
    """A model with uneven parameters, and the probability of any row under it."""
    rules = Constraints(text, variables=variables)
    structure = PSDD.random(rules, rules.vtree, compression=0.2, seed=rng)
    rows = structure.sample(300, seed=rng)
    return structure.fit(rows, counts=rng.gamma(0.3, size=300) + 0.01)


MODELS = {
    "more columns": ("d or not d", list("abcd")),
    "fewer columns": ("a or not a", list("ac")),
    "other rules": ("a xor c\nd -> b", list("abcd")),
    "coarser values": ('colour == "red" or age < 30 or true', ["a", "b", "c", "colour", "age"]),
    "finer values": (
        'colour in {"red", "green", "blue"} or age in {5, 18, 65} or age < 40'
        ' or blank(pet) or pet in {"cat", "dog"} or true',
        ["a", "b", "c", "colour", "age", "pet"],
    ),
    "other blanks": ('blank(colour) or colour == "green" or pet == "dog" or true', ["a", "colour", "pet"]),
}


@pytest.mark.parametrize("kind", MODELS)
def test_ties_go_to_the_most_probable_of_the_cheapest_valid_rows(kind):
    rng = np.random.default_rng(len(kind))
    model = fitted(rng, *MODELS[kind])
    world = World(
        Constraints.parse(
            'a -> b\nexactly(1, b, c, colour in {"red", "green"})\ncolour == "blue" -> age >= 18\n'
            'blank(pet) or pet == "cat" or c'
        )
    )
    rows = [{**row, "d": bool(rng.integers(2))} for row in world.random_rows(rng, 60, missing=0)]
    costs = dict.fromkeys(world.columns, 1)  # Most random rows are invalid, which would pass for a wrong rule.
    result = as_rows(world.rules.repair(as_frame(rows), model=model, costs=costs).data)
    plain = as_rows(world.rules.repair(as_frame(rows), costs=costs).data)
    assert result != plain
    ages = [-1, 5, 7, 18, 20, 35, 50, 65, 70]
    valid = [{**row, "age": age} for row in world.valid for age in ages if (age < 18) == (row["age"] < 18)]
    valid = [{**row, "d": d} for row in as_rows(as_frame(valid).drop_duplicates()) for d in (False, True)]
    scores = model.log_prob(as_frame(valid))
    compared = 0
    for row, new, fixed in zip(rows, result, plain, strict=True):
        if world.status(row) == "valid":
            assert new == row
            continue
        row = {**row, "age": {30: 35}.get(row["age"], row["age"])}
        costs = np.array([world.cost(row, t, {}) if t["d"] == row["d"] else math.inf for t in valid])
        tied = [(score, t) for score, t, cost in zip(scores, valid, costs, strict=True) if cost == costs.min()]
        if "pet" in model.variables and kind == "other blanks" and any(t["pet"] is None for _, t in tied):
            continue  # There the model sums a blank pet out, where a repair takes its best value.
        known = {**world.known(new), **({"age": row["age"]} if new["age"] is not None else {})}.items()
        reached = [score for score, target in tied if known <= target.items()]
        assert max(reached) == pytest.approx(max(score for score, _ in tied))
        assert max(reached) > -math.inf or new == fixed
        compared += 1
    assert compared > 5


def test_a_mixture_needs_leave_to_approximate():
    rules = Constraints("a -> b")
    structure = PSDD.compressed(rules)
    parts = [structure.fit([{"a": value, "b": value}] * 9) for value in (0, 1)]
    rows = [{"a": 1, "b": 0}]
    with pytest.raises(IntractableError):
        rules.repair(rows, model=Mixture(parts, [0.5, 0.5]))
    for weights, value in (([0.9, 0.1], 0), ([0.1, 0.9], 1)):
        result = rules.repair(rows, model=Mixture(parts, weights), approximate=True)
        assert as_rows(result.data) == [{"a": value, "b": value}]


def test_a_model_that_excludes_every_valid_row_leaves_the_fixed_choice():
    rules, rows = Constraints("a -> b"), [{"a": 1, "b": 0}]
    result = rules.repair(rows, model=PSDD.compressed(Constraints("a and not b")))
    assert result.data.equals(rules.repair(rows).data)


def test_decimal_costs_tie_exactly():
    rules = Constraints("(a and b) or c")
    for favourite in ({"a": 1, "b": 1, "c": 0}, {"a": 0, "b": 0, "c": 1}):
        model = PSDD.compressed(rules).fit([favourite] * 50)
        result = rules.repair([dict.fromkeys("abc", 0)], model=model, costs={"a": 0.1, "b": 0.2, "c": 0.3})
        assert as_rows(result.data) == [favourite]


def test_the_choice_does_not_depend_on_row_order():
    rng, world = next(satisfiable_worlds(1, 5))
    frame = as_frame(world.random_rows(rng, 700))
    assert world.rules.repair(frame[::-1]).data[::-1].equals(world.rules.repair(frame).data)


def test_all_else_stays_as_it_was():
    frame = pd.DataFrame(
        {
            "note": ["007", None, "x"],
            "b": np.array([0, 1, 0], np.uint8),
            "a": [True, True, False],
            "size": pd.Categorical(["s", "l", "l"]),
        },
        index=["z", "y", "z"],
    )
    before = frame.copy()
    result = pickle.loads(pickle.dumps(Constraints(["a -> b", 'size in {"s", "l"}']).repair(frame, locked="a")))
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.data, before.assign(b=np.array([1, 1, 0], np.uint8)))
    assert result.changes.to_numpy().tolist() == [[0, "b", 0, 1, None, "the only valid value", []]]
    assert result.ok


@pytest.mark.parametrize(
    ("rule", "old", "allowed"),
    [
        ("x >= 18 and x < 65 or x == 99", 7, ">= 18 and < 65 or 99"),
        ("x in {3, 5}", 4, "3 or 5"),
        ('x not in {"p", "q"}', "p", 'any value but "p", "q"'),
    ],
)
def test_no_value_is_invented(rule, old, allowed):
    result = Constraints(rule).repair([{"x": old}])
    assert result.changes.to_numpy().tolist() == [[0, "x", old, None, allowed, "its value is not known", []]]
    assert result.data["x"].isna().all()
    assert f"(allowed: {allowed})" in str(result)


@pytest.mark.parametrize(
    ("rules", "row"),
    [
        ('eats == "Yes" <-> not blank(how)', {"eats": "Yes", "how": None}),
        ("eats <-> not blank(how)", {"eats": True, "how": None}),
        ("eats -> not blank(how) and not blank(when)", {"eats": True, "how": None, "when": None}),
        ('eats -> how in {"rare", "done"}\nnot eats -> blank(how)', {"eats": True, "how": None}),
        ("eats -> how in {1, 2, 3}\nnot eats -> blank(how)", {"eats": True, "how": None}),
    ],
)
def test_an_answer_is_neither_invented_nor_changed_to_excuse_a_blank(rules, row):
    for options in ({}, {"costs": {"eats": 0.1}}, {"blank": True}):
        result = Constraints(rules).repair([row], **options)
        assert (result.ok, result.unrepaired, as_rows(result.data)) == (False, [0], [row])
        assert "row 0: how is empty" in str(result)
    trusted = Constraints(rules).repair([row], locked=["how"])
    assert trusted.changes["column"].tolist() == ["eats"]


@pytest.mark.parametrize(
    ("rules", "old", "new"),
    [
        ("done -> x == 3", 2, 3),
        ("done -> x >= 2.5 and x <= 2.5", 2, 2.5),
        ("done -> x in {3, 4}\nx != 4", 2, 3),
        ("done -> x == 3\nnot done -> blank(x)", 2, 3),
        ("done -> x == 3\nnot done -> blank(x)", None, 3),
        ('done -> x == "yes please"\nnot done -> blank(x)', None, "yes please"),
        ("done -> x == 3", "three", 3),
        ("done -> x", "maybe", True),
        ("done -> x > 3", "tall", None),
        ("done or x", 7, None),
        ("done -> blank(x) or x in {1, 2}", 7, None),
        ("done -> blank(x) or x > 1", "tall", None),
    ],
)
def test_a_number_or_an_unreadable_cell_gets_a_value_only_if_no_other_will_do(rules, old, new):
    rows = [{"done": True, "x": old}]
    result = Constraints(rules).repair(rows, locked=["done"])
    ((_, column, was, written, *_),) = result.changes.to_numpy().tolist()
    assert (column, was) == ("x", old)
    assert written in (new, new and str(int(new)) if isinstance(old, str) else new)  # A column of text gets text.
    assert Constraints(rules).check(result.data).ok
    assert Constraints(rules).repair(rows, locked=["done", "x"]).unrepaired == [0]


def test_an_unreadable_cell_is_repaired_beside_other_faults(tmp_path):
    (path := tmp_path / "t.csv").write_text("age,a,b\n5,1,1\nunknown,1,0\n7,maybe,0\n")
    result = Constraints(["age >= 0", "a -> b"]).repair(path, costs={"a": 2})
    assert result.changes.to_numpy()[:, :5].tolist() == [
        [1, "age", "unknown", None, ">= 0"],
        [1, "b", "0", "1", None],
        [2, "a", "maybe", "0", None],
    ]
    assert "line 3: 'age' has 'unknown', which is not a number" in str(
        Constraints("age >= 0").repair(path, locked="age")
    )


def test_a_misspelt_cell_gets_the_value_that_was_meant():
    rules = Constraints(['plan in {"junior", "standard", "family"}', 'club -> plan == "family"'])
    rows = [{"plan": plan, "club": plan[0] == "f"} for plan in ("standard", "standrad", "family", "famly")]
    assert rules.repair(rows).data["plan"].tolist() == ["standard", "standard", "family", "family"]


@pytest.mark.parametrize(
    "rule", ['status in {"divorsed", "single"}', 'ex -> status == "divorrced"', 'ex -> status == "divorsd"']
)
def test_good_data_is_not_rewritten_to_suit_a_misspelt_rule(rule):
    frame = pd.DataFrame({"status": ["divorced", "single"] * 4, "ex": [True, False] * 4})
    with pytest.raises(RuleError, match=r"never occurs in 'status'.*would change 4 rows"):
        Constraints(rule).repair(frame)
    assert len(Constraints(rule).repair(frame, costs={"status": 1}).changes) == 4


def test_another_word_is_no_misspelling():
    rows = [{"pregnant": True, "sex": "male"}] * 3
    assert len(Constraints('pregnant -> sex == "female"').repair(rows).changes) == 3


def test_a_column_in_other_words_is_not_erased():
    frame = pd.DataFrame({"a": ["oui", "non"] * 10 + ["1"], "b": 1})
    with pytest.raises(DataError, match=r"erase 20 of the 21 filled cells of 'a'\. Most of those are not Boolean"):
        Constraints("a -> b").repair(frame)
    assert len(Constraints("a -> b").repair(frame, costs={"a": 1}).changes) == 20


@pytest.mark.parametrize("large", [1e3, 1e4, 1e9, 1e13])
def test_costs_are_exact_at_any_accepted_ratio(large):
    row = [{"z": 0, "b": 1, "c": 1}]
    rules = Constraints(["b -> z", "c -> z", "b or c"])
    assert rules.repair(row, costs={"z": large, "b": 0}).changes["column"].tolist() == ["z"]
    for cheap, dear in ("bc", "cb"):
        changes = Constraints("not (b and c)").repair(row, costs={cheap: large, dear: large + 1}).changes
        assert changes["column"].tolist() == [cheap]


def test_many_categories_are_repaired_in_pieces(monkeypatch):
    rules = Constraints(["code in {" + ", ".join(f'"c{i}"' for i in range(40)) + "}", 'a -> code != "c1"'])
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"code": [f"c{i}" for i in rng.integers(42, size=2000)], "a": rng.choice([0, 1, 1, 2], 2000)})
    whole, report = rules.repair(frame), rules.check(frame)
    monkeypatch.setattr(encoding, "_PIECE_BITS", 1)
    assert rules.repair(frame).changes.equals(whole.changes)
    assert rules.check(frame).details.equals(report.details) and str(rules.check(frame)) == str(report)
    bad = frame["code"].isin(["c40", "c41"]) | (frame["a"] == 2) | (frame["a"] == 1) & (frame["code"] == "c1")
    assert (report.status == "invalid").tolist() == bad.tolist()
    assert sorted(set(whole.changes["row"])) == np.flatnonzero(bad).tolist()


def test_valid_rows_need_no_compilation(monkeypatch):
    monkeypatch.setattr(CompiledRules, "circuit", None)
    assert Constraints("a -> b").repair([{"a": 1, "b": 1}, {"a": 1, "b": None}]).changes.empty


def test_packed_rows_are_repaired_in_place_order():
    rows = Rows.from_bits(np.array([[1, 1, -1], [1, 0, 1], [0, 0, 0], [-1, 0, 1]], np.int8))
    repaired = repair_rows(Constraints(["a -> b", "c -> a"])._compiled, rows).to_bits().tolist()
    assert repaired[:3] == [[1, 1, -1], [1, 1, 1], [0, 0, 0]]
    assert repaired[3] in ([-1, 1, 1], [-1, 0, 0])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"costs": {"major": -1}}, ArgumentError, "cost of 'major'"),
        ({"costs": {"major": math.nan}}, ArgumentError, "cost of 'major'"),
        ({"costs": {"major": 1e-200}}, ArgumentError, "too far apart"),
        ({"blank": "no"}, ArgumentError, "True or False"),
        ({"costs": [1]}, ArgumentError, "dict"),
        ({"locked": ["mayor"]}, UnknownVariableError, "Did you mean 'major'"),
        ({"model": "file.psdd"}, ArgumentError, "PSDD or a Mixture"),
    ],
)
def test_bad_options_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        Constraints("major -> a").repair([{"major": 1, "a": 1}], **options)


def test_a_column_can_be_locked_as_the_data_spells_it():
    rows = [{"A ": 1, "B": 0, "id": 5}]
    for locked, changed in (("A ", "B"), ("B", "A ")):
        assert Constraints("a -> b").repair(rows, locked=[locked, "id"]).changes["column"].tolist() == [changed]


def test_contradictory_rules_have_no_repair():
    with pytest.raises(UnsatisfiableError):
        Constraints(["a", "not a"]).repair([{"a": 1}])


@pytest.mark.parametrize(
    ("named", "held"),
    [
        ("Dont know", "Don't know"), ("Email", "E-mail"), ("GradeA", "Grade A"), ("18-24", "18 - 24"),
        ("18-24", "18\N{EN DASH}24"), ("Rde", "Red"), ("Ye", "Yes"), ("Noo", "No"),
    ],
)  # fmt: skip
def test_slips_of_punctuation_and_in_short_words_are_typos_too(named, held):
    with pytest.raises(RuleError, match="misspelt"):
        Constraints(f's in {{"{named}", "else"}}').repair({"s": [held, "else"] * 3})
    with pytest.raises(RuleError, match="Did you mean"):
        Constraints(f's in {{"{held}", "else"}}').restrict({"s": named})


def test_a_near_spelling_is_not_changed_to_excuse_a_blank():
    rules = Constraints(['eats == "often" -> not blank(how)', 'eats in {"often", "never"}'])
    assert rules.repair([{"eats": "oftne", "how": None}]).unrepaired == [0]


def test_another_column_changes_where_a_number_would_be_a_guess():
    rules = Constraints(["a -> n >= 1", "not blank(n)", "n == 5 -> b"])
    assert rules.repair([{"a": True, "n": 0, "b": True}]).changes["column"].tolist() == ["a"]
