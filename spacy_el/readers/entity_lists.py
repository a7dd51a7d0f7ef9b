"""A user's own entities, as a table or records, and plain lists of keys."""

import logging
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.kb.names import qid_of
from spacy_el.kb.records import NIL, Entity, EntityFlag
from spacy_el.readers.column_maps import FIELDS, LIST_FIELDS, Column, Columns
from spacy_el.readers.csv_tables import split_row
from spacy_el.readers.entity_cells import NULLS, Doubts, items_in_cell, name_in_cell, numbers_in_column
from spacy_el.readers.entity_tables import Row, entity_rows, open_entity_table, own_header
from spacy_el.readers.json_records import as_text, tidy_id
from spacy_el.readers.tables import TableFile
from spacy_el.readers.text_files import csv_unquoted, first_line, place, unquoted

OWN_ENTITY = int(EntityFlag.OWN | EntityFlag.PRIVATE | EntityFlag.LISTED)

_logger = logging.getLogger(__name__)
# Other programs' files use these names for other things, so a value that does not fit is only reported.
_LENIENT = frozenset({"label", "popularity", "url", "qid", "same_as"})
_NUMBER_AS_FLOAT = re.compile(r"\d+\.0|\d([.,]\d+)?E\+\d+", re.I)
_LIKE_A_NAME = re.compile("name|title|label|term|synonym")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.I)


def read_entities(path: Path, columns: Columns = ()) -> list[Entity]:
    return entities_in(open_entity_table(path, columns), columns)


def entities_in(file: TableFile, columns: Columns) -> list[Entity]:
    path, is_csv = file.path, file.objects is None
    rows: dict[str, dict[str, Any]] = {}
    places, doubts, unread = dict[str, str](), Doubts(), list[str]()
    for where, row in entity_rows(file, columns, unread):
        key = _key(row, where)
        # Only the URL shows that an id is Wikidata's: a user's own "Q1" need not be.
        qid = qid_of(key) if "/" in key else 0
        if qid and not any(column.source == column.field == "id" for column, _ in row):
            key = f"Q{qid}"
        places.setdefault(key, where)
        values = rows.setdefault(key, {"qid": qid} if qid else {})
        for column, cell in row:
            if cell in ("", None) or column.field == "id":
                continue
            if value := _value(column, cell, where, doubts, is_csv):
                _gather(values, column.field, value, where, doubts)
    if not rows:
        raise UserError(f"{place(path)} lists no entities. Check the path.")
    ranked = [key for key, values in rows.items() if "popularity" in values]
    cells = [(places[key], rows[key]["popularity"]) for key in ranked]
    for key, number in zip(ranked, numbers_in_column(cells, "popularity", doubts), strict=True):
        rows[key]["popularity"] = number
    _doubt_keys(rows, places, doubts)
    if not columns and not any("name" in values for values in rows.values()):
        _check_nameless(path, rows, unread, places, doubts)
    if unread:
        _logger.warning("%s: ignored %s. The fields are %s.", place(path), unread, ", ".join(FIELDS))
    doubts.warn()
    return [Entity(key, 0, OWN_ENTITY, **values) for key, values in rows.items()]


def read_keys(path: Path) -> list[str]:
    """The ids of an entity list, or the lines of a file without a header."""
    file = open_entity_table(path)
    opening, header = file.opening, own_header(file.opening)
    # Further down a plain list, "ID" is an entity.
    if (
        header
        and len(header.fields) == 1
        and first_line(opening).strip() != dict(opening)[header.line].strip()
    ):
        header = None
    is_plain_sheet = not file.is_text and all(sum(map(bool, split_row(line, ","))) < 2 for _, line in opening)
    if header or file.objects is not None or not (file.is_text or is_plain_sheet):
        keys = [_key(row, where) for where, row in entity_rows(file, (), [])]
    elif is_plain_sheet:
        keys = [key for _, line in file.lines for cell in split_row(line, ",") if (key := tidy_id(cell))]
    else:
        keys = _plain_keys([key for _, line in file.lines if (key := tidy_id(line))])
    if not keys:
        raise UserError(f"{place(path)} lists no entities. Write one id a line.")
    return list(dict.fromkeys(keys))


def _plain_keys(lines: list[str]) -> list[str]:
    """A title may have quotes of its own, so only those that a CSV writer would have added are taken off."""
    all_quoted = len(lines) > 1 and all(unquoted(line) != line for line in lines)
    return [csv_unquoted(line) if all_quoted or re.search('[,;"]', line[1:-1]) else line for line in lines]


