"""The command suggest."""

from __future__ import annotations

import io
import sys
from argparse import Namespace

from psddlogic.api.suggest import as_suggested, find_suggestions
from psddlogic.cli.common import emit_json, open_data
from psddlogic.formats.rule_text import rules_text


def suggest(args: Namespace) -> int:
    """Write or print the rules that a table suggests."""
    found = find_suggestions(open_data(args, args.data), args.tolerance, args.columns, args.max_rules)
    if args.output:
        as_suggested(found).write(args.output)
    if args.json:
        emit_json(found.as_json())
    elif args.output:
        print(*found.summary, f"Wrote {args.output}. Read it, and delete the rules that need not hold.", sep="\n")
    else:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():  # A file of rules is UTF-8.
            sys.stdout.reconfigure(encoding="utf-8")
        print(rules_text(found.compiled.rules, found.comments()), end="")
    return 0
