"""The commands and their options. Only argparse is imported, so that `--help` is instant."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from functools import partial
from typing import Any

_STATUS = (
    "Exit status: 0 when all is well; 1 when check, audit, lint, explain or equivalent finds something, or repair "
    "leaves an invalid row; 2 on an error."
)


class _Version(Action):
    """Looks the version up only when asked, since importing `importlib.metadata` would slow every command."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("psddlogic", version("psddlogic"))
        parser.exit()


class _Conjoin(Action):
    """Joins the events of a repeated flag with `and`."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, values if earlier is None else f"({earlier}\n) and ({values}\n)")


def parser() -> ArgumentParser:
    """The parser. A command is run by the function of its name in `commands.py`."""
    top = ArgumentParser("psddlogic", description="Check, repair and model tables under rules.", epilog=_STATUS)
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *inputs: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        sub.set_defaults(csv=None, html=None, complete=name in ("lint", "explain"), skip_unread=False)
        _add_inputs(sub, inputs)
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        return sub

    command("describe", "print the kind of each column, as declarations for a file of rules", "data", "--rules")
    _add_report(command("check", "find the rows that break the rules", "rules", "data"))
    sub = command("audit", "find the enrolments that break a catalogue, or audit a degree", "catalogue", "records")
    _add_report(sub)
    _add_degree(sub)
    sub.add_argument("--only", metavar="STUDENT", help="with --degree: report on this student alone")

    sub = command("suggest", "find rules that a table obeys, or all but obeys", "data")
    _add_output(sub, "the rules (default: standard output)", required=False)
    sub.add_argument(
        "--tolerance", default="0.5%", metavar="P%", help="of its rows, those that may break a rule (0.5%%)"
    )
    sub.add_argument("--columns", nargs="+", action="extend", metavar="COLUMN", help="use only these columns")
    sub.add_argument("--max-rules", type=int, default=1000, metavar="N", help="the most rules to give (1000)")

    sub = command("lint", "find contradictory, redundant and dead rules, or courses that nobody can take", "rules")
    sub.add_argument("--degree", metavar="FILE", help="check this degree's requirements too")
    _add_catalogue(sub)

    sub = command("solve", "give one valid row, or a best one", "rules")
    _add_given(sub)
    objective = sub.add_mutually_exclusive_group()
    for flag in "--minimize", "--maximize":
        objective.add_argument(flag, metavar="TERM|FILE", help="a linear term, or a table of variables and their costs")

    _add_given(command("options", "list the values that each variable can still take", "rules"))
    _add_given(command("explain", "say why some choices are impossible, and which to give up", "rules"))

    sub = command("count", "count the valid rows exactly, or sum their weights if DIMACS gives any", "rules")
    _add_given(sub)
    sub.add_argument("--each", action="store_true", help="count the rows with each value")

    sub = command("project", "give the rules that hold among some variables", "rules")
    sub.add_argument("variables", nargs="+", metavar="VARIABLE", help="the variables to keep")
    _add_output(sub, "the rules (default: standard output)", required=False)

    sub = command("equivalent", "say whether two files of rules, or two models, mean the same", "either")
    sub.add_argument("other", metavar="OTHER", help="a file of the same kind")
    sub.add_argument("--tolerance", type=float, default=1e-9, metavar="T", help="of models' log probabilities (1e-9)")

    sub = command("repair", "make the cheapest change to each invalid row", "rules", "data")
    _add_output(sub, "the repaired table")
    sub.add_argument("--model", help="choose the most probable among equally cheap changes")
    sub.add_argument("--cost", action="append", default=[], metavar="COLUMN=COST", help="a column's cost (1)")
    sub.add_argument("--lock", action="append", default=[], metavar="COLUMN", help="never change this column")
    sub.add_argument("--blank", action="store_true", help="empty the offending cells instead")
    sub.add_argument("--changes", metavar="FILE", help="write the changes as CSV")
    _add_approximate(sub)

    sub = command("learn", "learn a model that obeys the rules", "data", "--rules")
    _add_output(sub, "the model")
    sub.add_argument("--catalogue", metavar="CATALOGUE", help="read DATA as enrolment records under this catalogue")
    _add_catalogue(sub)
    _add_records(sub)
    sub.add_argument("--validation", metavar="FILE", help="rows to choose settings on (default: held out)")
    _add_learning(sub)
    sub.add_argument("--target", metavar="COLUMN", help="the column that the model should predict best")
    sub.add_argument("--rare", type=int, default=5, metavar="N", help="hide values that fewer rows have (5)")
    sub.add_argument("--objective", choices=("likelihood", "bic"), default="likelihood", help="bic is compact")
    sub.add_argument("--components", type=_components, default=1, metavar="K|auto", help="learn a mixture")
    sub.add_argument("--on-invalid", choices=("raise", "drop", "repair"), default="raise", help="for invalid rows")
    sub.add_argument("--time-limit", type=float, metavar="SECONDS", help="keep the best model found by then")
    sub.add_argument("--jobs", type=int, dest="n_jobs", metavar="N", help="the number of workers")

    sub = command("score", "give the log-likelihood of a table", "model", "data")
    sub.add_argument("--rows", action="store_true", help="give each row's log probability")

    sub = command("query", "give the probability of an event, or a mean", "model")
    asked = sub.add_mutually_exclusive_group(required=True)
    asked.add_argument("event", nargs="?", metavar="EVENT", help="a formula in the rule language")
    asked.add_argument("--marginals", action="store_true", help="every variable's probability")
    asked.add_argument("--mean", metavar="COLUMN", help="the mean of a column")
    asked.add_argument("--most-probable", type=int, dest="k", metavar="K", help="the K most probable rows")
    _add_given(sub)
    _add_approximate(sub)

    sub = command("sample", "draw rows from a model, or make varied valid rows from rules", "either")
    sub.add_argument("-n", type=int, required=True, help="the number of rows")
    _add_output(sub, "the rows (default: CSV on standard output)", required=False)
    _add_given(sub)
    sub.add_argument("--complete", action="store_true", help="leave no cell empty where the data had gaps")
    sub.add_argument("--seed", type=int, help="the random seed")

    sub = command("impute", "fill in missing cells", "model", "data")
    _add_output(sub, "the filled table")
    sub.add_argument("--sample", action="store_true", help="draw the values at random")
    sub.add_argument("--seed", type=int, help="the random seed")
    _add_approximate(sub)

    sub = command("compare", "say how closely a synthetic table follows the real one", "real")
    sub.epilog = "The options for reading describe REAL. Only those for missing cells and dates apply to both files."
    sub.add_argument("synthetic", metavar="SYNTHETIC", help="a table with the same columns, such as sample writes")
    sub.add_argument("--columns", nargs="+", action="extend", metavar="COLUMN", help="compare only these columns")
    sub.add_argument("--holdout", metavar="FILE", help="real rows that the generator did not see, read as REAL is")
    sub.add_argument("--html", metavar="FILE", help="write a report with charts as one page")

    sub = command("predict", "predict a column of each row from its other cells", "model", "data")
    sub.add_argument("column", metavar="COLUMN", help="the column to predict, which DATA need not have")
    _add_output(sub, "the predictions (default: CSV on standard output)", required=False)
    sub.add_argument("--proba", action="store_true", help="give the probability of each value")

    sub = command("posterior", "make each row's probabilities obey rules or a model", "either", "data")
    _add_output(sub, "the marginals, or what is asked for (default: CSV on standard output)", required=False)
    asked = sub.add_mutually_exclusive_group()
    member = partial(asked.add_argument, action="store_const", dest="what", default="marginals")
    member("--most-probable", const="most_probable", help="give each row's best valid row")
    member("--log-prob", const="log_prob", help="give the log probability that a row's draws are valid")
    _add_approximate(sub)

    sub = command("outliers", "list the cells that the rest of their rows make suspicious", "data", "--rules")
    sub.add_argument("--model", help="a saved model (default: learn one from DATA)")
    sub.add_argument("-k", type=int, default=100, help="the number of cells (100)")
    sub.add_argument("--csv", metavar="FILE", help="write the cells as CSV")
    sub.add_argument("--html", metavar="FILE", help="write them as one page")
    _add_learning(sub)

    sub = command("draw", "draw a model, a catalogue's prerequisites, or a plan")
    sub.add_argument("catalogue", metavar="MODEL|CATALOGUE", help="a saved model, or a catalogue")
    _add_reading_of_rules(sub, ["--encoding", "--rules-encoding"])
    _add_catalogue(sub)
    _add_degree(sub)
    _add_passed(sub)
    _add_output(sub, "the picture: .svg, .png or .pdf")
    sub.add_argument("--what", choices=("circuit", "vtree", "marginals"), default="circuit", help="what to draw")
    _add_given(sub)

    sub = command("recommend", "list the courses that a student is likeliest to take next", "catalogue", "model")
    _add_passed(sub)
    sub.add_argument("-k", type=int, default=5, help="the number of courses (5)")

    sub = command("plan", "plan the soonest way to finish a degree", "catalogue")
    _add_degree(sub, required=True)
    _add_passed(sub)
    sub.add_argument("--csv", metavar="FILE", help="write the plan as CSV")
    sub.add_argument("--html", metavar="FILE", help="write the plan as one page, with a picture")

    sub = command("forecast", "forecast next term's enrolment in each course", "catalogue", "model", "records")
    _add_output(sub, "the forecast (default: CSV on standard output)", required=False)

    command("info", "describe a model", "model")

    all_flags = _flags(commands.choices.values())
    for sub in commands.choices.values():
        sub.set_defaults(flags=(_flags([sub]), all_flags))
    return top


def _flags(commands: Iterable[ArgumentParser]) -> dict[str, list[str]]:
    """By setting, the flags that give it. A setting has the name of Python's argument, so `errors.option` finds it."""
    flags: dict[str, list[str]] = {}
    for action in (action for command in commands for action in command._actions if action.option_strings):
        # Advice to choose columns can also be followed by leaving some out.
        for setting in ("exclude", "columns") if action.dest == "exclude" else (action.dest,):
            if action.option_strings[-1] not in flags.setdefault(setting, []):
                flags[setting].append(action.option_strings[-1])
    return flags


