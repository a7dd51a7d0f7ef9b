"""A linker as one zip archive: for `to_bytes`, and for the starter model."""

import io
import json
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from spacy_el.errors import UserError
from spacy_el.linking.linker import Linker
from spacy_el.storage.folders import replacing_folder
from spacy_el.storage.store import damaged, digest, resume_stage

_STAMP_FILE = "unpacked.json"
# These change only with the training text, so an archive may leave them to a second one beside it.
_ENTITY_FOLDERS = ("kb", "profiles")


def entities_file(path: Path) -> Path:
    return path.with_suffix(".entities.zip")


def write_archive(
    linker: Linker, file: IO[bytes] | Path, *, compact: bool = False, entities: IO[bytes] | Path | None = None
) -> None:
    """Equal linkers give equal bytes. A `compact` archive is compressed, and borrows its encoder.

    With `entities`, they go into that second archive, which is read from `entities_file`.
    """
    with TemporaryDirectory() as folder, ZipFile(file, "w") as first, ExitStack() as stack:
        second = first if entities is None else stack.enter_context(ZipFile(entities, "w"))
        linker.save(Path(folder), borrow_encoder=compact)
        for path in sorted(path for path in Path(folder).rglob("*") if path.is_file()):
            entry = ZipInfo(path.relative_to(folder).as_posix())
            archive = second if entry.filename.partition("/")[0] in _ENTITY_FOLDERS else first
            archive.writestr(entry, path.read_bytes(), _compression(path) if compact else ZIP_STORED)


def _compression(path: Path) -> int:
    """LZMA is slow to unpack, and gains little on tries."""
    return ZIP_DEFLATED if path.suffix == ".marisa" else ZIP_LZMA


def read_archive(file: IO[bytes] | Path, name: str) -> Linker:
    with TemporaryDirectory() as folder:
        _extract(file, name, Path(folder))
        return Linker.load(Path(folder), in_memory=True)


def read_cached_archive(path: Path) -> Linker:
    """Unpack it once into the user's cache, and map it from there. Without a cache, read it into memory."""
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spacy-el"
        contents = []
        for part, name in _parts(path, str(path)):
            with _opened(part, name) as archive:
                contents += [(entry.filename, entry.file_size, entry.CRC) for entry in archive.infolist()]
        folder = cache / digest(json.dumps(contents))
        unpack = partial(_unpack, path, folder)
        return Linker.load(resume_stage(partial(_intact, folder), unpack, folder.with_suffix(".lock")))
    except (OSError, RuntimeError):  # The second is for a user without a home folder.
        return read_archive(path, str(path))


def _parts(file: IO[bytes] | Path, name: str) -> list[tuple[IO[bytes] | Path, str]]:
    if isinstance(file, Path) and (entities := entities_file(file)).is_file():
        return [(file, name), (entities, str(entities))]
    return [(file, name)]


def _extract(file: IO[bytes] | Path, name: str, folder: Path) -> None:
    for part in _parts(file, name):
        with _opened(*part) as archive:
            archive.extractall(folder)


def _unpack(path: Path, folder: Path) -> None:
    with replacing_folder(folder) as scratch:
        _extract(path, str(path), scratch)
        (scratch / _STAMP_FILE).write_bytes(_stamp(scratch))


def _intact(folder: Path) -> Path:
    with suppress(OSError):
        if (folder / _STAMP_FILE).read_bytes() == _stamp(folder):
            return folder
    raise damaged(folder, "it is not as it was unpacked")


def _stamp(folder: Path) -> bytes:
    """It changes when a file is removed or written to. Checksums would read all that is only mapped."""
    files = {
        path.relative_to(folder).as_posix(): (path.stat().st_size, path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file() and path.name != _STAMP_FILE
    }
    return json.dumps(files, sort_keys=True).encode()


@contextmanager
def _opened(file: IO[bytes] | Path, name: str) -> Iterator[ZipFile]:
    try:
        with ZipFile(file) as archive:
            yield archive
    except (BadZipFile, EOFError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"{name} is truncated or damaged ({error}). Save or install it again.") from None


def linker_to_bytes(linker: Linker) -> bytes:
    write_archive(linker, buffer := io.BytesIO())
    return buffer.getvalue()


def linker_from_bytes(data: bytes) -> Linker:
    return read_archive(io.BytesIO(data), "The linker's serialised data")
