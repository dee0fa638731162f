"""Time solve, options, explain, examples and lint, with options beside ddnnife on d4's compilation.

Run as `python -m benchmarks.questions FOLDER`.
"""

import argparse
import multiprocessing
import statistics
import tempfile
from functools import partial
from pathlib import Path
from random import Random

import pandas as pd

from benchmarks.compilation import quietly
from benchmarks.timing import command, duration, report, timed
from psddlogic import OTHER, Constraints

PEER_FILES = (
    "uvl/pc-richmond.dimacs",
    "feature-models/embtoolkit.dimacs",
    "feature-models/financial-services.dimacs",
    "feature-models/automotive01.dimacs",
)
N_CHOICES = 30


def open_variables(rules, n):
    """Some of the variables that may be either true or false."""
    return Random(0).sample([name for name, values in rules.options().items() if len(values) == 2], n)


def compile_with_d4(source, target):
    from py_d4 import Solver

    target.write_text(Solver(str(source)).compile().getNNFString())


def beside_ddnnife(path):
    """The mean time of `options` after one choice. Both sides have answered once before, and must agree."""
    from ddnnife import Ddnnf

    rules = Constraints.read(path)
    with tempfile.TemporaryDirectory() as folder:
        compiler = multiprocessing.Process(target=quietly, args=(compile_with_d4, path, Path(folder, "rules.nnf")))
        compiler.start()
        compiler.join()
        peer = Ddnnf.from_file(str(Path(folder, "rules.nnf")), len(rules.variables)).as_mut()
    peer.core([])
    ours, theirs, names = [], [], open_variables(rules, N_CHOICES)
    for name in names:
        choice = [rules.variables.index(name) + 1]
        seconds, options = timed(partial(rules.options, {name: True}))
        ours.append(seconds)
        seconds, answers = timed(lambda choice=choice: (peer.core(choice), peer.dead(choice)))
        theirs.append(seconds)
        for value, numbers in zip((True, False), answers, strict=True):
            assert {rules.variables[abs(n) - 1] for n in numbers} == {k for k in options if options[k] == [value]}
    return {
        "File": path.stem,
        "First call": duration(timed(partial(Constraints.read(path).options, {names[0]: True}))[0]),
        "Later calls": duration(statistics.mean(ours)),
        "ddnnife": duration(statistics.mean(theirs)),
        "Ratio": f"{statistics.mean(theirs) / statistics.mean(ours):.1f}",
    }


def clashing_choices(rules):
    """Ten choices, of which the last is against what the others force."""
    choices, before = {}, rules.options()
    for name in open_variables(rules, 200):
        if len(options := rules.options(choices)[name]) == 2 and len(choices) < 9:
            choices[name] = options[1]
    forced = [
        name for name, own in rules.options(choices).items() if len(own) < len(before[name]) and name not in choices
    ]
    return choices | {forced[-1]: not rules.options(choices)[forced[-1]][0]}


def industrial(path):
    """Each call on rules that have just been read."""
    choices = clashing_choices(Constraints.read(path))
    first = dict(list(choices.items())[:1])
    calls = {
        "solve": lambda rules: rules.solve(first),
        "Fewest options": lambda rules: rules.solve(first, minimize=dict.fromkeys(rules.variables, 1)),
        "options": lambda rules: rules.options(first),
        "explain": lambda rules: rules.explain(choices),
        "lint": Constraints.lint,
    }
    record = {"File": path.name.split(".")[0], "Clauses": f"{Constraints.read(path).info().facts['rules']:,}"}
    for name, call in calls.items():
        rules = Constraints.read(path)
        record[name] = f"{timed(partial(call, rules))[0]:.2f}"
        assert not rules._compiled.is_compiled
    return record | {"options, as a command": f"{timed(partial(command, 'options', path))[0]:.2f}"}


def under_a_limit(folder, limit):
    """The PC shop under a limit on the sum of its 282 prices."""
    prices = dict(pd.read_csv(folder / "uvl" / "pc-richmond-prices.csv").to_numpy().tolist())
    total = " + ".join(f"{price} * `{name}`" for name, price in prices.items())
    rules = Constraints.read(folder / "uvl" / "pc-richmond.dimacs") & f"limit: {total} <= {limit}"
    seconds, options = timed(rules.options)
    dearest = sorted((name for name in prices if True in options[name]), key=prices.get)[-20:]
    calls = {
        "solve": rules.solve,
        "Dearest": partial(rules.solve, maximize=prices),
        "explain": partial(rules.explain, dict.fromkeys(dearest[::5], True)),
        "100 examples": partial(rules.examples, 100, seed=0),
    }
    return {"Limit": limit, "options": f"{seconds:.2f}"} | {
        name: f"{timed(call)[0]:.2f}" for name, call in calls.items()
    }


def examples(path):
    """A thousand examples, and how many of the possible named values and empty cells they show."""
    rules = Constraints.read(path)
    seconds, rows = timed(partial(rules.examples, 1000, seed=0))
    options = [(name, value) for name, values in rules.options().items() for value in values]
    named = [(name, value) for name, value in options if not isinstance(value, pd.Interval) and value != OTHER]
    shown = sum((rows[name].isna() if value is None else rows[name] == value).any() for name, value in named)
    return {
        "Rules": path.name,
        "Seconds": f"{seconds:.2f}",
        "Valid": rules.check(rows).n_valid,
        "Distinct": len(rows.drop_duplicates()),
        "Values shown": f"{shown:,} of {len(named):,}",
    }


def long_form(n_questions):
    """An invented questionnaire with skips, codes, ranges, and numbers and dates that are compared."""
    rng, asked = Random(0), []
    rules = ["integer(age) and 0 <= age <= 120", "age * 365 <= days(died - born)", "adult <-> age >= 12"]
    for name in (f"q{number}" for number in range(n_questions)):
        shown = rng.choice(["adult", "not adult", "age >= 5"])
        if asked and rng.random() < 0.7:
            shown = f'{rng.choice(asked[-20:])} == "yes"'
        answers = '{} in {{"yes", "no", "dk"}}', "0 <= {} <= days(died - born)", "0 <= {} <= 30", "born <= {} <= died"
        (answer,) = rng.choices(answers, [80, 10, 7, 3])
        rules += [f"({shown}) -> {answer.format(name)}", f"not ({shown}) -> blank({name})"]
        asked += [name] * (answer is answers[0])
    return Constraints(rules)


def form(n_questions):
    calls = {"lint": Constraints.lint, "solve": Constraints.solve, "options": Constraints.options}
    calls["1,000 examples"] = lambda rules: rules.examples(1000, seed=0)
    times = {name: f"{timed(partial(call, long_form(n_questions)))[0]:.2f}" for name, call in calls.items()}
    return {"Questions": n_questions} | times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    Constraints("a or x < y").examples(5)  # So that no figure includes loading a library.
    report(beside_ddnnife(folder / name) for name in PEER_FILES)
    report(map(industrial, sorted((folder / "industrial").glob("*.dimacs.gz"))))
    report(under_a_limit(folder, limit) for limit in (900, 1500, 3000))
    report(examples(folder / "edits" / name) for name in ("redcap-demo.rules", "sbs2000.rules"))
    report(map(form, (100, 600)))
