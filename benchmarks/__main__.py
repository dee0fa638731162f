"""Run every benchmark in turn, each in its own process: `python -m benchmarks FOLDER [NAME ...]`."""

import argparse
import subprocess
import sys

NAMES = (
    "compilation",
    "questions",
    "checking",
    "tables",
    "edits",
    "enrolments",
    "degrees",
    "kernels",
    "interfaces",
    "latency",
    "memory",
    "learning",
    "mixed",
    "prediction",
    "suggestions",
    "outliers",
    "weights",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="the public data sets, laid out as docs/performance.md says")
parser.add_argument("names", nargs="*", help=f"some of {', '.join(NAMES)}")
args = parser.parse_args()
for name in args.names or NAMES:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", args.folder], check=True)
