"""The Parquet files in a folder, and the columns that subfolders such as year=2024 stand for."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from psddlogic.arguments import natural_key

_NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TYPES = {"date": "date32", "unicode": "string", "datetime": "timestamp[us]"}  # pandas' names that Arrow lacks.


def list_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The Parquet files below a folder in natural order, and the others. Bookkeeping such as _SUCCESS is neither."""

    def fail(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if "_delta_log" in folders or any(name.endswith(".metadata.json") for name in names):
            raise OSError("it is a Delta Lake or Iceberg table, whose files include deleted rows")
        folders[:] = [name for name in folders if "=" in name or name[0] not in "._"]
        files += [Path(parent, name) for name in names if name[0] not in "._"]
    files.sort(key=lambda file: list(map(natural_key, file.parts)))
    chosen = dict.fromkeys(filter(_is_parquet, files))
    return list(chosen), [file for file in files if file not in chosen]


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".pq"):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:  # Hive gives its files no suffix.
        return file.read(4) == b"PAR1"


def partition_values(folder: Path, file: Path) -> dict[str, str | None]:
    """The text that a file's subfolders give to some columns."""
    pairs = (part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
    return {unquote(name): None if text == _NULL else unquote(text) for name, text in pairs}


def partition_column(texts: Sequence[str | None], metadata: Mapping[str, Any]) -> pa.Array:
    """Subfolders' texts in the type that pandas recorded, or else as integers unless that would alter one, like 007."""
    array = pa.array(texts, pa.string())
    name = str(metadata.get("pandas_type"))
    with suppress(ValueError, pa.ArrowException):
        return array.cast(pa.type_for_alias(_TYPES.get(name, name)))
    is_whole = name != "object" and all(text is None or _WHOLE.fullmatch(text) for text in texts)
    return array.cast(pa.int64()) if is_whole else array