def _components(text: str) -> int | str:
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise ArgumentTypeError(f"expected a whole number or auto, not {text!r}") from None


def _add_inputs(sub: ArgumentParser, inputs: tuple[str, ...]) -> None:
    for name in inputs:
        if name == "model":
            sub.add_argument("model", metavar="MODEL", help="a saved model, or a .psdd text file")
        elif name in ("data", "records", "real"):
            sub.add_argument("data", metavar=name.upper(), help="a CSV, TSV, gzip, Parquet or Excel file")
            if name == "records":
                _add_records(sub)
            sub.add_argument("--no-header", action="store_false", dest="header", help="the first row is data")
            sub.add_argument("--header-line", type=int, metavar="N", help="the line that names the columns, from 1")
            sub.add_argument("--second-header", action="store_true", help="the line below the header is not data")
            sub.add_argument("--separator", metavar="CHAR|tab", help="what separates the cells of a text file")
            sub.add_argument("--sheet", help="the sheet of an Excel workbook")
            sub.add_argument("--encoding", help="the data's text encoding (UTF-8)")
            sub.add_argument("--decimal", choices=(".", ","), metavar=".|,", help="the decimal mark, if in doubt")
            order = sub.add_mutually_exclusive_group()
            order.add_argument("--day-first", action="store_const", const=True, help="01/02/2020 is in February")
            order.add_argument(
                "--month-first", action="store_const", const=False, dest="day_first", help="01/02/2020 is in January"
            )
            sub.add_argument("--missing", action="append", default=[], metavar="TEXT", help="read this cell as empty")
            sub.add_argument("--empty-rows", choices=("keep", "skip"), help="for rows with every cell empty")
        else:
            if name == "catalogue":
                sub.add_argument(name, metavar="CATALOGUE", help="rules, or a table of courses and requirements")
                _add_catalogue(sub)
            elif name == "either":
                sub.add_argument("rules", metavar="RULES|MODEL", help="a file of rules, DIMACS, or a model")
            else:
                what = "a file of rules, or DIMACS" if len(inputs) > 1 else "a file of rules, DIMACS, or a catalogue"
                sub.add_argument(name, metavar="RULES", help=what)
            flags = ["--rules-encoding"] if {"data", "records"} & set(inputs) else ["--encoding", "--rules-encoding"]
            _add_reading_of_rules(sub, flags)


