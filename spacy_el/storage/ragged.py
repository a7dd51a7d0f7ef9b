"""Lists of different lengths, held as one flat array with offsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

_BLOCK = 200_000


@dataclass(frozen=True)
class Ragged:
    """values: (n_values,), offsets: (n_lists + 1,)"""

    values: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: Sequence[int] | np.ndarray) -> Self:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.asarray(lengths).cumsum(out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def concatenate(cls, parts: Sequence["Ragged"]) -> Self:
        values = np.concatenate([part.values for part in parts])
        return cls.from_lengths(values, np.concatenate([part.lengths for part in parts]))

    @property
    def lengths(self) -> np.ndarray:
        return np.subtract(self.offsets[1:], self.offsets[:-1], dtype=np.int64)

    @property
    def owners(self) -> np.ndarray:
        """(n_values,) the list that each value is in."""
        return np.arange(len(self)).repeat(self.lengths)

    def take(self, indices: np.ndarray, max_length: int | None = None) -> Self:
        """The lists at `indices`, each cut to `max_length`."""
        starts = self.offsets[indices].astype(np.int64)
        lengths = self.offsets[indices + 1] - starts
        if max_length is not None:
            lengths = np.minimum(lengths, max_length)
        shifts = (starts - (lengths.cumsum() - lengths)).repeat(lengths)
        return self.from_lengths(self.values[np.arange(len(shifts)) + shifts], lengths)


def padded(lists: Ragged, n_lists: int) -> Ragged:
    """Followed by empty lists, to `n_lists` in all."""
    return Ragged(lists.values, np.pad(lists.offsets, (0, n_lists - len(lists)), "edge"))


def spliced(lists: Ragged, indices: np.ndarray, new: Ragged) -> Ragged:
    """With `new` in place of the lists at `indices`, which are distinct and rising."""
    is_new = np.zeros(len(lists), bool)
    is_new[indices] = True
    lengths = lists.lengths
    kept = lists.values[np.repeat(~is_new, lengths)]
    lengths[indices] = new.lengths
    from_new = np.repeat(is_new, lengths)
    values = np.empty(len(from_new), np.promote_types(kept.dtype, new.values.dtype))
    values[from_new] = new.values
    values[~from_new] = kept
    return Ragged.from_lengths(values, lengths)


def take_many(lists: Ragged, indices: np.ndarray) -> Ragged:
    """`Ragged.take` without its eight bytes of index for every value."""
    starts = range(0, max(len(indices), 1), _BLOCK)
    return Ragged.concatenate([lists.take(indices[start : start + _BLOCK]) for start in starts])


def narrow_offsets(lists: Ragged) -> np.ndarray:
    return lists.offsets.astype(np.uint32 if len(lists.values) < 2**32 else np.int64, copy=False)


def find_sorted(ordered: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each of `wanted` is in the rising `ordered`, and the first place of each one that is."""
    places = ordered.searchsorted(wanted)
    is_found = ordered.take(places, mode="clip") == wanted if len(ordered) else np.zeros(len(wanted), bool)
    return is_found, places[is_found]
