"""`posterior` of rules, PSDDs and mixtures, against sums over all rows."""

import itertools
import json
import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from internals import psdd_of
from oracle import all_bits, holds, joint, names, random_circuit, random_formula, random_tree
from scipy.special import logsumexp

from psddlogic import (
    PSDD,
    Constraints,
    DataError,
    ImpossibleEvidenceError,
    IntractableError,
    Mixture,
    RuleError,
    UnsatisfiableError,
    Vtree,
    learn,
)
from psddlogic.cli.main import main
from psddlogic.logic.symbolic import to_sympy
from psddlogic.models import virtual_evidence
from psddlogic.tables.io import streaming

SEEDS = st.integers(0, 2**32)
PETS = Constraints(["cat -> pet", "dog -> pet", "not (cat and dog)"], ["cat", "dog", "pet"])
PLANS = Constraints(['plan in {"basic", "senior"}', 'plan == "senior" -> age >= 65', 'paid -> plan == "basic"'])


def random_probabilities(rng, n, width):
    """Ordinary ones, and in some rows 0, 1 and ones whose products underflow."""
    special = rng.choice([0, 1, 1e-300, 1e-200, 1 - 1e-16], (n, width))
    return np.where(rng.random((n, width)) < rng.random((n, 1)), special, rng.random((n, width)))


def check_against_all_rows(source, prior, rng, candidates=None, **options):
    """`prior` has a weight for each row of `all_bits`. The best row is sought among those that `candidates` prefer."""
    width = len(source.variables)
    bits, chances = all_bits(width), random_probabilities(rng, 37, width)
    with np.errstate(divide="ignore"):
        draws = np.log(np.where(bits, chances[:, None], 1 - chances[:, None])).sum(axis=2)
        scores, own_scores = draws + np.log(prior), [draws + np.log(own) for own in candidates or [prior]]
    table, possible = pd.DataFrame(chances, columns=names(width)), scores.max(axis=1) > -np.inf
    if not possible.all():
        with pytest.raises(ImpossibleEvidenceError, match=f"In row {possible.argmin()} of the data"):
            source.posterior(table)
    found, scores = source.posterior(table[possible], **options), scores[possible]
    totals, rows = logsumexp(scores, axis=1), np.arange(len(scores))
    assert np.allclose(found.log_prob, totals, rtol=1e-12, atol=1e-12)
    assert np.allclose(found.marginals, np.exp(scores - totals[:, None]) @ bits, rtol=0, atol=1e-11)
    certain = np.isin(chances[possible], (0, 1))
    assert (found.marginals.to_numpy()[certain] == chances[possible][certain]).all()
    chosen = found.most_probable.to_numpy() @ 2 ** np.arange(width)[::-1]
    best = np.max([scores[rows, own[possible].argmax(axis=1)] for own in own_scores], axis=0)
    assert np.allclose(scores[rows, chosen], best, rtol=1e-12, atol=1e-12)


@given(SEEDS, st.integers(1, 6))
def test_rules_equal_brute_force(seed, width):
    rng = np.random.default_rng(seed)
    formula = random_formula(rng, names(width))
    rules = Constraints(to_sympy(formula), names(width), vtree=Vtree.random(names(width), seed=rng))
    valid = [float(holds(formula, dict(zip(names(width), row, strict=True)))) for row in all_bits(width)]
    if any(valid):
        check_against_all_rows(rules, valid, rng)
    else:
        with pytest.raises(UnsatisfiableError):
            rules.posterior(np.zeros((1, width)))


@given(SEEDS, st.integers(1, 6), st.integers(1, 3))
def test_models_equal_brute_force(seed, width, n_components):
    rng = np.random.default_rng(seed)
    tree, support = random_tree(rng, width), rng.permutation(all_bits(width))[: rng.integers(2**width) + 1]
    circuits = [random_circuit(rng, tree, support) for _ in range(n_components)]
    psdds, joints = [psdd_of(Constraints([], names(width)), *own) for own in circuits], [joint(*c) for c in circuits]
    if n_components == 1:
        check_against_all_rows(psdds[0], joints[0], rng)
    else:
        shares = rng.dirichlet(np.ones(n_components))
        check_against_all_rows(Mixture(psdds, shares), shares @ joints, rng, joints, approximate=True)


def test_only_the_best_row_of_a_mixture_needs_permission():
    found = Mixture([PSDD.compressed(PETS)] * 2, [1, 2]).posterior([[0.5, 0.5, 0.5]])
    assert np.allclose(found.marginals, [[0.25, 0.25, 0.75]])
    with pytest.raises(IntractableError, match="approximate=True"):
        _ = found.most_probable


