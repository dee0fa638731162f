"""The semantic loss. Only the tests of importing run without torch."""

import doctest
import math
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import all_bits, holds, names, random_formula
from scipy.special import expit, log_expit, logsumexp

from psddlogic import ArgumentError, Constraints, DataError, ImpossibleEvidenceError
from psddlogic.logic.symbolic import to_sympy

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
if find_spec("torch"):
    import torch
    from torch import func
    from torch.autograd import forward_ad, functional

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


def plain_loss(valid):
    """The loss as a sum over the valid rows, which torch differentiates by itself."""
    signs = torch.tensor(2.0 * valid - 1)
    return lambda logits: -(logits.unsqueeze(-2) * signs).sigmoid().prod(-1).sum(-1).log()


def total(loss):
    """One number, by a function that is not linear, so that the losses' own cotangents depend on the logits."""
    return lambda logits: loss(logits).square().sum()


def penalised(loss, logits, direction):
    weights, inputs = logits.clone().requires_grad_(), direction.clone().requires_grad_()
    losses = loss(weights * inputs).sum()
    (gradient,) = torch.autograd.grad(losses, inputs, create_graph=True)
    (losses + gradient.square().sum()).backward()
    return weights.grad


def dual(loss, logits, direction, of_gradient=False):
    with forward_ad.dual_level():
        logits = forward_ad.make_dual(logits.clone().requires_grad_(of_gradient), direction)
        result = torch.autograd.grad(total(loss)(logits), logits)[0] if of_gradient else loss(logits)
        return forward_ad.unpack_dual(result).tangent


DERIVATIVES = {
    "penalty": penalised,
    "dual": dual,
    "dual of gradient": lambda loss, x, v: dual(loss, x, v, of_gradient=True),
    "functional.jvp": lambda loss, x, v: functional.jvp(loss, x, v)[1],
    "functional.hvp": lambda loss, x, v: functional.hvp(total(loss), x, v)[1],
    "functional.hessian": lambda loss, x, v: functional.hessian(total(loss), x),
    "vectorised hessian": lambda loss, x, v: functional.hessian(total(loss), x, vectorize=True),
    "grad": lambda loss, x, v: func.grad(total(loss))(x),
    "jvp": lambda loss, x, v: func.jvp(loss, (x,), (v,))[1],
    "vmap": lambda loss, x, v: func.vmap(loss, in_dims=1)(x.T),
    "vmap of grad": lambda loss, x, v: func.vmap(func.grad(loss))(x),
    "grad of vmap": lambda loss, x, v: func.grad(total(func.vmap(loss)))(x),
    "vmap of hessian": lambda loss, x, v: func.vmap(func.hessian(loss))(x),
    "hessian of vmap": lambda loss, x, v: func.hessian(total(func.vmap(loss)))(x),
}


@needs_torch
@pytest.mark.parametrize("derivative", DERIVATIVES.values(), ids=DERIVATIVES)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), width=st.integers(1, 4))
def test_every_way_of_differentiating_equals_brute_force(derivative, seed, width):
    rng = np.random.default_rng(seed)
    rules, valid = random_rules(rng, width)
    point = torch.tensor(rng.normal(0, 2, (2, 3, width)))
    torch.testing.assert_close(derivative(partial(semantic_loss, rules), *point), derivative(plain_loss(valid), *point))


PET_ROWS = np.array([[0, 0, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]])


@needs_torch
@pytest.mark.parametrize(
    "modes", [modes for order in (1, 2, 3) for modes in product(["rev", "fwd"], repeat=order)], ids="-".join
)
def test_modes_nest_in_any_order(modes):
    ours, plain = partial(semantic_loss, PETS), plain_loss(PET_ROWS)
    for mode in modes:
        ours, plain = map(getattr(func, f"jac{mode}"), (ours, plain))
    logits = torch.tensor([0.7, -1.1, 0.2], dtype=torch.float64)
    torch.testing.assert_close(ours(logits), plain(logits))


@needs_torch
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_second_derivatives_in_chunks_beside_certain_logits(monkeypatch, dtype):
    monkeypatch.setattr("psddlogic.torch._CHUNK_NUMBERS", 1)
    logits = torch.tensor([[math.inf, 0.5, -1], [0.25, -math.inf, 1]], dtype=getattr(torch, dtype))
    expected = func.hessian(total(plain_loss(PET_ROWS)))(logits.double().clamp(-50, 50))
    for hessian in func.hessian, lambda function: partial(functional.hessian, function):
        result = hessian(total(partial(semantic_loss, PETS)))(logits)
        torch.testing.assert_close(result.double(), expected, atol=1e-6, rtol=0.02)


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
