"""`joins.csv`: which entries were joined to which articles. Changed by a user, it is read back."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from spacy_el.commands.outputs import output_stream
from spacy_el.commands.table_writing import write_table
from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NIL, NO_ENTITY, EntityFlag
from spacy_el.readers.matched_tables import ids_in_cell
from spacy_el.readers.tables import read_table

JOINS_FILE = "joins.csv"

_logger = logging.getLogger(__name__)


class Status(StrEnum):
    """In the order of the report, which starts with what needs a look."""

    CONTESTED = "contested"
    DOUBTFUL = "doubtful"
    JOINED = "joined"
    CORRECTED = "corrected"
    APART = "apart"


class Join(NamedTuple):
    """A row of the report. `article` is empty unless the entry is joined."""

    id: str
    name: str
    description: str
    article: str
    status: str
    score: float | None
    suggestions: list[str]


class Correction(NamedTuple):
    """An empty `article` keeps the entry apart from all."""

    article: str
    place: str


def write_report(joins: Sequence[Join], folder: Path) -> bool:
    """Returns whether there is one. An earlier report goes, or it would pass for corrections."""
    if not joins:
        (folder / JOINS_FILE).unlink(missing_ok=True)
        return False
    order = list[str](Status)
    rows = sorted(joins, key=lambda join: (order.index(join.status), join.score or 0))
    columns = dict.fromkeys(Join._fields, str) | {"score": float, "suggestions": list[str]}
    with output_stream(folder / JOINS_FILE) as stream:
        write_table(columns, rows, "csv", stream)
    return True


def summary(joins: Sequence[Join], folder: Path) -> str:
    counts = Counter(join.status for join in joins)
    shown = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
    return f"Entries with an article: {shown}. To correct any, change its `article` in {folder / JOINS_FILE}."


def read_corrections(
    path: Path, earlier: KnowledgeBase | None, lists: Sequence[KnowledgeBase], *, is_replaced: bool
) -> dict[str, Correction]:
    """The rows that say something else than `earlier` does. If the file `is_replaced`, none may be lost."""
    known = [*lists, *([] if earlier is None else [earlier])]

    def is_listed(key: str) -> bool:
        return any((row := kb.row(key)) != NO_ENTITY and kb.flags[row] & EntityFlag.OWN for kb in known)

    corrections: dict[str, Correction] = {}
    unknown = []
    for cell, correction in _answers(path):
        if len(keys := ids_in_cell(cell, is_listed)) != 1:
            unknown.append(f'{correction.place}: no entry has the id "{cell}".')
        elif corrections.setdefault(keys[0], correction).article != correction.article:
            raise UserError(
                f'{correction.place}: "{cell}" has another article in an earlier row. Keep one row.'
            )
    if unknown and is_replaced:
        raise UserError(f"{unknown[0]} Give it as the list does, with its prefix, or delete the row.")
    if unknown:
        _logger.warning(f"{unknown[0]} Such rows are ignored ({len(unknown):,}). Give ids with their prefix.")
    return {
        key: correction
        for key, correction in corrections.items()
        if earlier is None or not correction.article or correction.article != earlier.joined_article(key)
    }


def _answers(path: Path) -> Iterator[tuple[str, Correction]]:
    """An open question that was left as it is says nothing."""
    table = read_table(path, "id", ["article"])
    id_column, article_column = table.index("id"), table.index("article")
    status_column = table.index("status") if table.has("status") else None
    for place, cells in table.rows:
        key, article = cells[id_column].strip(), cells[article_column].strip()
        status = "" if status_column is None else cells[status_column].strip().lower()
        # The report puts an apostrophe before what starts like a formula.
        if article.startswith(("'+", "'-", "'=", "'@")):
            article = article[1:]
        if key and not article and status not in ("", *Status):
            raise UserError(
                f'{place}: the status "{status}" is none of ours. Give "doubtful" to leave "{key}" open, '
                'or "apart" to keep it from all articles.'
            )
        if key and (article or status not in (Status.CONTESTED, Status.DOUBTFUL)):
            yield key, Correction("" if article == NIL else article, place)
