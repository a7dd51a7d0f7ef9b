"""Finds names by their spelling: an inverted index of character trigrams."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spacy_el.storage.ragged import Ragged

# A search reads this many entries, those of the query's rarest trigrams.
_MAX_POSTINGS = 6000
_BLOCK_NAMES = 2048


def trigram_parts(names: Sequence[str]) -> dict[str, np.ndarray]:
    """The arrays that `most_alike` reads, for names whose words are folded."""
    blocks = range(0, len(names), _BLOCK_NAMES)
    found = Ragged.concatenate([_trigrams(names[start : start + _BLOCK_NAMES]) for start in blocks])
    entries = np.sort(found.values.astype(np.uint64) << np.uint64(32) | found.owners.astype(np.uint64))
    codes, counts = np.unique(found.values, return_counts=True)
    postings = Ragged.from_lengths(entries.astype(np.uint32), counts)
    squares = np.bincount(postings.values, np.repeat(_idf(counts, len(names)) ** 2, counts), len(names))
    return {
        "trigrams": codes,
        "trigram_names": postings.values,
        "trigram_offsets": postings.offsets,
        "trigram_norms": np.sqrt(squares).astype(np.float32),
    }


def most_alike(parts: Mapping[str, Any], name: str, n_best: int) -> list[int]:
    """The numbers of the names that share the most rare trigrams with `name`, for their length."""
    codes, norms = _trigrams([name]).values, parts["trigram_norms"]
    places = np.minimum(parts["trigrams"].searchsorted(codes), len(parts["trigrams"]) - 1)
    places = places[parts["trigrams"][places] == codes]
    if not len(places):
        return []
    postings = Ragged(parts["trigram_names"], parts["trigram_offsets"])
    counts = postings.offsets[places + 1] - postings.offsets[places]
    order = np.argsort(counts, kind="stable")
    order = order[: max(counts[order].cumsum().searchsorted(_MAX_POSTINGS), 1)]
    read = postings.take(places[order], _MAX_POSTINGS)
    entries = np.sort(read.values.astype(np.int64) << 16 | read.owners)
    firsts = np.flatnonzero(np.diff(entries >> 16, prepend=-1))
    numbers = entries[firsts] >> 16
    shared = np.add.reduceat((_idf(counts[order], len(norms)) ** 2)[entries & 0xFFFF], firsts)
    return numbers[best_places(shared / norms[numbers], n_best)].tolist()


def best_places(scores: np.ndarray, n_best: int) -> np.ndarray:
    """The places of the highest scores, best first. The earlier place wins a tie."""
    least = np.partition(scores, -n_best)[-n_best] if len(scores) > n_best else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:n_best]]


def _trigrams(names: Sequence[str]) -> Ragged:
    """For each name, the sorted and distinct codes of the trigrams of its padded words."""
    points = np.frombuffer(f" {'  '.join(names)} ".encode("utf-32-le"), np.uint32)
    # Odd multipliers that tell all trigrams of the Latin alphabets apart.
    codes = points[:-2] * np.uint32(1_002_001) + points[1:-1] * np.uint32(1001) + points[2:]
    owners = np.repeat(np.arange(len(names), dtype=np.uint64), [len(name) + 2 for name in names])[1:-1]
    inside = points[1:-1] != ord(" ")
    pairs = np.sort(owners[inside] << np.uint64(32) | codes[inside])
    pairs = pairs[np.diff(pairs, prepend=pairs[:1] + 1) != 0]
    lengths = np.bincount((pairs >> np.uint64(32)).astype(np.int64), minlength=len(names))
    return Ragged.from_lengths(pairs.astype(np.uint32), lengths)


def _idf(counts: np.ndarray, n_names: int) -> np.ndarray:
    return np.log((n_names + 1) / (counts + 1), dtype=np.float32) + 1
