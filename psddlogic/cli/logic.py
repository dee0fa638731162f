"""The commands that need no table: count, project and equivalent. Each returns its exit status."""

from __future__ import annotations

import math
import sys
from argparse import Namespace
from contextlib import suppress
from itertools import islice

import psddlogic
from psddlogic.cli.common import budget_of, compiled_of, emit_json, emit_rules, is_model_file, read_rules_or_catalogue
from psddlogic.errors import ArgumentError, RuleError, plural
from psddlogic.formats.rule_text import rules_text

MOST_NAMED = 10  # Of the rules in which two files differ. Each takes several calls of a solver.


def count(args: Namespace) -> int:
    """Print the number of valid rows, or their weight if the file gives weights."""
    rules = read_rules_or_catalogue(args, args.rules, "prerequisites")
    sys.set_int_max_str_digits(0)  # A count may have more digits than Python prints by default.
    rule_set = compiled_of(rules).rules
    result: dict[str, object]
    if rule_set.weights:
        weight = rules.weighted_count()
        fits = not weight or sys.float_info.min < abs(float(weight)) < math.inf
        result = {"count": float(weight) if fits else f"{weight:.15e}", "weighted": True}
    else:
        result = {"count": rules.count()}
    if args.json:
        emit_json(result | {"variables": len(rules.variables), "rules": len(rule_set.formulas)})
    else:
        print(result["count"])
    return 0


def project(args: Namespace) -> int:
    """Write or print the rules that hold among some variables."""
    projected = read_rules_or_catalogue(args, args.rules, "prerequisites").project(args.variables)
    rules = compiled_of(projected).rules
    if args.output:
        projected.write(args.output)
    if args.json:
        emit_json({"variables": projected.variables, "rules": len(rules.formulas), "text": rules_text(rules, {})})
    elif args.output:
        sizes = f"{plural(len(rules.formulas), 'rule')} over {plural(len(projected.variables), 'variable')}"
        print(f"Wrote {sizes} to {args.output}.")
    else:
        emit_rules(rules_text(rules, {}))
    return 0


def equivalent(args: Namespace) -> int:
    """Say whether two files of rules have the same valid rows, or two models are the same distribution."""
    paths = args.rules, args.other
    are_models = is_model_file(args.rules)
    if are_models != is_model_file(args.other):
        raise ArgumentError(f"Give two files of rules or two models: only one of {' and '.join(paths)} is a model.")
    changed: list[list[str]] = []
    if are_models:
        first, second = (psddlogic.load(path, budget=budget_of(args)) for path in paths)
        same, what = first.equivalent(second, tolerance=args.tolerance), "distribution"
    else:
        from psddlogic.checking.theory import decisions

        one, other = (compiled_of(read_rules_or_catalogue(args, path, "enrolments")) for path in paths)
        same, what = decisions.equivalent(one, other), "valid rows"
        if not same:
            for pair in (other, one), (one, other):
                changed.append([])
                with suppress(RuleError):  # A pattern may leave open which other rules differ.
                    changed[-1].extend(islice(decisions.not_entailed(*pair), MOST_NAMED + 1))
    if args.json:
        named = dict(zip(("only_first", "only_second"), (names[:MOST_NAMED] for names in changed), strict=False))
        emit_json({"equivalent": same, **named})
    else:
        print(f"{' and '.join(paths)} {'have' if same else 'do not have'} the same {what}.")
        for path, names in zip(paths, changed, strict=False):
            if names:
                shown = ", ".join(map(repr, names[:MOST_NAMED])) + " and more" * (len(names) > MOST_NAMED)
                print(f"Only {path} demands {shown}.")
    return int(not same)
