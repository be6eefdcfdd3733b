"""Reading users' text files, and writing files that appear whole or not at all."""

import codecs
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from beamvis.errors import BeamvisError
from beamvis.memory import within_memory

MAX_TEXT_BYTES = within_memory(512 * 2**20, bytes_each=5)  # short rows of sweeps take over 3 while sorted
MAX_WHOLE_BYTES = within_memory(MAX_TEXT_BYTES, bytes_each=40)  # for JSON and TOML, which are parsed whole
GUESSED_BYTES = 2**20
SCRATCH_PREFIX = ".beamvis-"
BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
"""For writing after a byte order mark, without a second one."""


@dataclass(frozen=True)
class TextFile:
    """A file in UTF-8, in UTF-16, or else in Windows-1252, as which any code page is written back intact."""

    path: Path
    encoding: str
    byte_order_mark: bytes
    error: type[BeamvisError]

    @classmethod
    def at(cls, path: Path, error: type[BeamvisError], max_bytes: int) -> "TextFile":
        with _explained(path, error), path.open("rb") as file:
            if (size := path.stat().st_size) > max_bytes:
                raise error(f"{path}: expected at most {max_bytes >> 20} MB, found {size >> 20} MB")
            start = file.read(len(codecs.BOM_UTF8))
            mark = next((mark for mark in (codecs.BOM_UTF8, *BYTE_ORDERS) if start.startswith(mark)), b"")
            file.seek(len(mark))
            return cls(path, BYTE_ORDERS.get(mark) or _guess_encoding(file), mark, error)

    @contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        """Every kind of line end is read as a line feed."""
        with _explained(self.path, self.error), self.path.open("rb") as file:
            file.seek(len(self.byte_order_mark))
            yield io.TextIOWrapper(file, self.encoding)


def _guess_encoding(file: BinaryIO) -> str:
    """Some lines at a time, since a table may be too large to hold."""
    from ftfy import guess_bytes  # slow to import, and the selector reads no text

    guesses = {"utf-8"}
    while lines := file.read(GUESSED_BYTES) + file.readline():
        if not lines.isascii():
            guesses.add(guess_bytes(lines)[1])
    return max(guesses, key=["utf-8", "utf-8-variants", "utf-16", "macroman", "sloppy-windows-1252"].index)


@contextmanager
def _explained(path: Path, error: type[BeamvisError]) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise error(f"{path}: {failure.strerror}") from None
    except UnicodeDecodeError as failure:
        raise error(f"{path}: its {failure.encoding} text is damaged ({failure.reason})") from None


def read_text(path: Path, error: type[BeamvisError] = BeamvisError) -> str:
    with TextFile.at(path, error, MAX_WHOLE_BYTES).open() as text:
        return text.read()


def contents(folder: Path) -> list[Path]:
    """What a folder holds, apart from unfinished writes and a file system's own `lost+found`."""
    return [
        entry
        for entry in sorted(folder.iterdir())
        if entry.name != "lost+found" and not entry.name.startswith(SCRATCH_PREFIX)
    ]


def check_writable(target: Path) -> None:
    """Fail now, and not after long work, if `replacing` could not write there."""
    target = target.resolve()
    if target.is_file() and os.path.ismount(target):
        raise BeamvisError(f"{target} is a mount point, which cannot be replaced; mount its folder instead")
    home = next(place for place in (target, *target.parents) if place.exists())
    try:
        _make_scratch(home.parent if home == target and home.is_file() else home).rmdir()
    except OSError as failure:
        raise BeamvisError(f"cannot write {target}: {failure.strerror}") from None


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path at which to write a file or make a folder; it replaces `target` if the block succeeds.

    A folder that exists stays, and gets the new contents, since it may be a mount point.
    """
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = _make_scratch(target if target.is_dir() else target.parent)
    draft, old = scratch / "new" / target.name, scratch / "old"
    replaced = False
    try:
        draft.parent.mkdir()
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if draft.is_dir() and target.is_dir():
            old.mkdir()
            moves_out = [(entry, old / entry.name) for entry in contents(target)]
            moves_in = [(entry, target / entry.name) for entry in contents(draft)]
            _move_all_or_none(moves_out + moves_in)
        elif target.is_dir():
            raise BeamvisError(f"{target}: expected a file's name, found a folder")
        else:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        replaced = True
    finally:
        holds_the_only_copy = not replaced and old.exists() and any(old.iterdir())
        if not holds_the_only_copy:
            shutil.rmtree(scratch)


def _make_scratch(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=folder))


def _move_all_or_none(moves: Sequence[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))  # first, since an interrupt may come just after the rename
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not source.exists():
                destination.rename(source)
        raise
