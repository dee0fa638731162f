"""Ways behind the public classes, for tests that build or inspect circuits."""

from psddlogic import PSDD
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution


def circuit_of(model):
    return model._distribution.components[0].circuit


def parameters_of(model):
    return model._distribution.components[0].log_theta


def psdd_of(constraints, circuit, log_theta):
    return PSDD._around(Distribution(constraints._compiled, (Component(circuit, log_theta),)), constraints)
