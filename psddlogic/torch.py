"""Rules as a loss for PyTorch. It needs the `torch` extra."""

from __future__ import annotations

import inspect
import math
from typing import Any

import numpy as np

from psddlogic.api.constraints import as_constraints
from psddlogic.arrays import Floats, Offsets
from psddlogic.circuits.kernels.weighted import marginals, weighted_count
from psddlogic.circuits.literals import FALSE_LITERALS, TRUE_LITERALS
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, DataError, MissingDependencyError, listing
from psddlogic.models.virtual_evidence import impossible

try:
    import torch
    from torch.autograd import forward_ad
except ImportError:
    raise MissingDependencyError("psddlogic.torch needs PyTorch: pip install torch.") from None

__all__ = ["semantic_loss"]

_CHUNK_NUMBERS = 1 << 21  # The logits conditioned at a time for a second derivative, which bounds memory.


# Inside a function under `torch.compile`, the tracing would otherwise run into Numba and fail.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def semantic_loss(constraints: Any, logits: torch.Tensor) -> torch.Tensor:
    """Minus the log probability that independent draws obey the rules (Xu et al., 2018).

    It is computed on the CPU in double precision. It has derivatives of any order, also under `torch.func`.

    Args:
        constraints: Rules over Boolean variables. A `Constraints` object compiles only once.
        logits: A float tensor of log odds, whose last dimension follows `constraints.variables`.

    Returns:
        A tensor with a loss for each row, on the same device. It has the same type, or float32 if that is wider.

    Raises:
        ArgumentError: A variable is not Boolean, or `logits` is not a float tensor with one for each variable.
        DataError: A logit is NaN.
        ImpossibleEvidenceError: A row's infinite logits give every valid row probability zero.
        UnsatisfiableError: No row is valid.
        BudgetError: The rules do not compile within their budget.

    Example:
        >>> import torch
        >>> from psddlogic import Constraints
        >>> from psddlogic.torch import semantic_loss
        >>> semantic_loss(Constraints("a or b"), torch.zeros(1, 2))
        tensor([0.2877])
    """
    compiled = as_constraints(constraints)._compiled
    schema = compiled.schema
    if not schema.is_boolean:
        others = listing(repr(column.name) for column in schema.columns if not column.is_plain_boolean)
        raise ArgumentError(f"semantic_loss takes only Boolean variables, not {others}. Give each value a variable.")
    if not isinstance(logits, torch.Tensor) or not logits.is_floating_point():
        kind = logits.dtype if isinstance(logits, torch.Tensor) else type(logits).__name__
        raise ArgumentError(f"logits must be a tensor of floats, not {kind}.")
    if logits.shape[-1:] != (schema.n_bits,):
        raise ArgumentError(
            f"The last dimension of logits must be {schema.n_bits}, for {listing(map(repr, schema.names))}, "
            f"but its shape is {tuple(logits.shape)}."
        )
    return _SemanticLoss.apply(logits, compiled, logits.requires_grad and torch.is_grad_enabled())[0]


