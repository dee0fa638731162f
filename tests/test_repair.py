import math
import pickle

import numpy as np
import pandas as pd
import pytest
from checking_oracle import World, as_frame, as_rows

from psddlogic import PSDD, Constraints, Mixture
from psddlogic.checking.cheapest import repair_rows
from psddlogic.circuits.rows import Rows
from psddlogic.errors import ArgumentError, IntractableError, UnknownVariableError, UnsatisfiableError


def satisfiable_worlds(count, salt):
    for seed in range(10 * count):
        rng = np.random.default_rng([seed, salt])
        world = World.random(rng, most_rules=3)
        if 0 < len(world.valid) < 0.8 * len(world.table):
            yield rng, world
            if not (count := count - 1):
                return


@pytest.mark.parametrize("blank", [False, True])
def test_costs_equal_brute_force(blank):
    seen = set()
    for rng, world in satisfiable_worlds(14, blank):
        rows = world.random_rows(rng, 40, missing=0.15)
        costs = {name: float(rng.choice([0, 0.1, 0.2, 0.3, 1, 2.5])) for name in world.columns}
        locked = [name for name in world.columns if rng.random() < 0.2]
        result = world.rules.repair(as_frame(rows), costs=costs, locked=locked, blank=blank)
        costs |= dict.fromkeys(locked, math.inf)
        listed = {(row, column): rest for row, column, *rest in result.changes.itertuples(index=False)}
        for position, (row, new) in enumerate(zip(rows, as_rows(result.data), strict=True)):
            changed = [name for name in row if row[name] != new[name]]
            least = min(world.cost(row, target, costs, blank) for target in world.valid)
            assert (position in result.unrepaired) == (least == math.inf)
            if world.status(row) != "invalid" or least == math.inf:
                assert not changed
                continue
            assert sum(costs[name] for name in changed) == pytest.approx(least)
            assert world.status(new) != "invalid"
            for name in changed:
                old, value, allowed = listed.pop((position, name))
                assert (old, value) == (row[name], new[name])
                assert old is not None or name in world.blank
                assert value is None if blank else world.named(name, value)
                assert (allowed is not None) == (value is None and name not in world.blank)
                assert world.status({**new, name: old}) == "invalid"
                seen.add((name, value is None))
        assert not listed
    assert {("age", True), ("colour", True), ("pet", True), ("a", blank)} <= seen


def fitted(rng, text, variables):
    """A model with uneven parameters, and the probability of any row under it."""
    rules = Constraints(text, variables=variables)
    structure = PSDD.random(rules, rules.vtree, compression=0.2, seed=rng)
    rows = structure.sample(300, seed=rng)
    return structure.fit(rows, weights=rng.gamma(0.3, size=300) + 0.01)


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
    result = as_rows(world.rules.repair(as_frame(rows), model=model).data)
    plain = as_rows(world.rules.repair(as_frame(rows)).data)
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
    assert result.changes.to_numpy().tolist() == [[0, "b", 0, 1, None]]
    assert result.ok


@pytest.mark.parametrize(
    ("rule", "old", "allowed"),
    [
        ("x >= 18 and x < 65 or x == 99", 7, ">= 18 and < 65 or 99"),
        ("x == 3", 4, "3"),
        ('x not in {"p", "q"}', "p", 'any value but "p", "q"'),
    ],
)
def test_no_value_is_invented(rule, old, allowed):
    result = Constraints(rule).repair([{"x": old}])
    assert result.changes.to_numpy().tolist() == [[0, "x", old, None, allowed]]
    assert result.data["x"].isna().all()
    assert f"(allowed: {allowed})" in str(result)


def test_an_answer_is_not_invented_where_blank_is_a_value():
    rules = Constraints('eats == "Yes" <-> not blank(how)')
    rows = [{"eats": "Yes", "how": None}]
    assert as_rows(rules.repair(rows, costs={"eats": 9}).data) == [{"eats": None, "how": None}]
    result = rules.repair(rows, locked=["eats"])
    assert (result.ok, result.unrepaired, len(result.changes)) == (False, [0], 0)
    assert "row 0" in str(result)


def test_valid_rows_need_no_compilation(monkeypatch):
    monkeypatch.setattr(Constraints, "circuit", None)
    assert Constraints("a -> b").repair([{"a": 1, "b": 1}, {"a": 1, "b": None}]).changes.empty


def test_packed_rows_are_repaired_in_place_order():
    rows = Rows.from_bits(np.array([[1, 1, -1], [1, 0, 1], [0, 0, 0], [-1, 0, 1]], np.int8))
    repaired = repair_rows(Constraints(["a -> b", "c -> a"]), rows).to_bits().tolist()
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
