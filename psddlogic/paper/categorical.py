"""Expanding a column of several states as one variable. The paper has only Boolean variables.

Such a column has a bit for each state. In a model's tree (`Schema.bit_vtree`) each of those bits is a left leaf of its
own, so the states are never primes of one node and cannot merge. Structures are therefore grown on a tree in which each
column is one subtree, and then rebuilt on the model's tree.
"""

from psddlogic.circuits.builder import CircuitBuilder, unwind
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.queries.transform import prune
from psddlogic.compiler.client import compile_formulas
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.tree import ColumnTree, Tree


def by_columns(compiled: CompiledRules, vtree: ColumnTree | None) -> Circuit:
    """The rules, compiled with a subtree of bits at each leaf of the vtree."""
    schema, support = compiled.schema, compiled.satisfiable_circuit(vtree)
    nodes: list[int | None] = []
    for name in schema.column_vtree(support.tree).nodes:
        bits = () if name is None else schema.bits(schema.index(name))
        nodes += [*bits, *[None] * (len(bits) - 1)] or [None]
    tree = Tree(nodes)
    return support if tree == support.tree else compile_formulas(compiled.rules.conjuncts, tree, compiled.budget)


def on_bit_vtree(circuit: Circuit, schema: Schema) -> Circuit:
    """A structure grown from `by_columns`, rebuilt on the model's tree so that it fits the same distributions."""
    old, new = circuit.tree, schema.bit_vtree(schema.column_vtree(circuit.tree))
    if old == new:
        return circuit
    source, target = CircuitBuilder.of(circuit), CircuitBuilder(new)
    every = map(schema.bits, range(len(schema.columns)))
    columns = {old.parent[old.leaf_of[bits[0]]]: bits for bits in every if len(bits) > 1}
    places, moved = source.places(), list(range(circuit.unit + 1))
    for elements in source.elements[circuit.unit + 1 :]:
        v = places[elements[0][0]]
        if bits := columns.get(v):
            states = ((state, sub) for prime, sub in elements for state in unwind(source.assignments(prime, v)))
            moved.append(_one_hot_chain(target, bits, {bits[-state.bit_length()]: moved[sub] for state, sub in states}))
        else:
            moved.append(target.add([(moved[prime], moved[sub]) for prime, sub in elements]))
    return prune(target.circuit())[0]


def _one_hot_chain(target: CircuitBuilder, bits: range, subs: dict[int, int]) -> int:
    """The node in which exactly one of the bits is set, and `subs[bit]` holds for the variables after them."""
    first = {subs[bit]: bit for bit in sorted(subs, reverse=True)}
    settled = {sub: sub for sub in first}  # The later bits all false, and then the sub.
    undecided = -1  # One of the later bits set.
    for bit in reversed(bits):
        elements = [(literal_of(bit, 0), undecided)] if undecided >= 0 else []
        if bit in subs:
            elements.append((literal_of(bit, 1), settled[subs[bit]]))
        settled = {sub: target.add([(literal_of(bit, 0), node)]) for sub, node in settled.items() if first[sub] < bit}
        if elements:
            undecided = target.add(elements)
    return undecided
