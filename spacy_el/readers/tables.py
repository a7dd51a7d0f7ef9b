"""Opens a table in any format: CSV, TSV, a workbook, JSON or Parquet."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.csv_tables import Header, column_name, csv_rows, find_header, first_row
from spacy_el.readers.json_records import cell_text, in_lower_case, json_objects, looks_like_json
from spacy_el.readers.parquet import is_parquet, parquet_records
from spacy_el.readers.text_files import Lines, first_line, numbered_lines, place, with_opening
from spacy_el.readers.workbooks import MAX_UNPACKED_BYTES, is_workbook, read_sheets

Opening = list[tuple[int, str]]
Records = Iterator[tuple[str, dict[str, Any]]]

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """`rows` gives each row's place, for messages, and one cell for each name of `header`."""

    where: str
    header: list[str]
    rows: Iterator[tuple[str, list[str]]]

    def has(self, column: str) -> bool:
        return column_name(column) in map(column_name, self.header)

    def index(self, column: str) -> int:
        """Case and padding do not count. A column that is missing or repeated is refused."""
        names = [column_name(cell) for cell in self.header]
        if names.count(name := column_name(column)) > 1:
            raise UserError(f'{self.where} has several columns "{column}". Rename the others.')
        if name not in names:
            shown = ", ".join(filter(None, self.header))[:300]
            raise UserError(f'{self.where} has no column "{column}". Its header seems to be: {shown}')
        return names.index(name)


@dataclass(frozen=True)
class TableFile:
    """An opened file, which can be read once, as it may be a pipe.

    JSON and Parquet have `objects`. Any other has `lines`, with their ends, of which `opening` are the first.
    """

    path: Path
    opening: Opening
    lines: Lines
    objects: Records | None = None
    is_text: bool = True

    def place(self, number: int) -> str:
        return place(self.path, number) if self.is_text else f"{self.path}, row {number}"

    def records(self) -> Records:
        """The objects with their places, and with their fields' names in lower case."""
        return ((where, in_lower_case(record)) for where, record in self.objects or ())

    def rows(self, header: Header) -> Iterator[tuple[str, list[str]]]:
        return ((self.place(number), row) for number, row in csv_rows(self.path, self.lines, header))

    def table(self, column: str, others: Collection[str] = ()) -> Table:
        """Its header is the row that has `column` and the most `others`. Objects are all read for theirs."""
        if self.objects is not None:
            records = list(self.objects)
            names = list(dict.fromkeys(name for _, record in records for name in record))
            rows = ((where, [cell_text(record.get(name)) for name in names]) for where, record in records)
            return Table(place(self.path), names, rows)
        known = [column_name(name) for name in (column, *others)]
        if header := find_header(self.opening, known[0], known) or first_row(self.opening):
            return Table(self.place(header.line), header.cells, self.rows(header))
        raise UserError(f'{place(self.path)} is empty, and so has no column "{column}". Check the path.')


def read_table(path: Path, column: str, others: Sequence[str] = ()) -> Table:
    """The header and the rows of a table in any format, all as text. It must have these columns."""
    table = open_table(path, column).table(column, others)
    for name in (column, *others):
        table.index(name)
    return table


def open_table(path: Path, column: str, max_bytes: int | None = None) -> TableFile:
    """`column` chooses among the sheets of a workbook. `max_bytes` limits a binary file once unpacked."""
    file, sheet = file_and_sheet(path)
    if file.is_file() and is_workbook(file):
        return _chosen_sheet(file, sheet, column, max_bytes or MAX_UNPACKED_BYTES)
    if sheet is not None:
        raise UserError(f'{file} is no workbook, and so has no sheet "{sheet}". Check the path.')
    if file.is_file() and is_parquet(file):
        return TableFile(path, [], [], parquet_records(file, max_bytes), is_text=False)
    opening, lines = with_opening(numbered_lines(path, keep_ends=True))
    objects = json_objects(path, lines) if looks_like_json(first_line(opening)) else None
    return TableFile(path, opening, lines, objects)


def is_binary_table(path: Path) -> bool:
    """Whether it is Parquet, a workbook or a sheet."""
    file, sheet = file_and_sheet(path)
    return sheet is not None or (file.is_file() and (is_workbook(file) or is_parquet(file)))


def file_and_sheet(path: Path) -> tuple[Path, str | None]:
    """ "book.xlsx#Firms" names a sheet, unless a file has that very name."""
    if not os.path.exists(path):
        for cut in (index for index, character in enumerate(path.name) if character == "#"):
            if os.path.isfile(file := path.parent / path.name[:cut]):
                return file, path.name[cut + 1 :]
    return path, None


def _chosen_sheet(file: Path, name: str | None, column: str, max_bytes: int) -> TableFile:
    sheets = {title: with_opening(lines) for title, lines in read_sheets(file, name, max_bytes).items()}
    if not sheets:
        raise UserError(f"{file}{'' if name is None else '#' + name} is empty. Check the path.")
    wanted, titles = column_name(column), list(sheets)
    fitting = [title for title in titles if find_header(sheets[title][0], wanted, [wanted])] or titles
    if len(fitting) > 1:
        raise UserError(
            f'{file} has several sheets: {", ".join(titles)}. Name one, as in "{file}#{fitting[0]}".'
        )
    if len(titles) > 1:
        _logger.warning('%s: only the sheet "%s" is read, as it has the column "%s".', file, *fitting, column)
    return TableFile(Path(f"{file}#{fitting[0]}"), *sheets[fitting[0]], is_text=False)