class _SemanticLoss(torch.autograd.Function):  # type: ignore[misc]
    """The losses, and if asked for their gradients. Being an output, the gradient can be differentiated in turn."""

    # On small rules the time goes into calls of torch, so these are few and NumPy does the rest.
    @staticmethod
    def forward(logits: torch.Tensor, compiled: CompiledRules, needs_gradient: bool) -> tuple[torch.Tensor, Any]:
        given = (logits if logits.itemsize >= 4 else logits.float()).numpy(force=True)  # A half ends at 65,504.
        shape, circuit = given.shape[:-1], compiled.satisfiable_circuit()
        lines = given.reshape(math.prod(shape), circuit.n_bits).T

        def logs(rows: Offsets) -> Floats:
            return np.asarray(torch.nn.functional.logsigmoid(_literal_logits(lines[:, rows])).numpy())

        weights, log_theta = _literal_logits(lines).sigmoid_().numpy(), np.zeros(circuit.n_elements)
        if needs_gradient:
            scores, shares = marginals(circuit, log_theta, weights, logs)
            slopes = np.subtract(weights[TRUE_LITERALS], shares, out=shares).T.astype(given.dtype, "C")
            gradient = torch.from_numpy(slopes.reshape(given.shape)).to(logits.device)
        else:
            scores, gradient = weighted_count(circuit, log_theta, weights, logs), None
        if not np.isfinite(scores).all():
            row = np.isfinite(scores).argmin()
            place = f"row {', '.join(map(str, np.unravel_index(row, shape or 1)))} of logits"
            if (lost := np.isnan(lines[:, row])).any():
                raise DataError(f"In {place}, the logit of {compiled.schema.names[lost.argmax()]!r} is NaN.")
            raise impossible(circuit, compiled.schema, logs(np.array([row]))[:, 0] > -np.inf, place)
        losses = np.abs(scores, dtype=given.dtype)  # Rounding may take a score just above 0.
        return torch.from_numpy(losses.reshape(shape)).to(logits.device), gradient

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        logits, context.compiled, context.has_gradient = inputs
        context.save_for_backward(logits, outputs[1])
        context.save_for_forward(logits)
        context.set_materialize_grads(False)

    @staticmethod
    def backward(context: Any, of_losses: Any, of_gradient: Any) -> tuple[Any, None, None]:
        logits, gradient = context.saved_tensors
        if gradient is None:  # Under `vmap`, logits do not show that they need one.
            gradient = _gradient(logits, context.compiled)
        result = None if of_losses is None else of_losses.unsqueeze(-1) * gradient
        if of_gradient is not None:
            curvature = _hessian_times(of_gradient, logits, context.compiled)
            result = curvature if result is None else result + curvature
        return result, None, None

    @staticmethod
    def jvp(context: Any, tangent: torch.Tensor, *_: None) -> tuple[torch.Tensor, Any]:
        # Torch turns forward mode off in here, so an enclosing `jvp` would take the result for a constant.
        with forward_ad._set_fwd_grad_enabled(True):
            logits = forward_ad.unpack_dual(context.saved_tensors[0]).primal
            of_losses = (_gradient(logits, context.compiled) * tangent).sum(-1)
            of_gradient = _hessian_times(tangent, logits, context.compiled) if context.has_gradient else None
        return of_losses, of_gradient

    @staticmethod
    def vmap(_: Any, dimensions: tuple[Any, ...], logits: torch.Tensor, *rest: Any) -> tuple[Any, Any]:
        losses, gradient = _SemanticLoss.apply(logits.movedim(dimensions[0], 0), *rest)
        return (losses, gradient), (0, None if gradient is None else 0)


# Torch would work this out on every call, which takes a tenth of the time on small rules.
vars(_SemanticLoss.forward)["__signature__"] = inspect.signature(_SemanticLoss.forward)


def _gradient(logits: torch.Tensor, compiled: CompiledRules) -> torch.Tensor:
    """Each variable's probability, less its probability given the rules."""
    return _SemanticLoss.apply(logits, compiled, True)[1]


def _hessian_times(vector: torch.Tensor, logits: torch.Tensor, compiled: CompiledRules) -> torch.Tensor:
    """Each row's Hessian times a vector, in steps that torch can differentiate again.

    The Hessian is the covariance of the draws, less their covariance given the rules. A variable's line of the latter
    is a multiple of how the marginals move once that variable is fixed.
    """
    device, dtype = logits.device, torch.promote_types(logits.dtype, torch.float32)
    logits, vector = logits.to("cpu", torch.float64), vector.to("cpu", torch.float64)
    chances = logits.sigmoid()
    shares = chances - _gradient(logits, compiled)
    is_likely = shares > 0.5  # A variable is fixed at its likelier value, since the other may be impossible.
    certain = torch.where(is_likely, math.inf, -math.inf).unsqueeze(-2)
    places, moves = torch.arange(logits.shape[-1], device="cpu"), []
    for variables in places.split(_CHUNK_NUMBERS // (logits.numel() + 1) + 1):
        fixed = torch.where(variables.unsqueeze(-1) == places, certain, logits.unsqueeze(-2))
        moved = fixed.sigmoid() - _gradient(fixed, compiled) - shares.unsqueeze(-2)
        moves.append((moved * vector.unsqueeze(-2)).sum(-1))
    covariance = torch.where(is_likely, shares, shares - 1) * torch.cat(moves, -1)
    return (chances * (1 - chances) * vector - covariance).to(device, dtype)


def _literal_logits(lines: Floats) -> torch.Tensor:
    """The log odds of each literal, from those of each bit."""
    signed = np.empty((2 * len(lines), lines.shape[1]))
    signed[FALSE_LITERALS], signed[TRUE_LITERALS] = -lines, lines
    return torch.from_numpy(signed)
