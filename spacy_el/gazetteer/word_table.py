"""What is known of single words, and the ways in which one is like another."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from rapidfuzz.distance import OSA, LCSseq, Prefix
from rapidfuzz.process import cpdist

from spacy_el.gazetteer.knowledge import ListKnowledge
from spacy_el.gazetteer.normalize import Case, Word, without_prefixes
from spacy_el.gazetteer.word_space import MAX_RARITY_OF_KNOWN_WORD

# A word's frequency in the list is smoothed with so many names of ordinary text, for a short list's sake.
_N_ORDINARY_NAMES = 300
_LETTERS_PER_TYPO, _MAX_LETTERS_OF_SHORT_FORM, _MAX_LETTERS_OF_ENDING = 5, 3, 2
_LETTERS_PER_LOOKALIKE = 4
_MIN_LOWERCASE_OF_WORD, _MAX_LOWERCASE_OF_NAME = 0.1, 0.3
_CONSONANTS = frozenset("bcdfghjklmnpqrstvwxz")
# No inflection adds a vowel to these endings, or takes it away: "pine" and "pines" are no "pin".
_CLOSED_ENDING = re.compile(r"(?:[bdgklnprtw]|(?<!u)m|gue)s?$")
# These are nearly alike, and mean opposite things.
_PREFIX = re.compile("(hyper)|(hypo)|(micro)|(macro)|(inter)|(intra)|(endo)|(exo)|(ecto)|(homo)|(hetero)")
# Words are unrelated up to these similarities.
_CHANCE_SPELLING, _CHANCE_COSINE = 0.4, 0.15


class Likeness(IntEnum):
    """The ways in which a word is like another. Up to VARIANT, each holds wherever the one before does."""

    SAME, PLURAL, STEM, ROOT, SYNONYM, VARIANT, SPELLING, BEGINNING, MEANING = range(9)


def numbered(items: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """A number for each item, and the distinct items in that order."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64), list(numbers)


