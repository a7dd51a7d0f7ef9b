"""Learns from a list which words it uses for one another, as in "renal cyst" and "kidney cyst"."""

from collections.abc import Mapping, Sequence

import numpy as np

from spacy_el.gazetteer.normalize import NormalName
from spacy_el.storage.ragged import Ragged

# By a word's code, those of the words that stand in its place.
Synonyms = Mapping[int, Sequence[int]]

_MIN_ENTITIES = 3
_MAX_VARIANTS = 9
_ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)


def find_synonyms(names: Sequence[NormalName], rows: Ragged) -> np.ndarray:
    """(2, n_pairs) sorted word codes, both ways round, that alone tell two names of several entities apart.

    rows: the entities of each name
    """
    has_aliases = np.bincount(rows.values)[rows.values] > 1
    numbers, owners = rows.owners[has_aliases], rows.values[has_aliases].astype(np.uint64)
    chosen = [names[number] for number in numbers.tolist()]
    # Numbers and letters stand in one another's place too, but do not mean the same.
    lists = [
        [word.code for word in name.words if len(word.stem) > 2 and word.stem.isalpha()] for name in chosen
    ]
    keys = np.array([name.key for name in chosen], np.uint64)
    lengths = [len(codes) for codes in lists]
    codes = np.array([code for codes in lists for code in codes], np.uint64)
    rests, owners = np.repeat(keys, lengths) - codes, np.repeat(owners, lengths)
    frames = rests + owners * _ODD_NUMBER
    kept = np.flatnonzero((codes != 0) & (rests != 0))
    kept = kept[np.lexsort((codes[kept], frames[kept]))]
    frames, codes, owners = frames[kept], codes[kept], owners[kept]
    found = []
    for gap in range(1, _MAX_VARIANTS):
        at = np.flatnonzero((frames[gap:] == frames[:-gap]) & (codes[gap:] != codes[:-gap]))
        found.append(np.stack([codes[at], codes[at + gap], owners[at]]))
    pairs, counts = np.unique(np.unique(np.hstack(found), axis=1)[:2], axis=1, return_counts=True)
    pairs = pairs[:, counts >= _MIN_ENTITIES]
    return np.ascontiguousarray(np.unique(np.hstack([pairs, pairs[::-1]]), axis=1))
