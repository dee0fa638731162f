"""Time `semantic_loss` beside KLay on one thread, and `posterior` through each interface.

Run as `python -m benchmarks.weights FOLDER`. KLay gets the SDD that we compiled, and is tried in each semiring and
precision. The fastest that gives our values and gradients is also tried under `torch.compile`.
"""

import argparse
import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import klay
import networkx as nx
import numpy as np
import pandas as pd
import torch
from torch.nn.functional import logsigmoid

from benchmarks.timing import command, duration, report, timed, warm
from psddlogic import Constraints, set_threads, spaces
from psddlogic.torch import semantic_loss

BATCH = 128


def step(loss, logits):
    """The losses and their gradient."""
    logits.grad = None
    losses = loss(logits)
    losses.sum().backward()
    return losses, logits.grad


def agree(ours, theirs):
    return torch.allclose(ours.double(), theirs.double(), rtol=1e-4, atol=1e-4)


def cpu_time(call):
    """The mean CPU time of a call, in the best of five rounds."""
    rounds = []
    for _ in range(5):
        start, n = time.process_time(), 0
        while (spent := time.process_time() - start) < 0.2:
            call()
            n += 1
        rounds.append(spent / n)
    return min(rounds)


def klay_loss(module, semiring, dtype, logits):
    logits = logits.to(dtype)
    if semiring == "log":
        return -module(logsigmoid(logits), logsigmoid(-logits))[:, 0]
    return -module(logits.sigmoid(), (-logits).sigmoid())[:, 0].log()


def klay_settings(rules, folder):
    rules.export(path := Path(tempfile.mkdtemp(dir=folder)) / "rules.sdd")
    circuit = klay.Circuit()
    circuit.add_sdd_from_file(str(path))
    for semiring, dtype in itertools.product(("real", "log"), ("float32", "float64")):
        module = circuit.to_torch_module(semiring, compile=False)
        yield f"{semiring}, {dtype}", partial(klay_loss, module, semiring, getattr(torch, dtype))


def against_klay(name, rules, spread, folder, compiles):
    noise = torch.randn(BATCH, len(rules.variables), generator=torch.Generator().manual_seed(0))
    ours, logits = partial(semantic_loss, rules), (spread * noise).requires_grad_()

    def fastest(settings):
        right = {key: loss for key, loss in settings.items() if all(map(agree, step(ours, logits), step(loss, logits)))}
        if not right:
            raise SystemExit(f"KLay disagrees with us on {name} in every setting.")
        return min((cpu_time(partial(step, loss, logits)), key, loss) for key, loss in right.items())

    theirs, setting, loss = fastest(dict(klay_settings(rules, folder)))
    if compiles:
        torch.compiler.reset()  # Or torch would reach its limit of recompilations, and stop compiling.
        theirs, setting, _ = fastest({setting: loss, f"{setting}, compiled": torch.compile(loss)})
    own = cpu_time(partial(step, ours, logits))
    return {
        "Rules": name,
        "Spread of logits": f"{spread:g}",
        "psddlogic": duration(own),
        "KLay": duration(theirs),
        "Its setting": setting,
        "Ratio": f"{theirs / own:.1f}",
    }


def interfaces(path, n, folder):
    rules, file = Constraints.read(path), folder / "probabilities.csv"
    rules = Constraints.read(path, rules.variables)  # An array needs a stated order.
    array = np.random.default_rng(0).uniform(0.01, 0.99, (n, len(rules.variables))).round(4)
    frame = pd.DataFrame(array, columns=rules.variables)
    frame.to_csv(file, index=False)
    forms = {"Array": array, "Data frame": frame, "Dask": dd.from_pandas(frame, npartitions=4), "CSV file": file}

    def ask(member, data):
        return getattr(rules.posterior(data), member)

    for member, flags in ("log_prob", ["--log-prob"]), ("marginals", []), ("most_probable", ["--most-probable"]):
        times = {form: duration(warm(partial(ask, member, data), 2)) for form, data in forms.items()}
        shell = timed(partial(command, "posterior", path, file, "-o", folder / "out.csv", *flags))[0]
        yield {"Rows": f"{n:,}", "Result": member, **times, "Command": duration(shell)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds hierarchies/enron.rules and cellcycle_fun.rules")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--spreads", type=float, nargs="+", default=[1], help="standard deviations of the logits")
    parser.add_argument("--only", choices=("loss", "interfaces"))
    parser.add_argument("--no-compile", action="store_true", help="skip torch.compile, which takes minutes")
    args = parser.parse_args()
    paths = {name: args.folder / "hierarchies" / f"{name}.rules" for name in ("enron", "cellcycle_fun")}
    with tempfile.TemporaryDirectory() as folder:
        if args.only != "loss":
            report(record for n in (100, args.rows) for record in interfaces(paths["enron"], n, Path(folder)))
        if args.only != "interfaces":
            torch.set_num_threads(1)
            set_threads(1)
            problems = {name: Constraints.read(path) for name, path in paths.items()}
            problems["paths, 6 by 6"] = spaces.simple_paths(nx.grid_2d_graph(6, 6), (0, 0), (5, 5))
            cases = itertools.product(args.spreads, problems.items())
            report(against_klay(*problem, spread, folder, not args.no_compile) for spread, problem in cases)


if __name__ == "__main__":
    main()
