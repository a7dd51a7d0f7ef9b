"""The words of one index, searched by their spelling and by their meaning."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from spacy_el.gazetteer.name_index import NameIndex
from spacy_el.gazetteer.normalize import CACHE_SIZE, Case, Word, normalize, without_prefixes, word_of
from spacy_el.gazetteer.word_space import MAX_RARITY_OF_KNOWN_WORD, WordSpace

_MIN_LETTERS_OF_TYPO, _LETTERS_PER_TYPO, _MAX_TYPOS = 6, 5, 2
_N_ALIKE, _MIN_COSINE = 4, 0.45
# Only so many of the commonest words are searched by meaning, which keeps its cost the same for any list.
_MAX_WORDS_WITH_MEANING = 10_000
_N_SAMPLED_NAMES = 500


class Vocabulary:
    """What it remembers depends on no text, and threads may share it."""

    def __init__(self, index: NameIndex, space: WordSpace) -> None:
        self._index, self._space = index, space
        self.respellings = lru_cache(CACHE_SIZE)(self._respellings)
        self._alike: dict[str, dict[int, float]] = {}

    @cached_property
    def sentence_cases(self) -> list[bool]:
        """For some of its names of several words, whether the first has a capital and the last has none."""
        index = self._index
        sample = range(0, len(index), len(index) // _N_SAMPLED_NAMES + 1)
        names = (normalize(index.names[number], index.language) for number in sample)
        cases = ([word.case for word in name.content[: name.n_own] if word.case] for name in names)
        return [of_name[0] > of_name[-1] == Case.LOWER for of_name in cases if len(of_name) > 1]

    def _respellings(self, word: Word) -> list[int]:
        """The codes of the words that it may be a misspelling or another form of."""
        folded, found = word.folded, without_prefixes(word.folded)
        is_rare = self._space.rarity(folded) > MAX_RARITY_OF_KNOWN_WORD and folded.isalpha()
        if is_rare and len(folded) >= _MIN_LETTERS_OF_TYPO and word.case != Case.INNER_CAPITALS:
            reach = min(len(folded) // _LETTERS_PER_TYPO, _MAX_TYPOS)
            near = extract(
                folded, self._by_start.get(folded[:2], ()), scorer=OSA.distance, score_cutoff=reach
            )
            found += [other for other, _, _ in near[:2]]
        codes = dict.fromkeys(word_of(other, self._index.language).code for other in found)
        return [code for code in codes if code not in (0, word.code)]

    def alike(self, words: Sequence[str]) -> list[dict[int, float]]:
        """For each folded word, the cosines of those that are nearest in meaning, by their codes."""
        if len(self._alike) > CACHE_SIZE:
            self._alike = {}
        known = self._alike
        new = {word: dict[int, float]() for word in words if word not in known}
        if self._index.has_meaning and (wanted := list(filter(self._has_vector, new))):
            codes, vectors = self._with_vectors
            cosines = self._space.vectors(wanted) @ vectors.T
            rows, places = np.nonzero(cosines >= _MIN_COSINE)
            for cosine, row, place in sorted(zip(-cosines[rows, places], rows, places, strict=True)):
                found = new[wanted[row]]
                if len(found) < _N_ALIKE and codes[place] != word_of(wanted[row], self._index.language).code:
                    found.setdefault(codes[place], -float(cosine))
        known |= new
        return [known[word] for word in words]

    def _has_vector(self, folded: str) -> bool:
        """The vector of a word of several pieces tells little more than its spelling does."""
        return len(folded) > 2 and folded.isalpha() and self._space.rarity(folded) <= MAX_RARITY_OF_KNOWN_WORD

    @cached_property
    def _with_vectors(self) -> tuple[list[int], np.ndarray]:
        words = list(filter(self._has_vector, islice(self._index.vocabulary, _MAX_WORDS_WITH_MEANING)))
        return [word_of(word, self._index.language).code for word in words], self._space.vectors(words)

    @cached_property
    def _by_start(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for word in self._index.vocabulary:
            found.setdefault(word[:2], []).append(word)
        return found
