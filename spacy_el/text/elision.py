"""Elided articles and prepositions before a name: "d'Airbus", "dell'Umbria"."""

import re
from collections.abc import Callable, Iterable, Iterator

from spacy_el.kb.names import fold
from spacy_el.text.markup import ELIDED
from spacy_el.text.passages import Passage

# How often a folded name is used.
Uses = Callable[[str], int]
_BEFORE_A_SENTENCE = re.compile(r"[^\w,]")


def mend_elisions(
    passage: Passage, spans: Iterable[tuple[int, int]], uses: Uses
) -> Iterator[tuple[int, int]]:
    """The first and last words of names that were detected, in order. They stay apart."""
    stop = 0
    for first, last in spans:
        if (start := start_of_name(passage, first, last, uses)) is not None:
            yield max(start, stop), last
            stop = last + 1


def start_of_name(passage: Passage, first: int, last: int, uses: Uses) -> int | None:
    """Its first word, or None if only an elided word's capital made it look like a name: "C'est".

    That word belongs to it if the capital is its own, or if the name is used more often with it: "L'Oréal".
    """
    words = passage.word_texts
    if first and ELIDED.fullmatch(words[first - 1]) and not passage.is_taken[first - 1]:
        first -= 1
    elif not ELIDED.fullmatch(words[first]):
        return first
    if first == last:
        return None
    has_capital = words[first][0].isupper()
    opens_sentence = first == 0 or passage.follows_break[first] or _BEFORE_A_SENTENCE.match(words[first - 1])
    full, bare = passage.text_of(first, last), passage.text_of(first + 1, last)
    if (has_capital and not (opens_sentence or full.isupper())) or uses(fold(full)) > uses(fold(bare)):
        return first
    return None if has_capital and bare.islower() else first + 1
