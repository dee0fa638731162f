"""CNF files in the DIMACS format, with the lines that the Model Counting Competition has used since 2021."""

import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.queries.logical import WIDE_DECIMALS, Weight
from psddlogic.errors import FileError, TooLargeError, warn
from psddlogic.formats.lines import MAX_VARIABLES
from psddlogic.logic.clauses import Clauses, NamedClauses
from psddlogic.logic.faults import raise_all

_HEADER = re.compile(r"^[ \t]*p[ \t]+cnf[ \t]+[0-9][^:\n]*$", re.MULTILINE | re.IGNORECASE)
# A comment such as "c 12 name" names a variable, unless the rest is a clause, the formula's size or prose.
_NAME = re.compile(r"c\s+([0-9]{1,9})\$?\s+(.+)", re.IGNORECASE)
_CLAUSE = re.compile(r"(?:-?[0-9]+\s+)*0(?:\s.*)?|-[0-9]+|-?[0-9]+(?:\s+-?[0-9]+)+")
_SIZE = re.compile(r"(?:(var(?:iable)?)|clause)s?\b(?![-.]\w)", re.IGNORECASE)
_PROSE = re.compile(
    r"""\s(?:and|are|by|for|from|in|is|of|the|to|with)\s+\S  # The small words of a sentence.
    | \s(?:variables|clauses?|literals?|solutions?|models)[\s,.]  # What comments on a formula count.
    | ^\s[a-z]+[^\Wsui]s\s+\S  # Some other plural, as in "8 queens problem".
    | \S\s+\S+[.:!]\s$  # The end of a sentence.
    | ^\s\w+\s(?:19|20)[0-9]{2}\s  # A date.
    """,
    re.VERBOSE,
)
# Files made from Kconfig, the Linux kernel's language of options, give a type after each name.
_KCONFIG = re.compile(r"\S+\s+(?:(bool|boolean|nonbool|tristate)|string|int|hex|(\w+_bool))(\s.*)?")
# Lines that ask model counters for a projected or weighted count. Ignoring one would give a wrong number.
_TASK = re.compile(r"c\s+t\s+([a-z]{0,2}mc\b\S*).*")
_TASKS = ("mc", "wmc", "pmc", "pwmc", "wpmc")  # With "p" the count is projected, and with "w" weighted.
_PROJECTION = re.compile(r"c\s+(?:(?:p\s+)?ind((?:\s+[-0-9]\S*)*)|p\s+(?:show|ind)\b(.*))")
_WEIGHT = re.compile(r"c\s+p\s+weight\b(.*)")
_OLDER_WEIGHT = re.compile(r"w\s+(.*)|c\s+weights((?:\s+[-+.0-9e]+)+)")
_NUMBER = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:e[-+]?[0-9]{1,6}|/(0*[1-9][0-9]*))?")
_ONE = re.compile(r"1(?:\.0*)?")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_INTEGERS = re.compile(rf"(?:{_INTEGER.pattern}\s++)*+")


class Dimacs(NamedTuple):
    """Clauses, the variables to project on if not all, and the weights of false and true where they are not 1."""

    clauses: NamedClauses
    shown: list[str] | None
    weights: dict[str, tuple[Weight, Weight]]


def is_dimacs(text: str) -> bool:
    """Whether the text has a DIMACS header, which no rule can look like."""
    return _HEADER.search(text) is not None


def parse_dimacs(text: str, source: str) -> Dimacs:
    """What a file says. `source` names the file in errors."""
    comments: dict[int, str] = {}  # By line number. Weights, which start with "w", are among them.
    lines: dict[int, str] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line[:1] not in "cCw%":
            lines[number] = line
        elif line[:1] in ("c", "C") or line.split()[:1] == ["w"]:
            comments[number] = line
        elif line.split()[:1] == ["%"]:  # SATLIB's end mark.
            break
        elif line:
            lines[number] = line
    if not lines:
        raise FileError(f"{source} has no header of the form 'p cnf VARIABLES CLAUSES'.")
    first = next(iter(lines))
    header = _header(lines.pop(first).split(), f"{source}, line {first}")
    numbers = _numbers(lines, header[0], source)
    requests = {f"{source}, line {number}": line.lower() for number, line in comments.items()}
    shown, weights = _asked_for(requests, header[0])
    _refuse_older_weights(requests)
    if numbers[-1:].any():
        raise FileError(f"{source}: The last clause does not end in 0. The file may be cut short.")
    sizes, numbers = np.diff(np.flatnonzero(numbers == 0), prepend=-1) - 1, numbers[numbers != 0]
    if len(sizes) != header[1]:
        raise FileError(f"{source}: The header promises {header[1]} clauses, but there are {len(sizes)}.")
    labels = _without_kconfig_types(_labels(comments, header))
    names = [labels.get(variable, f"x{variable}") for variable in range(1, header[0] + 1)]
    if len(set(names)) < len(names):
        raise FileError(f"{source}: More than one variable is named {Counter(names).most_common(1)[0][0]!r}.")
    return Dimacs(
        NamedClauses(names, Clauses.of_sizes(sizes, literal_of(abs(numbers) - 1, numbers > 0))),
        None if shown is None or len(shown) == len(names) else [names[variable - 1] for variable in shown],
        {names[v - 1]: (weights[-v], weights[v]) for v in weights if v > 0 and not weights[v] == weights[-v] == 1},
    )


