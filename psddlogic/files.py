"""Reading text files, and writing any file whole or not at all."""

import bz2
import gzip
import lzma
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from psddlogic.errors import ArgumentError, FileError, PsddLogicError, option

PathLike: TypeAlias = str | os.PathLike[str]

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_MOST_LINKS = 40  # Linux follows no more symbolic links than this. It ends a loop of them.


def as_path(path: object) -> Path:
    """The path that an argument names."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"Expected the path of a file, not {type(path).__name__}.")
    if "\0" in str(path):
        raise ArgumentError(f"{path!r} cannot name a file, because it holds a null character.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path.expanduser raises on a name like ~draft.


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


def cause_text(error: BaseException) -> str:
    """What another library's error says, on one line."""
    text = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
    return text or type(error).__name__


@contextmanager
def library_errors(kind: type[PsddLogicError], problem: str) -> Iterator[None]:
    """Report whatever a library raises in the block as an error of one `kind`. On bad data, that can be anything."""
    try:
        yield
    except (PsddLogicError, Warning, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic of Rust is no Exception.
        raise kind(f"{problem}: {cause_text(error)}.") from error


@contextmanager
def open_text(path: Path, encoding: str, label: object, newline: str | None = None) -> Iterator[TextIO]:
    """A file's text, decompressed if its suffix says so. `label` names it in errors."""
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding, newline=newline) as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise FileError(f"Cannot read {label}: {cause_text(error)}.") from None


def is_zip(path: PathLike) -> bool:
    """Whether a file starts as a zip archive does. One that will not open is left for its reader to report."""
    with suppress(OSError), as_path(path).open("rb") as file:
        return file.read(4) == b"PK\x03\x04"
    return False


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
            f"or utf-16, with {option('encoding=', 'rules_encoding')}."
        ) from None


def descriptor(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path, with the same suffixes, that replaces `path` once the block succeeds.

    A file that is open already, such as /dev/stdout, is written from where it stands instead.
    """
    target, number = as_path(path), None
    try:
        number = descriptor(target)
        with _cleanup_before_signals():
            if target.is_char_device() or target.is_fifo():  # Renaming would replace the device itself.
                yield target
            else:
                with _replacing(target.resolve()) if number is None else _appending(number) as temporary:
                    yield temporary
    except OSError as error:
        if number == 1 and isinstance(error, BrokenPipeError):  # As in `| head`, which callers end quietly.
            raise
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """A temporary file beside the target, renamed over it once it is safely on disk."""
    temporary = target.with_name(f".{secrets.token_hex(6)}{''.join(target.suffixes[-2:])}")
    try:
        temporary.touch()
        if target.is_file():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _appending(number: int) -> Iterator[Path]:
    """A temporary file that is then copied to an open descriptor. Opening that by name would empty its file."""
    with os.fdopen(number, "wb", closefd=False) as sink, tempfile.TemporaryDirectory() as folder:
        yield (temporary := Path(folder, "output"))
        sys.stdout.flush()
        with temporary.open("rb") as written:
            shutil.copyfileobj(written, sink)


@contextmanager
def _cleanup_before_signals() -> Iterator[None]:
    """Turn a signal that would end the process into an exception, so that the block cleans up, then resend it."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        if not received:
            received.append(number)
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()  # No other thread may set a handler.
    caught = [number for number in _ENDING_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in caught:
            signal.signal(number, unwind)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
