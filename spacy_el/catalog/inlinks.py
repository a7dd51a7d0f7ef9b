"""Which articles link each entity: a sample that is the same lottery for all entities, and the true count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_el.storage.ragged import Ragged, padded, spliced, take_many

# An entity in more articles than this keeps those with the lowest hashes.
MAX_INLINKS = 20_000
# Odd, so the hash can be undone; near 2^32 over the golden ratio, so any run of articles spreads evenly.
_MULTIPLIER = 2_654_435_761
_INVERSE = pow(_MULTIPLIER, -1, 2**32)
_HIGHEST_HASH = 2**32 - 1


def article_hashes(articles: np.ndarray) -> np.ndarray:
    return articles.astype(np.uint32) * np.uint32(_MULTIPLIER)


@dataclass(frozen=True)
class Inlinks:
    """Each sample is in rising order of hash, so any prefix of it is fair. counts: (n_entities,)"""

    samples: Ragged
    counts: np.ndarray

    @classmethod
    def of_pairs(cls, rows: np.ndarray, articles: np.ndarray, n_rows: int) -> "Inlinks":
        return _sampled(_pair_keys(rows, articles), np.zeros(n_rows, np.int64), None)

    @classmethod
    def joined(cls, parts: Sequence[tuple["Inlinks", np.ndarray]], n_rows: int) -> "Inlinks":
        """Each part comes with the new row of each of its entities, or a negative one to leave it out."""
        keys, n_unseen = [np.zeros(0, np.uint64)], np.zeros(n_rows, np.int64)
        limits = np.full(n_rows, _HIGHEST_HASH, np.uint32)
        for part, new_rows in parts:
            kept = np.flatnonzero((new_rows >= 0) & (part.counts > 0))
            part, rows = part.take(kept), new_rows[kept]
            keys.append(_pair_keys(np.repeat(rows, part.samples.lengths), part.samples.values))
            np.add.at(n_unseen, rows, part.counts - part.samples.lengths)
            np.minimum.at(limits, rows, part.limits())
        return _sampled(np.concatenate(keys), n_unseen, limits)

    def take(self, rows: np.ndarray) -> "Inlinks":
        return Inlinks(take_many(self.samples, rows), self.counts[rows])

    def limits(self) -> np.ndarray:
        """(n_entities,) the hash up to which each sample is complete."""
        lengths = self.samples.lengths
        limits = np.where(lengths < self.counts, 0, _HIGHEST_HASH).astype(np.uint32)
        cut = np.flatnonzero((lengths < self.counts) & (lengths > 0))
        limits[cut] = article_hashes(self.samples.values[self.samples.offsets[cut + 1] - 1])
        return limits

    def plus(self, new: "Inlinks") -> "Inlinks":
        """`new` may have more rows. Only the entities that it adds to are sorted again."""
        n_rows, touched = len(new.counts), np.flatnonzero(new.counts)
        old = Inlinks(padded(self.samples, n_rows), np.pad(self.counts, (0, n_rows - len(self.counts))))
        places = np.arange(len(touched))
        both = Inlinks.joined([(old.take(touched), places), (new.take(touched), places)], len(touched))
        old.counts[touched] = both.counts
        return Inlinks(spliced(old.samples, touched, both.samples), old.counts)


def _pair_keys(rows: np.ndarray, articles: np.ndarray) -> np.ndarray:
    keys = rows.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= article_hashes(articles)
    return keys


def _sampled(keys: np.ndarray, n_unseen: np.ndarray, limits: np.ndarray | None) -> Inlinks:
    keys.sort()
    if (is_repeat := keys[1:] == keys[:-1]).any():
        keys = keys[np.append(True, ~is_repeat)]
    firsts = np.arange(len(n_unseen) + 1, dtype=np.uint64) << np.uint64(32)
    offsets = keys.searchsorted(firsts)
    counts = np.diff(offsets)
    lengths = counts if limits is None else keys.searchsorted(firsts[:-1] | limits, "right") - offsets[:-1]
    lengths = np.minimum(lengths, MAX_INLINKS)
    kept_and_cut = np.column_stack([lengths, counts - lengths]).ravel()
    hashes = keys.astype(np.uint32)[np.repeat(np.tile([True, False], len(counts)), kept_and_cut)]
    return Inlinks(
        Ragged.from_lengths(hashes * np.uint32(_INVERSE), lengths), (counts + n_unseen).astype(np.uint32)
    )
