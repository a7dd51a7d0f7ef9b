"""The runs of words in a passage that spell a listed name, or a form of it, whatever they mean there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spacy_el.gazetteer.name_index import NameIndex
from spacy_el.gazetteer.name_keys import FUNCTION_WORDS, american, name_key, root, stem
from spacy_el.gazetteer.name_search import NameSearch
from spacy_el.gazetteer.name_words import content_words
from spacy_el.kb.names import fold
from spacy_el.text.passages import Passage

_MAX_WORDS, _MAX_LETTERS = 12, 100
_FUNCTION_STEMS = set(map(stem, FUNCTION_WORDS))
_POSSESSIVES = {"'s", "’s", "'S", "’S"}
_STOPS = frozenset(',.;:!?()[]{}"“”')
# Shorter stems are the same by chance: "care" and "car".
_LEAST_DISTINCT_STEM = 6


@dataclass(frozen=True)
class Spot:
    """The words `first` to `last`, which fold to `written`, stand for the folded `name` of `rows`."""

    first: int
    last: int
    written: str
    name: str
    rows: np.ndarray


def find_spots(search: NameSearch, passage: Passage, words: Sequence[str]) -> Iterator[Spot]:
    """They may overlap. The time is linear in the passage's length, and all but independent of the list's."""
    keys = np.array([_key_of_word(word[:_MAX_LETTERS]) for word in words], np.uint64)
    blocks, places = passage.follows_break().cumsum(), np.flatnonzero(keys)
    runs = {run for index in search.indexes for run in _runs(index, keys[places])}
    for start, end, is_reworded, key in sorted(runs):
        first, last = int(places[start]), int(places[end])
        if blocks[first] != blocks[last] or last - first >= 2 * _MAX_WORDS:
            continue
        text = passage.document.name_at(passage.word_starts[first], passage.word_ends[last])
        written, listed = fold(text), dict(search.with_key(key))
        if not _STOPS.isdisjoint(words[first:last]):
            # "Washington, D.C." is one name, and "cancer, ovarian" the middle of a list.
            is_name = not (words[first].islower() or words[last].islower()) and "(" not in text
            listed = {written: listed[written]} if is_name and written in listed else {}
        elif is_reworded and not words[last].islower():
            continue
        likeness, name = max(((_likeness(written, name), name) for name in listed), default=(0, ""))
        if likeness:
            yield Spot(first, last, written, name, listed[name])


@lru_cache(2**17)
def _key_of_word(word: str) -> int:
    return name_key(fold(word)) if word not in _POSSESSIVES and any(map(str.isalnum, word)) else 0


def _runs(index: NameIndex, keys: np.ndarray) -> Iterator[tuple[int, int, bool, int]]:
    """(first word, last word, whether one is replaced by a synonym, key) of the runs with a name's key."""
    totals = np.append(np.uint64(0), keys.cumsum())
    swaps = [(at, other) for at, key in enumerate(keys.tolist()) for other in index.synonyms.get(key, ())]
    swapped = np.array([at for at, _ in swaps], np.int64)
    changes = np.array([other for _, other in swaps], np.uint64) - keys[swapped]
    plain = np.arange(len(keys))
    kinds = [(plain, plain + extra, np.zeros_like(keys)) for extra in range(_MAX_WORDS)]
    # A synonym is tried in names of two words only.
    kinds += [(swapped - 1, swapped, changes), (swapped, swapped + 1, changes)]
    firsts, lasts, changes = map(np.concatenate, zip(*kinds, strict=True))
    inside = (firsts >= 0) & (lasts < len(keys))
    firsts, lasts, changes = firsts[inside], lasts[inside], changes[inside]
    sums = totals[lasts + 1] - totals[firsts] + changes
    found = index.has_keys(sums)
    return zip(*(column[found].tolist() for column in (firsts, lasts, changes != 0, sums)), strict=True)


def _likeness(written: str, name: str) -> int:
    """How near two spellings with one key are. 0 is too far."""
    if written == name:
        return 4
    stems, listed = (list(map(stem, text.split())) for text in (written, name))
    if (n_words := len(content_words(name))) == 1:
        one, other = american(written), american(name)
        is_form = one in (other, f"{other}s", f"{other}es", f"{other[:-1]}ies") or other == f"{one}s"
        return stems == listed and (is_form or len(stems[0]) >= _LEAST_DISTINCT_STEM)
    # "cataract and cortical" is no "cortical cataract".
    if "and" in stems and "and" not in listed:
        return 0
    if set(stems) - _FUNCTION_STEMS == set(listed) - _FUNCTION_STEMS:
        return 2 + (stems == listed)
    # Among more words, other forms in another order are chance: "ovarian cancer families".
    return n_words == 2 or list(map(root, written.split())) == list(map(root, name.split()))
