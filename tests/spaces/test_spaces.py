import itertools
import math
import pickle
import random

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sympy import symbols

from psddlogic import (
    PSDD,
    ArgumentError,
    Budget,
    BudgetError,
    Constraints,
    DataError,
    RuleError,
    UnsatisfiableError,
    learn,
    load,
)
from psddlogic.spaces import hierarchy, prerequisites, rankings, simple_paths, subsets

ODD = [1, "1", "1 (2)", "", " ", "a--b", "a", "b--a", "`", "and", (0, 1), 2.5, "Café\n", "A"]


def objects(space):
    return space.decode(list(space.models()))


def grid(n):
    return simple_paths(nx.grid_2d_graph(n, n), (0, 0), (n - 1, n - 1))


def powerset(items):
    return [frozenset(chosen) for k in range(len(items) + 1) for chosen in itertools.combinations(items, k)]


@pytest.mark.parametrize(("n", "count"), [(4, 184), (5, 8512), (6, 1262816), (7, 575780564), (8, 789360053252)])
def test_paths_across_a_grid(n, count):
    assert grid(n).count() == count


def test_known_counts():
    assert rankings(range(10)).count() == math.factorial(10)
    assert subsets(range(200), 100).count() == math.comb(200, 100)
    assert [subsets([], 0).count(), subsets(["a"], 0).count(), rankings(["a"]).count()] == [1, 1, 1]


@pytest.mark.parametrize("seed", range(60))
def test_paths_are_those_of_networkx(seed):
    rng = random.Random(seed)
    graph = nx.gnp_random_graph(rng.randint(2, 8), rng.uniform(0.3, 0.6), seed=seed, directed=seed % 2 == 1)
    graph.add_edge(0, 0)
    graph = nx.relabel_nodes(graph, dict(enumerate(rng.sample(ODD, len(graph)))))
    source, target = rng.sample(list(graph), 2)
    expected = list(nx.all_simple_paths(graph, source, target))
    if not expected:
        with pytest.raises(UnsatisfiableError, match="no path"):
            simple_paths(graph, source, target)
        return
    space = simple_paths(graph, source, target)
    assert sorted(objects(space), key=repr) == sorted(expected, key=repr)
    assert space.decode(space.encode(expected)) == expected
    compiled = Constraints(space._compiled.rules.formulas, space.variables, vtree=space.vtree)._compiled.circuit()
    for name in "start", "prime", "sub":
        assert getattr(compiled, name).tolist() == getattr(space._compiled.circuit(), name).tolist()


def test_branches_that_lead_nowhere_cost_nothing():
    graph = nx.complete_graph(40)
    graph.add_edges_from([(0, "s"), ("s", "t"), (0, "t")])
    assert sorted(objects(simple_paths(graph, "s", "t")), key=len) == [["s", "t"], ["s", 0, "t"]]


def test_check_blames_a_node_or_else_the_cycle():
    space = grid(3)
    table = space.encode([[(0, 0), (0, 1), (0, 2), (1, 2), (2, 2)]] * 2)
    table.loc[0, space.variable((1, 2), (2, 2))] = False
    for step in itertools.pairwise([(1, 0), (1, 1), (2, 1), (2, 0), (1, 0)]):
        table.loc[1, space.variable(*step)] = True
    assert space.check(table).violations[["row", "rule"]].to_numpy().tolist() == [
        [0, "pass through or avoid (1, 2)"],
        [0, "end at (2, 2)"],
        [1, "no separate cycle"],
    ]
    for row in 0, 1:
        with pytest.raises(DataError, match="not one simple path"):
            space.decode(table.iloc[[row]])


def test_decode_accepts_exactly_the_valid_rows():
    diamond = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)])
    for space in simple_paths(diamond, 0, 3), simple_paths(nx.complete_graph(3, nx.DiGraph), 0, 2), rankings([1, 2, 3]):
        rows = np.array(list(itertools.product((0, 1), repeat=len(space.variables))))
        for row, status in zip(rows, space.check(rows).status, strict=True):
            if status == "valid":
                assert space.encode(space.decode(row[None])).to_numpy().tolist() == [row.tolist()]
            else:
                with pytest.raises(DataError, match="Cannot decode"):
                    space.decode(row[None])


