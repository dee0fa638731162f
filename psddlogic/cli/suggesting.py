"""The command suggest."""

from __future__ import annotations

import os
import shutil
import sys
from argparse import Namespace
from itertools import count
from pathlib import Path

from psddlogic.api.suggest import as_suggested, find_suggestions
from psddlogic.cli.common import emit_json, emit_rules, open_data
from psddlogic.errors import PsddLogicError
from psddlogic.files import as_path, descriptor
from psddlogic.formats.rule_text import rules_text
from psddlogic.suggestion.result import Suggestions


def suggest(args: Namespace) -> int:
    """Write or print the rules that a table suggests."""
    found = find_suggestions(open_data(args, args.data), args.tolerance, args.columns, args.max_rules)
    if args.output:
        _write(found, as_path(args.output))
    if args.json:
        emit_json(found.as_json())
    elif args.output:
        print(*found.summary, f"Wrote {args.output}. Read it, and delete the rules that need not hold.", sep="\n")
    else:
        emit_rules(rules_text(found.compiled.rules, found.comments()))
    return 0


def _write(found: Suggestions, path: Path) -> None:
    """Write the rules. A different file in their place may have been edited, so a copy of it is kept."""
    old = path.read_bytes() if descriptor(path) is None and path.is_file() else b""
    backup = None
    if old and old.splitlines() != rules_text(found.compiled.rules, found.comments()).encode().splitlines():
        names = (f"{path}.bak{number if number > 1 else ''}" for number in count(1))
        backup = next(name for name in names if not os.path.lexists(name))
        shutil.copy2(path, backup)
    try:
        as_suggested(found).write(path)
    except PsddLogicError:
        if backup:  # The old file is untouched.
            Path(backup).unlink()
        raise
    if backup:
        print(f"Kept the earlier {path} as {backup}.", file=sys.stderr)
