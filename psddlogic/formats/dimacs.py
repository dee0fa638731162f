"""CNF files in the DIMACS format."""

import re
from collections import Counter
from collections.abc import Iterator

from psddlogic.errors import FileError, TooLargeError
from psddlogic.formats.lines import MAX_VARIABLES
from psddlogic.logic.faults import raise_all
from psddlogic.logic.formula import Formula, FormulaBuilder

_HEADER = re.compile(r"^[ \t]*p[ \t]+cnf[ \t]+[0-9]", re.MULTILINE | re.IGNORECASE)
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
_PROJECTION = re.compile(r"c\s+(?:p\s+(?:show|ind)|ind)((?:\s+[0-9]{1,18})*)|c\s+(?:p\s+show\b|t\s+(?:pw?|wp)mc\b).*")
_WEIGHT = re.compile(r"(?:c\s+p\s+weight|w)\s+(.*)|c\s+weights((?:\s+[-+.0-9e]+)+)")
_ONE = re.compile(r"1(?:\.0*)?")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


def is_dimacs(text: str) -> bool:
    """Whether the text has a DIMACS header, which no rule can look like."""
    return _HEADER.search(text) is not None


def parse_dimacs(text: str, source: str) -> tuple[list[str], dict[str, Formula]]:
    """The variables in order, and the clauses by name. `source` names the file in errors."""
    comments: dict[int, str] = {}  # By line number. Weights, which start with "w", are among them.
    faults: list[str] = []
    header: list[int] = []
    clauses: list[list[int]] = [[]]
    for number, line in enumerate(text.split("\n"), 1):
        if not (fields := line.split()):
            continue
        if fields[0][0] in "cC" or fields[0] == "w":
            comments[number] = line.strip()
        elif fields[0] == "%":  # SATLIB's end mark.
            break
        elif not header:
            header = _header(fields, f"{source}, line {number}")
        else:
            try:
                _add_literals(clauses, fields, header[0], f"{source}, line {number}")
            except FileError as error:
                faults.append(str(error))
    if not header:
        raise FileError(f"{source} has no header of the form 'p cnf VARIABLES CLAUSES'.")
    for number, kind in _unsupported_requests(comments, header[0]):
        faults.append(
            f"{source}, line {number}: {comments[number][:40]!r} asks for a {kind} count, which is not supported. "
            "Remove all such lines to count every model once."
        )
    raise_all(faults, FileError)
    if clauses.pop():
        raise FileError(f"{source}: The last clause does not end in 0. The file may be cut short.")
    if len(clauses) != header[1]:
        raise FileError(f"{source}: The header promises {header[1]} clauses, but there are {len(clauses)}.")
    labels = _without_kconfig_types(_labels(comments, header))
    names = [labels.get(variable, f"x{variable}") for variable in range(1, header[0] + 1)]
    if len(set(names)) < len(names):
        raise FileError(f"{source}: More than one variable is named {Counter(names).most_common(1)[0][0]!r}.")
    return names, {f"clause {number}": _clause(clause, names) for number, clause in enumerate(clauses, 1)}


def _add_literals(clauses: list[list[int]], fields: list[str], n_variables: int, where: str) -> None:
    for literal in (_integer(field, where) for field in fields):
        if abs(literal) > n_variables:
            raise FileError(f"{where}: Variable {abs(literal)} is past the header's {n_variables}.")
        if literal:
            clauses[-1].append(literal)
        else:
            clauses.append([])


def _unsupported_requests(comments: dict[int, str], n_variables: int) -> Iterator[tuple[int, str]]:
    """The first line of a projection onto some of the variables, and the first with a weight other than 1."""
    lines = {number: line.lower() for number, line in comments.items()}
    shown = {number: match[1] for number, line in lines.items() if (match := _PROJECTION.fullmatch(line))}
    variables = {int(field) for fields in shown.values() for field in (fields or "").split()}
    if shown and not variables.issuperset(range(1, n_variables + 1)):
        yield min(shown, key=lambda number: shown[number] is None), "projected"
    weights = {number: match for number, line in lines.items() if (match := _WEIGHT.fullmatch(line))}
    # Some counters give the negation 1 minus a literal's weight, so both literals must be listed with 1.
    ones = {
        fields[0] for m in weights.values() if len(fields := (m[1] or "").split()) > 1 and _ONE.fullmatch(fields[1])
    }
    for number, match in weights.items():
        fields = (match[1] or match[2]).split()
        if match[2]:
            neutral = all(map(_ONE.fullmatch, fields))
        elif lines[number][0] == "w" and fields[1:] == ["-1"]:  # Cachet's mark of a variable without a weight.
            neutral = True
        else:
            variable = fields[0].lstrip("-")
            neutral = len(fields) > 1 and bool(_ONE.fullmatch(fields[1])) and {variable, f"-{variable}"} <= ones
        if not neutral:
            yield number, "weighted"
            return


def _labels(comments: dict[int, str], header: list[int]) -> dict[int, str]:
    """The names in comments such as `c 12 name`. Prose counts as a name only in a numbered list."""
    found: dict[int, tuple[int, str]] = {}
    for number, line in comments.items():
        if (named := _NAME.fullmatch(line)) and 0 < int(named[1]) <= header[0] and not _CLAUSE.fullmatch(named[2]):
            size = _SIZE.match(named[2])
            if not size or int(named[1]) != header[0 if size[1] else 1]:
                found[number] = int(named[1]), named[2]
    ranked = []
    for number, (variable, text) in found.items():
        listed = any(found.get(number + step, (-1,))[0] == variable + step for step in (-1, 1))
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
    builder = FormulaBuilder()
    args = []
    for literal in literals:
        variable = builder.add("var", data=names[abs(literal) - 1])
        args.append(variable if literal > 0 else builder.add("not", [variable]))
    return builder.build(builder.add("or", args))
