import gc
import math
import random
import re

import numpy as np
import pytest
from oracle import all_bits, all_rows, holds, joint, names, random_circuit, random_formula, random_tree
from pysdd.sdd import SddManager
from pysdd.sdd import Vtree as SddVtree

from psddlogic import PSDD, ArgumentError, Constraints, FileError, Vtree, load
from psddlogic.formats.psdd import read_psdd, write_psdd
from psddlogic.formats.sdd import read_sdd
from psddlogic.formats.vtree import read_vtree

HALF = math.log(0.5)
# Pr(x1, x2) for 00, 01, 10 and 11 is 0.125, 0.375, 0 and 0.5.
PSDD_TEXT = f"""c a comment
psdd 5
L 0 0 1
L 1 0 -1
L 2 2 2
T 3 2 2 {math.log(0.75)}
D 4 1 2 0 2 {HALF} 1 3 {HALF}
"""
SDD_TEXT = "sdd 5\nL 1 0 1\nL 2 2 2\nL 3 0 -1\nT 4\nD 0 1 2 1 2 3 4\n"  # x1 -> x2
VTREE_TEXT = "vtree 5\nL 7 2\nL 0 3\nL 1 1\nI 9 0 1\nI 2 7 9\n"
READERS = {"psdd": (read_psdd, PSDD_TEXT), "sdd": (read_sdd, SDD_TEXT), "vtree": (read_vtree, VTREE_TEXT)}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.psdd"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        PSDD_TEXT,
        "\ufeffc café\n" + PSDD_TEXT.replace("\n", "  \r\n\r\n").rstrip(),
        PSDD_TEXT.replace("psdd 5", "psdd 9957"),
        PSDD_TEXT.replace("psdd 5\n", ""),
        re.sub(r"(?m)^([LTD] \d) \d", r"\1 0", PSDD_TEXT),
        PSDD_TEXT.replace(f"{math.log(0.75)}", "-1.386294 -0.287682").replace(f"{HALF}", "-6.93147E-1"),
        PSDD_TEXT.replace("L 0 ", "L 900 ").replace("2 0 2", "2 900 2").replace("D 4", "D 0"),
        PSDD_TEXT.replace("D 4", "L 8 0 1\nD 9 1 1 2 8 0.0\nD 4"),
        PSDD_TEXT.replace("D 4 1 2", "D 4 1 3 0 3 -Infinity"),
        PSDD_TEXT.replace("L 2 2 2", "T 2 2 2 0.0").replace("L 1 0 -1", "T 1 0 1 -Inf"),
        PSDD_TEXT.replace("T 3", "L 5 2 -2\nT 3").replace(
            f"2 0 2 {HALF} 1 3 {HALF}", f"3 0 2 {HALF} 1 2 {math.log(0.375)} 1 5 {math.log(0.125)}"
        ),
    ],
)
def test_every_dialect_gives_the_same_model(saved, text):
    model = load(saved(text), variables=["a", "b"])
    assert np.exp(model.log_prob(all_bits(2))) == pytest.approx([0.125, 0.375, 0, 0.5], abs=1e-6)
    assert model.probability("a", given="b") == pytest.approx(4 / 7, abs=1e-6)
    assert model.constraints.count() == 3
    assert model.verify("a -> b")


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("psdd", f" 1 3 {HALF}", " 1", "line 7: .*cut short"),
        ("psdd", f"D 4 1 2 0 2 {HALF} 1 3 {HALF}", "", "line 6: .*lacks variable 1"),
        ("psdd", PSDD_TEXT[PSDD_TEXT.index("L 1") :], "", "line 3: .*ends after 1"),
        ("psdd", PSDD_TEXT[PSDD_TEXT.index("L 0") :], "", "line 2: .*no nodes"),
        ("psdd", " 1 3 ", " 1 4 ", "line 7: Node 4 .*cycle"),
        ("psdd", " 1 3 ", " 3 1 ", "line 7: .*not normalised"),
        ("psdd", f"0 2 {HALF} 1 3", f"0 1 {HALF} 1 0", "line 7: .*not normalised"),
        ("psdd", " 1 3 ", " 0 3 ", "line 7: .*not deterministic"),
        ("psdd", f"3 {HALF}", "3 -0.6", "line 7: .*sum to 1.04"),
        ("psdd", f"3 {HALF}", "3 1e999", "line 7: .*sum to 2.6"),
        ("psdd", f"3 {HALF}", "3 nan", "line 7: .*not a number"),
        ("psdd", f"3 {HALF}", "3 half", "line 7: .*not a number"),
        ("psdd", f"{math.log(0.75)}", "0.75", "line 6: .*natural logarithms"),
        ("psdd", "L 1 0", "L 0 0", "line 4: Node 0 is defined twice"),
        ("psdd", "L 1 0 -1", "L 1 0 0", "line 4: Variables are numbered"),
        ("psdd", "L 1 0 -1", "L 1 0 99999999999", "line 4: Variables are numbered"),
        ("psdd", "T 3 2 2", "T 3 2 -2", "line 6: .*negative"),
        ("psdd", "L 2", "P 2", "line 5: A line starts with"),
        ("psdd", "psdd 5", "jpc 5", "line 2: .*not a saved model .*Expected the header"),
        ("sdd", "D 0 1 2 1 2 3 4\n", "", "line 5: .*ends after 4"),
        ("sdd", " 3 4", " 3 0", "line 6: Node 0 .*cycle"),
        ("sdd", " 3 4", " 1 4", "line 6: .*not deterministic"),
        ("sdd", " 3 4", " 2 3", "line 6: .*not normalised"),
        ("sdd", " 3 4", "", "line 6: .*cut short"),
        ("vtree", "I 2 7 9\n", "", "line 5: .*ends after 4"),
        ("vtree", "I 2 7 9", "I 2 0 9", "line 6: .*already has a parent"),
        ("vtree", "I 9 0 1", "I 9 0 2", "line 5: Node 2 .*cycle"),
        ("vtree", "L 1 1", "L 1 3", "line 4: .*more than one leaf"),
        ("vtree", "L 1 1", "L 1 4", "line 6: .*lacks variable 1"),
    ],
)
def test_damage_is_refused_with_its_line(saved, kind, old, new, message):
    read, text = READERS[kind]
    with pytest.raises(FileError, match=message):
        read(saved(text.replace(old, new)))


