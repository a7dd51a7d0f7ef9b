"""What is known of words in general, and of the names of one list."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spacy_el.gazetteer.name_index import NameIndex, Standing
from spacy_el.gazetteer.synonyms import Synonyms
from spacy_el.gazetteer.usage import Usage
from spacy_el.gazetteer.word_space import WordSpace


@dataclass(frozen=True)
class ListKnowledge:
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

    @cached_property
    def trust_in_taught(self) -> float:
        """How far a taught name vouches for others like it: the chance that a new name's entity was labelled.

        A job has many titles. A product has one in each catalogue, so a name near that is another product's.
        """
        rows, standings, uses, _ = np.concatenate([index.senses.values for index in self.indexes]).T
        recurs = np.bincount(rows, uses > 0)[rows[standings == Standing.TAUGHT]] > 1
        return float(recurs.sum() + 1) / (len(recurs) + 1)

    def counts(self, table: str, terms: np.ndarray) -> np.ndarray:
        return np.sum([index.tables[table].counts(terms) for index in self.indexes], axis=0)
