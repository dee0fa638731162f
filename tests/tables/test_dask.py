"""Dask data frames and joblib's Dask backend, on a real cluster of local processes. The data is simulated."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest
from internals import parameters_of

from psddlogic import PSDD, Constraints, learn, search
from psddlogic.errors import DataError, InvalidRowsError
from psddlogic.tables.io.source import open_table
from psddlogic.tables.partitions import map_batches

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.xdist_group("dask")

RULES = Constraints.parse(
    """
    core: P or L
    ai:   A -> P
    kr:   K -> A | L
    art:  major == "Art" -> not K
    """
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path_factory.mktemp("dask"))}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def dirty():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.where(rng.random((1000, 4)) < 0.1, np.nan, rng.random((1000, 4)) < 0.7), columns=[*"LKPA"])
    frame["major"] = pd.Series(rng.choice(["Art", "CS"], 1000), dtype="string[pyarrow]")
    return frame.set_axis(np.arange(1000) * 3)


@pytest.fixture(scope="module")
def clean(dirty):
    return dirty[np.asarray(RULES.check(dirty).status) != "invalid"]


@pytest.fixture(scope="module")
def model(clean):
    return PSDD.compressed(RULES).fit(clean)


def spread(frame):
    """Uneven partitions, of which the second is empty."""
    parts = [frame[:130], frame[:0], frame[130:131], frame[131:500], frame[500:]]
    return dd.from_map(lambda part: part, parts, meta=frame[:0])


def test_partitions_run_on_the_workers_and_come_back_in_order(client, dirty):
    results = list(map_batches(open_table(spread(dirty)), lambda batch: (batch.n, batch.names, os.getpid()), ["k"]))
    assert [(n, names) for n, names, _ in results] == [(n, ("K",)) for n in (130, 0, 1, 369, 500)]
    assert {pid for *_, pid in results} <= set(client.run(os.getpid).values())


def test_check(client, dirty):
    report, expected = RULES.check(spread(dirty)), RULES.check(dirty)
    assert set(expected.status) == {"valid", "invalid", "undecided"}
    assert list(report.status) == list(expected.status)
    pd.testing.assert_frame_equal(report.summary, expected.summary)
    pd.testing.assert_frame_equal(report.violations, expected.violations)


def test_repair(client, dirty, model):
    repair, expected = RULES.repair(spread(dirty), model=model), RULES.repair(dirty, model=model)
    assert len(expected.changes)
    pd.testing.assert_frame_equal(repair.data, expected.data)
    pd.testing.assert_frame_equal(repair.changes, expected.changes)


def test_log_prob_and_impute(client, dirty, clean, model):
    np.testing.assert_allclose(model.log_prob(spread(dirty)), model.log_prob(dirty), rtol=1e-12)
    pd.testing.assert_frame_equal(model.impute(spread(clean)), model.impute(clean))


def test_fit(client, clean, model):
    np.testing.assert_allclose(
        parameters_of(PSDD.compressed(RULES).fit(spread(clean))), parameters_of(model), rtol=1e-9
    )
    weights = np.arange(len(clean)) % 3
    fitted, expected = (PSDD.compressed(RULES).fit(data, weights=weights) for data in (spread(clean), clean))
    np.testing.assert_allclose(parameters_of(fitted), parameters_of(expected), rtol=1e-9)


def test_errors_on_workers_reach_the_user(client, dirty, clean, model):
    bad = dirty.copy()
    bad.iloc[502, 0] = 7
    assert RULES.check(spread(bad)).status.iloc[502] == "invalid"
    with pytest.raises(DataError, match=r"'1,234' in row 2 of partition 4"):
        Constraints("n > 5").check(spread(bad.assign(n=np.where(bad["L"] == 7, "1,234", "1"))))
    with pytest.raises(DataError, match="no column 'L'"):
        model.log_prob(spread(dirty.drop(columns="L")))
    late = pd.concat([clean, pd.DataFrame([[0.0, 0.0, 0.0, 0.0, "CS"]], columns=clean.columns).astype(clean.dtypes)])
    with pytest.raises(InvalidRowsError, match=f"row {len(clean)} of the data: 'core'"):
        model.fit(spread(late))


@pytest.mark.parametrize(
    "job",
    [
        lambda data, n_jobs: search(data, RULES, candidates=8, n_jobs=n_jobs).table,
        lambda data, n_jobs: pd.DataFrame(learn(data, RULES, n_jobs=n_jobs).log_prob(data)),
    ],
    ids=["search", "learn"],
)
def test_candidates_are_spread_by_joblib_s_dask_backend(client, clean, job):
    def tasks_run():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    expected, before = job(clean.dropna(), 1), tasks_run()
    with joblib.parallel_config(backend="dask"):
        result = job(clean.dropna(), -1)
    assert tasks_run() > before
    pd.testing.assert_frame_equal(result, expected, check_exact=True)


def test_learn_from_a_dask_frame(client, clean):
    complete = clean.dropna()
    learned, expected = learn(spread(complete), RULES), learn(complete, RULES)
    np.testing.assert_array_equal(learned.log_prob(complete), expected.log_prob(complete))


def test_a_worker_lost_in_mid_run(client, dirty, model, tmp_path):
    last_words, here = tmp_path / "pid", os.getpid()

    def fatal_once(part):
        if len(part) == 369 and os.getpid() != here and not last_words.exists():
            last_words.write_text(str(os.getpid()))
            os._exit(1)
        return part

    workers = set(client.run(os.getpid).values())
    repair = RULES.repair(spread(dirty).map_partitions(fatal_once, meta=dirty[:0]), model=model)
    assert int(last_words.read_text()) in workers
    pd.testing.assert_frame_equal(repair.data, RULES.repair(dirty, model=model).data)
