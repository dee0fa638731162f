"""A bar that shows how far a long job has got."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(title: str, total: int = 0, delay: float = 0) -> Iterator[Any]:
    """A bar of tqdm's that appears after `delay` seconds, on a terminal or in a notebook. Elsewhere it is None."""
    if not (sys.stderr is not None and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield None
        return
    from tqdm import tqdm

    layout = "{desc}{bar} {n_fmt}/{total_fmt} [{elapsed}]"
    with tqdm(total=total, desc=title, leave=False, bar_format=layout, delay=delay, miniters=0) as bar:
        yield bar
