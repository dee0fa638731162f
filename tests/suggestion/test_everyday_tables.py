import numpy as np
import pandas as pd
import pytest

from psddlogic import DataError, DataWarning, InvalidRowsWarning, learn, suggest
from psddlogic.cli.main import main
from psddlogic.suggestion import categories, numbers

PICKS = np.random.default_rng(0).integers(0, 30, 600).tolist()


def pets(**more):
    rng = np.random.default_rng(1)
    return pd.DataFrame({"pet": rng.choice(["cat", "dog", "hen"], 600), "kg": rng.uniform(1, 30, 600).round(2)} | more)


def printed(table, folder, capsys, index=False):
    table.to_csv(folder / "pets.csv", index=index)
    assert main(["suggest", str(folder / "pets.csv")]) == 0
    return capsys.readouterr().out


def test_an_edited_file_is_kept(tmp_path, capsys):
    pets().to_csv(data := tmp_path / "pets.csv", index=False)
    (path := tmp_path / "e.rules").touch()
    command = ["suggest", str(data), "-o", str(path)]
    assert main(command) == main(command) == 0
    assert not list(tmp_path.glob("*.bak*"))
    for suffix in "bak", "bak2":
        path.write_text(f"# {suffix}")
        assert main(command) == 0
        assert f"e.rules.{suffix}." in capsys.readouterr().err
    assert [own.read_text() for own in sorted(tmp_path.glob("*.bak*"))] == ["# bak", "# bak2"]
    assert "pet_values" in path.read_text()


@pytest.mark.parametrize("form", ["321-54-98{:02}", "555-12{:02}", "+44 20 7946 09{:02}", "(212) 555-01{:02}"])
def test_repeated_phone_numbers_are_not_named(form, tmp_path, capsys):
    text = printed(pets(contact=[form.format(pick) for pick in PICKS]), tmp_path, capsys)
    assert "'contact' has long groups of digits" in text
    assert form.format(7) not in text


@pytest.mark.parametrize("form", ["0{0}/07/2020", "{0}0000-{0}9999", "201{0}/2020"])
def test_dates_and_ranges_stay_categories(form, tmp_path, capsys):
    assert "span_values" in printed(pets(span=[form.format(1 + pick % 4) for pick in PICKS]), tmp_path, capsys)


def test_a_column_named_like_an_identifier_gets_no_value_set(tmp_path, capsys):
    codes = [f"K{pick % 6}" for pick in PICKS]
    assert "vet_values" in printed(pets(vet=codes), tmp_path, capsys)
    assert "vet_id_values" not in printed(pets(vet_id=codes), tmp_path, capsys)


def test_a_box_to_tick_is_a_category_and_comments_are_not():
    box = ["It sleeps in the house at night" if pick < 9 else None for pick in PICKS]
    notes = ["Not weighed this time."] * 40 + ["It bit the vet.", "Came in late today."] + [None] * 558
    with pytest.warns(DataWarning, match="1 column: 'notes' has sentences"):
        assert "box" in learn(pets(box=box, notes=notes)).variables


def test_an_index_saved_by_pandas_is_left_out(tmp_path, capsys):
    table = pets().sample(300, random_state=0)
    assert "'Unnamed: 0' has a different whole number" in printed(table, tmp_path, capsys, index=True)
    with pytest.warns(DataWarning, match="Left out 1 column"):
        assert learn(tmp_path / "pets.csv").variables == ("pet", "kg")
    pets().set_axis(PICKS).to_csv(path := tmp_path / "repeats.csv")
    with pytest.raises(DataError, match="has no name"):
        learn(path)
    assert main(["suggest", str(path)]) == 2
    assert "with --columns." in capsys.readouterr().err


def test_an_infinite_number_is_mined_as_missing():
    infinite, missing = pets(), pets()
    infinite.loc[5, "kg"], missing.loc[5, "kg"] = np.inf, np.nan
    assert "kg_range" in suggest(infinite).rules
    assert suggest(infinite).rules == suggest(missing).rules


def test_without_rules_no_row_is_said_to_break_them():
    table = pets().astype(str)
    table.loc[5, "kg"] = "1o.5"
    with pytest.warns(InvalidRowsWarning, match="Dropped 1 of 600 rows for unreadable cells"):
        learn(table, on_invalid="drop")
    with pytest.warns(InvalidRowsWarning, match="for breaking the rules"):
        learn(pets(), "kg < 29", on_invalid="drop")


@pytest.mark.parametrize(
    ("module", "bound", "note"), [(categories, "_MOST_COLUMNS", "fixes another"), (numbers, "MOST_COLUMNS", "sums")]
)
def test_bounds_on_columns_are_noted(module, bound, note, monkeypatch):
    monkeypatch.setattr(module, bound, 1)
    with pytest.warns(DataWarning, match=f"Only 1 of 2 .*{note}"):
        suggest(pets(age=np.array(PICKS) % 7))
