"""Time likelihood, sampling, fit and impute through the public calls, beside sparc-pc at its best batch size.

Run as `python -m benchmarks.kernels FOLDER`. Rows are each model's test set, repeated; cells go missing at random.
Two models are published ones, and the others are learned here.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import sparc

import psddlogic
from benchmarks.timing import warm

ROWS = {"nltcs": 400_000, "plants": 60_000, "msnbc": 200_000, "baudio": 40_000, "dna": 40_000, "book": 40_000}
FEW_ROWS = 8_192
BATCH_SIZES = (16, 64, 256, 1024)
MISSING = 0.3


def as_sparc(model):
    """The same distribution as a compiled sparc-pc circuit, without sums of one element."""
    circuit, theta = model._distribution.components[0].circuit, np.exp(model._distribution.components[0].log_theta)
    nodes = [*(sparc.LiteralInputNode(literal // 2, literal % 2) for literal in range(circuit.unit)), None]
    for node in range(circuit.unit + 1, circuit.n_nodes):
        span = slice(circuit.start[node], circuit.start[node + 1])
        primes, subs = circuit.prime[span], circuit.sub[span]
        if subs[0] == circuit.unit:
            nodes.append(sparc.BernoulliInputNode(primes[0] // 2, theta[span] @ (primes % 2)))
            continue
        products = [sparc.ProductNode(children=[nodes[p], nodes[s]]) for p, s in zip(primes, subs, strict=True)]
        several = len(products) > 1
        nodes.append(sparc.SumNode(children=products, parameters=theta[span].tolist()) if several else products[0])
    return nodes[-1].compile()


def rate(call, n):
    """Rows a second."""
    return n / warm(call)


def compare(name, folder):
    """Each job's rate, what it is compared with, and that rate."""
    train, test = (
        np.loadtxt(folder / "twenty" / f"{name}.{part}.data.gz", np.int8, delimiter=",") for part in ("train", "test")
    )
    published = folder / "models" / f"{name}.psdd"
    model = psddlogic.load(published) if published.exists() else psddlogic.learn(train)
    peer, n = as_sparc(model), ROWS[name]
    complete = np.resize(test, (n, test.shape[1]))
    holed = np.where(np.random.default_rng(0).random(complete.shape) < MISSING, np.nan, complete)[: n // 4]

    def peer_rate(rows):
        np.testing.assert_allclose(model.log_prob(rows[:256]), peer.log_likelihood(rows[:256]), rtol=1e-9, atol=1e-9)
        return max(rate(partial(peer.log_likelihood, rows[:size]), size) for size in BATCH_SIZES)

    def our_rates():
        return rate(partial(model.log_prob, complete), n), rate(partial(model.log_prob, holed), len(holed))

    psddlogic.set_threads(1)
    likelihood, missing = our_rates()
    theirs = peer_rate(complete.astype(np.int32))
    yield "likelihood, complete", likelihood, "sparc-pc", theirs
    few = rate(partial(model.log_prob, complete[:FEW_ROWS]), FEW_ROWS)
    yield f"likelihood, complete, {FEW_ROWS:,} rows", few, "sparc-pc", theirs
    yield f"likelihood, {MISSING:.0%} missing", missing, "sparc-pc", peer_rate(holed)
    theirs = max(rate(partial(peer.sample, size, seed=0), size) for size in (*BATCH_SIZES, 16_384))
    yield "sample", rate(partial(model.sample, n, seed=0), n), "sparc-pc", theirs
    yield "fit, complete", rate(partial(model.fit, complete), n), "likelihood", likelihood
    yield f"impute, {MISSING:.0%} missing", rate(partial(model.impute, holed), len(holed)), "likelihood", missing
    psddlogic.set_threads(2)
    both = our_rates()
    yield "two threads, complete", both[0], "one thread", likelihood
    yield f"two threads, {MISSING:.0%} missing", both[1], "one thread", missing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds models/ and twenty/")
    arguments = parser.parse_args()
    sparc.set_num_threads(1)
    print("| Model | Job | Rows a second | Beside | Rows a second | Ratio |\n|---|---|--:|---|--:|--:|")
    for name in ROWS:
        for job, ours, other, theirs in compare(name, arguments.folder):
            print(f"| {name} | {job} | {ours:,.0f} | {other} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