class WordTable:
    """Each array has an entry for each of some distinct words."""

    def __init__(self, words: Sequence[Word], knowledge: ListKnowledge) -> None:
        self.knowledge = knowledge
        folded, stems, codes, cases = zip(*words, strict=True)
        self.folded, self.code = np.array(folded, object), np.array(codes, np.uint64)
        self.case, self.length = np.array(cases), np.array(list(map(len, folded)))
        self.folded_id, self.stem_id = numbered(folded)[0], numbered(stems)[0]
        self.is_alphabetic = np.array(list(map(str.isalpha, folded)))
        self.has_vowel = np.array([not _CONSONANTS.issuperset(word[1:]) for word in folded])
        self.ends_in_s = np.array([word[-1] == "s" for word in folded])
        self.ends_in_sis = np.array([word.endswith("sis") for word in folded])
        self.is_closed = np.array([bool(_CLOSED_ENDING.search(word[-4:])) for word in folded])
        self.is_number = np.array([stem[:1].isdigit() for stem in stems])
        self.rarity = np.array(list(map(knowledge.space.rarity, folded)))
        self.is_known = self.rarity <= MAX_RARITY_OF_KNOWN_WORD
        self.is_real = self.is_known | np.array(list(map(knowledge.usage.real_words.__contains__, folded)))
        self.prefix = np.array([found.lastindex if found else 0 for found in map(_PREFIX.match, folded)])
        self.usage = knowledge.usage.of_words(folded)
        self.is_proper = (
            (self.case > Case.LOWER) & (self.usage.lowercase < _MAX_LOWERCASE_OF_NAME) & ~self.is_number
        )
        is_in_lowercase = self.usage.lowercase > _MIN_LOWERCASE_OF_WORD
        self.is_everyday = is_in_lowercase if knowledge.usage.words else self.is_known
        self.vectors = knowledge.space.vectors(folded)
        self.n_names = knowledge.counts("words", self.code)
        # By Zipf's law, from the rank that the rarity stands for.
        ordinary_share = 2e-4 / (self.rarity.clip(0.2) ** 2 - 0.035)
        n_ordinary = _N_ORDINARY_NAMES * ordinary_share
        self.weight = -np.log((self.n_names + n_ordinary) / (knowledge.n_names + _N_ORDINARY_NAMES + 1)) / 8

    def _forms(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whether each pair of its words is one word, its plural, its inflection, and of one root."""
        is_inflected, has_same_root = (
            self.stem_id[ours] == self.stem_id[theirs],
            self.code[ours] == self.code[theirs],
        )
        for place in np.flatnonzero(self.case[ours] == Case.NONE).tolist():
            is_inflected[place] |= self.folded[theirs[place]] in without_prefixes(self.folded[ours[place]])
        is_plural = is_inflected & (self.ends_in_s[ours] != self.ends_in_s[theirs])
        if self.knowledge.usage.words:
            # "Synapsis" and "synapse" share a plural, and are two words.
            is_other_noun = is_plural & (self.ends_in_sis[ours] | self.ends_in_sis[theirs])
            adds_vowel = is_inflected & (self.is_closed[ours] != self.is_closed[theirs])
            adds_vowel &= self.is_known[ours] & self.is_known[theirs]
            is_other_noun |= adds_vowel
            is_plural, is_inflected = is_plural & ~is_other_noun, is_inflected & ~is_other_noun
            has_same_root &= ~adds_vowel
            # English inflects a proper name only with an s, so "Nigeria" is no form of "Niger".
            is_proper = self.is_proper[ours] & self.is_proper[theirs]
            is_inflected &= ~is_proper
            has_same_root &= ~(is_proper & self.is_real[ours] & self.is_real[theirs])
        return self.folded_id[ours] == self.folded_id[theirs], is_plural, is_inflected, has_same_root

    def likeness(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(len(Likeness), n) for n pairs of its words, and (n,) whether they only look alike."""
        texts = self.folded[ours], self.folded[theirs]
        shorter, longer = np.sort([self.length[ours], self.length[theirs]], axis=0)
        distance, n_leading = cpdist(*texts, scorer=OSA.distance), cpdist(*texts, scorer=Prefix.similarity)
        is_alphabetic = self.is_alphabetic[ours] & self.is_alphabetic[theirs]
        # "Iceland" is no misspelling of "Ireland", nor "methanol" of "ethanol".
        prefixes = self.prefix[ours], self.prefix[theirs]
        is_opposed = (prefixes[0] != prefixes[1]) & (np.minimum(*prefixes) > 0)
        may_be_one = is_alphabetic & ~is_opposed & ~(self.is_real[ours] & self.is_real[theirs])
        is_typo = (distance <= shorter // _LETTERS_PER_TYPO) & may_be_one
        # "Ft" and "univ" are shortened, but "Niger" is a word of its own.
        short = np.where(self.length[ours] == shorter, ours, theirs)
        is_cut = (n_leading == shorter) & ~self.is_known[short] & (longer > shorter + _MAX_LETTERS_OF_ENDING)
        is_short = (shorter <= _MAX_LETTERS_OF_SHORT_FORM) | ~self.has_vowel[short] | is_cut
        is_short &= (n_leading > 0) & (shorter > 1) & (longer > shorter + 1)
        # Only an everyday word is shortened, so "Lux" is not "Lumax".
        is_short &= self.is_everyday[ours + theirs - short]
        n_in_order = cpdist(texts[0][is_short], texts[1][is_short], scorer=LCSseq.similarity)
        is_short[is_short] = n_in_order == shorter[is_short]
        is_synonym = np.zeros(len(ours), bool)
        if synonyms := self.knowledge.synonyms:
            has_any = np.array([code in synonyms for code in self.code.tolist()])
            places = np.flatnonzero(has_any[ours] & has_any[theirs])
            codes = zip(self.code[ours[places]].tolist(), self.code[theirs[places]].tolist(), strict=True)
            is_synonym[places] = np.array([other in synonyms[code] for code, other in codes], bool)
        rows, row_of = np.unique(ours, return_inverse=True)
        cosines = (self.vectors[rows] @ self.vectors.T)[row_of, theirs]
        is_same, is_plural, is_inflected, has_same_root = self._forms(ours, theirs)
        found = np.array(
            [
                is_same,
                is_plural,
                is_inflected,
                has_same_root,
                is_synonym,
                is_alphabetic & (is_typo | is_short),
                (1 - distance / longer - _CHANCE_SPELLING) / (1 - _CHANCE_SPELLING) * may_be_one,
                n_leading
                / shorter
                * (n_leading >= np.minimum(shorter, 3))
                * is_alphabetic
                * (n_leading / longer) ** 0.25,
                (cosines - _CHANCE_COSINE) / (1 - _CHANCE_COSINE) * is_alphabetic,
            ],
            np.float32,
        )
        np.maximum.accumulate(found[: Likeness.VARIANT + 1], out=found[: Likeness.VARIANT + 1])
        is_near = (distance <= (shorter // _LETTERS_PER_LOOKALIKE).clip(1)) & (found[Likeness.VARIANT] == 0)
        # A name is not derived as a word is, so "Marvelous" is not "Marvel".
        is_derived_name = has_same_root & ~is_inflected & (self.case[[ours, theirs]] > Case.LOWER).all(axis=0)
        is_derived_name &= self.is_proper[ours] | self.is_proper[theirs]
        found[Likeness.VARIANT :] = np.maximum(found[Likeness.VARIANT :], found[Likeness.ROOT])
        return found, is_alphabetic & ~may_be_one & (is_near | is_derived_name)
