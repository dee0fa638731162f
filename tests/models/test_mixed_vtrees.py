"""Mixtures whose components have different vtrees, against sums over all rows."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest

from psddlogic import PSDD, Constraints, Mixture, VerificationError, Vtree, VtreeError, learn, load
from psddlogic.cli.main import main

VALUES = {
    "a": [False, True],
    "pet": ["cat", "dog", "eel"],
    "b": [False, True],
    "size": ["L", "M", "S"],
    "c": [False, True],
}
RULES = ["a -> b or c", "pet == 'eel' -> size != 'L'", "pet in {'cat', 'dog', 'eel'}", "size in {'L', 'M', 'S'}"]
ALL = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
VALID = ((~ALL["a"] | ALL["b"] | ALL["c"]) & ((ALL["pet"] != "eel") | (ALL["size"] != "L"))).to_numpy()
ROWS = ALL[VALID].reset_index(drop=True)
EVENT, IN_EVENT = "a or pet == 'dog'", (ROWS["a"] | (ROWS["pet"] == "dog")).to_numpy()


def table(seed):
    rng = np.random.default_rng(seed)
    return ROWS.take(rng.choice(len(ROWS), 600, p=rng.dirichlet(np.ones(len(ROWS))))).reset_index(drop=True)


@pytest.fixture(scope="module", params=["learned", "built", "built backwards"])
def model(request):
    if request.param == "learned":
        return learn(table(0), RULES, target="a", components=3)
    names = list(VALUES)
    members = [
        learn(table(1), RULES, vtree=Vtree.balanced(names)),
        learn(table(2)[names[::-1]], RULES, vtree=Vtree.left_linear(names[::-1])),
        learn(table(3), RULES, target="size"),
    ]
    return Mixture(members if request.param == "built" else members[::-1], [2, 3, 5])


def chances(model):
    """The probability of each of `ROWS`, from the components alone."""
    return model.weights @ np.exp([component.log_prob(ROWS) for component in model.components])


def shares(rows):
    return (
        rows.value_counts(list(ROWS), normalize=True).reindex(pd.MultiIndex.from_frame(ROWS), fill_value=0).to_numpy()
    )


def given_others(p, column):
    """For each of `ROWS`, the probability of each value of a column given the other cells."""
    others = [name for name in ROWS if name != column]
    joint = ROWS.assign(p=p).pivot_table("p", others, column, fill_value=0).loc[pd.MultiIndex.from_frame(ROWS[others])]
    return joint.div(joint.sum(axis=1), axis=0)


def test_it_is_the_sum_of_its_components(model):
    vtrees = [component.vtree for component in model.components]
    assert model.vtree == vtrees[0] and any(vtree != vtrees[0] for vtree in vtrees)
    assert model.verify() and model.verify(RULES) and model.info().facts["valid_rows"] == len(ROWS)
    with pytest.raises(VerificationError):
        model.verify([*RULES, "a -> b"])
    found = np.exp(model.log_prob(ALL))
    assert found[VALID] == pytest.approx(chances(model)) and not found[~VALID].any()
    assert found.sum() == pytest.approx(1)


@pytest.mark.parametrize(("given", "flags"), [(None, True), ({"size": "M"}, ROWS["size"] == "M"), (EVENT, IN_EVENT)])
def test_queries_given_an_event(model, given, flags):
    p = chances(model) * np.asarray(flags)
    p /= p.sum()
    assert model.probability("b != c", given) == pytest.approx(p @ (ROWS["b"] != ROWS["c"]))
    assert model.expectation("c", given) == pytest.approx(p @ ROWS["c"])
    expected = pd.get_dummies(ROWS, prefix_sep="=").mul(p, axis=0).sum()
    assert model.marginals(given)[expected.index].to_numpy() == pytest.approx(expected.to_numpy())
    assert shares(model.sample(20_000, given=given, seed=0)) == pytest.approx(p, abs=0.012)
    best = model.most_probable(given, k=len(ROWS), approximate=True)
    assert [chance for _, chance in best] == pytest.approx(sorted(p[p > 0], reverse=True))
    assert best[0][0] == ROWS.iloc[p.argmax()].to_dict()
    if given is not None:
        conditioned = model.condition(given)
        assert conditioned.verify() and np.exp(conditioned.log_prob(ROWS)) == pytest.approx(p)


def test_cells_given_the_rest_of_their_rows(model):
    p = chances(model)
    expected = given_others(p, "size")
    assert model.predict_proba(ROWS, "size")[list(expected)].to_numpy() == pytest.approx(expected.to_numpy())
    assert model.predict(ROWS, "size").tolist() == expected.idxmax(axis=1).tolist()
    holes = ROWS.assign(size=None)
    proposals = [own.impute(holes)["size"] for own in model.components]
    best = [max(sizes, key=expected.iloc[row].get) for row, sizes in enumerate(zip(*proposals, strict=True))]
    assert model.impute(holes, approximate=True)["size"].tolist() == best
    drawn = model.impute(model.sample(20_000, seed=0).assign(size=None, a=None), sample=True, seed=1)
    assert shares(drawn.astype({"a": bool})) == pytest.approx(p, abs=0.012)
    cell = model.outliers(ROWS, k=1).iloc[0]
    assert cell["probability"] == pytest.approx(given_others(p, cell["column"]).iloc[cell["row"]][cell["value"]])
    assert model.outliers(ALL[~VALID][:1], k=1)["probability"].tolist() == [0]


def test_posterior(model):
    weights = chances(model) * np.where(ROWS["a"], 0.9, 0.1) * np.where(ROWS["c"], 0.2, 0.8)
    cells = {label: [None] for label in model.marginals().index} | {"a": [0.9], "c": [0.2]}
    found = model.posterior(cells)
    assert np.asarray(found.log_prob) == pytest.approx([math.log(weights.sum())])
    assert found.marginals["b"].tolist() == pytest.approx([weights @ ROWS["b"] / weights.sum()])


def test_repair_takes_the_best_of_its_components_repairs(model):
    broken, rules = ALL[~VALID], Constraints(RULES)
    proposals = [model.log_prob(rules.repair(broken, model=own).data) for own in model.components]
    assert model.log_prob(rules.repair(broken, model=model, approximate=True).data) == pytest.approx(
        np.max(proposals, 0)
    )


def test_fit_improves_the_likelihood(model):
    rows = table(4)
    fitted = model.fit(rows, max_iterations=20)
    assert [own.vtree for own in fitted.components] == [own.vtree for own in model.components] and fitted.verify()
    assert fitted.history["log_likelihood"].iloc[-1] == pytest.approx(600 * shares(rows) @ np.log(chances(fitted)))
    assert fitted.log_prob(rows).mean() > model.log_prob(rows).mean() + 0.1


def test_entropy_and_divergence(model):
    p = chances(model)
    assert model.entropy(approximate=True) == pytest.approx(-p @ np.log(p), abs=0.01)
    other = learn(table(5)[list(VALUES)[::-1]], RULES, vtree=Vtree.balanced(["c", "a", "size", "b", "pet"]))
    q = np.exp(other.log_prob(ROWS))
    assert model.kl_divergence(other, approximate=True) == pytest.approx(p @ np.log(p / q), abs=0.02)
    assert other.kl_divergence(model, approximate=True) == pytest.approx(q @ np.log(q / p), abs=0.02)
    assert model.kl_divergence(model, approximate=True) == 0
    narrower = other.condition(EVENT)
    assert model.kl_divergence(narrower, approximate=True) == math.inf > narrower.kl_divergence(model, approximate=True)


def test_a_product_needs_one_vtree(model):
    uniform = PSDD.compressed(model.constraints, model.vtree)
    for first, second in (model, model), (model, uniform), (uniform, model):
        with pytest.raises(VtreeError, match="components of a mixture have several"):
            first.multiply(second)


def test_a_mixture_learned_on_one_vtree_can_be_multiplied():
    model = learn(table(0), RULES, target="pet", components=2, vtree=Vtree.right_linear(list(VALUES)))
    squares = chances(model) ** 2
    assert np.exp(model.multiply(model).log_prob(ROWS)) == pytest.approx(squares / squares.sum())


def test_copies_are_equivalent(model, tmp_path):
    model.save(tmp_path / "m.model")
    rebuilt = Mixture(model.components[::-1], model.weights[::-1])
    for copy in load(tmp_path / "m.model"), pickle.loads(pickle.dumps(model)), rebuilt:
        assert np.exp(copy.log_prob(ROWS)) == pytest.approx(chances(model)) and copy.equivalent(model)
    assert not model.equivalent(Mixture(model.components, [9, 1, 1]))


def test_components_need_the_same_columns_and_rows():
    model = PSDD.compressed("a -> b", Vtree.from_nested(("a", "b")))
    with pytest.raises(VtreeError, match="only one has 'b', 'c'"):
        Mixture([model, PSDD.compressed("a -> c")], [1, 1])
    with pytest.raises(VerificationError):
        Mixture([model, PSDD.compressed("b -> a", Vtree.from_nested(("b", "a")))], [1, 1])


def test_commands(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("m.model")
    ROWS.to_csv("rows.csv", index=False)
    for command in [
        "info m.model",
        "score m.model rows.csv",
        "outliers rows.csv --model m.model",
        "equivalent m.model m.model",
        "sample m.model -n 20000 --seed 0 -o sample.csv",
        "predict m.model rows.csv size --proba -o sizes.csv",
        "draw m.model -o circuit.dot",
    ]:
        assert main(command.split()) == 0, capsys.readouterr()
    assert shares(pd.read_csv("sample.csv").astype(ROWS.dtypes)) == pytest.approx(chances(model), abs=0.012)
    expected = given_others(chances(model), "size")
    assert pd.read_csv("sizes.csv")[list(expected)].to_numpy() == pytest.approx(expected.to_numpy())
