"""Reading text files, and writing any file whole or not at all."""

import bz2
import gzip
import lzma
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from psddlogic.errors import ArgumentError, FileError

PathLike: TypeAlias = str | os.PathLike[str]

READERS = {
    "vtree": "Vtree.read",
    "sdd": "Constraints.read",
    "psdd": "load",
}  # The call for each of the field's formats.


COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def as_path(path: object) -> Path:
    """The path that an argument names."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"Expected the path of a file, not {type(path).__name__}.")
    if "\0" in str(path):
        raise ArgumentError(f"{path!r} cannot name a file, because it holds a null character.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path's own method raises on ~draft.rules.


def format_suffix(path: Path) -> str:
    """The suffix that names a file's format, in lower case and without that of any compression."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def stamp(path: Path) -> tuple[int, int] | None:
    """A file's size and time, which tell whether it has changed, or None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@contextmanager
def open_text(path: Path, encoding: str, label: object, newline: str | None = None) -> Iterator[TextIO]:
    """A file's text, decompressed if its suffix says so. `label` names it in errors."""
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding, newline=newline) as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise FileError(f"Cannot read {label}: {getattr(error, 'strerror', None) or error}.") from None


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """A text file's content, with line ends as newlines. UTF-8 is the default."""
    try:
        with open_text(as_path(path), encoding or "utf-8", path) as file:
            return file.read().removeprefix("\ufeff")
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
