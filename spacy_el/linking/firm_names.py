"""Mends two ways in which firms' names defeat the mention head: "Procter and Gamble", and "3M"."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.kind_codes import kind_numbers
from spacy_el.gazetteer.normalize import LEGAL_FORMS
from spacy_el.kb.names import fold
from spacy_el.model.kinds import KINDS
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage

_CONJUNCTIONS = {" and ": " & ", " & ": " and "}
_FIRMS = [KINDS.index("company"), KINDS.index("band")]
# A digit beside a letter, in a word that is no sum of money and no part of a number.
_WITH_DIGIT = re.compile(r"(?<![\w$€£¥.,/-])(?:\d{1,2}-?[A-Za-z]+|[A-Z]\d{1,2})(?![\w-])")
_QUANTITY = re.compile(r"\d+[KMB]")
# The mention head has seen few such names, and seldom gives one even odds.
_MIN_NAME_PROBABILITY = 0.2
_MIN_USES = 3


def with_other_conjunction(catalog: Catalog, text: str) -> str:
    """The name with "&" for "and", or the reverse, if some title has it so. Otherwise it stays."""
    for written, other in _CONJUNCTIONS.items():
        if written in text:
            rows = catalog.senses(fold(form := text.replace(written, other))).rows
            if any(other in catalog.title(row) for row in rows.tolist()):
                return form
    return text


def without_legal_form(catalog: Catalog, text: str) -> str:
    """An unknown name such as "MICROSOFT CORP" loses its legal form, if the rest usually means a firm."""
    rest, _, form = text.rpartition(" ")
    if fold(form).replace(" ", "") in LEGAL_FORMS and not catalog.knows(fold(text)):
        return bare if _usual_firm(catalog, bare := rest.rstrip(", &"), min_uses=0) else text
    return text


def with_firm_names(
    catalog: Catalog, passage: Passage, tagged: Sequence[Mention], name_probabilities: np.ndarray
) -> list[Mention]:
    """`tagged` are in the order of the text, and so is the result. name_probabilities: (n_words,)"""
    mentions = list(tagged)
    spans = [*_pairs(catalog, passage, tagged), *_with_digits(catalog, passage, name_probabilities)]
    for first, last in spans:
        firm = passage.mention(first, last)
        others = [other for other in mentions if other.start < firm.start or other.end > firm.end]
        is_crossed = any(other.start < firm.end and firm.start < other.end for other in others)
        is_broken = passage.follows_break[first + 1 : last + 1].any()
        if passage.is_free(first, last) and not is_crossed and not is_broken:
            mentions = sorted([*others, firm], key=lambda mention: mention.start)
    return mentions


def _pairs(catalog: Catalog, passage: Passage, tagged: Sequence[Mention]) -> Iterator[tuple[int, int]]:
    """The first and the last word of two names that together are a firm's or a band's."""
    text = passage.document.words.plain
    for left, right in pairwise(tagged):
        if text[left.end : right.start] in _CONJUNCTIONS:
            # Folding drops the "&", and "Morgan and Stanley" are not Morgan Stanley.
            forms = [f"{left.text}{conjunction}{right.text}" for conjunction in _CONJUNCTIONS]
            rows = (row for form in forms for row in _usual_firm(catalog, form, min_uses=0))
            if any(fold(catalog.title(row).replace(" & ", " and ")) == fold(forms[0]) for row in rows):
                yield passage.words_of(left)[0], passage.words_of(right)[1]


def _with_digits(catalog: Catalog, passage: Passage, probabilities: np.ndarray) -> Iterator[tuple[int, int]]:
    starts, ends = passage.word_starts, passage.word_ends
    for found in _WITH_DIGIT.finditer(passage.document.words.plain, starts[0], ends[-1]):
        first, last = int(starts.searchsorted(found.start())), int(ends.searchsorted(found.end()))
        if not (first <= last and starts[first] == found.start() and ends[last] == found.end()):
            continue
        # In "3M people" the letter may look like a name, so the number must do so too.
        of_words = probabilities[first : last + 1]
        if (of_words.min() if _QUANTITY.fullmatch(found[0]) else of_words.mean()) >= _MIN_NAME_PROBABILITY:
            rows = _usual_firm(catalog, found[0], _MIN_USES)
            # In its own case, since "3m" is three metres.
            if any(catalog.title(row).startswith(found[0]) for row in rows):
                yield first, last


def _usual_firm(catalog: Catalog, name: str, min_uses: int) -> list[int]:
    """The name's commonest sense, if that is a firm or a band that may be linked."""
    senses = catalog.senses(fold(name))
    if not len(rows := senses.rows[:1]) or senses.counts[0] < min_uses:
        return []
    return rows[np.isin(kind_numbers(catalog.stored_kinds(rows)), _FIRMS) & catalog.usable(rows)].tolist()
