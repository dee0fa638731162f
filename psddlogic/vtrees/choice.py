"""The choice of a vtree from the structure of the rules."""

from __future__ import annotations

from collections.abc import Sequence

from psddlogic.logic.formula import Formula
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import elimination_vtree
from psddlogic.vtrees.vtree import Vtree


def choose_vtree(formulas: Sequence[Formula], schema: Schema) -> Vtree:
    """A vtree over the columns on which the formulas over bits are likely to have a small circuit."""
    return elimination_vtree(schema.names, ({schema.owners[bit] for bit in f.bits()} for f in formulas))
