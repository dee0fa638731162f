"""`compare` names each planted fault, raises no alarm without one, and measures detection and nearness soundly."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

from psddlogic import DataError, compare
from psddlogic.cli.main import main
from psddlogic.comparison import counting, detection

WORKING_DAYS = pd.bdate_range("2020-01-01", "2023-12-31")


def patients(n, seed):
    rng = np.random.default_rng(seed)
    age, built = rng.integers(0, 80, n), rng.integers(1900, 2000, n)
    admitted = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, n), "D")
    home = rng.choice(list("ABCDE"), n)
    return pd.DataFrame(
        {
            "age": age,
            "pay": np.where(age < 16, np.nan, rng.lognormal(10, 0.4, n).round()),
            "staff": np.where(rng.random(n) < 0.07, "TRUE", None),
            "admitted": admitted,
            "left": admitted + pd.to_timedelta(rng.geometric(0.3, n), "D"),
            "built": built,
            "rebuilt": np.where(rng.random(n) < 0.55, built, rng.integers(built, 2001)),
            "seen": WORKING_DAYS[rng.integers(0, 1000, n)] + pd.to_timedelta(rng.integers(540, 1020, n), "min"),
            "job": rng.choice(["clerk", "nurse", "cook", "Other"], n),
            "home": home,
            "work": np.where(rng.random(n) < 0.7, home, rng.choice(list("ABCDE"), n)),
        }
    )


def points(n, seed, shift=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": rng.normal(shift, size=n), "y": rng.normal(size=n), "c": rng.choice(list("abc"), n)})


def shuffled(column):
    return np.random.default_rng(0).permutation(column.to_numpy())


REAL, FRESH = patients(600, 0), patients(600, 1)


@pytest.fixture
def no_trees(monkeypatch):
    """They take most of the time."""
    monkeypatch.setattr(detection, "FEWEST_ROWS", 10**9)


@pytest.mark.usefixtures("no_trees")
@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"pay": FRESH.pay.fillna(22_000)}, "gaps", "'pay' is empty"),
        ({"pay": shuffled(FRESH.pay)}, "gaps", "where 'age' is below 1"),
        ({"staff": np.arange(600) % 100 > 0}, "values", "'staff' is 'TRUE' in "),
        ({"left": FRESH.admitted + 3 * (FRESH.left - FRESH.admitted)}, "difference", "'left' minus 'admitted' is"),
        ({"rebuilt": FRESH.rebuilt + np.arange(600) % 3 - 1}, "equal", "'built' equals 'rebuilt'"),
        ({"work": shuffled(FRESH.work)}, "equal", "'home' equals 'work'"),
        ({"seen": FRESH.seen + pd.to_timedelta(np.arange(600) % 7, "D")}, "weekdays", "on a weekend in 0% of real"),
        ({"seen": FRESH.seen.dt.floor("D") + pd.to_timedelta(np.arange(600) % 24, "h")}, "hours", "09:00 and 17:00"),
        ({"job": FRESH.job.mask(FRESH.age < 20, "cook")}, "relation", "'job' is 'cook'"),
        ({"job": FRESH.job.mask(np.arange(600) % 4 == 0, "pilot")}, "values", "a value that no other real row has"),
    ],
)
def test_the_summary_names_a_planted_fault(change, kind, words):
    report = compare(REAL, FRESH.assign(**change))
    assert words in report.summary and report.findings["kind"][0] == kind
    assert len(report.findings) <= 2  # It is not found again beside every other column.


@pytest.mark.usefixtures("no_trees")
def test_the_shares_in_a_finding_are_those_of_the_tables():
    synthetic = FRESH.assign(rebuilt=FRESH.rebuilt + np.arange(600) % 3 - 1)
    real_share, synthetic_share = ((table.built == table.rebuilt).mean() for table in (REAL, synthetic))
    finding = compare(REAL, synthetic).findings.iloc[0]
    assert finding["size"] == pytest.approx(real_share - synthetic_share)
    assert f"in {100 * real_share:.3g}% of real rows but {100 * synthetic_share:.3g}% of" in finding.text


@pytest.mark.usefixtures("no_trees")
def test_like_columns_are_compared_by_their_difference():
    synthetic = FRESH.assign(left=FRESH.admitted + 3 * (FRESH.left - FRESH.admitted))
    pairs = compare(REAL, synthetic).pairs.set_index(["first", "second"])
    expected = stats.ks_2samp(*((table.left - table.admitted).dt.days for table in (REAL, synthetic))).statistic
    assert pairs.loc[("admitted", "left"), ["distance", "difference"]].tolist() == pytest.approx([expected] * 2)
    assert np.isnan(pairs.loc[("age", "pay"), "difference"])


@pytest.mark.usefixtures("no_trees")
def test_rounding_errors_do_not_tell_differences_apart():
    low = np.arange(400) % 200 / 10
    real, synthetic = ({"a": a, "b": (a + 0.3).round(1)} for a in (low, (low * 3 + 100).round(1)))
    assert compare(real, synthetic).pairs["difference"][0] == 0


@pytest.mark.usefixtures("no_trees")
@pytest.mark.parametrize(("n_real", "n_synthetic"), [(150, 150), (120, 5000), (5000, 120), (4000, 4000)])
def test_tables_from_one_source_raise_no_alarm(n_real, n_synthetic):
    for seed in range(3):
        report = compare(patients(n_real, seed), patients(n_synthetic, seed + 10))
        assert report.summary.startswith("All is well") and report.findings.empty


def test_the_summary_comes_first_in_every_form():
    report = compare(REAL, FRESH.assign(pay=shuffled(FRESH.pay)), columns=["age", "pay"])
    assert report.to_text().splitlines()[0] == report.summary
    assert next(iter(json.loads(report.to_json()).items())) == ("summary", report.summary)
    page = report.to_html().replace("&#39;", "'")
    assert page.split("</h1>")[1].split("</p>")[0].endswith(report.summary)
    assert "Real rows by age and pay" in page and "Synthetic rows by age and pay" in page


@pytest.mark.usefixtures("no_trees")
def test_a_pairs_picture_has_the_shares_of_its_cells():
    synthetic = FRESH.assign(work=shuffled(FRESH.work))
    chart = compare(REAL, synthetic)._content.pair_charts[0]
    for shares, table in (chart.real, REAL), (chart.synthetic, synthetic):
        expected = pd.crosstab(table.home, table.work, normalize=True).loc[chart.first_labels, chart.second_labels]
        assert np.allclose(shares, expected)


def with_judge(table, pay=9_876_543):
    table = table.copy()
    table.loc[0, ["job", "pay"]] = "judge", pay
    return table


@pytest.mark.usefixtures("no_trees")
def test_the_only_judge_and_her_pay_are_noticed():
    report = compare(with_judge(REAL), with_judge(FRESH, pay=9_600_000))
    assert report.exposed.to_numpy().tolist() == [["pay", "extreme", "9876543", 1], ["job", "category", "judge", 1]]
    assert "give real data away: 'pay' is about 9876543" in report.summary
    assert compare(with_judge(REAL), with_judge(FRESH, pay=5e6)).exposed["column"].tolist() == ["job"]
    assert compare(with_judge(REAL), FRESH).exposed.empty


@pytest.mark.usefixtures("no_trees")
def test_a_rare_category_is_an_alarm_only_if_chance_cannot_explain_it():
    real, long = with_judge(REAL, 20_000), with_judge(patients(3000, 1), 20_000)
    assert compare(real, long).findings["kind"].tolist() == ["rare category"]
    long.loc[1, "job"] = "pilot"  # New real rows bring new categories too.
    report = compare(real, long)
    assert report.findings.empty and "note only that 'job' is 'judge'" in report.summary


@pytest.mark.usefixtures("no_trees")
def test_what_a_careful_generator_writes_reads_calmly():
    real = REAL.assign(id=range(600), note=[f"was seen by doctor number {i}" for i in range(600)])
    real.loc[:89, "job"] = [f"job {i // 3}" for i in range(90)]
    synthetic = FRESH.assign(id=range(600, 1200), note=None, staff=FRESH.staff.notna())
    synthetic.loc[:89, "job"] = "OTHER"
    report = compare(real, synthetic)
    assert report.summary.startswith("All is well") and list(report.left_out) == ["id", "note"]
    assert report.columns.loc[["job", "staff"], "distance"].max() < 0.06
    assert "OTHER is taken to stand for the rare categories of 'job'" in report.to_text()
    assert "differs clearly" in compare(REAL, FRESH.replace("cook", "OTHER")).summary  # It was not rare.


def test_other_among_numeric_codes_is_an_unknown_number():
    assert compare({"a": [3, 5, 5, 8]}, {"a": [3, 5, "OTHER", 8]}).columns.loc["a", "synthetic_missing"] == 0.25


def test_detection_agrees_with_scikit_learn_and_uses_the_holdout():
    real, synthetic = points(600, 0), points(600, 1, shift=1)
    rows = pd.concat([real, synthetic]).astype({"c": "category"})
    trees = HistGradientBoostingClassifier(categorical_features="from_dtype")
    expected = cross_val_score(trees, rows, np.repeat([0, 1], 600), cv=3, scoring="roc_auc").mean()
    report = compare(real, synthetic)
    assert report.detection == pytest.approx(expected, abs=0.04) and report.closer is None
    assert compare(real, synthetic, holdout=points(600, 2, shift=1)).detection == pytest.approx(0.5, abs=0.06)


def test_rare_categories_are_one_to_the_trees():
    real = points(400, 0).assign(c=["a"] * 200 + [f"name {i // 4}" for i in range(200)])
    assert compare(real, points(400, 1).assign(c=["a", "OTHER"] * 200)).detection == pytest.approx(0.5, abs=0.08)


def test_copies_do_not_push_detection_below_a_half():
    real = points(500, 0)
    report = compare(real, real)
    assert report.detection == pytest.approx(0.5, abs=0.02) and "100% of its rows are copies" in report.summary
    assert "near copies" in compare(real, real.assign(x=real.x + 1e-6)).summary


def test_detection_learns_the_frequencies_of_common_rows():
    report = compare({"a": [0] * 160 + [1] * 40}, {"a": [0] * 40 + [1] * 160})
    assert report.detection == pytest.approx(0.8, abs=0.03)


def test_tiny_and_constant_tables_have_a_sound_detection():
    report = compare(points(20, 0), points(500, 1))
    assert report.detection is None and "needs 50 rows" in report.to_text() and "so few rows" in report.summary
    assert json.loads(report.to_json())["detection"] is None
    assert compare({"a": ["x"] * 60}, {"a": ["x"] * 60}).detection == 0.5


@pytest.mark.usefixtures("no_trees")
def test_closer_agrees_with_brute_force():
    real, holdout, synthetic = points(200, 0), points(200, 1), points(300, 2)
    for table in real, holdout, synthetic:
        table.loc[::9, "y"] = np.nan

    def nearest(table):
        total = 1.0 * (synthetic.c.to_numpy()[:, None] != table.c.to_numpy())
        for name in "xy":
            low, high = np.nanquantile(real[name], [0.05, 0.95], method="inverted_cdf")
            ours, theirs = synthetic[name].to_numpy()[:, None], table[name].to_numpy()
            apart = np.minimum(np.abs(ours - theirs) / (high - low), 1)
            total += np.where(np.isnan(apart), np.isnan(ours) != np.isnan(theirs), apart)
        return total.min(axis=1)

    assert compare(real, synthetic, holdout=holdout).closer == pytest.approx((nearest(real) < nearest(holdout)).mean())
    assert compare(real, synthetic, holdout=real).closer == 0.5


@pytest.mark.usefixtures("no_trees")
@pytest.mark.parametrize("n_holdout", [600, 12_000, 24_000])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_closer_shows_near_copies_whatever_the_holdouts_length(n_holdout, share):
    real, n_copies = points(12_000, 0), int(4000 * share)
    synthetic = pd.concat([real.assign(x=real.x + 1e-5)[:n_copies], points(4000 - n_copies, 1)])
    report = compare(real, synthetic, holdout=points(n_holdout, 2))
    assert report.closer == pytest.approx(0.5 + share / 2, abs=0.08) and report.copied == 0
    assert ("nearer to a real row" in report.summary) == (share > 0)


@pytest.mark.usefixtures("no_trees")
def test_ties_favour_neither_table():
    real, holdout, synthetic = (
        pd.DataFrame(np.random.default_rng(n).integers(0, 2, (n, 10))).add_prefix("c") for n in (5000, 500, 3000)
    )
    assert compare(real, synthetic, holdout=holdout).closer == pytest.approx(0.5, abs=0.06)


def test_sampled_figures_depend_on_neither_order_nor_batches(monkeypatch):
    dask = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(counting, "SAMPLED_ROWS", 200)
    tables = REAL, FRESH.assign(left=FRESH.left + pd.Timedelta(days=2)), patients(300, 2)
    parts = [dask.from_pandas(table[::-1].reset_index(drop=True), npartitions=3) for table in tables]
    whole, batched = (compare(real, synthetic, holdout=holdout) for real, synthetic, holdout in (tables, parts))
    assert (whole.detection, whole.closer) == (batched.detection, batched.closer)
    assert whole.findings.equals(batched.findings) and len(whole.findings)


def test_a_bad_holdout_is_refused():
    with pytest.raises(DataError, match="held-out table lacks 'age'"):
        compare(REAL, FRESH, holdout=FRESH.drop(columns="age"))
    with pytest.raises(DataError, match="held-out table has no rows"):
        compare(REAL, FRESH, holdout=FRESH[:0])


@pytest.mark.usefixtures("no_trees")
def test_the_command_reads_the_holdout_as_the_real_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    real, synthetic, holdout = (points(100, seed).round(2) for seed in range(3))
    for name, table in ("real.csv", real), ("holdout.csv", holdout):
        table.to_csv(name, sep=";", decimal=",", index=False)
    synthetic.to_csv("synthetic.csv", index=False)
    command = ["compare", "real.csv", "synthetic.csv", "--holdout", "holdout.csv", "--decimal", ","]
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["closer"] == compare(real, synthetic, holdout=holdout).closer
    assert main([*command, "--html", "holdout.csv"]) == 2
    assert "would replace the holdout file" in capsys.readouterr().err


def stays(seed):
    rng = np.random.default_rng(seed)
    admitted, days = (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, 500), "D"),
        rng.integers(1, 8, 500),
    )
    return pd.DataFrame({"admitted": admitted, "left": admitted + pd.to_timedelta(days, "D"), "stay": days})


def test_a_broken_sum_is_found_and_a_kept_one_is_not():
    assert compare(stays(0), stays(1)).summary.startswith("All is well")
    findings = compare(stays(0), stays(1).assign(stay=stays(2)["stay"])).findings
    assert findings["kind"].tolist() == ["sum"] and list(findings["columns"][0]) == ["stay", "admitted", "left"]
    assert findings["size"][0] == pytest.approx((stays(1)["stay"] != stays(2)["stay"]).mean())


def test_the_summary_names_absent_columns():
    assert "lacks 'admitted', 'left', but" in compare(stays(0), stays(1)[["stay"]]).summary
