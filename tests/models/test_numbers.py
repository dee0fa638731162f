"""Queries on models with densities, against numerical integration of exp(log_prob)."""

import datetime
import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
import sympy
from internals import circuit_of, psdd_of

from psddlogic import (
    OTHER,
    PSDD,
    ArgumentError,
    DataError,
    ImpossibleEvidenceError,
    Mixture,
    RuleError,
    TooLargeError,
    VerificationError,
    VtreeError,
    learn,
    load,
)
from psddlogic.circuits.queries.transform import normalise
from psddlogic.cli.main import main
from psddlogic.compiler.client import compile_formulas
from psddlogic.learning.chain.assembly import chain_tree
from psddlogic.models import distribution, queries

RULE = "flag -> x > 2"
NAMED = [-3, 2, 2.5, 3.1, 3.14, 4.25, 5, 6, 7.3, 50]  # Every number that an event below names.


def table(kind, n=150):
    rng = np.random.default_rng(0)
    x = rng.gamma(4, 1.2, n)
    x = {"whole": x.round().astype(int), "tenths": x.round(1), "real": x, "spike": np.where(x < 3, 2.5, x)}[kind]
    return pd.DataFrame({"x": x, "flag": (x > 2) & (x + rng.normal(size=n) > 5), "kind": np.where(x % 2 < 1, "a", "b")})


def shuffled(model, tree, seed=0):
    """A model of the same rules and densities on any tree over bits, with random parameters."""
    compiled = model.constraints._compiled
    circuit = compile_formulas(compiled.rules.conjuncts, tree, compiled.budget)
    weights = np.random.default_rng(seed).normal(size=circuit.n_elements)
    return psdd_of(model.constraints, circuit, normalise(circuit, weights))


@cache
def model_of(kind, form="learned"):
    if form == "learned":
        return learn(table(kind), RULE)
    model = model_of(kind)
    schema = model._distribution.schema
    if form == "mixture":
        return Mixture([shuffled(model, chain_tree(schema, [1, 2, 0]), seed) for seed in (0, 1)], [1, 2])
    return shuffled(model, schema.bit_vtree(model.vtree._tree) if form == "bits" else chain_tree(schema, [2, 0, 1]))


def grid(model):
    """Rows, and the weights under which a sum over them is an integral. Those of point masses are 1."""
    column = model._distribution.schema.by_name["x"]
    if step := column.density.step:
        x = (np.arange(-6000, 6000) * step).round(6)
        weights = np.full(len(x), step)
    else:
        edges, far = np.array(column.density.edges), np.geomspace(1e-4, 1e9, 300)
        ends = np.unique([*edges, *NAMED, *(cut.number for cut in column.cuts), *edges[0] - far, *edges[-1] + far])
        nodes, shares = np.polynomial.legendre.leggauss(4)
        half, atoms = np.diff(ends)[:, None] / 2, edges[1:][np.diff(edges) == 0]
        x = np.append(ends[:-1, None] + half * (1 + nodes), atoms)
        weights = np.append(half * shares, np.ones(len(atoms)))
    others = list(product([False, True], ["a", "b", OTHER]))
    rows = pd.concat([pd.DataFrame({"x": x, "flag": flag, "kind": [kind] * len(x)}) for flag, kind in others])
    return rows.reset_index(drop=True), np.tile(weights, len(others))


@cache
def integral(kind, form):
    model = model_of(kind, form)
    rows, weights = grid(model)
    return model, rows, weights * np.exp(model.log_prob(rows))


CASES = [
    *product(["whole", "tenths", "real", "spike"], ["learned"]),
    ("whole", "bits"),
    ("real", "chain"),
    ("tenths", "mixture"),
]
cases = pytest.mark.parametrize(("kind", "form"), CASES)
X, FLAG = sympy.symbols("x flag")
EVENTS = [
    ("x > 4.25", lambda r: r.x > 4.25),
    ("x <= 5 and not flag", lambda r: (r.x <= 5) & ~r.flag),
    ("x < 3.1 or x >= 7.3", lambda r: (r.x < 3.1) | (r.x >= 7.3)),
    ("abs(x - 4) < 2 and kind != 'a'", lambda r: (abs(r.x - 4) < 2) & (r.kind != "a")),
    ("x > 6 or kind == 'a'", lambda r: (r.x > 6) | (r.kind == "a")),
    ("x != 5", lambda r: r.x != 5),
    ((X >= 3.14) & FLAG, lambda r: (r.x >= 3.14) & r.flag),
    ({"x": pd.Interval(2.5, 6), "kind": "b"}, lambda r: (r.x > 2.5) & (r.x <= 6) & (r.kind == "b")),
]
POINTS = [({"x": 5}, lambda r: r.x == 5), ("x in {2.5, 3.1, 3.14}", lambda r: r.x.isin([2.5, 3.1, 3.14]))]


