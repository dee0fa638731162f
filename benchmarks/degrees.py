"""Audit and plan a degree under a university's catalogue, and forecast a held-out term.

The records are simulated. Run as `python -m benchmarks.degrees FOLDER`.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.enrolments import FAILING, TERMS, simulate
from benchmarks.timing import duration, python, report, timed
from psddlogic import learn
from psddlogic.spaces import enrolments

# It takes 30 courses. The catalogue has no credits, so each course counts 1.
DEGREE = {
    "core": "COS126 and COS217 and COS226 and COS240",
    "mathematics": "MAT103 and MAT104 and (MAT201 or MAT203) and (MAT202 or MAT204 or MAT217)",
    "physics": "(PHY103 and PHY104) or (PHY105 and PHY106)",
    "theory": "2 of COS340, COS423, COS433, COS445, COS451, COS487, COS488",
    "systems": "2 of COS316, COS318, COS320, COS333, COS375, COS418, COS432, COS461",
    "applications": "2 of COS324, COS326, COS424, COS426, COS429, COS436, COS484",
    "electives": "5 of COS3**, COS4**, ECE3**, ECE4**, ORF3**, ORF4**, MAT3**",
    "society": "5 of ECO***, PHI***, POL***, PSY***",
    "language": "3 of SPA1**, FRE1**, GER1**, CHI1**",
    "writing": "1 of WRI2**",
    "advanced": "4 of COS4**, ECE4**, ECO4**",
}
OVERLAP = ["advanced"]
LOAD = 4
N_PLANS = 20
COHORTS = [0.6, 1.0, 0.7, 0.9, 0.5, 1.0, 0.65]  # The share that is kept of each year's entrants.


def audits_and_plans(rules, n_students, rng):
    records = simulate(rules, n_students, rng)
    space = enrolments(rules, max_credits=LOAD)
    degree = space.degree(DEGREE, overlap=OVERLAP)
    seconds, audit = timed(partial(degree.audit, records))
    yield {
        "Job": f"Audit {len(audit):,} students, who need {audit['needed'].mean():.1f} courses",
        "Time": duration(seconds),
    }
    seconds, plan = timed(partial(degree.plan, start="Fall 2027"))
    yield {"Job": f"Plan {len(plan)} courses in {plan['term'].nunique()} terms", "Time": duration(seconds)}
    passed = records[~records["grade"].isin(FAILING)].groupby("student")["course"].agg(list)
    times = [timed(partial(degree.plan, own, start="Fall 2027"))[0] for own in passed.sample(N_PLANS, random_state=0)]
    yield {
        "Job": f"Plan for each of {N_PLANS} students, median and slowest",
        "Time": f"{duration(np.median(times))}, {duration(max(times))}",
    }
    for name in "lint", "bottlenecks":
        yield {"Job": f"{name} of the catalogue", "Time": duration(timed(getattr(space, name))[0])}
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame({"name": list(DEGREE), "requirement": DEGREE.values()})
        table.assign(overlap=table["name"].isin(OVERLAP)).to_csv(degree_file := Path(folder, "degree.csv"), index=False)
        records.to_csv(csv := Path(folder, "records.csv"), index=False)
        for name, *words in ("audit", csv), ("plan", "--start", "Fall 2027", "--max-credits", str(LOAD)):
            seconds, _ = timed(partial(python, "-m", "psddlogic", name, rules, *words, "--degree", degree_file))
            yield {"Job": f"The command {name}, start to end", "Time": duration(seconds)}


def forecasts(rules, n_students, rng):
    """The last two terms are held out in turn. Both forecasts are of the students who were enrolled before."""
    records = simulate(rules, n_students, rng)
    when = records["term"].map(TERMS.index, na_action="ignore").astype(float)
    first = when.groupby(records["student"]).min()
    kept = first.index[rng.random(len(first)) < np.take(COHORTS, first.to_numpy(int) // 2)]
    records, space = records[records["student"].isin(kept)], enrolments(rules)
    when, entry = when[records.index], records["student"].map(first)
    for term in len(TERMS) - 2, len(TERMS) - 1:
        known = records[(entry < term) & ~(when >= term)]
        model = learn(space.rows(known), space)
        seconds, frame = timed(partial(space.forecast, model, known))
        actual, last_year = (
            records["course"][(when == own) & (entry < own)].value_counts().reindex(frame.index, fill_value=0)
            for own in (term, term - 2)
        )
        holds = actual.between(frame["low"], frame["high"])
        yield {
            "Catalogue": rules.stem,
            "Term": TERMS[term],
            "Time": duration(seconds),
            "In the interval": f"{holds.mean():.1%}",
            "Of those expected at 10 or more": f"{holds[frame['expected'] >= 10].mean():.1%}",
            "Mean error": f"{(frame['expected'] - actual).abs().mean():.2f}",
            "Of last year's count": f"{(last_year - actual).abs().mean():.2f}",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds catalogue/university.rules and four-departments.rules")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--students", type=int, default=20_000)
    parser.add_argument("--only", choices=["degree", "four-departments", "university"], help="run one part")
    args = parser.parse_args()
    folder = args.folder / "catalogue"
    parts = {"degree": audits_and_plans(folder / "university.rules", args.students, np.random.default_rng(args.seed))}
    for name in "four-departments", "university":
        parts[name] = forecasts(folder / f"{name}.rules", args.students, np.random.default_rng(args.seed))
    for name in [args.only] if args.only else parts:
        report(parts[name])


if __name__ == "__main__":
    main()