def test_thousands_of_variables_do_not_underflow(monkeypatch):
    monkeypatch.setattr(virtual_evidence, "_LEAST_ROWS", 1)  # So that there are several chunks.
    variables = names(3000)
    pairs = [f"{a} <-> not {b}" for a, b in zip(variables[::2], variables[1::2], strict=True)]
    chances = np.random.default_rng(0).random((200, 3000))
    chances[::3, :100] *= 1e-300
    found = Constraints(pairs, variables, vtree=Vtree.right_linear(variables)).posterior(chances)
    first, second = chances[:, ::2] * (1 - chances[:, 1::2]), chances[:, 1::2] * (1 - chances[:, ::2])
    assert found.log_prob.max() < -1000 and np.allclose(found.log_prob, np.log(first + second).sum(axis=1))
    assert np.allclose(found.marginals.iloc[:, ::2], first / (first + second), rtol=1e-8, atol=0)
    assert (found.most_probable.iloc[:, ::2].to_numpy() == (first > second)).all()


@pytest.fixture
def table():
    chances = np.random.default_rng(0).random((50, 3))
    return pd.DataFrame(chances, np.arange(50) * 2 + 1, PETS.variables).assign(id="x").iloc[:, ::-1]


def saved(table, path):
    table.to_parquet(path, index=False) if path.suffix == ".parquet" else table.to_csv(path, index=False)
    return path


FORMS = {
    "dict": lambda table, _: table.to_dict("list"),
    "array": lambda table, _: np.ascontiguousarray(table[list(PETS.variables)]),
    "array by columns": lambda table, _: np.asfortranarray(table[list(PETS.variables)]),
    "polars": lambda table, _: pl.from_pandas(table),
    "csv": lambda table, folder: saved(table, folder / "p.csv"),
    "parquet": lambda table, folder: saved(table, folder / "p.parquet"),
    "dask": lambda table, _: dd.from_pandas(table, npartitions=3),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(table, form, tmp_path):
    table.iloc[3, 1] = np.nan
    found, right = PETS.posterior(FORMS[form](table, tmp_path)), PETS.posterior(table.fillna(0.5))
    for member in "log_prob", "marginals", "most_probable":
        assert np.array_equal(getattr(found, member), getattr(right, member))
        assert list(getattr(right, member).index) == list(table.index)
        assert list(getattr(found, member).index) == list(table.index if form == "dask" else range(50))


@pytest.mark.parametrize("form", ["dict", "array", "array by columns", "polars", "csv", "parquet"])
@pytest.mark.parametrize("cell", [1.5, -0.25, math.inf])
def test_a_number_that_is_no_probability_is_named(table, form, cell, tmp_path):
    table.loc[9, "dog"] = cell
    with pytest.raises(DataError, match=rf"'dog' has '?{cell}'? in {'line 6' if form == 'csv' else 'row 4'} of"):
        PETS.posterior(FORMS[form](table, tmp_path))


def test_other_bad_input_is_named():
    with pytest.raises(DataError, match="'dog' has 'likely' in row 1 of the data, which is not a probability"):
        PETS.posterior({"cat": [0, 0], "dog": [0.5, "likely"], "pet": [1, 1]})
    with pytest.raises(DataError, match="no column 'pet'"):
        PETS.posterior({"cat": [0], "dog": [0]})
    with pytest.raises(DataError, match="no names"):
        Constraints("a or b").posterior(np.zeros((1, 2)))
    with pytest.raises(RuleError):
        Constraints("a < b").posterior({"a": [1], "b": [2]})


def test_an_impossible_row_names_the_columns_that_clash():
    with pytest.raises(ImpossibleEvidenceError, match=r"In row 1 of the data, .* about 'dog', 'pet' breaks"):
        PETS.posterior({"cat": [0, 0], "dog": [1, 1], "pet": [1, 0]})
    with pytest.raises(ImpossibleEvidenceError, match="'x8' and others"):
        Constraints(" or ".join(names(8)), names(8)).posterior(np.zeros((1, 8)))


@pytest.mark.parametrize("nothing", [[], np.zeros((0, 3))])
def test_no_rows(nothing):
    found = PETS.posterior(nothing)
    assert (found.log_prob.shape, found.marginals.shape, found.most_probable.shape) == ((0,), (0, 3), (0, 3))


def test_dates_by_their_values_on_dask():
    table = dd.from_pandas(pd.DataFrame({"day=2019-05-01": [0.3], "day=2021-05-01": [0.7]}), npartitions=1)
    assert np.allclose(Constraints("day >= 2020-01-01").posterior(table).log_prob, np.log(0.7))


def test_later_edits_change_nothing():
    array = np.full((2, 3), 0.5)
    found = PETS.posterior(array)
    array[:] = 0
    assert np.allclose(found.marginals["pet"], 0.75)


@given(SEEDS)
def test_values_of_other_columns_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    draws = {"age": [30, 50, 70], "paid": [False, True], "plan": ["basic", "senior", "gold"]}
    chances = {name: dict(zip(own, rng.dirichlet(np.ones(len(own))), strict=True)) for name, own in draws.items()}
    given = {f"{name}={value}": [p] for name in ("age", "plan") for value, p in chances[name].items()}
    found = PLANS.posterior(given | {"paid": [chances["paid"][True]]})
    valid = {
        (age, paid, plan): chances["age"][age] * chances["paid"][paid] * chances["plan"][plan]
        for age, paid, plan in itertools.product(*draws.values())
        if plan == "basic" or (plan == "senior" and age >= 65 and not paid)
    }
    total = sum(valid.values())
    assert found.log_prob[0] == pytest.approx(math.log(total))
    assert found.marginals["plan=senior"][0] == pytest.approx(valid[70, False, "senior"] / total)
    assert found.marginals["plan=OTHER"][0] == 0


def test_other_columns_may_be_known_or_empty():
    found = PLANS.posterior(
        {"age": [70, 30, None], "paid": [0.1] * 3, "plan=basic": [0.2] * 3, "plan=senior": [0.8] * 3}
    )
    assert np.allclose(np.exp(found.log_prob), [0.92, 0.2, 0.56])
    assert found.most_probable["plan"].tolist() == ["senior", "basic", "senior"]
    found = Constraints(["blank(a) -> b", "a or not a or b"]).posterior({"a": [0.3, None], "b": [0.2, 0.2]})
    assert np.allclose(found.marginals[["a=True", "a=BLANK", "b"]], [[0.3, 0, 0.2], [0, 1, 1]])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"age": [70]}, "no column 'plan'.*'plan=basic'"),
        ({"age": [70], "plan=basic": [0.2]}, "In row 0 .* 'plan=basic' sum to 0.2"),
        ({"age": ["old"], "plan": ["basic"]}, "'age' has 'old' in row 0 of the data, which is not a number"),
        ({"age": [70], "plan=": [1]}, "names no value of 'plan'"),
    ],
)
def test_bad_values_of_other_columns_are_named(columns, message):
    with pytest.raises(DataError, match=message):
        PLANS.posterior(columns | {"paid": [0.5]})


