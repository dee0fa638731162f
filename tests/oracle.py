"""Brute-force references, and random formulas and circuits to hold against them."""

import itertools
import operator

import numpy as np

from psddlogic.api.vtree import Vtree
from psddlogic.circuits.circuit import Circuit
from psddlogic.logic.formula import FormulaBuilder
from psddlogic.logic.schema import Schema

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MEANINGS = {
    "var": lambda args, data, row: bool(row[data]),
    "bit": lambda args, data, row: bool(row[data]),
    "blank": lambda args, data, row: row[data] is None,
    "in": lambda args, data, row: row[data[0]] in data[1],
    "compare": lambda args, data, row: row[data[0]] is not None and RELATIONS[data[1]](row[data[0]], data[2]),
    "not": lambda args, data, row: not args[0],
    "and": lambda args, data, row: all(args),
    "or": lambda args, data, row: any(args),
    "xor": lambda args, data, row: sum(args) % 2 == 1,
    "equivalent": lambda args, data, row: len(set(args)) < 2,
    "implies": lambda args, data, row: not args[0] or args[1],
    "ite": lambda args, data, row: args[1] if args[0] else args[2],
    "count": lambda args, data, row: data[0] <= sum(args) <= data[1],
}


def holds(formula, row):
    """The truth of a formula in a dict of values (None is blank), or of one over bits in a sequence."""
    values = []
    for op, args, data in formula.gates:
        values.append(MEANINGS[op]([values[arg] for arg in args], data, row))
    return values[-1]


def names(n):
    return [f"x{i + 1}" for i in range(n)]


def all_bits(n):
    return np.array(list(itertools.product((0, 1), repeat=n)), np.int8).reshape(2**n, n)


def all_rows(variables):
    return [dict(zip(variables, row, strict=True)) for row in all_bits(len(variables)).astype(bool).tolist()]


def random_formula(rng, variables, gates=6):
    """A formula over Boolean variables that may use any connective."""
    builder = FormulaBuilder()
    parts = [builder.add("var", data=name) for name in variables]
    for _ in range(gates):
        op = str(rng.choice(["not", "and", "or", "or", "xor", "equivalent", "implies", "ite", "count"]))
        arity = {"not": 1, "implies": 2, "ite": 3}.get(op) or int(rng.integers(2, 5))
        args = [parts[-1], *(parts[i] for i in rng.integers(len(parts), size=arity - 1))]
        bounds = tuple(sorted(rng.integers(arity + 1, size=2).tolist())) if op == "count" else None
        parts.append(builder.add(op, rng.permutation(args).tolist(), bounds))
    return builder.build(parts[-1])


def random_tree(rng, n):
    return Schema.boolean(names(n)).bit_vtree(Vtree.random(names(n), seed=rng)._tree)


def random_circuit(rng, tree, models):
    """A partly compressed, partly shared circuit whose models are the given rows of bits, with parameters."""
    unit = 2 * len(tree.leaves)
    nodes, shared = [[] for _ in range(unit + 1)], {}

    def build(v, rows):
        if (v, rows) in shared and rng.random() < 0.5:
            return shared[v, rows]
        if tree.nodes[v] is not None:
            elements = [(2 * tree.nodes[v] + row[0], unit) for row in sorted(rows)]
            if len(rows) == 1 and v != tree.root:
                return elements[0][0]
        else:
            split, subs, groups = len(tree.below(tree.left[v])), {}, {}
            for row in sorted(rows):
                subs.setdefault(row[:split], set()).add(row[split:])
            for prime, sub in subs.items():
                groups.setdefault((frozenset(sub), rng.integers(2)), set()).add(prime)
            elements = [
                (build(tree.left[v], frozenset(primes)), build(tree.right[v], sub))
                for (sub, _), primes in groups.items()
            ]
        nodes.append(elements)
        shared[v, rows] = len(nodes) - 1
        return len(nodes) - 1

    build(tree.root, frozenset(tuple(int(row[bit]) for bit in tree.leaves) for row in models))
    pairs = np.array([element for node in nodes for element in node], np.int32).reshape(-1, 2)
    circuit = Circuit(tree, np.cumsum([0, *map(len, nodes)]), pairs[:, 0].copy(), pairs[:, 1].copy())
    return circuit, np.log(np.concatenate([rng.dirichlet(np.ones(len(node))) for node in nodes]))


def joint(circuit, log_theta):
    """The probability of each row of `all_bits`, by the definition."""
    bits = all_bits(circuit.n_bits)
    values = [bits[:, literal // 2] == literal % 2 for literal in range(circuit.unit)] + [np.ones(len(bits))]
    for node in range(circuit.unit + 1, circuit.n_nodes):
        terms = (
            np.exp(log_theta[e]) * values[circuit.prime[e]] * values[circuit.sub[e]]
            for e in range(circuit.start[node], circuit.start[node + 1])
        )
        values.append(sum(terms, np.zeros(len(bits))))
    return values[-1]