@cases
def test_probabilities_are_integrals(kind, form):
    model, rows, mass = integral(kind, form)
    assert mass.sum() == pytest.approx(1, abs=1e-5)
    events = [(event, holds(rows)) for event, holds in (*EVENTS, *POINTS)]
    for event, holds in events:
        assert model.probability(event) == pytest.approx(mass[holds].sum(), abs=1e-5 * holds.any())
    for (event, holds), (given, allowed) in product(events[::3], events[: len(EVENTS)]):
        expected = mass[holds & allowed].sum() / mass[allowed].sum()
        assert model.probability(event, given) == pytest.approx(expected, abs=1e-4)


@cases
def test_marginals_and_means_are_integrals(kind, form):
    model, rows, mass = integral(kind, form)
    spans = model._distribution.schema.by_name["x"].states
    for given, holds in EVENTS:
        own = mass * holds(rows) / mass[holds(rows)].sum()
        marginals = model.marginals(given)
        assert marginals.index.equals(model.marginals().index)
        assert [marginals["flag"], model.expectation("flag", given)] == pytest.approx([own @ rows.flag] * 2, abs=1e-4)
        for low, high in spans[1:-1:3]:
            inside = (rows.x > low.number if low.above else rows.x >= low.number) & (
                rows.x <= high.number if high.above else rows.x < high.number
            )
            assert marginals[f"x={type(spans[0])(low, high)}"] == pytest.approx(own @ inside, abs=1e-4)
        assert model.expectation("x", given) == pytest.approx(own @ rows.x, abs=5e-3)


@cases
@pytest.mark.parametrize("value", [5, 3.14, 50.000001, -3])
def test_any_value_is_evidence(kind, form, value):
    model = model_of(kind, form)
    both = np.exp(model.log_prob({"x": [value] * 2, "flag": [False, True], "kind": [None] * 2}))
    for given in {"x": value}, f"x == {value}", sympy.Eq(X, value):
        assert model.probability("flag", given) == pytest.approx(both[1] / both.sum())
    assert model.probability({"x": value}, {"x": value}) == 1
    assert model.expectation("x", {"x": value}) == value
    assert model.sample(3, given={"x": value}, seed=0)["x"].tolist() == [value] * 3
    assert model.most_probable({"x": value}, approximate=True)[0][0]["x"] == value


def test_points_without_mass_are_weighed_by_their_density():
    model = model_of("real")
    densities = np.exp(model.log_prob({"x": [3.14, 7.3], "flag": [None] * 2, "kind": [None] * 2}))
    assert model.probability("x == 3.14", "x in {3.14, 7.3}") == pytest.approx(densities[0] / densities.sum())
    assert model.probability("x == 3.14", "x == 3.14 or x > 50") == 0
    assert model.condition("x == 3.14").kl_divergence(model) == np.inf


@cases
def test_conditioned_models_are_whole_models(kind, form, tmp_path):
    model, rows, mass = integral(kind, form)
    for given, holds in EVENTS[2::2]:
        model.condition(given).save(tmp_path / "given.model")
        conditioned, allowed = load(tmp_path / "given.model"), holds(rows).to_numpy()
        assert conditioned.verify()
        expected = np.where(allowed, model.log_prob(rows) - np.log(model.probability(given)), -np.inf)
        assert conditioned.log_prob(rows) == pytest.approx(expected, abs=1e-6)
        assert holds(conditioned.sample(500, seed=0)).all()
        divergence = conditioned.kl_divergence(model, approximate=True)
        assert divergence == pytest.approx(-np.log(mass[allowed].sum()), abs=1e-4)
    assert model.condition({"x": 3.14}).verify(f"{RULE}\nx == 3.14")
    with pytest.raises(VerificationError):
        model.verify("flag -> x > 2.001")


@cases
def test_samples_follow_the_model(kind, form):
    model, rows, mass = integral(kind, form)
    low, high = model._distribution.schema.by_name["x"].density.range
    for given, holds in (None, lambda r: r.x == r.x), *EVENTS[3:5]:
        drawn, own = model.sample(20_000, given=given, seed=0), mass * holds(rows)
        assert holds(drawn).all() and not (drawn.flag & (drawn.x <= 2)).any()
        assert drawn.x.dtype == table(kind).x.dtype and drawn.flag.dtype == bool
        assert form != "learned" or drawn.x.between(low, high).mean() > 0.99
        for _, event in EVENTS:
            assert event(drawn).mean() == pytest.approx(own @ event(rows) / own.sum(), abs=0.02)
    assert model.sample(50, seed=1).equals(model.sample(50, seed=1)) and len(model.sample(0)) == 0


