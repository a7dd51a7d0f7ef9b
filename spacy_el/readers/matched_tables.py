"""The table that `spacy-el match` writes, and reading it back as labels once it has been corrected."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence

from rapidfuzz.fuzz import ratio

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.tables import Table

MATCH_ID = "match_id"
# The score from which the best entity is a match. Chosen with benchmarks.accuracy.matching.
MATCH_THRESHOLD = 0.7
MAX_RUNNERS_UP = 20

_logger = logging.getLogger(__name__)
_OUR_COLUMN = re.compile(r"(input_)*(match|runner_up_\d+)_(id|name|score)", re.IGNORECASE)
# What our CSV puts before a possible formula, and in place of a line break or a tab.
_FORMULA_GUARD, _ESCAPED_SPACE = re.compile(r"(^|;)'(?=[\s\"]*[^\w\s])"), re.compile(r"\\[nrt]")
_MAX_DIGITS_OF_ID = 16
# By how many percent the column of names must be more like the matched names than any other is.
_MIN_LEAD = 15


def match_columns(n_runners_up: int = 0) -> dict[str, type]:
    prefixes = ["match", *(f"runner_up_{place}" for place in range(1, n_runners_up + 1))]
    fields = {"id": str, "name": str, "score": float}
    return {f"{prefix}_{field}": kind for prefix in prefixes for field, kind in fields.items()}


def read_matches(
    table: Table, column: str | None, is_known: Callable[[str], bool]
) -> Iterator[AnnotatedText]:
    """Each name as a text that is wholly one mention. An empty id says that the list lacks it."""
    rows, id_index = list(table.rows), table.index(MATCH_ID)
    name_index = table.index(column) if column else _column_of_names(table, [row for _, row in rows])
    for where, row in rows:
        name = " ".join(_ESCAPED_SPACE.sub(" ", _FORMULA_GUARD.sub(r"\1", row[name_index])).split())
        if any(map(str.isalnum, name)):
            key = _listed_id(cell, is_known, where) if (cell := row[id_index].strip()) else NIL
            yield AnnotatedText(where, name, (AnnotatedSpan(0, len(name), key),))


def _column_of_names(table: Table, rows: Sequence[Sequence[str]]) -> int:
    """The user's column that is most like match_name."""
    columns = [index for index, name in enumerate(table.header) if not _OUR_COLUMN.fullmatch(name.strip())]
    if len(columns) > 1 and table.has("match_name"):
        target = table.index("match_name")
        matched = [row for row in rows if row[target].strip()]
        likeness = {
            index: sum(ratio(row[index].casefold(), row[target].casefold()) for row in matched)
            for index in columns
        }
        least = max(likeness.values()) - _MIN_LEAD * len(matched)
        columns = [index for index in columns if likeness[index] >= least]
    if len(columns) != 1:
        shown = ", ".join(table.header[index] for index in columns)[:300]
        raise UserError(f"{table.where}: which column has the names? Give it as --column: {shown}")
    _logger.warning('%s: the names are read from the column "%s".', table.where, table.header[columns[0]])
    return columns[0]


def ids_in_cell(cell: str, is_known: Callable[[str], bool]) -> list[str]:
    """The known ids that a cell may stand for, once we and a spreadsheet have written it."""
    if is_known(cell):
        return [cell]
    # A spreadsheet takes the zeros from the start of an id.
    padded = map(cell.zfill, range(len(cell) + 1, _MAX_DIGITS_OF_ID + 1)) if cell.isdigit() else ()
    return list(filter(is_known, [_FORMULA_GUARD.sub(r"\1", cell), *padded]))


def _listed_id(cell: str, is_known: Callable[[str], bool], where: str) -> str:
    known = [NIL] if cell == NIL else ids_in_cell(cell, is_known)
    if len(known) != 1:
        raise UserError(
            f"{where} has the {MATCH_ID} {cell!r:.80}, which the linker lacks. Give the list that was "
            "matched against as --kb, and check that the cell has one of its ids, or is empty."
        )
    return known[0]
