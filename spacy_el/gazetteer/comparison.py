"""Compares mentions with listed names, word by word and as wholes, for many pairs at once."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from rapidfuzz.distance import OSA, LCSseq, Prefix
from rapidfuzz.process import cpdist

from spacy_el.gazetteer.name_index import NameIndex, acronyms_of
from spacy_el.gazetteer.normalize import Case, NormalName, Word, without_prefixes
from spacy_el.gazetteer.postings import idf, trigrams_of
from spacy_el.gazetteer.synonyms import Synonyms
from spacy_el.gazetteer.usage import Usage
from spacy_el.gazetteer.word_space import MAX_RARITY_OF_KNOWN_WORD, WordSpace, weighted_sums
from spacy_el.storage.ragged import Ragged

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


@dataclass(frozen=True)
class ListKnowledge:
    """What is known of words in general, and of those of one list."""

    indexes: Sequence[NameIndex]
    synonyms: Synonyms
    space: WordSpace
    usage: Usage

    @cached_property
    def n_names(self) -> int:
        return sum(map(len, self.indexes))

    @cached_property
    def chance_of_name(self) -> float:
        """The share of plain words that are a listed name, as "Hope" and "Many" are in a gazetteer."""
        codes = self.usage.plain_codes
        return float(np.mean(self.counts("keys", codes) > 0)) if len(codes) else 0.0

    def counts(self, table: str, terms: np.ndarray) -> np.ndarray:
        return np.sum([index.tables[table].counts(terms) for index in self.indexes], axis=0)


def numbered(items: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """A number for each item, and the distinct items in that order."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64), list(numbers)


class WordTable:
    """Each array has an entry for each of some distinct words."""

    def __init__(self, words: Sequence[Word], knowledge: ListKnowledge) -> None:
        folded, stems, codes, cases = zip(*words, strict=True)
        self.folded, self.code = np.array(folded, object), np.array(codes, np.uint64)
        self.case, self.length = np.array(cases), np.array(list(map(len, folded)))
        self.folded_id, self.stem_id = numbered(folded)[0], numbered(stems)[0]
        self.initial = np.array([ord(word[0]) for word in folded])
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


class Side:
    """The mentions or the names of some pairs. Its flat arrays have an entry for each word of each pair."""

    def __init__(self, comparison: "Comparison", numbers: np.ndarray) -> None:
        self.names, self.numbers, self.table = comparison.names, numbers, comparison.table
        words = comparison.words.take(numbers)
        self.word, self.pair, self.starts, self.n_words = (
            words.values,
            words.owners,
            words.offsets[:-1],
            words.lengths,
        )
        self.with_next = Ragged(comparison.with_next, comparison.words.offsets).take(numbers).values
        self.place = np.arange(len(self.word)) - self.starts[self.pair]
        self.weight, self.rarity = self.table.weight[self.word], self.table.rarity[self.word]
        self.case = self.table.case[self.word]
        n_main, self.n_own = comparison.bounds[numbers].T
        self.is_main, self.is_own = self.place < n_main[self.pair], self.place < self.n_own[self.pair]
        # A first word is seldom left out, whatever it is.
        self.essence = self.weight * (1 - self.table.usage.omitted[self.word] * (self.place > 0))
        self.letters = comparison.letters[numbers]
        # The comparison fills these in. likeness: (len(Likeness), n_entries) to the other side's best word
        self.likeness: np.ndarray
        self.is_joined: np.ndarray
        self.has_lookalike: np.ndarray

    @cached_property
    def missing(self) -> np.ndarray:
        return 1 - self.likeness[Likeness.VARIANT]

    @cached_property
    def nearness(self) -> np.ndarray:
        return self.likeness.max(axis=0)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, dtype=np.float32)

    def most(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts)

    def share(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.total(values * weights) / (self.total(weights) + 1e-6)

    def lacks(self, is_of_kind: np.ndarray) -> np.ndarray:
        """Whether the other side lacks one of its words of a kind. is_of_kind: for each word of the table"""
        return self.most(self.missing * is_of_kind[self.word])

    def each(self, value_of: Callable[[NormalName], Any]) -> np.ndarray:
        """(n_pairs,) computed once for each distinct name."""
        distinct, places = self._distinct
        return np.array([value_of(self.names[number]) for number in distinct.tolist()])[places]

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.numbers, return_inverse=True)


