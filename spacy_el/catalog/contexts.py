"""Sums of context vectors, kept only for the entities that have one."""

from dataclasses import dataclass

import numpy as np

from spacy_el.storage.ragged import find_sorted

_BLOCK = 50_000


def row_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(row_lengths(vectors), 1e-6)[:, None]


@dataclass(frozen=True)
class Contexts:
    """Directions are kept in half precision or less, and lengths apart.

    rows: (n_kept,) int32, rising; directions: (n_kept, context_width); lengths: (n_kept,)
    """

    rows: np.ndarray
    directions: np.ndarray
    lengths: np.ndarray

    @classmethod
    def none(cls, width: int) -> "Contexts":
        return cls(np.zeros(0, np.int32), np.zeros((0, width), np.float16), np.zeros(0, np.float32))

    def places(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `rows` have a context, and where each of those is kept."""
        return find_sorted(self.rows, rows.astype(np.int32))

    def sums(self, rows: np.ndarray) -> np.ndarray:
        """(n_rows, context_width)"""
        found, places = self.places(rows)
        sums = np.zeros((len(rows), self.directions.shape[1]), np.float32)
        lengths = self.lengths[places].astype(np.float32)
        sums[found] = unit_rows(self.directions[places].astype(np.float32)) * lengths[:, None]
        return sums

    def plus(self, counter: "ContextCounter") -> "Contexts":
        touched = np.flatnonzero(counter.slots >= 0)
        has_context = counter.slots >= 0
        has_context[self.rows] = True
        rows = np.flatnonzero(has_context).astype(np.int32)
        directions = np.zeros((len(rows), self.directions.shape[1]), np.float16)
        lengths = np.zeros(len(rows), np.float32)
        places = rows.searchsorted(self.rows)
        directions[places], lengths[places] = self.directions, self.lengths
        for start in range(0, len(touched), _BLOCK):
            block = touched[start : start + _BLOCK].astype(np.int32)
            sums, places = counter.sums[counter.slots[block]] + self.sums(block), rows.searchsorted(block)
            directions[places], lengths[places] = unit_rows(sums), row_lengths(sums)
        return Contexts(rows, directions, lengths)


class ContextCounter:
    """Adds up vectors by entity, in memory that grows with the entities that get one."""

    def __init__(self, n_rows: int, width: int) -> None:
        self.slots = np.full(n_rows, -1, np.int32)
        self.sums = np.zeros((0, width), np.float32)
        self._n_used = 0

    def add(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        """`rows` are distinct."""
        new = rows[self.slots[rows] < 0]
        self.slots[new] = np.arange(self._n_used, self._n_used + len(new))
        self._n_used += len(new)
        if self._n_used > len(self.sums):
            size = min(self._n_used * 3 // 2, len(self.slots))
            self.sums.resize((size, self.sums.shape[1]), refcheck=False)
        self.sums[self.slots[rows]] += vectors

    def add_moved(self, contexts: Contexts, new_rows: np.ndarray) -> None:
        """Add each context to its entity's new row, unless that is negative."""
        for start in range(0, len(contexts.rows), _BLOCK):
            block = contexts.rows[start : start + _BLOCK]
            block = block[new_rows[block] >= 0]
            rows, places = np.unique(new_rows[block], return_inverse=True)
            sums = np.zeros((len(rows), self.sums.shape[1]), np.float32)
            np.add.at(sums, places, contexts.sums(block))
            self.add(rows, sums)
