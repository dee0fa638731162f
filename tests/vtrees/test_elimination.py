import random

import numpy as np
import pytest
from oracle import names

from psddlogic import Vtree
from psddlogic.vtrees.elimination import elimination_vtree, interaction_graph, min_fill_order, vtree_of_order
from psddlogic.vtrees.sifting import EliminationTree


def random_scopes(seed, n=30):
    rng = random.Random(seed)
    return [rng.sample(range(n), rng.randint(1, 4)) for _ in range(rng.randint(0, 40))]


def decides_before_it_splits(vtree, scope):
    """Whether each node that separates the scope's variables has a leaf on its left."""
    wanted = {f"x{v + 1}" for v in scope}
    return all(
        vtree.nodes[left] is not None or not (wanted & set(vtree.below(left)) and wanted & set(vtree.below(right)))
        for left, right in zip(vtree.left, vtree.right, strict=True)
        if left >= 0
    )


@pytest.mark.parametrize("seed", range(20))
def test_elimination_and_sifted_trees_keep_each_scope_on_one_path(seed):
    scopes = random_scopes(seed)
    masks = [sum(1 << v for v in scope) for scope in scopes]
    graph = interaction_graph(30, masks)
    edges = [[2 * u for u in range(30) if around >> u & 1] for around in graph]
    arrays = np.cumsum([0, *map(len, edges)]), np.array([edge for own in edges for edge in own], np.int64)
    search = EliminationTree(arrays, np.array(min_fill_order(graph)))
    search.sift(1)
    sifted = search.order.tolist()
    assert np.isclose(search.cost, EliminationTree(arrays, search.order).cost)
    for vtree in elimination_vtree(names(30), scopes), vtree_of_order(names(30), graph, sifted):
        assert sorted(vtree.leaves) == sorted(names(30))
        assert all(decides_before_it_splits(vtree, scope) for scope in scopes)


def test_a_star_has_its_centre_near_the_top_and_a_clique_keeps_its_order():
    assert elimination_vtree("abcde", [(2, v) for v in (0, 1, 3, 4)]).leaves.index("c") < 2
    assert elimination_vtree(names(60), [range(60)]) == Vtree.right_linear(names(60))._tree
