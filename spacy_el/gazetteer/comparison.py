"""Compares mentions with listed names, word by word and as wholes, for many pairs at once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from rapidfuzz.process import cpdist

from spacy_el.gazetteer.knowledge import ListKnowledge
from spacy_el.gazetteer.name_index import acronyms_of
from spacy_el.gazetteer.normalize import Case, NormalName
from spacy_el.gazetteer.postings import idf, trigrams_of
from spacy_el.gazetteer.word_space import weighted_sums
from spacy_el.gazetteer.word_table import Likeness, WordTable, numbered
from spacy_el.storage.ragged import Ragged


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
            found[..., places] for found in self.table.likeness(codes >> 32, codes & 0xFFFFFFFF)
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