def _key(row: Row, where: str) -> str:
    cell = next((cell for column, cell in row if column.field == "id"), None)
    key = "" if cell is None else tidy_id(as_text(cell, "id", where))
    if key in ("", NIL, "\\N"):
        raise UserError(
            f'{where}: an "id" cannot be missing or "{NIL}" (no entity). Give the entity another.'
        )
    if not key.isprintable():
        character = next(character for character in key if not character.isprintable())
        name = unicodedata.name(character, "control character").lower()
        raise UserError(f"{where}: the id {key!r:.80} holds U+{ord(character):04X} ({name}). Remove that.")
    return key


def _gather(values: dict[str, Any], field: str, value: Any, where: str, doubts: Doubts) -> None:
    """Several rows, or several columns, may describe one entity."""
    if (earlier := values.setdefault(field, value)) == value:
        return
    if field in LIST_FIELDS:
        values[field] = tuple(dict.fromkeys(earlier + value))
    elif field == "name":
        doubts.add(where, field, value, "is kept as an alias: its id has another name already.")
        _gather(values, "aliases", (value,), where, doubts)
    else:
        doubts.add(where, field, str(value), "is ignored: an earlier row gives its id another value.")


def _value(column: Column, cell: Any, where: str, doubts: Doubts, is_csv: bool) -> Any:
    field = column.field
    if field in LIST_FIELDS and isinstance(cell, list):
        return _items(cell, field, where)
    if field in _LENIENT and isinstance(cell, list | dict | bool):
        doubts.add(where, field, str(cell), "is ignored. Give one value, as text or a number.")
        return None
    cell = (cell if is_csv else as_text(cell, field, where)).strip()
    if cell in NULLS:
        if field not in ("name", "aliases"):
            return None
        if is_csv:
            cell = name_in_cell(cell, field, where, doubts)
    if not cell:
        return None
    if field in LIST_FIELDS:
        return _items(items_in_cell(cell, field, column.separator, where, doubts), field, where)
    if field == "qid":
        if not (qid := qid_of(cell) or qid_of(f"Q{cell.removesuffix('.0')}")):
            doubts.add(where, field, cell, "is ignored. Write a Wikidata id, such as Q42.")
        return qid
    if field == "url" and cell.startswith("www."):
        return f"https://{cell}"
    if field == "url" and not cell.lower().startswith(("http://", "https://")):
        doubts.add(where, field, cell, "is ignored. Write an address that starts with https:// or http://.")
        return None
    return " ".join(cell.split()) if field in ("name", "label") else cell


def _items(items: Iterable[Any], field: str, where: str) -> tuple[str, ...]:
    tidy = tidy_id if field == "same_as" else str.strip
    texts = [tidy(as_text(item, field, where)) for item in items if item is not None]
    return tuple(dict.fromkeys(filter(None, texts)))


def _doubt_keys(rows: dict[str, dict[str, Any]], places: dict[str, str], doubts: Doubts) -> None:
    for key in filter(_NUMBER_AS_FLOAT.fullmatch, rows):
        doubts.add(places[key], "id", key, "is kept as written. If it was a whole number, save ids as text.")
    if _TOTAL.fullmatch(last := next(reversed(rows))) and "aliases" not in rows[last]:
        doubts.add(
            places[last], "id", last, "is kept as an entity. If the row sums up the others, delete it."
        )


def _check_nameless(
    path: Path, rows: dict[str, dict[str, Any]], unread: list[str], places: dict[str, str], doubts: Doubts
) -> None:
    """Without a name an entity is called by its id, and no text calls anything "C17"."""
    sources = [source for source in unread if _LIKE_A_NAME.search(source)]
    labels = {key: values["label"] for key, values in rows.items() if "label" in values}
    # Exports of Wikidata and of ontologies call the name a label. Types repeat, or are in capitals.
    if len(set(labels.values())) > len(labels) / 2 and not all(map(str.isupper, labels.values())):
        key, label = next(iter(labels.items()))
        reading = 'is read as a type, such as ORG. If these are names, call the column "name".'
        doubts.add(places[key], "label", label, reading)
        if len(labels) == len(rows) > 1 and not all(map(str.islower, labels.values())):
            sources.append("label")
    n_codes = sum(key.isupper() or "://" in key or any(map(str.isdigit, key)) for key in rows)
    if sources and n_codes > len(rows) / 2 and not any("aliases" in values for values in rows.values()):
        raise UserError(
            f'{place(path)} has no "name", so its entities would have names like {next(iter(rows))!r}. '
            f"Give --columns name=COLUMN with one of: {', '.join(sources[:20])}. To keep the ids, give id=id."
        )
