"""Streams JSON objects, one a line, indented, or in an array."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.text_files import MAX_CHARACTERS, is_comment, numbered_lines, place, too_long

_SURROGATE = re.compile("[\ud800-\udfff]")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_BUFFER_CHARACTERS = 2**16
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
    return ((where, in_lower_case(record)) for where, record in json_objects(path, lines))


def json_objects(path: Path, lines: Iterable[tuple[int, str]] | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Like `json_records`, with the names of fields as they are written."""
    rest = ((n, line.rstrip("\r\n")) for n, line in (numbered_lines(path) if lines is None else lines))
    is_first = True
    for number, line in rest:
        if not line.strip() or is_comment(line):
            continue
        if is_first and (line.lstrip().startswith("[") or line.rstrip().endswith(("{", "[", ","))):
            for index, item in enumerate(_items(path, number, line, rest), 1):
                yield _record(f"{place(path)}, item {index}", item)
        else:
            with _valid_json(path, number):
                item = _DECODER.decode(line)
            yield _record(place(path, number), item)
        is_first = False


def _items(path: Path, first: int, text: str, lines: Iterator[tuple[int, str]]) -> Iterator[Any]:
    """Values in arrays, or one after another. `text` is a buffer that starts at the line `first`."""
    position, is_in_array = 0, False
    while True:
        position = _BETWEEN_ITEMS.match(text, position).end()  # type: ignore[union-attr]
        if text.startswith("]" if is_in_array else "[", position):
            position, is_in_array = position + 1, not is_in_array
            continue
        with _valid_json(path, first):
            try:
                item, position = _DECODER.raw_decode(text, position)
            except json.JSONDecodeError as error:
                # The buffer ends with a line, so only a string or the value itself can be unfinished.
                if error.pos < len(text) and not error.msg.startswith("Unterminated"):
                    raise
                if len(text) - position > MAX_CHARACTERS:
                    raise too_long(f"The JSON value from {place(path, first)}") from None
                if not (more := _more(lines, max(len(text) - position, _BUFFER_CHARACTERS))):
                    if is_in_array or position < len(text):
                        raise
                    return
                first, text, position = first + text.count("\n", 0, position), text[position:] + more, 0
                continue
        yield item


def _more(lines: Iterator[tuple[int, str]], n_characters: int) -> str:
    taken = []
    while n_characters > 0 and (line := next(lines, None)):
        # The end of a Markdown fence.
        taken.append("\n" + line[1].removeprefix("```"))
        n_characters -= len(taken[-1])
    return "".join(taken)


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


def objects_in(record: dict[str, Any], name: str, where: str) -> list[dict[str, Any]]:
    """Empty where the field is absent or null."""
    items = [] if record.get(name) is None else record[name]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise UserError(f'{where}: "{name}" must be a list of objects, each in {{...}}. Correct it.')
    return [in_lower_case(item) for item in items]


def as_text(value: object, name: str, where: str) -> str:
    """Numbers become text, so that the id 1984 is "1984"."""
    if isinstance(value, str) and value.isascii():
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise UserError(f'{where}: "{name}" must be text, not {type(value).__name__}. Put it in quotes.')
    # Half an emoji, left by cutting a text short, cannot be stored; its replacement keeps the offsets.
    return _SURROGATE.sub("\ufffd", str(value))


def cell_text(value: object) -> str:
    """Any JSON value as the cell of a table."""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value
    return "" if text is None else _SURROGATE.sub("\ufffd", str(text))


def whole_number(number: float) -> int | None:
    """None for a fraction, and for a number so large that a float has lost its last digits."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else None


def tidy_id(text: str) -> str:
    """An id as it looks. One that was pasted from a page may have no-break spaces and invisible marks."""
    return (text if text.isascii() else _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))).strip()


@contextmanager
def _valid_json(path: Path, line: int) -> Iterator[None]:
    try:
        yield
        return
    except UserError:
        raise
    except json.JSONDecodeError as error:
        where, cause = place(path, line + error.lineno - 1), f"{error.msg}, column {error.colno}"
    except (RecursionError, ValueError):
        where, cause = place(path, line), "nested too deeply, or a number is too long"
    raise UserError(f"{where} is not valid JSON ({cause}). Write one object a line.")


def _record(where: str, value: object) -> tuple[str, dict[str, Any]]:
    if not isinstance(value, dict):
        raise UserError(f"{where} is not a JSON object. Write one {{...}} a line.")
    return where, value