def test_a_model_of_numbers_takes_what_it_predicts(examples):
    members = pd.read_csv(examples / "members.csv", index_col="id")
    model = learn(members, Constraints.read(examples / "members.rules"))
    for name in "plan", "age":
        rest, chances = members.drop(columns=name), model.predict_proba(members, name)
        found = model.posterior(rest.join(chances.add_prefix(f"{name}="))).marginals.filter(like=f"{name}=")
        # The evidence equals the prior here, so the posterior is its square.
        squares = chances**2
        assert np.allclose(found.max(axis=1), squares.max(axis=1) / squares.sum(axis=1), atol=1e-3)


def test_certain_cells_give_the_likelihood():
    model = PSDD.compressed(PETS).fit(PETS.sample(20, seed=0))
    rows = {"cat": [1, None, 0], "dog": [0, None, None], "pet": [None, None, 0]}
    assert np.allclose(model.posterior(rows).log_prob, model.log_prob(rows))


@pytest.mark.parametrize("kind", ["rules", "model"])
@pytest.mark.parametrize("member", ["marginals", "log_prob", "most_probable"])
def test_the_command_gives_the_same_in_batches(table, kind, member, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 1 << 16)
    table, source = pd.concat([table] * 200), PETS if kind == "rules" else PSDD.compressed(PETS)
    (source.write if kind == "rules" else source.save)(tmp_path / kind)
    arguments = ["posterior", str(tmp_path / kind), str(saved(table, tmp_path / "p.csv"))]
    arguments += [f"--{member.replace('_', '-')}"] * (member != "marginals")
    right = pd.DataFrame(getattr(source.posterior(table), member)).reset_index(drop=True)
    assert main([*arguments, "--json"]) == 0
    assert pd.DataFrame(json.loads(capsys.readouterr().out)).equals(right)
    assert main([*arguments, "-o", str(tmp_path / "out.tsv")]) == 0
    assert "in 10,000 rows" in capsys.readouterr().out
    assert pl.read_csv(tmp_path / "out.tsv", separator="\t").to_pandas().astype(right.dtypes).equals(right)


def test_the_command_writes_nothing_if_a_row_is_impossible(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PETS.write("pets.rules")
    (tmp_path / "p.csv").write_text("cat,dog,pet\n0.5,0.5,0.5\n1,1,0.5\n")
    assert main(["posterior", "pets.rules", "p.csv", "-o", "out.csv"]) == 2
    assert "line 3 of p.csv" in capsys.readouterr().err and not (tmp_path / "out.csv").exists()