class Comparison:
    """pairs: (2, n_pairs) the places in `names` of the mentions, and of the listed names"""

    def __init__(self, names: Sequence[NormalName], pairs: np.ndarray, knowledge: ListKnowledge) -> None:
        self.names, self.knowledge = names, knowledge
        numbers, words = numbered(word for name in names for word in name.content)
        self.table = WordTable(words, knowledge)
        self.words = Ragged.from_lengths(numbers, [len(name.content) for name in names])
        self.with_next = self._joined_with_next()
        self.bounds = np.array([(name.n_main, name.n_own) for name in names])
        self.letters = np.array([name.letters for name in names], object)
        self.mention, self.name = Side(self, pairs[0]), Side(self, pairs[1])
        self.same_letters = self.equal(lambda name: name.letters_key)
        n_words = np.array([len(name.words) for name in names])
        # A word for each word shows best whether an ending is an inflection.
        self.same_letters &= (n_words[pairs[0]] != n_words[pairs[1]]) | (
            self.mention.letters == self.name.letters
        )
        self._align()

    def equal(self, value_of: Callable[[NormalName], Any]) -> np.ndarray:
        values = numbered(map(value_of, self.names))[0]
        return values[self.mention.numbers] == values[self.name.numbers]

    def similarity(self, scorer: Callable[..., float], text_of: Callable[[NormalName], str]) -> np.ndarray:
        texts = np.array(list(map(text_of, self.names)), object)
        return cpdist(texts[self.mention.numbers], texts[self.name.numbers], scorer=scorer)

    @cached_property
    def same_stems(self) -> np.ndarray:
        """Whether they differ at most in order, inflection, spacing, function words and qualifiers."""
        return self.are_alike(Likeness.STEM)

    def are_alike(self, likeness: Likeness) -> np.ndarray:
        """Whether each word of either side has such a one in the other, qualifiers apart."""
        lacking = [
            side.most((1 - side.likeness[likeness]) * side.is_own) for side in (self.mention, self.name)
        ]
        return lacking[0] + lacking[1] == 0

    @cached_property
    def trigram_shares(self) -> np.ndarray:
        """(2, n_pairs) the share of the mention's and of the name's trigrams that both have, by TF-IDF."""
        trigrams = trigrams_of([name.spaced for name in self.names])
        distinct, numbers = np.unique(trigrams.values, return_inverse=True)
        weights = idf(self.knowledge.counts("trigrams", distinct), self.knowledge.n_names) ** 2
        totals = np.bincount(trigrams.owners, weights[numbers], len(trigrams)) + 1e-6
        mentions, rows = np.unique(self.mention.numbers, return_inverse=True)
        lists = Ragged(numbers, trigrams.offsets)
        ours, theirs = lists.take(mentions), lists.take(self.name.numbers)
        has = np.zeros((len(mentions), len(distinct)), bool)
        has[ours.owners, ours.values] = True
        pairs = theirs.owners
        shared = np.bincount(pairs, weights[theirs.values] * has[rows[pairs], theirs.values], len(theirs))
        return shared / totals[[self.mention.numbers, self.name.numbers]]

    @cached_property
    def vector_cosine(self) -> np.ndarray:
        words = self.words
        vectors = weighted_sums(
            self.table.vectors, words.values, words.offsets, self.table.weight[words.values]
        )
        return np.einsum("pw,pw->p", vectors[self.mention.numbers], vectors[self.name.numbers])

    @cached_property
    def is_acronym(self) -> np.ndarray:
        """Whether either is the other's initials."""
        found = np.zeros(len(self.same_letters))
        for short, long in ((self.mention, self.name), (self.name, self.mention)):
            has_capitals = short.most(short.case) == Case.INNER_CAPITALS
            for pair in np.flatnonzero(has_capitals & (short.n_words == 1) & (long.n_words > 1)).tolist():
                found[pair] = short.letters[pair] in acronyms_of(self.names[long.numbers[pair]])
        return found

    def _joined_with_next(self) -> np.ndarray:
        """For each word of each name, the `folded_id` of the word that it makes with the next one, or -1."""
        table, folded = self.table, self.table.folded[self.words.values]
        ids = dict(zip(table.folded[table.is_alphabetic], table.folded_id[table.is_alphabetic], strict=True))
        found = np.array([*map(ids.get, folded[:-1] + folded[1:], repeat(-1)), -1])
        found[self.words.offsets[1:] - 1] = -1
        return found

    def _align(self) -> None:
        """Compare each word of a pair's mention with each of its name."""
        mention, name = self.mention, self.name
        crossed = Ragged(np.arange(len(name.word)), np.append(name.starts, len(name.word))).take(mention.pair)
        ours, theirs = crossed.owners, crossed.values
        codes, places = np.unique(mention.word[ours] << 32 | name.word[theirs], return_inverse=True)
        likeness, is_lookalike = (
            found[..., places] for found in self._likeness(codes >> 32, codes & 0xFFFFFFFF)
        )
        by_name, lengths = np.argsort(theirs, kind="stable"), mention.n_words[name.pair]
        mention.likeness = np.maximum.reduceat(likeness, crossed.offsets[:-1], axis=1)
        name.likeness = np.maximum.reduceat(likeness[:, by_name], lengths.cumsum() - lengths, axis=1)
        for side, other, entries, others in ((mention, name, ours, theirs), (name, mention, theirs, ours)):
            # As "non-polyposis" is "nonpolyposis".
            is_split = side.with_next[entries] == self.table.folded_id[other.word[others]]
            side.likeness[Likeness.PLURAL :, np.append(entries[is_split], entries[is_split] + 1)] = 1
            other.likeness[Likeness.PLURAL :, others[is_split]] = 1
            side.has_lookalike = np.bincount(entries[is_lookalike], minlength=len(side.word)) > 0
            words, wholes = self.table.folded[side.word].tolist(), other.letters[side.pair].tolist()
            side.is_joined = np.array(list(map(str.__contains__, wholes, words))) & (
                self.table.length[side.word] > 1
            )
            # Where only the spacing differs, so do the words.
            side.likeness[Likeness.PLURAL :, self.same_letters[side.pair] & side.is_own] = 1
        # Each (n_matched,): the entries of the words that have one root.
        is_matched = likeness[Likeness.ROOT] > 0
        self.matched = ours[is_matched], theirs[is_matched]

    def _forms(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whether each pair of the table's words is one word, its plural, its inflection, and of one root."""
        table = self.table
        is_inflected, has_same_root = (
            table.stem_id[ours] == table.stem_id[theirs],
            table.code[ours] == table.code[theirs],
        )
        for place in np.flatnonzero(table.case[ours] == Case.NONE).tolist():
            is_inflected[place] |= table.folded[theirs[place]] in without_prefixes(table.folded[ours[place]])
        is_plural = is_inflected & (table.ends_in_s[ours] != table.ends_in_s[theirs])
        if self.knowledge.usage.words:
            # "Synapsis" and "synapse" share a plural, and are two words.
            is_other_noun = is_plural & (table.ends_in_sis[ours] | table.ends_in_sis[theirs])
            adds_vowel = is_inflected & (table.is_closed[ours] != table.is_closed[theirs])
            adds_vowel &= table.is_known[ours] & table.is_known[theirs]
            is_other_noun |= adds_vowel
            is_plural, is_inflected = is_plural & ~is_other_noun, is_inflected & ~is_other_noun
            has_same_root &= ~adds_vowel
            # English inflects a proper name only with an s, so "Nigeria" is no form of "Niger".
            is_proper = table.is_proper[ours] & table.is_proper[theirs]
            is_inflected &= ~is_proper
            has_same_root &= ~(is_proper & table.is_real[ours] & table.is_real[theirs])
        return table.folded_id[ours] == table.folded_id[theirs], is_plural, is_inflected, has_same_root

    def _likeness(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(len(Likeness), n) for n pairs of the table's words, and (n,) whether they only look alike."""
        table, texts = self.table, (self.table.folded[ours], self.table.folded[theirs])
        shorter, longer = np.sort([table.length[ours], table.length[theirs]], axis=0)
        distance, n_leading = cpdist(*texts, scorer=OSA.distance), cpdist(*texts, scorer=Prefix.similarity)
        is_alphabetic = table.is_alphabetic[ours] & table.is_alphabetic[theirs]
        # "Iceland" is no misspelling of "Ireland", nor "methanol" of "ethanol".
        prefixes = table.prefix[ours], table.prefix[theirs]
        is_opposed = (prefixes[0] != prefixes[1]) & (np.minimum(*prefixes) > 0)
        may_be_one = is_alphabetic & ~is_opposed & ~(table.is_real[ours] & table.is_real[theirs])
        is_typo = (distance <= shorter // _LETTERS_PER_TYPO) & may_be_one
        # "Ft" and "univ" are shortened, but "Niger" is a word of its own.
        short = np.where(table.length[ours] == shorter, ours, theirs)
        is_cut = (n_leading == shorter) & ~table.is_known[short] & (longer > shorter + _MAX_LETTERS_OF_ENDING)
        is_short = (shorter <= _MAX_LETTERS_OF_SHORT_FORM) | ~table.has_vowel[short] | is_cut
        is_short &= (n_leading > 0) & (shorter > 1) & (longer > shorter + 1)
        # Only an everyday word is shortened, so "Lux" is not "Lumax".
        is_short &= table.is_everyday[ours + theirs - short]
        n_in_order = cpdist(texts[0][is_short], texts[1][is_short], scorer=LCSseq.similarity)
        is_short[is_short] = n_in_order == shorter[is_short]
        is_synonym = np.zeros(len(ours), bool)
        if synonyms := self.knowledge.synonyms:
            has_any = np.array([code in synonyms for code in table.code.tolist()])
            places = np.flatnonzero(has_any[ours] & has_any[theirs])
            codes = zip(table.code[ours[places]].tolist(), table.code[theirs[places]].tolist(), strict=True)
            is_synonym[places] = np.array([other in synonyms[code] for code, other in codes], bool)
        rows, row_of = np.unique(ours, return_inverse=True)
        cosines = (table.vectors[rows] @ table.vectors.T)[row_of, theirs]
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
        is_derived_name = (
            has_same_root & ~is_inflected & (table.case[[ours, theirs]] > Case.LOWER).all(axis=0)
        )
        is_derived_name &= table.is_proper[ours] | table.is_proper[theirs]
        found[Likeness.VARIANT :] = np.maximum(found[Likeness.VARIANT :], found[Likeness.ROOT])
        return found, is_alphabetic & ~may_be_one & (is_near | is_derived_name)
