"""General alias tables: YAGO's "means", p(e|m) files, and knowledge bases of our own."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.build import build_kb
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold
from spacy_el.kb.records import NIL, Alias, AliasSource, Entity
from spacy_el.kb.titles import key_of_title, unescape
from spacy_el.readers.pprforned import is_pprforned
from spacy_el.readers.text_files import csv_unquoted, place, tab_rows, unquoted

_MAX_COUNT = 2**31 - 1
# Counts are whole numbers, and the few uses of a rare name would round its probabilities to ties.
_MIN_TOTAL = 100


def open_alias_table(path: Path | str, *, names: Collection[str] | None = None) -> KnowledgeBase:
    """The content tells the format. With `names`, only the rows of a file for those names are kept."""
    path = Path(path)
    if path.is_dir():
        return KnowledgeBase.open(path)
    if is_pprforned(path):
        raise UserError(
            f"{path} lists candidates per mention, so it is no general alias table. "
            "Give YAGO means, a p(e|m) file or a knowledge base."
        )
    wanted = None if names is None else {fold(name) for name in names}
    # The whole of a big table is read twice rather than held as Python objects.
    kept = None if wanted is None else list(read_aliases(path, lambda name: fold(name) in wanted))
    link_counts: Counter[str] = Counter()
    for alias in read_aliases(path) if kept is None else kept:
        link_counts[alias.entity] += alias.n_uses
    entities = (Entity(key, min(count, _MAX_COUNT)) for key, count in link_counts.items())
    return build_kb(entities, read_aliases(path) if kept is None else kept)


def read_aliases(path: Path, wants: Callable[[str], bool] = bool) -> Iterator[Alias]:
    """Stream the rows of YAGO means or of a p(e|m) file whose name `wants` accepts."""
    has_counts = None
    for number, row in tab_rows(path):
        if has_counts is None:
            has_counts = len(row) > 2
        if not (len(row) >= 2 if has_counts else len(row) == 2):
            raise UserError(
                f"{place(path, number)} has {len(row)} tab-separated column(s). YAGO means has "
                '"name" TAB Entity, and p(e|m) has name TAB total TAB id,probability,Title TAB ... '
                "Correct the line, or check the path."
            )
        name = row[0] if has_counts else unescape(unquoted(row[0]))
        if wants(name):
            senses = _counted_senses(row, place(path, number)) if has_counts else [(row[1], 0)]
            for title, count in senses:
                if (key := key_of_title(title)) not in (NIL, ""):
                    yield Alias(name, key, count, AliasSource.LIST)
    if has_counts is None:
        raise UserError(f"{path} is empty, so it is no alias table. Check the path.")


def _counted_senses(row: list[str], where: str) -> Iterator[tuple[str, int]]:
    cell = row[1]
    try:
        total = min(max(int(cell.removesuffix(".0")), _MIN_TOTAL), _MAX_COUNT)
        senses = []
        for cell in row[2:]:
            # A spreadsheet quotes these cells for their commas.
            _, weight, title = csv_unquoted(cell).split(",", 2)
            if not (math.isfinite(value := float(weight)) and value >= 0):
                raise ValueError(weight)
            senses.append((title, value))
    except ValueError:
        raise UserError(
            f"{where}: cannot read {cell[:60]!r}. A p(e|m) row is a name, a whole number, and cells of "
            "id,probability,Title, with tabs between them. Correct the line."
        ) from None
    # Some files give counts in place of probabilities. Then one is above 1, or several are 1.
    values = [value for _, value in senses]
    are_counts = max(values, default=0) > 1.5 or values.count(1) > 1
    for title, value in senses:
        yield title, min(max(round(value if are_counts else value * total), 1), _MAX_COUNT)