@cases
def test_the_most_probable_row_has_the_greatest_density(kind, form):
    model, rows, _ = integral(kind, form)
    for given, holds in EVENTS[:5]:
        found, chances = zip(*model.most_probable(given, k=3, approximate=True), strict=True)
        found, share = pd.DataFrame(found), model.probability(given)
        assert holds(found).all() and list(chances) == sorted(chances, reverse=True)
        assert chances == pytest.approx(np.exp(model.log_prob(found)) / share)
        if form != "mixture" and kind != "spike":  # A bin's mode is its point mass, however dense the rest of it is.
            assert chances[0] == pytest.approx(np.exp(model.log_prob(rows[holds(rows)]).max()) / share)


@cases
def test_entropy_divergence_and_bic_count_the_densities(kind, form):
    model, rows, mass = integral(kind, form)
    data, tolerance = table(kind), 0.02 if form == "mixture" else 1e-3
    rows, mass, fitted = rows[mass > 0], mass[mass > 0], model.fit(data[:40], max_iterations=2)
    assert model.entropy(approximate=True) == pytest.approx(-mass @ model.log_prob(rows), abs=tolerance)
    expected = mass @ (model.log_prob(rows) - fitted.log_prob(rows))
    assert model.kl_divergence(fitted, approximate=True) == pytest.approx(expected, abs=tolerance)
    counts = np.arange(len(data)) % 3
    for given, totals in (
        ({}, np.ones(len(data))),
        ({"counts": counts}, counts),
        ({"weights": 7 * (counts > 0)}, counts > 0),
    ):
        expected = totals @ model.log_prob(data) - np.log(totals.sum()) / 2 * model.n_parameters
        assert model.bic(data, **given) == pytest.approx(expected)


def test_dates_blanks_and_numeric_categories():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, 200), "D")
    paid = np.where(rng.random(200) < 0.3, np.nan, rng.uniform(10, 20, 200).round(2))
    model = learn(pd.DataFrame({"day": days, "paid": paid}), "blank(paid) or paid > 0")
    chances = [model.probability({"day": datetime.date(2020, 2, day)}) for day in (1, 2, 3)]
    given = "day >= 2020-02-01 and day <= 2020-02-03"
    assert sum(chances) == pytest.approx(model.probability(given)) and min(chances) > 0
    offset = (model.expectation("day", given) - pd.Timestamp("2020-02-01")) / pd.Timedelta(days=1)
    assert offset == pytest.approx(np.average([0, 1, 2], weights=chances))
    assert set(model.sample(99, given=given, seed=0)["day"]) == set(pd.date_range("2020-02-01", "2020-02-03"))
    assert model.expectation("paid") == pytest.approx(model.expectation("paid", "not blank(paid)"))
    assert model.expectation("paid") == pytest.approx(np.nanmean(paid), abs=0.5)
    assert model.most_probable({"paid": None})[0][0]["paid"] is None
    with pytest.raises(ArgumentError, match="never holds"):
        model.expectation("paid", "blank(paid)")
    assert "<svg" in model.draw(what="marginals", given=given).svg
    assert PSDD.compressed("stars in {'1', '2', '6'}").expectation("stars") == pytest.approx(3)


