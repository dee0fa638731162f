"""Outliers: probabilities against `log_prob`, the order of cells, rules, reasons, and every way in and out."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from oracle import all_bits, joint, random_circuit, random_tree

from psddlogic import PSDD, ArgumentError, Mixture, learn
from psddlogic.circuits.kernels.weighted import derivatives
from psddlogic.cli.main import main

COLUMNS = ["row", "column", "value", "expected", "probability", "score", "reason"]


def pets(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    dog = rng.random(n) < 0.5
    kilos = np.where(dog, rng.normal(30, 3, n), rng.normal(5, 0.7, n)).round(1)
    return pd.DataFrame(
        {
            "pet": np.where(dog, "dog", "cat"),
            "says": np.where(dog, "woof", "meow"),
            "kilos": kilos,
            "age": rng.integers(1, 16, n),
            "chipped": rng.random(n) < 0.7,
        }
    )


def flags(n=400, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame((rng.random((n, 1)) < 0.4) ^ (rng.random((n, 5)) < 0.1), columns=list("abcde")).astype(int)


@pytest.fixture(scope="module")
def model():
    return learn(pets())


def cells_of(found):
    return list(zip(found["row"], found["column"], strict=True))


@pytest.mark.parametrize("shift", [0, -800], ids=["probabilities", "logarithms"])
@pytest.mark.parametrize("seed", range(4))
def test_derivatives_equal_sums_over_all_rows(seed, shift):
    rng, bits = np.random.default_rng(seed), all_bits(4)
    circuit, log_theta = random_circuit(rng, random_tree(rng, 4), bits[rng.random(16) < 0.7])
    chances = joint(circuit, log_theta)
    log_theta[circuit.start[-2] :] += shift
    weights = rng.random((8, 37)) * (rng.random((8, 37)) < 0.7)
    literals = 2 * np.arange(4) + bits
    found = derivatives(circuit, log_theta, weights)
    assert np.allclose(np.exp(found.log_values - shift), chances @ weights[literals].prod(axis=1))
    for literal in range(8):
        others = np.where((literals == literal)[..., None], 1, weights[literals]).prod(axis=1)
        right = (chances * (literals == literal).any(axis=1)) @ others
        assert np.allclose(found.scaled[literal] * np.exp(found.log_scales - shift), right)


@pytest.mark.parametrize("components", [1, 2])
@pytest.mark.parametrize("make", [flags, lambda n, seed: pets(n, seed)[["pet", "says", "chipped"]], pets])
def test_probabilities_equal_those_from_log_prob(make, components):
    model = learn(make(400, 0), components=components)
    table = make(25, 1).astype(object)
    table.iloc[:8, 0] = table.iloc[8:16, 0].to_numpy()
    table = table.mask(np.random.default_rng(2).random(table.shape) < 0.2)
    found = model.outliers(table, k=1000)
    assert list(found.columns) == COLUMNS
    assert len(found) == table.notna().sum().sum()
    assert found["score"].is_monotonic_decreasing
    for name, own in found.groupby("column"):
        right = np.exp(model.log_prob(table) - model.log_prob(table.assign(**{name: None})))
        assert np.allclose(own["probability"], right[own["row"]], rtol=1e-9, atol=0)
        assert own["value"].tolist() == table[name][own["row"]].tolist()
        if name not in ("kilos", "age"):
            assert own["expected"].tolist() == model.predict(table, name)[own["row"]].tolist()
    for k in 0, 1, 7, 30:
        pd.testing.assert_frame_equal(model.outliers(table, k=k), found[:k])


def test_rows_too_improbable_for_floats():
    names = [f"x{i}" for i in range(1200)]
    model = PSDD.compressed([f"{a} or {b}" for a, b in zip(names[::2], names[1::2], strict=True)])
    found = Mixture([model, model], [1, 2]).outliers(pd.DataFrame(True, range(2), names), k=5)
    assert np.allclose(found["probability"], 0.5)


def test_one_wrong_cell_is_listed_once_and_two_twice(model):
    table = pets(300, 1)
    table.loc[[5, 9], ["pet", "says", "kilos"]] = ["cat", "woof", 30.0]
    table.loc[9, "age"] = 900
    found = model.outliers(table, k=12)
    assert set(cells_of(found[:3])) == {(5, "pet"), (9, "pet"), (9, "age")}
    assert not found["row"][3:].isin([5, 9]).any()
    reason = found.set_index(["row", "column"])["reason"][5, "pet"]
    assert reason.startswith("pet is cat; given ")
    assert "dog is expected (99" in reason


def test_a_number_gets_the_median_and_a_range(model):
    first = model.outliers(pets(50, 1).assign(pet="cat", says="meow", kilos=[30.0] + [5.0] * 49), k=1).iloc[0]
    low, high = map(float, first["reason"].removesuffix(")").split("90% from ")[1].split(" to "))
    assert (first["row"], first["column"]) == (0, "kilos")
    assert [low, first["expected"], high] == pytest.approx([3.85, 5, 6.15], abs=0.3)


@pytest.mark.parametrize("is_learned", [False, True])
def test_far_numbers_and_typos_count_but_the_next_number_does_not(model, is_learned):
    table = pets()
    table.loc[1, "age"], table.loc[2, "age"], table.loc[3, "says"], table.loc[4, "kilos"] = 16, 999, "wof", -500
    found = (learn(table) if is_learned else model).outliers(table, k=3)
    assert set(cells_of(found)) == {(2, "age"), (3, "says"), (4, "kilos")}


def test_the_far_numbers_in_a_row_of_totals_do_not_excuse_each_other():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"items": rng.integers(1, 20, 600), "weight": rng.uniform(1, 9, 600).round(1)})
    table["price"] = (table["items"] * rng.uniform(5, 9, 600)).round(2)
    table.loc[600] = table.sum().round()
    found = learn(table).outliers(table, k=3)
    assert list(found["row"]) == [600] * 3 and found["reason"].str.contains("far from").all()


def test_a_rare_value_that_its_row_explains_is_not_suspicious():
    table = pets()
    table.loc[:11, ["pet", "says", "kilos"]] = ["cow", "moo", 700.0]
    found = learn(table).outliers(table, k=2000)
    assert not len(found.query("row < 12 and score > 1 and column in ['pet', 'says', 'kilos']"))


def test_broken_rules_and_unreadable_cells_come_first():
    model = PSDD.compressed({"ab": "a -> b", "cd": "c -> d"}).fit(flags().query("a <= b and c <= d"))
    table = pd.DataFrame([[0, 0, 0, 0], [1, 0, 1, 0], [0, "?!", 0, 0], [1, 0, 0, 0]], columns=list("abcd"))
    found = model.outliers(table)
    assert found["row"][:4].tolist() == [1, 1, 2, 3]
    assert (found["probability"] == 0).tolist() == np.isinf(found["score"]).tolist() == list(found.index < 4)
    assert found["reason"][2].startswith("b is ?!, which is not Boolean; ")
    assert found["reason"][3].startswith("a is True, which breaks 'ab'; given b = False, False is expected (100%)")


def test_a_broken_sum_blames_the_odd_term():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(10, 40, 500), "b": rng.integers(10, 40, 500)}).eval("total = a + b")
    model, right = learn(table, "sum: a + b == total"), table["b"][3]
    table.loc[3, "b"] = 4000
    found = model.outliers(table, k=2)
    assert found.iloc[0, :5].tolist() == [3, "b", 4000, right, 0]
    assert "breaks 'sum'" in found["reason"][0]
    assert found["probability"][1] > 0


def test_files_and_dask_give_what_a_frame_does(model, tmp_path):
    table = pets(300, 3)
    table.loc[250, "kilos"] = 99.5
    right = model.outliers(table, k=20)
    table.to_csv(tmp_path / "t.csv", index=False)
    pd.testing.assert_frame_equal(model.outliers(tmp_path / "t.csv", k=20), right.assign(line=right["row"] + 2))
    assert list(model.outliers(table[:0]).columns) == COLUMNS
    with pytest.raises(ArgumentError, match="k must be"):
        model.outliers(table, k=-1)
    parts = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=7)
    pd.testing.assert_frame_equal(model.outliers(parts, k=20), right)


@pytest.mark.filterwarnings("ignore::psddlogic.InvalidRowsWarning")
@pytest.mark.parametrize("has_model", [False, True])
def test_the_command_scores_invalid_rows_and_keeps_text_as_text(model, has_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, odd = pets(600), "=<b>\x1b[2J"
    table.loc[4, "says"] = odd
    table.to_csv("t.csv", index=False)
    model.save("m.psdd")
    (tmp_path / "r.rules").write_text('sounds: says in {"woof", "meow"}\n')
    command = ["outliers", "t.csv", "--rules", "r.rules", "-k", "3", *["--model", "m.psdd"] * has_model]
    assert main([*command, "--csv", "o.csv", "--html", "o.html"]) == 0
    assert "inf  line 6: says is =<b>\\x1b[2J, which breaks 'sounds'; " in capsys.readouterr().out
    with (tmp_path / "o.csv").open(newline="", encoding="utf-8") as file:
        assert next(csv.DictReader(file))["value"] == f"'{odd}"
    page = (tmp_path / "o.html").read_text("utf-8")
    assert "<b>" not in page
    assert "=&lt;b&gt;" in page
    assert main([*command, "--json"]) == 0
    first = json.loads(capsys.readouterr().out)["outliers"][0]
    assert [first[key] for key in ("row", "line", "value", "probability", "score")] == [4, 6, odd, 0, None]


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("rules", [None, "start <= end"])
def test_a_stray_number_is_blamed_and_not_its_neighbour(rules):
    start = 1000 + np.arange(600) // 2
    table = pd.DataFrame({"start": start, "end": start + np.arange(600) % 7})
    table.loc[300, "end"] = -1000
    first, second = learn(table, rules, on_invalid="drop").outliers(table, k=2).itertuples()
    assert (first.row, first.column) == (300, "end")
    assert 1140 < first.expected < 1170
    assert second.score < 2
