"""Finds the runs of words that spell a listed name, or a form of it, whatever they mean in their text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from spacy_el.gazetteer.name_index import MAX_WORDS_OF_HEAD
from spacy_el.gazetteer.normalize import KEY_MODULUS, MAX_WORDS, Case, Word, ending_of, is_legal_form
from spacy_el.gazetteer.search import NameSearch

# The most words that are joined to compare their letters, and that stand on either side of a changed word.
_MAX_JOINED_WORDS, _REACH_OF_CHANGE = 5, 2
# The first words of more names than this are no short form.
_MAX_NAMES_OF_HEAD = 4
_CONJUNCTIONS = ("and", "or")
_MAX_CONJUNCTS, _MAX_LEGAL_FORMS = 3, 4


class Run(NamedTuple):
    """The words `first` to `last` are a name, if those from `shared` to `end` are added.

    Words are shared in a coordination: "breast" shares "cancer" in "breast and ovarian cancer".
    """

    first: int
    last: int
    shared: int = 0
    end: int = -1

    @property
    def is_one_word(self) -> bool:
        return self.first == self.last and self.end < 0


def find_runs(searches: Sequence[NameSearch], words: Sequence[Word]) -> set[Run]:
    """Runs may overlap. The time is linear in the text, for any list."""
    codes = np.array([word.code for word in words], np.uint64)
    spans = {
        span
        for search in searches
        for span in (*_by_words(search, words, codes), *_by_letters(search, words))
    }
    runs = {Run(first, last) for first, last in spans}
    for first, last in spans:
        runs.update(Run(first, end) for end in _legal_forms(words, last))
        runs.update(_conjuncts(searches, words, first, last))
    return runs


def _by_words(search: NameSearch, words: Sequence[Word], codes: np.ndarray) -> Iterator[tuple[int, int]]:
    """The runs that have the key of a name or of its first words, as they stand or with one word changed."""
    tables, places = search.index.tables, np.flatnonzero(codes)
    content, totals = (
        [words[place] for place in places.tolist()],
        np.append(np.uint64(0), codes[places].cumsum()),
    )
    is_listed = tables["words"].counts(codes[places]) > 0
    # A run ends before the next word that no name has.
    numbers, unlisted = np.arange(len(places)), np.append(np.flatnonzero(~is_listed), len(places))
    lengths = np.minimum(unlisted[unlisted.searchsorted(numbers)] - numbers, MAX_WORDS)
    firsts = numbers.repeat(lengths)
    lasts = firsts + np.arange(len(firsts)) - (lengths.cumsum() - lengths).repeat(lengths)
    keys = totals[lasts + 1] - totals[firsts]
    is_found = tables["keys"].counts(keys) > 0

    n_lowercase = np.cumsum([0, *(word.case < Case.CAPITALISED for word in content)])
    may_be_head = (n_lowercase[lasts + 1] == n_lowercase[firsts]) & (lasts - firsts < MAX_WORDS_OF_HEAD)
    n_names = tables["heads"].counts(keys[may_be_head])
    is_found[may_be_head] |= (n_names > 0) & (n_names <= _MAX_NAMES_OF_HEAD)
    yield from zip(places[firsts[is_found]].tolist(), places[lasts[is_found]].tolist(), strict=True)

    stand_ins = search.stand_ins(content)
    changes = [(at, code) for at, word in enumerate(content) for code in stand_ins[word]]
    if changes:
        changed, others = np.array(changes, np.int64).T
        before, after = np.divmod(np.arange((_REACH_OF_CHANGE + 1) ** 2), _REACH_OF_CHANGE + 1)
        firsts, lasts = (
            (changed[:, None] - before).clip(0),
            (changed[:, None] + after).clip(max=len(places) - 1),
        )
        gains = others.astype(np.uint64) - codes[places[changed]]
        keys = totals[lasts + 1] - totals[firsts] + gains[:, None]
        # A synonym alone is another word, and no name. Most runs have a second word that no name has.
        is_respelled = np.array([bool(search.vocabulary.respellings(word)) for word in content])
        n_unlisted = np.append(0, (~is_listed).cumsum())
        is_found = n_unlisted[lasts + 1] - n_unlisted[firsts] == ~is_listed[changed, None]
        is_found &= (firsts < lasts) | is_respelled[changed, None]
        is_found[is_found] = tables["keys"].counts(keys[is_found]) > 0
        yield from zip(places[firsts[is_found]].tolist(), places[lasts[is_found]].tolist(), strict=True)


def _by_letters(search: NameSearch, words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    """The runs that have a name's letters, however they are spaced."""
    letters, endings = [word.folded.encode() for word in words], [ending_of(word).encode() for word in words]
    # For each first word, the checksum of the words before the last.
    checksums = [0] * len(words)
    for extra in range(min(_MAX_JOINED_WORDS, len(words))):
        keys = np.array(list(map(crc32, endings[extra:], checksums)), np.uint64)
        for first in np.flatnonzero(search.index.tables["keys"].counts(keys)).tolist():
            yield first, first + extra
        checksums = list(map(crc32, letters[extra:], checksums))


def _legal_forms(words: Sequence[Word], last: int) -> Iterator[int]:
    """The ends of the legal forms that follow a word, as in "Boeing Co., Ltd."."""
    for end in range(last + 1, min(last + 1 + _MAX_LEGAL_FORMS, len(words))):
        if is_legal_form(words[end]):
            yield end
        elif words[end].folded != "and":
            return


def _conjuncts(searches: Sequence[NameSearch], words: Sequence[Word], first: int, last: int) -> Iterator[Run]:
    """The words that are coordinated with the first or the last of a run, and make a name with the rest."""
    if first == last:
        return
    key = sum(word.code for word in words[first : last + 1])
    sides = (
        (range(first - 1, max(first - 2 - _MAX_CONJUNCTS, -1), -1), first, (first + 1, last)),
        (range(last + 1, min(last + 2 + _MAX_CONJUNCTS, len(words))), last, (first, last - 1)),
    )
    for places, replaced, shared in sides:
        # Before the run, the conjunction comes last. After it, the conjunction comes before the last word.
        conjunctions = [place for place in places if words[place].folded in _CONJUNCTIONS]
        if not conjunctions or (replaced == first and conjunctions[0] != first - 1):
            continue
        reached = places if replaced == first else range(last + 1, min(conjunctions[0] + 2, len(words)))
        for place in (place for place in reached if place not in conjunctions):
            # After the run, any word might follow "and". Only a letter or a number is clearly of its kind.
            if replaced == last and not (len(words[place].folded) == 1 or words[place].stem.isdigit()):
                break
            changed = [(key - words[replaced].code + words[place].code) % KEY_MODULUS]
            is_listed = any(search.index.tables["keys"].names_with(changed, 1) for search in searches)
            if not (words[place].code and is_listed):
                break
            yield Run(place, place, *shared)
