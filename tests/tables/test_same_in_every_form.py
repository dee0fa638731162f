"""A column's kind and every verdict depend on its own cells and rules: not on form, order, batches or other columns."""

import datetime as dt
import random

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from psddlogic import Constraints, DataError, describe
from psddlogic.columns import description, shapes
from psddlogic.columns.kinds import dates, numbers
from psddlogic.tables import column_formats
from psddlogic.tables.io import delimited, parquet, spreadsheet, streaming

pytestmark = pytest.mark.filterwarnings("ignore::psddlogic.errors.DataWarning")


def day(rng):
    return dt.date(2019, 1, 1) + dt.timedelta(rng.randrange(900))


# What a cell of each sort looks like, the kind of a column of those, and rules that suit it.
NUMERIC, DATED, TIMED = ("x >= 500", "x <= y", "x == y"), ("x >= 2020-03-01", "x <= y"), ("x < 12:00", "x <= y")
TEXTUAL = 'x in {"red", "ZA", "Yes", "007"}', "x == y", 'matches(x, "[A-Za-z]+")', "required(x)"
SORTS = {
    "whole": (lambda rng: str(rng.randrange(-9, 999)), "integer", NUMERIC),
    "point": (lambda rng: f"{rng.uniform(0, 999):.2f}", "number", NUMERIC),
    "three places": (lambda rng: f"{rng.uniform(1, 999):.3f}", "number", NUMERIC),
    "comma": (lambda rng: f"{rng.uniform(0, 999):.2f}".replace(".", ","), "number", NUMERIC),
    "thousands": (lambda rng: f"{rng.uniform(0, 9999):,.{rng.choice([0, 2])}f}", "number", NUMERIC),
    "dollars": (lambda rng: f"${rng.uniform(0, 2000):,.2f}", "number", NUMERIC),
    "kilograms": (lambda rng: f"{rng.randrange(999)} kg", "integer", NUMERIC),
    "iso": (lambda rng: str(day(rng)), "date", DATED),
    "compact": (lambda rng: f"{day(rng):%Y%m%d}", "date", DATED),
    "day first": (lambda rng: f"{day(rng):%d/%m/%Y}", "date", DATED),
    "month first": (lambda rng: f"{day(rng):%m/%d/%Y} 9:30", "date", DATED),
    "short year": (lambda rng: f"{day(rng):%m/%d/%y}", "date", DATED),
    "clock": (lambda rng: f"{rng.randrange(26)}:{rng.randrange(60):02}", "time", TIMED),
    "half day": (lambda rng: f"{rng.randrange(1, 13)}:{rng.randrange(60):02} p.m.", "time", TIMED),
    "days": (lambda rng: str(pd.Timedelta(minutes=rng.randrange(3000))), "duration", TIMED),
    "truth": (lambda rng: rng.choice(["yes", "No", "Y"]), "boolean", ("x", "x -> y", *TEXTUAL)),
    "colour": (lambda rng: rng.choice(["red", "Red", "blue", "NA"]), "category", TEXTUAL),
    "country": (lambda rng: rng.choice(["ZA", "BW", "NA", "NO"]), "category", TEXTUAL),
    "padded": (lambda rng: f"{rng.randrange(20):03}", "category", TEXTUAL),
    "mail": (lambda rng: f"kim{rng.randrange(40)}@example.org", "identifier", TEXTUAL),
    "note": (lambda rng: f"Rang {rng.randrange(999)} times before noon.", "text", TEXTUAL),
}
SLIPS = "", "", "NA", "null", "-", "tall", "1,234", "1.234", "12,5", "3/6/21", "01/02/2020", "5 lb", "inf", " 7 "


def random_table(rng):
    """Two columns of one sort, in which a run of rows may be of another, with a few slips. And rules for them."""
    (make, _, rules), (other, *_) = rng.choices(list(SORTS.values()), k=2)
    n, n_others = rng.choice([8, 60, 150]), rng.choice([0, 0, 3, 45])
    columns = {name: [(other if row < n_others else make)(rng) for row in range(n)] for name in "xy"}
    for _ in range(rng.choice([0, 1, 4])):
        columns["x"][rng.randrange(n)] = rng.choice(SLIPS)
    return pd.DataFrame({"row": range(n), **columns}), Constraints(
        [rng.choice(rules), "unique(x)"][: rng.randint(1, 2)]
    )