def _numbers(lines: dict[int, str], n_variables: int, source: str) -> Offsets:
    """The literals and zeros in the lines of clauses."""
    if _INTEGERS.fullmatch(text := " ".join([*lines.values(), ""])):
        numbers = np.fromstring(text, np.int64, sep=" ")
        if abs(numbers).max(initial=0) <= n_variables:
            return numbers
    faults = []
    for number, line in lines.items():
        try:
            for field in line.split():
                _literal(field, n_variables, f"{source}, line {number}")
        except FileError as error:
            faults.append(str(error))
    raise_all(faults, FileError)
    raise AssertionError("Some line is at fault.")


def _asked_for(lines: dict[str, str], n_variables: int) -> tuple[list[int] | None, dict[int, Weight]]:
    """The projection and the weights. A `c t` line says which of them count, and without one both do."""
    shown, weights = _shown(lines, n_variables), _weights(lines, n_variables)
    tasks = {match[1]: where for where, line in lines.items() if (match := _TASK.fullmatch(line))}
    if not tasks:
        return shown, weights
    task, where = tasks.popitem()
    if tasks:
        raise FileError(f"{where}: Another 'c t' line asks for another kind of count.")
    if task not in _TASKS:
        raise FileError(f"{where}: Cannot count 'c t {task[:40]}'. The kinds that are read are mc, wmc, pmc and pwmc.")
    if "p" in task and shown is None:  # Some counters would show every variable, and others none.
        raise FileError(f"{where}: A projected count needs a line such as 'c p show 1 2 0'.")
    if "p" not in task and shown is not None and len(shown) < n_variables:
        warn(f"{where}: 'c t {task}' asks for a count over all variables, so the projection is ignored.")
        shown = None
    if "w" not in task and any(weight != 1 for weight in weights.values()):
        warn(f"{where}: 'c t {task}' asks for a count without weights, so the weights are ignored.")
        weights = {}
    return shown, weights


def _shown(lines: dict[str, str], n_variables: int) -> list[int] | None:
    """The variables to project on, if there are lines that ask for that."""
    projections = {where: match for where, line in lines.items() if (match := _PROJECTION.fullmatch(line))}
    listed = {where: text for where, match in projections.items() if (text := match[1] or match[2])}
    if projections and not listed:
        raise FileError(f"{next(iter(projections))}: A projected count needs a line such as 'c p show 1 2 0'.")
    variables = {_literal(field, n_variables, where): where for where, text in listed.items() for field in text.split()}
    if (least := min(variables, default=0)) < 0:
        raise FileError(f"{variables[least]}: A projection lists variables, but {least} is a negation.")
    return sorted(variables.keys() - {0}) if listed else None


def _weights(lines: dict[str, str], n_variables: int) -> dict[int, Weight]:
    """The weights of literals. Where only one of a variable's is given, the other is 1 minus it."""
    weights, places = dict[int, Weight](), {}
    for where, line in lines.items():
        if match := _WEIGHT.fullmatch(line):
            fields = match[1].split()
            number = _NUMBER.fullmatch(fields[1]) if len(fields) > 1 and fields[2:] in ([], ["0"]) else None
            if not number or not (literal := _literal(fields[0], n_variables, where)):
                raise FileError(f"{where}: Expected a literal and its weight, as in 'c p weight -2 0.3 0'.")
            weight = Fraction(Decimal(number[1])) / int(Decimal(number[2])) if number[2] else Decimal(number[0])
            if weights.setdefault(literal, weight) != weight:
                raise FileError(f"{where}: Literal {literal} has another weight already.")
            places[literal] = where
    for literal, where in places.items():
        if -literal not in places:
            weight = weights[literal]
            if not 0 <= weight <= 1:
                raise FileError(f"{where}: The weight is no probability, so literal {-literal} needs one too.")
            weights[-literal] = 1 - weight if isinstance(weight, Fraction) else WIDE_DECIMALS.subtract(1, weight)
    return weights


