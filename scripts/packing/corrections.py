"""Applies the model-labelled tables beside this file to the starter's entities."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spacy_el.catalog.kind_codes import kind_numbers, sure_code
from spacy_el.errors import UserError
from spacy_el.gazetteer.normalize import LEGAL_FORMS
from spacy_el.kb.build import extend_kb
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold, without_qualifier
from spacy_el.kb.records import NO_ENTITY, Alias
from spacy_el.model.kinds import KINDS

KINDS_PATH = Path(__file__).with_name("corrected_kinds.tsv")
NAMES_PATH = Path(__file__).with_name("news_names.tsv")
# Enough to beat a stray link, and too few to overrule a name's usual sense.
USES_OF_NEWS_NAME = 5


def read_pairs(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line and not line.startswith("#"):
            if len(cells := line.split("\t")) != 2:
                raise UserError(f"{path}, line {number}: give two cells, with a tab between them.")
            yield cells[0], cells[1]


def with_news_names(kb: KnowledgeBase) -> KnowledgeBase:
    return extend_kb(kb, [], [Alias(name, key, USES_OF_NEWS_NAME) for name, key in read_pairs(NAMES_PATH)])


def corrected_kinds(kb: KnowledgeBase, codes: np.ndarray) -> np.ndarray:
    """The classifier reads no case, and takes much that is linked in a business context for a firm."""
    codes = codes.copy()
    for row in np.flatnonzero(kind_numbers(codes) == KINDS.index("company")).tolist():
        if is_common_noun(kb.title(row)):
            codes[row] = sure_code("other")
    for key, kind in read_pairs(KINDS_PATH):
        if (row := kb.row(key)) != NO_ENTITY:
            codes[row] = sure_code(kind)
    return codes


def is_common_noun(title: str) -> bool:
    """Wikipedia gives a capital to a name's last word, but not to that of "Exchange-traded fund"."""
    *others, last = without_qualifier(title).split()
    is_list = title.startswith("List of ")
    return is_list or (bool(others) and last.isalpha() and last.islower() and fold(last) not in LEGAL_FORMS)
