"""The entry point: runs one command, and turns what happens into an exit status."""

import io
import os
import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import psddlogic
from psddlogic.cli.options import parser
from psddlogic.errors import DataWarning, FileError, PsddLogicError, naming_flags

ERROR = 2
INTERRUPTED, BROKEN_PIPE = 130, 141  # As a shell reports SIGINT and SIGPIPE: 128 plus the signal's number.
_OUTPUTS = ("output", "csv", "html", "changes")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 if all is well, 1 if `check` or `lint` finds something, and 2 on an error."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot show is no reason to stop.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = parser().parse_args(arguments)
        _check_outputs(args)
        from psddlogic.cli import commands  # It imports NumPy, which --help does without.

        # If an output file is standard output itself, a summary printed there would spoil it.
        is_stdout_taken = any(map(_is_standard_output, _paths(args, *_OUTPUTS).values()))
        with (
            naming_flags(args.flags),
            warnings.catch_warnings(),
            redirect_stdout(sys.stderr if is_stdout_taken else sys.stdout),
        ):
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
            result = getattr(commands, args.command)(args)
            if result is not None:
                _show(args, result)
        sys.stdout.flush()
        if args.command == "equivalent":
            return int(not result.facts["equivalent"])
        return int(not getattr(result, "possible" if args.command == "explain" else "ok", True))
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except SystemExit:
        raise
    except BaseException as error:  # Even after a panic of Rust, Python's own status would be 1, as for invalid rows.
        if _is_interrupt(error):
            return INTERRUPTED
        if sys.flags.dev_mode:
            traceback.print_exception(error)
        print(f"psddlogic: {_message(error)}", file=sys.stderr)
        return ERROR


def _show(args: Namespace, result: "psddlogic.Result") -> None:
    """Write and print a result in the forms that the flags ask for."""
    if args.csv:
        result.to_csv(args.csv)
    if args.html:
        result.to_html(args.html)
    if args.json:
        result.to_json("-")
    else:
        result.to_text("-", complete=args.complete)


def _is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind an error. Compiled code often raises an error of its own on top of it."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__context__))


def _message(error: BaseException) -> str:
    if isinstance(error, PsddLogicError | OSError | MemoryError):
        return str(error) or "Out of memory."
    cause = " ".join(str(error).split()).rstrip(".")
    return (
        f"This is a fault of psddlogic itself ({type(error).__name__}: {cause}). "
        "For a traceback to report, set the environment variable PYTHONDEVMODE to 1."
    )


def _paths(args: Namespace, *options: str) -> dict[str, Path]:
    texts = {name: getattr(args, name, None) for name in options}
    # Path.expanduser raises on a name like ~draft.
    return {name: Path(os.path.expanduser(text)) for name, text in texts.items() if text}  # noqa: PTH111


def _is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def _check_outputs(args: Namespace) -> None:
    """Refuse, before any work, an output that has no folder or would spoil another file of the command."""
    inputs = _paths(
        args, "rules", "catalogue", "data", "synthetic", "holdout", "model", "validation", "vtree", "degree"
    )
    taken = {name: path.resolve() for name, path in inputs.items()}
    for option, given in _paths(args, *_OUTPUTS).items():
        path = given.resolve()
        if getattr(args, option) == "-":
            raise FileError(
                "Cannot write to '-': name a file. Without -o, sample, predict and posterior print a table."
            )
        if path.is_dir() or not path.parent.is_dir():
            problem = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise FileError(f"Cannot write {getattr(args, option)}: {problem}.")
        in_place = "data" if args.command in ("repair", "impute") and option == "output" else None
        clash = [name for name, other in taken.items() if other == path and name != in_place]
        if clash:
            kind = "model" if clash[0] in ("rules", "catalogue") and psddlogic.file_kind(path) == "model" else clash[0]
            raise FileError(f"Writing {getattr(args, option)} would replace the {kind} file.")
        around = [name for name in ("data", "synthetic", "holdout", "validation") if taken.get(name) in path.parents]
        if around:
            raise FileError(
                f"Cannot write {getattr(args, option)} inside {inputs[around[0]]}, because the files of that "
                "folder are read as one table. Choose a place outside it."
            )
        taken[option] = path
