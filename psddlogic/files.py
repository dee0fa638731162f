"""Reading text files, and writing any file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from psddlogic.errors import ArgumentError, FileError

PathLike: TypeAlias = str | os.PathLike[str]

READERS = {
    "vtree": "Vtree.read",
    "sdd": "Constraints.read",
    "psdd": "load",
}  # The call for each of the field's formats.


def as_path(path: object) -> Path:
    """The path that an argument names."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"Expected the path of a file, not {type(path).__name__}.")
    if "\0" in str(path):
        raise ArgumentError(f"{path!r} cannot name a file, because it holds a null character.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path's own method raises on ~draft.rules.


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """A text file's content, with line ends as newlines. UTF-8 is the default."""
    try:
        return as_path(path).read_text(encoding or "utf-8").removeprefix("\ufeff")
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    except (LookupError, TypeError):
        raise ArgumentError(f"{encoding!r} is not the name of a text encoding.") from None
    except UnicodeError:
        raise FileError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, such as cp1252 "
            "or utf-16, with --encoding (--rules-encoding beside a data file; encoding= in Python)."
        ) from None


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path, with the same suffixes, that replaces `path` once the block succeeds."""
    target = as_path(path)
    try:
        if target.is_char_device() or target.is_fifo():  # Renaming would replace the device itself.
            yield target
            return
        target = target.resolve()
        temporary = target.with_name(f".{secrets.token_hex(6)}{''.join(target.suffixes[-2:])}")
        temporary.touch()
        try:
            if target.is_file():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from None
