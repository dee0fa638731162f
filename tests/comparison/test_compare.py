"""`compare` agrees with pandas and SciPy, however the tables are stored."""

import json
import math
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from psddlogic import ArgumentError, DataError, TooLargeError, compare, read_table
from psddlogic.cli.main import main
from psddlogic.tables.io import streaming


def people(n, seed, shift=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 70, n)
    table = pd.DataFrame(
        {
            "age": age,
            "height": (1.5 + age / 200 + rng.normal(shift / 20, 0.1, n)).round(2),
            "debt": np.where(rng.random(n) < 0.85, 0, rng.integers(1, 900, n)),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300 + 90 * shift, n), "D"),
            "town": np.where(age > 50 + 5 * shift, "Ayr", rng.choice(["Ayr", "Bude", "Cork"], n)),
            "member": rng.random(n) < 0.3 + shift / 5,
        }
    )
    holes = ["height", "seen", "town"]
    return table.assign(**table[holes].mask(rng.random((n, 3)) < 0.1))


REAL, SYNTHETIC = people(300, 0), pd.concat([people(460, 1, shift=1), people(300, 0)[:40]], ignore_index=True)
NUMBERS = ["age", "height", "debt", "seen"]


def figures(report):
    return json.loads(report.to_json(), parse_float=lambda text: round(float(text), 9))


def total_variation(first, second):
    return first.value_counts(normalize=True).sub(second.value_counts(normalize=True), fill_value=0).abs().sum() / 2


def test_columns_agree_with_scipy_and_pandas():
    found = compare(REAL, SYNTHETIC).columns
    assert found["kind"].tolist() == ["number", "number", "number", "date", "category", "category"]
    for name, row in found.iterrows():
        real, synthetic = REAL[name], SYNTHETIC[name]
        assert [row.real_missing, row.synthetic_missing] == pytest.approx([real.isna().mean(), synthetic.isna().mean()])
        if name not in NUMBERS:
            assert row.distance == pytest.approx(total_variation(real, synthetic)) and math.isnan(row.real_mean)
            continue
        ranks = pd.concat([real, synthetic]).rank()
        assert row.distance == pytest.approx(stats.ks_2samp(ranks[:300].dropna(), ranks[300:].dropna()).statistic)
        means = [real.mean(), synthetic.mean()]
        expected = [mean.round("s") for mean in means] if name == "seen" else pytest.approx(means)
        assert [row.real_mean, row.synthetic_mean] == expected


