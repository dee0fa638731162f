"""The semantic loss. Only the tests of importing run without torch."""

import doctest
import math
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracle import all_bits, holds, names, random_formula
from scipy.special import expit, log_expit, logsumexp

from psddlogic import ArgumentError, Constraints, DataError, ImpossibleEvidenceError
from psddlogic.logic.symbolic import to_sympy

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
if find_spec("torch"):
    import torch

    from psddlogic.torch import semantic_loss

PETS = Constraints(["cat -> pet", "dog -> pet", "not (cat and dog)"])


def test_only_its_own_module_needs_torch():
    script = (
        "import sys; from psddlogic import *; Constraints('a').posterior({'a': [0.5]}).marginals\n"
        "assert 'torch' not in sys.modules; sys.modules['torch'] = None; import psddlogic.torch"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert "MissingDependencyError: psddlogic.torch needs PyTorch" in done.stderr


def random_rules(rng, width):
    """Satisfiable rules, and their valid rows."""
    formula, variables = random_formula(rng, names(width)), names(width)
    valid = [row for row in all_bits(width) if holds(formula, dict(zip(variables, row, strict=True)))]
    assume(valid)
    return Constraints(to_sympy(formula), variables), np.array(valid)


@needs_torch
@given(st.integers(0, 2**32), st.integers(1, 6))
def test_loss_and_gradient_equal_brute_force(seed, width):
    rng = np.random.default_rng(seed)
    rules, valid = random_rules(rng, width)
    extreme = rng.choice([-1, 1], (40, width)) * rng.choice([50, 800, 1e4, np.inf], (40, width))
    logits = np.where(rng.random((40, width)) < rng.random((40, 1)), extreme, 0) + rng.normal(size=(40, width))
    scores = log_expit(np.where(valid, logits[:, None], -logits[:, None])).sum(axis=2)
    possible = scores.max(axis=1) > -np.inf
    logits, scores = logits[possible], scores[possible]
    tensor, totals = torch.tensor(logits, requires_grad=True), logsumexp(scores, axis=1)
    losses = semantic_loss(rules, tensor)
    losses.sum().backward()
    assert np.allclose(losses.detach(), -totals, rtol=1e-12, atol=1e-12)
    assert np.allclose(tensor.grad, expit(logits) - np.exp(scores - totals[:, None]) @ valid, rtol=0, atol=1e-10)
    assert torch.equal(semantic_loss(rules, tensor.detach()), losses)


@needs_torch
@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([1, 1000]))
def test_the_gradient_equals_finite_differences(seed, width, spread):
    rng = np.random.default_rng(seed)
    rules, logits = random_rules(rng, width)[0], torch.tensor(rng.normal(0, spread, (2, 2, width)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda logits: semantic_loss(rules, logits), logits)


@needs_torch
def test_it_is_minus_the_posteriors_log_prob():
    logits = torch.randn(20, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    table = dict(zip(PETS.variables, logits.sigmoid().T.tolist(), strict=True))
    assert np.allclose(semantic_loss(PETS, logits), -PETS.posterior(table).log_prob)


@needs_torch
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 4, 3)])
def test_types_shapes_and_strides(dtype, shape):
    stored = torch.randn(6, *shape, generator=torch.Generator().manual_seed(0)).to(getattr(torch, dtype))
    logits = stored[::2].movedim(0, -1).requires_grad_()
    plain = logits.detach().double().reshape(-1, 3).contiguous().requires_grad_()
    losses, right = semantic_loss(PETS, logits), semantic_loss(PETS, plain)
    for own in losses, right:
        (3 * own).sum().backward()
    assert losses.shape == shape and losses.dtype == (torch.float64 if dtype == "float64" else torch.float32)
    assert torch.allclose(losses.double().flatten(), right)
    assert logits.grad.dtype == logits.dtype
    assert torch.allclose(logits.grad.double().reshape(-1, 3), plain.grad, rtol=0.01, atol=1e-4)


@needs_torch
def test_a_loss_too_large_for_half_precision():
    assert semantic_loss("a and b", torch.full((2,), -60_000, dtype=torch.float16)) == 120_000


@needs_torch
def test_it_works_inside_a_compiled_function():
    logits = torch.zeros(2, requires_grad=True)
    torch.compile(lambda logits: semantic_loss("a or b", 2 * logits), backend="eager")(logits).backward()
    assert np.allclose(logits.grad, -1 / 3)


@needs_torch
def test_bad_input_is_named():
    logits = torch.zeros(2, 20, 3)
    logits[1, 2, :2] = math.inf
    with pytest.raises(ImpossibleEvidenceError, match=r"row 1, 2 of logits.*'cat', 'dog'"):
        semantic_loss(PETS, logits)
    logits[0, 1, 2] = math.nan
    with pytest.raises(DataError, match="row 0, 1 of logits, the logit of 'pet' is NaN"):
        semantic_loss(PETS, logits.requires_grad_())
    for rules, bad, message in [
        (PETS, torch.zeros(3, 2), r"must be 3.*\(3, 2\)"),
        (PETS, torch.zeros(3, dtype=torch.int64), "floats, not torch.int64"),
        (PETS, np.zeros(3), "floats, not ndarray"),
        ("age > 3", torch.zeros(2), "Boolean variables, not 'age'"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            semantic_loss(rules, bad)


@needs_torch
def test_the_example_runs():
    example = doctest.DocTestParser().get_doctest(semantic_loss.__doc__, {}, "semantic_loss", None, 0)
    result = doctest.DocTestRunner(verbose=False).run(example)
    assert result.attempted and not result.failed
