"""Reads a file that is opened on the page, with the readers of `link` and `fine-tune`."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from fastapi import HTTPException

from spacy_el.errors import UserError
from spacy_el.readers.annotated import DEFAULT_LABEL
from spacy_el.readers.annotated_jsonl import read_record
from spacy_el.readers.json_records import json_records
from spacy_el.readers.plain_texts import read_column, read_plain_texts
from spacy_el.readers.problems import Problems
from spacy_el.readers.tables import is_binary_table
from spacy_el.readers.text_files import open_bytes
from spacy_el.server import limits

_PROBLEMS_SHOWN = 1
_Text = TypeVar("_Text")


@dataclass(frozen=True)
class StatedLink:
    start: int
    end: int
    entity: str
    label: str


@dataclass(frozen=True)
class OpenedText:
    """`links` is None for a text that nobody has labelled."""

    id: str
    text: str
    links: list[StatedLink] | None = None
    is_reviewed: bool = False
    # A line's number shifts when the file is edited.
    has_own_id: bool = True


@dataclass(frozen=True)
class OpenedFile:
    """`problems` says which labels were repaired or left out."""

    texts: list[OpenedText]
    problems: list[str]


def open_file(name: str, content: bytes, *, by_line: bool) -> OpenedFile:
    with TemporaryDirectory() as folder:
        # The readers take a path, and heed its suffix. No other part of the client's name may be in it.
        path = Path(folder, "opened" + re.sub(r"[^.a-z]", "", Path(name).suffix.lower())[:10])
        path.write_bytes(content)
        problems = Problems()
        try:
            texts = [text for text in _read(path, name, by_line, problems) if text.text.strip()]
        except UserError as error:
            raise HTTPException(422, str(error).replace(str(path), name)) from None
    _check_lengths(texts, name)
    return OpenedFile(texts, [line.replace(str(path), name) for line in problems.lines(_PROBLEMS_SHOWN)])


def _read(path: Path, name: str, by_line: bool, problems: Problems) -> Iterable[OpenedText]:
    if is_binary_table(path):
        rows = read_column(path, "text", limits.MAX_FILE_BYTES, max_bytes=limits.MAX_FILE_BYTES)
        return (OpenedText(row.id, row.text) for row in _few_enough(rows, name))
    with open_bytes(path) as unpacked:
        if len(unpacked.read(limits.MAX_FILE_BYTES + 1)) > limits.MAX_FILE_BYTES:
            raise HTTPException(
                413, f"{name} unpacks to more than {limits.MAX_FILE_BYTES:,} bytes. Split it."
            )
    texts = _few_enough(read_plain_texts(path, max_length=limits.MAX_FILE_BYTES), name)
    if [text.id for text in texts] != [str(path)]:
        if any("mentions" in record for _, record in json_records(path)):
            return _labelled(path, problems)
        return (OpenedText(text.id, text.text) for text in texts)
    if not by_line:
        return [OpenedText(name, texts[0].text)]
    lines = enumerate(io.StringIO(texts[0].text, newline=None), 1)
    filled = _few_enough(((number, line.rstrip("\n")) for number, line in lines if line.strip()), name)
    return (OpenedText(f"{name}:{number}", line, has_own_id=False) for number, line in filled)


def _few_enough(texts: Iterable[_Text], name: str) -> list[_Text]:
    """Reads no further than the limit, as a file may have millions."""
    taken = list(islice(texts, limits.MAX_FILE_TEXTS + 1))
    if len(taken) > limits.MAX_FILE_TEXTS:
        raise HTTPException(413, f"{name} has more than {limits.MAX_FILE_TEXTS:,} texts. Split it.")
    return taken


def _labelled(path: Path, problems: Problems) -> Iterator[OpenedText]:
    for number, (where, record) in enumerate(json_records(path), 1):
        if (text := read_record(record, number, where, problems)) is None:
            continue
        if any(left.end > right.start for left, right in pairwise(text.mentions)):
            raise UserError(f"{where} has mentions that overlap, which the page cannot show. Keep one.")
        links = [
            StatedLink(start, end, entity, "" if label == DEFAULT_LABEL else label)
            for start, end, entity, label in text.mentions
        ]
        # The page's download says so. The output of `link` has the same layout, and nobody has read it.
        is_reviewed = record.get("exhaustive") is True and all(link.entity for link in links)
        yield OpenedText(text.id, text.text, links, is_reviewed)


def _check_lengths(texts: list[OpenedText], name: str) -> None:
    for text in texts:
        if len(text.text) > limits.MAX_CHARACTERS:
            limit = f"{limits.MAX_CHARACTERS:,} characters"
            raise HTTPException(413, f"{name}: the text {text.id!r:.100} is longer than {limit}. Split it.")
