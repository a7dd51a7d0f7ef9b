"""Streams rows as CSV, TSV, JSONL or Parquet. No cell becomes a formula or controls a terminal."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TextIO

from spacy_el.readers.json_records import cell_text
from spacy_el.readers.parquet import import_pyarrow

Rows = Iterable[Sequence[Any]]

# Controls that move the cursor or start an escape sequence, and those that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a spreadsheet would start a formula. In many countries it takes ";" for the end of a cell.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")
# An amount, as any country writes it, stays a number.
_NEGATIVE_NUMBER = re.compile(r"-(0|[1-9][0-9]*)([.,' \xa0\u202f][0-9]{3})*([.,][0-9]{1,15})?")
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_ROWS_OF_GROUP = 50_000


def write_table(columns: Mapping[str, Any], rows: Rows, table_format: str, stream: TextIO) -> None:
    """`table_format` is "csv", "tsv", "jsonl" or "parquet", which goes to the stream's buffer.

    columns: each name with its type: str, int, float, list[str] or list[list[int]]. Any cell may be None,
    and one of type str any JSON value.
    """
    if table_format == "parquet":
        _write_parquet(columns, rows, stream)
    elif table_format == "jsonl":
        stream.writelines(json_line(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
    else:
        # Without the byte order mark, Excel would not take the file for UTF-8.
        stream.write("\ufeff")
        writer = csv.writer(stream, delimiter=_DELIMITERS[table_format], lineterminator="\n")
        writer.writerow(_csv_cell(name, str) for name in columns)
        writer.writerows(map(_csv_cell, row, columns.values()) for row in rows)


def free_names(names: Iterable[str], taken: Collection[str]) -> list[str]:
    """A user's column with the name of one of ours, or of an earlier one, gets a prefix."""
    free: list[str] = []
    for name in names:
        while name.lower() in taken or name in free:
            name = f"input_{name}"
        free.append(name)
    return free


def json_line(record: object) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(record, ensure_ascii=False))


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _csv_cell(value: Any, column_type: Any) -> str:
    if value is None:
        return ""
    if column_type is float:
        return f"{value:.4f}"
    text = "|".join(value) if column_type == list[str] else cell_text(value)
    is_number = isinstance(value, int | float) or _NEGATIVE_NUMBER.fullmatch(text)
    return text if is_number else _FORMULA.sub(r"\1'", harmless(text))


def _write_parquet(columns: Mapping[str, Any], rows: Rows, stream: TextIO) -> None:
    pyarrow = import_pyarrow()
    types = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64()}
    types |= {list[str]: pyarrow.list_(types[str]), list[list[int]]: pyarrow.list_(pyarrow.list_(types[int]))}
    schema = pyarrow.schema({name: types[column_type] for name, column_type in columns.items()})
    waiting = iter(rows)
    with pyarrow.parquet.ParquetWriter(stream.buffer, schema) as writer:
        while group := list(islice(waiting, _ROWS_OF_GROUP)):
            arrays = [
                [None if cell is None else cell_text(cell) for cell in cells] if column_type is str else cells
                for cells, column_type in zip(zip(*group, strict=True), columns.values(), strict=True)
            ]
            writer.write_table(pyarrow.table(arrays, schema=schema))
