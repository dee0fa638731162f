import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from internals import parameters_of

from psddlogic import PSDD, Budget, Constraints, FileError, Mixture, load

RULES = Constraints.parse('minors: age < 17.5 -> status != "mariée"\nskip: Café or blank(note)')


@pytest.fixture(scope="module")
def models():
    first, second = (PSDD.compressed(RULES).fit(RULES.sample(20, seed=seed)) for seed in (0, 1))
    mixed = Mixture([first, second], [1, 3])._distribution
    return first, Mixture._around(replace(mixed, history=({"tried": "two", "score": np.float64(-1.5)},)))


def test_round_trip(models, tmp_path):
    rows = list(RULES.models())
    for model in models:
        model.save(tmp_path / "model")
        again = load(tmp_path / "model")
        assert type(again) is type(model) and again.verify(RULES)
        assert (again.log_prob(rows) == model.log_prob(rows)).all()
        assert (again.constraints.rules, again.vtree) == (RULES.rules, model.vtree)
        assert again.history.equals(model.history)
        assert again.sample(9, seed=0).equals(model.sample(9, seed=0))


def test_format_version_1_still_opens():
    model = load(Path(__file__).parents[1] / "data" / "version-1.model")
    assert model.verify(RULES)
    assert model.weights == pytest.approx([0.25, 0.75])
    assert model.history["tried"].tolist() == ["two components"]
    assert model.probability("Café") == pytest.approx(0.25 * 2 / 3 + 0.75 * 0.9)


def test_format_version_2_still_opens():
    model = load(Path(__file__).parents[1] / "data" / "version-2.model")
    row = {"age": 40, "fee": 12.5, "joined": "2021-03-04", "plan": "full"}
    assert model.log_prob([row])[0] == pytest.approx(-6.8107170)
    assert model.expectation("fee") == pytest.approx(11.3624418)
    rows = model.sample(200, seed=0)
    assert [rows[name].dtype.kind for name in ("age", "fee", "joined")] == list("ifM")
    assert (rows["plan"][rows["age"] < 18] == "junior").all() and (rows["fee"] <= rows["age"]).all()


def test_format_version_3_keeps_its_corrections():
    rows = load(Path(__file__).parents[1] / "data" / "version-3.model").sample(300, seed=0)
    assert rows["id"].tolist() == list(range(1001, 1301))
    assert rows["t"].dt.hour.between(9, 16).mean() > 0.95 and (rows["fee"].isna() == (rows["plan"] == "a")).all()


@pytest.mark.parametrize(
    ("name", "possible"), [("version-2-days", [False, True, False]), ("version-3", [False, False, True])]
)
def test_a_saved_model_keeps_the_meaning_of_its_days_and_blanks(name, possible, tmp_path):
    """Each has `t <= 2020-01-31 -> paid`, and forbids an empty `plan`."""
    model = load(Path(__file__).parents[1] / "data" / f"{name}.model")
    rows = {"t": ["2020-01-31", "2020-01-31 12:00", "2020-02-02"], "paid": [False] * 3, "plan": ["a", "a", None]}
    rows["fee"] = [None] * 3
    assert np.isfinite(model.log_prob(rows)).tolist() == possible
    model.constraints.write(tmp_path / "its.rules")
    for rules in model.constraints, Constraints.read(tmp_path / "its.rules"):
        assert (rules.check(rows).status != "invalid").tolist() == [*possible[:2], False]


@pytest.mark.parametrize(
    "damage",
    [
        lambda column: column["density"]["edges"].reverse(),
        lambda column: column["density"]["masses"].pop(),
        lambda column: column["density"].update(step=-1),
        lambda column: column["density"].update(scales=[1, float("nan")]),
        lambda column: column["density"].update(dtype="date"),
        lambda column: column["cuts"].reverse(),
    ],
)
def test_a_damaged_density_is_refused(damage, tmp_path):
    arrays = dict(np.load(Path(__file__).parents[1] / "data" / "version-2.model"))
    header = json.loads(arrays["header"].tobytes())
    damage(header["columns"][0])
    np.savez(tmp_path / "model.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "u1")})
    with pytest.raises(FileError, match="damaged"):
        load(tmp_path / "model.npz")


def test_damage_is_refused_or_harmless(models, tmp_path):
    (path := tmp_path / "model").touch()
    models[0].save(path)
    whole, refused = path.read_bytes(), 0
    cut = [whole[:size] for size in range(0, len(whole), 97)]
    flipped = [whole[:i] + bytes([whole[i] ^ 0x10]) + whole[i + 1 :] for i in range(0, len(whole), 7)]
    for content in cut + flipped:
        path.write_bytes(content)
        try:
            assert (parameters_of(load(path)) == parameters_of(models[0])).all()
        except FileError:
            refused += 1
    assert refused > len(cut) + len(flipped) / 2


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("prime0", lambda array: array + 1000, "damaged"),
        ("sub0", np.zeros_like, "damaged"),
        ("tree0", lambda array: np.where(array == 0, 99, array), "damaged"),
        ("tree0", lambda array: array[:-1], "damaged"),
        ("log_theta0", lambda array: array * 2, "damaged"),
        (
            "header",
            lambda _: np.frombuffer(json.dumps({"format": "psddlogic", "version": 99}).encode(), "u1"),
            "Upgrade",
        ),
    ],
)
def test_wrong_arrays_are_refused(models, tmp_path, name, change, message):
    models[0].save(path := tmp_path / "model.npz")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {name: change(arrays[name])})
    with pytest.raises(FileError, match=message):
        load(path)


def test_a_failed_save_leaves_the_old_file(models, tmp_path, monkeypatch):
    def fill_the_disk(file, *_, **__):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    models[0].save(path := tmp_path / "model")
    before = path.read_bytes()
    monkeypatch.setattr(np, "save", fill_the_disk)
    with pytest.raises(FileError, match="No space"):
        models[1].save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_saved_model_can_be_given_another_budget(tmp_path):
    PSDD.compressed(Constraints("a or b", budget=Budget(seconds=5))).save(tmp_path / "m")
    assert load(tmp_path / "m").constraints._compiled.budget == Budget(seconds=5)
    assert load(tmp_path / "m", budget=Budget(seconds=600)).constraints._compiled.budget == Budget(seconds=600)
