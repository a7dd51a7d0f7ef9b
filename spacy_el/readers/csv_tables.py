"""Streams the rows of a CSV or TSV file, as spreadsheets, data frames and databases export it."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.readers.text_files import MAX_CHARACTERS, is_comment, place

_logger = logging.getLogger(__name__)
_DELIMITERS = ",;\t|"
# A Markdown fence, the count of rows that database shells print, or the last line of Nasdaq's lists.
_NOT_A_ROW = re.compile(
    r"```|\(\d+ rows?( affected)?\)|\d+ rows? (in set.*|selected\.?)|File Creation Time: .*", re.I
)
# A program that quotes cells only where it must would have left this one bare.
_NEEDLESS_QUOTES = re.compile(r'"[^",;|]+"')
_RULE = re.compile(r"[-=+:]*---[-=+:]*|:?-+:|:-+")


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    fields: list[str]
    # Whether the table has quotes around cells that need none.
    is_quoted: bool = False


def column_name(cell: str) -> str:
    # SPARQL's TSV has "?" before each name.
    return cell.strip().lower().removeprefix("?")


def find_header(
    opening: Sequence[tuple[int, str]],
    required: str,
    known: Collection[str],
    field_of: Callable[[str], str] = column_name,
) -> Header | None:
    """Of the lines with the `required` column, the first that names the most `known` ones."""
    headers = []
    most_filled = dict.fromkeys(_DELIMITERS, 0)
    for number, line in opening:
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = split_row(line, delimiter)
            fields = [field_of(cell) for cell in cells]
            n_filled = sum(map(bool, fields))
            # Under a row as full as itself, "ID,Idaho" is data.
            is_data = 1 < n_filled <= most_filled[delimiter] and len(set(fields) & set(known)) == 1
            if not is_comment(line):
                most_filled[delimiter] = max(most_filled[delimiter], n_filled)
            if required in fields and not is_data:
                headers.append(Header(number, delimiter, cells, fields, _is_quoted(opening, number)))
                break

    def likeness(header: Header) -> tuple[int, bool]:
        # A title row such as "ID,4711" holds a value where a header holds a name.
        is_title = len(named := [*filter(None, header.fields)]) == 2 and any(map(str.isdigit, named[1]))
        return len(set(header.fields) & set(known)), not is_title

    return max(headers, key=likeness, default=None)


def first_row(opening: Sequence[tuple[int, str]]) -> Header | None:
    """The first row of a table whose columns are unknown. Titles above it fill fewer cells."""
    lines = [(number, line) for number, line in opening if line.strip() and not is_comment(line)]
    if not lines:
        return None

    def evenness(delimiter: str) -> tuple[int, bool, int]:
        widths = Counter(width for _, line in lines if (width := len(split_row(line, delimiter))) > 1)
        width, n_rows = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        # Text holds commas, but seldom tabs.
        return n_rows, delimiter == "\t", width

    delimiter = max(_DELIMITERS, key=evenness)
    width = evenness(delimiter)[2]
    rows = [(number, split_row(line, delimiter)) for number, line in lines]
    full = (row for row in rows if len(row[1]) >= width and sum(map(bool, row[1])) >= min(width, 2))
    number, cells = next(full, rows[0])
    return Header(number, delimiter, cells, [*map(column_name, cells)], _is_quoted(opening, number))


def split_row(line: str, delimiter: str) -> list[str]:
    # A sheet's row may hold line breaks, as where a header is wrapped.
    line = re.sub(r"[\r\n]+", " ", line[:100_000].rstrip("\r\n"))
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _is_quoted(opening: Sequence[tuple[int, str]], header_line: int) -> bool:
    header, *rows = ('"' in line for number, line in opening if number >= header_line and line.strip())
    return header or (len(rows) > 1 and all(rows))


def csv_rows(path: Path, lines: Iterable[tuple[int, str]], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row under the header, with its line and one cell a column. `lines` have their ends."""
    width, is_first = len(header.fields), True
    # Files that were joined have the header again. In one column, "ID" under "id" is Indonesia.
    spelling = column_name if width > 1 else str
    repeated = [spelling(cell) for cell in header.cells]
    n_named = max((index for index, field in enumerate(header.fields, 1) if field), default=width)
    short_rows = []
    for number, row in _cells(path, (line for line in lines if line[0] > header.line), header):
        if not row or (len(row) == 1 and row[0].isspace()):
            continue
        if len(row) == 1 < width and row[0].startswith(("# ", "// ")):
            continue
        if (len(row) == 1 or not row[1]) and _NOT_A_ROW.fullmatch(row[0].strip()) and not any(row[1:]):
            continue
        if spelling(row[0]) == repeated[0] and [spelling(cell) for cell in row] == repeated:
            continue
        if is_first:
            is_first = False
            if (filled := [*filter(None, map(str.strip, row))]) and all(map(_RULE.fullmatch, filled)):
                continue
        if len(row) != width:
            if any(cell.strip() for cell in row[width:]):
                raise UserError(
                    f"{place(path, number)} has {len(row)} cells under {width} columns. "
                    f"Put double quotes around text that holds {header.delimiter!r}."
                )
            if len(row) < n_named and any(map(str.strip, row)):
                short_rows.append(number)
            row = row[:width] + [""] * (width - len(row))
        yield number, row
    if short_rows:
        more = f" (and {len(short_rows) - 1:,} more)" if short_rows[1:] else ""
        _logger.warning(
            "%s%s has fewer cells than the %d columns, and the last are read as empty. If an earlier cell "
            "is missing, the others have shifted: add a %r in its place.",
            place(path, short_rows[0]),
            more,
            n_named,
            header.delimiter,
        )


