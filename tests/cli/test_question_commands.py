import io
import json

import pandas as pd
import pytest

from psddlogic import Constraints
from psddlogic.cli.main import main


@pytest.fixture
def run(capsys, tmp_path):
    (tmp_path / "car.rules").write_text(
        "fuel: turbo -> petrol\none: petrol xor electric\nseats: 2 <= seats <= 5 + petrol"
    )

    def call(command, *arguments, status=0):
        assert main([command, str(tmp_path / "car.rules"), *map(str, arguments)]) == status
        captured = capsys.readouterr()
        return captured.err if status == 2 else captured.out

    return call


def test_solve(run, tmp_path):
    assert (
        run("solve", "--given", "turbo", "--given", "seats = 4") == "electric=False\npetrol=True\nseats=4\nturbo=True\n"
    )
    assert run("solve", "--maximize", "seats").endswith("The greatest value is 6.\n")
    (tmp_path / "prices.csv").write_text("part;price\npetrol;10,5\nelectric;12,0\nturbo;1,0\n")
    assert json.loads(run("solve", "--minimize", tmp_path / "prices.csv", "--json"))["value"] == 10.5
    assert "fuel: turbo -> petrol" in run("solve", "--given", "turbo and electric", status=2)


def test_options(run):
    assert (
        run("options", "--given", "electric") == "electric  True\npetrol    False\nseats     [2, 5]\nturbo     False\n"
    )
    assert json.loads(run("options", "--given", "seats > 5", "--json"))["petrol"] == [True]


def test_explain(run):
    assert run("explain", "--given", "turbo") == "These choices are possible.\n"
    facts = json.loads(run("explain", "--given", "turbo and seats = 3 and electric", "--json", status=1))
    assert facts["choices"] == {"turbo": True, "electric": True} and facts["corrections"] == [["turbo"], ["electric"]]
    assert facts["formulas"] == {"fuel": "turbo -> petrol", "one": "petrol xor electric"}


def test_sample_from_rules(run, tmp_path):
    rows = pd.read_csv(io.StringIO(run("sample", "-n", 30, "--seed", 0, "--given", "petrol")))
    assert Constraints.read(tmp_path / "car.rules").check(rows).n_valid == 30 and rows["petrol"].all()


def test_count_given_and_each(run, tmp_path):
    (tmp_path / "car.rules").write_text("turbo -> petrol")
    assert run("count", "--given", "petrol") == "2\n"
    assert json.loads(run("count", "--each", "--json"))["counts"] == {"petrol": 2, "turbo": 1}
