"""The command outliers."""

from __future__ import annotations

import math
from argparse import Namespace

import psddlogic
from psddlogic.arguments import whole_number
from psddlogic.checking.reports.output import csv_pieces, deliver, place, printable, render_page
from psddlogic.cli.common import compiled_of, distribution_of, emit_json, read_data, read_rules
from psddlogic.columns.parsing import as_cell
from psddlogic.errors import ArgumentError, plural
from psddlogic.models.outliers import search


def outliers(args: Namespace) -> int:
    """List the most suspicious cells. Every table has some, so the status is 0."""
    whole_number("k", args.k)
    rules = read_rules(args) if args.rules else psddlogic.Constraints()
    if args.model:
        if args.columns or args.exclude:
            raise ArgumentError("--columns and --exclude choose what to learn, so they do not go with --model.")
        model = psddlogic.load(args.model)
        table = read_data(args, args.data, model.constraints)
    else:
        table = read_data(args, args.data, rules, numbered=not rules.variables)
        model = psddlogic.learn(
            table, rules, columns=args.columns, exclude=set(args.exclude or ()), on_invalid="drop", seed=args.seed
        )
    more_rules = compiled_of(rules) if args.model and args.rules else None
    frame, n_rows = search.outliers(distribution_of(model), table, args.k, more_rules)
    cells = frame.to_dict("records")
    headline = f"The {plural(len(cells), 'most suspicious cell')} in {plural(n_rows, 'row')} of {table.label}"
    if args.csv:
        records = ([own if isinstance(own, int | float) else as_cell(own) for own in cell.values()] for cell in cells)
        deliver(csv_pieces(list(frame.columns), records), args.csv)
    if args.html:
        page = render_page("cli/outliers.html", {"cell": as_cell}, whole=True, headline=headline, cells=cells)
        deliver([page], args.html)
    if args.json:
        emit_json({"rows": n_rows, "outliers": [{key: _plain(own) for key, own in cell.items()} for cell in cells]})
        return 0
    print(
        f"{printable(headline)}, with their scores:"
        if cells or not args.k
        else f"{printable(table.label)} has no cell to judge."
    )
    for cell in cells:
        print(f"{cell['score']:6.1f}  {place(cell['row'], cell.get('line'))}: {cell['reason']}")
    return 0


def _plain(value: object) -> object:
    """JSON has no infinity, so that is null."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
