"""Each parameter as Pr(prime | context), in the rule language (Kisa et al., corollary 1)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from psddlogic.circuits.builder import CircuitBuilder, Recursion, unwind
from psddlogic.circuits.literals import bit_of, truth_of
from psddlogic.compiler.client import primes_overlap
from psddlogic.logic.events import literal_texts, states_text
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution

MAX_TEXT = 200  # A longer formula gets a name.

Conjuncts: TypeAlias = tuple[int | str, ...]  # Of literals, names and bracketed disjunctions.


def contexts(model: Distribution) -> pd.DataFrame:
    """A row for each element that has siblings and for each true terminal."""
    model.require_listable("The contexts")
    definitions: dict[str, str] = {}
    rows = [
        (index, *row)
        for index, component in enumerate(model.components)
        if model.schema.names
        for row in _Describer(component, model, definitions).parameters()
    ]
    table = pd.DataFrame(rows, columns=["component", "node", "prime", "context", "probability", "text"])
    table = table.drop(columns="component") if len(model.components) == 1 else table
    table.attrs["definitions"] = definitions
    return table


def _is_bracketed(terms: Conjuncts) -> bool:
    return len(terms) == 1 and str(terms[0]).startswith("(")


class ElementTexts:
    """Gives the prime and the sub of an element of a PSDD in the rule language. The work waits for the first call."""

    def __init__(self, model: Distribution) -> None:
        self._model = model

    @cached_property
    def _describer(self) -> _Describer:
        return _Describer(self._model.components[0], self._model, None)

    def __call__(self, node: int, position: int) -> tuple[str, str]:
        return self._describer.element(node, position)


class _Describer:
    """A long formula gets a name in `definitions`, or without them is cut short."""

    def __init__(self, component: Component, model: Distribution, definitions: dict[str, str] | None) -> None:
        compiled = model.compiled
        self._component, self._schema, self._definitions = component, compiled.schema, definitions
        self._diagram = diagram = CircuitBuilder.of(component.circuit)
        self._literals = literal_texts(compiled.schema)
        self._overlapping = primes_overlap(component.circuit, compiled.budget)
        self._formulas: dict[int, Conjuncts] = {literal: (literal,) for literal in range(diagram.unit)}
        self._formulas[diagram.unit] = ()
        for node, (count, v) in enumerate(zip(diagram.counts(), diagram.places(), strict=True)):
            if node > diagram.unit and count >> diagram.tree.width(v):
                self._formulas[node] = ()
        self._states = {} if model.is_plain else self._states_of_nodes()
        self._texts: dict[tuple[int, frozenset[int]], Conjuncts] = {}

    def _states_of_nodes(self) -> dict[int, tuple[int, frozenset[int]]]:
        """For each node on the bits of one column of several, that column and the states that the node allows."""
        schema, found = self._schema, {}
        for literal in range(self._diagram.unit):
            if schema.is_one_hot(index := schema.owners[bit := bit_of(literal)]):
                found[literal] = index, frozenset([bit - schema.first_bits[index]] * truth_of(literal))
        for node, elements in enumerate(self._diagram.elements):
            children = [child for element in elements for child in element]
            if children and all(child in found for child in children):
                columns, states = zip(*map(found.__getitem__, children), strict=True)
                if len(set(columns)) == 1:
                    found[node] = columns[0], frozenset().union(*states)
        return found

    def _among(self, index: int, states: frozenset[int]) -> Conjuncts:
        """That a column is in one of some states, as ranges or a set."""
        if (index, states) not in self._texts:
            text = states_text(self._schema.columns[index], sorted(states))
            self._texts[index, states] = self._either([(f"({text})" if " or " in text else text,)], "formula")
        return self._texts[index, states]

    def parameters(self) -> Iterator[tuple[Any, ...]]:
        """Node, prime, context, probability and sentence, from the root down."""
        diagram, circuit = self._diagram, self._component.circuit
        theta = np.exp(self._component.log_theta).tolist()
        ways: dict[int, list[Conjuncts]] = {circuit.root: [()]}
        for node in range(circuit.root, circuit.unit, -1):
            context, elements = self._either(ways.pop(node), "context"), diagram.elements[node]
            cases = [self._case(node, *element) for element in elements] if len(elements) > 1 else [()]
            leading: dict[int, list[Conjuncts]] = {}
            for position, (element, case) in enumerate(zip(elements, cases, strict=True)):
                if len(elements) > 1 and (diagram.is_decision(node) or truth_of(element[0])):
                    prime, given, chance = (
                        self._text(case),
                        self._text(context),
                        theta[circuit.start[node] + position],
                    )
                    sentence = f"Pr({prime} given {given})" if context else f"Pr({prime})"
                    yield node, prime, given, chance, f"{sentence} = {chance:.4g}"
                for child in element:
                    if child > circuit.unit:
                        leading.setdefault(child, []).append(case)
            for child, reaching in leading.items():
                step = () if len(reaching) == len(elements) else self._either(reaching, "formula")
                ways.setdefault(child, []).append(context + step)

    def element(self, node: int, position: int) -> tuple[str, str]:
        """The prime and the sub of one element."""
        prime, sub = map(self._formula, self._diagram.elements[node][position])
        texts = [self._text(part)[1:-1] if _is_bracketed(part) else self._text(part) for part in (prime, sub)]
        return texts[0], texts[1]

    def _case(self, node: int, prime: int, sub: int) -> Conjuncts:
        """What picks an element. Where primes overlap, that takes the sub as well."""
        if node in self._states:
            return self._among(self._states[node][0], self._states[prime][1] | self._states[sub][1])
        return self._formula(prime) + (self._formula(sub) if self._overlapping[node] else ())

    def _formula(self, node: int) -> Conjuncts:
        return self._formulas[node] if node in self._formulas else unwind(self._spell(node))

    def _spell(self, node: int) -> Recursion[Conjuncts]:
        if node not in self._formulas and node in self._states and self._states[node][1]:
            self._formulas[node] = self._among(*self._states[node])
        if node not in self._formulas:
            cases = []
            for prime, sub in self._diagram.elements[node]:
                cases.append((yield self._spell(prime)) + (yield self._spell(sub)))
            self._formulas[node] = self._either(cases, "formula")
        return self._formulas[node]

    def _either(self, cases: list[Conjuncts], kind: str) -> Conjuncts:
        """The disjunction, as a name if it is long."""
        if () in cases:
            return ()
        text = " or ".join(map(self._text, cases))
        if len(text) > MAX_TEXT:
            if self._definitions is None:
                return (f"({text[:MAX_TEXT]}…)",)
            name = f"{kind} {len(self._definitions) + 1}"
            self._definitions[name] = text
            return (f"`{name}`",)
        return cases[0] if len(cases) == 1 else (f"({text})",)

    def _text(self, terms: Conjuncts) -> str:
        owners = self._schema.owners
        # That a column has one value already says that it has no other.
        settled = {owners[bit_of(term)] for term in terms if isinstance(term, int) and truth_of(term)}
        words = [
            term if isinstance(term, str) else self._literals[term]
            for term in dict.fromkeys(terms)
            if isinstance(term, str) or truth_of(term) or owners[bit_of(term)] not in settled
        ]
        return " and ".join(words) or "true"
