"""The model file: a zip of NumPy arrays, one of which is a JSON header. Nothing in it is pickled."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.validation import is_well_formed
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import FileError, PsddLogicError
from psddlogic.files import PathLike, atomic
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component
from psddlogic.models.corrections import stored
from psddlogic.models.corrections.parts import NO_CORRECTIONS
from psddlogic.models.distribution import Distribution
from psddlogic.models.header import descriptions_of, require, rule_set_of
from psddlogic.models.verification import has_proper_parameters
from psddlogic.vtrees.tree import Tree

VERSION = 3

_ARRAYS = {"start": np.int64, "prime": np.int32, "sub": np.int32, "log_theta": np.float64}
_JOIN = -1  # In a stored tree, a node that is no leaf.
_IS_MIXTURE = {"PSDD": False, "Mixture": True}


def save(model: Distribution, path: PathLike) -> None:
    """Write a model file."""
    compiled = model.compiled
    header = {
        "format": "psddlogic",
        "version": VERSION,
        "kind": "Mixture" if model.is_mixture else "PSDD",
        "columns": [asdict(column) for column in compiled.schema.columns],
        "ordered": compiled.rules.ordered,
        "rules": {name: formula.gates for name, formula in compiled.rules.formulas.items()},
        "budget": [compiled.budget.seconds, compiled.budget.memory, compiled.budget.size],
        "log_weights": [component.log_weight for component in model.components],
        "history": model.history,
        "descriptions": model.descriptions,
        "corrections": stored.to_header(model.corrections),
    }
    text = json.dumps(header, separators=(",", ":"), default=_plain)
    arrays: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8)}
    for index, (circuit, log_theta, _) in enumerate(model.components):
        names = (f"{name}{index}" for name in _ARRAYS)
        arrays |= zip(names, (circuit.start, circuit.prime, circuit.sub, log_theta), strict=True)
        arrays[f"tree{index}"] = np.array([_JOIN if bit is None else bit for bit in circuit.tree.nodes], np.int32)
    # NumPy's own compressed form would take several times as long, for files hardly smaller.
    with atomic(path) as temporary, ZipFile(temporary, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            # Parameters would shrink by only a tenth, in most of the time. A bare `ZipInfo` is not compressed.
            entry = ZipInfo(f"{name}.npy") if array.dtype.kind == "f" else f"{name}.npy"
            with archive.open(entry, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def read(path: PathLike, budget: Budget | None = None) -> Distribution:
    """The model in a file that `save` wrote, with another budget if one is given."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            version = header["version"]
            require(header["format"] == "psddlogic" and type(version) is int and version > 0, "It has no version.")
            if version <= VERSION:
                return _model(header, archive, budget)
    except Exception as error:  # Damage can surface as nearly any error of zipfile, NumPy or json.
        reason = f" {error}" if isinstance(error, PsddLogicError) else ""
        raise FileError(f"{path} is damaged, or is not a psddlogic model.{reason}") from error
    raise FileError(f"{path} has format version {version}, and this psddlogic reads up to {VERSION}. Upgrade it.")


def _model(header: dict[str, Any], archive: Any, budget: Budget | None) -> Distribution:
    rules, saved_budget, history = rule_set_of(header), Budget(*header["budget"]), header["history"]
    require(type(history) is list and all(type(step) is dict for step in history), "The history is no table.")
    require(all(abs(n) < 1e308 for step in history for n in step.values() if type(n) is int), "A number is too large.")
    is_mixture, schema = _IS_MIXTURE[header["kind"]], rules.schema
    require(is_mixture or len(header["log_weights"]) == 1, "A PSDD has one component.")
    trees = [_tree(header, archive, index, schema) for index in range(len(header["log_weights"]))]
    vtrees = list(map(schema.column_vtree, trees))  # This refuses a tree that parts a column's bits.
    compiled = CompiledRules(rules, budget or saved_budget, vtrees[0])
    components = []
    for index, (tree, log_weight) in enumerate(zip(trees, header["log_weights"], strict=True)):
        start, prime, sub, log_theta = (
            archive[f"{name}{index}"].astype(dtype, casting="equiv", copy=False) for name, dtype in _ARRAYS.items()
        )
        components.append(Component(Circuit(tree, start, prime, sub), log_theta, float(log_weight)))
    # Kernels trust their arrays, so these are checked before any sees them.
    if not all(is_well_formed(component.circuit) for component in components) or not has_proper_parameters(components):
        raise ValueError("The arrays are not a PSDD.")
    corrections = stored.from_header(header["corrections"], schema) if header["version"] > 2 else NO_CORRECTIONS
    return Distribution(compiled, tuple(components), is_mixture, tuple(history), descriptions_of(header), corrections)


def _tree(header: dict[str, Any], archive: Any, index: int, schema: Schema) -> Tree[int]:
    """A component's tree over bits. Version 1 has only the vtree over columns, from which it follows."""
    if header["version"] == 1:
        return schema.bit_vtree(Tree(header["vtree"]))
    nodes = archive[f"tree{index}"].astype(np.int32, casting="equiv").tolist()
    tree: Tree[int] = Tree(None if node == _JOIN else node for node in nodes)
    if sorted(tree.leaves) != list(range(schema.n_bits)):
        raise ValueError("The tree's leaves are not the columns' bits.")
    return tree


def _plain(value: Any) -> Any:
    """What JSON holds of a NumPy number, or of anything else in the history."""
    return value.item() if isinstance(value, np.generic) else str(value)