def outcome(data, rules, order):
    """The description of x, and the verdicts in the original order of the rows. An error counts as one verdict."""
    described = [describe(data, each).loc["x", ["kind", "missing"]].tolist() for each in (None, rules)]
    try:
        statuses = np.array(rules.check(data).status)
    except DataError:
        return described, "refused"
    return described, statuses[np.argsort(order)].tolist()


def saved(frame, path):
    {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[path.suffix](path, index=False)
    return path


FORMS = {
    "pandas": lambda frame, _: frame,
    "objects": lambda frame, _: frame.astype(object),
    "dicts": lambda frame, _: frame.to_dict("records"),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "lazy": lambda frame, _: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame, _: pa.Table.from_batches(pa.table(frame.reset_index(drop=True)).to_batches(7)),
    "duckdb": lambda frame, _: duckdb.from_arrow(pa.table(frame.reset_index(drop=True))),
    "dask": lambda frame, _: dd.from_pandas(frame.reset_index(drop=True), npartitions=3),
    **{end: lambda frame, folder, end=end: saved(frame, folder / f"t.{end}") for end in ("csv", "xlsx", "parquet")},
}


@pytest.mark.parametrize("seed", range(120))
def test_kinds_and_verdicts_are_the_same(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    if seed % 2:  # So that the first rows of these small tables can be decisive.
        for module in (shapes, description, dates, numbers, column_formats):
            monkeypatch.setattr(module, "DECISIVE", 10)
        monkeypatch.setattr(column_formats, "_FIRST_ROWS", 40)
    frame, rules = random_table(rng)
    expected = outcome(frame, rules, frame["row"])
    for form in ["csv", *rng.sample(list(FORMS), 3)]:
        rows_in_batch = rng.choice([5, 40, 1000])
        monkeypatch.setattr(spreadsheet, "LIST_BATCH_CELLS", 3 * rows_in_batch)
        monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 25 * rows_in_batch)
        monkeypatch.setattr(delimited, "PREVIEW_ROWS", rng.choice([3, 5000]))
        monkeypatch.setattr(parquet, "_MOST_ROWS", rows_in_batch)
        changed = rng.choice([frame, frame[::-1], frame.sample(frac=1, random_state=seed), frame.sort_values("x")])
        make_other = rng.choice(list(SORTS.values()))[0]
        changed = changed.assign(**{"other": [make_other(rng) for _ in frame.index]} if rng.random() < 0.5 else {})
        assert outcome(FORMS[form](changed, tmp_path), rules, changed["row"]) == expected, form


@pytest.mark.parametrize("sort", SORTS)
def test_each_sort_of_cell_has_its_kind(sort):
    make, kind, _ = SORTS[sort]
    rng = random.Random(0)
    assert describe({"x": [make(rng) for _ in range(200)]}).loc["x", "kind"] == kind


@pytest.mark.parametrize("form", FORMS)
def test_typed_columns_have_the_kinds_and_verdicts_of_their_text(form, tmp_path):
    rng = np.random.default_rng(0)
    minutes = pd.to_timedelta(rng.integers(0, 1440, 90), "min")
    moments = pd.Timestamp("2020-01-01") + 500 * minutes
    columns = {
        "boolean": rng.random(90) < 0.5,
        "integer": rng.integers(0, 30, 90),
        "number": rng.random(90).round(4),
        "date": moments,
        "time": moments.time,
        "duration": 2 * minutes,
    }
    rules = Constraints(
        ["boolean or integer > 9", "number < 0.8 or date > 2020-06-30", "time < 18:00 or hours(duration) > 20"]
    )
    frame = pd.DataFrame(columns)
    broken = (~frame["boolean"] & (frame["integer"] <= 9)) | ((frame["number"] >= 0.8) & (moments < "2020-07-01"))
    broken |= (moments.hour >= 18) & (minutes <= "10h")
    if form == "xlsx":  # pandas would write durations as plain numbers.
        frame["duration"] = frame["duration"].astype(str)
    data = FORMS[form](frame, tmp_path)
    assert describe(data)["kind"].tolist() == list(columns)
    assert (np.array(rules.check(data).status) == "invalid").tolist() == broken.tolist()
