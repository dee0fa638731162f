import itertools
import math

import numpy as np
import pytest
from oracle import all_bits, all_rows, holds, joint, names, random_circuit, random_formula, random_tree

from psddlogic.api.constraints import Constraints
from psddlogic.api.vtree import Vtree
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.validation import is_well_formed
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.child import recoding
from psddlogic.compiler.child.conjunction import conjoin
from psddlogic.compiler.child.manager import Manager
from psddlogic.compiler.child.normalisation import circuit_arrays
from psddlogic.compiler.child.records import Recipe
from psddlogic.compiler.client import compile_formulas, find_fault, is_satisfiable, primes_overlap
from psddlogic.compiler.decompile import formula_of
from psddlogic.compiler.trials import Trials
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import elimination_vtree
from psddlogic.vtrees.tree import Tree

BUDGET = Budget()


def bit(number):
    return Formula.of("bit", data=number)


def random_case(seed, most=7):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, most + 1))
    schema = Schema.boolean(names(n))
    formulas = [schema.lower(random_formula(rng, names(n))) for _ in range(rng.integers(1, 3))]
    truth = np.array([all(holds(formula, row) for formula in formulas) for row in all_bits(n)])
    return rng, formulas, random_tree(rng, n), truth


def paths(circuit):
    """For each row, the number of ways in which the circuit accepts it."""
    return joint(circuit, np.zeros(circuit.n_elements))


def models(circuit):
    counts = [1] * (circuit.unit + 1)
    elements = list(zip(circuit.prime.tolist(), circuit.sub.tolist(), strict=True))
    for node in range(circuit.unit + 1, circuit.n_nodes):
        counts.append(sum(counts[p] * counts[s] for p, s in elements[slice(*circuit.start[node : node + 2])]))
    return counts[-1]


def arrays(circuit):
    return circuit.start.tolist(), circuit.prime.tolist(), circuit.sub.tolist()


@pytest.mark.parametrize("seed", range(80))
def test_a_compiled_circuit_accepts_each_model_once(seed):
    _, formulas, tree, truth = random_case(seed)
    circuit = compile_formulas(formulas, tree, BUDGET)
    assert paths(circuit).tolist() == truth.tolist()
    assert is_satisfiable(formulas, tree, BUDGET) == truth.any()
    assert find_fault(circuit, formulas, BUDGET) is None


@pytest.mark.parametrize("seed", range(20))
def test_equivalent_formulas_give_the_same_arrays(seed):
    rng, formulas, tree, truth = random_case(seed, most=5)
    clauses = [
        Formula.of("or", *(Formula.of("not", bit(b)) if value else bit(b) for b, value in enumerate(row)))
        for row in rng.permutation(all_bits(len(tree.leaves))[~truth])
    ]
    assert arrays(compile_formulas(clauses, tree, BUDGET)) == arrays(compile_formulas(formulas, tree, BUDGET))


@pytest.mark.parametrize("seed", range(10))
def test_counts_of_repeated_and_constant_arguments(seed):
    rng = np.random.default_rng(seed)
    pool = [*map(bit, range(5)), Formula.of("and"), Formula.of("or"), Formula.of("xor", bit(0), bit(3))]
    args, tree = [pool[i] for i in rng.integers(len(pool), size=seed)], random_tree(rng, 5)
    for least in range(-1, seed + 2):
        for most in range(least - 1, seed + 2):
            formula = Formula.of("count", *args, data=(least, most))
            expected = [holds(formula, row) for row in all_bits(5)]
            assert paths(compile_formulas([formula], tree, BUDGET)).tolist() == expected


@pytest.mark.parametrize("shape", [Vtree.right_linear, Vtree.balanced])
def test_half_of_two_hundred(shape):
    tree = Schema.boolean(names(200)).bit_vtree(shape(names(200))._tree)
    formula = Formula.of("count", *map(bit, range(200)), data=(100, 100))
    assert models(compile_formulas([formula], tree, BUDGET)) == math.comb(200, 100)


@pytest.mark.parametrize("shape", [Vtree.right_linear, Vtree.left_linear])
def test_five_thousand_variables_on_a_linear_vtree(shape):
    n = 5000
    tree = Schema.boolean(names(n)).bit_vtree(shape(names(n))._tree)
    chain = [Formula.of("or", Formula.of("not", bit(b)), bit(b + 1)) for b in range(n - 1)]
    few = Formula.of("count", *map(bit, range(n)), data=(0, 2))
    assert models(compile_formulas(chain, tree, BUDGET)) == n + 1
    circuit = compile_formulas([*chain, few], tree, BUDGET)
    assert models(circuit) == 3
    assert find_fault(circuit, chain, BUDGET).kind == "lost"