def _add_reading_of_rules(sub: ArgumentParser, flags: list[str]) -> None:
    sub.add_argument(*flags, dest="rules_encoding", metavar="ENCODING", help="the rules' encoding (UTF-8)")
    sub.add_argument(
        "--budget-seconds", type=float, dest="seconds", metavar="S", help="the time for compiling or searching"
    )
    sub.add_argument("--budget-memory", type=float, dest="memory", metavar="GB", help="the memory for it")


def _add_learning(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--columns", nargs="+", action="extend", metavar="COLUMN", help="model only these and the rules' columns"
    )
    sub.add_argument("--exclude", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to leave out")
    sub.add_argument("--seed", type=int, default=0, help="the random seed (0)")


def _add_report(sub: ArgumentParser) -> None:
    sub.add_argument("--all", action="store_true", dest="complete", help="list every violation, not only the first few")
    sub.add_argument("--csv", metavar="FILE", help="write every violation as CSV")
    sub.add_argument("--html", metavar="FILE", help="write a report as one page")
    sub.add_argument("--tolerance", default=0, metavar="N|P%", help="pass with up to this many invalid rows")


def _add_catalogue(sub: ArgumentParser) -> None:
    sub.add_argument("--max-credits", type=float, metavar="N", help="the most credits in a term")
    sub.add_argument(
        "--passing", type=_one_or_listed, metavar="G[,G...]", help="the lowest passing grade, or all of them"
    )
    sub.add_argument("--grades", type=_listed, metavar="G,G,...", help="the grades, lowest first")
    sub.add_argument("--skip-unread", action="store_true", help="go on without requirements that cannot be read")


def _add_degree(sub: ArgumentParser, required: bool = False) -> None:
    sub.add_argument("--degree", required=required, metavar="FILE", help="a table of name, requirement and overlap")
    sub.add_argument("--start", required=required, metavar="TERM", help="plan from this term on, such as 'Fall 2027'")
    sub.add_argument("--model", help="among equal plans, prefer what this model's students take")


def _add_passed(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--passed", nargs="+", action="extend", default=[], metavar="COURSE[=GRADE]", help="the courses passed"
    )


def _add_records(sub: ArgumentParser) -> None:
    for name in "student", "term", "course":
        sub.add_argument(f"--{name}", default=name, metavar="COLUMN", help=f"the records' column of {name}s ({name})")
    sub.add_argument("--grade", metavar="COLUMN", help="the records' column of grades (grade, if there is one)")
    sub.add_argument("--terms", type=_listed, metavar="T,T,...", help="the terms, earliest first")


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _one_or_listed(text: str) -> str | list[str]:
    return _listed(text) if "," in text else text.strip()


def _add_output(sub: ArgumentParser, what: str, required: bool = True) -> None:
    sub.add_argument("-o", "--output", required=required, metavar="OUT", help=f"where to write {what}")


def _add_given(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--given", action=_Conjoin, metavar="EVENT", help="evidence, in the rule language; may be repeated"
    )


def _add_approximate(sub: ArgumentParser) -> None:
    sub.add_argument("--approximate", action="store_true", help="allow a mixture's approximate most probable row")
