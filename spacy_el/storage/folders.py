"""Replaces a whole folder at once, so that a kill, a crash or a full disk leaves the old one or the new.

The new folder is written as `.NAME.partial`. Then `NAME` becomes `.NAME.old`, and the new one `NAME`.
"""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from spacy_el.errors import UserError

# Files that are only ever replaced, never changed in place, and so can be shared between folders.
_IMMUTABLE = (".npy", ".safetensors", ".marisa")
# Smaller files are copied, so that they stay independent even under tools that write in place.
_MIN_SHARED_BYTES = 2**22
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing_folder(path: Path, *, keep: Callable[[str], bool] | None = None) -> Iterator[Path]:
    """Yield an empty scratch folder that becomes `path` on success.

    What `path` holds at that moment is deleted, except for the entries whose names pass `keep`.
    """
    path = path.resolve()
    if path.is_file():
        raise UserError(f"{path} is a file. Give the name of a folder.")
    if os.path.ismount(path) or Path.cwd().is_relative_to(path):
        raise UserError(
            f"{path} cannot be replaced as a whole, since it is a mount point or holds the current folder. "
            f"Give a folder inside it, such as {path / 'new'}."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch, old = _beside(path, "partial"), _beside(path, "old")
    with sole_writer(path), naming_full_disk(path, scratch):
        _settle(path)
        try:
            scratch.mkdir()
            yield scratch
            for entry in (*scratch.rglob("*"), scratch):
                _flush(entry)
            if path.exists():
                shutil.copymode(path, scratch)
                path.rename(old)
                # Listed only now, when nothing more can be put there.
                for entry in sorted(old.iterdir()):
                    if keep is not None and keep(entry.name):
                        _keep(entry, scratch)
            scratch.rename(path)
            _flush(path.parent)
        finally:
            _settle(path)


@contextmanager
def sole_writer(path: Path, *, inside: bool = False) -> Iterator[None]:
    """Refuse, or keep out, another writer of `path`. The lock lies beside it, or `inside` it."""
    file, other = _beside(path.resolve(), "lock"), path / ".lock"
    if inside:
        file, other = other, file
    with _locked(file, path):
        try:
            # Each kind of writer takes its own lock before it tries the other's, so never do both go on.
            if os.path.exists(other):
                with _locked(other, path):
                    pass
            yield
        finally:
            with suppress(OSError):
                file.unlink()


@contextmanager
def naming_full_disk(path: Path, scratch: Path) -> Iterator[None]:
    """A write that finds no room names no file, or only `scratch`. Make its error name `path`."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and Path(error.filename or scratch).is_relative_to(scratch):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def recover_folder(path: Path) -> Path:
    """Clear up after a `replacing_folder` that was killed, and return where to read `path`'s contents.

    That is `path` itself, unless they still lie beside it and this process may not move them.
    """
    real = path.resolve()
    if real.name and any(os.path.exists(_beside(real, role)) for role in ("partial", "old")):
        with suppress(OSError, UserError), sole_writer(real):
            _settle(real)
        if _is_between_renames(real):
            return _beside(real, "old")
    return path


def copy_folder(source: Path, target: Path) -> None:
    """Replace `target` with a copy of `source` that shares its large files where the file system can."""
    with replacing_folder(target) as scratch:
        # Not `copytree`, whose error for a full disk is a list of every file.
        for entry in sorted(source.rglob("*")):
            if entry.is_dir():
                (scratch / entry.relative_to(source)).mkdir()
            else:
                link_or_copy(entry, scratch / entry.relative_to(source))


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """Give a large stored file a second name where the file system can, and copy any other."""
    if str(source).endswith(_IMMUTABLE) and os.path.getsize(source) >= _MIN_SHARED_BYTES:
        link_file(os.path.realpath(source), target)
    else:
        shutil.copy2(source, target)


def _locked(file: Path, path: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(file).acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another process is writing to {path}. Wait for it, or choose another folder."
        ) from None


def _free_name(path: Path) -> Path:
    while os.path.lexists(path):
        path = path.with_name(f"{path.name}~")
    return path


def _keep(entry: Path, folder: Path) -> None:
    """Give `entry` a place in `folder`, with a "~" after its name if that is taken."""
    target = _free_name(folder / entry.name)
    if entry.is_symlink():
        target.symlink_to(entry.readlink())
    elif entry.is_dir():
        shutil.copytree(entry, target, symlinks=True, copy_function=link_file)
    else:
        link_file(entry, target)


def link_file(source: Path | str, target: Path | str) -> None:
    """Copy only where the file system has no links: a copy misses what is still being written to a log."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}")


def _is_between_renames(path: Path) -> bool:
    # Once the new folder has moved in, the old one may be half deleted, and must never come back.
    old, scratch = _beside(path, "old"), _beside(path, "partial")
    try:
        in_both = set(os.listdir(old)) & set(os.listdir(scratch))
        # A folder that lacks these was made by someone else meanwhile, as by a script's `mkdir -p`.
        return not (path.exists() and in_both <= set(os.listdir(path)))
    except FileNotFoundError:
        return False


def _settle(path: Path) -> None:
    if _is_between_renames(path):
        old = _beside(path, "old")
        if path.exists():
            for entry in sorted(path.iterdir()):
                entry.rename(_free_name(old / entry.name))
            path.rmdir()
        old.rename(path)
    for role in ("old", "partial"):
        shutil.rmtree(_beside(path, role), ignore_errors=True)


def _flush(path: Path) -> None:
    # Windows can neither open a folder nor flush a file that is open for reading.
    if os.name == "posix" and not path.is_symlink():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
