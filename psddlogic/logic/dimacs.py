"""CNF files in the DIMACS format."""

import re
from collections import Counter

from psddlogic.errors import FileError, TooLargeError
from psddlogic.logic.formula import Builder, Formula

MAX_VARIABLES = 1_000_000

_HEADER = re.compile(r"^[ \t]*p[ \t]+cnf[ \t]+[0-9]", re.MULTILINE | re.IGNORECASE)
_NAME = re.compile(r"c\s+([0-9]{1,9})\$?\s+(.+)", re.IGNORECASE)
_KCONFIG_TYPE = re.compile(r"\s(?:bool|boolean|nonbool|tristate|string|int|hex)$")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


def is_dimacs(text: str) -> bool:
    """Whether the text has a DIMACS header, which no rule can look like."""
    return _HEADER.search(text) is not None


def parse_dimacs(text: str, source: str) -> tuple[list[str], dict[str, Formula]]:
    """The variables in order, and the clauses by name. `source` names the file in errors."""
    labels: dict[int, str] = {}
    header: list[int] = []
    clauses: list[list[int]] = [[]]
    for number, line in enumerate(text.split("\n"), 1):
        fields, where = line.split(), f"{source}, line {number}"
        if not fields or fields[0][0] in "cC":
            if named := _NAME.fullmatch(line.strip()):
                labels[int(named[1])] = _KCONFIG_TYPE.sub("", named[2]).strip()
        elif fields[0] == "%":  # SATLIB's end mark.
            break
        elif not header:
            header = _header(fields, where)
        else:
            for literal in (_integer(field, where) for field in fields):
                if abs(literal) > header[0]:
                    raise FileError(f"{where}: Variable {abs(literal)} is past the header's {header[0]}.")
                if literal:
                    clauses[-1].append(literal)
                else:
                    clauses.append([])
    if not header:
        raise FileError(f"{source} has no header of the form 'p cnf VARIABLES CLAUSES'.")
    if clauses.pop():
        raise FileError(f"{source}: The last clause does not end in 0. The file may be cut short.")
    if len(clauses) != header[1]:
        raise FileError(f"{source}: The header promises {header[1]} clauses, but there are {len(clauses)}.")
    names = [labels.get(variable, f"x{variable}") for variable in range(1, header[0] + 1)]
    if len(set(names)) < len(names):
        raise FileError(f"{source}: More than one variable is named {Counter(names).most_common(1)[0][0]!r}.")
    return names, {f"clause {number}": _clause(clause, names) for number, clause in enumerate(clauses, 1)}


def _header(fields: list[str], where: str) -> list[int]:
    if len(fields) != 4 or [field.lower() for field in fields[:2]] != ["p", "cnf"]:
        raise FileError(f"{where}: Expected the header 'p cnf VARIABLES CLAUSES'.")
    counts = [_integer(field, where) for field in fields[2:]]
    if min(counts) < 0:
        raise FileError(f"{where}: The header's counts cannot be negative.")
    if counts[0] > MAX_VARIABLES:
        raise TooLargeError(f"{where}: {counts[0]:,} variables are more than the limit of {MAX_VARIABLES:,}.")
    return counts


def _integer(field: str, where: str) -> int:
    if not _INTEGER.fullmatch(field):
        raise FileError(f"{where}: Expected a whole number, but found {field[:40]!r}.")
    return int(field)


def _clause(literals: list[int], names: list[str]) -> Formula:
    builder = Builder()
    args = []
    for literal in literals:
        variable = builder.add("var", data=names[abs(literal) - 1])
        args.append(variable if literal > 0 else builder.add("not", [variable]))
    return builder.build(builder.add("or", args))