def mutated(text, rng):
    tokens = re.findall(r"\S+|\s", text)
    odd = [
        "0",
        "1",
        "2",
        "-1",
        "3",
        "4",
        "-2",
        "0.0",
        "-inf",
        "inf",
        "nan",
        "9" * 30,
        "\n",
        "",
        "L",
        "D",
        "T",
        "F",
        "\0",
    ]
    for _ in range(rng.randint(1, 3)):
        tokens[rng.randrange(len(tokens))] = rng.choice(odd if rng.random() < 0.7 else tokens)
    lines = "".join(tokens).split("\n")
    if rng.random() < 0.3:
        lines.insert(rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines))))
    return "\n".join(lines)[: rng.choice([None, None, None, rng.randrange(len(text))])]


@pytest.mark.parametrize("kind", READERS)
def test_a_mutated_file_is_refused_or_is_sound(saved, kind):
    rng, (read, text), accepted = random.Random(0), READERS[kind], 0
    for _ in range(400):
        try:
            result = read(saved(mutated(text, rng)))
        except FileError as error:
            assert re.search(r", line \d+: ", str(error))
            continue
        accepted += 1
        if kind == "psdd":
            assert joint(*result).sum() == pytest.approx(1)
        elif kind == "sdd":
            assert joint(result, np.zeros(result.n_elements)).max() <= 1
        else:
            assert sorted(result.leaves) == list(range(len(result.leaves)))
    assert accepted


@pytest.mark.parametrize("seed", range(30))
def test_a_written_psdd_reads_back(tmp_path, seed):
    rng, n = np.random.default_rng(seed), 1 + seed % 6
    rows = all_bits(n)[rng.permutation(2**n)[: rng.integers(2**n) + 1]]
    circuit, log_theta = random_circuit(rng, random_tree(rng, n), rows)
    write_psdd(tmp_path / "m", circuit, log_theta, two_parameter=seed % 4 == 0)
    again, parameters = read_psdd(tmp_path / "m")
    assert again.tree == circuit.tree
    assert joint(again, parameters) == pytest.approx(joint(circuit, log_theta), rel=1e-12, abs=0)


