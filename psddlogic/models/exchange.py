"""Opening any model file, and exchanging models with other programs."""

from __future__ import annotations

from psddlogic.files import PathLike
from psddlogic.models import storage
from psddlogic.models.mixture import Mixture
from psddlogic.models.psdd import PSDD


def load(path: PathLike) -> PSDD | Mixture:
    return storage.read(path)
