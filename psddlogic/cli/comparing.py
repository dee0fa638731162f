"""The command compare."""

from __future__ import annotations

from argparse import Namespace

import psddlogic
from psddlogic.cli.common import open_data
from psddlogic.comparison import rendering


def compare(args: Namespace) -> int:
    """Print how closely a synthetic table follows the real one."""
    # The synthetic file was written by a program, so the real one's sheet, header line or decimal mark is not its own.
    synthetic = psddlogic.read_table(args.synthetic, missing=args.missing, day_first=args.day_first)
    report = psddlogic.compare(open_data(args, args.data), synthetic, columns=args.columns)
    if args.html:
        report.to_html(args.html)
    print(report.to_json() if args.json else rendering.text(report._result, complete="--json or --html FILE"))
    return 0