def test_a_formula_nested_thousands_deep():
    builder = FormulaBuilder()
    bits = [builder.add("bit", data=b) for b in range(6)]
    gate = bits[0]
    for depth in range(6000):
        gate = builder.add(("xor", "or", "xor", "and", "xor")[depth % 5], [gate, bits[depth % 6]])
    formula = builder.build(gate)
    circuit = compile_formulas([formula], random_tree(np.random.default_rng(0), 6), BUDGET)
    assert paths(circuit).tolist() == [holds(formula, row) for row in all_bits(6)]


def test_zero_variables():
    for formulas, count in ([], 1), ([Formula.of("and")], 1), ([Formula.of("or")], 0):
        circuit = compile_formulas(formulas, Tree(()), BUDGET)
        assert models(circuit) == count
        assert find_fault(circuit, formulas, BUDGET) is None


@pytest.mark.parametrize("seed", range(60))
def test_added_and_lost_models_are_found(seed):
    rng, formulas, tree, truth = random_case(seed)
    rows, changed = all_bits(len(tree.leaves)), truth.copy()
    if truth.any():
        assert find_fault(random_circuit(rng, tree, rows[truth])[0], formulas, BUDGET) is None
    row = rng.integers(len(rows))
    changed[row] ^= True
    if changed.any():
        fault = find_fault(random_circuit(rng, tree, rows[changed])[0], formulas, BUDGET)
        assert (fault.kind, fault.bits.tolist()) == ("lost" if truth[row] else "added", rows[row].tolist())


@pytest.mark.parametrize("seed", range(60))
def test_a_repeated_element_is_an_overlap(seed):
    rng = np.random.default_rng(seed)
    rows = all_bits(5)[rng.random(32) < 0.5]
    circuit, _ = random_circuit(rng, random_tree(rng, 5), rows)
    e = rng.integers(circuit.n_elements)
    prime, sub = (np.insert(side, e, side[e]) for side in (circuit.prime, circuit.sub))
    doubled = Circuit(circuit.tree, circuit.start + (circuit.start > e), prime, sub)
    fault = find_fault(doubled, None, BUDGET)
    assert (fault.kind, fault.node) == ("overlap", circuit.owners()[e])
    assert paths(doubled)[all_bits(5).tolist().index(fault.bits.tolist())] == 2


def two_bit_circuit(*sums):
    pairs = np.array([element for node in sums for element in node], np.int32).reshape(-1, 2)
    return Circuit(Tree([0, 1, None]), np.cumsum([0] * 6 + [*map(len, sums)]), *pairs.T.copy())


def test_primes_may_overlap_where_elements_do_not():
    assert find_fault(two_bit_circuit([(1, 2), (1, 3)]), [bit(0)], BUDGET) is None


@pytest.mark.parametrize(
    "sums",
    [
        [],
        [[(2, 0)]],
        [[(0, 1)]],
        [[(0, 4)]],
        [[(4, 4)]],
        [[(0, 5)]],
        [[(0, 99)]],
        [[(-1, 2)]],
        [[], [(0, 5)]],
        [[(0, 4), (2, 4)], [(5, 2)]],
        [[(0, 2)], [(5, 4)]],
    ],
)
def test_malformed_circuits(sums):
    assert find_fault(two_bit_circuit(*sums), [], BUDGET).kind == "malformed"


def test_overlapping_primes_are_listed():
    circuit = two_bit_circuit([(0, 4), (1, 4)], [(5, 2), (1, 3)])
    assert primes_overlap(circuit, BUDGET).tolist() == [False] * 6 + [True]