def _refuse_older_weights(lines: dict[str, str]) -> None:
    """Refuse the forms on whose meaning model counters differ, unless all their weights are 1."""
    weights = {where: match for where, line in lines.items() if (match := _OLDER_WEIGHT.fullmatch(line))}
    ones = {
        fields[0] for m in weights.values() if len(fields := (m[1] or "").split()) > 1 and _ONE.fullmatch(fields[1])
    }
    for where, match in weights.items():
        fields = (match[1] or match[2]).split()
        variable = fields[0].lstrip("-")
        # A weight of -1 is Cachet's mark of a variable without one.
        is_one = fields[1:] == ["-1"] or (
            len(fields) > 1 and _ONE.fullmatch(fields[1]) and {variable, f"-{variable}"} <= ones
        )
        if not (all(map(_ONE.fullmatch, fields)) if match[2] else is_one):
            raise FileError(f"{where}: For a weighted count, write each weight as in 'c p weight -2 0.3 0'.")


def _labels(comments: dict[int, str], header: list[int]) -> dict[int, str]:
    """The names in comments such as `c 12 name`. Prose counts as a name only in a numbered list."""
    by_variable: dict[int, tuple[int, str]] = {}
    for number, line in comments.items():
        if (named := _NAME.fullmatch(line)) and 0 < int(named[1]) <= header[0] and not _CLAUSE.fullmatch(named[2]):
            size = _SIZE.match(named[2])
            if not size or int(named[1]) != header[0 if size[1] else 1]:
                by_variable[number] = int(named[1]), named[2]
    ranked = []
    for number, (variable, text) in by_variable.items():
        listed = any(by_variable.get(number + step, (-1,))[0] == variable + step for step in (-1, 1))
        if (plain := not _PROSE.search(f" {text} ")) or listed:
            # Of two names for a variable, one that is both plain and listed wins, and then the later.
            ranked.append((listed + plain, number, variable, text))
    return {variable: text for _, _, variable, text in sorted(ranked)}


def _without_kconfig_types(labels: dict[int, str]) -> dict[int, str]:
    """The names less their last word, if the file gives a Kconfig type after each option."""
    typed = {variable: match for variable, text in labels.items() if (match := _KCONFIG.fullmatch(text))}
    if 2 * len(typed) <= len(labels) or not any(match[1] for match in typed.values()):
        return labels
    # Only a standard type that ends the name is dropped. Saved models and tables use the other names in full.
    short = labels | {v: labels[v].split()[0] for v, match in typed.items() if not (match[2] or match[3])}
    plain = all(variable in typed or len(text.split()) == 1 for variable, text in labels.items())
    return short if plain and len(set(short.values())) == len(short) else labels


def _header(fields: list[str], where: str) -> list[int]:
    """The numbers of variables and clauses. A third number, of shown variables, adds nothing to their list."""
    if len(fields) not in (4, 5) or [field.lower() for field in fields[:2]] != ["p", "cnf"]:
        raise FileError(f"{where}: Expected the header 'p cnf VARIABLES CLAUSES'.")
    counts = [_integer(field, where) for field in fields[2:]]
    if min(counts) < 0:
        raise FileError(f"{where}: The header's counts cannot be negative.")
    if counts[0] > MAX_VARIABLES:
        raise TooLargeError(f"{where}: {counts[0]:,} variables are more than the limit of {MAX_VARIABLES:,}.")
    return counts[:2]


def _integer(field: str, where: str) -> int:
    if not _INTEGER.fullmatch(field):
        raise FileError(f"{where}: Expected a whole number, but found {field[:40]!r}.")
    return int(field)


def _literal(field: str, n_variables: int, where: str) -> int:
    if abs(literal := _integer(field, where)) > n_variables:
        raise FileError(f"{where}: Variable {abs(literal)} is past the header's {n_variables}.")
    return literal
