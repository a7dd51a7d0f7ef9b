"""Versioned folders of memory-mapped arrays and tries. Nothing in them is code or a pickle."""

import hashlib
import json
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import marisa_trie
import numpy as np
from filelock import FileLock

from spacy_el.compat import upgrade
from spacy_el.errors import UserError
from spacy_el.storage.folders import link_or_copy, naming_full_disk, recover_folder, replacing_folder

META_FILE = "meta.json"
Part: TypeAlias = np.ndarray | marisa_trie.Trie
Result = TypeVar("Result")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success, so readers and memory maps keep the old file."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with naming_full_disk(path, scratch):
            yield scratch
            os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def resume_stage(read: Callable[[], Result], write: Callable[[], object], lock: Path | None = None) -> Result:
    """Read the result of a stage of a long job, and `write` it first unless an earlier run left it whole.

    Until then `read` raises a UserError. Of the processes that share a `lock`, one writes and the rest wait.
    """
    with suppress(UserError):
        return read()
    with FileLock(lock) if lock else nullcontext():
        with suppress(UserError):
            return read()
        write()
        return read()


def write_meta(path: Path, kind: str, version: int, values: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        meta = {**values, "format": f"spacy-el/{kind}", "version": version}
        scratch.write_text(json.dumps(meta, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_meta(path: Path, kind: str, version: int, parent: "Store | None" = None) -> dict[str, Any]:
    """Read what `write_meta` wrote, in any release, for an artefact that is no `Store`.

    `parent` is the store that it belongs to, where an upgrade needs that.
    """
    meta = _stored_meta(path, kind, version)
    upgrade(kind, meta, {"parent": parent})
    return meta


def _stored_meta(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Refuses other kinds of artefact, and versions above `version`."""
    try:
        meta = json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(
            f"{path.parent} is not a complete spacy-el {kind}: it has no {path.name}. "
            "Check the path, or build it again."
        ) from None
    except ValueError as error:
        raise damaged(path, error) from None
    if not isinstance(meta, dict) or meta.get("format") != f"spacy-el/{kind}":
        raise UserError(f"{path} does not describe a spacy-el {kind}. Check the path.")
    if not isinstance(meta.get("version"), int):
        raise damaged(path, "no format version")
    if meta["version"] > version:
        raise UserError(
            f"{path} has the newer format version {meta['version']}, and this spacy-el reads up to "
            f"{version}. Upgrade spacy-el."
        )
    return meta


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is missing, truncated or damaged ({cause}). Copy or build it again.")


def save_array(path: Path, array: np.ndarray) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        # Given a real file, NumPy reports a full disk as a count of bytes, with no cause.
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)


def save_blocks(path: Path, blocks: Iterable[np.ndarray], shape: tuple[int, ...], dtype: str) -> None:
    """Like `save_array`, for an array that comes as consecutive blocks of rows."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
        for block in blocks:
            file.write(np.asarray(block, dtype=dtype).tobytes())


def load_array(path: Path, *, in_memory: bool = False) -> np.ndarray:
    """Map an array copy-on-write: processes share its pages, and writes never reach the file."""
    try:
        # Indexing a plain view is several times faster than indexing an np.memmap.
        return np.asarray(np.load(path, mmap_mode=None if in_memory else "c", allow_pickle=False))
    except (ValueError, EOFError, FileNotFoundError) as error:
        raise damaged(path, error) from None


def digest(*parts: Part | str) -> str:
    """A short identity for the given contents."""
    state = hashlib.blake2b(digest_size=12)
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(part.encode() if isinstance(part, str) else part.tobytes())
    return state.hexdigest()


def fingerprint(path: Path) -> str:
    """Changes when the file does, without reading it."""
    status = path.stat()
    return f"{path.name} {status.st_size} {status.st_mtime_ns}"


class Store:
    """Named arrays and tries with their metadata. It never changes once made.

    `meta["identity"]` must tell its contents from those of any other store of the kind.
    """

    kind: ClassVar[str]
    version: ClassVar[int]

    def __init_subclass__(cls) -> None:
        ForkingPickler.register(cls, cls._reduce_for_worker)

    def __init__(self, meta: Mapping[str, Any], parts: Mapping[str, Part]) -> None:
        self.meta = dict(meta)
        self.parts: dict[str, Any] = dict(parts)
        self.path: Path | None = None
        # Then its files are not its parts, and cannot be copied in their place.
        self._is_upgraded = False

    @property
    def identity(self) -> str:
        return self.meta["identity"]

    @classmethod
    def open(cls, path: Path | str, *, in_memory: bool = False) -> Self:
        path = recover_folder(Path(path))
        meta = _stored_meta(path / META_FILE, cls.kind, cls.version)
        parts = {
            Path(name).stem: _load_part(path / Path(name).name, size, in_memory)
            for name, size in meta.pop("files").items()
        }
        stored = dict(parts)
        upgrade(cls.kind, meta, parts)
        store = cls(meta, parts)
        store._is_upgraded = any(part is not stored.get(name) for name, part in parts.items())
        store.path = None if in_memory else path.resolve()
        return store

    @classmethod
    def open_if_whole(cls, path: Path, *, in_memory: bool = False) -> Self | None:
        """Like `open`, but None for a store that is missing or damaged."""
        with suppress(UserError):
            return cls.open(path, in_memory=in_memory)
        return None

    @classmethod
    def kept(cls, path: Path, make: Callable[[], Self]) -> Self:
        """The store at `path`, which is made first unless an earlier run left it there whole."""
        return resume_stage(lambda: cls.open(path), lambda: make().save(path))

    def save(self, path: Path | str) -> None:
        """Write a new folder, or replace a store of this kind. Other files in its folder are kept."""
        path = Path(path)
        if self._is_stored_at(path):
            return
        files = {
            name + (".npy" if isinstance(part, np.ndarray) else ".marisa"): part
            for name, part in self.parts.items()
        }
        source = self.path if self.path and not self._is_upgraded and self._is_stored_at(self.path) else None
        ours = {*files, META_FILE}
        with replacing_folder(path, keep=lambda name: name not in ours) as scratch:
            ours |= self._stored_files(path, ours)
            for name, part in files.items():
                if source is not None and (source / name).is_file():
                    link_or_copy(source / name, scratch / name)
                elif isinstance(part, np.ndarray):
                    save_array(scratch / name, part)
                else:
                    (scratch / name).write_bytes(part.tobytes())
            sizes = {name: (scratch / name).stat().st_size for name in files}
            write_meta(scratch / META_FILE, self.kind, self.version, {**self.meta, "files": sizes})

    def _stored_files(self, path: Path, ours: set[str]) -> set[str]:
        """The files of the store at `path`. Only an empty folder, or a store of this kind, is replaced."""
        try:
            return set(_stored_meta(path / META_FILE, self.kind, self.version).get("files", ()))
        except UserError:
            # A store whose metadata is damaged has the same files as ours.
            names = {entry.name for entry in path.glob("[!.]*")}
            if names - ours or names == {META_FILE}:
                raise UserError(
                    f"{path} is not a spacy-el {self.kind}, and holds other files, such as "
                    f"{min(names - ours or names)}. Give a new or empty folder."
                ) from None
            return names

    def _is_stored_at(self, path: Path) -> bool:
        try:
            meta = _stored_meta(path / META_FILE, self.kind, self.version)
            whole = all((path / name).stat().st_size == size for name, size in meta["files"].items())
        except (UserError, OSError):
            return False
        return whole and meta.get("identity") == self.identity

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.meta, self.parts)

    def _reduce_for_worker(self) -> tuple[Any, ...]:
        """A worker process maps the same files while they last. Any other pickle holds the contents."""
        if self.path is not None and self._is_stored_at(self.path):
            return type(self).open, (self.path,)
        return self.__reduce__()


class _MappedTrie(marisa_trie.Trie):
    """Keeps its buffer alive, which `Trie.map` does not. `Trie.mmap` fails on some paths on Windows."""

    buffer: mmap.mmap


def _load_part(path: Path, size: int, in_memory: bool) -> Part:
    found = path.stat().st_size if path.is_file() else 0
    if found != size:
        raise damaged(path, f"{found:,} bytes where {size:,} were written")
    if path.suffix == ".npy":
        return load_array(path, in_memory=in_memory)
    try:
        if in_memory:
            return marisa_trie.Trie().frombytes(path.read_bytes())
        trie = _MappedTrie()
        with path.open("rb") as file:
            trie.buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return trie.map(trie.buffer)
    except (RuntimeError, ValueError) as error:
        raise damaged(path, error) from None
