"""Finds the listed names that a mention may stand for. It ranks none of them: the matcher does."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from zlib import crc32

import numpy as np

from spacy_el.gazetteer.name_index import NameIndex, whole_keys
from spacy_el.gazetteer.normalize import KEY_MODULUS, NormalName, Word, normalize
from spacy_el.gazetteer.postings import trigrams_of
from spacy_el.gazetteer.synonyms import Synonyms
from spacy_el.gazetteer.usage import Usage
from spacy_el.gazetteer.vocabulary import Vocabulary

# How many names each key gives, and each kind of search.
_MAX_BY_KEY, _MAX_BY_OTHER_KEY, _MAX_BY_SEARCH = 12, 4, 12
_MAX_WORDS_OF_PART = 10
# A word takes another's place in a key only if their vectors are this near.
_MIN_COSINE_IN_KEY = 0.65


class NameSearch:
    """Searches one index, and gives the numbers of its names."""

    def __init__(self, index: NameIndex, vocabulary: Vocabulary, synonyms: Synonyms, usage: Usage) -> None:
        self.index, self.vocabulary, self._synonyms, self._usage = index, vocabulary, synonyms, usage

    def by_key(self, name: NormalName) -> list[int]:
        """The names with its words or its letters."""
        # Alone, "5" is not "V".
        is_numeral = len(name.words) == 1 and name.words[0].stem.isdigit()
        keys = [name.letters_key] if is_numeral else sorted(whole_keys(name))
        return self.index.tables["keys"].names_with(keys, _MAX_BY_KEY)

    def by_usage(self, name: NormalName) -> list[int]:
        """The names that it begins, and those that it usually stands for."""
        tables, language = self.index.tables, self.index.language
        found = tables["heads"].names_with([name.key], _MAX_BY_OTHER_KEY)
        if usual := [normalize(title, language).key for title in self._usage.usual_titles(name)]:
            found += tables["keys"].names_with(usual, _MAX_BY_OTHER_KEY)
        return found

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
            for length in range(min(n_words - 1, _MAX_WORDS_OF_PART), 1, -1)
            for first in range(n_words - length + 1)
        ]
        return self.index.tables["keys"].names_with(keys, 2)[:_MAX_BY_SEARCH] if keys else []

    def by_likeness(self, names: Sequence[NormalName]) -> list[list[int]]:
        """For each, the names that are nearest in their spelling, their words or their meaning."""
        tables, trigrams, found = self.index.tables, trigrams_of([name.spaced for name in names]), []
        for place, name in enumerate(names):
            weights: dict[int, float] = {}
            for word, alike in zip(
                name.content, self.vocabulary.alike([w.folded for w in name.content]), strict=True
            ):
                weights |= alike
                weights |= dict.fromkeys(self._synonyms.get(word.code, ()), 1.0)
            weights |= {word.code: 1.0 for word in name.content}
            codes = np.array(list(weights), np.uint64)
            numbers = tables["words"].most_alike(codes, _MAX_BY_SEARCH, np.array(list(weights.values())))
            numbers += tables["trigrams"].most_alike(trigrams[place], _MAX_BY_SEARCH)
            numbers += self._within(name)
            if name.text.isupper():
                numbers += tables["initials"].names_with([crc32(name.letters.encode())], _MAX_BY_OTHER_KEY)
            found.append(numbers)
        return found