@pytest.mark.parametrize("seed", range(10))
def test_sets_closed_under_a_graph(seed):
    graph = nx.relabel_nodes(nx.gnp_random_graph(7, 0.2, seed=seed, directed=True), dict(enumerate(ODD[seed % 7 :])))
    expected = {chosen for chosen in powerset(list(graph)) if all(u in chosen for u, v in graph.edges if v in chosen)}
    for space in prerequisites(graph), hierarchy(graph), hierarchy(nx.to_dict_of_lists(graph)):
        assert set(objects(space)) == expected


A, B, C = symbols("A B C")


@pytest.mark.parametrize(
    "requirement",
    [
        ["A", ["B", "C"]],
        {"and": ["A", {"or": ["B", "C"]}]},
        {"any": [["A", "B"], ["A", "C"]]},
        ("and", "A", ("or", "B", "C")),
        "A and (B or C)",
        A & (B | C),
        ["A", B | C],
    ],
)
def test_ways_to_write_a_requirement(requirement):
    space = prerequisites({"CS-201": requirement, "Data and Society": "CS-201", "X": "Data and Society", "A": None})
    expected = {
        chosen
        for chosen in powerset(["A", "B", "C", "CS-201", "Data and Society", "X"])
        if ("CS-201" not in chosen or ("A" in chosen and chosen & {"B", "C"}))
        and ("Data and Society" not in chosen or "CS-201" in chosen)
        and ("X" not in chosen or "Data and Society" in chosen)
    }
    assert set(objects(space)) == expected
    assert space.check(space.encode([{"CS-201", "A"}])).violations["rule"].tolist() == ["CS-201"]


def test_a_requirement_may_mention_other_columns():
    space = prerequisites({"thesis": "methods and year >= 3", 7: [8], "free": []})
    assert space.variables == ("thesis", "7", "free", "methods", "8", "year")
    assert space.count() == 5 * 3 * 2


def test_partial_rankings_have_missing_cells():
    space = rankings(["x", "y", "z", "w"])
    table = space.encode([["y", None, None, "x"], {"w": 2, "x": np.nan}, {"x": 4.0, "y": 3, "z": 2, "w": 1}])
    assert space.decode(table) == [("y", None, None, "x"), (None, "w", None, None), ("w", "z", "y", "x")]
    assert np.exp(PSDD.compressed(space).log_prob(table)) * 24 == pytest.approx([2, 6, 1])


