"""What stays the same when a name is inflected, reordered or misspelt.

Name indexes store these numbers, so a change here is a change of their format.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from spacy_el.storage.ragged import Ragged

# "a" is not among them, because of "vitamin A".
FUNCTION_WORDS = frozenset({"of", "the", "an", "and", "in", "on", "to", "for", "with"})
_BRITISH = re.compile(r"[ao](?=e\w{3})|(?<=\w\wo)u(?=rs?$)")
_NUMBER = re.compile(r"(?<=\w{3})(?:u[sm]es|um|[aeiouy]*(?<!s)s|[aeiouy]+)$")
_DERIVATION = re.compile(r"(?<=\w{5})(?:[aeiouyst]|ic|al|ar|an|ism|ed|ing|ion)+$")
_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
_CACHED_WORDS = 2**17
_LONGEST_WORD = 40


def american(word: str) -> str:
    """ "tumour" gives "tumor", and "anaemia" gives "anemia"."""
    return _BRITISH.sub("", word)


@lru_cache(_CACHED_WORDS)
def stem(word: str) -> str:
    """A folded word without its number and its British spelling: "tumours" and "tumor" have one stem."""
    word = _NUMERALS.get(word, word)
    return _NUMBER.sub("", american(word)) if word.isalpha() and len(word) < _LONGEST_WORD else word


@lru_cache(_CACHED_WORDS)
def root(word: str) -> str:
    """Without the ending that makes a noun or an adjective too: "dysplastic" and "dysplasia" have one."""
    return _DERIVATION.sub("", stem(word)) if len(word) < _LONGEST_WORD else word


@lru_cache(_CACHED_WORDS)
def word_code(word: str) -> int:
    """Below 2**56, so that a name's codes add up within 64 bits. A function word has 0."""
    if word in FUNCTION_WORDS:
        return 0
    return int.from_bytes(hashlib.blake2b(root(word).encode(), digest_size=7).digest())


def name_key(folded: str) -> int:
    """The same for "renal anomalies" and "anomaly, renal". It is a sum, so a text's keys are differences."""
    return sum(map(word_code, folded.split())) % 2**64


def trigrams(names: Sequence[str]) -> Ragged:
    """For each folded name, the sorted and distinct codes of the character trigrams of its padded words."""
    padded = f" {'  '.join(names)} "
    points = np.frombuffer(padded.encode("utf-32-le"), np.uint32)
    # Odd multipliers that tell all trigrams of the Latin alphabets apart.
    codes = points[:-2] * np.uint32(1_002_001) + points[1:-1] * np.uint32(1001) + points[2:]
    owners = np.repeat(np.arange(len(names), dtype=np.uint64), [len(name) + 2 for name in names])[1:-1]
    inside = points[1:-1] != ord(" ")
    pairs = distinct(owners[inside] << np.uint64(32) | codes[inside])
    lengths = np.bincount((pairs >> np.uint64(32)).astype(np.int64), minlength=len(names))
    return Ragged.from_lengths(pairs.astype(np.uint32), lengths)


def distinct(values: np.ndarray) -> np.ndarray:
    """Sorted. `np.unique` hashes, which is many times slower for these numbers."""
    values = np.sort(values)
    return values[np.diff(values, prepend=values[:1] + 1) != 0]
