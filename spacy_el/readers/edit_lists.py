"""Files of edits that take an id and one value: aliases to add, and entities to merge."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from spacy_el.errors import UserError
from spacy_el.readers.entity_cells import NULLS, Doubts, items_in_cell, name_in_cell
from spacy_el.readers.json_records import as_text, tidy_id
from spacy_el.readers.tables import open_table
from spacy_el.readers.text_files import place


class Pair(NamedTuple):
    where: str
    key: str
    value: str


def read_aliases(path: Path) -> list[Pair]:
    """A cell may hold several aliases, as in an entity list. A row without any is passed over."""
    pairs, doubts = [], Doubts()
    for where, key, cell in _rows(path, ("alias", "aliases")):
        if not isinstance(cell, list):
            cell = _aliases_in("" if cell is None else as_text(cell, "alias", where).strip(), where, doubts)
        names = (as_text(item, "alias", where).strip() for item in cell if item is not None)
        pairs += [Pair(where, key, name) for name in names if name]
    doubts.warn()
    return _not_empty(pairs, path)


def _aliases_in(cell: str, where: str, doubts: Doubts) -> list[str]:
    if cell in NULLS:
        cell = name_in_cell(cell, "alias", where, doubts)
    # The doubts of an entity list speak of an option that this file lacks.
    items = items_in_cell(cell, "aliases", "", where, Doubts()) if cell else []
    if items == [cell] and ("," in cell or ";" in cell):
        doubts.add(
            where, "alias", cell, 'is read as one alias. Put "|" between several, or after a single one.'
        )
    return items


def read_merges(path: Path) -> list[Pair]:
    rows = _rows(path, ("into",))
    return _not_empty([Pair(where, key, _id(cell, "into", where)) for where, key, cell in rows], path)


def _rows(path: Path, names: Sequence[str]) -> Iterator[tuple[str, str, Any]]:
    """Each row's place, its id, and its value in the column that has one of these names."""
    file = open_table(path, "id")
    records = file.records()
    if file.objects is None:
        table = file.table("id", names)
        if not table.has("id"):
            raise UserError(f'{place(path)} has no column "id". Start it with the header: id,{names[0]}')
        columns = {name: table.index(name) for name in ("id", *names) if table.has(name)}
        records = (
            (where, {name: row[index] for name, index in columns.items()})
            for where, row in table.rows
            if any(map(str.strip, row))
        )
    for where, record in records:
        if not (given := [name for name in names if name in record]):
            raise UserError(f'{where} has no "{names[0]}". Give each row an "id" and its "{names[0]}".')
        for name in given:
            yield where, _id(record.get("id"), "id", where), record[name]


def _id(cell: Any, name: str, where: str) -> str:
    if not (key := "" if cell is None else tidy_id(as_text(cell, name, where))):
        raise UserError(f'{where}: "{name}" is empty. Give an entity\'s id, or delete the row.')
    return key


def _not_empty(pairs: list[Pair], path: Path) -> list[Pair]:
    if not pairs:
        raise UserError(f"{place(path)} lists no edits. Check the path.")
    return pairs
