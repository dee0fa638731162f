"""Corrections in a model file's header. What makes no sense is refused on loading."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from psddlogic.columns.histogram import LARGEST_WHOLE
from psddlogic.logic.schema import Schema
from psddlogic.models.corrections.parts import Corrections, Cycle, Gap, Identifier, Link, Split
from psddlogic.models.header import column_of, require

_FAULT = "The corrections do not suit the columns."


def to_header(corrections: Corrections) -> dict[str, Any]:
    """The corrections in a form that JSON can hold."""
    return corrections._asdict() | {"links": list(map(asdict, corrections.links))}


def from_header(fields: dict[str, Any], schema: Schema) -> Corrections:
    """The corrections that `to_header` gave."""
    links = tuple(_link(link, schema) for link in fields["links"])
    gaps = tuple(_gap(schema, *gap) for gap in fields["gaps"])
    return Corrections(links, gaps, tuple(_identifier(*identifier) for identifier in fields["identifiers"]))


def _identifier(name: Any, missing: Any, first: Any, affixes: Any, digits: Any) -> Identifier:
    require(type(name) is str and 0 <= missing <= 1 and _is_below(first, 10 * LARGEST_WHOLE), _FAULT)
    require((affixes is None or list(map(type, affixes)) == [str, str]) and _is_below(digits, 20), _FAULT)
    return Identifier(name, missing, first, affixes and tuple(affixes), digits)


def _link(fields: dict[str, Any], schema: Schema) -> Link:
    chances, quantiles, width = _matrix(fields["chances"]), _matrix(fields["quantiles"]), len(schema.columns)
    link = Link(
        fields["place"],
        tuple((place, float(factor)) for place, factor in fields["terms"]),
        fields["cycle"],
        column_of(fields["residual"]),
        _tree(fields["tree"], 2 * width, len(chances)),
        chances,
        quantiles,
    )
    require(all(_is_below(place, width) and schema.columns[place].density for place in link.places), _FAULT)
    require(len(set(link.places)) == len(link.places), _FAULT)
    require(link.cycle is None if link.terms else link.cycle in get_args(Cycle), _FAULT)
    require(all(0 < abs(factor) < math.inf for _, factor in link.terms), _FAULT)
    require(link.residual.density and not link.residual.blank and len(quantiles) in (0, len(chances)), _FAULT)
    require(np.shape(chances)[1] == len(link.residual.states) and np.min(chances) >= 0, _FAULT)
    require(np.allclose(np.sum(chances, axis=1), 1, rtol=0, atol=1e-12), _FAULT)
    return link


def _gap(schema: Schema, place: Any, tree: Any, chances: Any) -> Gap:
    width = len(schema.columns)
    require(_is_below(place, width) and all(0 <= chance <= 1 for chance in chances), _FAULT)
    return Gap(place, _tree(tree, 2 * width, len(chances)), tuple(map(float, chances)))


def _tree(node: Any, n_features: int, n_leaves: int) -> Split | int:
    if not isinstance(node, list):
        require(_is_below(node, n_leaves), _FAULT)
        return int(node)
    feature, codes, *branches = node
    require(_is_below(feature, n_features) and all(_is_below(code + 1, 1 << 20) for code in codes), _FAULT)
    inside, outside = (_tree(branch, n_features, n_leaves) for branch in branches)
    return Split(feature, tuple(codes), inside, outside)


def _matrix(lines: Any) -> tuple[tuple[float, ...], ...]:
    matrix = np.array(lines, np.float64)
    require(np.isfinite(matrix).all() and (matrix.ndim == 2 or not lines), _FAULT)
    return tuple(map(tuple, matrix.tolist()))


def _is_below(value: Any, limit: int) -> bool:
    return type(value) is int and 0 <= value < limit