def test_formulas_about_objects():
    space = rankings(ODD[:4])
    ordered = space & space.before("1", 1) & f"`{space.variable('', 4)}`"
    assert set(objects(ordered)) == {
        order for order in itertools.permutations(ODD[:4]) if order.index("1") < order.index(1) and order[3] == ""
    }
    paths = grid(4)
    assert sorted(objects(paths & ~paths.visits((1, 2)))) == sorted(p for p in objects(paths) if (1, 2) not in p)
    both = subsets(list("abcd"), 2) & prerequisites({"a": "b"})
    assert set(objects(both)) == set(map(frozenset, ["ab", "bc", "bd", "cd"]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: grid(3),
        lambda: rankings(ODD[:4]),
        lambda: subsets(ODD, 3),
        lambda: hierarchy({"animal": ["cat", "dog"], "dog": ["pug"]}),
    ],
)
def test_a_space_goes_through_the_whole_job(make, tmp_path):
    space = make()
    things = space.decode(space.sample(60, seed=0))
    wider = pickle.loads(pickle.dumps('weather != "snow"' & space))
    table = wider.encode(things).assign(weather=["sun", "rain"] * 30)
    assert wider.check(table).ok
    assert wider.decode(table) == things
    learn(table, wider).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.verify(wider)
    assert space.check(space.encode(space.decode(model.sample(50, seed=1)))).ok


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: subsets("abc", 1), ArgumentError, "list of items"),
        (lambda: subsets([1, 2], 3), ArgumentError, "no subset"),
        (lambda: subsets([1, 1], 1), ArgumentError, "more than once"),
        (lambda: subsets([[1]], 1), ArgumentError, "hashable"),
        (lambda: subsets(["apple"], 1).encode([["aple"]]), DataError, "Object 0: .*Did you mean 'apple'"),
        (lambda: subsets(["a"], 1).encode(["a"]), DataError, "put it in a list"),
        (lambda: subsets(["a"], 1).encode([{"a": False}]), DataError, "not a dict"),
        (lambda: subsets(["a"], 1).encode(pd.DataFrame({"a": [1]})), DataError, "not a DataFrame"),
        (lambda: subsets(["a", "b"], 1).decode([{"a": None, "b": 1}]), DataError, "'a' is missing"),
        (lambda: rankings([]), ArgumentError, "at least one"),
        (lambda: rankings([1, 2]).encode([[1]]), DataError, "2 places, not 1"),
        (lambda: rankings([1, 2]).encode([[1, 1]]), DataError, "two places"),
        (lambda: rankings([1, 2]).encode([{1, 2}]), DataError, "no order"),
        (lambda: rankings([1, 2]).encode([{1: 1, 2: 1}]), DataError, "share a place"),
        (lambda: rankings([1, 2]).encode([{1: 0, 2: 1}]), DataError, "from 1 to 2"),
        (lambda: prerequisites(nx.path_graph(2)), ArgumentError, "directed"),
        (lambda: prerequisites({"a": "b and"}), RuleError, "requirement of 'a'"),
        (lambda: prerequisites({"a": {"either": ["b"]}}), RuleError, "keys"),
        (lambda: prerequisites({"a": {"or": []}}), RuleError, "empty"),
        (lambda: prerequisites({"a": True}), RuleError, "bool"),
        (lambda: hierarchy({"a": "bc"}), ArgumentError, "list of labels"),
        (lambda: simple_paths(nx.MultiGraph([(0, 1)]), 0, 1), ArgumentError, "MultiGraph"),
        (lambda: simple_paths(nx.path_graph(2), 0, 5), ArgumentError, "no node 5"),
        (lambda: simple_paths(nx.path_graph(2), 0, 0), ArgumentError, "differ"),
        (lambda: simple_paths(nx.complete_graph(30), 0, 1, budget=Budget(memory=1e7)), BudgetError, "memory="),
        (lambda: grid(2).encode([[(0, 0), (1, 1)]]), DataError, "no edge"),
        (lambda: grid(2).encode([[(0, 0), (0, 1)]]), DataError, r"to \(1, 1\)"),
        (lambda: grid(2).encode([[(0, 0), (0, 1), (0, 0), (1, 0), (1, 1)]]), DataError, "twice"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_learned_model_of_film_rankings_beats_independent_places(shared_data):
    places = pd.read_csv(shared_data / "tables" / "StarWars.csv", encoding="latin-1", header=1).iloc[:, 9:15].dropna()
    space = rankings(places.columns)
    table = space.encode(places.to_dict("records")).sample(frac=1, random_state=0)
    train, test = table[:600], table[600:]
    # The baseline weighs each film and place on its own, renormalised over the rankings and fitted by likelihood.
    everything = space.encode(itertools.permutations(places.columns)).to_numpy(float)
    weights, wanted = np.zeros(36), (train.sum().to_numpy() + 1 / 6) / (len(train) + 1)
    for _ in range(3000):
        chances = np.exp(everything @ weights)
        weights += wanted - chances @ everything / chances.sum()
    independent = (test.to_numpy(float) @ weights).mean() - np.log(np.exp(everything @ weights).sum())
    learned = learn(train, space).log_prob(test).mean()
    assert learned > independent > -math.log(720)


def test_an_item_that_is_a_set_has_the_same_name_in_every_run():
    space = subsets([frozenset("fedcba"), (1, frozenset("zyx")), (2,)], 1)
    assert space.variables == ("{'a', 'b', 'c', 'd', 'e', 'f'}", "(1, {'x', 'y', 'z'})", "(2,)")


def test_a_budget_on_either_side_is_kept():
    space, patient = subsets(["a", "b"], 1), Constraints("a", budget=Budget(seconds=600))
    assert (space & patient)._compiled.budget == (patient & space)._compiled.budget == patient._compiled.budget
