"""Models under rules that no circuit holds. Each rule is checked again in plain Python, on exact decimals."""

import itertools
import math
import re
import warnings
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, learn, load
from psddlogic.errors import DataError, InvalidRowsError, InvalidRowsWarning, PsddLogicError, UnsatisfiableError
from psddlogic.logic.text import to_text
from psddlogic.models.tied import settling

N = 240


def records(frame):
    """Rows whose floats are the decimals that they print as, and whose empty cells are None."""

    def plain(cell):
        return None if pd.isna(cell) else Fraction(repr(cell)) if isinstance(cell, float) else cell

    return [SimpleNamespace(**{k: plain(v) for k, v in row.items()}) for row in frame.to_dict("records")]


def whole_sum(rng):
    a, b = rng.integers(0, 90, N), rng.poisson(3, N)
    return {"a": a, "b": b, "total": a + b}, "a + b == total", lambda r: r.a + r.b == r.total


def chain_of_cents(rng):
    net, tax, paid = rng.integers(100, 90_000, (3, N))
    data = {"net": net, "tax": tax // 5, "gross": net + tax // 5, "paid": paid // 2, "due": net + tax // 5 - paid // 2}
    rules = ["net + tax == gross", "due == gross - paid"]
    return {k: v / 100 for k, v in data.items()}, rules, lambda r: r.net + r.tax == r.gross == r.due + r.paid


def accounts(rng):
    staff = rng.integers(1, 40, N)
    sales, other = staff * rng.integers(20, 300, N), rng.integers(0, 50, N) * (rng.random(N) < 0.3)
    profit = (sales * rng.uniform(-0.2, 0.4, N)).astype(int)
    costs = sales + other - profit
    data = {"staff": staff, "sales": sales, "other": other, "income": sales + other, "costs": costs, "profit": profit}
    rules = """integer(staff) and other >= 0
               sales + other == income
               profit == income - costs
               abs(profit) <= 0.4 * sales
               income <= 350 * staff
               0 <= wages <= min(costs, 100 * staff)"""

    def holds(r):
        adds_up = r.sales + r.other == r.income == r.profit + r.costs
        fits = r.income <= 350 * r.staff and 0 <= r.wages <= min(r.costs, 100 * r.staff)
        return adds_up and fits and r.other >= 0 and 5 * abs(r.profit) <= 2 * r.sales

    return data | {"wages": np.minimum(costs // 3, 100 * staff)}, [own.strip() for own in rules.splitlines()], holds


def under_a_condition(rng):
    kind, a, b = rng.choice(["sum", "gap", "any"], N), *rng.integers(0, 200, (2, N))
    c = np.select([kind == "sum", kind == "gap"], [a + b, abs(a - b)], rng.integers(0, 400, N))
    rules = ['kind == "sum" -> c == a + b', 'kind == "gap" -> c == abs(a - b)']
    data = {"kind": kind, "a": a, "b": b, "c": c}
    return data, rules, lambda r: r.c == {"sum": r.a + r.b, "gap": abs(r.a - r.b)}.get(r.kind, r.c)


def alternatives(rng):
    a, b = rng.integers(0, 500, (2, N))
    data = {"a": a, "b": b + 500, "c": np.where(rng.random(N) < 0.5, a, b + 500)}
    return data, "(c == a or c == b) and a != b", lambda r: r.c in (r.a, r.b) and r.a != r.b


def stays(rng):
    start, nights = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, N), "D"), rng.integers(1, 20, N)
    data = {"start": start, "end": start + pd.to_timedelta(nights, "D"), "nights": nights, "born": start - 400 * DAY}
    rules = ["days(end - start) == nights", "born < start"]
    return data, rules, lambda r: r.end - r.start == int(r.nights) * DAY and r.born < r.start


def zones(rng):
    left = pd.Timestamp("2021-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 9000, N), "h")
    hours = rng.integers(1, 9, N)
    landed = (left + pd.to_timedelta(hours, "h")).tz_convert("America/New_York")
    data = {"left": left.tz_convert("Europe/Paris"), "landed": landed, "hours": hours}
    return data, "24 * days(landed - left) == hours", lambda r: r.landed - r.left == int(r.hours) * DAY / 24


def products(rng):
    price, count = rng.integers(50, 4000, N), rng.integers(1, 9, N)
    data = {"price": price / 100, "count": count, "net": price * count / 100, "total": (price * count + 495) / 100}
    rules = ["net == price * count", "total == net + 4.95"]
    return data, rules, lambda r: r.net == r.price * r.count == r.total - Fraction("4.95")


def ratios(rng):
    height, weight = rng.uniform(1.5, 2, N).round(2), rng.uniform(50, 110, N).round(1)
    data = {"height": height, "weight": weight, "bmi": (weight / height**2).round(1)}
    return data, "abs(weight / height ** 2 - bmi) <= 0.5", lambda r: abs(r.weight / r.height**2 - r.bmi) <= 0.5


def full_floats(rng):
    shares = rng.dirichlet([2, 3, 1], N)
    data = dict(zip("abc", np.column_stack([np.sort(shares[:, :2]), shares[:, 2]]).T, strict=True))
    return data, "a + b + c == 1 and a < b", lambda r: math.isclose(r.a + r.b + r.c, 1, rel_tol=1e-13) and r.a < r.b


def coupled(rng):
    a, b = rng.uniform(10, 90, (2, N))

    def holds(r):
        return math.isclose(r.ratio, r.a / r.b, rel_tol=1e-13) and math.isclose(r.s, r.a + r.ratio, rel_tol=1e-13)

    return {"a": a, "b": b, "ratio": a / b, "s": a / b + a}, ["ratio == a / b", "s - a == ratio"], holds


def countries(rng):
    names = [f"land {number}" for number in range(30)]
    billed, abroad = rng.integers(0, 28, N), rng.random(N) < 0.3
    data = {"billed": np.take(names, billed), "sent": np.take(names, billed + 2 * abroad), "abroad": abroad}
    return data, "abroad <-> not billed == sent", lambda r: r.abroad == (r.billed != r.sent)


def few_categories(rng):
    home = rng.integers(0, 4, N)
    data = {"home": np.take(list("pqrst"), home), "away": np.take(list("pqrst"), home + 1)}
    return data, "home != away", lambda r: r.home != r.away


def equal_numbers(rng):
    due, settled = rng.integers(100, 90_000, N) / 100, rng.random(N) < 0.7
    data = {"due": due, "paid": np.where(settled, due, 0), "settled": settled}
    return data, "settled -> paid == due", lambda r: not r.settled or r.paid == r.due


def booleans_in_sums(rng):
    base, (wifi, meal) = rng.integers(40, 400, N), rng.random((2, N)) < 0.4
    data = {"base": base, "wifi": wifi, "meal": meal, "fare": base + 7 * wifi + 15 * meal}
    rules = "boolean(wifi, meal) and fare == base + 7 * wifi + 15 * meal"
    return data, rules, lambda r: r.fare == r.base + 7 * r.wifi + 15 * r.meal


def blanks(rng):
    start, is_open = rng.integers(0, 300, N), rng.random(N) < 0.3
    data = {"start": start, "end": np.where(is_open, np.nan, start + rng.integers(1, 9, N)), "open": is_open}
    rules = ["open <-> blank(end)", "blank(end) or 0 < end - start < 9"]
    return data, rules, lambda r: r.end is None if r.open else r.end is not None and 0 < r.end - r.start < 9


def patterns(rng):
    signs = rng.choice(["cough", "fever", "cough; fever", "rash"], N)
    heat = np.where(np.char.find(signs, "fever") >= 0, 37.1, 36) + rng.integers(0, 25, N) / 10
    codes = np.where(rng.random(N) < 0.6, rng.choice(["10AB", "20CD"], N), [f"{k % 90 + 10}ZZ" for k in range(N)])
    rules = ['has(signs, "fever") -> heat > 37', 'matches(code, "[0-9]{2}[A-Z]{2}")']

    def holds(r):
        return re.fullmatch("[0-9]{2}[A-Z]{2}", r.code) and ("fever" not in r.signs or r.heat > 37)

    return {"signs": signs, "heat": heat.round(1), "code": codes}, rules, holds


DAY = pd.Timedelta(days=1)
LINEAR = [whole_sum, chain_of_cents, accounts, under_a_condition, alternatives, stays, full_floats, equal_numbers]
LINEAR += [booleans_in_sums, blanks]
CASES = [*LINEAR, zones, products, ratios, coupled, countries, few_categories, patterns]


@pytest.fixture(scope="module")
def learnt():
    found = {}

    def get(case):
        if case not in found:
            data, rules, holds = case(np.random.default_rng(5))
            frame = pd.DataFrame(data)
            assert all(map(holds, records(frame)))
            found[case] = frame, learn(frame, rules), holds
        return found[case]

    return get


def assert_like(rows, frame, holds, in_range=True):
    assert [row for row in records(rows) if not holds(row)] == []
    for name in frame.select_dtypes("number"):
        own = rows[name].dropna().astype(float)
        assert not in_range or own.between(frame[name].min(), frame[name].max()).all()
        for places in (0, 1, 2):
            if frame[name].equals(frame[name].round(places)):
                assert own.equals(own.round(places))


def with_holes(frame, n=80):
    return frame.head(n).mask(np.random.default_rng(1).random((n, frame.shape[1])) < 0.4)


@pytest.mark.parametrize("case", CASES)
def test_samples_and_the_most_probable_row_obey_the_rules(learnt, case):
    frame, model, holds = learnt(case)
    rows = model.sample(1500, seed=1)
    assert_like(rows, frame, holds)
    assert rows.equals(model.sample(1500, seed=1))
    assert np.isfinite(model.log_prob(pd.concat([rows, frame]))).all()
    assert_like(pd.DataFrame([row for row, _ in model.most_probable()]), frame, holds)
    model.verify()


@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_imputations_obey_the_rules_and_keep_the_given_cells(learnt, case, sample):
    frame, model, holds = learnt(case)
    given = with_holes(frame)
    if case is blanks:
        given["end"] = frame["end"]
    filled = model.impute(given, sample=sample)
    # The model does not know how far the most extreme rows reach.
    numbers = frame.select_dtypes("number")
    is_extreme = ((numbers.rank(method="max") < 5) | ((-numbers).rank(method="max") < 5)).any(axis=1)[: len(given)]
    assert_like(filled[is_extreme], frame, holds, in_range=False)
    assert_like(filled[~is_extreme], frame, holds, in_range=case is not ratios)
    assert (filled.eq(given) | given.isna()).all(axis=None)


@pytest.mark.parametrize("method", ["move_into_ranges", "ask_z3"])
@pytest.mark.parametrize("case", LINEAR)
def test_each_exact_method_is_enough_for_linear_rules(learnt, case, method, monkeypatch):
    frame, model, holds = learnt(case)
    for name in {"move_into_ranges", "search", "ask_z3", "solve"} - {method}:
        monkeypatch.setattr(settling, name, lambda *args, **options: None)
    monkeypatch.setattr(settling, "_REDRAWS", 0)
    assert_like(model.sample(60 if method == "ask_z3" else 1000, seed=2), frame, holds)


@pytest.mark.parametrize("case", [products, ratios, countries, patterns])
def test_the_search_is_enough_without_redraws(learnt, case, monkeypatch):
    frame, model, holds = learnt(case)
    monkeypatch.setattr(settling, "_REDRAWS", 0)
    monkeypatch.setattr(settling, "_STARTS", 0)
    assert_like(model.sample(400, seed=3), frame, holds, in_range=False)


@pytest.mark.parametrize("case", CASES)
def test_exactly_the_invalid_rows_score_minus_infinity(learnt, case):
    frame, model, holds = learnt(case)
    rng = np.random.default_rng(2)
    mixed = frame.copy()
    for name in frame:
        mixed[name] = frame[name].mask(rng.random(N) < 0.25, frame[name].shift(1).bfill())
    expected = [bool(holds(row)) for row in records(mixed)]
    assert not all(expected)
    assert np.isfinite(model.log_prob(mixed)).tolist() == expected


def test_solving_keeps_the_share_of_rows_that_need_it(learnt):
    frame, model, _ = learnt(under_a_condition)
    shares = model.sample(20_000, seed=0)["kind"].value_counts(normalize=True)
    assert (shares - frame["kind"].value_counts(normalize=True)).abs().max() < 0.04
    rows = learnt(alternatives)[1].sample(5000, seed=0)
    assert 0.4 < (rows["c"] == rows["a"]).mean() < 0.6


def test_redrawing_conditions_the_model_on_an_inequality():
    pairs = np.sort(np.random.default_rng(0).integers(0, 4, (12, 2)))
    model = learn(pd.DataFrame(pairs, columns=["a", "b"]), "a <= b")
    valid = pd.DataFrame(itertools.combinations_with_replacement(range(4), 2), columns=["a", "b"])
    expected = np.exp(model.log_prob(valid))
    found = model.sample(100_000, seed=0).value_counts(normalize=True).reindex(pd.MultiIndex.from_frame(valid))
    assert np.allclose(found.fillna(0), expected / expected.sum(), atol=0.02)


def test_evidence_is_kept_however_far_out_it_lies(learnt):
    frame, model, holds = learnt(whole_sum)
    for given, met in [
        ({"total": 40}, "total == 40"),
        ("a > 70 and b < 2", "a > 70 and b < 2"),
        ({"total": 5000}, "total == 5000"),
    ]:
        for rows in (model.sample(300, given=given, seed=0), model.condition(given).sample(300, seed=0)):
            assert_like(rows, frame, holds, in_range=given != {"total": 5000})
            assert rows.eval(met).all()
    with pytest.raises(PsddLogicError):
        model.sample(500, given={"a": 10, "b": 1, "total": 12})


def test_a_rule_outranks_range_and_precision(learnt):
    _, model, _ = learnt(whole_sum)
    filled = model.impute(pd.DataFrame({"a": [2.5, 900], "b": [1, 800], "total": np.nan}))
    assert filled["total"].tolist() == [3.5, 1700]


def test_a_row_without_a_completion_is_refused_by_its_rule(learnt):
    frame, model, _ = learnt(accounts)
    with pytest.raises(InvalidRowsError, match=r"row 0 .*sales \+ other == income"):
        model.impute(frame.head(1).assign(income=-5, other=np.nan, costs=np.nan))


@pytest.fixture
def with_errors():
    frame = pd.DataFrame(whole_sum(np.random.default_rng(0))[0])
    frame.loc[[7, 30], "total"] = [1_000_000, -3]
    return frame


def test_invalid_training_rows_are_refused_by_name(with_errors, learnt):
    with pytest.raises(InvalidRowsError, match=r"(?s)2 of 240 rows.*row 7 .*'adds'.*row 30 .*'adds'"):
        learn(with_errors, "adds: a + b == total")
    with pytest.raises(InvalidRowsError, match="row 7"):
        learn(learnt(whole_sum)[0], "a + b == total", validation=with_errors)
    with pytest.raises(InvalidRowsError, match="row 7"):
        learnt(whole_sum)[1].fit(with_errors)
    learn(with_errors, "a + b == total", counts=with_errors.eval("a + b == total").astype(int))


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(("policy", "done"), [("drop", "Dropped"), ("repair", "Repaired")])
def test_invalid_training_rows_can_be_dropped_or_repaired(with_errors, policy, done, as_file, tmp_path):
    with_errors.to_csv(path := tmp_path / "rows.csv", index=False)
    rules = ["a + b == total", "0 <= a < 100 and 0 <= b < 100"]
    with pytest.warns(InvalidRowsWarning, match=f"{done} 2 of 240"):
        model = learn(path if as_file else with_errors, rules, on_invalid=policy)
    assert model.probability("total > 200") == 0
    assert model.expectation("total") == pytest.approx((with_errors["a"] + with_errors["b"]).mean(), abs=2)
    with pytest.warns(InvalidRowsWarning, match=f"{done} 2 of 240"):
        model.fit(path if as_file else with_errors, on_invalid=policy)


def test_rules_that_cannot_be_learnt_get_clear_errors(with_errors):
    with pytest.raises(UnsatisfiableError):
        learn(with_errors, "a < b and b < total and total < a", on_invalid="drop")
    with pytest.raises(DataError, match="column 'total', but no valid row has a number"):
        learn(with_errors.assign(total=np.nan), "a + b <= total")


def test_a_saved_model_keeps_all_its_rules(learnt, tmp_path):
    frame, model, _ = learnt(accounts)
    model.save(tmp_path / "model.npz")
    again = load(tmp_path / "model.npz")
    again.verify()
    assert again.sample(50, seed=0).equals(model.sample(50, seed=0))
    assert again.log_prob(frame.head(1).assign(profit=1))[0] == -np.inf


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    heat = rng.integers(360, 400, N) / 10
    notes = [f"visit{k} {'fever' if own > 38.5 else 'fine'}" for k, own in enumerate(heat)]
    mail = [f"{'jo' * (k % 3 + 1)}{k}@site{k}.org" if k % 5 else None for k in range(N)]
    return pd.DataFrame({"id": [f"P{k:04}" for k in range(N)], "notes": notes, "mail": mail, "heat": heat})


def test_free_text_under_a_pattern_is_left_empty_and_still_judged(people):
    rules = Constraints(
        ['matches(id, "P[0-9]{4}")', "unique(id)", 'has(notes, "fever") -> heat > 38.5', "warn(heat < 37)"]
    )
    model = learn(people.drop(columns="mail"), rules)
    rows = model.sample(200, seed=0)
    assert rows["notes"].isna().all() and rows["id"].str.fullmatch("P[0-9]{4}").all() and rows["id"].is_unique
    assert "invalid" not in set(rules.check(rows).status)
    assert np.isfinite(model.log_prob(people.head(2).assign(id=["P9999", "Q1"]))).tolist() == [True, False]
    filled = model.impute(pd.DataFrame({"id": ["P1234", None], "notes": ["new fever", "well"], "heat": np.nan}))
    assert filled["heat"][0] > 38.5 > filled["heat"][1]
    assert filled["id"].isna().tolist() == [False, True]


def test_text_that_may_not_be_empty_gets_a_made_up_value(people):
    model = learn(people[["mail", "heat"]], r'blank(mail) or matches(mail, "\w+@\w+\.org")')
    mail = model.sample(3000, seed=0)["mail"]
    assert mail.dropna().str.fullmatch(r"[0-9]+@0\.org").all() and mail.dropna().is_unique
    assert mail.isna().mean() == pytest.approx(0.2, abs=0.04)


def test_a_key_alone_does_not_bring_its_column_into_the_model(people):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = learn(people[["id", "heat"]], "unique(id)")
    assert "'id'" in str(caught[0].message)
    assert model.variables == ("heat",)


def test_the_circuit_holds_what_states_decide(learnt):
    assert learnt(few_categories)[1].probability({"home": "q", "away": "q"}) == 0
    assert learnt(patterns)[1].probability('signs == "cough; fever" and heat <= 37') == 0
    assert learnt(patterns)[1].probability('signs == "cough" and heat <= 37') > 0
    frame = learnt(whole_sum)[0]
    assert learn(frame, "a >= 0 and b >= 0 and a + b == total").probability("total < 0") == 0


def test_a_relaxation_allows_exactly_the_states_that_some_truth_of_the_atoms_does():
    rng = np.random.default_rng(0)
    forms = ["({} and {})", "({} or {})", "({} -> {})", "({} xor {})", "({} <-> {})", "(not {} or not {})"]
    forms += ["exactly(1, {}, {})", "at_least(2, {}, {})", "at_most(0, {}, {})"]
    for _ in range(40):
        leaves = rng.permutation(["p", "q", "r", "{0}", "{1}"]).tolist()
        while len(leaves) > 1:
            leaves = [*leaves[2:], rng.choice(forms).format(*leaves[:2])]
        rows = pd.DataFrame(itertools.product([False, True], repeat=3), columns=list("pqr"))
        free = Constraints(leaves[0].format("s", "t")).check(rows.assign(s=None, t=None)).status != "invalid"
        relaxation = Constraints(leaves[0].format("(a < b)", "(c * d > 1)"))._compiled.rules.relaxation
        text = " and ".join(f"({to_text(formula)})" for formula in relaxation.formulas.values())
        assert (Constraints(text).check(rows).status == "valid").tolist() == free.tolist()


def test_the_retailers_survey(shared_data):
    rules, path = Constraints.read(shared_data / "edits" / "sbs2000.rules"), shared_data / "edits" / "sbs2000.csv"
    with pytest.warns(InvalidRowsWarning, match="Repaired 22 of 60"):
        model = learn(path, rules, columns=["size"], on_invalid="repair")
    assert rules.check(model.sample(5000, complete=True, seed=0)).n_valid == 5000
    assert rules.check(model.sample(5000, seed=0)).n_invalid == 0
    assert rules.check(model.impute(rules.repair(path).data)).n_valid == 60


def test_a_sum_that_counts_comparisons_between_columns():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 4)), columns=list("abcd")).query("a >= b or c >= d")
    drawn = learn(rows, "(a < b) + (c < d) <= 1").sample(200, seed=0)
    assert ((drawn.a >= drawn.b) | (drawn.c >= drawn.d)).all()