def _cells(path: Path, lines: Iterator[tuple[int, str]], header: Header) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    taken: list[tuple[int, str]] = []
    given_back: deque[tuple[int, str]] = deque()

    def next_line() -> str | None:
        if (line := given_back.popleft() if given_back else next(lines, None)) is None:
            return None
        taken.append(line)
        return line[1]

    while True:
        rows = csv.reader(
            iter(next_line, None), delimiter=header.delimiter, skipinitialspace=True, strict=True
        )
        try:
            for row in rows:
                number = taken[0][0]
                if len(taken) > 1:
                    row = _across_lines(row, header, place(path, number))
                elif header.delimiter == "\t" and not header.is_quoted and '"' in taken[0][1]:
                    row = _with_own_quotes(row, taken[0][1])
                taken.clear()
                yield number, row
            return
        except csv.Error as error:
            number, line = taken[0]
            if header.delimiter != "\t":
                raise UserError(
                    f"{place(path, number)} is not valid CSV ({error}). Put double quotes around a cell "
                    "that starts with one, and write those inside it twice; or use JSONL."
                ) from None
            # TSV is often written without quoting, so quotes that enclose no cell are text.
            yield number, line.rstrip("\r\n").split("\t")
            given_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _with_own_quotes(row: list[str], line: str) -> list[str]:
    """In TSV, the quotes of a title such as "Heroes" are part of it."""
    written = line.rstrip("\r\n").split("\t")
    if len(written) != len(row):
        return row
    return [raw if _NEEDLESS_QUOTES.fullmatch(raw) else cell for raw, cell in zip(written, row, strict=True)]


def _across_lines(row: list[str], header: Header, where: str) -> list[str]:
    row = [re.sub(r"\r\n?", "\n", cell) for cell in row]
    if header.delimiter == "\t" and any("\n" in cell and "\t" in cell for cell in row):
        raise UserError(
            f"{where}: a double quote opens a cell that takes in tabs and line breaks, and so perhaps "
            "other rows. Save the table as CSV or JSONL."
        )
    return row
