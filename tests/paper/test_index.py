"""The index from the paper to the code."""

import re
from pkgutil import resolve_name

from psddlogic import paper


def test_every_name_in_the_index_exists():
    paths = re.findall(r"`(\w+\.[\w.]+)`", paper.__doc__)
    assert len(paths) > 15
    for path in paths:
        resolve_name(f"psddlogic.{path}")
