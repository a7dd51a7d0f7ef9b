"""Streams JSON objects, one a line. A file that holds one JSON array of them is read too."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.text_files import is_comment, joined, numbered_lines, place

_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENING = re.compile(r'\s*(\{\s*"|\[\s*\{|[\[{]\s*$)')


class _Fraction(float):
    """A number that remembers its spelling: the id 1.10 is not 1.1."""

    written: str

    def __str__(self) -> str:
        return self.written


def _fraction(written: str) -> float | str:
    number = _Fraction(written)
    number.written = written
    return number if math.isfinite(number) else written


# pandas writes NaN for a missing value.
_DECODER = json.JSONDecoder(parse_float=_fraction, parse_constant=lambda _: None, strict=False)


def looks_like_json(line: str) -> bool:
    return _OPENING.match(line) is not None


def json_records(
    path: Path, lines: Iterable[tuple[int, str]] | None = None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place. `lines` stands in for a file that has been opened already."""
    rest = iter(numbered_lines(path) if lines is None else lines)
    is_first = True
    for number, line in rest:
        line = line.rstrip("\r\n")
        if not line.strip() or is_comment(line):
            continue
        if is_first and (line.lstrip().startswith("[") or line.strip() == "{"):
            others = ("\n" + more.rstrip("\r\n") for _, more in rest)
            whole = _decode(joined(chain([line], others), path), path, number)
            for index, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
                yield _record(f"{place(path)}, item {index}", item)
        else:
            yield _record(place(path, number), _decode(line, path, number))
        is_first = False


def in_lower_case(record: dict[str, Any]) -> dict[str, Any]:
    """Field names without capitals or padding. Of "id" and "ID", "id" counts."""
    fields = {name.strip().lower(): value for name, value in record.items()}
    if len(fields) < len(record):
        fields.update((name, value) for name, value in record.items() if name in fields)
    return fields


def text_field(record: dict[str, Any], name: str, where: str) -> str | None:
    """None where the field is absent or null."""
    value = record.get(name)
    return None if value is None else as_text(value, name, where)


def as_text(value: object, name: str, where: str) -> str:
    """Numbers become text, so that the id 1984 is "1984"."""
    if isinstance(value, str) and value.isascii():
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise UserError(f'{where}: "{name}" must be text, not {type(value).__name__}. Put it in quotes.')
    # Half an emoji, left by cutting a text short, cannot be stored; its replacement keeps the offsets.
    return _SURROGATE.sub("\ufffd", str(value))


def _decode(text: str, path: Path, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        where, cause = place(path, line + error.lineno - 1), f"{error.msg}, column {error.colno}"
    except (RecursionError, ValueError):
        where, cause = place(path, line), "nested too deeply, or a number is too long"
    raise UserError(f"{where} is not valid JSON ({cause}). Write one object a line.")


def _record(where: str, value: object) -> tuple[str, dict[str, Any]]:
    if not isinstance(value, dict):
        raise UserError(f"{where} is not a JSON object. Write one {{...}} a line.")
    return where, in_lower_case(value)
