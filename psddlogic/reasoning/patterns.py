"""What `matches` and `has` can be together. Named values are judged, and other text is searched for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from random import Random

from psddlogic.arrays import Flags
from psddlogic.checking.theory.atoms import Theory
from psddlogic.circuits.literals import literal_of, negation
from psddlogic.columns.column import BLANK, OTHER, Column, Span
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.parsing import is_empty, says_missing
from psddlogic.columns.patterns import has, matches
from psddlogic.columns.plain_numbers import as_plain, plain_number, python_number
from psddlogic.columns.values import CellReader, state_of, value_of
from psddlogic.errors import DataError
from psddlogic.logic.components import merged_sets
from psddlogic.logic.formula import Gate
from psddlogic.logic.terms import PATTERNS
from psddlogic.reasoning.texts import drawn_text

_TRIES = 1_000  # Draws in a row that may fail before a search gives up.
_REPEATS = 20  # Likewise for texts that another column has already.


class Patterns:
    """The patterns in some rules. `atoms` has, by column, the atom of each pattern on it.

    If a column with a pattern is compared with another, `compared` has all the columns of text that are compared.
    """

    def __init__(self, theory: Theory | None) -> None:
        self.atoms: dict[int, dict[Gate, int]] = {}
        self.compared: list[int] = []
        self._is_met: dict[tuple[int, bytes], bool] = {}
        if theory is None:
            return
        self._theory, self._schema = theory, theory.schema
        for atom, formula in enumerate(theory.atoms):
            if (gate := formula.gates[-1]).op in PATTERNS:
                self.atoms.setdefault(self._schema.index(gate.column), {})[gate] = atom

        texts = [
            index
            for index in map(self._schema.index, theory.valued)
            if self._schema.columns[index].kind == "categorical"
        ]
        self.compared = texts if self.atoms.keys() & texts else []

    def facts(self) -> Iterator[list[int]]:
        """Clauses on what the patterns make of each named value, and of an empty cell."""
        for index, atoms in self.atoms.items():
            column = self._schema.columns[index]
            for position, literal in enumerate(self._schema.state_literals(index)):
                if not _is_open(column, position):
                    for gate, atom in atoms.items():
                        holds = column.states[position] is not BLANK and _truth(
                            column, gate, value_of(column, position)
                        )
                        yield [negation(literal), literal_of(self._theory.bit(atom), holds)]

    def unmet(self, bits: Flags) -> tuple[int, list[int]] | None:
        """A column for which no cell is found that suits a row, and some literals of the row that ask too much."""
        for index, atoms in self.atoms.items():
            column, own_bits = self._schema.columns[index], self._schema.bits(index)
            state = int(bits[own_bits].argmax())
            key = index, bits[[*own_bits, *map(self._theory.bit, atoms.values())]].tobytes()
            if self._is_met.get(key) or not _is_open(column, state):
                continue
            truths = self.truths(index, bits)
            self._is_met[key] = _has_cell(column, state, truths)
            if not self._is_met[key]:
                for gate in atoms:
                    if not _has_cell(column, state, fewer := {g: truth for g, truth in truths.items() if g != gate}):
                        truths = fewer
                asked = [literal_of(self._theory.bit(atoms[gate]), truth) for gate, truth in truths.items()]
                return index, [self._schema.state_literals(index)[state], *asked]
        return None

    def joint_texts(self, bits: Flags) -> dict[int, object] | None:
        """Text for each compared column in the state OTHER, equal just where a row says so. None if none is found."""
        schema, names = self._schema, {self._schema.names[index] for index in self.compared}
        unnamed = [i for i in self.compared if bits[schema.first_bits[i] + len(schema.columns[i].categories)]]
        equal = [[schema.names[index]] for index in unnamed]
        for atom, formula in enumerate(self._theory.atoms):
            if (top := formula.gates[-1]).op == "relation" and not names.isdisjoint(formula.columns()):
                if formula.bare_columns(top) != formula.columns():  # The comparison of text lies inside a sum.
                    return None
                equal += [formula.columns()] * bool(bits[self._theory.bit(atom)] == (top.data == "=="))
        texts, rng = dict[int, object](), Random(0)
        for group in (sorted(set(map(schema.index, own)).intersection(unnamed)) for own in merged_sets(equal)):
            for column in [schema.columns[index] for index in group[:1]]:
                truths = {gate: truth for index in group for gate, truth in self.truths(index, bits).items()}
                firsts = (f"{OTHER} {number}" for number in range(len(texts) + 1, len(texts) + _REPEATS))
                cells = (fitting_cell(column, len(column.categories), truths, first, rng) for first in firsts)
                if (cell := next((cell for cell in cells if cell is None or cell not in texts.values()), None)) is None:
                    return None
                texts |= dict.fromkeys(group, cell)
        return texts

    def truths(self, index: int, bits: Flags) -> dict[Gate, bool]:
        """What a row asks of the patterns on a column."""
        return {gate: bool(bits[self._theory.bit(atom)]) for gate, atom in self.atoms.get(index, {}).items()}


def plain_cell(column: Column, state: int) -> object:
    """The value of a state, or for a range its roundest number."""
    span = column.states[state]
    return (
        python_number(column, as_plain(plain_number(column, span)))
        if isinstance(span, Span)
        else value_of(column, state)
    )


def fitting_cell(column: Column, state: int, truths: Mapping[Gate, bool], first: object, rng: Random) -> object:
    """A cell in a state that gives each pattern its truth: `first` if it does, or else a draw, or else None."""
    if not truths or not _is_open(column, state):
        return first
    patterns = [gate.data[1] for gate, is_true in truths.items() if is_true and gate.op == "matches"]
    items = [gate.data[1] for gate, is_true in truths.items() if is_true and gate.op == "has"]
    listed = ("; " if any(" " in item for item in items) else " ").join(items)
    sources = patterns or ["[a-z]{3,8}", "[1-9][0-9]*", ".+"]
    cell = listed or first
    for attempt in range(_TRIES):
        if _is_in_state(column, state, cell) and all(_truth(column, g, cell) == truth for g, truth in truths.items()):
            return cell
        text = drawn_text(sources[attempt % len(sources)], rng)
        if len(patterns) > 1 and rng.random() < 0.5:  # One pattern may fix the start, and another the end.
            ending = drawn_text(rng.choice(patterns), rng)
            text = text[: rng.randint(0, len(text))] + ending[rng.randint(0, len(ending)) :]
        cell = f"{listed}; {text}" if items and (not patterns or rng.random() < 0.5) else text
        if column.kind == "numeric" and _is_in_state(column, state, cell):
            number = CellReader(column).number(cell)
            cell = None if number is None else python_number(column, number)
    return None


def _has_cell(column: Column, state: int, truths: Mapping[Gate, bool]) -> bool:
    return fitting_cell(column, state, truths, plain_cell(column, state), Random(0)) is not None


def _is_open(column: Column, state: int) -> bool:
    """Whether a state is more than one value."""
    return column.states[state] is OTHER or isinstance(column.states[state], Span)


def _truth(column: Column, gate: Gate, cell: object) -> bool:
    return bool((matches if gate.op == "matches" else has)([cell], gate.data[1], TextKind.of(column))[0])


def _is_in_state(column: Column, state: int, cell: object) -> bool:
    try:
        is_plain = not is_empty(cell) and not says_missing(cell) and str(cell) == str(cell).strip()
        return is_plain and state_of(column, cell) == state
    except DataError:
        return False
