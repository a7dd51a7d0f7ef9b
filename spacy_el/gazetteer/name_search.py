"""Finds the names of a user's own entities, stored or added, that are close to a mention."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.gazetteer.name_index import NameIndex, embed, suits_meaning
from spacy_el.gazetteer.name_keys import name_key, trigrams, word_code
from spacy_el.gazetteer.name_words import Overlap, content_words, overlap, rarity
from spacy_el.model.network import Network

_N_BY_SPELLING, _N_BY_MEANING, _N_BY_KEY, _N_KEPT = 15, 20, 10, 30
# How meaning, spelling, and the words' shares of the mention and of the name make a score.
_WEIGHTS = {True: (0.5, 0.1, 0.2, 0.2), False: (0.0, 0.3, 0.3, 0.4)}
# A word that every name has keeps this much of its weight.
_LEAST_SPECIFICITY = 0.2
_MAX_CACHED_NAMES = 10_000


@dataclass(frozen=True)
class Match:
    """`rows` have the folded `name`, the likeliest first, usable or not. `score` is at most 1."""

    name: str
    rows: np.ndarray
    score: float
    words: Overlap


class NameSearch:
    """Remembers what it found, so it must be made anew after training or an edit."""

    def __init__(self, network: Network, catalog: Catalog) -> None:
        self.network, self.catalog = network, catalog
        self._found: dict[tuple[str, bool], list[Match]] = {}
        self._weights: dict[str, float] = {}

    @property
    def is_empty(self) -> bool:
        return self.catalog.names is None and not self.catalog.edits.added

    @property
    def indexes(self) -> list[NameIndex]:
        return list(filter(None, [self.catalog.names, self.catalog.edits.name_index()]))

    @cached_property
    def n_names(self) -> int:
        return sum(map(len, self.indexes))

    def with_key(self, key: int) -> Iterator[tuple[str, np.ndarray]]:
        """The folded names that have this `name_key`, each with those of its rows that may be linked."""
        for index in self.indexes:
            for number in index.with_key(key)[:_N_BY_KEY].tolist():
                rows = index.rows[number]
                if len(rows := rows[self.catalog.edits.usable(rows)]):
                    yield index.name(number), rows

    def share_of_names(self, word: str) -> float:
        return sum(int(index.word_counts([word])[0]) for index in self.indexes) / self.n_names

    def find(self, names: Sequence[str], *, by_meaning: bool) -> list[list[Match]]:
        """The best matches of each folded name, in order. Meaning is used where the indexes have it."""
        if len(self._found) > _MAX_CACHED_NAMES:
            self._found, self._weights = {}, {}
        if new := [name for name in dict.fromkeys(names) if (name, by_meaning) not in self._found]:
            matches: list[list[Match]] = [[] for _ in new]
            with_meaning = self._with_meaning if by_meaning else []
            vectors = embed(new, self.network) if with_meaning else None
            for index in self.indexes:
                own_vectors = vectors if index in with_meaning else None
                for found, more in zip(matches, self._search(index, new, own_vectors), strict=True):
                    found += more
            for name, found in zip(new, matches, strict=True):
                self._found[name, by_meaning] = sorted(found, key=lambda match: -match.score)[:_N_KEPT]
        return [self._found[name, by_meaning] for name in names]

    @cached_property
    def _with_meaning(self) -> list[NameIndex]:
        """Added names are encoded only now, since most texts never need it."""
        edits, network = self.catalog.edits, self.network
        if suits_meaning(len(edits.rows_of_alias), network):
            edits.name_index(network)
        return [index for index in self.indexes if index.has_meaning_for(network)]

    def _search(
        self, index: NameIndex, queries: Sequence[str], vectors: np.ndarray | None
    ) -> Iterator[list[Match]]:
        codes, weights = trigrams(queries), _WEIGHTS[vectors is not None]
        nearest = None if vectors is None else index.by_meaning(vectors, _N_BY_MEANING)
        for place, query in enumerate(queries):
            shortlists = [
                *_by_words(index, query),
                index.by_spelling(codes[place], _N_BY_SPELLING),
                *([] if nearest is None else [nearest[place]]),
            ]
            numbers = np.array(sorted({*np.concatenate(shortlists).tolist()}), np.int64)
            if not len(numbers):
                yield []
                continue
            names = [index.name(number) for number in numbers.tolist()]
            scores = weights[1] * index.spelling_similarity(codes[place], numbers, names)
            if vectors is not None:
                scores += weights[0] * (index.vectors(numbers) @ vectors[place])
            asked, *offered = self._weighted_words([query, *names])
            overlaps = [overlap(asked, words, index.synonyms, self.network.tokenizer) for words in offered]
            scores += [weights[2] * one.of_mention + weights[3] * one.of_name for one in overlaps]
            rows = [index.rows[number] for number in numbers.tolist()]
            yield list(map(Match, names, rows, scores.clip(0, 1).tolist(), overlaps))

    def _weighted_words(self, names: Sequence[str]) -> list[dict[str, float]]:
        """A word's weight is its rarity in general, times that in the list."""
        words = [content_words(name) for name in names]
        if new := [word for word in {word for some in words for word in some} if word not in self._weights]:
            counts = np.sum([index.word_counts(new) for index in self.indexes], axis=0)
            for word, count in zip(new, counts.tolist(), strict=True):
                specificity = max(1 - log(max(count, 1)) / log(self.n_names + 10), _LEAST_SPECIFICITY)
                self._weights[word] = specificity * rarity(word, self.network.tokenizer)
        return [{word: self._weights[word] for word in some} for some in words]


def _by_words(index: NameIndex, query: str) -> list[np.ndarray]:
    """The names that have the query's words, but for one that may be left out or replaced by a synonym."""
    key, codes = name_key(query), map(word_code, content_words(query))
    variants = [key - code + other for code in codes for other in (0, *index.synonyms.get(code, ()))]
    keys = np.array([variant % 2**64 for variant in (key, *variants)], np.uint64)
    return [index.with_key(key)[:_N_BY_KEY] for key in keys[index.has_keys(keys)][:_N_BY_KEY].tolist()]
