"""Inverted indexes, which find the names that share the rarest terms with a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spacy_el.storage.ragged import Ragged

# A search reads this many entries, those of the query's rarest terms.
_MAX_ENTRIES = 5000
_BLOCK_NAMES = 2048


@dataclass(frozen=True)
class Postings:
    """terms: (n_terms,) sorted; names: those of each term, in rising order; norms: (n_names,) of TF-IDF"""

    terms: np.ndarray
    names: Ragged
    norms: np.ndarray

    @classmethod
    def of(cls, terms_of_names: Ragged) -> Self:
        """No name may have a term twice."""
        order = np.argsort(terms_of_names.values, kind="stable")
        terms, counts = np.unique(terms_of_names.values, return_counts=True)
        names = Ragged.from_lengths(terms_of_names.owners.astype(np.int32)[order], counts)
        squares = np.repeat(idf(counts, len(terms_of_names)) ** 2, counts)
        norms = np.sqrt(np.bincount(names.values, squares, len(terms_of_names)))
        return cls(terms, names, norms.astype(np.float32))

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], table: str) -> Self:
        names = Ragged(parts[f"{table}_names"], parts[f"{table}_offsets"])
        return cls(parts[table], names, parts[f"{table}_norms"])

    def to_parts(self, table: str) -> dict[str, np.ndarray]:
        arrays = {"names": self.names.values, "offsets": self.names.offsets, "norms": self.norms}
        return {table: self.terms} | {f"{table}_{name}": array for name, array in arrays.items()}

    def counts(self, terms: np.ndarray) -> np.ndarray:
        """How many names have each term."""
        return self._locate(terms)[1]

    def names_with(self, terms: Sequence[int], limit: int) -> list[int]:
        """The first names of each term."""
        places, counts = self._locate(np.array(terms, self.terms.dtype))
        return [name for place in places[counts > 0].tolist() for name in self.names[place][:limit].tolist()]

    def most_alike(self, terms: np.ndarray, n_best: int, weights: np.ndarray | None = None) -> list[int]:
        """The names that share the most rare terms with a query, for their length."""
        places, counts = self._locate(terms)
        order = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
        order = order[: max(counts[order].cumsum().searchsorted(_MAX_ENTRIES), 1)]
        if not len(order):
            return []
        gains = idf(counts[order], len(self.norms)) ** 2 * (1 if weights is None else weights[order])
        read = self.names.take(places[order], _MAX_ENTRIES)
        entries = np.sort(read.values.astype(np.int64) << 16 | read.owners)
        firsts = np.flatnonzero(np.diff(entries >> 16, prepend=-1))
        numbers, shared = entries[firsts] >> 16, np.add.reduceat(gains[entries & 0xFFFF], firsts)
        return numbers[best_places(shared / self.norms[numbers], n_best)].tolist()

    def _locate(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(self.terms):
            return (np.zeros(len(terms), np.int64),) * 2
        places = np.minimum(self.terms.searchsorted(terms), len(self.terms) - 1)
        offsets = self.names.offsets
        return places, (offsets[places + 1] - offsets[places]) * (self.terms[places] == terms)


def idf(counts: np.ndarray, n_names: int) -> np.ndarray:
    return np.log((n_names + 1) / (counts + 1), dtype=np.float32) + 1


def best_places(scores: np.ndarray, n_best: int) -> np.ndarray:
    """The places of the highest scores, best first. The earlier place wins a tie."""
    least = np.partition(scores, -n_best)[-n_best] if len(scores) > n_best else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:n_best]]


def trigrams_of(names: Sequence[str]) -> Ragged:
    """For each name, the sorted and distinct codes of the character trigrams of its padded words."""
    if len(names) > _BLOCK_NAMES:
        blocks = range(0, len(names), _BLOCK_NAMES)
        return Ragged.concatenate([trigrams_of(names[start : start + _BLOCK_NAMES]) for start in blocks])
    points = np.frombuffer(f" {'  '.join(names)} ".encode("utf-32-le"), np.uint32)
    # Odd multipliers that tell all trigrams of the Latin alphabets apart.
    codes = points[:-2] * np.uint32(1_002_001) + points[1:-1] * np.uint32(1001) + points[2:]
    owners = np.repeat(np.arange(len(names), dtype=np.uint64), [len(name) + 2 for name in names])[1:-1]
    inside = points[1:-1] != ord(" ")
    pairs = np.sort(owners[inside] << np.uint64(32) | codes[inside])
    pairs = pairs[np.diff(pairs, prepend=pairs[:1] + 1) != 0]
    lengths = np.bincount((pairs >> np.uint64(32)).astype(np.int64), minlength=len(names))
    return Ragged.from_lengths(pairs.astype(np.uint32), lengths)
