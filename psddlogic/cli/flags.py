"""The flags that messages name in place of Python's arguments and calls."""

from collections.abc import Iterator
from contextlib import contextmanager

from psddlogic.errors import OPTION_SPELLINGS

# Each key is a text that the library passes to `errors.option`. An empty value drops advice that needs Python.
FLAGS = {
    "approximate=True": "--approximate",
    "budget=Budget(memory=)": "--budget-memory",
    "budget=Budget(seconds=)": "--budget-seconds",
    "columns=": "--columns or --exclude",
    "compare(columns=)": "--columns",
    "components": "--components",
    "components=1": "--components 1",
    "encoding=": "--rules-encoding",
    "exclude=": "--exclude",
    "grade=": "--grade",
    "grades=": "--grades",
    "header_line": "--header-line",
    "max_credits": "--max-credits",
    "on_invalid": "--on-invalid",
    "passing=": "--passing",
    "read_table(day_first=)": "--day-first or --month-first",
    "read_table(decimal=)": "--decimal",
    "read_table(empty_rows=)": "--empty-rows",
    "read_table(encoding=)": "--encoding",
    "read_table(header=False)": "--no-header",
    "read_table(header_line=)": "--header-line",
    "read_table(missing=)": "--missing",
    "read_table(separator=)": "--separator",
    "read_table(sheet=)": "--sheet",
    "separator": "--separator",
    "student=, term=, course= and grade=": "--student, --term, --course and --grade",
    "terms=": "--terms",
    "tolerance": "--tolerance",
    " Open it with Constraints.read.": " It holds rules.",
    " Open it with Vtree.read.": " It holds only a vtree.",
    " Open it with load.": " It holds a model.",
    ", or fit PSDD.compressed": "",
    ", or give the column the type category": "",
    ", or give their order with variables=": "",
}


@contextmanager
def naming_flags() -> Iterator[None]:
    """Have messages name flags, for the length of one command."""
    OPTION_SPELLINGS.update(FLAGS)
    try:
        yield
    finally:
        OPTION_SPELLINGS.clear()
