"""Rules as a loss for PyTorch. It needs the `torch` extra."""

from __future__ import annotations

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
except ImportError:
    raise MissingDependencyError("psddlogic.torch needs PyTorch: pip install torch.") from None

__all__ = ["semantic_loss"]


# Inside a function under `torch.compile`, the tracing would otherwise run into Numba and fail.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def semantic_loss(constraints: Any, logits: torch.Tensor) -> torch.Tensor:
    """Minus the log probability that independent draws obey the rules (Xu et al., 2018). It is differentiable once.

    It is computed on the CPU in double precision.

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
    return _SemanticLoss.apply(logits, compiled, logits.requires_grad and torch.is_grad_enabled())


class _SemanticLoss(torch.autograd.Function):  # type: ignore[misc]
    # On small rules the time goes into calls of torch, so these are few and NumPy does the rest.
    @staticmethod
    def forward(context: Any, logits: torch.Tensor, compiled: CompiledRules, needs_gradient: bool) -> torch.Tensor:
        given = (logits if logits.itemsize >= 4 else logits.float()).numpy(force=True)  # A half ends at 65,504.
        shape, circuit = given.shape[:-1], compiled.satisfiable_circuit()
        lines = given.reshape(math.prod(shape), circuit.n_bits).T

        def logs(rows: Offsets) -> Floats:
            return np.asarray(torch.nn.functional.logsigmoid(_literal_logits(lines[:, rows])).numpy())

        weights, log_theta = _literal_logits(lines).sigmoid_().numpy(), np.zeros(circuit.n_elements)
        if needs_gradient:
            scores, shares = marginals(circuit, log_theta, weights, logs)
            gradient = np.subtract(weights[TRUE_LITERALS], shares, out=shares).T.astype(given.dtype, "C")
            context.save_for_backward(torch.from_numpy(gradient.reshape(given.shape)).to(logits.device))
        else:
            scores = weighted_count(circuit, log_theta, weights, logs)
        if not np.isfinite(scores).all():
            row = np.isfinite(scores).argmin()
            place = f"row {', '.join(map(str, np.unravel_index(row, shape or 1)))} of logits"
            if (lost := np.isnan(lines[:, row])).any():
                raise DataError(f"In {place}, the logit of {compiled.schema.names[lost.argmax()]!r} is NaN.")
            raise impossible(circuit, compiled.schema, logs(np.array([row]))[:, 0] > -np.inf, place)
        losses = np.abs(scores, dtype=given.dtype)  # Rounding may take a score just above 0.
        return torch.from_numpy(losses.reshape(shape)).to(logits.device)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, outer: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return outer.unsqueeze(-1) * context.saved_tensors[0], None, None


def _literal_logits(lines: Floats) -> torch.Tensor:
    """The log odds of each literal, from those of each bit."""
    signed = np.empty((2 * len(lines), lines.shape[1]))
    signed[FALSE_LITERALS], signed[TRUE_LITERALS] = -lines, lines
    return torch.from_numpy(signed)
