import pickle
import shutil
from xml.etree import ElementTree

import pytest
from oracle import all_bits, names

from psddlogic import PSDD, ArgumentError, Constraints, MissingDependencyError, Mixture, Vtree, search

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
ODD = ["<script>alert(1)</script>", 'a"&amp;b', r"back\N\\slash", "$x^$", "{a|b}:c", "Café"]


def texts(picture):
    root = ElementTree.fromstring(pickle.loads(pickle.dumps(picture)).svg)
    assert not [node for node in root.iter() if node.tag.endswith("script")]
    return ["".join(node.itertext()).strip() for node in root.iter() if node.tag.endswith("}text")]


@pytest.mark.parametrize(
    "what", [pytest.param("circuit", marks=needs_dot), pytest.param("vtree", marks=needs_dot), "marginals"]
)
def test_names_stay_text(what):
    shown = texts(PSDD.compressed(Constraints([], [*ODD, "bell\a"])).draw(what=what))
    assert all(any(text.startswith(name) for text in shown) for name in ODD)


@needs_dot
def test_a_circuit_shows_its_parameters(examples):
    rules = Constraints.read(examples / "courses.rules")
    model = PSDD.compressed(rules, Vtree.from_nested((("L", "K"), ("P", "A")))).fit(
        examples / "courses.csv", smoothing=0
    )
    assert {"0.3", "K: 0.8", "0.4", "A: 0.25", "¬L"} <= set(texts(model.draw()))
    assert {"mixture", "0.75"} <= set(texts(Mixture([model, model], [1, 3]).draw()))
    assert texts(PSDD.compressed(Constraints("not a")).draw()) == ["¬a: 1"]


@needs_dot
def test_large_things_are_summarised():
    wide = PSDD.expanded(Constraints([], names(12)), Vtree.left_linear(names(12)))
    shown = texts(wide.draw())
    assert "2,044 more" in shown and any("4,095 parameters" in text for text in shown) and len(shown) < 300
    assert any(text.endswith(" more") for text in texts(Vtree.right_linear(names(5000)).draw()))


def test_a_search_is_charted(tmp_path):
    picture = search(all_bits(3), candidates=5).draw(tmp_path / "search.png")
    assert "5 candidates scored, 0 skipped" in texts(picture)
    assert (tmp_path / "search.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ArgumentError, match="svg"):
        picture.save(tmp_path / "search.bmp")


def test_without_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingDependencyError, match="Install Graphviz"):
        Vtree.balanced(names(3)).draw(tmp_path / "vtree.svg")
    Vtree.balanced(names(3)).draw(tmp_path / "vtree.dot")
    assert [path.name for path in tmp_path.iterdir()] == ["vtree.dot"]
