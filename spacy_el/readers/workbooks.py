"""The sheets of a workbook (xlsx, xlsb, xls or ods), each as the lines of CSV that it would be saved as."""

import datetime
import logging
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from spacy_el.errors import UserError
from spacy_el.readers.entity_cells import Doubts
from spacy_el.readers.json_records import whole_number

# A sheet is read whole.
MAX_UNPACKED_BYTES = 2_000_000_000

_logger = logging.getLogger(__name__)
_XLS_START = b"\xd0\xcf\x11\xe0"
_MAIN_PARTS = frozenset({"xl/workbook.xml", "xl/workbook.bin", "content.xml"})
# calamine gives stored values, and tells of neither of these.
_HIDDEN_LOSSES = {
    re.compile(rb'<numFmt [^>]*formatCode="00[-0\\ ]*"'): "pads some numbers with zeros, which are not read: "
    "007 is 7. If they matter, store those cells as text, or save the sheet as CSV.",
    re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*</f>(<v ?/>|<v></v>)?</c>'): "has formulas that were "
    "never computed, and are read as empty. Open it in a spreadsheet, and save it again.",
}


def is_workbook(file: Path) -> bool:
    """By its content: many a ".xls" is TSV."""
    with file.open("rb") as stream:
        return stream.read(len(_XLS_START)) == _XLS_START or not _MAIN_PARTS.isdisjoint(_part_sizes(file))


def read_sheets(file: Path, name: str | None, max_bytes: int) -> dict[str, Iterator[tuple[int, str]]]:
    """The numbered rows of the sheet with this name, or else of each visible sheet that holds something."""
    if sum(_part_sizes(file).values()) > max_bytes:
        raise UserError(f"{file} unpacks to more than {max_bytes:,} bytes. Split it, or save it as CSV.")
    try:
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            has_merges = "content.xml" not in _part_sizes(file)
            titles = _chosen_titles(book, file, name)
            sheets = [book.get_sheet_by_name(title, load_merged_cells=has_merges) for title in titles]
        _warn_of_hidden_losses(file)
    except PasswordError:
        raise UserError(f"{file} is protected by a password. Save a copy without it.") from None
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{file} cannot be read as a workbook ({error}). Save it again, or as CSV.") from None
    return {sheet.name: _lines(sheet, file, has_merges) for sheet in sheets if sheet.start}


def _part_sizes(file: Path) -> dict[str, int]:
    try:
        with zipfile.ZipFile(file) as archive:
            return {part.filename: part.file_size for part in archive.infolist()}
    except zipfile.BadZipFile:
        return {}


def _chosen_titles(book: CalamineWorkbook, file: Path, name: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if named := [sheet.name for sheet in sheets if sheet.name.strip().lower() == name.strip().lower()]:
        return named
    raise UserError(f'{file} has no sheet "{name}". Name one of: {", ".join(book.sheet_names)}.')


def _warn_of_hidden_losses(file: Path) -> None:
    found: dict[str, None] = {}
    for part in _part_sizes(file):
        if part.startswith(("xl/styles", "xl/worksheets/")):
            xml = zipfile.Path(file, part).read_bytes()
            found |= {loss: None for pattern, loss in _HIDDEN_LOSSES.items() if pattern.search(xml)}
    for loss in found:
        _logger.warning("%s %s", file, loss)


def _lines(sheet: CalamineSheet, file: Path, has_merges: bool) -> Iterator[tuple[int, str]]:
    """A merged cell counts in each of its rows, but only in its first column."""
    margin: list[Any] = [""] * (sheet.start or (0, 0))[1]
    merges: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        merges.setdefault(top, []).append((left, bottom))
    # By column, the last row and the value of the merged cell above.
    above: dict[int, tuple[int, Any]] = {}
    doubts = Doubts()
    for index, values in enumerate(sheet.iter_rows(preserve_errors=True)):
        row = margin + cast(list[Any], values)
        above |= {left: (bottom, row[left]) for left, bottom in merges.get(index, ()) if left < len(row)}
        for column, (bottom, value) in above.items():
            if index <= bottom:
                row[column] = value
        for error in (value for value in row if isinstance(value, CellError)):
            doubts.add(f"{file}, row {index + 1}", sheet.name, error.value, "is read as an empty cell.")
        cells = [_text(value).replace('"', '""') for value in row]
        yield index + 1, '"' + '","'.join(cells) + '"\n' if any(cells) else "\n"
    doubts.warn()


def _text(value: Any) -> str:
    if isinstance(value, float):
        # A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
        return f"{value:.15G}" if (whole := whole_number(value)) is None else str(whole)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return "" if isinstance(value, CellError) else str(value)
