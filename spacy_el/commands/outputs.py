"""Checks and opens a command's output, and keeps it from writing over what the command reads."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

from spacy_el.errors import UserError
from spacy_el.readers.parquet import import_pyarrow
from spacy_el.readers.tables import file_and_sheet
from spacy_el.storage.store import replacing

_Format = TypeVar("_Format", bound=str)


def checked_format(asked: _Format | None, output: Path | None, formats: Sequence[_Format]) -> _Format:
    """The one that is asked for, or that of the output's suffix, or else the first."""
    suffix = "" if output is None else output.suffix.lower().removeprefix(".")
    if asked is None and suffix not in ("", "txt", *formats):
        raise UserError(
            f"{output} has the suffix of no format. Give --format with one of: {', '.join(formats)}."
        )
    chosen = asked or next((name for name in formats if name == suffix), formats[0])
    if chosen == "parquet":
        import_pyarrow()
        if output is None and sys.stdout.isatty():
            raise UserError("Parquet is not for a terminal. Give a file, as in -o mentions.parquet.")
    return chosen


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse an output that is one of `inputs`, or a folder that holds one, under whatever name or link.

    `outputs` are the files and folders that will be replaced. None and paths that do not exist are passed
    over, so options can be given as they come. Leave out a model or a KB that may be changed in place.
    """
    files = (file_and_sheet(Path(source))[0] for source in inputs if source)
    sources = [file for file in files if os.path.exists(file)]
    for output in outputs:
        if output is None or not output.exists():
            continue
        for source in sources:
            if output.samefile(source):
                raise UserError(f"{output} is an input too, and would be written over. Give another output.")
            if any(map(output.samefile, _folders_around(source))):
                raise UserError(
                    f"{output} would be replaced, and holds the input {source}. "
                    "Move that file, or give another output."
                )


@contextmanager
def output_stream(path: Path | None, *, for_terminal: bool = False) -> Iterator[TextIO]:
    """A file in UTF-8, which replaces an earlier one only once it is whole, or else standard output."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            encoding = sys.stdout.encoding if for_terminal else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace", line_buffering=True)
        yield sys.stdout
        return
    if not path.parent.is_dir():
        raise UserError(f"{path.parent} is no folder, so {path.name} cannot be written there. Make it first.")
    with ExitStack() as stack:
        # A pipe or a device is written to, not replaced.
        if path.is_file() or not path.exists():
            path = stack.enter_context(replacing(path.resolve()))
        yield stack.enter_context(path.open("w", encoding="utf-8", errors="backslashreplace"))


def _folders_around(path: Path) -> set[Path]:
    """Those of a link, and those of its target."""
    return {*Path(os.path.abspath(path)).parents, *path.resolve().parents}
