"""Streams the texts to link from a text file, JSONL or a column of a table."""

import io
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.csv_tables import column_name
from spacy_el.readers.json_records import json_records, looks_like_json, text_field
from spacy_el.readers.tables import Records, is_binary_table, open_table
from spacy_el.readers.text_files import MAX_CHARACTERS, is_comment, numbered_lines, place, suffix_of

_logger = logging.getLogger(__name__)
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class PlainText:
    """`offset` is where `text` starts in a document that had to be cut. `kept` are fields of its record."""

    id: str
    text: str
    offset: int = 0
    kept: Mapping[str, Any] = field(default_factory=dict)
    is_last_part: bool = True


def read_plain_texts(path: Path, max_length: int, keep: Sequence[str] = ()) -> Iterator[PlainText]:
    """A text file is one document, and a JSON object is one. The first line tells which the input holds."""
    if is_binary_table(path):
        yield from read_column(path, "text", max_length, keep)
        return
    lines = numbered_lines(path, keep_ends=True)
    # Blank lines and comments are text unless JSON follows them. A buffer keeps millions of them small.
    skipped, first = io.StringIO(newline=""), []
    for number, line in lines:
        if line.strip() and not is_comment(line):
            first.append((number, line))
            break
        skipped.write(line)
        if skipped.tell() > MAX_CHARACTERS:
            break
    # A Markdown page may start with a heading and a block of JSON.
    after_comment = bool(skipped.getvalue().strip())
    if first and looks_like_json(first[0][1]) and (not after_comment or _is_record(path, first[0][1])):
        yield from _fields(path, json_records(path, chain(first, lines)), "text", max_length, keep)
    elif keep and first:
        raise UserError(
            f"{place(path)} is plain text, with no fields to --keep. Give JSONL, or CSV with --column."
        )
    else:
        pieces = chain([skipped.getvalue()], (line for _, line in chain(first, lines)))
        yield from _cut(str(path), pieces, max_length, {})


def read_column(
    path: Path, column: str, max_length: int, keep: Sequence[str] = (), max_bytes: int | None = None
) -> Iterator[PlainText]:
    """One column of a table, or one field of records. The id is the row's "id", or else its number from 1."""
    file = open_table(path, column, max_bytes)
    if file.objects is not None:
        yield from _fields(path, file.records(), column_name(column), max_length, keep)
        return
    table = file.table(column, ["id"])
    text_index, kept_indexes = table.index(column), {name: table.index(name) for name in keep}
    id_index = table.index("id") if table.has("id") else None
    for number, (_, row) in enumerate(table.rows, 1):
        if any(map(str.strip, row)):
            name = "" if id_index is None else row[id_index].strip()
            kept = {wanted: row[index] for wanted, index in kept_indexes.items()}
            yield from _cut(name or str(number), [row[text_index]], max_length, kept)


def _is_record(path: Path, line: str) -> bool:
    return suffix_of(path) in _JSON_SUFFIXES or (suffix_of(path) != ".md" and '"text"' in line.lower())


def _fields(
    path: Path, records: Records, name: str, max_length: int, keep: Sequence[str]
) -> Iterator[PlainText]:
    unseen = list(keep)
    for index, (where, record) in enumerate(records, 1):
        if name not in record:
            fields = ", ".join(record)[:300]
            raise UserError(f'{where} has no "{name}", but: {fields}. Rename one, or give it as --column.')
        text = text_field(record, name, where) or ""
        kept = {wanted: record.get(wanted.strip().lower()) for wanted in keep}
        unseen = [wanted for wanted in unseen if wanted.strip().lower() not in record]
        yield from _cut(text_field(record, "id", where) or str(index), [text], max_length, kept)
    for wanted in unseen:
        _logger.warning('No record of %s has the field "%s" to keep.', place(path), wanted)


def _cut(name: str, pieces: Iterable[str], max_length: int, kept: Mapping[str, Any]) -> Iterator[PlainText]:
    pending: list[str] = []
    offset = length = 0
    for piece in pieces:
        pending.append(piece)
        length += len(piece)
        if length > max_length:
            text, start = "".join(pending), 0
            while len(text) - start > max_length:
                end = _last_break(text, start, start + max_length)
                yield PlainText(name, text[start:end], offset + start, kept, is_last_part=False)
                start = end
            pending, offset, length = [text[start:]], offset + start, len(text) - start
    yield PlainText(name, "".join(pending), offset, kept)


def _last_break(text: str, start: int, limit: int) -> int:
    """The break that is least likely to be inside a name, within the second half of the allowed text."""
    for mark in ("\n\n", "\n\r\n", "\n", ". ", " "):
        if (found := text.rfind(mark, (start + limit) // 2, limit)) >= 0:
            return found + len(mark)
    return limit