def test_zoned_times_and_short_floats(tmp_path, capsys):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2021-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rng.integers(0, 50, 99), "h")
    model = learn(pd.DataFrame({"time": times, "size": rng.normal(size=99).astype(np.float32)}))
    moment = pd.Timestamp("2021-01-01 10:00", tz="UTC")
    assert model.sample(1, given={"time": moment})["time"][0] == moment
    with pytest.raises(RuleError, match="numeric, not Boolean"):
        model.probability("size")
    model.save(path := str(tmp_path / "zoned.model"))
    assert main(["sample", path, "-n", "1", "--given", "size == 0.1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["size"] == 0.1


def test_wide_categories_without_numbers():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 60, 1500)
    model = learn(pd.DataFrame({"town": [f"t{code}" for code in codes], "north": codes + rng.normal(0, 9, 1500) > 30}))
    drawn = model.sample(20_000, given="town in {'t1', 't25', 't35'}", seed=0)
    chances = np.exp(model.log_prob({"town": ["t1", "t25", "t35"] * 2, "north": [False] * 3 + [True] * 3}))
    counts = [
        ((drawn.town == town) & (drawn.north == north)).mean() for north in (0, 1) for town in ("t1", "t25", "t35")
    ]
    assert counts == pytest.approx(chances / chances.sum(), abs=0.015)
    assert model.multiply(model).verify()


def test_what_cannot_be_answered_is_refused(monkeypatch):
    model, other = model_of("real"), model_of("real", "chain")
    pair = learn(table("real").assign(y=np.arange(150) % 50 + 0.5))
    for error, words, call in [
        (RuleError, "cannot be part of an event", lambda: pair.probability("x < y")),
        (ImpossibleEvidenceError, "x == 1.5", lambda: model.sample(1, given={"x": 1.5, "flag": True})),
        (ImpossibleEvidenceError, "No valid row", lambda: model.marginals("x > 4.25 and x < 3.1")),
        (DataError, "not finite", lambda: model.marginals({"x": np.inf})),
        (DataError, "not a finite number", lambda: model.marginals({"x": "tall"})),
        (ArgumentError, "not a number", lambda: model.expectation("kind")),
        (ArgumentError, "only its intervals", lambda: PSDD.compressed("x > 1").expectation("x")),
        (ArgumentError, "cannot be multiplied", lambda: model.multiply(model)),
        (VtreeError, "same density", lambda: model.kl_divergence(learn(table("real", 99), RULE, vtree=model.vtree))),
        (VtreeError, "differently", lambda: other.kl_divergence(PSDD.compressed(other.constraints, other.vtree))),
    ]:
        with pytest.raises(error, match=words):
            call()
    monkeypatch.setattr(distribution, "MAX_LISTED", 5)
    for call in model.contexts, model.to_networkx:
        with pytest.raises(TooLargeError):
            call()


def test_conditions_on_single_columns_are_not_compiled(monkeypatch):
    model, rows, mass = integral("real", "chain")
    monkeypatch.delattr(queries, "compile_formulas")
    holds = ((rows.x < 3.1) | (rows.x > 6)) & rows.kind.isin(["a", "b"]) & ~rows.flag
    event = "not (flag or x >= 3.1 and x <= 6) and kind in {'a', 'b'}"
    assert model.probability(event) == pytest.approx(mass[holds].sum(), abs=1e-5)


@pytest.mark.parametrize("form", ["learned", "chain"])
def test_contexts_are_conditional_probabilities(form, tmp_path):
    model = model_of("whole", form)
    contexts = model.contexts()
    spelt = contexts[~contexts["text"].str.contains("`")]
    assert len(spelt) > 5
    for row in spelt.sample(min(len(spelt), 25), random_state=0).itertuples():
        assert model.probability(row.prime, row.context) == pytest.approx(row.probability)
    assert model.to_networkx().number_of_nodes() > circuit_of(model).n_elements
    model.draw(tmp_path / "given.dot", given="x > 4.25")
    model.export(tmp_path / "bins.psdd", two_parameter=True)
    assert load(tmp_path / "bins.psdd").marginals().to_numpy() == pytest.approx(model.marginals().to_numpy())


def test_rules_that_tie_numbers_hold_together_with_the_evidence():
    a, b = np.random.default_rng(0).integers(0, 60, (2, 300))
    data, broken = pd.DataFrame({"a": a, "b": b, "total": a + b}), pd.DataFrame({"a": [7], "b": [8], "total": [16]})
    model = learn(data, "a + b == total")
    assert model.log_prob(broken)[0] == -np.inf and np.isfinite(model.log_prob(data)).all()
    given = "a == 17 and total > 50"
    best = pd.DataFrame([row for row, _ in model.most_probable(given, k=3)])
    for rows in model.sample(200, given=given, seed=0), model.condition(given).sample(200, seed=0), best:
        assert len(rows) and (rows.a == 17).all() and (rows.total > 50).all() and (rows.a + rows.b == rows.total).all()
    with pytest.raises(ImpossibleEvidenceError):
        model.sample(3, given=broken.iloc[0])
    with pytest.raises(DataError, match="row 300"):
        model.fit(pd.concat([data, broken], ignore_index=True))
    with pytest.raises(ArgumentError, match="no exact entropy"):
        model.entropy()


def test_commands(tmp_path, capsys):
    model, path = model_of("tenths"), str(tmp_path / "tenths.model")
    model.save(path)

    def output(*arguments):
        assert main([arguments[0], path, *arguments[1:]]) == 0
        return capsys.readouterr().out

    assert float(output("query", "--mean", "x", "--given", "x > 4.25")) == pytest.approx(
        model.expectation("x", "x > 4.25")
    )
    assert json.loads(output("query", "--mean", "flag", "--json"))["mean"] == model.expectation("flag")
    assert type(json.loads(output("query", "--most-probable", "1", "--json"))["most_probable"][0]["row"]["x"]) is float
    assert json.loads(output("info", "--json"))["numeric_variables"] == ["x"]
    header, *lines = output("sample", "-n", "500", "--seed", "0").splitlines()
    assert {len(line.split(",")[header.split(",").index("x")].partition(".")[2]) for line in lines} == {1}
