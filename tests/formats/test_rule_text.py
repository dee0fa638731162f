from functools import reduce
from itertools import product

import pytest
from sympy import ITE, Equivalent, symbols

from psddlogic import Constraints, FileError, Is, RuleError, TooLargeError, learn, spaces
from psddlogic.formats.rule_text import rules_text
from psddlogic.logic.formula import Formula

a, b, c = symbols("a b c")
ODD = ["two words", "a`b", "x: y", "# 1", "and", "3", 'say "no"', "p cnf 1 1", "é\u2028\x0c!", "\\", "#: variables: q"]


def again(rules, path):
    rules.write(path)
    read = Constraints.read(path)
    assert read.variables == rules.variables
    assert list(read.rules) == list(rules.rules)
    return read


@pytest.mark.parametrize(
    "rules",
    [
        Constraints(),
        Constraints([], ["b", "a"]),
        Constraints(["a -> b", "a -> b", "b == false or blank(b)"], ["z", "b", "a"]),
        Constraints([ITE(a, b, c), Equivalent(a, b, c) | ~~c]),
        Constraints({name: Is(name, name) | Is("k", name) for name in ODD}),
        Constraints('a -> kind == "x" and 3 < n <= 7 and (blank(m) or m > 2020-01-01)').restrict({"a": False}),
        Constraints({"long": " and ".join(f"(x{i} or not x{i + 1})" for i in range(300))}),
        Constraints({"wide": f"n in {{{', '.join(map(str, range(100, 400)))}}}"}),
        spaces.rankings(["tea", "rum", "gin"]),
    ],
)
def test_written_rules_allow_the_same_rows(rules, tmp_path):
    read = again(rules, tmp_path / "some.rules")
    assert read.count() == rules.count() == (read & rules).count()
    assert Constraints.parse((tmp_path / "some.rules").read_text("utf-8")).count() == rules.count()


def test_arithmetic_keys_and_warnings_read_back(tmp_path):
    rules = Constraints(["integer(n) and n + m == 3", "key: unique(n, m)", "warn(n < 2)", r'matches(z, "\d\\\\")'])
    table = [{"n": n, "m": m, "z": z} for n, m, z in product([1, 2, 2.5], [1, 2], ["1\\", "1"])]
    assert again(rules, tmp_path / "some.rules.gz").check(table).to_json() == rules.check(table).to_json()


def test_the_rules_of_a_model_keep_their_columns(tmp_path):
    table = {"age": [i * 1.5 for i in range(60)], "plan": ["x", "y", "z"] * 20, "paid": [True, False] * 30}
    rules = learn(table, 'plan == "q" -> paid').constraints
    assert again(rules, tmp_path / "model.rules").count() == rules.count()


def test_an_edited_file_may_lose_and_gain_variables(tmp_path):
    Constraints(["n > 3", "a or b"], ["n", "b", "a"]).write(path := tmp_path / "some.rules")
    path.write_text(path.read_text().replace("n > 3", "c -> a"))
    assert Constraints.read(path).variables == ("n", "b", "a", "c")
    assert Constraints.read(path).check({"n": [9], "a": [1], "b": [0], "c": [1]}).n_valid == 1
    assert Constraints.read(path, ["c", "b", "a"]).variables == ("c", "b", "a")


def test_a_comment_cannot_become_a_rule():
    text = rules_text(Constraints("r: a")._compiled.rules, {"": ["x\nfalse\rfalse"], "r": ["\n#: variables: q"]})
    assert Constraints.parse(text).variables == ("a",)
    assert list(Constraints.parse(text).rules) == ["r"]


def test_what_cannot_be_written_is_refused_and_leaves_the_file(tmp_path):
    (path := tmp_path / "kept.rules").write_text("a")
    shared = reduce(lambda f, _: Formula.of("xor", f, Formula.of("not", f)), range(60), Formula.of("var", data="a"))
    for rules, error in [
        ({"doubling": shared}, TooLargeError),
        (Is("a", "x\ny"), RuleError),
        ({"one\ntwo": "a"}, RuleError),
        ({" padded ": "a"}, RuleError),
    ]:
        with pytest.raises(error):
            Constraints(rules).write(path)
    assert path.read_text() == "a"
    with pytest.raises(FileError, match="another format"):
        Constraints("a").write(tmp_path / "rules.sdd")