def in_tenths(table):
    """Each number replaced by the tenth of the real value at or below it."""
    levels = {}
    for name in NUMBERS:
        known = REAL[name].dropna()
        tenths = ((2 * known.rank() - 1) * 5 // len(known)).groupby(known).first()
        below = np.maximum(tenths.index.searchsorted(table[name], side="right") - 1, 0)
        levels[name] = np.where(table[name].isna(), np.nan, tenths.to_numpy()[below])
    return table.assign(**levels)


def bergsma(first, second):
    table = pd.crosstab(first, second).to_numpy()
    n, (r, k) = table.sum(), table.shape
    phi = max(0, stats.chi2_contingency(table, correction=False).statistic / n - (r - 1) * (k - 1) / (n - 1))
    return math.sqrt(phi / (min(r - (r - 1) ** 2 / (n - 1), k - (k - 1) ** 2 / (n - 1)) - 1))


def test_pairs_agree_with_scipy():
    pairs, real, synthetic = compare(REAL, SYNTHETIC).pairs, in_tenths(REAL), in_tenths(SYNTHETIC)
    assert pairs["gap"].is_monotonic_decreasing
    assert set(zip(pairs["first"], pairs["second"], strict=True)) == set(combinations(REAL, 2))
    for first, second, *found, difference in pairs.itertuples(index=False):
        before, after = (bergsma(table[first], table[second]) for table in (real, synthetic))
        distance = total_variation(real[[first, second]], synthetic[[first, second]])
        assert found == pytest.approx([before, after, abs(before - after), distance])
        assert math.isnan(difference)


def test_a_reversed_association_has_no_gap_but_a_large_distance():
    x = np.arange(200) % 10 / 4
    report = compare({"x": x, "y": x}, {"x": x, "y": x.max() - x})
    assert report.pairs.loc[0, ["gap", "distance"]].tolist() == pytest.approx([0, 1])
    assert "at most 1.000 (x and y)" in repr(report)


def test_a_common_value_stays_apart_at_either_end():
    flag = np.arange(400) % 25 == 0
    for sign in 1, -1:
        table = {"x": sign * flag * (np.arange(400) + 0.5), "flag": flag}
        assert compare(table, table).pairs.loc[0, "real"] > 0.95


@pytest.mark.parametrize("names", [list(REAL), ["age", "town"], ["height", "seen"], ["debt"]])
def test_copies_agree_with_a_merge(names):
    report = compare(REAL, SYNTHETIC, columns=names)
    assert report.copied == len(SYNTHETIC[names].merge(REAL[names].drop_duplicates())) / len(SYNTHETIC) > 0
    assert report.repeated == REAL.duplicated(names, keep=False).mean()
    assert report.left_out == {}


def test_cells_that_change_places_are_no_copy():
    assert compare({"a": [0.5, 2.5], "b": [2.5, 3.5]}, {"a": [2.5, 3.5], "b": [0.5, 2.5]}).copied == 0


@pytest.mark.filterwarnings("ignore:.NA. is read as missing")
@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx", "german", "text", "float32", "records", "dask"])
def test_every_form_of_a_table_is_read_alike(form, tmp_path):
    def stored(table, name):
        path = tmp_path / f"{name}.{form}"
        if form == "csv":
            table.astype({"age": float}).to_csv(path, na_rep="NA")
        elif form == "german":
            table.to_csv(path := path.with_suffix(".csv"), sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
        elif form in ("parquet", "xlsx"):
            getattr(table, "to_parquet" if form == "parquet" else "to_excel")(path, index=False)
        elif form == "dask":
            return pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
        elif form == "text":
            return table.astype(str).mask(table.isna())
        else:
            return table.to_dict("records") if form == "records" else table.astype({"height": np.float32})
        return path

    expected = figures(compare(REAL, SYNTHETIC))
    assert figures(compare(stored(REAL, "real"), SYNTHETIC)) == expected
    assert figures(compare(REAL, stored(SYNTHETIC, "synthetic"))) == expected


def test_a_long_file_is_read_in_batches_to_the_same_result(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    real = people(60_000, 2).assign(x=np.sort(rng.normal(size=60_000)))
    synthetic = people(40_000, 3, shift=1).assign(x=rng.normal(0.05, size=40_000))
    real.to_csv(tmp_path / "real.csv", index=False)
    monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 1 << 19)
    assert len(list(read_table(tmp_path / "real.csv")._table.batches())) > 5
    batched, whole = compare(tmp_path / "real.csv", synthetic), compare(real, synthetic)
    assert figures(batched)["columns"][:-1] == figures(whole)["columns"][:-1]
    assert batched.columns.loc["x", "distance"] == pytest.approx(stats.ks_2samp(real.x, synthetic.x)[0], abs=5e-4)
    assert compare(tmp_path / "real.csv", real[::7]).copied == 1


def test_spellings_and_rounding_errors_make_no_difference():
    real = {"x": [0.3, 0.0, 1.0, 0.3], " ok": ["yes", "no", "yes", "no"], "town": ["Ayr", "Bude", "Ayr", None]}
    other = {"TOWN": [" ayr", "BUDE", "Ayr", "NA"], "x": [0.1 + 0.2, -0.0, "1", "0.30"], "ok": [True, False, 1, 0]}
    report = compare(real, other)
    assert (report.copied, report.columns["distance"].to_dict()) == (1, {"x": 0, "ok": 0, "town": 0})


def test_new_categories_count_in_full_and_are_no_copies():
    report = compare({"a": ["Aa", "aa"] * 5}, {"a": ["Aa", "new", "newer", "AA"]})
    assert (report.columns.loc["a", "distance"], report.copied) == (0.75, 0.25)


def test_identifiers_do_not_hide_copies():
    real = REAL.assign(id=range(300), note=[f"seen by {i}" for i in range(300)], empty=None, ours=1)
    synthetic = REAL.assign(id=range(300, 600), note="none", empty=None, theirs=1)
    report = compare(real, synthetic)
    assert report.copied == 1 and report.columns.index.tolist() == list(REAL)
    assert list(report.left_out) == ["id", "note", "empty", "ours", "theirs"]
    assert all(repr(name) in repr(report) for name in report.left_out)


@pytest.mark.parametrize(
    ("real", "synthetic"),
    [
        ([2.5], [2.5]),
        ([2.5] * 5, [7, 8]),
        ([1.5, 2.5, 2.5], [None, None]),
        (["a", "b", "b"], [None]),
        ([0.5, 2.5], [-math.inf, 1, math.inf]),
        ([0.5, 2.5], [-1e308, 1e308, 1e308, 1e308]),
        ([1e-320, 2e-310, 2e-310], [0]),
        ([2**63 - 1, 2**63 - 1, 5], [5]),
        (["0001-01-01", "9999-12-31", "9999-12-31"], ["9999-12-31"]),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_columns_give_a_sound_report(real, synthetic):
    report = compare(*({"x": cells, "y": [True] * len(cells)} for cells in (real, synthetic)))
    distance = report.columns.loc["x", "distance"]
    assert math.isnan(distance) if synthetic[0] is None else 0 <= distance <= 1
    assert "nan" not in report.to_html() + repr(report)
    json.loads(report.to_json(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("real", "synthetic", "error", "message"),
    [
        (REAL, REAL[:0], DataError, "synthetic table has no rows"),
        (REAL[:0], REAL, DataError, "real table has no rows"),
        ({"a": [1]}, {"b": [1]}, DataError, "no columns to compare.*'a'.*'b'"),
        ({"a": [None]}, {"a": [1]}, DataError, "'a' has no values"),
        (REAL, REAL.assign(age=[30] * 299 + ["old"]), DataError, "row 299.*'age' has 'old'"),
        (np.eye(201), np.eye(201), TooLargeError, "At most 200 columns.*not 201"),
    ],
)
def test_bad_tables_are_refused(real, synthetic, error, message):
    with pytest.raises(error, match=message):
        compare(real, synthetic)


def test_named_columns_must_be_in_both_tables():
    with pytest.raises(DataError, match="no column 'age'"):
        compare(REAL, REAL.drop(columns="age"), columns=["age", "town"])
    with pytest.raises(ArgumentError):
        compare(REAL, REAL, columns="age")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text)


def test_users_text_stays_text():
    name, value = '"><img src=x>\x1b[2J', "<script>{{ 7 * 7 }}"
    table = {name: [value, "b"] * 5, "x": [0.5, 1.5] * 5}
    report = compare(table | {"<iframe>": [1] * 10}, table)
    for page in Page(report.to_html()), Page(report._repr_html_()):
        assert page.tags.count("svg") == 7 and value in page.texts
        assert not {"img", "script", "iframe"} & set(page.tags) and not {"src", "href"} & page.attributes
    assert "\x1b" not in repr(report)


def test_a_histogram_of_whole_numbers_is_even():
    table = {"x": np.arange(10_000) % 60}
    chart = compare(table, table)._content.charts[0]
    assert (chart.low, chart.high) == (0, 59)
    assert chart.real == chart.synthetic == pytest.approx([1 / 30] * 30, abs=1e-3)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "real.csv").write_text("Our members\n\n" + REAL.to_csv(sep=";", decimal=",", index=False))
    SYNTHETIC.to_csv("synthetic.csv", index=False)
    assert main(["compare", "real.csv", "synthetic.csv", "--decimal", ",", "--json", "--html", "page.html"]) == 0
    printed = json.loads(capsys.readouterr().out, parse_float=lambda text: round(float(text), 9))
    assert printed == figures(compare(REAL, SYNTHETIC))
    assert "Comparison of synthetic.csv with real.csv" in (tmp_path / "page.html").read_text("utf-8")
    assert main(["compare", "real.csv", "synthetic.csv", "--html", "synthetic.csv"]) == 2
    assert "would replace the synthetic file" in capsys.readouterr().err