@pytest.mark.parametrize("log", [-40.0, -700.0])
def test_a_nearly_certain_terminal_keeps_its_other_value(saved, log):
    path = saved(f"psdd 1\nT 0 0 1 {log} 0.0\n")
    write_psdd(path, *read_psdd(path))
    assert read_psdd(path)[1][0] == pytest.approx(log)


@pytest.mark.parametrize("shape", [Vtree.balanced, Vtree.left_linear, Vtree.right_linear])
def test_an_export_cut_at_any_line_is_refused(tmp_path, shape):
    PSDD.compressed(Constraints("x1 | x2 & x3", names(5)), shape(names(5))).export(tmp_path / "whole.psdd")
    lines = (tmp_path / "whole.psdd").read_text().splitlines(keepends=True)
    for kept in range(len(lines)):
        (tmp_path / "cut.psdd").write_text("".join(lines[:kept]))
        with pytest.raises(FileError):
            load(tmp_path / "cut.psdd")


def test_a_file_cut_after_a_whole_subtree_is_caught_by_its_vtree(saved):
    saved(VTREE_TEXT, "file.vtree")
    assert load(saved(PSDD_TEXT)).variables == ("x1", "x2")
    with pytest.raises(FileError, match=r"line 7: .*lacks variable 3"):
        load(saved(PSDD_TEXT.replace("psdd 5", "psdd 7")))


def test_an_export_follows_the_strictest_readers(tmp_path):
    rules = Constraints(['size == "big" -> heavy', "`a\nb` | heavy".replace("\n", " é")])
    model = PSDD.compressed(rules).fit(rules.sample(50, seed=0))
    model.export(tmp_path / "m.psdd")
    labels = list(model.marginals().index)
    assert load(tmp_path / "m.psdd", labels).marginals().to_dict() == pytest.approx(model.marginals().to_dict())
    header, *nodes = (line.split(" ") for line in (tmp_path / "m.psdd").read_text().splitlines() if line[0] != "c")
    assert header == ["psdd", str(len(nodes))]
    assert [int(fields[1]) for fields in nodes] == list(range(len(nodes)))
    manager = SddManager.from_vtree(SddVtree.from_file(str(tmp_path / "m.vtree")))
    for fields in nodes:
        if fields[0] != "D":
            assert manager.vtree_of_var(abs(int(fields[3]))).position() == int(fields[2])
    assert int(nodes[-1][2]) == manager.vtree().position()
    with pytest.raises(ArgumentError, match="4 numbered variables"):
        load(tmp_path / "m.psdd", ["a"])
    with pytest.raises(ArgumentError, match="beside"):
        model.export(tmp_path / "m.vtree")


@pytest.mark.parametrize("seed", range(25))
def test_diagrams_go_to_pysdd_and_back(tmp_path, seed):
    rng, variables = np.random.default_rng(seed), names(1 + seed % 7)
    formula = random_formula(rng, variables, 4)
    rules = Constraints(formula, variables, vtree=Vtree.random(variables, seed=rng))
    expected = [row for row in all_rows(variables) if holds(formula, row)]
    rules.export(tmp_path / "ours.sdd")
    manager = SddManager.from_vtree(SddVtree.from_file(str(tmp_path / "ours.vtree")))
    node = manager.read_sdd_file(bytes(tmp_path / "ours.sdd"))
    built = manager.false()
    for row in expected:
        built |= math.prod(
            (manager.literal(i if row[f"x{i}"] else -i) for i in range(1, len(row) + 1)), start=manager.true()
        )
    assert node == built
    manager.save(bytes(tmp_path / "theirs.sdd"), node)
    for again in (
        Constraints(node),
        Constraints.read(tmp_path / "ours.sdd"),
        Constraints.read(tmp_path / "theirs.sdd", variables),
    ):
        assert sorted(tuple(row.items()) for row in again.models()) == [tuple(row.items()) for row in expected]
        assert again.check(all_bits(len(variables))).status.eq("valid").sum() == len(expected)


