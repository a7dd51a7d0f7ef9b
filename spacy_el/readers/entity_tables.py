"""The rows of a table or of JSON records, as cells under the fields of an entity."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.column_maps import (
    FIELDS,
    LIST_FIELDS,
    Column,
    Columns,
    field_of,
    layout_of_names,
    layout_of_record,
    layout_of_row,
    query_subjects,
)
from spacy_el.readers.csv_tables import Header, column_name, find_header, first_row, split_row
from spacy_el.readers.json_paths import paths_in, records_inside, values_at
from spacy_el.readers.tables import Opening, Records, TableFile, open_table
from spacy_el.readers.text_files import first_line, place

_logger = logging.getLogger(__name__)
# How SPARQL's TSV and Annif write a URI, and a text with its language or type.
_RDF_TERM = re.compile(r'<(\w+:[^\s<>]*)>|"(.*)"(?:@[a-zA-Z-]+|\^\^<\S*>)')

Row = list[tuple[Column, Any]]


def open_entity_table(path: Path, columns: Columns = ()) -> TableFile:
    return open_table(path, _id_source(columns))


def entity_rows(file: TableFile, columns: Columns, unread: list[str]) -> Iterator[tuple[str, Row]]:
    """Each row with its place. A column that `columns` does not mention is the field that it is called.

    Where no columns are given or well known, those that are no field are added to `unread`.
    """
    return (_table_rows if file.objects is None else _json_rows)(file, columns, unread)


def own_header(opening: Opening) -> Header | None:
    return find_header(opening, "id", FIELDS, field_of)


def _json_rows(file: TableFile, given: Columns, unread: list[str]) -> Iterator[tuple[str, Row]]:
    seen: dict[str, None] = {}
    found: set[str] = set()
    first: dict[str, Any] = {}
    is_known = False
    for where, record in _json_entities(file.records(), given):
        first, layout = first or record, layout_of_record(record, given)
        columns, row = _completed(given, layout, [*record]), Row()
        for column in columns:
            if (cells := _json_cells(record, column, where)) is not None:
                found.add(column_name(column.source))
                row += [(column, _cell(column, cell)) for cell in cells]
        if not seen and not any(column.field == "id" for column, _ in row):
            fields = ", ".join([*paths_in(record)][:40])
            raise UserError(
                f'{where} has no "{_id_source(given)}". Give --columns id=FIELD with one of: {fields}.'
            )
        seen |= dict.fromkeys(record)
        is_known = is_known or bool(layout)
        yield where, row
    for column in given:
        if first and column_name(column.source) not in found:
            raise _no_such_column(
                place(file.path), column.source, [*dict.fromkeys([*paths_in(first), *seen])]
            )
    _report_other_subjects(file.path, [*seen], given)
    if not given and not is_known:
        unread += paths_in({name: first.get(name) for name in seen if name not in found})


def _json_entities(records: Records, given: Columns) -> Records:
    """The records, or those inside them where they are only envelopes."""
    source = column_name(_id_source(given))
    for where, record in records:
        if source in record or values_at(record, source) or layout_of_record(record, given):
            yield where, record
        elif inner := records_inside(record, source) or (not given and records_inside(record, "item")):
            yield from ((f"{where}, entry {index}", item) for index, item in enumerate(inner, 1))
        else:
            yield where, record


def _id_source(given: Columns) -> str:
    return next((column.source for column in given if column.field == "id"), "id")


def _json_cells(record: dict[str, Any], column: Column, where: str) -> list[Any] | None:
    """None if the record lacks the field. Names after the first become aliases."""
    source = column_name(column.source)
    if source in record and field_of(source) == column.field:
        return [record[source]]
    if source in record:
        values = record[source] if isinstance(record[source], list) else [record[source]]
    elif (values := values_at(record, source)) is None:
        return None
    if nested := next((value for value in values if isinstance(value, dict)), None):
        inner = ", ".join(f"{column.source}.{name}" for name in [*paths_in(nested)][:20])
        raise UserError(f'{where}: "{column.source}" holds objects. Give --columns one of: {inner}.')
    if column.field == "id" and len(values) > 1:
        raise UserError(f'{where} has several values of "{column.source}". Give --columns a single id.')
    if column.field in LIST_FIELDS:
        # One text may be a cell that holds several items.
        is_cell = column.separator or not isinstance(record.get(source, []), list)
        return values if is_cell else [values]
    return values if column.field == "name" else values[:1]


def _table_rows(file: TableFile, given: Columns, unread: list[str]) -> Iterator[tuple[str, Row]]:
    header, layout = _find_layout(file, given)
    names = [column_name(cell) for cell in header.cells]
    columns = _completed(given, layout, names)
    if not any(column.field == "id" for column in columns):
        raise _no_such_column(place(file.path), "id", header.cells)
    places = [_index(file, header, names, column) for column in columns]
    _report_other_subjects(file.path, names, given)
    if not given and not layout:
        unread += [name for index, name in enumerate(names) if name and index not in places]
    for where, row in file.rows(header):
        if any(map(str.strip, row)):
            cells = [
                (column, _cell(column, row[index])) for column, index in zip(columns, places, strict=True)
            ]
            yield where, cells


def _find_layout(file: TableFile, given: Columns) -> tuple[Header, Columns]:
    """The header, and the columns of the table if it is a well-known one."""
    path, opening = file.path, file.opening
    named = [column_name(column.source) for column in given if not column.source.isdecimal()]
    first = first_row(opening)
    if first is None:
        raise UserError(f"{place(path)} lists no entities. Check the path.")
    if named:
        header = find_header(opening, named[0], named) or first
        return header, layout_of_names(header.fields, given)
    if stated_header := own_header(opening):
        return stated_header, ()
    if layout := layout_of_names(first.fields, given):
        return first, layout
    rows = {
        number: split_row(line, first.delimiter) for number, line in opening if first_line([(number, line)])
    }
    layout = next(filter(None, (layout_of_row("\t".join(cells)) for cells in rows.values())), ())
    if not given and not layout:
        raise _no_such_column(place(path), "id", first.cells)
    # With no header above it, any row of several cells is data, even one that lacks some.
    start = next((number for number, cells in rows.items() if sum(map(bool, cells)) > 1), first.line)
    if start > min(rows):
        _logger.warning("%s is taken for a title, and skipped.", file.place(min(rows)))
    # A header may hold digits, as in "ISO3" or "2024", but the column of ids is not called by a number.
    id_sources = {column.source for column in given if column.field == "id"}
    ids = [cell for number, cell in enumerate(rows[start], 1) if str(number) in id_sources]
    if not layout and not "".join(ids).strip().isdecimal():
        message = "%s is read as an entity, as --columns has only numbers. If it is a header, give names."
        _logger.warning(message, file.place(start))
    unnamed = [""] * len(first.cells)
    return replace(first, line=start - 1, cells=unnamed, fields=unnamed), layout


def _completed(given: Columns, layout: Columns, names: Sequence[str]) -> list[Column]:
    """`given`, then for the other fields those of the layout, then the columns that are called after them."""
    separators = {column.source: column.separator for column in layout}
    columns = [
        replace(column, separator=column.separator or separators.get(column_name(column.source), ""))
        for column in given
    ]
    for defaults in (layout, [Column(field_of(name), name) for name in names if field_of(name) in FIELDS]):
        fields = {column.field for column in columns}
        sources = {column_name(column.source) for column in columns}
        columns += [new for new in defaults if new.field not in fields and new.source not in sources]
    return columns


def _index(file: TableFile, header: Header, names: list[str], column: Column) -> int:
    name = column_name(column.source)
    if names.count(name) > 1:
        raise UserError(
            f'{file.place(header.line)} repeats a column, "{name}". Put "|" between the items of one.'
        )
    if name in names:
        return names.index(name)
    if not name.isdecimal():
        raise _no_such_column(place(file.path), column.source, header.cells)
    if not 1 <= int(name) <= len(names):
        raise UserError(
            f"{place(file.path)} has no column {name}. Give --columns a number from 1 to {len(names)}."
        )
    return int(name) - 1


def _cell(column: Column, cell: Any) -> Any:
    """Another program's cell loses its RDF syntax."""
    if not isinstance(cell, str) or field_of(column.source) == column.field:
        return cell
    if term := _RDF_TERM.fullmatch(cell.strip()):
        return term[1] or term[2].replace('\\"', '"')
    return cell


def _no_such_column(where: str, source: str, cells: Sequence[str]) -> UserError:
    shown = ", ".join(f"{number} {cell.strip()[:30]!r}" for number, cell in enumerate(cells[:40], 1))
    if source != "id":
        return UserError(f'{where} has no column "{source}". Give --columns one of these: {shown}.')
    return UserError(
        f'{where} has no header with the column "id". Its columns are: {shown}. Say which hold what, with '
        "--columns id=COLUMN,name=COLUMN: by name, or by number if that row is no header."
    )


def _report_other_subjects(path: Path, names: Sequence[str], given: Columns) -> None:
    if len(subjects := query_subjects(names, given)) > 1:
        message = '%s: the entities are taken from "%s". For others, give --columns id=%s.'
        _logger.warning(message, place(path), *subjects[:2])