@pytest.mark.parametrize("seed", range(40))
def test_a_changed_child_is_malformed_unless_it_has_the_same_variables(seed):
    rng = np.random.default_rng(seed)
    circuit, _ = random_circuit(rng, random_tree(rng, 5), all_bits(5)[rng.random(32) < 0.5])
    scopes = [{literal // 2} for literal in range(circuit.unit)] + [set()]
    for first in circuit.start[circuit.unit + 1 : -1]:
        scopes.append(scopes[circuit.prime[first]] | scopes[circuit.sub[first]])
    for e in range(circuit.n_elements):
        sides, side = [circuit.prime.copy(), circuit.sub.copy()], rng.integers(2)
        old, sides[side][e] = sides[side][e], (new := rng.integers(circuit.owners()[e]))
        same = scopes[new] == scopes[old] and (new < circuit.unit or circuit.sub[e] != circuit.unit or side == 1)
        assert is_well_formed(Circuit(circuit.tree, circuit.start, *sides)) == same


def random_clauses(rng, n):
    """Clauses, implications of conjunctions and small counts, which can all be compiled from the top down."""

    def literals(most):
        return [bit(int(b)) if rng.random() < 0.5 else Formula.of("not", bit(int(b))) for b in rng.choice(n, most)]

    makers = [
        lambda: Formula.of("or", *literals(rng.integers(2, 6))),
        lambda: Formula.of("not", Formula.of("and", *literals(3))),
        lambda: Formula.of("or", *literals(2), Formula.of("and", *literals(2))),
        lambda: Formula.of("count", *literals(3), data=(int(rng.integers(2)), 1)),
        lambda: literals(1)[0],
    ]
    return [makers[i]() for i in rng.choice(5, rng.integers(1, 9), p=[0.4, 0.2, 0.2, 0.15, 0.05])]


@pytest.mark.parametrize("seed", range(80))
def test_clauses_on_an_elimination_tree(seed):
    rng = np.random.default_rng(seed)
    formulas = random_clauses(rng, 9)
    tree = Schema.boolean(names(9)).bit_vtree(elimination_vtree(names(9), [formula.bits() for formula in formulas]))
    circuit = compile_formulas(formulas, tree, BUDGET)
    assert paths(circuit).tolist() == [all(holds(formula, row) for formula in formulas) for row in all_bits(9)]
    # A parity gate is no clause, so this goes from the bottom up.
    assert arrays(circuit) == arrays(compile_formulas([Formula.of("xor", f) for f in formulas], tree, BUDGET))


def test_eight_queens():
    cells = list(itertools.product(range(8), repeat=2))
    formulas = [Formula.of("or", *map(bit, range(8 * row, 8 * row + 8))) for row in range(8)] + [
        Formula.of("not", Formula.of("and", bit(8 * a + b), bit(8 * c + d)))
        for (a, b), (c, d) in itertools.combinations(cells, 2)
        if a == c or b == d or abs(a - c) == abs(b - d)
    ]
    assert models(compile_formulas(formulas, Tree([*range(64), *[None] * 63]), BUDGET)) == 92


@pytest.mark.parametrize("seed", range(30))
def test_a_circuit_turns_back_into_its_formula(seed):
    rng, _, tree, truth = random_case(seed)
    n = len(tree.leaves)
    truth[0] = True
    formula = formula_of(random_circuit(rng, tree, all_bits(n)[truth])[0], names(n))
    assert [holds(formula, row) for row in all_rows(names(n))] == truth.tolist()


def test_recoding_wide_columns_changes_no_circuit(monkeypatch):
    recoded = 0
    monkeypatch.setattr(recoding, "WIDE", 1)
    for seed in range(150):
        rng = np.random.default_rng(seed)
        atoms = [f"{name} {rng.choice(['<', '>=', '==', '!='])} {rng.integers(6)}" for name in "xyz" * 4]
        atoms += ['k in {"p", "q"}', 'k == "r"', "blank(y)", "a", "b"]
        shapes = ["{} -> {} or {}", "{} or {} and {}", "{} xor {} or {}", "at_most(2, {}, {}, {})"]
        rules = Constraints([rng.choice(shapes).format(*rng.choice(atoms, 3)) for _ in range(rng.integers(1, 8))])
        tree = rules._compiled.schema.bit_vtree(Vtree.random(rules.variables, seed=rng)._tree)
        formulas = [formula.gates for formula in rules._compiled.rules.conjuncts.formulas]
        monkeypatch.setattr(recoding, "FEWEST_GATES", seed % 3)
        recoded += bool(recoding.wide_columns(formulas, tree))
        manager = Manager(tree)
        made = circuit_arrays(manager, conjoin(manager, Recipe(formulas)))
        assert tuple(map(list, made)) == arrays(compile_formulas(rules._compiled.rules.conjuncts, tree, BUDGET))
    assert recoded > 100


@pytest.mark.parametrize(
    ("rule", "count"), [("x > {0} -> y > {0}", 201 * 202 // 2), ('x == "a{0}" -> y == "b{0}"', 200 + 201)]
)
def test_work_on_wide_columns_is_proportional_to_the_circuit(rule, count):
    rules = Constraints([rule.format(i) for i in range(200)])
    tree = rules._compiled.schema.bit_vtree(Vtree.right_linear(["x", "y"])._tree)
    attempt = Trials(rules._compiled.rules.conjuncts, BUDGET).attempt(tree, 10**6)
    assert models(attempt.circuit()) == count and attempt.work < 8 * attempt.size