def test_a_users_manager_is_left_as_it_was():
    manager = SddManager(6, auto_gc_and_minimize=True)
    node = (manager.literal(1) & manager.literal(6)) | manager.literal(-3)
    before = manager.size(), manager.live_size(), node.ref_count(), list(manager.var_order())
    rules = Constraints(node, list("abcdefg"))
    assert (manager.size(), manager.live_size(), node.ref_count(), list(manager.var_order())) == before
    del manager, node
    gc.collect()
    assert rules.count() == 80
    assert rules.entails("c -> a & f")


def test_an_untrimmed_sdd_whose_primes_leave_gaps(saved):
    text = "sdd 7\nL 5 0 1\nT 6\nT 8\nL 9 4 -3\nD 10 3 1 6 9\nT 3 4 3\nD 11 1 1 5 10"
    rules = Constraints.read(saved(text, "learned.sdd"))
    assert rules.count() == 2
    assert rules.entails("x1 & ~x3")


def test_vtree_files_map_numbers_to_names(saved):
    path = saved(VTREE_TEXT, "file.vtree")
    assert Vtree.read(path).to_nested() == ("x2", ("x3", "x1"))
    assert Vtree.read(path, ["a", "b", "c"]).to_nested() == ("b", ("c", "a"))
    deep = Vtree.left_linear(names(5000)[::-1])
    deep.write(path)
    assert Vtree.read(path) == deep


@pytest.mark.parametrize(("name", "mean"), [("nltcs", -6.044764), ("plants", -13.354223)])
def test_published_likelihoods(shared_data, name, mean):
    model = load(shared_data / "models" / f"{name}.psdd")
    rows = np.loadtxt(shared_data / "twenty" / f"{name}.test.data.gz", np.int8, delimiter=",")
    assert model.log_prob(rows).mean() == pytest.approx(mean, abs=1e-6)
    assert model.vtree == Vtree.read(shared_data / "models" / f"{name}.vtree")
    assert not model.constraints.rules


def test_other_published_files(shared_data):
    folder = shared_data / "models"
    for name in "elevators", "little_4var":
        assert load(folder / f"{name}.psdd").vtree == Vtree.read(folder / f"{name}.vtree")
    asia = load(folder / "asia.uai.psdd")
    assert asia.constraints.count() == np.isfinite(asia.log_prob(all_bits(8))).sum() == 128
    manager = SddManager.from_vtree(SddVtree.from_file(str(folder / "random.vtree")))
    node = manager.read_sdd_file(bytes(folder / "random.sdd"))
    assert Constraints.read(folder / "random.sdd").count() == node.global_model_count()
    assert read_sdd(folder / "random.sdd").tree == read_vtree(folder / "random.vtree")


def test_a_file_of_another_kind_names_its_reader(tmp_path):
    PSDD.compressed("a or b").export(tmp_path / "m.psdd")
    Constraints("a or b").export(tmp_path / "m.sdd")
    readers = {"psdd": load, "sdd": Constraints.read, "vtree": Vtree.read}
    for kind, right in readers.items():
        for wrong in set(readers.values()) - {right}:
            with pytest.raises(FileError, match=f"Open it with {right.__qualname__}"):
                wrong(tmp_path / f"m.{kind}")
    (tmp_path / "m.model").write_bytes(bytes(100))
    with pytest.raises(FileError, match="is damaged"):
        load(tmp_path / "m.model")


def test_an_export_replaces_only_a_vtree_of_its_own(tmp_path):
    def contents():
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    one, other = (Constraints("p -> q or r", vtree=Vtree.right_linear(list(order))) for order in ("pqr", "rpq"))
    one.export(tmp_path / "m.sdd")
    first = contents()
    other.export(tmp_path / "m.sdd")
    assert contents()["m.vtree"] != first["m.vtree"]
    PSDD.compressed(other, other.vtree).export(tmp_path / "m.txt")
    before = contents()
    for name in ("m.sdd", "m.txt", "m.new"):
        with pytest.raises(FileError, match=r"different vtree, used by m\.sdd"):
            one.export(tmp_path / name)
    assert contents() == before
    other.vtree.write(tmp_path / "alone.vtree", other.variables)
    with pytest.raises(FileError, match="different vtree"):
        one.export(tmp_path / "alone.sdd")
    other.export(tmp_path / "alone.sdd")
