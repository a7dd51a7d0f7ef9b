"""Finds the listed names that a mention may stand for. It ranks none of them: the matcher does."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import accumulate, chain
from zlib import crc32

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extract

from spacy_el.gazetteer.name_index import NameIndex, whole_keys
from spacy_el.gazetteer.normalize import KEY_MODULUS, NormalName, Word, normalize
from spacy_el.gazetteer.postings import trigrams_of
from spacy_el.gazetteer.synonyms import Synonyms
from spacy_el.gazetteer.usage import Usage
from spacy_el.gazetteer.vocabulary import Vocabulary
from spacy_el.kb.names import fold
from spacy_el.storage.ragged import Ragged

# How many names each key gives, and each kind of search.
_MAX_BY_KEY, _MAX_BY_OTHER_KEY, _MAX_BY_SEARCH = 12, 4, 8
_MAX_WITH_ONE_KEY, _MAX_READ_BY_KEY = 36, 2000
_MAX_WORDS_OF_PART = 10
# A word takes another's place in a key only if their vectors are this near.
_MIN_COSINE_IN_KEY = 0.65
_MIN_SHARE_OF_LETTERS = 0.75


class Reach(Enum):
    """Which names a mention is compared with. Each reach includes the one before."""

    # Those with its words or letters, or with one word changed.
    KEYS = auto()
    # Those that are longer or shorter spellings of it.
    LETTERS = auto()
    # Those that are nearest in spelling, words or meaning, however far that is.
    NEAREST = auto()


class NameSearch:
    """Searches one index, and gives the numbers of its names."""

    def __init__(self, index: NameIndex, vocabulary: Vocabulary, synonyms: Synonyms, usage: Usage) -> None:
        self.index, self.vocabulary, self._synonyms, self._usage = index, vocabulary, synonyms, usage

    def by_key(self, name: NormalName) -> list[int]:
        """The names with its words or its letters."""
        # Alone, "5" is not "V".
        is_numeral = len(name.words) == 1 and name.words[0].stem.isdigit()
        keys = [name.letters_key] if is_numeral else sorted(whole_keys(name))
        numbers = list(dict.fromkeys(self.index.tables["keys"].names_with(keys, _MAX_READ_BY_KEY)))
        # Sister firms share a key, and the one that is written must not be cut off.
        others = {number: self.index.names[number] for number in numbers[_MAX_WITH_ONE_KEY:]}
        nearest = extract(name.text, others, scorer=ratio, processor=str.lower, limit=_MAX_BY_OTHER_KEY)
        return numbers[:_MAX_WITH_ONE_KEY] + [number for _, _, number in nearest]

    def by_usage(self, name: NormalName) -> list[int]:
        """The names that it begins, and those that it usually stands for."""
        heads, keys = self.index.tables["heads"], self.index.tables["keys"]
        usual = [normalize(title, self.index.language).key for title in self._usage.usual_titles(name)]
        return heads.names_with([name.key], _MAX_BY_OTHER_KEY) + keys.names_with(usual, _MAX_BY_OTHER_KEY)

    def by_changed_word(self, names: Sequence[NormalName]) -> list[list[int]]:
        stand_ins, found = self.stand_ins([word for name in names for word in name.content]), []
        for name in names:
            key, words = name.key, name.content[: name.n_own]
            changed = [
                (key - word.code + other) % KEY_MODULUS
                for word in words
                # A synonym alone is another word, and no name.
                for other in (stand_ins[word] if len(words) > 1 else self.vocabulary.respellings(word))
            ]
            found.append(self.index.tables["keys"].names_with(changed, _MAX_BY_OTHER_KEY)[:_MAX_BY_KEY])
        return found

    def stand_ins(self, words: Iterable[Word]) -> dict[Word, list[int]]:
        """For each, the codes of the words that it may stand for within a name."""
        distinct = list(dict.fromkeys(words))
        return {
            word: [
                *self._synonyms.get(word.code, ()),
                *(code for code, cosine in alike.items() if cosine >= _MIN_COSINE_IN_KEY),
                *self.vocabulary.respellings(word),
            ]
            for word, alike in zip(
                distinct, self.vocabulary.alike([word.folded for word in distinct]), strict=True
            )
        }

    def _within(self, name: NormalName) -> list[int]:
        """The longest names that are a run of its words."""
        n_words, totals = len(name.content), [0, *accumulate(word.code for word in name.content)]
        keys = [
            totals[first + length] - totals[first]
            for length in range(min(n_words - 1, _MAX_WORDS_OF_PART), 0, -1)
            for first in range(n_words - length + 1)
        ]
        return self.index.tables["keys"].names_with(keys, 2)[:_MAX_BY_KEY]

    def by_likeness(self, names: Sequence[NormalName], reach: Reach) -> list[list[int]]:
        """For each, the names within reach that no key finds."""
        if reach is Reach.KEYS:
            return [[] for _ in names]
        tables, weights = self.index.tables, list(map(self._word_weights, names))
        codes = np.fromiter(chain.from_iterable(weights), np.uint64)
        by_words = tables["words"].most_alike(
            Ragged.from_lengths(codes, list(map(len, weights))),
            _MAX_BY_SEARCH,
            np.array([weight for of_name in weights for weight in of_name.values()]),
        )
        by_trigrams = tables["trigrams"].most_alike(
            trigrams_of([name.spaced for name in names]), _MAX_BY_SEARCH
        )
        found = [
            by_words[place] + by_trigrams[place] + self._within(name) + self._spelt_out(name)
            for place, name in enumerate(names)
        ]
        if reach is Reach.NEAREST:
            return found
        return [
            [number for number in dict.fromkeys(numbers) if self._shares_letters(name, number)]
            for name, numbers in zip(names, found, strict=True)
        ]

    def _shares_letters(self, name: NormalName, number: int) -> bool:
        """The listed name may shorten the mention's words, as "Acme Intl" does, but must not lack any."""
        listed = self.index.names[number]
        if _has_letters(fold(listed), name):
            return True
        return listed.count(" ") + 1 >= len(name.content) and _has_letters(
            name.spaced, normalize(listed, self.index.language)
        )

    def _word_weights(self, name: NormalName) -> dict[int, float]:
        """By code: its words and their synonyms count in full, and words of a like meaning less."""
        weights: dict[int, float] = {}
        alike = self.vocabulary.alike([word.folded for word in name.content])
        for word, cosines in zip(name.content, alike, strict=True):
            weights |= cosines | dict.fromkeys(self._synonyms.get(word.code, ()), 1.0)
        return weights | {word.code: 1.0 for word in name.content}

    def _spelt_out(self, name: NormalName) -> list[int]:
        """The names whose initials it is."""
        initials = [crc32(name.letters.encode())] if name.text.isupper() else []
        return self.index.tables["initials"].names_with(initials, _MAX_BY_OTHER_KEY)


def _has_letters(folded: str, name: NormalName) -> bool:
    letters = name.spaced.replace(" ", "")
    return LCSseq.similarity(letters, folded) >= _MIN_SHARE_OF_LETTERS * len(letters)
